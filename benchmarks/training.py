"""The default recipe, stage by stage, beside Kaldi's; and what `adapt` does for one speaker.

Kaldi's figures come from shared/peers/kaldi-recipe: run here, given --kaldi PREFIX S5, or read
from what an earlier run printed on the same machine, given --kaldi-log.
"""

import argparse
import logging
import re
import subprocess
import tempfile
import time
from pathlib import Path

import wfst_asr as asr
from benchmarks.tasks import DATA, DIGITS
from wfst_asr.training.presets import RECIPES

AN4, LIBRI = DATA / "an4" / "etc", DATA / "librispeech"
CORPORA = {
    "an4": (AN4 / "an4_train.fileids", AN4 / "an4_test.fileids", AN4 / "an4.lm", AN4 / "an4.dic"),
    "librispeech": (LIBRI / "train-clean-5", LIBRI / "dev-clean-2", LIBRI / "3gram.arpa.gz", None),
}
ADAPTING: dict[str, dict[str, object]] = {
    "fMLLR": {"method": "fmllr"},
    "MLLR": {"method": "mllr"},
    "MAP": {"method": "map"},
    "auto": {},
    "auto, no transcripts": {"transcripts": False},
}


def ours(corpus: str, tested: list[str], work: Path) -> dict[str, float]:
    """Print each stage, and return the CPU seconds from the start to its end."""
    training, test, lm, lexicon = CORPORA[corpus]
    recipe, total, totals = RECIPES["default"], 0.0, {}
    for done, step in enumerate(recipe, 1):
        began = time.process_time()
        model = asr.train(training, lexicon=lexicon, recipe=recipe[:done], jobs=1, work=work)
        totals[step["stage"]] = total = total + time.process_time() - began
        row = f"{step['stage']:15}{total:7.1f} s so far"
        if step["stage"] in tested:
            recognizer = asr.Recognizer(lm=lm, model=model)
            for adapt in (False, True) if model.speaker_adapted else (False,):
                counts = asr.evaluate_corpus(recognizer, test, jobs=1, adapt=adapt).score.counts
                passes = "two passes" if adapt else "one pass"
                row += f"  {passes} {counts.wer:.2f}% ({counts.errors}/{counts.words})"
        print(row, flush=True)
    return totals


def kaldi(log: str) -> float:
    """Print Kaldi's training stages and error rates, and return its CPU seconds of training."""
    total = 0.0
    timed = r"^(train features|\w+ train|\w+ align): user ([\d.]+) s, system ([\d.]+) s"
    for name, user, system in re.findall(timed, log, re.MULTILINE):
        total += float(user) + float(system)
        print(f"Kaldi {name:15}{total:7.1f} s so far")
    for rate, stage in re.findall(r"^%WER ([\d.]+) .*\] (\w+)/", log, re.MULTILINE):
        print(f"Kaldi {stage}: {rate}%, with weights tuned on the test part")
    return total


def adaptation(model: str) -> None:
    """Adapt to each speaker's first five takes of each digit, and count errors on the other ten."""
    grammar = asr.grammar_from_phrases(DIGITS)
    recognizer = asr.Recognizer(grammar, model=model, reject=False, fast=True)
    clips = asr.read_corpus(DATA / "digits-8k" / "corpus.tsv")
    for speaker in sorted({str(clip.speaker) for clip in clips}):
        own = [clip for clip in clips if clip.speaker == speaker]
        first = [clip for clip in own if int(clip.audio.stem.split("_")[-1]) < 5]
        rest = [clip for clip in own if clip not in first]
        rows = {"before": (recognizer, False), "while decoding": (recognizer, True)}
        for name, options in ADAPTING.items():
            adapted = asr.adapt(first, model=model, grammar=grammar, jobs=1, **options)
            rows[name] = recognizer.with_model(adapted), False
        errors = {
            name: asr.evaluate_corpus(each, rest, jobs=1, adapt=adapt).score.counts.errors
            for name, (each, adapt) in rows.items()
        }
        print(f"{speaker}, errors in {len(rest)}: {errors}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=[*CORPORA, "adapt"])
    parser.add_argument("--test", nargs="*", default=["lda", "sat", "mmi"], metavar="STAGE")
    parser.add_argument("--kaldi", nargs=2, metavar=("PREFIX", "S5"))
    parser.add_argument("--kaldi-log", type=Path)
    parser.add_argument("--model", default="en-us", help="for adapt")
    parser.add_argument(
        "--keep", type=Path, help="a new folder in which checkpoints outlive the run"
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.task == "adapt":
        adaptation(arguments.model)
        return
    with tempfile.TemporaryDirectory() as scratch:
        totals = ours(arguments.task, arguments.test, arguments.keep or Path(scratch, "ours"))
        log = arguments.kaldi_log.read_text() if arguments.kaldi_log else ""
        if arguments.kaldi:
            command = [DATA.parent / "peers" / "kaldi-recipe", arguments.task, *arguments.kaldi]
            log = subprocess.check_output(
                ["bash", *command, Path(scratch, "kaldi")], stderr=subprocess.STDOUT, text=True
            )
    if log:
        theirs = kaldi(log)
        print(f"{theirs / totals['sat']:.1f}x less CPU to the end of sat")
        print(f"{theirs / totals['mmi']:.1f}x less CPU for the whole recipe")


if __name__ == "__main__":
    main()
