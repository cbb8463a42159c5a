"""A graph together with what its labels mean, and its file."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wfst_asr.core import container
from wfst_asr.core.arrays import within
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph

if TYPE_CHECKING:
    from wfst_asr.grammar.parse import Parser
    from wfst_asr.grammar.tree import Grammar


@dataclass(frozen=True, eq=False)
class CompiledGraph:
    """All that decoding needs besides the model. It needs no OpenFst.

    Attributes:
        words: The word of each label; the first is "".
        tying_id: That of the models whose pdfs the graph uses.
        grammar: What turns recognised words into written text and slots; None for an n-gram.
        readings: The spoken forms of the grammar's words, where they are not the word itself.
        guessed: Words whose pronunciations were guessed.
        sources: SHA-256 of each file that it was built from, by path; only in the cache.
    """

    graph: Graph
    words: tuple[str, ...]
    tying_id: str
    grammar: "Grammar | None" = None
    readings: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)
    guessed: tuple[str, ...] = ()
    sources: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not within(self.graph.word_labels, 1, len(self.words)):
            raise ValueError("the graph writes a word label that has no word")

    @cached_property
    def parser(self) -> "Parser":
        from wfst_asr.grammar.parse import Parser

        if self.grammar is None:
            raise ValueError("only a grammar's graph has a parser")
        return Parser(self.grammar, self.readings)

    def require_fit(self, model: Model) -> None:
        """Raise AsrError unless the graph was built for this model, or one with its tying."""
        if (
            self.tying_id != model.tying_id
            or not within(self.graph.pdfs, 0, model.tree.num_pdfs)
            or not within(self.graph.arcs["mark"], 0, model.phones.num_labels)
        ):
            problem = "the graph was built for another model"
            raise AsrError(problem, "give that model with -m, or compile again with this one")

    def save(self, path: PathArg) -> None:
        """Write the graph to one file, whole or not at all. Only the cache keeps any path."""
        texts = {"words": json.dumps(self.words)}
        if self.grammar is not None:
            grammar = self.grammar if self.sources else self.grammar.without_paths()
            texts |= {"grammar": grammar.to_json(), "readings": json.dumps(self.readings)}
        arrays = {name: container.pack_text(text) for name, text in texts.items()}
        manifest = {"start": self.graph.start, "tying_id": self.tying_id}
        manifest |= {"guessed": self.guessed, "sources": self.sources}
        container.save(path, "graph", manifest, self.graph.to_arrays() | arrays)

    @classmethod
    def load(cls, path: PathArg) -> "CompiledGraph":
        """Map a graph file into memory; raise AsrError if it is damaged or is something else."""
        with container.load(path, "graph") as file:
            manifest, arrays = file.manifest, file.arrays
            grammar, readings = None, {}
            if "grammar" in arrays:
                from wfst_asr.grammar.tree import Grammar

                grammar = Grammar.from_json(container.unpack_text(arrays["grammar"]))
                for token, ways in json.loads(container.unpack_text(arrays["readings"])).items():
                    readings[token] = [_texts(way) for way in ways]
            return cls(
                Graph.from_arrays(manifest["start"], arrays),
                _texts(json.loads(container.unpack_text(arrays["words"]))),
                manifest["tying_id"], grammar, readings, _texts(manifest["guessed"]),
                dict(manifest["sources"]),
            )  # fmt: skip


def _texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not set(map(type, values)) <= {str}:
        raise ValueError("words must be a list of texts")
    return tuple(values)
