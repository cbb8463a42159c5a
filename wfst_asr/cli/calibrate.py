"""`wfst-asr calibrate`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.cli import options
from wfst_asr.core.errors import AsrError
from wfst_asr.diagnostics.calibrate import CERTAINTY, Calibration, calibrate
from wfst_asr.diagnostics.pictures import picture_format
from wfst_asr.interop.models import DEFAULT_MODEL

_LISTED = 5
_log = logging.getLogger(__name__)


def command(
    corpora: Annotated[
        list[Path], Argument(help="Clips with their texts, and plain folders of unwanted audio.")
    ],
    grammar: options.Grammar = None,
    graph: options.Graph = None,
    rate: Annotated[str, Option(help="The false-accept rate to keep to: 1% or 0.01.")] = "1%",
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write the model with the new threshold."),
    ] = None,
    plot: Annotated[Path | None, Option(help="Draw the trade-off: .png, .svg or .pdf.")] = None,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    language: options.Language = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    lists: options.ListFiles = None,
    jobs: options.Jobs = None,
    beam: options.Beam = None,
    max_active: options.MaxActive = None,
    acoustic_scale: options.AcousticScale = None,
) -> None:
    """Choose the rejection threshold that keeps false accepts under a rate."""
    fraction = _fraction(rate)
    if plot:
        picture_format(plot)
    recognizer = Recognizer(**options.recognizer_arguments(locals()))
    calibration = calibrate(recognizer, *corpora, rate=fraction, jobs=jobs)
    for reason in calibration.unreadable:
        _log.error("error: %s", reason)
    print(json.dumps(calibration.to_dict()) if format == "json" else _describe(calibration))
    if plot:
        calibration.plot(plot)
    if output:
        calibration.model.save(output)
        _log.info("Wrote %s, whose threshold is %g", output, calibration.threshold)
    if calibration.unreadable:
        raise Exit(1)


def _fraction(rate: str) -> float:
    try:
        return float(rate.removesuffix("%")) / (100 if rate.endswith("%") else 1)
    except ValueError:
        raise AsrError(f"--rate {rate} is not a number", "write it as 1% or 0.01") from None


def _describe(found: Calibration) -> str:
    def share(count: int, total: int) -> str:
        return f"{count} ({count / total:.1%})" if total else "-"

    row = "{:>9}  {:>17}  {:>15}  {:>15}  {}".format
    lines = [f"Clips: {found.wanted} wanted, {found.unwanted} unwanted", ""]
    lines.append(row("threshold", "unwanted accepted", "wanted right", "wanted wrong", ""))
    for threshold, false_accepts, *wanted in found.trade_off():
        note = {found.previous: "<- before", found.threshold: "<- chosen"}.get(threshold, "")
        shares = share(false_accepts, found.unwanted), *(share(n, found.wanted) for n in wanted)
        lines.append(row(f"{threshold:.4f}", *shares, note))
    lines += ["", *_verdict(found)]
    for trial in found.false_accepts()[:_LISTED]:
        lines.append(f'Still accepted: {trial.audio} as "{trial.heard}" ({trial.confidence})')
    lines.append(f"Use --threshold {found.threshold:g}")
    return "\n".join(line.rstrip() for line in lines)


def _verdict(found: Calibration) -> list[str]:
    rate = f"{100 * found.rate:g}%"
    lines = [f"With {CERTAINTY:.0%} certainty, at most {found.bound:.2%} of such clips get in."]
    if found.unwanted < found.clips_needed:
        lines.append(
            f"Too few clips to show {rate}: that takes {found.clips_needed} unwanted ones."
        )
    elif not found.shown:
        lines.append(f"No threshold reaches {rate}: unwanted clips are heard with full confidence.")
    if not found.wanted:
        lines.append("No clip is a sentence of the grammar, so the cost in commands is unknown.")
    elif 2 * found.at(found.threshold).right < found.at(0).right:
        lines.append("This threshold rejects most commands. Check the texts of the unwanted clips.")
    return lines
