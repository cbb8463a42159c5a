"""Reusing searches, whose tables are as large as their graph."""

from collections.abc import Iterator
from contextlib import contextmanager

from wfst_asr.search.graph import LARGE, Graph
from wfst_asr.search.search import Pruning, Search

_KEPT_SEARCHES, _KEPT_BYTES = 8, 4 << 20


class SearchPool:
    """Lends out searches of one graph. Threads may share it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._spare: list[Search] = []

    def take(self, pruning: Pruning) -> Search:
        """Return a search at the graph's start."""
        try:
            search = self._spare.pop()
        except IndexError:
            return Search(self._graph, pruning)
        search.reset(pruning=pruning)
        return search

    def give(self, search: Search) -> None:
        """Keep a search for reuse, unless noise, which every path fits alike, has swollen it."""
        swollen = search.nbytes > _KEPT_BYTES and self._graph.num_states <= LARGE
        if not swollen and len(self._spare) < _KEPT_SEARCHES:
            self._spare.append(search)

    @contextmanager
    def borrowed(self, pruning: Pruning) -> Iterator[Search]:
        search = self.take(pruning)
        yield search
        self.give(search)
