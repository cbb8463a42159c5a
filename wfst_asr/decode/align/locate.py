"""Finding where in a long text some speech belongs, once the alignment has lost its place.

The speech is decoded into phones. About half come out wrong, but the triples that are right
fall along one diagonal against the text's phones, as in the FASTA search of sequence databases.
"""

import numpy as np

from wfst_asr.compiler.hclg import compile_graph
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices, ranges
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, Position, label_of, phone_of, unstressed
from wfst_asr.decode.align.sound import Sound
from wfst_asr.decode.align.text import Text
from wfst_asr.decode.align.window import score_sound
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning, Search

_BAND = 12  # phones by which a match may drift off its diagonal
_TRIPLES_RIGHT = 0.3  # the share of triples that are heard correctly
_POSSIBLE, _SIGNIFICANT = 6.0, 11.0  # standard deviations: for the best place, and for others
_PLACES = 3
_PHONE_BEAM, _PHONE_TOKENS, _BIGRAM_WEIGHT = 7.0, 1000, 0.5


class Locator:
    """An index of one text. One instance serves one thread."""

    def __init__(self, text: Text, model: Model) -> None:
        self._text, self._model = text, model
        phones = text.phones()
        bare = [unstressed(name) for name in model.phones.names]
        self._kind = np.unique(bare, return_inverse=True)[1]
        triples = self._triples(phones)
        self._order = np.argsort(triples)
        self._sorted = triples[self._order]
        pruning = Pruning(model.settings.acoustic_scale, _PHONE_BEAM, _PHONE_TOKENS)
        self._search = Search(compile_graph(_bigram(phones, len(bare)), model), pruning)

    def places(self, sound: Sound, near: int) -> list[int]:
        """Return the likeliest words at which the sound begins; of equals, the next from `near`."""
        triples = self._triples(self._hear(sound))
        first = self._sorted.searchsorted(triples)
        counts = self._sorted.searchsorted(triples, "right") - first
        if not counts.any():
            return []
        lead = len(triples)  # the text may begin this far into the sound
        diagonals = self._order[ranges(first, counts)] - np.repeat(np.arange(lead), counts) + lead
        band = np.ones(2 * _BAND + 1)
        chance = len(band) * counts / (len(self._sorted) + 1000)  # of a match within any band
        weights = np.log1p(_TRIPLES_RIGHT / np.maximum(chance, 1e-9))
        sums = np.bincount(diagonals, np.repeat(weights, counts), len(band))
        votes = np.convolve(sums, band, "same") - chance @ weights
        votes /= np.sqrt(chance @ weights**2 + 1)  # standard deviations above chance
        starts = np.arange(len(votes)) - lead
        ahead = starts - self._text.offsets[near] + 4 * _BAND
        votes -= 0.03 * np.log1p(np.abs(ahead)) + 0.3 * (ahead < 0)
        places: list[int] = []
        least = max(_POSSIBLE, min(_SIGNIFICANT, votes.max()), 0.7 * votes.max())
        while len(places) < _PLACES and votes[best := int(votes.argmax())] >= least:
            places.append(self._text.word_at(starts[best] - 3 * _BAND))
            votes[max(0, best - 4 * _BAND) : best + 4 * _BAND] = 0
        return places

    def _hear(self, sound: Sound) -> Indices:
        scored = score_sound(sound, self._model, self._search.graph.pdfs)
        self._search.reset()
        self._search.advance(scored.scores, scored.rows)
        path = self._search.best_path()
        heard = np.zeros(0, int) if path is None else phone_of(path.mark[path.mark > 0])
        return heard[heard > ANY_SPEECH]

    def _triples(self, phones: Indices) -> Indices:
        kinds, size = self._kind[phones], len(self._kind)
        return (kinds[:-2] * size + kinds[1:-1]) * size + kinds[2:]


def _bigram(phones: Indices, size: int) -> ArrayFst:
    """Return an acceptor of the pairs of phones in a text, with a pause allowed anywhere."""
    phones = phones[phones > ANY_SPEECH].astype(np.int64)
    seen, totals = np.unique(phones, return_counts=True)
    pairs, counts = np.unique(phones[:-1] * size + phones[1:], return_counts=True)
    before, after = np.divmod(pairs, size)
    pause = np.full(len(seen), SILENCE)
    source, target = np.concatenate([before, pause, seen]), np.concatenate([after, seen, pause])
    chances = counts / totals[seen.searchsorted(before)], totals / len(phones), pause * 0 + 0.05
    source, target = np.append(source, SILENCE), np.append(target, SILENCE)
    cost = -_BIGRAM_WEIGHT * np.log(np.concatenate([*chances, [0.5]]))
    labels = label_of(target, np.where(target == SILENCE, Position.BETWEEN, Position.INSIDE))
    return ArrayFst(SILENCE, np.zeros(size, np.float32), source, target, labels, labels * 0, cost)
