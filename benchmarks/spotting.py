"""Wake phrases missed at one false alarm each in two hours of read speech, beside PocketSphinx.

Each system runs once at its most sensitive. A phrase's threshold is then set just above its second
best false alarm in dev-clean-2, which is the best that the system can do within the limit.
The wake phrases are the half that nothing was tuned on.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import process_time

import numpy as np

import wfst_asr as asr
from benchmarks.tasks import RATE, clips, to_pcm
from wfst_asr.api.spotter import DEFAULT_SENSITIVITY
from wfst_asr.core.arrays import Floats

PHRASES = "computer", "jarvis", "smart mirror"
Spot = Callable[[Floats], list[tuple[str, float]]]


def ours(fast: bool) -> Spot:
    spotter = asr.Spotter(PHRASES, sensitivity=1, fast=fast)
    spotter.spot(np.zeros(RATE), RATE)
    return lambda samples: [(d.text, d.confidence) for d in spotter.spot(samples, RATE)]


def pocketsphinx() -> Spot:
    from pocketsphinx import Decoder

    with tempfile.TemporaryDirectory() as folder:
        (listing := Path(folder, "phrases")).write_text("".join(f"{p}/1e-50/\n" for p in PHRASES))
        decoder = Decoder(kws=str(listing), loglevel="FATAL")

    def spot(samples: Floats) -> list[tuple[str, float]]:
        decoder.start_utt()
        decoder.process_raw(to_pcm(samples).tobytes(), full_utt=True)
        decoder.end_utt()
        return [(found.word.strip(), found.prob) for found in decoder.seg() or ()]

    return spot


def measure(name: str, spot: Spot, every: int, usual: float | None = None) -> None:
    """Print each phrase's misses at its best threshold, and at the `usual` one if there is one."""
    best: dict[str, list[float]] = {phrase: [] for phrase in PHRASES}
    alarms = {phrase: [-np.inf, -np.inf] for phrase in PHRASES}
    for samples, said in list(clips("wake-words/corpus.tsv"))[1::2]:
        best[said].append(max((s for p, s in spot(samples) if p == said), default=-np.inf))
    spent = seconds = 0.0
    for samples, said in clips("librispeech/dev-clean-2", every=every):
        began = process_time()
        for phrase, score in spot(samples):
            if phrase not in said.lower():
                alarms[phrase].append(score)
        spent, seconds = spent + process_time() - began, seconds + len(samples) / RATE
    print(f"{name}: {seconds / 3600:.2f} h of other speech at {seconds / spent:.0f}x real time")
    for phrase in PHRASES:
        scores, false = np.array(best[phrase]), np.sort(alarms[phrase])
        line = f"  {phrase}: {(scores <= false[-2]).sum()} of {len(scores)} missed"
        if usual is not None:
            line += f"; by default {(scores < usual).sum()}, with {(false >= usual).sum()} alarms"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="use every Nth utterance of the rest")
    parser.add_argument("--only", choices=["wfst-asr", "pocketsphinx"])
    args = parser.parse_args()
    if args.only != "pocketsphinx":
        measure("wfst-asr", ours(args.fast), args.every, 1 - DEFAULT_SENSITIVITY)
    if args.only != "wfst-asr":
        measure("PocketSphinx", pocketsphinx(), args.every)


if __name__ == "__main__":
    main()
