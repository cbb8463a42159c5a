"""Matching a sentence against a grammar, in time proportional to its length."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.grammar.automaton import Readings, spoken_forms
from wfst_asr.grammar.expand import FINAL, START, Mark
from wfst_asr.grammar.nodes import Ngram, Wildcard
from wfst_asr.grammar.slots import Parse, interpret
from wfst_asr.grammar.tree import Grammar

# Per word, so that the grammar's own words are preferred to free text, and that to a wildcard.
_FREE_COST = {Ngram: 1e3, Wildcard: 1e6}

# Within a hassil slot, Home Assistant's ranking holds: the longest listed name, then the fewest
# wildcards, then the fewest letters in slots, then the fewest in wildcards.
_NAME_LETTER_COST, _WILDCARD_SLOT_COST, _SLOT_LETTER_COST = -1e10, 1e7, 1e3

# A trail is a linked list (earlier trail, label, first word, end word), or None.
# A thread is (cost, rank, state, trail, words of a token still to come).
_Thread = tuple[float, int, int, Any, tuple[str, ...]]
_Move = tuple[str, tuple[str, ...], int, float]


class _Exits(NamedTuple):
    """A state's arcs: by first word, those that read none (last first), and those that read any."""

    words: dict[str, list[_Move]]
    silent: list[tuple[Any, int, float]]
    free: list[tuple[Wildcard | Ngram, int, float]]


class Progress(NamedTuple):
    """How many words fit, what may follow those, and whether all the words make a sentence.

    `following` is sorted. It holds GARBAGE where any word may follow.
    """

    fitting: int
    following: list[str]
    complete: bool


class Parser:
    """Parses spoken words, or written ones in any letter case. Threads may share one.

    Of several parses the one with the best weights wins, then the one that takes the earlier
    alternative or the longer repeat.
    """

    def __init__(self, grammar: Grammar, readings: Readings) -> None:
        self._grammar, self._readings = grammar, readings
        self._exits: dict[int, _Exits] = {}
        self._slot_at: dict[int, str] = {}  # the hassil slot that each state lies within
        self._first_words: dict[int, list[str]] = {}
        self._last: tuple[tuple[str, ...], list[list[_Thread]]] = (), []

    def parse(self, words: Sequence[str]) -> Parse | None:
        """Return the meaning of a sentence, or None if the grammar lacks it."""
        fitting, threads = self._reach(words)
        if fitting == len(words):
            for _, _, state, trail, rest in threads:
                if state == FINAL and not rest:
                    steps = []
                    while trail:
                        steps.append(trail[1:])
                        trail = trail[0]
                    return interpret(steps[::-1], words)
        return None

    def progress(self, words: Sequence[str]) -> Progress:
        """Return how far the words lead into a sentence, and how that could go on."""
        fitting, threads = self._reach(words)
        following: list[str] = []
        complete = False
        for _, _, state, _, rest in threads:
            following += rest[:1] or self._spoken_next(state)
            complete |= state == FINAL and not rest
        return Progress(
            fitting, sorted(dict.fromkeys(following)), complete and fitting == len(words)
        )

    def _spoken_next(self, state: int) -> list[str]:
        if state not in self._first_words:
            tokens = (arc[0] for arc in self._arcs(state) if isinstance(arc[0], str))
            forms = (form for token in tokens for form in spoken_forms(token, self._readings))
            anything = [GARBAGE] if self._exits[state].free else []
            self._first_words[state] = sorted({form[0] for form in forms if form}) + anything
        return self._first_words[state]

    def _reach(self, words: Sequence[str]) -> tuple[int, list[_Thread]]:
        """Return how many words could be read, and the threads that stand after them.

        The last run is reused as far as it had the same words, as partial results and rival
        sentences mostly do.
        """
        folded = tuple(map(fold, words))
        known, stages = self._last
        shared = sum(takewhile(bool, map(eq, known, folded)))
        stages = stages[: shared + 1] or [self._spread([(0.0, 0, START, None, ())], 0)]
        for at in range(len(stages) - 1, len(folded)):
            if not (moved := self._advance(stages[-1], folded[at], at)):
                break
            stages.append(self._spread(moved, at + 1))
        self._last = folded, stages
        return len(stages) - 1, stages[-1]

    def _advance(self, threads: list[_Thread], word: str, at: int) -> list[_Thread]:
        """Return the threads that can read a word, just after it."""
        moved: list[_Thread] = []
        for cost, _, state, trail, rest in threads:
            if rest:
                if rest[0] == word:
                    moved.append((cost, len(moved), state, trail, rest[1:]))
                continue
            exits = self._exits[state]
            for token, more, target, price in exits.words.get(word, ()):
                step: Any = (trail, token, at, at + 1 + len(more))
                moved.append((cost + price, len(moved), target, step, more))
            for label, target, price in exits.free:
                if word == GARBAGE and isinstance(label, Ngram):
                    continue
                if self._slot_at.get(target):
                    price += (_SLOT_LETTER_COST + 1) * len(word) + _WILDCARD_SLOT_COST * (
                        state >= 0
                    )
                else:
                    price += _FREE_COST[type(label)]
                # The complement of a state stands for "within the free text before it".
                inside = ~(2 * target + isinstance(label, Ngram))
                moved.append((cost + price, len(moved), inside, (trail, label, at, at + 1), ()))
        return moved

    def _spread(self, heap: list[_Thread], at: int) -> list[_Thread]:
        """Follow arcs that read no word, keeping the best thread to each state (Dijkstra)."""
        heap.sort()
        rank = len(heap)
        known = self._exits
        seen: set[object] = set()
        threads = []
        while heap:
            cost, _, state, trail, rest = thread = heappop(heap)
            if rest:
                if (state, rest) not in seen:
                    seen.add((state, rest))
                    threads.append(thread)
                continue
            stack = [(state, trail)]
            while stack:
                state, trail = stack.pop()
                if state in seen:
                    continue
                seen.add(state)
                words, silent, free = known.get(state) or self._index(state)
                if words or free or state == FINAL:
                    threads.append((cost, 0, state, trail, ()))
                for label, target, price in silent:
                    step = trail if label is None else (trail, label, at, at)
                    if price:
                        rank += 1
                        heappush(heap, (cost + price, rank, target, step, ()))
                    else:
                        stack.append((target, step))
        return threads

    def _arcs(self, state: int) -> Sequence[Any]:
        if state >= 0:
            return self._grammar.expansion.arcs[state]
        target, is_ngram = divmod(~state, 2)
        return [(None, target, 0.0), (Ngram("") if is_ngram else Wildcard(), target, 0.0)]

    def _index(self, state: int) -> _Exits:
        exits = _Exits({}, [], [])
        slot = self._slot_at.get(state, "")
        for label, target, cost in self._arcs(state):
            cost = max(cost, 0.0)  # only an acceptor has negative costs, and it has no tags
            if isinstance(label, Mark) and label.kind == "slot":
                self._slot_at[target] = label.text if label.action == "open" else ""
            elif slot:
                self._slot_at[target] = slot
            if isinstance(label, str):
                for form in dict.fromkeys([*spoken_forms(label, self._readings), (fold(label),)]):
                    if form:
                        move = label, form[1:], target, cost + _slot_cost(slot, label)
                        exits.words.setdefault(form[0], []).append(move)
                    else:
                        exits.silent.append((label, target, cost))
            elif isinstance(label, Wildcard | Ngram):
                exits.free.append((label, target, cost))
            else:
                exits.silent.append((label, target, cost))
        exits.silent.reverse()
        self._exits[state] = exits
        return exits


def _slot_cost(slot: str, word: str) -> float:
    if slot == "name":
        return _NAME_LETTER_COST * (len(word) + 1)
    return _SLOT_LETTER_COST * len(word) if slot else 0.0
