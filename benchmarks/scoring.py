"""Scoring and ROVER beside NIST's sclite and rover (Debian's sctk): agreement and CPU time.

The references are LibriSpeech dev-clean-2, and the hypotheses are copies with seeded errors.
"""

import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from wfst_asr.corpus.read import read_corpus
from wfst_asr.evaluate.score import score

CORPUS = Path(__file__).resolve().parents[2] / "shared/data/librispeech/dev-clean-2"
OURS = [sys.executable, "-m", "wfst_asr"]
Sentences = dict[str, list[str]]


def run(*command: object) -> tuple[str, float]:
    """Return what a command prints, and the CPU time of its whole process."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def garbled(truth: Sentences, rate: float, rng: np.random.Generator) -> Sentences:
    """Make errors at this rate: 70% substitutions, 15% deletions and 15% insertions."""
    pool = [word for words in truth.values() for word in words]

    def heard(word: str) -> list[str]:
        draw, other = rng.random() / rate, pool[rng.integers(len(pool))]
        return [other] if draw < 0.7 else [] if draw < 0.85 else [word, other][: 1 + (draw < 1)]

    return {name: [new for word in words for new in heard(word)] for name, words in truth.items()}


def compare_scores(label: str, truth: Sentences, guess: Sentences, folder: Path) -> None:
    """Print both programs' error counts and times."""
    ref, hyp = folder / "ref.trn", folder / "hyp.trn"
    for path, texts in (ref, truth), (hyp, guess):
        path.write_text("".join(f"{' '.join(words)} ({name})\n" for name, words in texts.items()))
    ours, our_time = run(*OURS, "score", ref, hyp)
    theirs, their_time = run(
        "sctk", "sclite", "-r", ref, "-h", hyp, "-i", "rm", "-o", "pra", "stdout"
    )
    rows = np.array(re.findall(r"#I\) \d+ (\d+) (\d+) (\d+)", theirs), int)
    print(f"{label}\n  score   {our_time:5.2f} s  {ours.splitlines()[-3]}")
    print(f"  sclite  {their_time:5.2f} s  substituted, deleted, inserted: {rows.sum(axis=0)}")


def compare_votes(truth: Sentences, systems: list[Sentences], folder: Path) -> None:
    """Print both programs' error rates and times, and how far their outputs differ."""
    paths = [folder / f"{number}.ctm" for number in range(len(systems))]
    for path, system in zip(paths, systems, strict=True):
        lines = (f"{name} 1 {0.3 * place:.1f} 0.3 {word} 0.9\n"
                 for name, words in system.items() for place, word in enumerate(words))  # fmt: skip
        path.write_text("".join(lines))
    output, our_time = run(*OURS, "combine", *paths)
    (folder / "ours.ctm").write_text(output)
    inputs = [part for path in paths for part in ("-h", path, "ctm")]
    _, their_time = run("sctk", "rover", *inputs, "-o", folder / "nist", "-m", "meth1")
    nist = dict.fromkeys(truth, "")  # in the order written: its averaged times may not be sorted
    for name, *_, word, _ in map(str.split, (folder / "nist").read_text().splitlines()):
        nist[name] += f" {word}"
    texts = {name: " ".join(words) for name, words in truth.items()}
    print(f"Voting among systems with WER {[round(score(texts, p).wer, 1) for p in paths]}")
    print(f"  combine {our_time:5.2f} s  WER {score(texts, folder / 'ours.ctm').wer:.2f}%")
    print(f"  rover   {their_time:5.2f} s  WER {score(texts, nist).wer:.2f}%")
    print(f"  words that differ: {score(nist, folder / 'ours.ctm').wer:.2f}%")


def main() -> None:
    """Run the comparisons."""
    rng = np.random.default_rng(0)
    truth = {u.id: (u.text or "").split() for u in read_corpus(CORPUS)}
    tenfold = {f"{name}-{copy}": words for name, words in truth.items() for copy in range(10)}
    talk = {"talk-1": [word for words in truth.values() for word in words][:5000]}
    with tempfile.TemporaryDirectory() as name:
        for label, texts in ("dev-clean-2", truth), ("Ten times", tenfold), ("One long text", talk):
            compare_scores(label, texts, garbled(texts, 0.2, rng), Path(name))
        compare_votes(truth, [garbled(truth, rate, rng) for rate in (0.15, 0.2, 0.25)], Path(name))


if __name__ == "__main__":
    main()
