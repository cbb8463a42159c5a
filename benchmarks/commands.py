"""Accuracy, rejection and speed on spoken commands: `python -m benchmarks.commands`.

Figures are at the default threshold, on the half of each set that nothing was tuned on. Clips are
decoded with rejection off and the threshold is applied afterwards, which gives the same decisions
and the whole trade-off too. PocketSphinx is timed at its fastest setting and scored at its most
accurate. Its false accepts are counted at the threshold on its score that keeps 98% of its right
answers to the same grammar's own sentences.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

import wfst_asr as asr
from benchmarks.command_sets import CommandSets, Trial
from benchmarks.processes import ROOT, run_command, run_python
from benchmarks.tasks import COFFEE, RATE, coffee_orders, to_pcm
from wfst_asr.core.arrays import Floats

Listen = Callable[[Trial], asr.Result]
Figures = dict[str, dict[str, float]]
PEER, TIME = "PocketSphinx", "CPU seconds for the orders"
SYSTEMS = {"default": {}, "--fast": {"fast": True}, "en-us-hybrid": {"model": "en-us-hybrid"}}
_FLAGS = {"default": [], "--fast": ["--fast"], "en-us-hybrid": ["-m", "en-us-hybrid"]}
_THRESHOLDS = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9
_PEERS_OWN = {  # for each task with no right answer, the one that sets PocketSphinx's threshold
    "near misses": "orders, clean",
    "unrelated sentences": "orders, clean",
    "four words, four others": "four words, its own",
}
_PEERS_TASKS = {
    *_PEERS_OWN, *_PEERS_OWN.values(), "orders in kitchen noise", "orders across a room",
    "eight short commands", "digits at 8 kHz",
}  # fmt: skip


def ours(**options) -> Listen:
    @cache
    def recognizer(grammar: str) -> asr.Recognizer:
        return asr.Recognizer(asr.grammar_from_text(grammar), reject=False, **options)

    return lambda trial: recognizer(trial.grammar).transcribe(trial.samples, RATE)


def pocketsphinx() -> Listen:
    """Its answer counts only if it is a whole sentence. Its confidence is its score a frame."""
    from pocketsphinx import Decoder

    from benchmarks.sphinx import SETTINGS

    decoder = Decoder(lm=None, loglevel="FATAL", **SETTINGS["wide"])

    @cache
    def prepared(grammar: str) -> tuple[str, object]:
        name = f"grammar{prepared.cache_info().currsize}"
        # It mishandles <VOID>, so a word that nobody says stands for that.
        decoder.add_jsgf_string(name, re.sub(r"\bI\b", "i", grammar).replace("<VOID>", "zyzzyva"))
        return name, asr.Recognizer(asr.grammar_from_text(grammar), fast=True).graph.parser

    def listen(trial: Trial) -> asr.Result:
        name, parser = prepared(trial.grammar)
        decoder.activate_search(name)
        decoder.start_utt()
        decoder.process_raw(to_pcm(trial.samples).tobytes(), full_utt=True)
        decoder.end_utt()
        if not (found := decoder.hyp()) or not (parse := parser.parse(found.hypstr.split())):
            return asr.Result("no_match", confidence=-np.inf)
        words = [part for part in decoder.seg() if part.word[0].isalpha()]
        frames = sum(part.end_frame + 1 - part.start_frame for part in words)
        score = sum(np.log(max(part.ascore, 1e-300)) for part in words) / frames
        return asr.Result("match", found.hypstr, score, slots=parse.slots)

    decoder.add_word("zyzzyva", "Z IH Z IH V AH ZH OY ZH OY")
    return listen


def lower_case(grammar: Path, folder: Path) -> Path:
    """Return a copy that PocketSphinx's dictionary can say."""
    (copy := folder / "peer.jsgf").write_text(re.sub(r"\bI\b", "i", grammar.read_text()))
    return copy


def write_wavs(clips: Sequence[Floats], folder: Path) -> list[Path]:
    paths = [folder / f"{index}.wav" for index in range(len(clips))]
    for path, samples in zip(paths, clips, strict=True):
        soundfile.write(path, to_pcm(samples), RATE)
    return paths


def outcomes(listen: Listen, trials: Sequence[Trial]) -> np.ndarray:
    """Return (N, 3): whether each result is right, whether it is a wrong match, its confidence."""
    rows = []
    for trial in trials:
        right = trial.is_right(result := listen(trial))
        rows.append((right, result.status == "match" and not right, result.confidence))
    return np.array(rows)


def rates(rows: np.ndarray, threshold: float) -> np.ndarray:
    """Return the percentages of right and of wrong matches."""
    return 100 * (rows[:, :2] * (rows[:, 2:] >= threshold)).mean(axis=0)


def accuracy(systems: Sequence[str], sets: CommandSets, only: Sequence[str]) -> Figures:
    """Print each task's right and wrong matches, and the same at other thresholds."""
    listeners = {
        name: pocketsphinx() if name == PEER else ours(**SYSTEMS[name]) for name in systems
    }
    figures: Figures = {name: {} for name in systems}
    peers: dict[str, np.ndarray] = {}
    print(f"{'right/wrong, % at':>54}", *(f"{each:>10}" for each in ("default", *_THRESHOLDS)))
    for task, make in sets.tasks().items():
        if only and not any(part in task for part in only):
            continue
        trials = make()
        for name in (name for name in systems if name != PEER or task in _PEERS_TASKS):
            rows = outcomes(listeners[name], trials)
            if name == PEER:
                peers[task], own = rows, peers.get(_PEERS_OWN.get(task, ""))
                thresholds = [-1e9 if own is None else np.percentile(own[own[:, 0] > 0, 2], 2)]
            else:
                model = asr.load_model(SYSTEMS[name].get("model", "en-us"))
                thresholds = [model.settings.threshold, *_THRESHOLDS]
            found = [rates(rows, threshold) for threshold in thresholds]
            figures[name][task] = found[0][int(trials[0].said is None)]
            cells = (f"{right:5.1f}/{wrong:4.1f}" for right, wrong in found)
            print(f"{task:>28} {len(trials):>4} {name:>20}", *cells, flush=True)
    return figures


def speed(systems: Sequence[str], folder: Path) -> Figures:
    """Print whole-process CPU times for all the orders as WAV files, the grammar's compile too."""
    clips = [samples for samples, _ in coffee_orders()]
    files, figures = write_wavs(clips, folder), {}
    for name in systems:
        if name == PEER:
            used = run_python("-m", "benchmarks.sphinx", lower_case(COFFEE, folder), "fast", *files)
        else:
            run_command("transcribe", files[0], "-g", COFFEE, *_FLAGS[name])  # warms the caches
            (fresh := folder / f"{len(figures)}.jsgf").write_text(
                f"{COFFEE.read_text()}// {folder}"
            )
            used = run_command("transcribe", *files, "-g", fresh, *_FLAGS[name])
        figures[name] = {TIME: used.seconds}
        audio = sum(map(len, clips)) / RATE
        print(
            f"{name}: {used.seconds:.1f} s for {audio:.0f} s, {used.megabytes:.0f} MB", flush=True
        )
    return figures


def start_up(folder: Path) -> None:
    """Print the CPU time of a first run ever, and of one short file afterwards."""
    demo = "transcribe", ROOT / "examples" / "lights.wav", "-g", "home"
    empty = {name: str(folder / name) for name in ("WFST_ASR_CACHE", "NUMBA_CACHE_DIR")}
    print(f"first run ever: {run_command(*demo, environment=empty).seconds:.1f} s")
    for flags in [], ["--fast"]:
        runs = [run_command(*demo, *flags, environment=empty) for _ in range(5)]
        seconds = np.median([run.seconds for run in runs])
        print(f"one short file {flags}: {seconds:.2f} s, {runs[-1].megabytes:.0f} MB")


def draw(figures: Figures, path: Path) -> None:
    """Chart the headline figures."""
    from matplotlib.figure import Figure

    panels = {
        "Orders right in kitchen noise, %": "orders in kitchen noise",
        "Orders right across a room, %": "orders across a room",
        "Near misses accepted, % (lower is better)": "near misses",
        "CPU seconds for 45 minutes (lower is better)": TIME,
    }
    chart = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, (title, row) in zip(
        chart.subplots(2, 2, sharey=True).flat, panels.items(), strict=True
    ):
        values = [column[row] for column in figures.values()]
        colours = ["#9a9a9a" if name == PEER else "#2166ac" for name in figures]
        axes.bar_label(axes.barh(list(figures), values, color=colours), fmt="%.1f", padding=3)
        axes.set(xlim=(0, 1.15 * max(values)), xticks=[], ylim=(len(figures) - 0.5, -0.5))
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    chart.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", default=f"default,--fast,{PEER}", help=", ".join(SYSTEMS))
    parser.add_argument("--only", choices=["speed", "accuracy"])
    parser.add_argument("--tasks", nargs="*", default=[], help="parts of their names")
    parser.add_argument("--sets", type=Path, help="as for the recipes: unseen rooms and noise")
    parser.add_argument("--tuning", action="store_true", help="use the other half of each set")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    options = parser.parse_args()
    systems = options.systems.split(",")
    figures: Figures = {name: {} for name in systems}
    if options.only != "speed":
        figures = accuracy(
            systems, CommandSets(int(not options.tuning), options.sets), options.tasks
        )
    if options.only != "accuracy":
        with tempfile.TemporaryDirectory() as name:
            for system, times in speed(systems, Path(name)).items():
                figures[system] |= times
            start_up(Path(name))
    if options.chart:
        draw(figures, options.chart)


if __name__ == "__main__":
    main()
