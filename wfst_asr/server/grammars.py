"""Grammars that clients send. Each is read and compiled in a child process, under limits."""

import asyncio
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.request import GraphRequest
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import read_text
from wfst_asr.core.words import GARBAGE
from wfst_asr.fst.bounded import LimitError, run_bounded
from wfst_asr.grammar.tree import Grammar
from wfst_asr.model.model import Model
from wfst_asr.server.limits import Limits, Refusal, too_large

_KEPT, _MOST_WAITING, _AT_A_TIME = 16, 16, 2
_MOST_ARCS, _MOST_EXAMPLES = 2_000_000, 12
_EDITABLE = ".jsgf", ".gram", ".jsg", ".abnf", ".grxml", ".xml", ".srgs"


class Wish(NamedTuple):
    """A grammar's text, or phrases, or neither for the server's grammar; and lists to put in it."""

    text: str | None
    phrases: list[str] | None
    lists: dict[str, list[str]]

    @classmethod
    def of(cls, text: Any = None, phrases: Any = None, lists: Any = None) -> "Wish":
        """Check what a client sent. Anything empty counts as absent."""
        lists = lists or {}
        if not isinstance(text or "", str):
            raise AsrError("the grammar must be text", "send its JSGF or SRGS source as a string")
        if not isinstance(lists, dict) or not all(
            isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)
            for entries in (phrases or [], *lists.values())
        ):
            remedy = 'write "phrase_list": ["yes", "no"], or "lists": {"room": ["hall"]}'
            raise AsrError("phrases must be a list of strings", remedy)
        if text and phrases:
            raise AsrError("there is both a grammar and a phrase list", "send one of them")
        return cls(text.replace("\r\n", "\n") if text else None, phrases or None, lists)


class Compiled(NamedTuple):
    """A recogniser for a wish, and what `check` has to say about its grammar."""

    recognizer: Recognizer
    report: dict[str, Any]


class Grammars:
    """Compiles wishes a few at a time, and remembers the latest."""

    def __init__(self, recognizer: Recognizer, limits: Limits) -> None:
        self.own, self._limits = recognizer, limits
        self._pool = ThreadPoolExecutor(_AT_A_TIME, "grammar")
        self._known: dict[bytes, asyncio.Future[Compiled]] = {}

    def adopt(self, recognizer: Recognizer) -> None:
        """Make this the server's own recogniser. Utterances under way finish with the last."""
        self.own, self._known = recognizer, {}

    async def compile(self, wish: Wish) -> Compiled:
        """Raise AsrError if the grammar has faults or passes a limit."""
        if not any(wish):
            return Compiled(self.own, {})
        data = json.dumps(wish, ensure_ascii=False).encode(errors="surrogatepass")
        if len(data) > (limit := self._limits.grammar_bytes):
            raise too_large("the grammar", limit, "bytes", "grammar_bytes")
        key, known = hashlib.sha256(data).digest(), self._known
        if (job := known.pop(key, None)) is None:
            if sum(not other.done() for other in known.values()) >= _MOST_WAITING:
                raise Refusal(503, "too many grammars are waiting to compile", "try again soon")
            loop = asyncio.get_running_loop()
            job = loop.run_in_executor(self._pool, self._compile, wish, self.own)
            job.add_done_callback(asyncio.Future.exception)  # its client may have left
        known[key] = job
        for old in [name for name, other in known.items() if other.done()][:-_KEPT]:
            del known[old]
        await asyncio.wait([job])
        if (error := job.exception()) is not None:
            raise error.with_traceback(None)  # or each repeat would lengthen it
        return job.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    def _compile(self, wish: Wish, own: Recognizer) -> Compiled:
        limits = self._limits
        base = None if wish.text or wish.phrases else own.grammar
        request = replace(
            own.request, grammar=base, lm=None, graph=None, lists={}, language=own.language
        )
        try:
            graph, report = run_bounded(
                _build, wish, request, replace(own.model),  # a copy, without what it has cached
                seconds=limits.compile_seconds, memory=limits.compile_megabytes << 20,
            )  # fmt: skip
        except LimitError as error:
            problem = f"the grammar is too large to compile here: {error.problem}"
            raise Refusal(413, problem, "simplify it, or start the server with it") from None
        graph = replace(graph, graph=replace(graph.graph))  # checks and freezes the arrays
        graph.parser.progress([])  # so that no stream has to wait for the parser's tables
        return Compiled(own.with_graph(graph), report)


def _build(wish: Wish, request: GraphRequest, model: Model) -> tuple[CompiledGraph, dict[str, Any]]:
    from wfst_asr.compiler.build import build_graph
    from wfst_asr.diagnostics.check import check
    from wfst_asr.grammar.load import grammar_from_phrases, grammar_from_text

    if wish.text:
        grammar = grammar_from_text(wish.text, lists=wish.lists, language=request.language)
    elif wish.phrases:
        grammar = grammar_from_phrases(wish.phrases).with_lists(wish.lists)
    elif request.grammar is not None:
        grammar = request.grammar.with_lists(wish.lists)
    else:
        raise AsrError("the server has no grammar to put lists in", "send a grammar with them")
    compiled = build_graph(replace(request, grammar=grammar), model)
    if len(compiled.graph.arcs) > _MOST_ARCS:
        raise LimitError(f"its graph has more than {_MOST_ARCS:,} arcs")
    if not wish.text:
        return compiled, {}
    report = check(grammar, model=model, lexicon=request.lexicons).to_dict()
    return compiled, report | {"examples": _examples(grammar)}


def describe(recognizer: Recognizer, limit: int) -> dict[str, Any]:
    """Return what the page starts from: the source of a grammar, if it can be edited there."""
    from wfst_asr.grammar.load import locate

    grammar, request, text = recognizer.grammar, recognizer.request, ""
    if isinstance(request.grammar, str | PathLike):
        with suppress(AsrError):
            if (path := locate(request.grammar)).suffix.lower() in _EDITABLE and path.is_file():
                text = read_text(path, limit=limit)
    examples = None if grammar is None else _examples(grammar)
    return {"text": text, "lists": list(request.lists), "examples": examples}


def _examples(grammar: Grammar) -> dict[str, str]:
    """Return a short sentence of each active rule."""
    from wfst_asr.grammar.sample import sample_sentences

    found, rng = {}, np.random.default_rng(0)
    for rule in [root for root in grammar.roots if root in grammar.live][:_MOST_EXAMPLES]:
        if drawn := [s for s in sample_sentences(replace(grammar, roots=(rule,)), 5, rng) if s]:
            found[rule] = min(map(" ".join, drawn), key=len).replace(GARBAGE, "...")
    return found
