"""The strongly connected components of a directed graph."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(onward: Mapping[Node, list[Node]], roots: Iterable[Node]) -> Iterator[list[Node]]:
    """Yield the components that `roots` reach, each after those that it leads to.

    This is Tarjan's algorithm with its own stack, since chains may be long.
    """
    low: dict[Node, float] = {}
    opened: list[Node] = []
    path: list[tuple[int, Iterator[Node]]] = [(-1, iter(roots))]
    while path:
        place, remaining = path[-1]
        if (node := next((each for each in remaining if each not in low), None)) is not None:
            low[node] = len(opened)
            path.append((len(opened), iter(onward[node])))
            opened.append(node)
            continue
        path.pop()
        if path:
            node = opened[place]
            low[node] = min([place, *(low[each] for each in onward[node])])
            if low[node] == place:
                members = opened[place:]
                del opened[place:]
                low.update(dict.fromkeys(members, float("inf")))
                yield members
