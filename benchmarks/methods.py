"""Each training method on AN4, training on German from raw text, and two cores against one.

Rows whose recipes begin alike share those stages' checkpoints. Decoding settings are the defaults.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks.processes import timed
from benchmarks.tasks import DATA
from wfst_asr.api.batch import transcribe_corpus
from wfst_asr.api.train_text import train_lm
from wfst_asr.core.phones import phone_of
from wfst_asr.evaluate.score import Score
from wfst_asr.hmm.tree import CENTRE
from wfst_asr.lm.arpa import write_arpa
from wfst_asr.training.alignment import BEGINS, read_alignment
from wfst_asr.training.recipes import Step
from wfst_asr.training.trainer import Trainer

AN4 = DATA / "an4" / "etc"
UNITS = """
IY -> IY_LAST / _ #
S -> S_LAST / _ #
EH -> EH_FIRST / # _
EY -> EY_FIRST / # _
N -> N_LAST / _ #
T -> T_LAST / _ #
"""


def stage(name: str, **options: object) -> Step:
    return {"stage": name, **options}


MONO, SINGLE = stage("monophones"), stage("monophones", gaussians=1)
TRI = [MONO, stage("triphones")]
LDA = [*TRI, stage("lda")]
SAT = [*LDA, stage("sat")]
ROWS: dict[str, Sequence[Step] | str] = {
    "monophones": [MONO],
    "single Gaussians": [SINGLE],
    "grand variance": [SINGLE, stage("reestimate", grand_variance=True)],
    "full covariance, single": [SINGLE, stage("full-covariance")],
    "semi-continuous": [MONO, stage("semi-continuous")],
    "discrete": [MONO, stage("discrete")],
    "durations": [MONO, stage("durations")],
    "durations, weight 0.3": [MONO, stage("durations", weight=0.3)],
    "more Gaussians": [MONO, stage("reestimate", passes=8, gaussians=1500)],
    "whole words": [stage("words")],
    "flat start": [stage("monophones", start="flat")],
    "segmentation, all": [stage("monophones", segmentation="every-1.ctm")],
    "segmentation, a tenth": [stage("monophones", segmentation="every-10.ctm")],
    "Baum-Welch": [stage("monophones", estimation="baum-welch")],
    "segmental K-means": [stage("monophones", estimation="k-means")],
    "high variance floor": [stage("monophones", variance_floor=0.3)],
    "one state": [stage("monophones", states=1)],
    "five states": [stage("monophones", states=5)],
    "five states, skips": [stage("monophones", states=5, skips=True)],
    "ergodic silence": [stage("monophones", silence="ergodic")],
    "rules": [MONO],
    "triphones": TRI,
    "no context": [MONO, stage("triphones", context="none")],
    "left biphones": [MONO, stage("triphones", context="left")],
    "right biphones": [MONO, stage("triphones", context="right")],
    "tied within HMMs": [MONO, stage("triphones", sharing="phone")],
    "tied between HMMs": [MONO, stage("triphones", sharing="all")],
    "triphones, Baum-Welch": [*TRI, stage("reestimate", estimation="baum-welch")],
    "triphones, full covariance": [*TRI, stage("full-covariance")],
    "triphones, semi-continuous": [*TRI, stage("semi-continuous")],
    "triphones, durations": [*TRI, stage("durations")],
    "triphones, durations, 0.3": [*TRI, stage("durations", weight=0.3)],
    "triphones, pronunciations": [*TRI, stage("pronunciations")],
    "LDA alone": [*TRI, stage("lda", mllt=False)],
    "LDA with MLLT": LDA,
    "VTLN": [*LDA, stage("vtln")],
    "SAT": SAT,
    "MMI": [*SAT, stage("mmi", boost=0.0)],
    "boosted MMI": [*SAT, stage("mmi")],
    "default": "default",
}


def train_an4(steps: Sequence[Step] | str, work: Path, rules: Path | None = None) -> asr.Model:
    corpus, lexicon = AN4 / "an4_train.fileids", AN4 / "an4.dic"
    return asr.train(corpus, lexicon=lexicon, recipe=steps, rules=rules, work=work, jobs=1)


def folder_of(steps: Sequence[Step], root: Path) -> Path:
    """Return the work folder of a recipe, begun from that of the recipe less its last stage."""
    names = ("-".join(f"{k}={Path(str(v)).name}" for k, v in step.items()) for step in steps)
    folder = root / "+".join(names).replace("stage=", "")
    if len(steps) > 1 and not folder.exists():
        train_an4(steps[:-1], earlier := folder_of(steps[:-1], root))
        shutil.copytree(earlier, folder, copy_function=os.link)
    return folder


def write_segmentation(path: Path, every: int, root: Path) -> None:
    """Write the triphone model's own phone times, for one utterance in `every`."""
    model = train_an4(TRI, folder := folder_of(TRI, root))
    trainer, lines = Trainer(folder, jobs=1, seed=0), []
    trainer.resume()
    for shard in trainer.shards():
        table = read_alignment(shard)
        for clip, span in list(zip(shard.clips, shard.spans, strict=True))[::every]:
            begins = np.flatnonzero(table[span, BEGINS])
            times = [model.frontend.seconds(frame) for frame in (*begins, clip.frames)]
            names = (model.phones.names[p] for p in phone_of(table[span, CENTRE][begins]))
            rows = zip(times, np.diff(times), names, strict=False)
            lines += [f"{clip.id} 1 {at:.4f} {length:.4f} {name}\n" for at, length, name in rows]
    path.write_text("".join(lines))


def score(model: asr.Model, lm: Path, test: Sequence[asr.Utterance]) -> Score:
    recognizer, adapt = asr.Recognizer(lm=lm, model=model), model.speaker_adapted is not None
    results = transcribe_corpus(recognizer, test, jobs=1, adapt=adapt)
    return asr.score({u.id: u.text for u in test}, {name: r.text for name, r in results.items()})


def an4_row(name: str, root: Path) -> str:
    steps, work, rules = ROWS[name], root / name, None
    if name == "rules":
        (rules := root / "units.rules").write_text(UNITS)
    elif not isinstance(steps, str):
        if ctm := steps[0].get("segmentation"):
            write_segmentation(root / ctm, int(Path(ctm).stem.removeprefix("every-")), root)
            steps = [{**steps[0], "segmentation": root / ctm}]
        work = folder_of(steps, root)
    model, seconds = timed(train_an4, steps, work, rules)
    result = score(model, AN4 / "an4.lm", asr.read_corpus(AN4 / "an4_test.fileids"))
    errors = f"{result.wer:.1f}% ({result.counts.errors}/{result.counts.words})"
    return f"{name:28} WER {errors:16} {model.tree.num_pdfs:5} pdfs {seconds:5.1f} s of CPU"


def german(root: Path) -> None:
    """Test on every ninth clip. The n-grams know the training text only."""
    clips = asr.read_corpus(DATA / "german" / "corpus.tsv")
    test, training = clips[8::9], [clip for index, clip in enumerate(clips) if index % 9 != 8]
    asr.write_corpus(root / "german.tsv", training)
    model, seconds = timed(
        lambda: asr.train(root / "german.tsv", language="de", jobs=1, work=root / "german")
    )
    print(f"{len(training)} clips to train in {seconds:.0f} s of CPU, {len(test)} to test")
    write_arpa(train_lm(root / "german.tsv", language="de"), root / "words.arpa")
    headed, seconds = timed(lambda: asr.train(root / "german.tsv", model=model, jobs=1))
    headed.save(root / "german.model")
    print(f"the head took {seconds:.0f} s of CPU")
    known = {word for u in asr.score(training, training).utterances for word, _ in u.pairs}
    for name, own, lm in (
        ("first pass, word trigram", model, root / "words.arpa"),
        ("both passes, word trigram", headed, root / "words.arpa"),
        ("both passes, free text", headed, None),
    ):
        result = asr.evaluate_corpus(asr.Recognizer(lm=lm, model=own), test, jobs=1).score
        spoken = [word for u in result.utterances for word, _ in u.pairs if word]
        unseen = 100 * np.mean([word not in known for word in spoken])
        print(f"{name}: LER {result.ler:.1f}%, WER {result.wer:.1f}%, {unseen:.1f}% of words new")


def cores(corpus: Path, recipe: str, root: Path) -> None:
    """Time the whole command by the clock, so run this on a quiet machine."""
    lexicon = ["--lexicon", AN4 / "an4.dic"] if corpus.parent == AN4 else []
    walls, models = [], []
    for jobs in 1, 2:
        output = root / f"{jobs}.model"
        arguments = [corpus, "-o", output, "--recipe", recipe, "--jobs", str(jobs), *lexicon]
        began = time.monotonic()
        _, cpu = timed(
            subprocess.check_call, [sys.executable, "-m", "wfst_asr", "train", *arguments]
        )
        walls.append(time.monotonic() - began)
        models.append(output.read_bytes())
        print(f"--jobs {jobs}: {walls[-1]:.1f} s by the clock, {cpu:.1f} s of CPU")
    print(f"two cores: {walls[0] / walls[1]:.2f}x; same bytes: {models[0] == models[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {'; '.join(ROWS)}")
    parser.add_argument("--german", action="store_true")
    parser.add_argument("--cores", nargs="?", type=Path, const=AN4 / "an4_train.fileids")
    parser.add_argument("--recipe", default="default", help="for --cores")
    parser.add_argument("--keep", type=Path, help="a folder in which checkpoints outlive the run")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        (root := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        if arguments.german:
            german(root)
        elif arguments.cores:
            cores(arguments.cores, arguments.recipe, root)
        else:
            for name in arguments.rows or ROWS:
                print(an4_row(name, root), flush=True)


if __name__ == "__main__":
    main()
