"""Compiling a request's grammar or n-gram."""

import logging

import numpy as np

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.hclg import compile_graph
from wfst_asr.compiler.request import GraphRequest
from wfst_asr.compiler.sources import Sources, gather_sources
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.grammar.tree import Grammar
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph

_log = logging.getLogger(__name__)


def build_graph(request: GraphRequest, model: Model) -> CompiledGraph:
    """Compile a grammar or an n-gram, without the cache."""
    sources = gather_sources(request, model)
    graph = _without_paths(sources.grammar) or compile_graph(
        sources.lg(model), model, pause_cost=pause_cost_for(sources, model)
    )
    return CompiledGraph(
        graph, sources.g.words, model.tying_id, sources.grammar, sources.readings,
        tuple(sources.guessed),
    )  # fmt: skip


def pause_cost_for(sources: Sources, model: Model) -> float:
    """Return the cost of a long pause, which only a grammar charges."""
    return model.settings.pause_cost if sources.grammar else 0.0


def _without_paths(grammar: Grammar | None) -> Graph | None:
    """Return a graph that matches nothing if every branch needs a list that is still empty."""
    if grammar is None or not set(grammar.roots) < set(grammar.empty):
        return None
    lists = ", ".join(f"<{rule}>" for rule in grammar.empty if rule not in grammar.roots)
    _log.warning("Nothing can match while these rules are empty: %s", lists)
    return Graph.of(ArrayFst.of([], {}), np.array([-1]), np.array([0]))
