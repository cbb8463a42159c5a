"""Which HMM state each training frame belongs to, in a form that outlives any one tying."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.compiler.hclg import compile_transcripts, starts_of
from wfst_asr.compiler.hmm import STATE_MARK
from wfst_asr.core.arrays import Floats, Indices, Ints, offsets_of
from wfst_asr.core.container import checksum
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import Position, phone_of, position_of
from wfst_asr.decode.forced import ForcedAligner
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
    padded = np.concatenate([[0], labels, [0]])
    table = np.zeros((len(phone), COLUMNS), np.int32)
    for column in LEFT, CENTRE, RIGHT:
        table[:, column] = padded[phone + column]
    table[:, SLOT], table[:, STATE] = model.slots[phone_of(labels)[phone], state], state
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
    forcer = ForcedAligner(graph, model.emissions, pruning)
    for index, (span, start) in enumerate(zip(shard.spans, starts_of(graph), strict=True)):
        if span.stop - span.start <= longest:
            yield index, forcer.search, forcer.force(features[span], start)


def alignment_of(paths: Sequence[Path], model: Model) -> Ints:
    """Return the alignments that paths through a training graph describe, end to end."""
    # A step of no frames, with the label 0, stands between utterances as their edge.
    edge = np.array([-1])
    marks = np.concatenate([part for path in paths for part in (edge, path.mark)])
    lengths = np.diff(np.concatenate([path.frames for path in paths]), prepend=0).clip(min=0)
    begins = (marks != 0) & (marks < STATE_MARK)
    state = np.repeat(np.where(begins, 0, marks - STATE_MARK), lengths)
    labels = marks[begins].clip(min=0)
    table = tabulate(labels, np.repeat(np.cumsum(begins) - 1, lengths), state, model)
    opens_word = np.isin(position_of(labels), (Position.BEGIN, Position.SINGLE)) & (labels > 0)
    words = np.concatenate([path.word for path in paths])
    table[offsets_of(lengths)[:-1][begins][opens_word], WORD] = words[words != 0]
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
    paths, aligned = [], np.zeros(len(table), bool)
    for index, _, path in searches(shard, model, pruning, longest):
        clip = shard.clips[index]
        fits[clip.id] = None if path is None else float(path.loglike.sum()) / clip.frames
        if path is not None:
            paths.append(path)
            aligned[shard.spans[index]] = True
    if paths:
        table[aligned] = alignment_of(paths, model)
    shard.write("alignment", {"table": table})
    return fits


def aligned_features(shard: Shard, model: Model) -> tuple[Floats, Occupancy]:
    """Return a shard's features and the occupancy of its latest alignment."""
    return shard.features(model.frontend), occupancy(read_alignment(shard), model)
