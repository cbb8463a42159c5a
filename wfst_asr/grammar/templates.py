"""Templates over letters, as hassil's are, turned into rules over whole words.

In `light[s]` or `[the ]{area}( |-)lamp`, where words begin and end depends on the choices made.
A template is cut wherever every choice has a word boundary. In what is left, alternatives are
multiplied out one at a time, and the pieces are cut again.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import Any

from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.nodes import NULL, Choice, Node, Ref, Token, choice, series

MAX_PIECES = 300_000
SPACE = " "


class _Edge(Flag):
    """What may come first, or last, in a run of parts."""

    SPACE = auto()
    LETTER = auto()
    NOTHING = auto()


@dataclass(frozen=True)
class Slot:
    """A use of a list. Only one of phrases `joins` the letters around it."""

    use: Any
    joins: bool


@dataclass(frozen=True, eq=False)
class Alternatives:
    """Any one of several runs. Equal ones are one object, made by `Templates.alternatives`."""

    runs: tuple["Run", ...]

    @cached_property
    def edges(self) -> tuple[_Edge, _Edge]:
        """What may come first, and what may come last."""
        first = last = _Edge(0)
        for run in self.runs:
            first, last = first | _edge(run, 0), last | _edge(run, -1)
        return first, last

    @cached_property
    def has_slot(self) -> bool:
        return any(map(_has_slot, self.runs))


Part = str | Slot | Alternatives
"""A string is SPACE, or letters with no space."""

Run = tuple[Part, ...]


class Templates:
    """Converts runs, each distinct piece once.

    Args:
        define: Makes a rule of a node, and returns its name.
        fill: Returns the node for a slot, given the letters joined before and after it.
    """

    def __init__(self, define: Callable[[Node], str], fill: Callable[[Any, str, str], Node]):
        self._define, self._fill = define, fill
        self._made: dict[tuple[Run, ...], Alternatives] = {}
        self._nodes: dict[Run, Node] = {}
        self.line = 0

    def alternatives(self, runs: Iterable[Run]) -> Run:
        """Return a run that is any one of these."""
        distinct = tuple(dict.fromkeys(runs))
        if len(distinct) == 1:
            return distinct[0]
        return (self._made.setdefault(distinct, Alternatives(distinct)),)

    def node(self, run: Run) -> Node:
        """Return the words of a run that has a word boundary at each end. Raises AsrError."""
        nodes = [self._piece(piece) for piece in _cut(run)]
        return series(kept) if (kept := [node for node in nodes if node is not NULL]) else NULL

    def _piece(self, piece: Run) -> Node:
        if piece not in self._nodes:
            if len(self._nodes) > MAX_PIECES:
                problem = f"joined word parts multiply past the limit of {MAX_PIECES:,} pieces"
                raise AsrError(problem, "put spaces between optional parts")
            node = self._convert(piece)
            shared = isinstance(node, Choice) and len(node.items) > 1
            self._nodes[piece] = Ref(self._define(node), self.line) if shared else node
        return self._nodes[piece]

    def _convert(self, piece: Run) -> Node:
        places = [at for at, part in enumerate(piece) if isinstance(part, Alternatives)]
        if not places:
            return self._word(piece)
        at = min(places, key=lambda at: (_has_slot(piece[at : at + 1]), at))
        before, after = piece[:at], piece[at + 1 :]
        runs = piece[at].runs  # type: ignore[union-attr]
        if (SPACE,) in runs and _has_slot(piece):
            # These sound like the space, and each would take another copy of the list.
            runs = tuple(run for run in runs if run not in ((), ("-",)))
        nodes = (self.node((*before, *run, *after)) for run in runs)
        return choice(list(dict.fromkeys(nodes)))

    def _word(self, piece: Run) -> Node:
        """Convert letters and slots with no space among them."""
        texts, slots = [""], []
        for part in piece:
            if isinstance(part, Slot):
                texts.append("")
                slots.append(part)
            else:
                texts[-1] += str(part)
        nodes: list[Node] = []
        for at, slot in enumerate(slots):
            if slot.joins:
                nodes.append(self._fill(slot.use, texts[at], texts[at + 1]))
                texts[at + 1] = ""
            else:
                nodes += [*self._token(texts[at]), self._fill(slot.use, "", "")]
        return series(nodes + self._token(texts[-1]))

    def _token(self, text: str) -> list[Node]:
        return [Token(text, self.line)] if text else []


def _has_slot(run: Run) -> bool:
    return any(isinstance(part, Slot) or getattr(part, "has_slot", False) for part in run)


def _edge(run: Run, side: int) -> _Edge:
    """Return what may come first in a run (`side` 0), or last (`side` -1)."""
    found = _Edge(0)
    for part in reversed(run) if side else run:
        if not isinstance(part, Alternatives):
            return found | (_Edge.SPACE if part == SPACE else _Edge.LETTER)
        found |= part.edges[side] & ~_Edge.NOTHING
        if _Edge.NOTHING not in part.edges[side]:
            return found
    return found | _Edge.NOTHING


def _cut(run: Run) -> list[Run]:
    """Return the pieces between the places where no choice of alternatives joins two letters."""
    pieces, start = [], 0
    for at in range(len(run) + 1):
        if at == len(run) or run[at] == SPACE:
            pieces.append(run[start:at])
            start = at + 1
        elif at > start and _Edge.LETTER not in _edge(run[start:at], -1) & _edge(run[at:], 0):
            pieces.append(run[start:at])
            start = at
    return [piece for piece in pieces if piece]
