"""Rules expanded into one automaton over written words, from which G and the parser both work.

Each node is built backwards from the state that follows it, and equal states are built once. So
uses of a rule share one copy wherever the same thing follows them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from wfst_asr.core.errors import SourceError
from wfst_asr.grammar.analysis import Cycle
from wfst_asr.grammar.nodes import (
    Choice,
    Marked,
    Network,
    Ngram,
    Node,
    Phrases,
    Ref,
    Repeat,
    Rule,
    Series,
    Token,
    Wildcard,
)

MAX_ITEMS = 1_500_000
"""Words and operators in a grammar once its repeats and references are written out."""

FINAL, START = 0, 1


class Mark(NamedTuple):
    """A point on a path that reads no word.

    `action` is "open" or "close" around a Marked node with this `kind` and `text`, "enter" or
    "leave" around recursion, or "root" at the start of the active rule named `text`. Right
    recursion skips closes, which all belong at its "leave"; left recursion skips opens, which
    all belong at its "enter". Around `phrases` that have values, the kind is "list".
    """

    action: str
    kind: str = ""
    text: str = ""
    phrases: Phrases | None = None


Label = str | Mark | Wildcard | Ngram | None
Arc = tuple[Label, int, float]
_Trie = list[tuple[tuple[str, int], ...]]


@dataclass(frozen=True, eq=False)
class Expansion:
    """Paths from START to FINAL.

    Attributes:
        arcs: For each state its (label, target, cost) rows, the preferred one first. Either all
            of a state's labels are written words or none is.
        largest_rule: The rule that contributes most items.
    """

    arcs: Sequence[Sequence[Arc]]
    largest_rule: str


def expand(
    rules: Mapping[str, Rule], roots: Sequence[str], cycles: Mapping[str, Cycle]
) -> Expansion:
    """Expand speakable rules; raise SourceError, naming a rule, past MAX_ITEMS."""
    builder = _Builder(rules, cycles)
    builder.arcs[START] = [
        (Mark("root", text=root), builder.root(root), 0.0) for root in roots if root in rules
    ]
    return Expansion(builder.arcs, builder.largest_rule() if builder.sizes else roots[0])


@dataclass(eq=False)
class _Loop:
    """One copy of a cycle: where each member starts or, in left recursion, where it has ended."""

    cycle: Cycle
    exit: int
    states: dict[str, int] = field(default_factory=dict)


class _Builder:
    def __init__(self, rules: Mapping[str, Rule], cycles: Mapping[str, Cycle]) -> None:
        self.rules, self.cycles = rules, cycles
        self.arcs: list[Any] = [[], []]  # tuples once complete, which the collector then skips
        self.known: dict[Arc | tuple[Arc, ...], int] = {}
        self.copies: dict[tuple[str, int], Arc] = {}
        self.tries: dict[Phrases, _Trie] = {}
        self.waiting: list[tuple[str, int, int, _Loop | None]] = []
        self.sizes: Counter[str] = Counter()
        self.size = self.counted = 0
        self.root_name = self.name = ""
        self.loop: _Loop | None = None

    def root(self, name: str) -> int:
        self.root_name, self.loop = name, None
        start = self.state(self.reference(name, FINAL))
        while self.waiting:
            self.name, entry, after, self.loop = self.waiting.pop()
            body = self.state(self.build(self.rules[self.name].body, after))
            self.arcs[entry].append((None, body, 0.0))
            self.settle()
        return start

    def settle(self) -> None:
        self.sizes[self.name] += self.size - self.counted
        self.counted = self.size

    def largest_rule(self) -> str:
        return self.sizes.most_common(1)[0][0]

    def spend(self, items: int) -> None:
        self.size += items
        if self.size > MAX_ITEMS:
            self.settle()
            name = self.largest_rule()
            within = "" if name == self.root_name else f", as used by <{self.root_name}>,"
            problem = f"rule <{name}>{within} expands past the limit of {MAX_ITEMS:,} items"
            remedy = "use it in fewer places, or replace counted repeats with an open-ended one"
            raise SourceError(self.rules[name].file, self.rules[name].line, problem, remedy)

    def fresh(self) -> int:
        self.arcs.append([])
        return len(self.arcs) - 1

    def state(self, arc: Arc) -> int:
        """Return a state whose only way on is this arc."""
        if arc[0] is None and not arc[2]:
            return arc[1]
        if (state := self.known.get(arc)) is None:
            state = self.known[arc] = len(self.arcs)
            self.arcs.append((arc,))
        return state

    def fork(self, arcs: Sequence[Arc]) -> Arc:
        """Return an arc that leads to all of these, keeping words and other labels apart."""
        if len(arcs) == 1:
            return arcs[0]
        if (state := self.known.get(key := tuple(arcs))) is None:
            runs = [(words, list(run)) for words, run in groupby(arcs, _reads_word)]
            if len(runs) > 1:
                arcs = []
                for words, run in runs:
                    arcs += [(None, self.state(self.fork(run)), 0.0)] if words else run
            state = self.known[key] = len(self.arcs)
            self.arcs.append(tuple(arcs))
            self.spend(len(runs))
        return None, state, 0.0

    def build(self, node: Node, after: int) -> Arc:
        """Return the first arc of paths that read `node` and then reach the state `after`."""
        self.spend(1)
        match node:
            case Token():
                return node.text, after, 0.0
            case Series():
                arc: Arc = (None, after, 0.0)
                for item in reversed(node.items):
                    arc = self.build(item, self.state(arc))
                return arc
            case Ref():
                return self.reference(node.name, after)
            case Choice(items, ()):
                return self.fork([self.build(item, after) for item in items])
            case Choice(items, weights):
                best = math.log(max(weights))
                pairs = zip(items, weights, strict=True)
                return self.fork([self.weigh(n, after, best - math.log(w)) for n, w in pairs])
            case Repeat():
                return self.repeat(node, after)
            case Marked(item, kind, text):
                closing = self.state((Mark("close", kind, text), after, 0.0))
                return Mark("open", kind, text), self.state(self.build(item, closing)), 0.0
            case Phrases() if node.values:
                closing = self.state((Mark("close", "list", phrases=node), after, 0.0))
                return Mark("open", "list"), self.state(self.phrases(node, closing)), 0.0
            case Phrases():
                return self.phrases(node, after)
            case Network():
                return self.network(node, after)
            case Wildcard(optional=True):
                return self.fork([(None, after, 0.0), (node, after, 0.0)])
            case Wildcard() | Ngram():
                return node, after, 0.0
        raise TypeError(f"{node!r} is not a node")

    def weigh(self, node: Node, after: int, cost: float) -> Arc:
        if self.loop and self.loop.cycle.left:  # which skips whatever precedes a reference
            return self.build(node, self.state((None, after, cost)))
        label, target, own = self.build(node, after)
        return label, target, own + cost

    def repeat(self, node: Repeat, after: int) -> Arc:
        self.spend(node.least if node.most is None else node.most)
        chance = min(max(node.chance, 1e-6), 1 - 1e-6)
        odds = math.log(chance / (1 - chance))
        again, stop = max(-odds, 0.0), (None, after, max(odds, 0.0))
        arc: Arc = (None, after, 0.0)
        required = node.least
        if node.most is None:
            turn = self.fresh()
            body = self.state(self.build(node.item, turn))
            self.arcs[turn] += [(None, body, again), stop]
            arc, required = (None, body if required else turn, 0.0), required - 1
        else:
            for _ in range(node.most - node.least):
                arc = self.fork([self.weigh(node.item, self.state(arc), again), stop])
        for _ in range(required):
            arc = self.build(node.item, self.state(arc))
        return arc

    def phrases(self, node: Phrases, after: int) -> Arc:
        if node not in self.tries:
            self.tries[node] = _trie(node.entries)
        self.spend(sum(map(len, self.tries[node])))
        states = [after]
        for row in self.tries[node]:
            arc = self.fork([(word, states[onward], 0.0) for word, onward in row])
            states.append(self.state(arc))
        return arc

    def network(self, node: Network, after: int) -> Arc:
        self.spend(len(node.arcs))
        states: defaultdict[int, int] = defaultdict(self.fresh)
        leaving: defaultdict[int, list[Arc]] = defaultdict(list)
        for source, target, word, cost in node.arcs:
            leaving[source].append((word or None, states[target], cost))
        for source, cost in node.finals:
            leaving[source].append((None, after, cost))
        for source, arcs in leaving.items():
            self.arcs[states[source]].append(self.fork(sorted(arcs, key=_reads_word)))
        return None, states[0], 0.0

    def reference(self, name: str, after: int) -> Arc:
        if self.loop and name in self.loop.cycle.members:
            if not self.loop.cycle.left:
                return None, self.member(self.loop, name), 0.0
            self.arcs[self.loop.states[name]].append((None, after, 0.0))
            return None, self.fresh(), 0.0  # a dead end: `after` is reached once `name` has ended
        if (name, after) not in self.copies:
            self.spend(4)  # a copy takes about as long as four words
            self.copies[name, after] = self.copy(name, after)
        return self.copies[name, after]

    def copy(self, name: str, after: int) -> Arc:
        if (cycle := self.cycles.get(name)) is None:
            entry = self.fresh()
            self.waiting.append((name, entry, after, None))
            return None, entry, 0.0
        loop = _Loop(cycle, self.state((Mark("leave"), after, 0.0)))
        if not cycle.left:
            return Mark("enter"), self.member(loop, name), 0.0
        entry = self.fresh()
        self.spend(len(cycle.members))
        for member in sorted(cycle.members):
            loop.states[member] = self.fresh()
            self.waiting.append((member, entry, loop.states[member], loop))
        self.arcs[loop.states[name]].append((None, loop.exit, 0.0))
        return Mark("enter"), entry, 0.0

    def member(self, loop: _Loop, name: str) -> int:
        if name not in loop.states:
            loop.states[name] = self.fresh()
            self.waiting.append((name, loop.states[name], loop.exit, loop))
        return loop.states[name]


def _trie(entries: Sequence[str]) -> _Trie:
    """Return phrases with equal beginnings and equal endings merged.

    Row K holds the (word, next state) pairs of state K + 1. State 0 is the end, and the last row
    is the start.
    """
    branches: list[dict[tuple[str, bool], int]] = [{}]
    for entry in entries:
        *leading, last = entry.split()
        at = 0
        for word in leading:
            if (at := branches[at].setdefault((word, True), len(branches))) == len(branches):
                branches.append({})
        branches[at][last, False] = 0
    states = [0] * len(branches)
    rows: dict[tuple[tuple[str, int], ...], int] = {}
    for at in reversed(range(len(branches))):
        row = tuple([(word, states[branch]) for (word, _), branch in branches[at].items()])
        states[at] = rows.setdefault(row, len(rows) + 1)
    return list(rows)


def _reads_word(arc: Arc) -> bool:
    return isinstance(arc[0], str)
