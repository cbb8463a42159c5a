"""The tasks that commands are scored on, each as trials of a clip against a grammar.

Every set is split in two, by speaker where that is known. Scales and the threshold were tuned on
the first half, and figures come from the second.
"""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

import wfst_asr as asr
from benchmarks.tasks import (
    COFFEE,
    DATA,
    DIGITS,
    RATE,
    SHORT_COMMANDS,
    across_a_room,
    coffee_orders,
    order_is_right,
)
from wfst_asr.core.arrays import Floats

_FOURS = ("yes", "no", "up", "stop"), ("down", "go", "left", "right")
_VALUES = [
    "small",
    "medium",
    "large",
    "eight",
    "twelve",
    "sixteen",
    "twenty",
    "light",
    "dark",
    "single",
    "double",
    "triple",
    "americano",
    "cappuccino",
    "espresso",
    "latte",
    "mocha",
    "drip",
    "house",
    "iced",
    "skim",
    "whole",
    "soy",
    "almond",
    "cream",
    "brown",
    "sweetener",
]
_STRINGS = 60  # of digits, for each length


class Trial(NamedTuple):
    """`said` is the slots or the text that a match must have; None if every match is wrong."""

    samples: Floats
    grammar: str
    said: Mapping[str, str] | str | None

    def is_right(self, result: asr.Result) -> bool:
        if isinstance(self.said, Mapping):
            return order_is_right(result, self.said)
        return result.status == "match" and result.text == self.said


def jsgf(body: str) -> str:
    return f"#JSGF V1.0;\ngrammar words;\npublic <words> = {body};\n"


def lacking_a_word(grammar: str, slots: Mapping[str, str], turn: int) -> str | None:
    """Return the coffee grammar without one of the values that an order says."""
    said = [word for word in " ".join(slots.values()).split() if word in _VALUES]
    return re.sub(rf"\b{said[turn % len(said)]}\b", "<VOID>", grammar) if said else None


def by_telephone(samples: Floats) -> Floats:
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


class CommandSets:
    """One half of each set. `sets` is the folder of docs/models.md, for unseen rooms and noise."""

    def __init__(self, half: int = 1, sets: Path | None = None) -> None:
        self._half, self._sets, self._coffee = half, sets, COFFEE.read_text()

    def tasks(self) -> dict[str, Callable[[], Sequence[Trial]]]:
        tasks = {
            "orders, clean": lambda: self._orders(self.clean),
            "orders in kitchen noise": lambda: self._orders(self.noisy),
            "orders across a room": lambda: self._orders(self._in_rooms([None])),
            "eight short commands": lambda: self._words(self._short, SHORT_COMMANDS),
            "digits at 8 kHz": lambda: self._words(self._digits, DIGITS),
            "near misses": lambda: list(self._near_misses()),
            "four words, its own": lambda: self._fours(own=True),
            "four words, four others": lambda: self._fours(own=False),
            "eight digits at 8 kHz": lambda: list(self._digit_strings(8)),
            "seven digits as eight": lambda: list(self._digit_strings(7)),
            "spelled words by telephone": lambda: list(self._spelled()),
            "unrelated sentences": self._sentences,
        }
        if self._sets is not None:
            tasks["orders in recorded rooms"] = self._in_recorded_rooms
            tasks["unseen music and noise"] = lambda: list(self._unseen_noise())
        return tasks

    @cached_property
    def clean(self) -> list[tuple[Floats, dict[str, str]]]:
        return list(coffee_orders(False, slice(self._half, None, 2)))

    @cached_property
    def noisy(self) -> list[tuple[Floats, dict[str, str]]]:
        return list(coffee_orders(True, slice(self._half, None, 2)))

    def _orders(self, orders: Sequence[tuple[Floats, dict[str, str]]]) -> list[Trial]:
        return [Trial(samples, self._coffee, slots) for samples, slots in orders]

    def _in_rooms(self, responses: Sequence[Floats | None]) -> list[tuple[Floats, dict[str, str]]]:
        return [
            (across_a_room(samples, index, responses[index % len(responses)]), slots)
            for index, (samples, slots) in enumerate(self.clean)
        ]

    def _in_recorded_rooms(self) -> list[Trial]:
        from recipes.speech import rooms

        responses = [asr.read_audio(file, RATE) for file in rooms(self._sets, held_out=True)]
        return self._orders(self._in_rooms(responses))

    def _near_misses(self) -> Iterator[Trial]:
        for index, (samples, slots) in enumerate(self.clean):
            if lacking := lacking_a_word(self._coffee, slots, index):
                yield Trial(samples, lacking, None)

    def _read(self, corpus: str, tuning: Callable[[str], bool]) -> list[tuple[Floats, str, str]]:
        own = (u for u in asr.read_corpus(DATA / corpus) if tuning(u.speaker) != bool(self._half))
        return [(asr.read_audio(u.audio, RATE), u.text.lower(), u.speaker) for u in own]

    @cached_property
    def _short(self) -> list[tuple[Floats, str, str]]:
        return self._read("short-commands/corpus.tsv", _is_even)

    @cached_property
    def _digits(self) -> list[tuple[Floats, str, str]]:
        return self._read("digits-8k/corpus.tsv", lambda speaker: speaker == "jackson")

    def _words(self, clips: Sequence[tuple], words: Sequence[str]) -> list[Trial]:
        grammar = jsgf(" | ".join(words))
        return [
            Trial(samples, grammar, text if text in words else None) for samples, text, _ in clips
        ]

    def _fours(self, *, own: bool) -> list[Trial]:
        trials = (trial for four in _FOURS for trial in self._words(self._short, four))
        return [trial for trial in trials if (trial.said is not None) == own]

    def _digit_strings(self, length: int) -> Iterator[Trial]:
        """Join one speaker's digits, with up to 0.2 s of faint hiss between them."""
        rng, speakers = np.random.default_rng(length), sorted({clip[2] for clip in self._digits})
        for index in range(_STRINGS):
            own = [clip for clip in self._digits if clip[2] == speakers[index % len(speakers)]]
            chosen = [own[n] for n in rng.integers(len(own), size=length)]
            parts = [np.pad(clip[0], (0, int(rng.uniform(0.05, 0.2) * RATE))) for clip in chosen]
            samples = np.pad(np.concatenate(parts), RATE // 4)
            samples = by_telephone(samples + rng.normal(0, 3e-4, len(samples)).astype(np.float32))
            said = " ".join(clip[1] for clip in chosen) if length == 8 else None
            yield Trial(samples, jsgf("<digits:8>"), said)

    def _spelled(self) -> Iterator[Trial]:
        """Nothing was tuned on AN4's test part, so both halves have all of it."""
        for utterance in asr.read_corpus(DATA / "an4" / "etc" / "an4_test.fileids"):
            if re.fullmatch(r"\w( \w)+", utterance.text):
                samples = by_telephone(asr.read_audio(utterance.audio, RATE))
                said = {"word": utterance.text.replace(" ", "").upper()}
                yield Trial(samples, jsgf("<letters> {word}"), said)

    def _sentences(self) -> list[Trial]:
        listed = asr.read_corpus(DATA / "librispeech" / "dev-clean-2")
        own = [u for u in listed if _is_even(u.speaker) != bool(self._half)][::3]
        return [Trial(asr.read_audio(u.audio, RATE), self._coffee, None) for u in own]

    def _unseen_noise(self) -> Iterator[Trial]:
        """Try 3 s at a time, against the orders and against single words."""
        from recipes.speech import noises

        grammars = self._coffee, jsgf(" | ".join(SHORT_COMMANDS + DIGITS))
        for file in noises(self._sets, held_out=True):
            samples = asr.read_audio(file, RATE)[: 90 * RATE]
            starts = range(3 * RATE * self._half, len(samples) - 3 * RATE, 6 * RATE)
            for index, at in enumerate(starts):
                yield Trial(samples[at : at + 3 * RATE], grammars[index % 2], None)


def _is_even(speaker: str) -> bool:
    return zlib.crc32(speaker.encode()) % 2 == 0
