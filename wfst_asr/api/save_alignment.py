"""An alignment in any of its formats, which may need the recording again."""

from pathlib import Path
from typing import Literal, get_args

from wfst_asr.api.cut import Aligned, file_stem, with_utterance
from wfst_asr.audio.read import describe_audio
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, write_whole
from wfst_asr.core.result import Result
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.evaluate.formats import format_result

Format = Literal["json", "textgrid", "ctm", "srt", "vtt", "html"]
FORMATS: tuple[str, ...] = get_args(Format)
LINE_FORMATS = "json", "ctm"
"""The formats in which many recordings can share a file."""


def format_alignment(aligned: Aligned, format: str) -> str:
    """Return a result of `align`, or a pair from `align_corpus`, in one of FORMATS."""
    format = _checked(format)
    if isinstance(aligned, Result) and format != "html" and aligned.audio in (None, "-"):
        return format_result(aligned, format)
    source, result = with_utterance(aligned)
    if format == "html":
        from wfst_asr.evaluate.page import format_page

        return format_page(result, source.audio, title=source.id, span=source.span)
    name = None if isinstance(aligned, Result) else source.id
    duration = None if format in LINE_FORMATS else _duration(source)
    return format_result(result, format, name=name, duration=duration)


def save_alignment(aligned: Aligned, path: PathArg, format: str | None = None) -> None:
    """Write `format_alignment` to a file. By default its extension gives the format."""
    write_whole(path, format_alignment(aligned, format or format_of(path)))


def format_of(path: PathArg) -> str:
    """Return the format that a file's extension names."""
    return _checked(Path(path).suffix[1:])


def file_in(folder: PathArg, utterance: Utterance, format: str) -> Path:
    """Return the file, in a folder, for one utterance's alignment."""
    return Path(folder) / f"{file_stem(utterance.id)}.{format.replace('textgrid', 'TextGrid')}"


def _checked(format: str) -> str:
    if format.lower() not in FORMATS:
        problem = f"{format!r} is not a format for alignments"
        raise AsrError(problem, f"give --format, or an extension, from: {', '.join(FORMATS)}")
    return format.lower()


def _duration(source: Utterance) -> float | None:
    if not source.audio.is_file():  # a pipe cannot be read twice
        return None
    seconds = describe_audio(source.audio).seconds
    start, end = source.span or (0.0, seconds)
    return min(end, seconds) - start
