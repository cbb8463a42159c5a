"""`wfst-asr transcribe`."""

import logging
import os
import sys
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from wfst_asr.api.batch import Recording, files_for, list_recordings, transcribe_batch
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.cli import options
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import write_whole
from wfst_asr.core.result import Result
from wfst_asr.evaluate.formats import format_result
from wfst_asr.interop.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from wfst_asr.api.lattices import Rescorer

Format = Literal["text", "json", "trn", "ctm", "srt", "vtt"]
LatticeFormat = Literal["slf", "fst", "svg", "png", "pdf", "dot"]
_SUBTITLES = "srt", "vtt"
_BROKEN_PIPE = 141  # as a shell reports SIGPIPE
_log = logging.getLogger(__name__)


def command(
    audio: Annotated[list[str], Argument(help="Files, folders, corpora, or - for standard input.")],
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    graph: options.Graph = None,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    lists: options.ListFiles = None,
    format: Annotated[Format, Option(case_sensitive=False)] = "text",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write a file for each input.")
    ] = None,
    nbest: Annotated[int | None, Option(help="List this many different sentences.")] = None,
    lattice: Annotated[Path | None, Option(metavar="DIR", help="Save word lattices here.")] = None,
    lattice_format: Annotated[LatticeFormat, Option(case_sensitive=False)] = "slf",
    lattice_beam: Annotated[
        float | None, Option(help="Keep rivals this close; 0 for none.")
    ] = None,
    mbr: Annotated[bool, Option("--mbr", help="Choose the words of least expected error.")] = False,
    rescore: Annotated[Path | None, Option(metavar="ARPA", help="Rescore with this.")] = None,
    old_lm: Annotated[
        Path | None, Option(metavar="ARPA", help="For --rescore: the n-gram inside --graph.")
    ] = None,
    same_speaker: Annotated[
        bool, Option("--same-speaker", help="One person speaks throughout: adapt to them.")
    ] = False,
    adapt: Annotated[
        bool, Option(help="Adapt to named speakers, and to each clip of free text.")
    ] = True,
    sample_rate: Annotated[int | None, Option(metavar="HZ", help="Of raw 16-bit mono.")] = None,
    jobs: options.Jobs = None,
    reject: options.Reject = None,
    threshold: options.Threshold = None,
    beam: options.Beam = None,
    max_active: options.MaxActive = None,
    acoustic_scale: options.AcousticScale = None,
) -> None:
    """Recognise recordings, printing one result for each, in order."""
    arguments = options.recognizer_arguments(locals())
    recordings = list_recordings(audio, same_speaker=same_speaker)
    if format in _SUBTITLES and len(recordings) > 1 and output is None:
        raise AsrError(f"one {format} file cannot hold several recordings", "add --output DIR")
    if nbest and format not in ("text", "json"):
        raise AsrError(f"{format} has no place for --nbest", "use --format text or json")
    files = files_for(recordings, output, format.replace("text", "txt")) if output else repeat(None)
    rescorer = _rescorer(old_lm or lm, rescore) if rescore or old_lm else None
    recognizer = Recognizer(**arguments)
    if audio == ["-"] and not (format in _SUBTITLES or output or lattice or mbr or rescorer):
        from wfst_asr.api.pipe import transcribe_pipe

        results = transcribe_pipe(recognizer, sample_rate=sample_rate)
        _report(zip(repeat(recordings[0]), results, repeat(None)), format)
        return
    results = transcribe_batch(
        recognizer, recordings, sample_rate=sample_rate, jobs=jobs, adapt=adapt, mbr=mbr,
        rescore=rescorer, lattice_folder=lattice, lattice_format=lattice_format,
    )  # fmt: skip
    _report(zip(recordings, results, files, strict=False), format)


def _rescorer(old: Path | None, new: Path | None) -> "Rescorer":
    from wfst_asr.api.lattices import Rescorer

    if old is None or new is None:
        problem = "rescoring needs both the new n-gram and the one that it replaces"
        raise AsrError(problem, "give --rescore with --lm, or with --graph and --old-lm")
    return Rescorer(old, new)


def _report(outcomes: Iterable[tuple[Recording, Result, Path | None]], format: str) -> None:
    failed = False
    for recording, result, file in outcomes:
        if result.status == "error":
            _log.error("error: %s", result.reason)
            failed = True
        elif result.status == "no_match" and format != "json":
            nearest = f' (nearest: "{result.nearest}")' if result.nearest else ""
            _log.warning("%s: no match: %s%s", result.audio, result.reason, nearest)
        text = _formatted(recording, result, format)
        if file is None:
            _print(text)
        elif result.status != "error":
            write_whole(file, text)
    if failed:
        raise Exit(1)


def _formatted(recording: Recording, result: Result, format: str) -> str:
    if format == "text" and result.nbest:
        ranked = enumerate(result.nbest, 1)
        return "".join(f"{rank}\t{one.confidence:.4f}\t{one.text}\n" for rank, one in ranked)
    named = format != "json" or recording.from_corpus
    return format_result(result, format, name=recording.utterance.id if named else None)


def _print(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough; Python would flush again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise Exit(_BROKEN_PIPE) from None
