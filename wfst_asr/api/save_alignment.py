"""An alignment in any of its formats, which may need the recording again."""

from pathlib import Path
from typing import Literal, TextIO, get_args

from wfst_asr.api.cut import Aligned, file_stem, with_utterance
from wfst_asr.audio.read import describe_audio
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, replacing
from wfst_asr.core.result import Result
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.evaluate.formats import format_result, json_pieces

Format = Literal["json", "textgrid", "ctm", "srt", "vtt", "html"]
FORMATS: tuple[str, ...] = get_args(Format)
LINE_FORMATS = "json", "ctm"
"""The formats in which many recordings can share a file."""


def write_alignment(aligned: Aligned, file: TextIO, format: str = "json") -> None:
    """Write a result of `align`, or a pair from `align_corpus`, in one of FORMATS."""
    format = _checked(format)
    name, result = (None, aligned) if isinstance(aligned, Result) else (aligned[0].id, aligned[1])
    if format == "json":
        file.writelines(json_pieces(result, name))
    elif format == "html":
        from wfst_asr.evaluate.page import format_page

        source = with_utterance(aligned)[0]
        file.write(format_page(result, source.audio, title=source.id, span=source.span))
    else:
        timed = format != "ctm" and result.audio is not None and Path(result.audio).is_file()
        duration = _duration(with_utterance(aligned)[0]) if timed else None
        file.write(format_result(result, format, name=name, duration=duration))


def save_alignment(aligned: Aligned, path: PathArg, format: str | None = None) -> None:
    """Write an alignment to a file, whole or not at all. By default its extension is the format."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_alignment(aligned, file, format or format_of(path))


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


def _duration(source: Utterance) -> float:
    seconds = describe_audio(source.audio).seconds
    start, end = source.span or (0.0, seconds)
    return min(end, seconds) - start
