"""`train-lm` beside Debian's IRSTLM on book text: held-out perplexity and CPU time.

The last tenth of the text is held out. One scorer measures every model. It leaves out the words
that the training text lacks, and shares out what a model sets aside for them, so that no model
pays for its estimate of <unk>. `--scale N` also trains on N variants of the text at once.
"""

import argparse
import gzip
import math
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np

from benchmarks.processes import run_command, run_program
from benchmarks.tasks import DATA
from wfst_asr.lm.acceptor import to_machine
from wfst_asr.lm.arpa import read_arpa
from wfst_asr.lm.ngram import ROOT, NGram

BOOKS = DATA / "librispeech"


def known_word_perplexity(ngram: NGram, lines: list[str]) -> float:
    costs = []
    for line in lines:
        state = ngram.start
        for word in [*line.split(), "</s>"]:
            if ngram.label(word) is None:
                state = ROOT
                continue
            unknown = math.exp(-ngram.advance(state, "<unk>")[0])
            cost, state = ngram.advance(state, word)
            costs.append(cost + math.log1p(-unknown))
    return math.exp(np.mean(costs))


def compare(folder: Path, lines: list[str], order: int) -> None:
    cut = len(lines) * 9 // 10
    train, marked, arpa = (folder / name for name in ("train", "marked", "lm.arpa"))
    train.write_text("".join(f"{line}\n" for line in lines[:cut]))
    marked.write_text("".join(f"<s> {line} </s>\n" for line in lines[:cut]))
    ours = [sys.executable, "-m", "wfst_asr", "train-lm", train, "--order", order, "-o", arpa]
    peer = ["irstlm", "tlm", f"-tr={marked}", f"-n={order}", "-ps=no", f"-o={arpa}"]
    commands = {
        "train-lm": ours,
        "train-lm --prune 3e-7": [*ours, "--prune", "3e-7"],
        "IRSTLM improved Kneser-Ney": [*peer, "-lm=ikn"],
    }
    for name, command in commands.items():
        seconds = run_program(*command).seconds
        ngram = read_arpa(arpa)
        score = known_word_perplexity(ngram, lines[cut:])
        print(
            f"{name:28} perplexity {score:6.1f} {sum(ngram.counts):>10,} n-grams {seconds:5.1f} s"
        )


def at_scale(folder: Path, lines: list[str], order: int, copies: int) -> None:
    """Swap a fifth of the words in each copy, so that it brings new n-grams as real text would."""
    words = np.array(" \n ".join(lines).split(" "), object)
    rng = np.random.default_rng(0)
    with (folder / "large").open("w") as file:
        for _ in range(copies):
            swapped = np.where(rng.random(len(words)) < 0.2, rng.permutation(words), words)
            file.write(" ".join(swapped) + "\n")
    used = run_command("train-lm", folder / "large", "--order", order, "-o", folder / "large.arpa")
    count = copies * (len(words) - len(lines))
    print(f"{count:,} words: {used.seconds:.1f} s, {used.megabytes / 1024:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--order", type=int, default=3)
    parser.add_argument("--scale", type=int, default=0)
    options = parser.parse_args()
    began = process_time()
    ngram = read_arpa(BOOKS / "3gram.arpa.gz")
    to_machine(ngram)
    print(f"read {sum(ngram.counts):,} n-grams and build G: {process_time() - began:.1f} s")
    lines = gzip.decompress((BOOKS / "book-text.txt.gz").read_bytes()).decode().splitlines()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), lines, options.order)
        if options.scale:
            at_scale(Path(folder), lines, options.order, options.scale)


if __name__ == "__main__":
    main()
