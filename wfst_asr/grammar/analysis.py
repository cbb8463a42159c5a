"""Which parts of a grammar can be spoken, and whether its recursion is finite-state."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from wfst_asr.core.components import components
from wfst_asr.core.errors import SourceError
from wfst_asr.grammar.nodes import (
    NULL,
    TAG_KINDS,
    VOID,
    Choice,
    Marked,
    Network,
    Node,
    Phrases,
    Ref,
    Repeat,
    Rule,
    Series,
    children,
    walk,
    with_children,
)


@dataclass(frozen=True, eq=False)
class Cycle:
    """Rules that refer to each other, always as their first item (`left`) or always as the last."""

    members: frozenset[str]
    left: bool


def references(node: Node) -> list[str]:
    """Return the distinct rules that a node names, in written order."""
    return list(dict.fromkeys(inner.name for inner in walk(node) if isinstance(inner, Ref)))


def speakable(rules: Mapping[str, Rule]) -> dict[str, Rule]:
    """Return the rules that have a sentence, less every branch that has none."""
    uses = {name: references(rule.body) for name, rule in rules.items()}
    users: dict[str, list[str]] = {name: [] for name in rules}
    for name, used in uses.items():
        for other in used:
            users[other].append(name)
    live: set[str] = set()
    pruned = {}
    for members in components(uses, rules):
        inside, waiting = set(members), members
        while waiting:
            bodies = {name: _prune(rules[name].body, live) for name in waiting}
            found = [name for name, body in bodies.items() if body is not VOID]
            live.update(found)
            waiting = list({u for name in found for u in users[name] if u in inside} - live)
        for name in members:
            if name in live:
                recursive = len(members) > 1 or name in uses[name]
                body = _prune(rules[name].body, live) if recursive else bodies[name]
                pruned[name] = replace(rules[name], body=body)
    return pruned


def _prune(node: Node, live: Collection[str]) -> Node:
    match node:
        case Ref():
            return node if node.name in live else VOID
        case Choice(items, weights):
            inner = [_prune(item, live) for item in items]
            kept = [i for i, n in enumerate(inner) if n is not VOID and (not weights or weights[i])]
            weights = weights and tuple(weights[i] for i in kept)
            return Choice(tuple(inner[i] for i in kept), weights) if kept else VOID
        case Repeat(most=0):
            return NULL
        case Series() | Repeat() | Marked():
            inner = [_prune(item, live) for item in children(node)]
            if VOID not in inner:
                return with_children(node, inner)
            return NULL if isinstance(node, Repeat) and node.least == 0 else VOID
        case Phrases(entries=()) | Network(finals=()):
            return VOID
    return node


def find_cycles(
    rules: Mapping[str, Rule], groups: Iterable[list[str]]
) -> tuple[dict[str, Cycle], list[SourceError]]:
    """Return the cycle of each recursive rule, and a fault for each that is not finite-state.

    `rules` are speakable, and `groups` are their components in order.
    """
    cycles: dict[str, Cycle] = {}
    faults = []
    solid: set[str] = set()
    for group in groups:
        members = frozenset(group)
        if any(_is_solid(rules[name].body, solid) for name in group):
            solid |= members
        if len(group) == 1 and group[0] not in references(rules[group[0]].body):
            continue
        sides = {name: _sides(rules[name].body, members, solid) for name in group}
        used = set().union(*sides.values())
        cycles.update(dict.fromkeys(group, Cycle(members, left="after" in used)))
        if {"before", "after"} <= used:
            name = max(group, key=lambda name: len(sides[name]))
            others = ", ".join(f"<{other}>" for other in group[:6] if other != name)
            problem = (
                f"rule <{name}> is not finite-state: it contains itself"
                f"{others and f' (through {others})'} with words or tags both before and after"
            )
            remedy = "refer back only at the end or only at the start, or use a repeat"
            faults.append(SourceError(rules[name].file, rules[name].line, problem, remedy))
    return cycles, faults


def _is_solid(node: Node, solid: Collection[str]) -> bool:
    """Return whether the node can yield a word or a tag, given the rules that can."""
    if isinstance(node, Ref):
        return node.name in solid
    if isinstance(node, Marked) and node.kind in TAG_KINDS:
        return True
    if isinstance(node, Series | Choice | Repeat | Marked):
        return any(_is_solid(child, solid) for child in children(node))
    return True


def _sides(node: Node, members: frozenset[str], solid: Collection[str]) -> set[str]:
    """Return "here" if the node refers to a member, and the sides on which it adds anything."""
    if isinstance(node, Ref):
        return {"here"} if node.name in members else set()
    inner = [_sides(child, members, solid) for child in children(node)]
    sides = set().union(*inner)
    if sides and isinstance(node, Series):
        referring = [i for i, found in enumerate(inner) if found]
        if any(_is_solid(item, solid) for item in node.items[: referring[-1]]):
            sides.add("before")
        if any(_is_solid(item, solid) for item in node.items[referring[0] + 1 :]):
            sides.add("after")
    if sides and isinstance(node, Repeat) and node.most != 1 and _is_solid(node.item, solid):
        sides |= {"before", "after"}
    return sides
