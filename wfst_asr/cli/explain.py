"""`wfst-asr explain`."""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.cli import options
from wfst_asr.diagnostics.explain import Explanation, Fit, explain
from wfst_asr.diagnostics.pictures import picture_format
from wfst_asr.interop.models import DEFAULT_MODEL


def command(
    audio: Annotated[str, Argument(help="One clip, or - for standard input.")],
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    graph: options.Graph = None,
    text: Annotated[str | None, Option(help="What was really said.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the alignment: .png, .svg or .pdf.")] = None,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
    start: Annotated[float, Option(help="Seconds into the recording at which to begin.")] = 0.0,
    end: Annotated[float, Option(help="Seconds at which to stop.", show_default=False)] = math.inf,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    language: options.Language = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    lists: options.ListFiles = None,
    reject: options.Reject = None,
    threshold: options.Threshold = None,
    beam: options.Beam = None,
    max_active: options.MaxActive = None,
    acoustic_scale: options.AcousticScale = None,
) -> None:
    """Say why a clip was recognised, misheard or rejected."""
    if plot:
        picture_format(plot)
    recognizer = Recognizer(**options.recognizer_arguments(locals()))
    span = None if (start, end) == (0, math.inf) else (start, end)
    explanation = explain(recognizer, audio, text=text, span=span)
    print(json.dumps(explanation.to_dict()) if format == "json" else _describe(explanation))
    if plot:
        explanation.plot(plot)


def _describe(found: Explanation) -> str:
    result, audio = found.result, found.audio
    matched = f'"{result.text}" with confidence {result.confidence:.2f}'
    measured = f"{audio.seconds:.2f} s at {audio.sample_rate} Hz"
    if audio.level is not None:
        measured += f", level {audio.level:.0f} dBFS, {audio.above_noise:.0f} dB above the noise"
        measured += f", sound up to {audio.bandwidth} Hz"
    lines = [
        f"Result: {result.status}, {result.reason or matched}",
        f"Audio: {measured}",
        f"Beam: a much wider one finds {'nothing' if found.lost is None else 'something'} better",
        *_table("Nearest", found.nearest),
    ]
    if found.expected and not found.expected.recognised:
        lines += _table("Expected", found.expected.fit)
    findings = [f"  - {finding}" for finding in found.findings]
    return "\n".join([*lines, "", "Findings:" if findings else "Nothing is wrong.", *findings])


def _table(title: str, fit: Fit) -> list[str]:
    width = max((len(word.text) for word in fit.words), default=0)
    return ["", f"{title}: {fit.text or '(no words)'}"] + [
        f"  {word.start:5.2f} {word.end:5.2f}  {word.text:<{width}}  {word.confidence:.2f}  "
        + " ".join(phone.text for phone in word.phones or ())
        + ("  <- fails" if word is fit.failed else "")
        for word in fit.words
    ]
