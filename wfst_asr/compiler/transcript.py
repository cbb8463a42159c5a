"""G for a transcript: its words in order, each with the ways that it might be read aloud."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices
from wfst_asr.core.words import GARBAGE
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.lexicon.entries import Lexicon
from wfst_asr.lexicon.neighbours import InContext
from wfst_asr.lexicon.spoken import Reading, all_capitals, split_written


@dataclass(frozen=True, eq=False)
class Script:
    """How to say some written words.

    Attributes:
        readings: Each written word's sayable readings; none if it cannot be said.
        words: The spoken words, by label. The first is "" and the second is GARBAGE.
        guessed: Spoken words whose pronunciations are guesses.
        rules: Context rules that apply to the pronunciations.
    """

    readings: dict[Any, list[Reading]]
    words: tuple[str, ...]
    lexicon: Lexicon
    guessed: list[str]
    rules: Sequence[Any] = ()

    @classmethod
    def of(
        cls, tokens: Iterable[str | InContext], pronouncer: Pronouncer, rules: Sequence[Any] = ()
    ) -> "Script":
        """Find the readings of written words, and pronounce them all in one batch."""
        distinct = dict.fromkeys(tokens)
        acronyms = not all_capitals(list(map(str, distinct)))
        readings = {token: pronouncer.readings(token, acronyms=acronyms) for token in distinct}
        said = pronouncer.pronounce(w for ways in readings.values() for way in ways for w in way)
        if said.failed:
            readings = {
                token: [way for way in ways if all(word in said.lexicon for word in way)]
                for token, ways in readings.items()
            }
        return cls(readings, ("", GARBAGE, *said.lexicon), said.lexicon, said.guessed, rules)

    @cached_property
    def labels(self) -> dict[str, int]:
        return {word: label for label, word in enumerate(self.words)}


def written_words(text: str) -> list[str]:
    """Return a text's words as written, punctuation attached."""
    return [token for token, _, _ in split_written(text)]


def transcript_acceptor(text: str, script: Script) -> ArrayFst:
    """Return the acceptor of a text's readings, all of whose words `script` must be able to say."""
    return readings_acceptor([script.readings[token] for token in written_words(text)], script)[0]


def readings_acceptor(words: Iterable[list[Reading]], script: Script) -> tuple[ArrayFst, Indices]:
    """Return the acceptor of one reading of each written word in turn.

    With it comes (A, 2) each arc's written word, by index, and its place within its reading.
    """
    arcs: list[tuple[int, int, int, int, float]] = []
    places: list[tuple[int, int]] = []
    here, states = 0, 1
    for index, ways in enumerate(words):
        if ways == [()]:
            continue
        after, states = states, states + 1
        for way in ways:
            stops = [here, *range(states, states + len(way) - 1), after]
            states += len(stops) - 2
            for place, label in enumerate([script.labels[word] for word in way] or [0]):
                arcs.append((stops[place], stops[place + 1], label, label, 0.0))
                places.append((index, place))
        here = after
    return ArrayFst.of(arcs, {here: 0.0}), np.array(places, int).reshape(-1, 2)
