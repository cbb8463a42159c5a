"""CPU time and peak memory of every command and public Python name, as one Markdown table.

    python -m benchmarks.interfaces [--no-peer] [WORD ...]

Each runs on a tenth of its usual input, on the usual one, and on ten times that. Words choose the
rows whose titles hold one of them.
"""

import argparse
import logging
import os
import re
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import wfst_asr as asr
from benchmarks.interface_inputs import Inputs
from benchmarks.processes import Usage, run_command, run_program, run_python
from wfst_asr.cli import COMMANDS

SCALES = 0.1, 1, 10
_DRIVERS = "-m", "benchmarks.interface_drivers"
_IN_TITLES = "--lm", "--graph", "-g", "--fast", "--stream", "--wake"
_NO_WORK = (
    "AsrError",
    "SourceError",
    "Result",
    "Word",
    "Utterance",
    "Voting",
    "ListEntry",
    "microphones",
)


class Command(NamedTuple):
    """A command line, timed as a whole process. `wraps` are the Python names that do its work."""

    usual: str
    line: str
    wraps: str = ""
    peer: str = ""

    @property
    def title(self) -> str:
        words = self.line.split()
        name = " ".join(words[:1] + [word for word in words if word in _IN_TITLES])
        return f"`wfst-asr {name}`" + (f" ({_quoted(self.wraps)})" if self.wraps else "")


class Call(NamedTuple):
    """Lines of Python, of which the last is timed."""

    names: str
    usual: str
    code: str

    @property
    def title(self) -> str:
        return _quoted(self.names)


_PEERS = {
    "PocketSphinx": "pocketsphinx -m benchmarks.sphinx {peer_jsgf} fast {orders}/*",
    "IRSTLM": "irstlm tlm -tr={marked_txt} -n=3 -lm=ikn -ps=no -o={out_peer}",
    "sclite": "sctk sclite -r {ref_trn} -h {poor_trn} -i rm -o pra stdout",
    "rover": "sctk rover -h {good_ctm} ctm -h {poor_ctm} ctm -h {ref_ctm} ctm -o {out} -m meth1",
}
_COFFEE = "r = asr.Recognizer({coffee})\n"
_ORDERS = _COFFEE + "files = sorted(Path({orders}).iterdir())\n"
_DICTATION = "r = asr.Recognizer(graph={usual_lm_graph})\n"
_LATTICE = _DICTATION + "lattice = asr.word_lattice(r, {dictated_wav})\n"
_NAMES = "names = asr.read_list({names_txt})\n"
_CHAIN = """rng = np.random.default_rng(0)
chain = asr.MarkovChain(range(8), np.ones(8) / 8, rng.dirichlet(np.ones(8), 8))
"""

ROWS: list[Command | Call] = [
    Command("", "--help"),
    Command("10 orders", "transcribe {orders} -g {coffee}", "list_recordings transcribe_batch",
            "PocketSphinx"),
    Command("10 orders", "transcribe {orders} -g {coffee} --fast"),
    Command("12 s", "transcribe {dictated_wav}"),
    Command("60 s", "transcribe {talk_wav} -g home --stream --wake computer"),
    Command("", "download", "download"),
    Command("12 s, trigrams", "transcribe {dictated_wav} --graph {usual_lm_graph}"),
    Command("60 s", "align {talk_wav} {talk_txt}"),
    Command("12 s", "listen {dictated_wav} -g home", "listen"),
    Command("60 s", "spot {talk_wav} -k little -k morning"),
    Command("10 orders", "serve {orders} -g {coffee}", "serve"),
    Command("1,000 names", "check {names_jsgf}", "check"),
    Command("1,000 names", "pronounce @{names_txt}", "pronounce"),
    Command("1,000 names", "compile -g {names_jsgf} -o {out_graph}"),
    Command("20,000 words of text", "compile --lm {lm_arpa} -o {out_graph}"),
    Command("60 clips, triphones", "train {many_tsv} --lexicon {an4_lexicon} --recipe triphones "
            "-o {out_model}", "train"),
    Command("100,000 words", "train-lm {text_txt} -o {out_arpa}", "train_lm", "IRSTLM"),
    Command("5,000 entries", "train-g2p {words_dict} -o {out_g2p}", "train_g2p"),
    Command("20 clips", "adapt {few_tsv} -o {out_model}", "adapt"),
    Command("", "import {kaldi} -o {out_model}", "import_kaldi"),
    Command("20 clips", "evaluate {few_tsv} --lm {an4_lm}", "evaluate_corpus transcribe_corpus"),
    Command("500 sentences", "score {ref_trn} {poor_trn}", "score", "sclite"),
    Command("3 times 500 sentences", "combine {good_ctm} {poor_ctm} {ref_ctm}", "combine", "rover"),
    Command("20 clips", "calibrate {few_tsv} -g digits", "calibrate"),
    Command("3 s", "explain {clip_wav} -g home", "explain"),
    Command("60 clips", "info {many_tsv}", "info"),
    Call("load_model Model", "", "path = asr.info('en-us')['path']\nasr.load_model(path)"),
    Call("Recognizer.transcribe", "10 orders", _ORDERS + "list(map(r.transcribe, files))"),
    Call("Recognizer.stream Stream", "10 orders", _ORDERS +
         "audio = np.concatenate([asr.read_audio(file, 16000) for file in files])\n"
         "list(r.stream().results(np.array_split(audio, len(audio) // 1600)))"),
    Call("transcribe_pipe", "12 s", "import io\nr = asr.Recognizer('home')\n"
         "raw = Path({dictated_wav}).read_bytes()[44:]\n"
         "list(asr.transcribe_pipe(r, io.BytesIO(raw), sample_rate=16000))"),
    Call("Recognizer.with_lists", "1,000 names",
         _NAMES + "r = asr.Recognizer('home')\nr.with_lists(room=names)"),
    Call("Model.features Model.scores Recognizer.decode_scores", "3 s",
         _COFFEE + "r.decode_scores(r.model.scores({clip_wav}))"),
    Call("Aligner.align_corpus by_recording", "20 clips",
         "a = asr.Aligner()\nlist(asr.by_recording(a.align_corpus({few_tsv})))"),
    Call("read_keywords", "1,000 names", "asr.read_keywords({names_txt})"),
    Call("save_alignment write_alignment cut_corpus", "10 times 60 s",
         "aligned = asr.Aligner().align({usual_talk_wav}, Path({usual_talk_txt}))\n"
         "many = [aligned] * {n10}\n"
         "[asr.save_alignment(one, {out_TextGrid}) for one in many], "
         "asr.cut_corpus(many, {out_cut})"),
    Call("Spotter", "10 phrases in 12 s",
         _NAMES + "asr.Spotter(names[:{n10}]).spot({usual_dictated_wav})"),
    Call("Transducers.export", "100 names",
         _NAMES + "asr.Transducers(asr.grammar_from_phrases(names[:{n100}])).export({out_folder})"),
    Call("load_grammar Grammar", "1,000 names", "asr.load_grammar({names_jsgf}).tokens()"),
    Call("grammar_from_text", "1,000 names",
         "asr.grammar_from_text(Path({names_jsgf}).read_text())"),
    Call("read_list grammar_from_phrases", "1,000 names",
         "asr.grammar_from_phrases(asr.read_list({names_txt}))"),
    Call("read_lexicon", "5,000 entries", "asr.read_lexicon({words_dict})"),
    Call("read_rules rules_from_text", "20 rules", "asr.read_rules({accent_rules})"),
    Call("read_arpa", "20,000 words of text", "asr.read_arpa({lm_arpa})"),
    Call("write_arpa", "20,000 words of text",
         "lm = asr.read_arpa({lm_arpa})\nasr.write_arpa(lm, {out_arpa})"),
    Call("perplexity", "100,000 words",
         "lm = asr.read_arpa({usual_lm_arpa})\nasr.perplexity(lm, {text_txt})"),
    Call("word_lattice", "12 s", _DICTATION + "asr.word_lattice(r, {dictated_wav})"),
    Call("Rescorer", "12 s",
         _LATTICE + "new = asr.Rescorer({usual_lm_arpa}, asr.train_lm({usual_text_txt}))\n"
         "new(lattice)"),
    Call("WordLattice save_lattice oracle_error_rate", "12 s; 10-best, MBR", _LATTICE +
         "said = ' '.join(Path({talk_txt}).read_text().split()[:{n30}])\n"
         "lattice.nbest(10), lattice.mbr(), asr.save_lattice(lattice, {out_slf}), "
         "asr.oracle_error_rate([lattice], [said])"),
    Call("read_audio", "60 s, resampled", "asr.read_audio({talk_wav}, 8000)"),
    Call("read_corpus", "5,000 rows", "asr.read_corpus({table_tsv})"),
    Call("write_corpus", "5,000 rows",
         "rows = asr.read_corpus({table_tsv})\nasr.write_corpus({out_tsv}, rows)"),
    Call("read_transcript", "100,000 words", "asr.read_transcript({text_txt})"),
    Call("format_result", "1,000 words; JSON, CTM, SRT",
         "words = [asr.Word('word', at / 3, at / 3 + 0.3, 0.9) for at in range({n1000})]\n"
         "result = asr.Result('match', words=words)\n"
         "[asr.format_result(result, f) for f in ('json', 'ctm', 'srt')]"),
    Call("MarkovChain", "10,000 steps", _CHAIN + "chain.loglike(chain.sample({n10000}, rng))"),
    Call("HiddenMarkovModel", "1,000 steps; Viterbi, 5 EM passes", _CHAIN +
         "hmm = asr.HiddenMarkovModel(chain, range(9), rng.dirichlet(np.ones(9), 8))\n"
         "seen = rng.integers(9, size={n1000}).tolist()\n"
         "hmm.viterbi(seen), hmm.baum_welch([seen], iterations=5, tolerance=0)"),
]  # fmt: skip


def _quoted(names: str) -> str:
    return ", ".join(f"`{name}`" for name in names.split())


def _arguments(line: str, inputs: Inputs) -> list[str]:
    """Fill a template. `@FILE` stands for the file's words, and `FOLDER/*` for its files."""
    arguments = []
    for word in (word.format_map(inputs) for word in line.split()):
        if word.startswith("@"):
            arguments += Path(word[1:]).read_text().split()
        else:
            arguments += sorted(Path(word[:-2]).iterdir()) if word.endswith("/*") else [word]
    return arguments


def _process(line: str, inputs: Inputs, again: bool = True) -> Usage:
    """Run a command whose own graph is not cached; again if it had kernels to compile."""
    arguments = _arguments(line, inputs)
    with tempfile.TemporaryDirectory() as cache:
        shutil.copytree(inputs.folder.parent / "installed", cache, dirs_exist_ok=True)
        empty = {"WFST_ASR_CACHE": cache}
        if arguments[0] in ("listen", "serve"):
            used = run_python(*_DRIVERS, *arguments, environment=empty)
        else:
            used = run_command(*arguments, environment=empty)
    return _process(line, inputs, False) if again and "Compiling native" in used.err else used


def _peer(name: str, sizes: list[Inputs]) -> str:
    program, line = _PEERS[name].split(" ", 1)
    if not (shutil.which(program) or find_spec(program)):
        return f"{name} is missing"
    start = [program] if line[0] != "-" else []
    run = run_program if start else run_python
    times = [_time(run(*start, *_arguments(line, inputs)).seconds) for inputs in sizes]
    return f"{name}: {', '.join(times)}"


def _filled(code: str, inputs: Inputs) -> str:
    def literal(found: re.Match[str]) -> str:
        return value if (value := inputs[found[1]]).isdigit() else repr(value)

    return re.sub(r"\{(\w+)\}", literal, code)


def _time(seconds: float) -> str:
    return f"{float(f'{1000 * seconds:.2g}'):g} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def measure(row: Command | Call, sizes: list[Inputs], peers: bool) -> list[str]:
    """Return a row's cells. One that has no usual size runs once."""
    sizes = sizes if row.usual else sizes[1:2]
    if isinstance(row, Command):
        _process(row.line, sizes[0], again=False)  # stores bytecode and kernels
        runs = [_process(row.line, inputs)[:2] for inputs in sizes]
    else:
        out = run_python(*_DRIVERS, "calls", *(_filled(row.code, inputs) for inputs in sizes)).out
        runs = [tuple(map(float, line.split())) for line in out.splitlines()]
    times = [_time(seconds) for seconds, _ in runs]
    peaks = " → ".join(f"{megabytes:.0f}" for _, megabytes in runs[-2:])
    peer = _peer(row.peer, sizes) if peers and isinstance(row, Command) and row.peer else ""
    if not row.usual:
        return [row.title, "", "", *times, "", "", peaks, peer]
    return [row.title, row.usual, *times, f"{runs[2][0] / runs[1][0]:.1f}", peaks, peer]


def untimed() -> list[str]:
    """Return the commands and public names that do work and have no row."""
    titles = " ".join(row.title for row in ROWS)
    names = [*(f"wfst-asr {name}" for name in COMMANDS), *set(asr.__all__) - set(_NO_WORK)]
    return sorted(name for name in names if not re.search(f"`{name}[`. ]", titles))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    failed = False
    print("| Interface | Usual input | A tenth | Usual | Ten times | Growth | Peak MB | Peer |")
    print("| --- " * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WFST_ASR_CACHE"] = f"{folder}/cache"
        once = {"WFST_ASR_CACHE": f"{folder}/installed"}  # what a first run leaves for all others
        run_command("transcribe", "examples/stop.flac", "-g", "yesno", environment=once)
        sizes = [Inputs(Path(folder), scale) for scale in SCALES]
        for row in ROWS:
            if any(word in row.title for word in options.words):
                try:
                    cells = measure(row, sizes, not options.no_peer)
                except RuntimeError as error:
                    cells = [row.title, f"FAILED: {str(error)[-300:]!r}"]
                    failed = True
                print("|", " | ".join(cells).replace("  ", " "), "|", flush=True)
    if missing := untimed():
        print("\nNot timed:", ", ".join(missing))
    if failed:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
