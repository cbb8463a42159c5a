"""One context rule as a transducer over phones marked with their position in a word.

It reads from left to right. The left context is tracked as a set of states of its automaton.
Whether the target and right context will match is guessed, and the guess is carried along
until later phones bear it out or end the path. So each set of choices has exactly one path.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import SourceError
from wfst_asr.core.phones import ANY_SPEECH, Position, label_of, phone_of, position_of
from wfst_asr.lexicon.rules import Operation, Pattern, PhoneClass, Rule

MAX_STATES = 400

Phones = tuple[int, ...]
_Places = frozenset[int]
_START, _ACCEPT = 0, 1
_UNBEGUN, _OPEN, _CLOSED = range(3)
_POSITIONS = {  # by whether a phone is the first and the last of its word
    (True, True): Position.SINGLE,
    (True, False): Position.BEGIN,
    (False, True): Position.END,
    (False, False): Position.INSIDE,
}


class _Matcher:
    """Thompson's automaton for a pattern. A word boundary is a test that consumes no phone."""

    def __init__(self, pattern: Pattern, members: Mapping[PhoneClass, frozenset[int]]) -> None:
        self.members = members
        self.edges: list[list[tuple[frozenset[int] | str, int]]] = [[], []]
        self.edges[self._add(pattern, _START)].append(("", _ACCEPT))

    def _add(self, pattern: Pattern, begin: int) -> int:
        end = len(self.edges)
        self.edges.append([])
        if isinstance(pattern, PhoneClass):
            self.edges[begin].append((self.members[pattern], end))
        elif pattern.operator == "#":
            self.edges[begin].append(("#", end))
        elif pattern.operator == "sequence":
            for part in pattern.parts:
                begin = self._add(part, begin)
            self.edges[begin].append(("", end))
        else:
            again = self._add(Operation("sequence"), begin)
            for part in pattern.parts:
                after = self.edges[self._add(part, again)]
                after += [("", end), ("", again)] if pattern.operator in "*+" else [("", end)]
            if pattern.operator in "?*":
                self.edges[begin].append(("", end))
        return end

    def close(self, places: set[int], at_boundary: bool) -> _Places:
        """Add the places that can be reached without a phone, and drop those that wait for none."""
        waiting = list(places)
        for place in waiting:
            for test, target in self.edges[place]:
                if (test == "" or (test == "#" and at_boundary)) and target not in places:
                    places.add(target)
                    waiting.append(target)
        reading = {p for p in places if any(not isinstance(t, str) for t, _ in self.edges[p])}
        return frozenset(reading | places & {_ACCEPT})

    def move(self, places: _Places, phone: int, at_boundary: bool) -> _Places:
        edges = (edge for place in places for edge in self.edges[place])
        reached = {to for test, to in edges if not isinstance(test, str) and phone in test}
        return self.close(reached, at_boundary)


class State(NamedTuple):
    """What a `Rewriter` remembers.

    Attributes:
        behind: Places reached in the left context.
        promised: Matches under way that have to succeed.
        denied: Matches under way that have to fail.
        replaced: How many phones of the target have been replaced, while more remain.
        word: Whether the word being written is unbegun, open, or closed ahead of deletions.
        after: Position of the last phone read, reduced to BETWEEN, INSIDE or END.
    """

    behind: _Places
    promised: frozenset[_Places] = frozenset()
    denied: _Places = frozenset()
    replaced: int = 0
    word: int = _UNBEGUN
    after: Position = Position.BETWEEN


class Rewriter:
    """A rule, with the phone indices that its classes and its replacement stand for."""

    def __init__(
        self, rule: Rule, members: Mapping[PhoneClass, frozenset[int]], replacement: Phones
    ) -> None:
        self.rule, self._replacement = rule, replacement
        self._left = _Matcher(rule.left, members)
        self._ahead = _Matcher(Operation("sequence", (*rule.target, rule.right)), members)
        self.triggers = members[rule.target[0]] if rule.target else None
        self.start = State(self._left.close({_START}, True))
        likelier = max(rule.probability, 1 - rule.probability)  # is free, as in a lexicon
        self._costs = {True: math.log(likelier / rule.probability)}
        if rule.probability < 1:
            self._costs[False] = math.log(likelier / (1 - rule.probability))
        self.step = cache(self._step)

    def _step(self, state: State, label: int) -> list[tuple[Phones, float, State]]:
        """Return each way to read a label: the labels written, the cost and the next state."""
        phone, position = phone_of(label), Position(position_of(label))
        if (position in (Position.INSIDE, Position.END)) != (state.after == Position.INSIDE):
            return []
        ends = position not in (Position.BEGIN, Position.INSIDE)
        ways: list[tuple[Phones, float, State]] = []
        for phones, cost, after in self._rewrite(state, phone, ends):
            if ends and not self.rule.across:
                if after.promised:
                    continue
                after = self.start._replace(word=after.word)
            if position == Position.BETWEEN:
                ways.append(((label,), cost, after))
                continue
            if ends and after.word == _UNBEGUN:
                phones = phones or (phone,)  # a word never vanishes
            for labels, word in self._mark(phones, after.word, ends):
                ways.append((labels, cost, after._replace(word=word)))
        return ways

    def _rewrite(
        self, state: State, phone: int, ends: bool
    ) -> Iterator[tuple[Phones, float, State]]:
        size, new = len(self.rule.target), self._replacement
        editable, after_pause = phone > ANY_SPEECH, state.after == Position.BETWEEN
        if state.replaced:
            choices = [(True, 0.0, state)] if editable else []
        elif editable and (phone in (self.triggers or ()) if size else after_pause):
            choices = self._choose(state)
        else:
            choices = [(False, 0.0, state)]
        for applied, cost, chosen in choices:
            if (after := self._read(chosen, phone, ends)) is None:
                continue
            if size and applied:
                done = state.replaced
                written = new[done:] if done + 1 == size else new[done : done + 1]
                yield written, cost, after._replace(replaced=(done + 1) % size)
            elif size or not editable:
                yield (phone,), cost, after
            else:  # an insertion joins the phone before it, unless there is none
                for again, more, last in self._choose(after):
                    yield (*new * applied, phone, *new * again), cost + more, last

    def _choose(self, state: State) -> list[tuple[bool, float, State]]:
        """Return whether the rule applies here, at what cost, and on what conditions."""
        if _ACCEPT not in state.behind or self._costs.get(False) == 0:
            choices = [(False, 0.0, state)]
            outcomes = [True] if _ACCEPT in state.behind else []
        else:
            choices, outcomes = [], list(self._costs)
        places = self._ahead.close({_START}, state.after != Position.INSIDE)
        if not choices and _ACCEPT not in places:
            choices.append((False, 0.0, state._replace(denied=state.denied | places)))
        if _ACCEPT not in places:
            state = state._replace(promised=state.promised | {places})
        return choices + [(applied, self._costs[applied], state) for applied in outcomes if places]

    def _read(self, state: State, phone: int, ends: bool) -> State | None:
        """Return the state after a phone, or None if the phone proves a guess wrong."""
        denied = self._ahead.move(state.denied, phone, ends)
        promised = [self._ahead.move(places, phone, ends) for places in state.promised]
        if _ACCEPT in denied or not all(promised):
            return None
        behind = self._left.move(state.behind, phone, ends) | self._left.close({_START}, ends)
        after = Position.END if ends else Position.INSIDE
        if ends and (self.rule.target or phone <= ANY_SPEECH):
            after = Position.BETWEEN  # only an insertion needs to tell the two apart
        unsettled = frozenset(places for places in promised if _ACCEPT not in places)
        return State(behind, unsettled, denied, 0, state.word, after)

    def _mark(self, phones: Phones, word: int, ends: bool) -> Iterator[tuple[Phones, int]]:
        """Give phones their positions, guessing whether the rest of the word will be deleted."""
        if not phones:
            if not (ends and word == _OPEN):
                yield (), _UNBEGUN if ends else word
        elif word != _CLOSED:
            deletes = len(self._replacement) < len(self.rule.target)
            for closes in [True] if ends else [False, True] if deletes else [False]:
                labels = marked(phones, begins=word == _UNBEGUN, ends=closes)
                yield labels, _UNBEGUN if ends else _CLOSED if closes else _OPEN

    def may_stop(self, state: State) -> bool:
        """Say whether the utterance may end in this state."""
        return not state.promised and state.after != Position.INSIDE

    def to_machine(self, labels: Sequence[int]) -> ArrayFst:
        """Return the transducer from rewritten labels to the original ones, which are `labels`."""
        numbers, waiting, count = {self.start: 0}, [self.start], 1
        arcs: list[tuple[int, int, int, int, float]] = []
        for state in waiting:
            for label in labels:
                for written, cost, after in self._step(state, label):
                    if after not in numbers:
                        numbers[after], count = count, count + 1
                        waiting.append(after)
                    inner = range(count, count + len(written) - 1)
                    count += len(inner)
                    path = numbers[state], *inner, numbers[after]
                    arcs.append((path[0], path[1], written[0] if written else 0, label, cost))
                    for at in range(1, len(written)):
                        arcs.append((path[at], path[at + 1], written[at], 0, 0.0))
            if len(waiting) > MAX_STATES:
                problem = f"this rule needs more than {MAX_STATES} states"
                raise SourceError(self.rule.file, self.rule.line, problem, "shorten its contexts")
        return ArrayFst.of(arcs, {numbers[state]: 0.0 for state in waiting if self.may_stop(state)})


def marked(phones: Sequence[int], *, begins: bool = True, ends: bool = True) -> Phones:
    """Return the labels of a run of phones that may begin and end a word."""
    last = len(phones) - 1
    positions = (_POSITIONS[begins and at == 0, ends and at == last] for at in range(last + 1))
    return tuple(map(label_of, phones, map(int, positions)))
