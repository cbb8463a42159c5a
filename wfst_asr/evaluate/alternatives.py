"""sclite's notation in a reference: `{ all right / alright / @ }` and the optional `(uh)`."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from wfst_asr.core.arrays import Indices
from wfst_asr.core.errors import AsrError
from wfst_asr.evaluate.edits import comparable_words

_CHOICE = re.compile(r"\{([^{}]*/[^{}]*)\}|(?<!\S)\(([^\s()]+)\)(?!\S)")
_MAX_CELLS = 200_000_000


def closest_reading(reference: str, heard: Sequence[str], name: str) -> list[str]:
    """Return the reference's words, with the alternatives that leave the fewest errors."""
    parts = _CHOICE.split(reference)
    if any(re.search(r"\{.*/|/.*\}", part) for part in parts[::3]):
        problem = f"the reference for {name} has nested or unclosed alternatives"
        raise AsrError(problem, "write each set as { one way / another }")
    if len(parts) == 1:
        return comparable_words(reference)
    if len(parts) * len(heard) > _MAX_CELLS:
        problem = f"the reference for {name} is too long to have so many alternatives"
        raise AsrError(problem, "divide it into utterances")
    places = [[comparable_words(parts[0])]]
    for listed, optional, plain in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        ways = listed.split("/") if listed else [optional, ""]
        places += [[[w for w in comparable_words(way) if w != "@"] for way in ways]]
        places += [[comparable_words(plain)]]
    return _closest(places, np.array(heard, str))


def _closest(places: list[list[list[str]]], heard: np.ndarray) -> list[str]:
    """Work out edit distances forwards, and then choose backwards."""
    before = [after := np.arange(len(heard) + 1, dtype=np.int32)]
    for ways in places[:-1]:
        before.append(np.min([_distances(before[-1], way, heard) for way in ways], axis=0))
    chosen: list[list[str]] = []
    for ways, row in zip(places[::-1], before[::-1], strict=True):
        rests = [_distances(after, way[::-1], heard[::-1]) for way in ways]
        best = int(np.argmin([(row + rest[::-1]).min() for rest in rests]))
        after = rests[best]
        chosen.append(ways[best])
    return [word for way in chosen[::-1] for word in way]


def _distances(row: Indices, words: Iterable[str], heard: np.ndarray) -> Indices:
    """Extend the edit distances to each prefix of `heard` by some words."""
    steps = np.arange(len(row), dtype=np.int32)
    for word in words:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (heard != word)))
        row = np.minimum.accumulate(row - steps) + steps
    return row
