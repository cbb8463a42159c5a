"""The test sets that benchmarks share, as shared/data/README.md defines them."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np

import wfst_asr as asr
from wfst_asr.core.arrays import Floats

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
COFFEE = DATA / "coffee-orders" / "coffee.jsgf"
RATE = 16000
SHORT_COMMANDS = "down", "go", "left", "no", "right", "stop", "up", "yes"
DIGITS = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"
_KITCHEN_DECIBELS = 6, 9, 12, 15, 18, 21, 24
_ENERGY_FRAME = 2048


def coffee_orders(
    noisy: bool = False, part: slice = slice(None)
) -> Iterator[tuple[Floats, dict[str, str]]]:
    """Yield each order's samples at RATE and its slots; with `noisy`, in kitchen noise."""
    orders = json.loads((COFFEE.parent / "slots.json").read_text()).items()
    for index, (name, slots) in list(enumerate(orders))[part]:
        speech = asr.read_audio(COFFEE.parent / name, RATE)
        yield in_kitchen(speech, _KITCHEN_DECIBELS[index % 7], index) if noisy else speech, slots


def in_kitchen(speech: Floats, decibels: float, seed: int) -> Floats:
    kitchen = _kitchen()
    noise = kitchen[np.random.default_rng(seed).integers(len(kitchen) - len(speech)) :][
        : len(speech)
    ]
    mixed = speech + noise * float(
        np.sqrt(_loudest(speech) / _loudest(noise) / 10 ** (decibels / 10))
    )
    return mixed * np.float32(0.5 / np.abs(mixed).max())


def across_a_room(speech: Floats, seed: int, response: Floats | None = None) -> Floats:
    """Convolve with a recorded response, or else a made-up one, and add kitchen noise at 15 dB."""
    from scipy.signal import fftconvolve

    if response is None:
        response = np.random.default_rng(seed).standard_normal(RATE // 2, np.float32)
        response *= np.logspace(0, -3, len(response), dtype=np.float32)
        response /= np.linalg.norm(response)
        response[0] = 1
    return in_kitchen(fftconvolve(speech, response)[: len(speech)], 15, seed)


@cache
def _kitchen() -> Floats:
    return asr.read_audio(COFFEE.parent / "kitchen.flac", RATE)


def order_is_right(result: asr.Result, slots: Mapping[str, str]) -> bool:
    return result.status == "match" and all(result.slots.get(k) == v for k, v in slots.items())


def clips(corpus: str, *, every: int = 1) -> Iterator[tuple[Floats, str]]:
    """Yield the samples at RATE and the text of a corpus, given by its path within DATA."""
    for utterance in asr.read_corpus(DATA / corpus)[::every]:
        yield asr.read_audio(utterance.audio, RATE), utterance.text


def to_pcm(samples: Floats) -> np.ndarray:
    """Return 16-bit samples."""
    return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)


def _loudest(samples: Floats) -> float:
    frames = samples[: len(samples) // _ENERGY_FRAME * _ENERGY_FRAME].reshape(-1, _ENERGY_FRAME)
    return float(np.square(frames).sum(axis=1).max())
