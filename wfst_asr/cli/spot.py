"""`wfst-asr spot`."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from wfst_asr.api.spotter import DEFAULT_SENSITIVITY, Spotter
from wfst_asr.audio.live import Live
from wfst_asr.audio.microphone import record
from wfst_asr.audio.pipe import open_pipe
from wfst_asr.audio.read import find_audio
from wfst_asr.cli import options
from wfst_asr.cli.listen import Device, Seconds
from wfst_asr.core.errors import AsrError
from wfst_asr.core.parallel import in_order
from wfst_asr.decode.spotting import Detection
from wfst_asr.grammar.lists import read_keywords
from wfst_asr.interop.models import DEFAULT_MODEL

_log = logging.getLogger(__name__)


def command(
    audio: Annotated[
        list[str] | None, Argument(help="Files, folders, or - for standard input.")
    ] = None,
    keyword: Annotated[
        list[str] | None, Option("--keyword", "-k", help="A word or phrase to find. Repeatable.")
    ] = None,
    keywords: Annotated[Path | None, Option(help="A file of phrases, one a line.")] = None,
    sensitivity: Annotated[
        float, Option(help="From 0 to 1. Higher finds more, with more false alarms.")
    ] = DEFAULT_SENSITIVITY,
    microphone: Annotated[bool, Option("--microphone", help="Listen in place of files.")] = False,
    device: Device = None,
    seconds: Seconds = None,
    sample_rate: Annotated[int | None, Option(help="Of raw 16-bit samples on a pipe.")] = None,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    language: options.Language = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
    jobs: options.Jobs = None,
) -> None:
    """Find phrases in any speech. Each occurrence prints its audio, times, confidence and text."""
    phrases = [*(keyword or ()), *(read_keywords(keywords) if keywords else ())]
    if not phrases:
        raise AsrError("say what to look for", "give -k PHRASE, or --keywords FILE")
    if bool(audio) == (microphone or device is not None):
        raise AsrError("say where to look", "give either recordings or --microphone")
    spotter = Spotter(
        phrases, sensitivity=sensitivity, model=model, lexicon=lexicon or (), rules=rules, g2p=g2p,
        language=language, fast=fast, pretrained=pretrained,
    )  # fmt: skip
    if not audio:
        with record(spotter.sample_rate, device=device, seconds=seconds) as live:
            _print("microphone", _follow(spotter, live), format)
        return

    def attempt(name: str | Path) -> Iterable[Detection] | AsrError:
        try:
            source = open_pipe(None, sample_rate) if name == "-" else name
            return _follow(spotter, source) if isinstance(source, Live) else spotter.spot(source)
        except AsrError as error:
            return error

    files, failed = find_audio(audio), False
    outcomes = in_order(attempt, files, jobs if len(files) > 1 else 1)
    for name, found in zip(files, outcomes, strict=True):
        if isinstance(found, AsrError):
            _log.error("error: %s", found)
            failed = True
        else:
            _print(str(name), found, format)
    if failed:
        raise Exit(1)


def _follow(spotter: Spotter, live: Live) -> Iterator[Detection]:
    layout = live.layout
    stream = spotter.stream(layout.rate, channels=layout.channels, encoding=layout.encoding)
    return stream.results(live.chunks)


def _print(audio: str, detections: Iterable[Detection], format: str) -> None:
    for found in detections:
        if format == "json":
            line = json.dumps({"audio": audio} | asdict(found), ensure_ascii=False)
        else:
            name = " ".join(audio.replace("\t", " ").splitlines())
            line = (
                f"{name}\t{found.start:.2f}\t{found.end:.2f}\t{found.confidence:.2f}\t{found.text}"
            )
        print(line, flush=True)
