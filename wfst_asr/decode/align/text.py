"""A transcript, ready to be aligned: its written words, their readings and their phones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.compiler.lexicon import pronunciations_of
from wfst_asr.compiler.lg import PhoneGraphs
from wfst_asr.compiler.transcript import Script, readings_acceptor
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Bools, Indices, Ints, offsets_of, ranges
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import SILENCE
from wfst_asr.core.words import GARBAGE
from wfst_asr.corpus.turns import Transcript
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.model.model import Model

_FASTEST = 30  # phones a second: twice what a quick speaker manages
_GUESS_ALLOWANCE = 5.0  # the cost that a guessed pronunciation is forgiven for fitting badly
_LEAST_PAUSE_PROBABILITY = 0.05  # a path leaves the text only where it could pause


class Passage(NamedTuple):
    """Some words as a machine that reads phones and writes one label for each word spoken.

    Attributes:
        owner: (L,) for each label, the index of the written word that it belongs to. Ascending.
        opens: (L,) whether it is the first word of a reading.
        spoken: (L,) the word that is said. Label 0 is epsilon.
    """

    machine: ArrayFst
    owner: Indices
    opens: Bools
    spoken: list[str]


class Text:
    """W written words. One that cannot be pronounced stands for any short stretch of speech.

    Attributes:
        spans: (W, 2) each word's range of characters in the transcript.
        speakers: Who says each, where that is known.
        offsets: (W + 1,) how many phones come before each word, by the likeliest readings.
        unsayable: The words that cannot be pronounced, once each.
    """

    def __init__(
        self, source: Transcript, model: Model, pronouncer: Pronouncer, rules: Sequence[Any] = ()
    ) -> None:
        written = list(source.words())
        keys = pronouncer.in_context([word[0] for word in written])
        kinds: dict[Any, int] = {}
        self._kind = np.array([kinds.setdefault(key, len(kinds)) for key in keys], int)
        self.spans = np.array([word[1:3] for word in written], int)
        self.speakers = [word[3] for word in written]
        self.script = script = Script.of(kinds, pronouncer, rules)
        self.unsayable = [str(word) for word in kinds if not script.readings[word]]
        if not any(any(ways) for ways in script.readings.values()):
            if self.unsayable:
                problem = f"no word of the transcript can be pronounced: {self.unsayable[0][:40]}"
                raise AsrError(problem, "use a model of its language, or give --lexicon")
            raise AsrError("the transcript is empty: it has no words", "write what is said in it")
        self._written = list(map(str, kinds))
        self._guessed = np.zeros(len(script.words), np.float32)
        self._guessed[[script.labels[word] for word in script.guessed]] = 1
        self._ways = [script.readings[word] or [(GARBAGE,)] for word in kinds]
        self._phones = [
            [
                model.phones.find(name) or SILENCE
                for word in ways[0]
                for name in pronunciations_of(word, script.lexicon)[0].phones
            ]
            for ways in self._ways
        ]
        self.offsets = offsets_of(np.array([len(phones) for phones in self._phones])[self._kind])
        self._graphs = PhoneGraphs(
            script.words, script.lexicon, model.phones, rules=rules,
            silence_probability=max(model.settings.silence_probability, _LEAST_PAUSE_PROBABILITY),
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self._kind)

    def written(self, index: int) -> str:
        """Return a word as it is written."""
        return self._written[self._kind[index]]

    def may_be_silent(self, index: int) -> bool:
        """Tell whether a word is punctuation, or a remark such as [laughter]."""
        return () in self._ways[self._kind[index]]

    def least_seconds(self, first: int, end: int) -> float:
        """Return the time in which the words first:end could just be said."""
        return float(self.offsets[end] - self.offsets[first]) / _FASTEST

    def word_at(self, phone: float) -> int:
        """Return the index of the first word that has at least this many phones before it."""
        return min(int(self.offsets.searchsorted(int(phone))), len(self))

    def phones(self) -> Ints:
        """Return the phone indices of the whole text, by the likeliest readings."""
        sizes = np.array([len(phones) for phones in self._phones])
        flat = np.array([phone for phones in self._phones for phone in phones], np.int32)
        return flat[ranges(offsets_of(sizes)[self._kind], sizes[self._kind])]

    def passage(self, first: int, end: int) -> Passage:
        """Return the ways to say the words first:end."""
        ways = [self._ways[kind] for kind in self._kind[first:end].tolist()]
        acceptor, places = readings_acceptor(ways, self.script)
        said = acceptor.ilabel > 0
        cost = -_GUESS_ALLOWANCE * self._guessed[acceptor.ilabel]
        machine = self._graphs.compose(replace(acceptor, olabel=said.cumsum() * said, cost=cost))
        owner, depth = np.vstack([[0, 1], places[said]]).T
        spoken = [self.script.words[label] for label in (0, *acceptor.ilabel[said].tolist())]
        return Passage(machine, first + owner, depth == 0, spoken)
