"""Putting each word label on its own stretch of audio.

A graph may write a label before its word begins or after it ends, but the nth label of a path
always names its nth word. So a node of the word lattice is a point where a word or a pause
begins, together with the labels that came early for later words, or those that earlier words
are still owed.
"""

import heapq
from collections.abc import Iterator
from functools import cache

import numpy as np

from wfst_asr.core.arrays import Doubles
from wfst_asr.lattice.distinct import END, PAUSE_BEGINS, WORD_BEGINS, Events

Labels = tuple[int, ...]
_Node = tuple[int, int, int, Labels, Labels]  # frame, point, event, early labels, owed labels


def word_arcs(events: Events) -> tuple[list[int], Doubles]:
    """Return each node's frame, and (A, 5) rows of source, target, label, graph cost and loglike.

    Nodes are in order of time, and arcs by source. A pause, or a last word that was cut off
    before its label, has label 0. Every node lies on a path from the first to the last.
    """
    walker = _Walker(events)
    start: _Node = 0, 0, PAUSE_BEGINS, (), ()
    found, waiting, rank, arcs = {start: 0}, [start], {}, []
    frames: list[int] = []
    while waiting:
        node = heapq.heappop(waiting)
        rank[found[node]] = source = len(frames)
        frames.append(node[0])
        for after, label, graph, loglike in walker.segments(node):
            if (target := found.get(after)) is None:
                target = found[after] = len(found)
                heapq.heappush(waiting, after)
            arcs.append((source, target, label, graph, loglike))
    table = np.array(arcs)
    table[:, 1] = np.array([rank[number] for number in range(len(rank))])[table[:, 1].astype(int)]
    return frames, table


class _Walker:
    def __init__(self, events: Events) -> None:
        self.size = int(events.target.max()) + 1
        self.leaving: list[list[tuple[int, int, int, float, float]]]
        self.leaving = [[] for _ in range(self.size + 1)]
        for source, *arc in zip(*(column.tolist() for column in events), strict=True):
            self.leaving[source].append(tuple(arc))
        self.upcoming = cache(self._upcoming)

    def segments(self, node: _Node) -> Iterator[tuple[_Node, int, float, float]]:
        """Yield each way that the word or pause beginning here can go, up to the next one."""
        began, point, kind, early, owed = node
        ways = [(point, kind, early, owed, 0.0, 0.0)]
        while ways:
            point, kind, early, owed, graph_before, loglike_before = ways.pop()
            for after, event, frame, graph, loglike in self.leaving[point]:
                costs = graph_before + graph, loglike_before + loglike
                if event > 0:
                    if not owed:
                        ways.append((after, kind, (*early, event), owed, *costs))
                    elif owed[0] == event:
                        ways.append((after, kind, early, owed[1:], *costs))
                elif event == END:
                    if not any(owed):
                        label = early[0] if early and kind == WORD_BEGINS else 0
                        yield (frame, self.size, END, (), ()), label, *costs
                elif kind == PAUSE_BEGINS and (event == kind or frame == began):
                    ways.append((after, event, early, owed, *costs))
                elif kind == WORD_BEGINS and early:
                    yield (frame, after, event, early[1:], owed), early[0], *costs
                elif kind == WORD_BEGINS:
                    for label in self.upcoming(after, owed):
                        yield (frame, after, event, (), (*owed, label)), label, *costs
                elif not owed or self.upcoming(after, owed):
                    yield (frame, after, event, early, owed), 0, *costs

    def _upcoming(self, point: int, owed: Labels) -> set[int]:
        """Return the labels that can come next after these, with 0 for the end of the path."""
        labels, ways = set[int](), [(point, owed)]
        while ways:
            point, owed = ways.pop()
            for after, event, *_ in self.leaving[point]:
                if event < 0:
                    ways.append((after, owed))
                elif event == END:
                    labels.update(() if any(owed) else (0,))
                elif not owed:
                    labels.add(event)
                elif owed[0] == event:
                    ways.append((after, owed[1:]))
        return labels
