"""Word errors on dev-clean-2 with the shared trigram and no speaker labels, at default settings."""

import argparse
from dataclasses import replace

import wfst_asr as asr
from benchmarks.processes import timed
from benchmarks.tasks import DATA


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["en-us", "en-us-hybrid"])
    parser.add_argument("--corpus", default=DATA / "librispeech" / "dev-clean-2")
    parser.add_argument("--every", type=int, default=1, help="use every Nth utterance")
    given = parser.parse_args()
    clips = [replace(u, speaker=None) for u in asr.read_corpus(given.corpus)[:: given.every]]
    for model in given.models:
        recognizer = asr.Recognizer(lm=DATA / "librispeech" / "3gram.arpa.gz", model=model)
        result, seconds = timed(lambda r=recognizer: asr.evaluate_corpus(r, clips, jobs=1))
        counts = result.score.counts
        print(f"{model}: {result.wer:.1f}% ({counts.errors}/{counts.words}) in {seconds:.0f} s")


if __name__ == "__main__":
    main()
