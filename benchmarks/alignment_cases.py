"""Alignment of sentences that are edited, noisy, overlapped or German: see `alignment`."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks.tasks import COFFEE, RATE
from wfst_asr.evaluate.formats import format_result

EDITS = "changed", "added", "left out"
AROUND, KITCHEN_DECIBELS = 15, 5
Sentences = Sequence[tuple[np.ndarray, str]]


def edited(words: list[str], kind: str, pool: list[str], rng) -> tuple[list[str], int]:
    """Return the words with one edit, and its place. A new word is drawn from running text."""
    at = int(rng.integers(len(words)))
    while (new := pool[rng.integers(len(pool))]) in words[max(0, at - 1) : at + 2]:
        pass
    return [*words[:at], *[new] * (kind != "left out"), *words[at + (kind != "added") :]], at


def marks(result: asr.Result, kind: str, at: int) -> tuple[bool, int]:
    """Return whether an edit is marked where it is, and how many other marks there are."""
    words, after = result.words, at + (kind != "left out")
    start = max((word.start for word in words[:at] if word.start is not None), default=-1)
    end = min((word.start for word in words[after:] if word.start is not None), default=np.inf)
    here = sum(start < span.start < end for span in result.extra) * (kind != "added")
    found = bool(here) if kind == "left out" else words[at].status == "missing"
    others = sum(word.status == "missing" for word in (*words[:at], *words[after:]))
    return found, others + len(result.extra) - here


def one_word(aligner: asr.Aligner, sentences: Sentences) -> None:
    rng, sums = np.random.default_rng(0), Counter()
    pool = [word for _, text in sentences for word in text.split()]
    for number, (samples, text) in enumerate(sentences):
        words, at = edited(text.split(), kind := EDITS[number % 3], pool, rng)
        found, others = marks(aligner.align(samples, " ".join(words), RATE), kind, at)
        sums.update({kind: found and not others, f"all {kind}": 1}, found=found, false=others)
    exact = sum(sums[kind] for kind in EDITS)
    kinds = ", ".join(f"{sums[kind]} of {sums[f'all {kind}']} {kind}" for kind in EDITS)
    print(f"One word: {exact / len(sentences):.1%} marked exactly ({kinds}); "
          f"{sums['found'] / len(sentences):.1%} marked; {sums['false']} false marks, "
          f"{sums['false'] / len(pool):.2%} of {len(pool)} words")  # fmt: skip


def _stretch(noise: np.ndarray, length: int, level: float, rng) -> np.ndarray:
    own = np.resize(np.roll(noise, rng.integers(len(noise))), length)
    return own * np.float32(level / own.std())


def surrounded(aligner: asr.Aligner, sentences: Sentences, noises: Sequence[Path]) -> None:
    """Put each sentence between two stretches of noise or music that are as loud as it is."""
    rng, right = np.random.default_rng(0), 0
    for number, (samples, text) in enumerate(sentences):
        noise = asr.read_audio(noises[number % len(noises)], RATE)
        before, after = (_stretch(noise, AROUND * RATE, samples.std(), rng) for _ in range(2))
        whole = np.concatenate([before, samples, after]).clip(-1, 1)
        start, end = AROUND - 0.1, AROUND + len(samples) / RATE + 0.1
        words = aligner.align(whole, text, RATE).words
        right += all(w.start is not None and start <= w.start and w.end <= end for w in words)
    print(f"Amid {AROUND} s of noise or music: all words in place in {right} of {len(sentences)}")


def kitchen(aligner: asr.Aligner, sentences: Sentences) -> None:
    rng, sums = np.random.default_rng(0), Counter()
    noise = asr.read_audio(COFFEE.parent / "kitchen.flac", RATE)
    for samples, text in sentences:
        level = samples.std() / 10 ** (KITCHEN_DECIBELS / 20)
        noisy = samples + _stretch(noise, len(samples), level, rng)
        noisy *= 0.5 / np.abs(noisy).max()
        for strict in False, True:
            words = aligner.align(noisy, text, RATE, strict=strict).words
            sums[strict] += sum(word.start is None for word in words)
        sums["words"] += len(words)
    print(f"Kitchen noise at {KITCHEN_DECIBELS} dB: {sums[False]} of {sums['words']} words "
          f"without times; {sums[True]} with --strict")  # fmt: skip


def two_channels(aligner: asr.Aligner, sentences: Sentences) -> None:
    """Two people talk at once, each heard 20 dB down on the other's channel, with a TextGrid."""
    reached, turns = [0.0, 2.0], []
    for number, (samples, text) in enumerate(sentences):
        start = reached[side := int(2 * number >= len(sentences))]
        turns.append((side, start, samples, text))
        reached[side] = start + len(samples) / RATE + 0.5
    audio = np.zeros((round(max(reached) * RATE), 2), np.float32)
    for side, start, samples, _ in turns:
        audio[round(start * RATE) :][: len(samples)] += np.outer(
            samples, np.roll([0.8, 0.08], side)
        )
    said = [
        asr.Word(text, start, start + len(samples) / RATE, 1, speaker="AB"[side])
        for side, start, samples, text in turns
    ]
    with tempfile.TemporaryDirectory() as folder:
        grid = Path(folder, "talk.TextGrid")
        grid.write_text(format_result(asr.Result("match", words=said), "textgrid"))
        words = aligner.align(audio, grid, RATE).words
    placed = sum(word.start is not None for word in words)
    print(f"Two speakers on two channels: {placed} of {len(words)} words placed")


def german(aligner: asr.Aligner, sentences: Sentences) -> None:
    results = [aligner.align(samples, text, RATE) for samples, text in sentences]
    words = [word for result in results for word in result.words]
    placed = np.mean([word.start is not None for word in words])
    others = pairwise(sentences[:21])
    wrong = [aligner.align(one[0], other[1], RATE).status == "match" for one, other in others]
    print(f"German: {placed:.1%} of {len(words)} words placed in {len(results)} clips; "
          f"{sum(wrong)} of {len(wrong)} match another clip's text")  # fmt: skip
