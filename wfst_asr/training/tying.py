"""Growing the tree that ties states in context, with questions found from the data."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from wfst_asr.compiler.merge import number
from wfst_asr.core.arrays import Bools, Doubles, Indices, sums_by
from wfst_asr.core.phones import (
    ANY_SPEECH,
    SILENCE,
    Position,
    label_of,
    phone_of,
    position_of,
    unstressed,
)
from wfst_asr.emissions.diagonal import DiagonalGmm, mean_and_variance, moments
from wfst_asr.hmm.tree import CENTRE, LEAF, LEFT, RIGHT, SLOT, Tree
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import read_alignment
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

Context = Literal["triphone", "left", "right", "none"]
Sharing = Literal["state", "phone", "all"]
_SIDES = {"triphone": (LEFT, RIGHT), "left": (LEFT,), "right": (RIGHT,), "none": ()}
_LEAF_FRAMES = 40


class Seen(NamedTuple):
    """Distinct contexts (N, 4) and the moments (N, 2D + 1) of their frames."""

    contexts: Indices
    sums: Doubles


def retie(
    trainer: Trainer,
    model: Model,
    *,
    leaves: int,
    context: Context = "triphone",
    sharing: Sharing = "state",
    silence_in_context: bool = False,
) -> Model:
    """Return the model with a new tree of at most `leaves` pdfs, each a single Gaussian.

    `sharing` says what may come to share a pdf: the same state of one phone, any states of one
    phone, or any states of any phones.
    """
    seen = Seen(np.zeros((0, 4), int), np.zeros((0, 2 * model.frontend.dimension + 1)))
    names = [(name, model) for name in trainer.originals + trainer.copies]
    for part in trainer.run(_gather, names):
        seen = _pooled(np.vstack([seen.contexts, part.contexts]), np.vstack([seen.sums, part.sums]))
    overall = seen.sums.sum(axis=0)
    floor = 0.01 * mean_and_variance(overall)[1] + 1e-8
    roots = _roots(model, sharing)
    questions = _questions(model, seen, floor, _SIDES[context])
    fixed = {*roots[label_of(ANY_SPEECH, 0)]}
    if not silence_in_context:
        fixed |= {*roots[label_of(SILENCE, 0)]}
    tree, sums = grow(seen, roots, questions, leaves, floor, fixed)
    means, variances = mean_and_variance(sums + overall / overall[-1])  # as if one frame more
    gmm = DiagonalGmm.single(means, np.maximum(variances, floor))
    return replace(model, tree=tree, emissions=gmm, speaker_adapted=None)


def grow(
    seen: Seen,
    roots: Indices,
    questions: dict[int, Bools],
    leaves: int,
    floor: Doubles,
    fixed: set[int],
) -> tuple[Tree, Doubles]:
    """Keep splitting the leaf that gains most likelihood; return each leaf's moments too."""
    root_of = roots[seen.contexts[:, CENTRE], seen.contexts[:, SLOT]]
    members = {node: np.flatnonzero(root_of == node) for node in range(roots.max() + 1)}
    nodes = [[LEAF, 0, 0, 0] for _ in members]
    table = np.vstack(list(questions.values()))
    columns = np.repeat(list(questions), [len(rows) for rows in questions.values()])
    waiting: list[tuple[float, int, int]] = []

    def consider(node: int) -> None:
        contexts, sums = seen.contexts[members[node]], seen.sums[members[node]]
        total = sums.sum(axis=0)
        if total[-1] < 2 * _LEAF_FRAMES:
            return
        yes = np.vstack([_answering(asked, contexts[:, c], sums) for c, asked in questions.items()])
        fair = np.flatnonzero(np.minimum(yes[:, -1], total[-1] - yes[:, -1]) >= _LEAF_FRAMES)
        if len(fair):
            gains = _loglike(yes[fair], floor) + _loglike(total - yes[fair], floor)
            best = gains.argmax()
            heapq.heappush(waiting, (float(_loglike(total, floor) - gains[best]), node, fair[best]))

    for node in members.keys() - fixed:
        consider(node)
    while waiting and len(members) < leaves and waiting[0][0] < 0:
        _, node, question = heapq.heappop(waiting)
        rows = members.pop(node)
        answers = table[question, seen.contexts[rows, columns[question]]]
        nodes[node] = [columns[question], question, len(nodes), len(nodes) + 1]
        for side in answers, ~answers:
            members[len(nodes)] = rows[side]
            nodes.append([LEAF, 0, 0, 0])
            consider(len(nodes) - 1)
    for pdf, node in enumerate(members):
        nodes[node][1] = pdf
    sums = np.array([seen.sums[rows].sum(axis=0) for rows in members.values()])
    return Tree(roots, np.array(nodes), table), sums


def _answering(questions: Bools, values: Indices, sums: Doubles) -> Doubles:
    """Return, for each question, the total of the rows whose value answers yes."""
    if len(values) > 200:
        pooled = _pooled(values[:, None], sums)
        values, sums = pooled.contexts[:, 0], pooled.sums
    return questions[:, values].astype(float) @ sums


def _loglike(sums: Doubles, floor: Doubles) -> Doubles:
    """Log-likelihood of frames under their own Gaussian, less a constant for each frame."""
    return -0.5 * sums[..., -1] * np.log(np.maximum(mean_and_variance(sums)[1], floor)).sum(-1)


def _pooled(contexts: Indices, sums: Doubles) -> Seen:
    numbers, examples = number(*contexts.T)
    return Seen(contexts[examples], sums_by(numbers, sums)[1])


def _gather(shard: Shard, model: Model) -> Seen:
    alignment = read_alignment(shard)
    frames = np.flatnonzero(alignment[:, CENTRE])
    contexts = alignment[frames, : SLOT + 1]
    for side in LEFT, RIGHT:  # no question asks where in its word a neighbour stands
        contexts[:, side] = label_of(np.maximum(phone_of(contexts[:, side]), SILENCE), 0)
    numbers, examples = number(*contexts.T)
    features, weights = shard.features(model.frontend), np.ones(len(frames), np.float32)
    return Seen(contexts[examples], moments(features, frames, numbers, weights, len(examples)))


def _roots(model: Model, sharing: Sharing) -> Indices:
    numbers: dict[tuple[str, int], int] = {}
    labels, slots = model.tree.roots.shape
    table = np.zeros((labels, slots), int)
    for label, slot in itertools.product(range(1, labels), range(slots)):
        phone = phone_of(label)
        key = (
            unstressed(model.phones.names[phone]),
            min(slot, model.topologies[phone].num_slots - 1),
        )
        if phone > ANY_SPEECH and sharing != "state":
            key = key[0] if sharing == "phone" else "", -1
        table[label, slot] = numbers.setdefault(key, len(numbers))
    return table


def _questions(
    model: Model, seen: Seen, floor: Doubles, sides: tuple[int, ...]
) -> dict[int, Bools]:
    """Return the sets of values that may be asked about, for each column of a context."""
    slots = model.tree.roots.shape[1]
    labels = np.arange(max(model.phones.num_labels, slots))
    phone = np.clip(phone_of(labels), SILENCE, len(model.phones) - 1)  # an edge is like silence
    names = model.phones.names
    _, family = np.unique([unstressed(name) for name in names], return_inverse=True)
    _, stress = np.unique([name[len(unstressed(name)) :] for name in names], return_inverse=True)
    sums = np.zeros((family.max() + 1, slots, seen.sums.shape[1]))
    np.add.at(sums, (family[phone[seen.contexts[:, CENTRE]]], seen.contexts[:, SLOT]), seen.sums)
    final = max(topology.num_slots for topology in model.topologies[ANY_SPEECH + 1 :]) - 1

    def kinds(*views: Doubles) -> Bools:
        sets = [np.isin(family[phone], group) for view in views for group in _clusters(view, floor)]
        return np.unique([*sets, *(stress[phone] == s for s in range(stress.max() + 1))], axis=0)

    # A left neighbour is heard through its end, and a right one through its beginning.
    edges = {LEFT: sums[:, final : final + 1], RIGHT: sums[:, :1]}
    positions = [[p] for p in Position] + [
        [p, Position.SINGLE] for p in (Position.BEGIN, Position.END)
    ]
    return {side: kinds(edges[side], sums) for side in sides} | {
        CENTRE: np.vstack([kinds(sums), *(np.isin(position_of(labels), p) for p in positions)]),
        SLOT: np.array([labels <= slot for slot in range(slots)]),
    }


def _clusters(sums: Doubles, floor: Doubles) -> Iterator[list[int]]:
    """Yield every group formed by merging, at each step, the two whose merger loses least."""
    groups, sums = [[index] for index in range(len(sums))], sums.copy()
    yield from groups

    def losses(group: int) -> Doubles:
        apart = _loglike(sums, floor).sum(axis=1)
        loss = apart + apart[group] - _loglike(sums + sums[group], floor).sum(axis=1)
        # Per frame, so that rare phones join their likes and not merely each other.
        counts = sums[..., -1].sum(axis=1) + 1
        loss *= (1 / counts + 1 / counts[group]) ** 0.5
        return np.where([bool(g) and g is not groups[group] for g in groups], loss, np.inf)

    table = np.array([losses(group) for group in range(len(groups))])
    for _ in range(len(groups) - 2):
        keep, drop = map(int, np.unravel_index(table.argmin(), table.shape))
        groups[keep], groups[drop] = groups[keep] + groups[drop], []
        sums[keep] += sums[drop]
        table[keep] = table[:, keep] = losses(keep)
        table[drop] = table[:, drop] = np.inf
        yield groups[keep]
