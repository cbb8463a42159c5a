"""Finding where in a long text some speech belongs, once the alignment has lost its place.

The rival has heard the speech as phones. Many are wrong, but the triples that are right
fall along one diagonal against the text's phones, as in the FASTA search of sequence databases.
"""

import numpy as np

from wfst_asr.core.arrays import Indices, ranges
from wfst_asr.core.phones import ANY_SPEECH
from wfst_asr.decode.align.sound import Sound
from wfst_asr.decode.align.text import Text
from wfst_asr.decode.rival import sound_classes
from wfst_asr.model.model import Model

_BAND = 12  # phones by which a match may drift off its diagonal
_TRIPLES_RIGHT = 0.3  # the share of triples that are heard correctly
_POSSIBLE, _SIGNIFICANT = 6.0, 11.0  # standard deviations: for the best place, and for others
_PLACES = 3


class Locator:
    """An index of one text."""

    def __init__(self, text: Text, model: Model) -> None:
        self._text, self._kind = text, sound_classes(model.phones.names)
        triples = self._triples(text.phones())
        self._order = np.argsort(triples)
        self._sorted = triples[self._order]

    def places(self, sound: Sound, near: int) -> list[int]:
        """Return the likeliest words at which the sound begins; of equals, the next from `near`."""
        heard = sound.reference["phone"]
        heard = heard[np.diff(heard, prepend=-1) != 0]
        triples = self._triples(heard[heard > ANY_SPEECH])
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

    def _triples(self, phones: Indices) -> Indices:
        kinds, size = self._kind[phones], len(self._kind)
        return (kinds[:-2] * size + kinds[1:-1]) * size + kinds[2:]
