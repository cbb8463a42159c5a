"""What a user asked to listen for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.lexicon.entries import LexiconArg, LexiconsArg, lexicon_sources

if TYPE_CHECKING:
    from wfst_asr.g2p.model import G2P
    from wfst_asr.lexicon.rules import RulesArg
    from wfst_asr.lm.arpa import NGramArg

GrammarArg = Any  # a path, a bundled name, a Grammar or a pynini.Fst
GraphArg = Any  # a path, a CompiledGraph, Transducers or a pynini.Fst
Lists = Mapping[str, Iterable[Any]]  # phrases, `ListEntry`s, or a mapping of phrases to values
ListsArg = Mapping[str, Iterable[Any] | PathArg]
PHONE_LOOP = "phones"
"""The name of the built-in grammar whose words are the model's phones."""


@dataclass(frozen=True)
class GraphRequest:
    """One of `grammar`, `lm` and `graph`, and what goes into compiling it.

    Attributes:
        edited: Whether the graph came from edited stages, so that its grammar cannot give it again.
    """

    grammar: GrammarArg | None = None
    lm: "NGramArg | None" = None
    graph: GraphArg | None = None
    lexicons: tuple[LexiconArg, ...] = ()
    rules: "RulesArg | None" = None
    g2p: "PathArg | G2P | None" = None
    lists: ListsArg = field(default_factory=dict)
    language: str | None = None
    edited: bool = False

    @classmethod
    def of(
        cls,
        grammar: GrammarArg | None,
        lm: "NGramArg | None",
        graph: GraphArg | None,
        lexicon: LexiconsArg,
        rules: "RulesArg | None",
        g2p: "PathArg | G2P | None",
        lists: ListsArg | None,
        language: str | None = None,
    ) -> "GraphRequest":
        """Tidy a caller's arguments, and refuse those that would have no effect."""
        lexicons = lexicon_sources(lexicon)
        if graph is not None and (lexicons or rules or g2p or lists):
            problem = "a compiled graph takes no lexicons, rules or lists"
            raise AsrError(problem, "give them when the graph is compiled")
        if lm is not None and lists:
            raise AsrError("an n-gram has no lists", "refer to the n-gram from a grammar")
        if isinstance(origin := getattr(graph, "request", None), cls):  # it is Transducers
            return replace(origin, grammar=None, lm=None, graph=graph, lists={})
        return cls(grammar, lm, graph, lexicons, rules, g2p, dict(lists or {}), language)

    @property
    def lm_name(self) -> str:
        """What to call the n-gram in a message."""
        return str(self.lm) if isinstance(self.lm, str | PathLike) else "the n-gram"

    @property
    def phone_loop(self) -> bool:
        return isinstance(self.grammar, str) and self.grammar == PHONE_LOOP
