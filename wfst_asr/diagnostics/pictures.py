"""Pictures of a calibration and of an explained clip. None touches pyplot's global state."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wfst_asr.audio.read import read_audio
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, replacing

if TYPE_CHECKING:
    from wfst_asr.diagnostics.calibrate import Calibration
    from wfst_asr.diagnostics.explain import Explanation, Fit

_FORMATS = "png", "svg", "pdf"
_BLUE, _RED, _AMBER = "#0072b2", "#d55e00", "#e69f00"
_PLAIN = {"parse_math": False, "usetex": False}  # users' words are never markup
_RATE, _WINDOW, _HOP, _DECIBELS = 16000, 400, 80, 80


def picture_format(path: PathArg) -> str:
    """Return the format that a file's name asks for; raise SourceError if there is none such."""
    if (kind := Path(path).suffix.lower()[1:]) not in _FORMATS:
        raise SourceError(path, None, "this names no kind of picture", "use .png, .svg or .pdf")
    return kind


def draw_calibration(found: "Calibration", path: PathArg) -> None:
    """Draw the share of each kind of clip that every threshold accepts."""
    figure = _figure(7, 4)
    axes = figure.subplots()
    for label, colour, total, trials in (
        ("wanted, right", _BLUE, found.wanted, [t for t in found.trials if t.right]),
        ("wanted, wrong", _AMBER, found.wanted, [t for t in found.trials if t.wanted > t.right]),
        ("unwanted", _RED, found.unwanted, [t for t in found.trials if not t.wanted]),
    ):
        if total:
            sure = np.sort([t.confidence for t in trials if t.confidence is not None])
            steps = np.unique([0, *sure, 1])
            shares = 100 * (len(sure) - sure.searchsorted(steps)) / total
            axes.step(steps, shares, where="pre", color=colour, label=f"{label} (of {total})")
    axes.axhline(100 * found.rate, color=_RED, linestyle=":", label="rate asked for")
    axes.axvline(found.threshold, color="black", linestyle="--", label=f"{found.threshold:g}")
    axes.set(xlabel="Threshold", ylabel="Clips accepted (%)", xlim=(0, 1), ylim=(-2, 102))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    _save(figure, path)


def draw_explanation(found: "Explanation", path: PathArg) -> None:
    """Draw the spectrogram over the nearest sentence and, if it differs, the expected one."""
    fits = {"Nearest": found.nearest}
    if found.expected and not found.expected.recognised:
        fits["Expected"] = found.expected.fit
    seconds = max(found.audio.seconds, _WINDOW / _RATE)
    figure = _figure(min(max(8, 3 * seconds), 60), 3 + len(fits))
    top, *rows = figure.subplots(1 + len(fits), sharex=True, height_ratios=[3] + [1] * len(fits))
    samples = read_audio(found.samples, _RATE, sample_rate=found.audio.sample_rate)
    frames = sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)[::_HOP]
    levels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(_WINDOW))) + 1e-6)
    loudest = max(levels.max(), -20)
    top.imshow(
        levels.T, origin="lower", aspect="auto", extent=(0, seconds, 0, _RATE / 2000),
        cmap="gray_r", vmin=loudest - _DECIBELS, vmax=loudest,
    )  # fmt: skip
    top.set(ylabel="kHz", xlim=(0, seconds))
    top.set_title(f"{found.result.status}: {found.result.reason or found.result.text}", **_PLAIN)
    for axes, (name, fit) in zip(rows, fits.items(), strict=True):
        _draw_fit(axes, fit)
        axes.set(ylabel=name, yticks=[], ylim=(0, 1))
    rows[-1].set_xlabel("Seconds")
    _save(figure, path)


def _draw_fit(axes: Any, fit: "Fit") -> None:
    def box(item: Any, low: float, high: float, label: str, colour: str, size: int) -> None:
        axes.axvspan(item.start, item.end, low, high, facecolor=colour, edgecolor="k", alpha=0.3)
        middle = (item.start + item.end) / 2, (low + high) / 2
        axes.text(*middle, label, ha="center", va="center", size=size, clip_on=True, **_PLAIN)

    for word in fit.words:
        colour = _RED if word is fit.failed else _BLUE
        box(word, 0.3, 1, f"{word.text}\n{word.confidence:.2f}", colour, 9)
        for phone in word.phones or ():
            box(phone, 0, 0.3, phone.text, "white", 6)
    for span in fit.unexplained:
        box(span, 0, 1, "other\nspeech", _AMBER, 9)


def _figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=110, layout="constrained")


def _save(figure: Any, path: PathArg) -> None:
    kind = picture_format(path)
    with replacing(path) as draft:
        figure.savefig(draft, format=kind)
