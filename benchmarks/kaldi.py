"""Decoding and graph building beside Kaldi, on Kaldi's own models, graphs and features.

PREFIX holds Kaldi's bin/, and WORK is the folder of `shared/peers/kaldi-recipe librispeech`.
Every run is a process of its own, on one core, and its time includes loading model and graph.
"""

import argparse
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

import wfst_asr as asr
from benchmarks.lattices import peak_memory
from benchmarks.processes import apart, own_peak, run_program
from benchmarks.tasks import DATA, RATE
from wfst_asr.compiler.build import build_graph
from wfst_asr.compiler.request import GraphRequest
from wfst_asr.core.order import topological_order
from wfst_asr.decode.dictation import lattice_of
from wfst_asr.decode.rival import background_reference
from wfst_asr.decode.session import hypothesis_of
from wfst_asr.features.frontend import Features

AN4 = DATA.parent / "peers" / "kaldi-an4"
PARTS = "an4", "best-path", "lattices", "build", "kaldi-build", "memory"
Texts = dict[str, list[str]]


class Task(NamedTuple):
    """Kaldi's model and graph, our copy of the model, an archive of features, and their texts."""

    mdl: Path
    graph: Path
    model: Path
    features: Path
    texts: Texts
    options: dict[str, float]


def shell(command: str) -> tuple[float, float]:
    """Return a pipeline's CPU time, and the megabytes of its largest process."""
    script = f"cd {shlex.quote(str(Path.cwd()))}; {command}"
    return run_program("bash", "-eo", "pipefail", "-c", script)[:2]


def table(path: str | Path) -> Texts:
    return {name: rest for name, *rest in map(str.split, Path(path).read_text().splitlines())}


def error_rate(found: Texts, texts: Texts) -> float:
    errors = sum(Levenshtein.distance(found.get(name, []), text) for name, text in texts.items())
    return 100 * errors / sum(map(len, texts.values()))


def matrices(archive: Path) -> Iterator[tuple[str, np.ndarray]]:
    data, at = archive.read_bytes(), 0
    while head := re.compile(rb"(\S+) \x00BFM \x04(.{4})\x04(.{4})", re.S).match(data, at):
        rows, columns = (int.from_bytes(size, "little") for size in head.groups()[1:])
        values = np.frombuffer(data, "<f4", rows * columns, head.end()).reshape(rows, columns)
        yield head[1].decode(), values
        at = head.end() + values.nbytes


def decode(task: Task, lattice_beam: float, limit: int | None = None) -> tuple[float, ...]:
    """Return seconds to start Python and numba, seconds for the rest, and two error rates."""
    topological_order(1, np.zeros(0), np.zeros(0))  # the first call of any kernel starts numba
    began = process_time()
    decoder = asr.Recognizer(
        graph=task.graph, model=task.model, lattice_beam=lattice_beam, **task.options
    ).decoder
    found, lattices = {}, {}
    for name, values in list(matrices(task.features))[:limit]:
        scored = decoder.acoustics.score_some(Features(values, np.ones(len(values), bool)), None)
        with decoder.searches.borrowed(decoder.pruning) as search:
            search.advance(scored.scores, scored.rows)
            reference = background_reference(scored.background)
            heard = hypothesis_of(decoder, search, reference, (0, len(values) / 100), None)
        found[name] = [word.upper() for word in heard.spoken()]
        if lattice_beam:
            lattices[name] = lattice_of(heard)
    seconds = process_time() - began
    oracle = sum(each.oracle_errors(" ".join(task.texts[name])) for name, each in lattices.items())
    words = sum(map(len, task.texts.values()))
    return began, seconds, error_rate(found, task.texts), 100 * oracle / words


def compare(title: str, task: Task, lattice_beam: float = 0) -> None:
    words = task.graph.with_name("words.txt")
    numbers = {word: number for word, (number,) in table(words).items()}
    texts = {name: [numbers.get(w, "999999999") for w in text] for name, text in task.texts.items()}
    flags = " ".join(f"--{name.replace('_', '-')}={value}" for name, value in task.options.items())
    inputs = f"{flags} {task.mdl} {task.graph} ark:{task.features}"
    apart(decode, task, lattice_beam, 1)  # converts the graph and compiles the kernels, once
    if lattice_beam:
        theirs, _ = shell(
            f"gmm-latgen-faster --lattice-beam={lattice_beam} {inputs} ark:lat ark,t:hyp"
        )
    else:
        theirs, _ = shell(f"gmm-decode-faster {inputs} ark,t:hyp")
    starting, ours, errors, oracle = apart(decode, task, lattice_beam)
    print(
        f"{title}: Kaldi {theirs:.1f} s, {error_rate(table('hyp'), texts):.2f}% errors;"
        f" ours {ours:.2f} s, {errors:.2f}%; {theirs / ours:.1f}x as fast,"
        f" or {theirs / (starting + ours):.1f}x with {starting:.2f} s to start Python and numba"
    )
    if lattice_beam:
        Path("ref").write_text("".join(f"{name} {' '.join(ids)}\n" for name, ids in texts.items()))
        shell("lattice-oracle ark:lat ark:ref ark,t:hyp")
        print(f"  oracle errors: Kaldi {error_rate(table('hyp'), texts):.2f}%, ours {oracle:.2f}%")


def an4() -> None:
    asr.import_kaldi(AN4).save(model := Path("an4.model"))
    corpus = asr.read_corpus(DATA / "an4/etc/an4_test.fileids")
    named = {f"{Path(u.audio).parent.name}-{Path(u.audio).stem}": u for u in corpus}
    for name, utterance in named.items():
        soundfile.write(f"{name}.wav", soundfile.read(utterance.audio, dtype="int16")[0], RATE)
    Path("wav.scp").write_text("".join(f"{name} {name}.wav\n" for name in sorted(named)))
    shell(
        f"compute-mfcc-feats --config={AN4}/mfcc.conf --dither=0 scp:wav.scp ark:raw;"
        "compute-cmvn-stats ark:raw ark:means;"
        "apply-cmvn ark:means ark:raw ark:- | add-deltas ark:- ark:an4.ark"
    )
    texts = {name: utterance.text.upper().split() for name, utterance in named.items()}
    options = {"beam": 20, "acoustic_scale": 0.0625}
    graph = AN4 / "HCLG.fst"
    compare("AN4, beam 20", Task(AN4 / "final.mdl", graph, model, Path("an4.ark"), texts, options))
    recognizer = asr.Recognizer(graph=graph, model=model, beam=40, acoustic_scale=0.0625)
    expected = table(AN4 / "expected.txt")
    same = sum(recognizer.transcribe(f"{n}.wav").text.split() == t for n, t in expected.items())
    print(f"AN4 from audio, beam 40: {same} of {len(expected)} sentences as Kaldi has them")


def librispeech(work: Path, every: int) -> Task:
    lda, test = work / "lda", work / "data/test"
    asr.import_kaldi(lda).save(model := Path("lda.model"))
    shell(
        f"awk '(NR - 1) % {every} == 0' {test}/feats.scp > chosen.scp;"
        f"apply-cmvn --utt2spk=ark:{test}/utt2spk scp:{test}/cmvn.scp scp:chosen.scp ark:- |"
        f"splice-feats $(cat {lda}/splice_opts) ark:- ark:- |"
        f"transform-feats {lda}/final.mat ark:- ark:lda.ark"
    )
    every_text = table(test / "text")
    texts = {name: every_text[name] for name in table("chosen.scp")}
    seconds = sum(len(values) for _, values in matrices(Path("lda.ark"))) / 100
    print(f"{len(texts)} utterances, {sum(map(len, texts.values()))} words, {seconds:.0f} s")
    options = {"beam": 13, "max_active": 7000, "acoustic_scale": 1 / 15}
    return Task(lda / "final.mdl", lda / "graph/HCLG.fst", model, Path("lda.ark"), texts, options)


def build(work: Path, model: Path, graph: Path) -> tuple[float, float]:
    request = GraphRequest(lm=work / "data/lm.arpa", lexicons=(work / "data/dict/lexicon.txt",))
    build_graph(request, asr.load_model(model)).save(graph)
    return process_time(), own_peak()


def report_build(who: str, graph: Path, seconds: float, memory: float) -> None:
    size = graph.stat().st_size / 1e6
    print(f"{who} graph: {seconds:.1f} s, {memory:.0f} MB of memory, a file of {size:.1f} MB")


def our_build(work: Path, task: Task) -> None:
    own = Path("own.graph")
    report_build("Our", own, *apart(build, work, task.model, own))
    for name, graph in ("our", own), ("Kaldi's", task.graph):
        _, seconds, errors, _ = apart(decode, task._replace(graph=graph), 0)
        print(f"  our search on {name} graph: {errors:.2f}% errors, {seconds:.1f} s")


def kaldi_build(work: Path) -> None:
    used = shell(
        f"ln -s {work}/utils {work}/path.sh .; cp -r {work}/data/dict .;"
        "utils/prepare_lang.sh dict '<UNK>' lang_work lang;"
        f"arpa2fst --disambig-symbol='#0' --read-symbol-table=lang/words.txt {work}/data/lm.arpa"
        f" lang/G.fst; utils/mkgraph.sh lang {work}/lda graph"
    )
    report_build("Kaldi's", Path("graph/HCLG.fst"), *used)


def memory() -> None:
    asr.import_kaldi(AN4).save("an4.model")
    short, long = (peak_memory(minutes, "an4.model") for minutes in (6, 60))
    print(f"Peak memory: {short:.0f} MB for 6 minutes, {long:.0f} MB for 60: {long / short:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=lambda path: Path(path).resolve())
    parser.add_argument("work", type=lambda path: Path(path).resolve())
    parser.add_argument("--every", type=int, default=8, help="use one utterance in this many")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    path = f"{given.prefix}/bin:{os.environ['PATH']}"
    os.environ.update(PATH=path, OPENBLAS_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["WFST_ASR_CACHE"] = folder
        task = cache(partial(librispeech, given.work, given.every))
        parts = {
            "an4": an4,
            "best-path": lambda: compare("Best path", task()),
            "lattices": lambda: compare("Lattices at beam 6", task(), 6),
            "build": lambda: our_build(given.work, task()),
            "kaldi-build": lambda: kaldi_build(given.work),
            "memory": memory,
        }
        for part in given.parts:
            parts[part]()


if __name__ == "__main__":
    main()
