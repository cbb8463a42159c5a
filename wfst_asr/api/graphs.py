"""The graph for a request: cached, loaded or built."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from wfst_asr.compiler.cache import cached_graph
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.request import GraphRequest
from wfst_asr.core.container import checksum
from wfst_asr.core.files import PathArg, reading
from wfst_asr.core.openfst import MAGIC
from wfst_asr.model.model import Model

_GUESSES_SHOWN = 12
_log = logging.getLogger(__name__)


def compile_graph(request: GraphRequest, model: Model) -> CompiledGraph:
    """Return the graph, from the cache if all its sources are files that have not changed."""
    if isinstance(request.graph, CompiledGraph):
        return request.graph
    if request.graph is not None:
        return _load(Path(request.graph), model)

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


def _load(path: Path, model: Model) -> CompiledGraph:
    """Map one of our graphs, or convert Kaldi's the first time that it is met."""
    with reading(path), path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            return CompiledGraph.load(path)
    words = path.with_name("words.txt")

    def convert() -> CompiledGraph:
        from wfst_asr.interop.hclg import read_hclg

        return CompiledGraph(*read_hclg(path, words, model), model.tying_id)

    identity = [model.tying_id, checksum("", {"labels": model.foreign_labels})]
    return cached_graph([path, words], identity, convert)


def _files(request: GraphRequest) -> list[PathArg] | None:
    """Return the files that a request names, or None if it holds anything but files.

    What a program passes in memory, such as a list of contacts, is never written to the cache.
    """
    sources: list[Any] = [request.grammar if request.lm is None else request.lm]
    sources += [*request.lists.values(), *request.lexicons]
    sources += [source for source in (request.g2p, request.rules) if source]
    if not all(isinstance(source, str | PathLike) for source in sources):
        return None
    if request.phone_loop:
        del sources[0]
    elif request.lm is None and not Path(sources[0]).is_file():
        from wfst_asr.grammar.load import locate

        sources[0] = locate(sources[0])
    if request.rules:
        from wfst_asr.lexicon.rules import locate_rules

        sources[-1] = locate_rules(sources[-1])
    return sources


def _identity(request: GraphRequest, model: Model) -> list[Any]:
    settings = model.settings
    arrays = {str(n): topology.transitions for n, topology in enumerate(model.topologies)}
    return [
        [request.lm is None, request.phone_loop, list(request.lists), request.language],
        [bool(request.rules), bool(request.g2p)],
        [model.tying_id, checksum(model.rules, arrays | {"lexicon": model.packed_lexicon})],
        [[topology.slots for topology in model.topologies], model.language, model.spelled],
        [settings.transition_scale, settings.silence_probability, settings.word_cost],
        settings.pause_cost,
    ]
