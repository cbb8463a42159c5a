"""`wfst-asr transcribe`."""

import logging
import sys
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from wfst_asr.api.models import DEFAULT_MODEL
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.read import find_audio
from wfst_asr.cli import options
from wfst_asr.evaluate.formats import format_result

Format = Literal["text", "json", "trn", "ctm", "srt", "vtt"]
_log = logging.getLogger(__name__)


def command(
    audio: Annotated[list[str], Argument(help="Files, folders, or - for standard input.")],
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    graph: options.Graph = None,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    lists: options.ListFiles = None,
    format: Annotated[Format, Option(case_sensitive=False)] = "text",
    nbest: Annotated[int | None, Option(help="List this many different sentences.")] = None,
    jobs: options.Jobs = None,
    reject: options.Reject = None,
    threshold: options.Threshold = None,
    beam: options.Beam = None,
    max_active: options.MaxActive = None,
    acoustic_scale: options.AcousticScale = None,
) -> None:
    """Recognise recordings, printing one result for each, in order."""
    recognizer = Recognizer(**options.recognizer_arguments(locals()))
    files, failed = find_audio(audio), False
    for result in recognizer.transcribe_all(files, jobs=jobs if len(files) > 1 else 1):
        if result.status == "error":
            _log.error("error: %s", result.reason)
            failed = True
        sys.stdout.write(format_result(result, format))
        sys.stdout.flush()
    if failed:
        raise Exit(1)
