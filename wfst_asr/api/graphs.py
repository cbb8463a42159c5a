"""The graph for a request: cached, loaded or built."""

import logging
import os
from os import PathLike
from pathlib import Path
from typing import Any

from wfst_asr.compiler.cache import cached_graph
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.request import GraphArg, GraphRequest
from wfst_asr.core.container import checksum
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, reading
from wfst_asr.core.openfst import MAGIC
from wfst_asr.model.model import Model

_GUESSES_SHOWN = 12
_log = logging.getLogger(__name__)


def compile_graph(request: GraphRequest, model: Model) -> CompiledGraph:
    """Return the graph, from the cache if all its sources are files that have not changed."""
    if isinstance(request.graph, str | PathLike):
        return _load(Path(request.graph), model)
    if request.graph is not None:
        return _of_object(request.graph, model)
    if request.edited:
        problem = "compiling this grammar again would lose its edited stages"
        raise AsrError(problem, "give the lists to Transducers, and edit the stages that it makes")

    def build() -> CompiledGraph:
        from wfst_asr.compiler.build import build_graph

        return build_graph(request, model)

    files = _files(request)
    compiled = build() if files is None else cached_graph(files, _identity(request, model), build)
    if guessed := compiled.guessed:
        more = len(guessed) - _GUESSES_SHOWN
        listed = ", ".join(guessed[:_GUESSES_SHOWN]) + (f" and {more} more" if more > 0 else "")
        _log.warning("Guessed the pronunciation of %s; `pronounce` shows the guesses.", listed)
    return compiled


def _of_object(graph: GraphArg, model: Model) -> CompiledGraph:
    """Return the graph of a CompiledGraph, of Transducers or of a pynini HCLG."""
    if isinstance(compiled := getattr(graph, "graph", None), CompiledGraph):
        return compiled
    if isinstance(graph, CompiledGraph):
        return graph
    from wfst_asr.compiler.edits import NamedFst, compiled_hclg

    return compiled_hclg(NamedFst.of(graph, "HCLG"), model)


def _load(path: Path, model: Model) -> CompiledGraph:
    """Map one of our graphs, or convert an OpenFst file the first time that it is met."""
    with reading(path), path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            return CompiledGraph.load(path)

    def convert() -> CompiledGraph:
        from wfst_asr.interop.hclg import read_hclg

        return read_hclg(path, model)

    tables = filter(Path.exists, map(path.with_name, ("words.txt", "states.txt")))
    identity = [model.tying_id, checksum("", {"labels": model.foreign_labels})]
    return cached_graph([path, *tables], identity, convert)


def _files(request: GraphRequest) -> list[PathArg] | None:
    """Return the files that a request names, or None if it holds anything but files.

    What a program passes in memory, such as a list of contacts, is never written to the cache.
    """
    sources: list[Any] = [request.grammar if request.lm is None else request.lm]
    sources += [*request.lists.values(), *request.lexicons]
    sources += [source for source in (request.g2p, request.rules) if source]
    if not all(isinstance(source, str | PathLike) for source in sources):
        return None
    if _bundled_name(request):  # the cache learns of its file from the grammar
        del sources[0]
    if request.rules:
        from wfst_asr.lexicon.rules import locate_rules

        sources[-1] = locate_rules(sources[-1])
    return sources


def _bundled_name(request: GraphRequest) -> str:
    """Return the name of a grammar that is given as a path at which there is no file."""
    grammar = request.grammar
    if request.phone_loop:
        return str(grammar)
    if not isinstance(grammar, str | PathLike):
        return ""
    there = os.path.exists(grammar) and not Path(grammar).is_dir()  # noqa: PTH110 (Path can raise)
    return "" if there else str(grammar)


def _identity(request: GraphRequest, model: Model) -> list[Any]:
    settings = model.settings
    arrays = {str(n): topology.transitions for n, topology in enumerate(model.topologies)}
    return [
        [request.lm is None, _bundled_name(request), list(request.lists), request.language],
        [bool(request.rules), bool(request.g2p)],
        [model.tying_id, checksum(model.rules, arrays | {"lexicon": model.packed_lexicon})],
        [[topology.slots for topology in model.topologies], model.language, model.spelled],
        [settings.transition_scale, settings.silence_probability, settings.word_cost],
        settings.pause_cost,
    ]
