"""Random sentences of a grammar."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from wfst_asr.core.words import GARBAGE
from wfst_asr.grammar.expand import FINAL, START, Arc
from wfst_asr.grammar.nodes import Ngram, Wildcard
from wfst_asr.grammar.tree import Grammar

_WANDERING_STEPS = 300


def sample_sentences(grammar: Grammar, count: int, rng: np.random.Generator) -> list[list[str]]:
    """Return up to `count` different sentences as written words, ignoring weights.

    A wildcard appears as GARBAGE, and free text as "...".
    """
    arcs = grammar.expansion.arcs
    distance = _steps_to_end(arcs)
    found: dict[tuple[str, ...], None] = {}
    for _ in range(10 * count if START in distance else 0):
        if len(found) == count:
            break
        state, steps, words = START, 0, []
        while state != FINAL:
            label, target, _ = arcs[state][rng.integers(len(arcs[state]))]
            # After wandering long enough, take only arcs that lead nearer to the end.
            if target in distance and (
                steps < _WANDERING_STEPS or distance[target] < distance[state]
            ):
                state, steps = target, steps + 1
                if isinstance(label, str | Wildcard | Ngram):
                    free = GARBAGE if isinstance(label, Wildcard) else "..."
                    words.append(label if isinstance(label, str) else free)
        found[tuple(words)] = None
    return [list(words) for words in found]


def _steps_to_end(arcs: Sequence[Sequence[Arc]]) -> dict[int, int]:
    sources: list[list[int]] = [[] for _ in arcs]
    for state, leaving in enumerate(arcs):
        for _, target, _ in leaving:
            sources[target].append(state)
    distance, queue = {FINAL: 0}, deque([FINAL])
    while queue:
        state = queue.popleft()
        for source in sources[state]:
            if source not in distance:
                distance[source] = distance[state] + 1
                queue.append(source)
    return distance
