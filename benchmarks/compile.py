"""Compiling a grammar, and swapping long lists of names into one, beside PocketSphinx.

Each job runs in a process of its own, with kernels and dictionaries warm and no graph cache.
"""

from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import wfst_asr as asr
from benchmarks.lg import random_words
from benchmarks.processes import apart, own_peak, timed
from benchmarks.tasks import COFFEE, RATE, to_pcm

CALL = "#JSGF V1.0; grammar phone; public <call> = call <contact>; <contact> = {};"
SPOKEN = {"call-bob-ng": "bob ng", "call-zoe": "zoe"}
SPEECH = Path(__file__).resolve().parents[1] / "tests" / "speech"
REPEATS = 5


def names(count: int) -> list[str]:
    """Return pairs of random words that both recognisers' dictionaries have, and those spoken."""
    from pocketsphinx import Config

    known = {line.split()[0] for line in Path(Config()["dict"]).read_text().splitlines()}
    words = [word for word in random_words(3 * count) if word in known][: 2 * (count - len(SPOKEN))]
    return [*map("{} {}".format, words[::2], words[1::2]), *SPOKEN.values()]


def decoding(recognise: Callable[[Any], str]) -> tuple[float, int]:
    """Return how many times real time the calls are decoded at, and how many are right."""
    clips = [asr.read_audio(SPEECH / f"{name}.flac", RATE) for name in SPOKEN]
    recognise(clips[0])
    texts, seconds = timed(lambda: list(map(recognise, clips * REPEATS)))
    right = sum(text == f"call {name}" for text, name in zip(texts, SPOKEN.values(), strict=False))
    return REPEATS * sum(map(len, clips)) / RATE / seconds, right


def compiling(grammar: Path | str) -> tuple[float, float]:
    """Time the first compilation of a process, which unpacks the dictionary, and a later one."""
    asr.Recognizer(asr.grammar_from_phrases(["yes"]), fast=True)
    fresh = asr.Model.load(asr.info("en-us")["path"])
    first, *later = (
        timed(lambda: asr.Recognizer(asr.load_grammar(grammar), model=fresh, fast=True))[1]
        for _ in range(1 + REPEATS)
    )
    return first, median(later)


def ours(contacts: list[str]) -> tuple[float, float, int, float]:
    recognizer = asr.Recognizer(
        asr.grammar_from_text(CALL.format("nobody")), reject=False, fast=True
    )
    before = own_peak()
    swapped, seconds = timed(lambda: recognizer.with_lists(contact=contacts))
    grown = own_peak() - before
    return seconds, *decoding(lambda clip: swapped.transcribe(clip, RATE).text), grown


def sphinx(contacts: list[str]) -> tuple[float, float, int]:
    from pocketsphinx import Decoder

    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")

    def swap() -> None:
        decoder.add_jsgf_string("call", CALL.format(" | ".join(contacts)))
        decoder.activate_search("call")

    def recognise(clip: Any) -> str:
        decoder.start_utt()
        decoder.process_raw(to_pcm(clip).tobytes(), full_utt=True)
        decoder.end_utt()
        return hypothesis.hypstr if (hypothesis := decoder.hyp()) else ""

    return timed(swap)[1], *decoding(recognise)


def main() -> None:
    for name, grammar in ("coffee", COFFEE), ("home", "home"):
        print(
            "{} grammar: {:.3f} s at first, then {:.3f} s".format(name, *apart(compiling, grammar))
        )
    few, many = apart(names, 5000), apart(names, 50_000)
    peer, small, large = apart(sphinx, few), apart(ours, few), apart(ours, many)
    row = "{}: swap {:.2f} s, then {:.0f}x real time, {} of 2 right"
    print(row.format("PocketSphinx, 5,000 names", *peer))
    for name, figures in ("5,000 names", small), ("50,000 names", large):
        print(f"{row.format(name, *figures)}, peak memory up {figures[3]:.0f} MB")
    print(f"against it: swap {peer[0] / small[0]:.1f}x, decoding {small[1] / peer[1]:.1f}x as fast")
    print(
        f"ten times the names: {large[0] / small[0]:.1f}x time, {large[3] / small[3]:.1f}x memory"
    )


if __name__ == "__main__":
    main()
