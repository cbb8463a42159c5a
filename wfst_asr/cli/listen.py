"""`wfst-asr listen`."""

import logging
import sys
from contextlib import closing
from typing import Annotated, Literal

from typer import Option

from wfst_asr.api.microphone import listen
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.microphone import microphones
from wfst_asr.cli import options
from wfst_asr.cli.transcribe import explanation_of
from wfst_asr.decode.endpoint import Endpointing
from wfst_asr.evaluate.formats import format_result
from wfst_asr.interop.models import DEFAULT_MODEL

Device = Annotated[str | None, Option(help="A microphone's number, or a part of its name.")]
Seconds = Annotated[float | None, Option(help="Stop listening after this long.")]
_log = logging.getLogger(__name__)


def command(
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    graph: options.Graph = None,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    language: options.Language = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    lists: options.ListFiles = None,
    wake: options.Wake = None,
    device: Device = None,
    list_devices: Annotated[bool, Option("--list-devices", help="List the microphones.")] = False,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
    partials: Annotated[bool, Option("--partials", help="Print partial results too.")] = False,
    once: Annotated[bool, Option("--once", help="Stop after the first match.")] = False,
    seconds: Seconds = None,
    pause: Annotated[
        float, Option(help="Seconds of silence that end a sentence which could go on.")
    ] = Endpointing.pause,
    patience: Annotated[
        float, Option(help="Seconds of silence that end an incomplete sentence.")
    ] = Endpointing.patience,
    adapt: Annotated[bool, Option(help="Learn the speaker's voice along the way.")] = True,
    nbest: Annotated[int | None, Option(help="List this many different sentences.")] = None,
    reject: options.Reject = None,
    threshold: options.Threshold = None,
    beam: options.Beam = None,
    max_active: options.MaxActive = None,
    acoustic_scale: options.AcousticScale = None,
) -> None:
    """Recognise speech from a microphone, printing each utterance as it ends."""
    if list_devices:
        for number, name in microphones():
            print(f"{number}\t{name}")
        return
    recognizer = Recognizer(**options.recognizer_arguments(locals()))
    results = listen(
        recognizer, device=device, seconds=seconds, adapt=adapt, pause=pause, patience=patience,
        wake=wake,
    )  # fmt: skip
    with closing(results):
        for result in results:
            if result.status == "no_match" and format == "text":
                _log.info("No match: %s", explanation_of(result))
            elif partials or result.status != "partial":
                sys.stdout.write(format_result(result, format))
                sys.stdout.flush()
            if once and result.status == "match":
                break
