"""`wfst-asr transcribe`."""

import logging
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from wfst_asr.api.batch import transcribe_batch
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.cli import options
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import write_whole
from wfst_asr.core.result import Result
from wfst_asr.corpus.recordings import Recording, files_for, list_recordings
from wfst_asr.evaluate.formats import format_result
from wfst_asr.interop.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from wfst_asr.api.lattices import Rescorer

Format = Literal["text", "json", "trn", "ctm", "srt", "vtt"]
LatticeFormat = Literal["slf", "fst", "svg", "png", "pdf", "dot"]
_SUBTITLES = "srt", "vtt"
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
    language: options.Language = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    lists: options.ListFiles = None,
    stream: Annotated[
        bool, Option("--stream", help="Hear each file as live audio: a result for each utterance.")
    ] = False,
    wake: options.Wake = None,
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
    """Recognise recordings: against a grammar, an n-gram or a graph, or else as free text."""
    arguments = options.recognizer_arguments(locals())
    recordings = list_recordings(audio, same_speaker=same_speaker)
    if format in _SUBTITLES and len(recordings) > 1 and output is None:
        raise AsrError(f"one {format} file cannot hold several recordings", "add --output DIR")
    if nbest and format not in ("text", "json"):
        raise AsrError(f"{format} has no place for --nbest", "use --format text or json")
    files = files_for(recordings, output, format.replace("text", "txt")) if output else repeat(None)
    rescorer = _rescorer(old_lm or lm, rescore) if rescore or old_lm else None
    if (live := stream or bool(wake)) and (lattice or mbr or rescorer):
        raise AsrError("a stream keeps no lattice", "leave out --lattice, --mbr and --rescore")
    recognizer = Recognizer(**arguments)
    whole = format in _SUBTITLES or output
    if live or (audio == ["-"] and not (whole or lattice or mbr or rescorer)):
        from wfst_asr.api.pipe import transcribe_live

        heard = (
            transcribe_live(recognizer, each, sample_rate, always=live, wake=wake, adapt=adapt)
            for each in recordings
        )
        _report(zip(recordings, heard, files, strict=False), format)
        return
    results = transcribe_batch(
        recognizer, recordings, sample_rate=sample_rate, jobs=jobs, adapt=adapt, mbr=mbr,
        rescore=rescorer, lattice_folder=lattice, lattice_format=lattice_format,
    )  # fmt: skip
    _report(zip(recordings, ([result] for result in results), files, strict=False), format)


def _rescorer(old: Path | None, new: Path | None) -> "Rescorer":
    from wfst_asr.api.lattices import Rescorer

    if old is None or new is None:
        problem = "rescoring needs both the new n-gram and the one that it replaces"
        raise AsrError(problem, "give --rescore with --lm, or with --graph and --old-lm")
    return Rescorer(old, new)


def explanation_of(result: Result) -> str:
    """Return why a result is a `no_match`, with what came nearest and what was heard."""
    named = ("nearest", result.nearest), ("heard", result.heard)
    told = "; ".join(f'{name}: "{text}"' for name, text in named if text)
    return f"{result.reason} ({told})" if told else f"{result.reason}"


def _report(
    outcomes: Iterable[tuple[Recording, Iterable[Result], Path | None]], format: str
) -> None:
    """Print each result as it comes; or for a file or subtitles, each recording's at its end."""
    failed = False
    for recording, results, file in outcomes:
        kept = []
        for result in results:
            if result.status == "error":
                _log.error("error: %s", result.reason)
                failed = True
            elif result.status == "no_match" and format != "json":
                _log.warning("%s: no match: %s", result.audio, explanation_of(result))
            if file is None and format not in _SUBTITLES:
                print(_formatted(recording, result, format), end="", flush=True)
            else:
                kept.append(result)
        if format in _SUBTITLES and len(kept) > 1:
            words = [word for result in kept for word in result.words]
            text = " ".join(result.text for result in kept if result.text)
            kept = [Result("match", text, words=words, audio=kept[0].audio)]
        text = "".join(_formatted(recording, result, format) for result in kept)
        if file is None:
            print(text, end="", flush=True)
        elif any(result.status != "error" for result in kept):
            write_whole(file, text)
    if failed:
        raise Exit(1)


def _formatted(recording: Recording, result: Result, format: str) -> str:
    if format == "text" and result.nbest:
        ranked = enumerate(result.nbest, 1)
        return "".join(f"{rank}\t{one.confidence:.4f}\t{one.text}\n" for rank, one in ranked)
    named = format != "json" or recording.from_corpus
    return format_result(result, format, name=recording.utterance.id if named else None)
