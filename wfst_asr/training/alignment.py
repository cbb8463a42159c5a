"""Which HMM state each training frame belongs to, in a form that outlives any one tying."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wfst_asr.compiler.hclg import compile_transcripts, starts_of
from wfst_asr.compiler.hmm import STATE_MARK
from wfst_asr.core.arrays import Floats, Indices, Ints
from wfst_asr.core.container import checksum
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import Position, phone_of, position_of
from wfst_asr.decode.forced import force
from wfst_asr.emissions.base import Occupancy
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT, SLOT
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Path, Pruning, Search
from wfst_asr.training.prepare import phone_graphs
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

STATE, BEGINS, WORD = range(SLOT + 1, SLOT + 4)
COLUMNS = WORD + 1
"""An alignment is a (T, COLUMNS) table: a tree's four context columns; the state within the
phone's HMM; 1 on a phone's first frame; and the word's label on a word's first frame.
The rows of an utterance that is not aligned are all zero."""

PRUNING = Pruning(acoustic_scale=1.0, beam=120.0)
NOTHING_ALIGNS = "no utterance aligns with its text", "check that texts and audio correspond"
_WILL_NOT_ALIGN = "its audio and its text do not fit each other"


def read_alignment(shard: Shard) -> Ints:
    return shard.read("alignment")["table"]


def occupancy(alignment: Ints, model: Model) -> Occupancy:
    """Give each aligned frame wholly to its pdf."""
    frames = np.flatnonzero(alignment[:, CENTRE]).astype(np.int32)
    pdfs = model.tree.lookup(alignment[:, : SLOT + 1])[frames]
    return Occupancy(frames, pdfs, np.ones(len(frames), np.float32))


def tabulate(labels: Indices, phone: Indices, state: Indices, model: Model) -> Ints:
    """Return the alignment of frames that lie in `labels[phone]`, each in that HMM's `state`."""
    slots = np.zeros((len(model.phones), max(map(len, model.topologies))), np.int32)
    for row, topology in zip(slots, model.topologies, strict=True):
        row[: len(topology)] = topology.slots
    padded = np.concatenate([[0], labels, [0]])
    table = np.zeros((len(phone), COLUMNS), np.int32)
    for column in LEFT, CENTRE, RIGHT:
        table[:, column] = padded[phone + column]
    table[:, SLOT], table[:, STATE] = slots[phone_of(labels)[phone], state], state
    table[:, BEGINS] = np.diff(phone, prepend=-1) > 0
    return table


def training_graph(shard: Shard, model: Model) -> Graph:
    """Return the graph of a shard's transcripts, compiled once for each tying and topology."""

    def compile_it() -> dict[str, Indices]:
        graph = compile_transcripts(phone_graphs(shard), model)
        return graph.to_arrays() | {"start": np.array([graph.start])}

    transitions = {str(n): topology.transitions for n, topology in enumerate(model.topologies)}
    key = checksum(model.tying_id + shard.version("transcripts"), transitions)
    arrays = shard.cached("graph", key, compile_it)
    return Graph.from_arrays(int(arrays["start"][0]), arrays)


def searches(
    shard: Shard, model: Model, pruning: Pruning, longest: float = np.inf
) -> Iterator[tuple[int, Search, Path | None]]:
    """Force each clip of at most `longest` frames; yield its index, the search and its path."""
    graph, features = training_graph(shard, model), shard.features(model.frontend)
    search = Search(graph, pruning)
    for index, (span, start) in enumerate(zip(shard.spans, starts_of(graph), strict=True)):
        if span.stop - span.start <= longest:
            yield index, search, force(search, model.emissions, features[span], pruning, start)


def alignment_of(path: Path, model: Model) -> Ints:
    """Return the alignment that a path through a training graph describes."""
    lengths = np.diff(path.frames)
    begins = (path.mark > 0) & (path.mark < STATE_MARK)
    state = np.repeat(np.where(begins, 0, path.mark - STATE_MARK), lengths)
    labels = path.mark[begins]
    table = tabulate(labels, np.repeat(np.cumsum(begins) - 1, lengths), state, model)
    position = position_of(labels)
    opens_word = (position == Position.BEGIN) | (position == Position.SINGLE)
    table[path.frames[:-1][begins][opens_word], WORD] = path.words
    return table


def realign(
    trainer: Trainer, model: Model, *, beam: float = PRUNING.beam, longest: float = np.inf
) -> None:
    """Align the original shards' clips of at most `longest` frames, and note those that fail."""
    record, pruning = trainer.record, replace(PRUNING, beam=beam)
    aligned = 0
    for fits in trainer.map(_align, model, pruning, longest, copies=False):
        for name, fit in fits.items():
            record.skipped.pop(name, None)
            record.fit.pop(name, None)
            if fit is None:
                record.skipped[name] = _WILL_NOT_ALIGN
            else:
                record.fit[name] = fit
                aligned += 1
    if not aligned:
        raise AsrError(*NOTHING_ALIGNS)


def _align(shard: Shard, model: Model, pruning: Pruning, longest: float) -> dict[str, float | None]:
    table = np.zeros((shard.spans[-1].stop, COLUMNS), np.int32)
    fits: dict[str, float | None] = {}
    for index, _, path in searches(shard, model, pruning, longest):
        clip = shard.clips[index]
        fits[clip.id] = None if path is None else float(path.loglike.sum()) / clip.frames
        if path is not None:
            table[shard.spans[index]] = alignment_of(path, model)
    shard.write("alignment", {"table": table})
    return fits


def aligned_features(shard: Shard, model: Model) -> tuple[Floats, Occupancy]:
    """Return a shard's features and the occupancy of its latest alignment."""
    return shard.features(model.frontend), occupancy(read_alignment(shard), model)
