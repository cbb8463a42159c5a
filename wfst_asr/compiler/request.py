"""What a user asked to listen for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg

GrammarArg = Any  # a path, a bundled name, a Grammar or a pynini.Fst
Lists = Mapping[str, Sequence[str]]
ListsArg = Mapping[str, Sequence[str] | PathArg]
PHONE_LOOP = "phones"
"""The name of the built-in grammar whose words are the model's phones."""


@dataclass(frozen=True)
class GraphRequest:
    """One of `grammar`, `lm` and `graph`, and what goes into compiling it."""

    grammar: GrammarArg | None = None
    lm: PathArg | None = None
    graph: PathArg | CompiledGraph | None = None
    lexicons: tuple[PathArg, ...] = ()
    rules: PathArg | None = None
    g2p: PathArg | None = None
    lists: ListsArg = field(default_factory=dict)
    language: str | None = None

    @classmethod
    def of(
        cls,
        grammar: GrammarArg | None,
        lm: PathArg | None,
        graph: PathArg | CompiledGraph | None,
        lexicon: PathArg | Sequence[PathArg],
        rules: PathArg | None,
        g2p: PathArg | None,
        lists: ListsArg | None,
        language: str | None = None,
    ) -> "GraphRequest":
        """Tidy a caller's arguments, and refuse those that would have no effect."""
        lexicons = (lexicon,) if isinstance(lexicon, str | PathLike) else tuple(lexicon)
        if graph is not None and (lexicons or rules or g2p or lists):
            problem = "a compiled graph takes no lexicons, rules or lists"
            raise AsrError(problem, "give them when the graph is compiled")
        if lm is not None and lists:
            raise AsrError("an n-gram has no lists", "refer to the n-gram from a grammar")
        return cls(grammar, lm, graph, lexicons, rules, g2p, dict(lists or {}), language)

    @property
    def phone_loop(self) -> bool:
        return isinstance(self.grammar, str) and self.grammar == PHONE_LOOP
