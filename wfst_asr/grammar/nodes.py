"""The nodes of the syntax tree that every grammar format is read into."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

MAX_NESTING = 100
"""Levels of nodes within one rule. Code may recurse inside a rule, but never across rules."""


@dataclass(frozen=True, eq=False, slots=True)
class Token:
    """One word as written. `line` is 0 where the word comes from no file."""

    text: str
    line: int = 0


@dataclass(frozen=True, eq=False, slots=True)
class Ref:
    """A use of a rule: the name as written until files are linked, then its key in the grammar."""

    name: str
    line: int = 0


@dataclass(frozen=True, eq=False, slots=True)
class Series:
    """Items spoken one after another."""

    items: tuple["Node", ...]


@dataclass(frozen=True, eq=False, slots=True)
class Choice:
    """Alternatives, with one weight for each or with none."""

    items: tuple["Node", ...]
    weights: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Repeat:
    """`least` to `most` (None: any number of) items; `chance` is that of each optional one."""

    item: "Node"
    least: int
    most: int | None
    chance: float = 0.5


@dataclass(frozen=True, eq=False, slots=True)
class Marked:
    """An item whose words mean something.

    By `kind`, `text` is:
        tag, literal: The tag that follows the item.
        rule: The name under which scripts read the value of this rule's body.
        slot: The slot that the item fills.
        constants: A JSON object of slots to fill.
        numeral: What to multiply the item's number by. The number is written in digits.
    Any other kind is the type of a built-in rule, such as "duration".
    """

    item: "Node"
    kind: str
    text: str


@dataclass(frozen=True, eq=False)
class Phrases:
    """Any one of a list of phrases, each of words separated by spaces.

    Attributes:
        values: What each stands for, or None for its own words. Like the next two, it is empty
            if no entry has any.
        contexts: The facts about each, such as its domain, that a Selection picks by.
        lines: The line of each in its file.
    """

    entries: tuple[str, ...]
    values: tuple[Any, ...] = ()
    contexts: tuple[Mapping[str, Any], ...] = ()
    lines: tuple[int, ...] = ()

    @cached_property
    def value_of(self) -> dict[str, Any]:
        """The value of each phrase. Of equal phrases, the first counts."""
        return dict(zip(self.entries[::-1], self.values[::-1], strict=False))

    def only(self, rows: Sequence[int]) -> "Phrases":
        """Return the entries with these indices."""
        columns: Any = self.entries, self.values, self.contexts, self.lines
        return Phrases(*(column and tuple(column[row] for row in rows) for column in columns))


@dataclass(frozen=True, eq=False, slots=True)
class Selection:
    """The entries of a list that suit a context. It is always the whole body of its rule.

    Attributes:
        item: A reference to the list.
        required, excluded: By key, the values that an entry's context may and may not have.
            An entry without that key suits both.
        copied: By key, the slot that the value in an entry's context fills.
        prefix, suffix: Letters joined to each entry's first and last word.
    """

    item: "Node"
    required: Mapping[str, list[Any]]
    excluded: Mapping[str, list[Any]]
    copied: Mapping[str, str]
    prefix: str = ""
    suffix: str = ""


@dataclass(frozen=True, eq=False, slots=True)
class Network:
    """An acceptor that starts in state 0.

    Attributes:
        arcs: (source, target, word or "", cost) rows.
        finals: (state, cost) rows.
    """

    arcs: tuple[tuple[int, int, str, float], ...]
    finals: tuple[tuple[int, float], ...]


@dataclass(frozen=True, slots=True)
class Wildcard:
    """Any speech or, if it is `optional`, none."""

    optional: bool = True


@dataclass(frozen=True, slots=True)
class Ngram:
    """One or more words of free text, weighted by the n-gram in this file."""

    path: str


_Leaf = Token | Ref | Phrases | Network | Wildcard | Ngram
Node = _Leaf | Series | Choice | Repeat | Marked | Selection

NULL = Series(())
VOID = Choice(())
SPECIAL_RULES: dict[str, Node] = {"NULL": NULL, "VOID": VOID, "GARBAGE": Wildcard()}
TAG_KINDS = ("tag", "literal")
PART_MARK = "#"
"""In the name of each rule that a reader makes for a part of another."""

MARK_KINDS = (*TAG_KINDS, "rule", "slot", "constants", "numeral")


@dataclass(frozen=True, eq=False, slots=True)
class Rule:
    """A rule's body and where it was defined. `line` is None where lines do not apply."""

    body: Node
    file: str
    line: int | None = None


def series(items: Sequence[Node]) -> Node:
    """Return the items in order, with no wrapper around a single one."""
    return items[0] if len(items) == 1 else Series(tuple(items))


def choice(items: Sequence[Node], weights: Sequence[float | None] = ()) -> Node:
    """Return the alternatives. Where only some have a weight, the others weigh 1."""
    if all(weight is None for weight in weights):
        return items[0] if len(items) == 1 else Choice(tuple(items))
    return Choice(tuple(items), tuple(1.0 if weight is None else weight for weight in weights))


def phrase(text: str, line: int = 0) -> Node:
    """Return the words of `text` in order."""
    return series([Token(word, line) for word in text.split()])


def children(node: Node) -> tuple[Node, ...]:
    """Return the nodes directly inside this one."""
    if isinstance(node, (Series, Choice)):  # a union would be built anew for every node
        return node.items
    return (node.item,) if isinstance(node, (Repeat, Marked, Selection)) else ()


def with_children(node: Node, inner: Sequence[Node]) -> Node:
    """Return a node like this one around other children, as many as it has."""
    if isinstance(node, Series):
        return Series(tuple(inner))
    if isinstance(node, Choice):
        return Choice(tuple(inner), node.weights)
    return replace(node, item=inner[0]) if isinstance(node, Repeat | Marked | Selection) else node


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and all inside it, in written order, without following references."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack += children(node)[::-1]


def tags_in(node: Node) -> list[str]:
    """Return the text of each tag in the node that is not a string literal."""
    return [inner.text for inner in walk(node) if isinstance(inner, Marked) and inner.kind == "tag"]


def too_deep(node: Node) -> bool:
    """Return whether nodes nest more than MAX_NESTING levels."""
    level = [node]
    for _ in range(MAX_NESTING):
        level = [child for parent in level for child in children(parent)]
        if not level:
            return False
    return True


def written_words(node: Node) -> list[str]:
    """Return the words that this node itself holds, not counting its children's."""
    if isinstance(node, Token):
        return [node.text]
    if isinstance(node, Phrases):
        return " ".join(node.entries).split()
    return [word for _, _, word, _ in node.arcs if word] if isinstance(node, Network) else []
