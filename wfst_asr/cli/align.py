"""`wfst-asr align`."""

import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from wfst_asr.api.aligner import Aligner
from wfst_asr.audio.find import is_audio_name
from wfst_asr.cli import options
from wfst_asr.core.errors import AsrError
from wfst_asr.core.progress import track
from wfst_asr.core.result import Result
from wfst_asr.corpus.alignment import Aligned, by_recording
from wfst_asr.corpus.cut import cut_corpus
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.transcripts import read_parts
from wfst_asr.evaluate.alignments import (
    LINE_FORMATS,
    Format,
    OutputFolder,
    format_of,
    save_alignment,
    write_alignment,
)
from wfst_asr.evaluate.retime import require_subtitles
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
    strict: Annotated[bool, Option("--strict", help="Trust the text; time every word.")] = False,
    retime: Annotated[bool, Option("--retime", help="Move only the subtitles' times.")] = False,
    ipa: Annotated[bool, Option("--ipa", help="Write phones in IPA.")] = False,
    punctuation: Annotated[bool, Option(help="Keep the marks around each word.")] = True,
    channel: Annotated[
        int | None, Option(min=1, metavar="N", help="Hear one channel; 1 is the left.")
    ] = None,
    tier: Annotated[str | None, Option(help="The TextGrid tier that holds the text.")] = None,
    model: options.ModelName = DEFAULT_MODEL,
    language: options.Language = None,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    adapt: Annotated[bool, Option(help="With no second pass, fit the voice if in doubt.")] = True,
    jobs: options.Jobs = None,
) -> None:
    """Find the times of a transcript's words and phones, and where the speech differs from it."""
    manner: dict[str, Any] = {
        "strict": strict, "ipa": ipa, "punctuation": punctuation, "channel": channel,
    }  # fmt: skip

    def aligner() -> Aligner:
        return Aligner(
            model, lexicon=lexicon or (), rules=rules, g2p=g2p, adapt=adapt, fast=fast,
            pretrained=pretrained, language=language,
        )  # fmt: skip

    failures: list[Result] = []
    written: Iterable[Aligned]
    if textfile is not None:
        chosen = format or (format_of(output) if output else None)
        parts = read_parts(textfile, tier=tier)
        if retime:
            chosen = require_subtitles(parts[0].subtitles, chosen).format
        ready = aligner()
        try:
            result: Result = ready.align(source, parts, **manner)
        except AsrError as error:
            result = Result("error", audio=source, reason=str(error))
        _report(result, failures)
        _write(result, chosen or "json", output, retime)
        written = [result]
    else:
        if source == "-" or is_audio_name(Path(source)):
            raise AsrError(f"{source} needs its text", "write: wfst-asr align AUDIO TEXTFILE")
        if retime or tier:
            problem = "--retime and --tier are for one recording"
            raise AsrError(problem, "write: wfst-asr align AUDIO TEXTFILE")
        if output is None and (format or "json") not in LINE_FORMATS:
            raise AsrError(f"{format} needs a file for each recording", "give a folder with -o")
        written = _corpus(aligner(), source, format or "json", output, jobs, manner, failures)
    if cut is not None:
        cut_corpus(written, cut)
    for _ in written:
        pass
    if failures:
        raise Exit(1)


def _corpus(
    aligner: Aligner,
    source: str,
    format: str,
    output: Path | None,
    jobs: int | None,
    manner: dict[str, Any],
    failures: list[Result],
) -> Iterator[Aligned]:
    """Align and write a corpus, and yield each recording as it passes."""
    corpus = read_corpus(source)
    folder = OutputFolder(output, source, format) if output else None
    if whole := bool(folder or format != "json"):
        places = {key: n for n, key in enumerate(dict.fromkeys(u.recording for u in corpus))}
        corpus.sort(key=lambda utterance: places[utterance.recording])
    pairs = track(aligner.align_corpus(corpus, jobs=jobs, **manner), "Aligning", total=len(corpus))
    reported = ((utterance, _report(result, failures)) for utterance, result in pairs)
    for pair in by_recording(reported) if whole else reported:
        _write(pair, format, folder.file_for(pair[0]) if folder else None, False)
        yield pair


def _report(result: Result, failures: list[Result]) -> Result:
    if result.status == "error":
        _log.error("error: %s", result.reason)
        failures.append(result)
    elif result.reason:
        _log.warning("%s: %s", result.audio, result.reason)
    elif (missing := sum(w.status == "missing" for w in result.words)) or result.extra:
        counts = missing, len(result.extra or ())
        _log.info("%s: missing words: %d; stretches of extra speech: %d", result.audio, *counts)
    return result


def _write(item: Aligned, format: str, path: Path | None, retime: bool) -> None:
    """Print or save an alignment. Only printed JSON has a place for an error."""
    failed = (item if isinstance(item, Result) else item[1]).status == "error"
    if path is None and (format == "json" or not failed):
        write_alignment(item, sys.stdout, format, retime=retime)
        sys.stdout.flush()
    elif path is not None and not failed:
        save_alignment(item, path, format, retime=retime)
