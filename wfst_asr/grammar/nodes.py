"""The nodes of the syntax tree that every grammar format is read into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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

    `kind` is "tag" or "literal" for a tag with this `text`. It is "rule" for the body of the SRGS
    rule named `text`, or the type of a built-in rule, such as "duration".
    """

    item: "Node"
    kind: str
    text: str


@dataclass(frozen=True, eq=False, slots=True)
class Phrases:
    """Any one of a list of phrases, each of words separated by spaces."""

    entries: tuple[str, ...]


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
    """Any speech, or none."""


@dataclass(frozen=True, slots=True)
class Ngram:
    """One or more words of free text, weighted by the n-gram in this file."""

    path: str


Node = Token | Ref | Series | Choice | Repeat | Marked | Phrases | Network | Wildcard | Ngram

NULL = Series(())
VOID = Choice(())
SPECIAL_RULES: dict[str, Node] = {"NULL": NULL, "VOID": VOID, "GARBAGE": Wildcard()}
TAG_KINDS = ("tag", "literal")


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
    if isinstance(node, Series | Choice):
        return node.items
    return (node.item,) if isinstance(node, Repeat | Marked) else ()


def with_children(node: Node, inner: Sequence[Node]) -> Node:
    """Return a node like this one around other children, as many as it has."""
    if isinstance(node, Series):
        return Series(tuple(inner))
    if isinstance(node, Choice):
        return Choice(tuple(inner), node.weights)
    return replace(node, item=inner[0]) if isinstance(node, Repeat | Marked) else node


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and all inside it, in written order, without following references."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(children(node)))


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
