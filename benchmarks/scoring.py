"""Scoring and ROVER beside NIST's sclite and rover (Debian's sctk): agreement and CPU time.

The references are LibriSpeech dev-clean-2, and the hypotheses are copies with seeded errors.
"""

import re
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import run_command, run_program
from benchmarks.tasks import DATA
from wfst_asr.corpus.read import read_corpus
from wfst_asr.evaluate.score import score

CORPUS = DATA / "librispeech/dev-clean-2"
Sentences = dict[str, list[str]]


def garbled(truth: Sentences, rate: float, rng: np.random.Generator) -> Sentences:
    """Make errors at this rate: 70% substitutions, 15% deletions and 15% insertions."""
    pool = [word for words in truth.values() for word in words]

    def heard(word: str) -> list[str]:
        draw, other = rng.random() / rate, pool[rng.integers(len(pool))]
        return [other] if draw < 0.7 else [] if draw < 0.85 else [word, other][: 1 + (draw < 1)]

    return {name: [new for word in words for new in heard(word)] for name, words in truth.items()}


def as_trn(texts: Sentences) -> str:
    return "".join(f"{' '.join(words)} ({name})\n" for name, words in texts.items())


def as_ctm(texts: Sentences) -> str:
    lines = (f"{name} 1 {0.3 * place:.1f} 0.3 {word} 0.9\n"
             for name, words in texts.items() for place, word in enumerate(words))  # fmt: skip
    return "".join(lines)


def compare_scores(label: str, truth: Sentences, guess: Sentences, folder: Path) -> None:
    """Print both programs' error counts and times."""
    (ref := folder / "ref.trn").write_text(as_trn(truth))
    (hyp := folder / "hyp.trn").write_text(as_trn(guess))
    ours = run_command("score", ref, hyp)
    theirs = run_program("sctk", "sclite", "-r", ref, "-h", hyp, "-i", "rm", "-o", "pra", "stdout")
    rows = np.array(re.findall(r"#I\) \d+ (\d+) (\d+) (\d+)", theirs.out), int)
    print(f"{label}\n  score   {ours.seconds:5.2f} s  {ours.out.splitlines()[-3]}")
    print(f"  sclite  {theirs.seconds:5.2f} s  substituted, deleted, inserted: {rows.sum(axis=0)}")


def compare_votes(truth: Sentences, systems: list[Sentences], folder: Path) -> None:
    """Print both programs' error rates and times, and how far their outputs differ."""
    paths = [folder / f"{number}.ctm" for number in range(len(systems))]
    for path, system in zip(paths, systems, strict=True):
        path.write_text(as_ctm(system))
    ours = run_command("combine", *paths)
    (folder / "ours.ctm").write_text(ours.out)
    inputs = [part for path in paths for part in ("-h", path, "ctm")]
    theirs = run_program("sctk", "rover", *inputs, "-o", folder / "nist", "-m", "meth1")
    nist = dict.fromkeys(truth, "")  # in the order written: its averaged times may not be sorted
    for name, *_, word, _ in map(str.split, (folder / "nist").read_text().splitlines()):
        nist[name] += f" {word}"
    texts = {name: " ".join(words) for name, words in truth.items()}
    print(f"Voting among systems with WER {[round(score(texts, p).wer, 1) for p in paths]}")
    print(f"  combine {ours.seconds:5.2f} s  WER {score(texts, folder / 'ours.ctm').wer:.2f}%")
    print(f"  rover   {theirs.seconds:5.2f} s  WER {score(texts, nist).wer:.2f}%")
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
