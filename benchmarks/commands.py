"""Accuracy, rejection and speed on spoken commands: `python -m benchmarks.commands`.

Every figure is at default settings with rejection on. PocketSphinx is timed at its fastest
setting and scored at its most accurate. A whole run takes about ten minutes.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import soundfile

import wfst_asr as asr
from benchmarks.processes import ROOT, run_command, run_python
from benchmarks.tasks import COFFEE, DIGITS, RATE, SHORT_COMMANDS, Sets, order_is_right, to_pcm
from wfst_asr.core.arrays import Floats

Listen = Callable[[Path, Sequence[Floats]], list[asr.Result]]
Figures = dict[str, dict[str, float]]
PEER, TIME = "PocketSphinx", "CPU seconds for the orders"
_FOURS = ("yes", "no", "up", "stop"), ("down", "go", "left", "right")
_ONE_KERNEL = """
import numba, numpy
@numba.njit(cache=True)
def total(values):
    return values.sum()
total(numpy.ones(3))
"""


def ours(model: str) -> Listen:
    def listen(grammar: Path, clips: Sequence[Floats]) -> list[asr.Result]:
        recognizer = asr.Recognizer(grammar, model=model)
        return [recognizer.transcribe(samples, RATE) for samples in clips]

    return listen


def pocketsphinx(folder: Path, setting: str) -> Listen:
    def listen(grammar: Path, clips: Sequence[Floats]) -> list[asr.Result]:
        lines = run_python("-m", "benchmarks.sphinx", lower_case(grammar, folder), setting,
                           *write_wavs(clips, folder)).out.splitlines()  # fmt: skip
        parser = asr.Recognizer(grammar).graph.parser
        parses = (parser.parse(line.split()) for line in lines)
        return [
            asr.Result("match", line, 1.0, slots=parse.slots) if parse else asr.Result("no_match")
            for line, parse in zip(lines, parses, strict=True)
        ]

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


def accuracy(listen: Listen, sets: Sets, folder: Path) -> dict[str, float]:
    """Return percentages, and the calibration error of all the sentences that were accepted."""
    figures, accepted = {}, []

    def outcomes(grammar: Path | Sequence[str], clips: Sequence[tuple]) -> np.ndarray:
        if not isinstance(grammar, Path):
            text = f"#JSGF V1.0;\ngrammar words;\npublic <word> = {' | '.join(grammar)};\n"
            (grammar := folder / "words.jsgf").write_text(text)
        results = listen(grammar, [samples for samples, _ in clips])
        rows = np.array([
            (order_is_right(r, label) if isinstance(label, dict) else r.text == label != "",
             r.status == "match", r.confidence)
            for r, (_, label) in zip(results, clips, strict=True)
        ])  # fmt: skip
        accepted.extend(rows[rows[:, 1] > 0])
        return 100 * rows

    yes_no = [clip for clip in sets.short if clip[1] in ("yes", "no")]
    for name, grammar, clips in (
        ("coffee orders, clean", COFFEE, sets.clean),
        ("coffee orders, kitchen noise", COFFEE, sets.noisy),
        ("yes or no", ("yes", "no"), yes_no),
        ("eight short commands", SHORT_COMMANDS, sets.short),
        ("digits at 8 kHz", DIGITS, sets.digits),
    ):
        right = outcomes(grammar, clips)[:, 0]
        figures[name] = right.mean()
    figures["sentences accepted as orders"] = outcomes(COFFEE, sets.sentences)[:, 1].mean()
    figures["noises accepted as orders"] = outcomes(COFFEE, [(n, "") for n in sets.noise])[
        :, 1
    ].mean()
    for four in _FOURS:
        rows, own = outcomes(four, sets.short), np.isin([text for _, text in sets.short], four)
        figures[f"{'/'.join(four)}: own right"] = rows[own, 0].mean()
        figures[f"{'/'.join(four)}: others accepted"] = rows[~own, 1].mean()
    right, _, confidence = np.array(accepted).T
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), right - confidence)
    return figures | {"expected calibration error": np.abs(gaps).sum() / len(right)}


def speed(models: Sequence[str], sets: Sets, folder: Path, peer: bool) -> Figures:
    """Return whole-process CPU times for all the orders as WAV files."""
    files = write_wavs([samples for samples, _ in sets.clean], folder)
    audio = sum(len(samples) for samples, _ in sets.clean) / RATE
    used = {}
    for model in models:
        fresh = {"WFST_ASR_CACHE": tempfile.mkdtemp(dir=folder)}  # compiling the grammar counts
        run_command("transcribe", files[0], "-g", COFFEE, "-m", model)  # compiles the kernels
        used[model] = run_command(
            "transcribe", *files, "-g", COFFEE, "-m", model, environment=fresh
        )
    if peer:
        used[PEER] = run_python(
            "-m", "benchmarks.sphinx", lower_case(COFFEE, folder), "fast", *files
        )
    return {
        name: {TIME: seconds, "times real time": audio / seconds, "peak MB": megabytes}
        for name, (seconds, megabytes, *_) in used.items()
    }


def start_up(folder: Path) -> None:
    """Print the CPU time of a first run ever, and of one short file afterwards."""
    demo = "transcribe", ROOT / "examples" / "lights.wav", "-g", "home"
    empty = {name: str(folder / name) for name in ("WFST_ASR_CACHE", "NUMBA_CACHE_DIR")}
    print(f"first run ever: {run_command(*demo, environment=empty).seconds:.1f} s")
    (folder / "one_kernel.py").write_text(_ONE_KERNEL)
    pairs = [
        (run_command(*demo, environment=empty), run_python(folder / "one_kernel.py"))
        for _ in range(7)
    ]
    warm, bare = (np.median([pair[side].seconds for pair in pairs]) for side in (0, 1))
    print(f"one short file: {warm:.2f} s, {warm / bare:.2f}x one cached kernel's {bare:.2f} s, "
          f"{pairs[-1][0].megabytes:.0f} MB")  # fmt: skip


def draw(figures: Figures, path: Path) -> None:
    """Chart the headline figures."""
    from matplotlib.figure import Figure

    panels = {
        "Orders right, % (higher is better)": "coffee orders, clean",
        "In kitchen noise, % (higher is better)": "coffee orders, kitchen noise",
        "Novels taken for orders, % (lower is better)": "sentences accepted as orders",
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
    parser.add_argument("--models", nargs="*", default=["en-us", "en-us-hybrid"])
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--only", choices=["speed", "accuracy"])
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    options, sets = parser.parse_args(), Sets()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        systems = {model: ours(model) for model in options.models}
        systems |= {} if options.no_peer else {PEER: pocketsphinx(folder, "wide")}
        figures: Figures = {name: {} for name in systems}
        if options.only != "accuracy":
            figures = speed(options.models, sets, folder, not options.no_peer)
            start_up(folder)
        if options.only != "speed":
            for system, listen in systems.items():
                figures[system] = accuracy(listen, sets, folder) | figures[system]
                print(system, {row: round(float(v), 3) for row, v in figures[system].items()})
    print("| Measure |", " | ".join(figures), "|")
    for row in next(iter(figures.values())):
        digits = 3 if row.endswith("error") else 1
        print(f"| {row} |", " | ".join(f"{c[row]:.{digits}f}" for c in figures.values()), "|")
    if options.chart:
        draw(figures, options.chart)


if __name__ == "__main__":
    main()
