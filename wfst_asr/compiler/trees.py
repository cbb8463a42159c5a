"""Determinised LG built directly, for a G too large or too ambiguous for OpenFst to be quick.

Determinising L composed with G gives each state of G a prefix tree of the words that leave it,
and minimising it shares the endings of words that enter one state. Both come from sorting,
one phone of every word at a time.
"""

import numpy as np

from wfst_asr.compiler.lexicon import USUAL, Arcs, Spellings, add_silence
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Floats, Indices


def spell_as_trees(g: ArrayFst, spellings: Spellings, silence_probability: float) -> ArrayFst:
    """Return L composed with G, path for path, with shared beginnings and endings of words.

    A word's label comes on the first phone that sets it apart, and each arc of a tree costs
    what it adds to the cheapest word below. The last phone of homophones is not shared.
    """
    trees, at, num_states = _grow_trees(g, spellings)
    arcs, num_states = _attach_endings(trees, at, spellings, num_states)
    del trees, at
    return add_silence(arcs, g, num_states, silence_probability)


def _grow_trees(g: ArrayFst, spellings: Spellings) -> tuple[Arcs, Indices, int]:
    """Return the trees' arcs, where in `spellings.labels` each one's word goes on, and the states.

    A leaf's target is the state of G where its word ends. Where nothing is left, the place is -1.
    """
    rank = np.argsort(sorted(range(len(spellings.phones)), key=spellings.phones.__getitem__))
    arc, choice = spellings.choices(g.ilabel)
    order = np.argsort(g.source[arc].astype(np.int64) * len(rank) + rank[choice], kind="stable")
    arc, choice = arc[order], choice[order]
    state, at = g.source[arc], spellings.offset[choice]
    owed = g.cost[arc] + spellings.cost[choice]
    parts: list[Arcs] = []
    rests, num_states = [], g.num_states
    while len(arc) or not parts:
        label, last = spellings.labels[at], at + 1 == spellings.offset[choice + 1]
        opens = last.copy()
        opens[:1] = True
        opens[1:] |= (state[1:] != state[:-1]) | (label[1:] != label[:-1])
        head, group = opens.nonzero()[0], opens.cumsum() - 1
        leaf = np.diff(head, append=len(arc)) == 1
        cost = np.minimum.reduceat(owed, head)
        target = np.where(leaf, g.target[arc[head]], num_states + (~leaf).cumsum() - 1)
        word = np.where(leaf, g.olabel[arc[head]], 0)
        pause = np.where(last[head], spellings.pause[choice[head]], USUAL)
        parts.append(Arcs(state[head], target, label[head], word, cost, pause))
        rests.append(np.where(leaf & ~last[head], at[head] + 1, -1))
        num_states += int((~leaf).sum())
        going = ~leaf[group]
        arc, choice, at, group = arc[going], choice[going], at[going] + 1, group[going]
        state, owed = target[group], owed[going] - cost[group]
    return Arcs.join(parts), np.concatenate(rests), num_states


def _attach_endings(
    trees: Arcs, at: Indices, spellings: Spellings, num_states: int
) -> tuple[Arcs, int]:
    """Give each distinct pair of a word ending and a state of G one state, longest first."""
    sizes = np.diff(spellings.offset)
    remaining = np.repeat(spellings.offset[1:], sizes) - np.arange(len(spellings.labels))
    pause = np.where(remaining == 1, np.repeat(spellings.pause, sizes), np.float32(USUAL))
    same = _first_equal_ending(spellings.labels, remaining, pause)
    rows = np.flatnonzero(at >= 0)
    rows = rows[np.argsort(remaining[at[rows]].astype(np.int16), kind="stable")]
    bounds = np.searchsorted(remaining[at[rows]], np.arange(remaining.max() + 1), "right")
    parts, goal, place = [trees], np.zeros(0, np.int32), np.zeros(0, np.int64)
    for length in range(len(bounds) - 1, 0, -1):
        joining = rows[bounds[length - 1] : bounds[length]]
        goals = np.concatenate([goal, trees.target[joining]]).astype(np.int64)
        places = same[np.concatenate([place + 1, at[joining]])]
        keys, which = np.unique(goals << 32 | places, return_inverse=True)
        parts[-1].target[: len(goal)] = num_states + which[: len(goal)]
        trees.target[joining] = num_states + which[len(goal) :]
        goal, place = (keys >> 32).astype(np.int32), keys & 0xFFFFFFFF
        source = np.arange(num_states, num_states + len(keys), dtype=np.int32)
        zeros = np.zeros_like(source)
        parts.append(
            Arcs(
                source,
                goal.copy(),
                spellings.labels[place],
                zeros,
                zeros.astype("f4"),
                pause[place],
            )
        )
        num_states += len(keys)
    return Arcs.join(parts), num_states


def _first_equal_ending(labels: Indices, remaining: Indices, pause: Floats) -> Indices:
    """Return, for each place in a pronunciation, the first place from which the rest is equal."""
    same = np.zeros(len(labels), np.int64)
    places = np.flatnonzero(remaining == 1)
    rest = np.unique(pause[places], return_inverse=True)[1]
    while len(places):
        _, first, which = np.unique(
            rest << 32 | labels[places], return_index=True, return_inverse=True
        )
        same[places] = places[first][which]
        places = places[remaining[places - 1] > remaining[places]] - 1
        rest = same[places + 1]
    return same
