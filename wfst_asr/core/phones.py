"""Phone sets, and the labels that mark a phone with its position in a word."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

SILENCE, ANY_SPEECH = 0, 1
"""Every phone set begins with these two: silence or noise, and the garbage phone."""

SILENCE_NAME, ANY_SPEECH_NAME = "SIL", "<any>"
MAX_PHONES = 3000


class Position(IntEnum):
    """Where a phone stands. Word times are read from these marks, never from word labels."""

    BETWEEN = 0  # outside any word: optional silence
    BEGIN = 1
    INSIDE = 2
    END = 3
    SINGLE = 4


def label_of(phone: Any, position: Any) -> Any:
    """Return the transducer label, from 1, of a phone index in a position. Takes arrays too."""
    return 1 + phone * len(Position) + position


def phone_of(label: Any) -> Any:
    """Return the phone index of a label, or of each label in an array."""
    return (label - 1) // len(Position)


def position_of(label: Any) -> Any:
    """Return the `Position` value of a label, or of each label in an array."""
    return (label - 1) % len(Position)


def unstressed(phone: str) -> str:
    """Return a phone's name without its stress or tone digits."""
    return phone.rstrip("0123456789") or phone


@dataclass(frozen=True)
class PhoneSet:
    """The names of phones, by index."""

    names: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.names[:2] != (SILENCE_NAME, ANY_SPEECH_NAME):
            raise ValueError(f"a phone set begins with {SILENCE_NAME} and {ANY_SPEECH_NAME}")
        if not len(set(self.names)) == len(self.names) <= MAX_PHONES:
            raise ValueError(f"phones must be distinct, and at most {MAX_PHONES}")
        if not all(isinstance(name, str) and name for name in self.names):
            raise ValueError("phone names must be text")

    @classmethod
    def of(cls, phones: Iterable[str]) -> "PhoneSet":
        """Return the set of these phones, sorted, after the two that every set has."""
        speech = {name for name in phones if name.upper() != SILENCE_NAME} - {ANY_SPEECH_NAME}
        return cls((SILENCE_NAME, ANY_SPEECH_NAME, *sorted(speech)))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def num_labels(self) -> int:
        """One more than the largest label."""
        return label_of(len(self), 0)

    def find(self, phone: str) -> int | None:
        """Return a phone's index, or None. Letter case and stress count only where they can.

        So AH0 finds AH in a set without stress, and AH finds AH1 in a set with it.
        """
        bare = unstressed(phone)
        for spelling in phone, phone.upper(), bare, bare.upper():
            if spelling in self._index:
                return self._index[spelling]
        return None

    def label_name(self, label: int) -> str:
        """Return a label's symbol, in Kaldi's style: AH0_B begins a word."""
        return self.names[phone_of(label)] + ("", "_B", "_I", "_E", "_S")[position_of(label)]

    @cached_property
    def _index(self) -> dict[str, int]:
        numbered = list(enumerate(self.names))
        primary_last = sorted(numbered, key=lambda item: item[1].endswith("1"))
        loose = {unstressed(name).upper(): index for index, name in primary_last}
        loose |= {name.upper(): index for index, name in numbered}
        return loose | {name: index for index, name in numbered}
