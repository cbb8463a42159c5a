"""`wfst-asr align`."""

import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from wfst_asr.api.aligner import Aligner
from wfst_asr.api.cut import Aligned, cut_corpus
from wfst_asr.api.save_alignment import (
    LINE_FORMATS,
    Format,
    file_in,
    format_of,
    save_alignment,
    write_alignment,
)
from wfst_asr.audio.find import is_audio_name
from wfst_asr.cli import options
from wfst_asr.core.errors import AsrError
from wfst_asr.core.progress import track
from wfst_asr.core.result import Result
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.transcripts import read_transcript
from wfst_asr.interop.models import DEFAULT_MODEL

_log = logging.getLogger(__name__)
_OUTPUT = "A file, whose extension gives the format; for a corpus, a folder."


def command(
    source: Annotated[str, Argument(metavar="AUDIO|CORPUS", help="A recording, or a corpus.")],
    textfile: Annotated[Path | None, Argument(help="Text, SRT, VTT or a TextGrid.")] = None,
    format: Annotated[Format | None, Option(case_sensitive=False, help="json by default.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help=_OUTPUT)] = None,
    cut: Annotated[
        Path | None, Option(metavar="DIR", help="Also make a corpus of the parts that agree.")
    ] = None,
    tier: Annotated[str | None, Option(help="The TextGrid tier that holds the text.")] = None,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    adapt: Annotated[bool, Option(help="Fit the speaker's voice, and align again.")] = True,
    jobs: options.Jobs = None,
) -> None:
    """Find the times of a transcript's words and phones, and where the speech differs from it."""
    aligner = Aligner(model, lexicon=lexicon or (), rules=rules, g2p=g2p, adapt=adapt)
    aligned: Iterable[Aligned]
    if textfile is not None:
        chosen = format or (format_of(output) if output else "json")
        options.check_output(output, locals(), source, textfile)
        text = read_transcript(textfile, tier=tier)
        try:
            aligned = [aligner.align(source, text)]
        except AsrError as error:
            aligned = [Result("error", audio=source, reason=str(error))]
    else:
        chosen = format or "json"
        if source == "-" or is_audio_name(Path(source)):
            raise AsrError(f"{source} needs its text", "write: wfst-asr align AUDIO TEXTFILE")
        if output is None and chosen not in LINE_FORMATS:
            raise AsrError(f"{chosen} needs a file for each recording", "give a folder with -o")
        corpus = read_corpus(source)
        aligned = track(aligner.align_corpus(corpus, jobs=jobs), "Aligning", total=len(corpus))
    failures: list[Result] = []
    written = _written(aligned, chosen, output, failures)
    if cut is not None:
        cut_corpus(written, cut)
    for _ in written:
        pass
    if failures:
        raise Exit(1)


def _written(
    aligned: Iterable[Aligned], format: str, output: Path | None, failures: list[Result]
) -> Iterator[Aligned]:
    """Print or save each alignment as it passes, and list those that failed."""
    for item in aligned:
        result = item if isinstance(item, Result) else item[1]
        if result.status == "error":
            _log.error("error: %s", result.reason)
            failures.append(result)
        elif result.reason:
            _log.warning("%s: %s", result.audio, result.reason)
        elif (missing := sum(w.status == "missing" for w in result.words)) or result.extra:
            counts = missing, len(result.extra or ())
            _log.info("%s: missing words: %d; stretches of extra speech: %d", result.audio, *counts)
        if result.status != "error" or (format == "json" and output is None):
            if output is None:
                write_alignment(item, sys.stdout, format)
                sys.stdout.flush()
            else:
                path = output if isinstance(item, Result) else file_in(output, item[0], format)
                save_alignment(item, path, format)
        yield item
