"""An alignment in any of its formats, which may need the recording again."""

from pathlib import Path
from typing import Literal, TextIO, get_args

from wfst_asr.audio.read import describe_audio
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, replacing
from wfst_asr.core.result import Result
from wfst_asr.corpus.alignment import Aligned, Alignment, with_utterance
from wfst_asr.corpus.utterance import Utterance, file_stem
from wfst_asr.evaluate.formats import format_result, json_pieces
from wfst_asr.evaluate.retime import retimed

Format = Literal["json", "textgrid", "ctm", "srt", "vtt", "html"]
FORMATS: tuple[str, ...] = get_args(Format)
LINE_FORMATS = "json", "ctm"
"""The formats in which many recordings can share a file."""


def write_alignment(
    aligned: Aligned, file: TextIO, format: str = "json", *, retime: bool = False
) -> None:
    """Write a result of `align`, or a pair from `align_corpus`, in one of FORMATS.

    With `retime`, write the subtitle file that was aligned, with nothing changed but its times.
    """
    format = _checked(format)
    name, result = (None, aligned) if isinstance(aligned, Result) else (aligned[0].id, aligned[1])
    if format == "json" and not retime:
        file.writelines(json_pieces(result, name))
    elif format == "html" and not retime:
        from wfst_asr.evaluate.page import format_page

        source = with_utterance(aligned)[0]
        file.write(format_page(result, source.audio, title=source.id))
    else:
        timed = format != "ctm" and result.audio is not None and Path(result.audio).is_file()
        duration = describe_audio(str(result.audio)).seconds if timed else None
        if retime:
            file.write(retimed(Alignment.of(result), format, duration))
        else:
            file.write(format_result(result, format, name=name, duration=duration))


def save_alignment(
    aligned: Aligned, path: PathArg, format: str | None = None, *, retime: bool = False
) -> None:
    """Write an alignment to a file, whole or not at all. By default its extension is the format."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_alignment(aligned, file, format or format_of(path), retime=retime)


def format_of(path: PathArg) -> str:
    """Return the format that a file's extension names."""
    return _checked(Path(path).suffix[1:])


class OutputFolder:
    """Names a file for each recording of a corpus. A folder of recordings is mirrored."""

    def __init__(self, folder: PathArg, corpus: PathArg, format: str) -> None:
        self._folder, self._corpus = Path(folder), Path(corpus)
        self._suffix = format.replace("textgrid", "TextGrid")
        self._taken: set[str] = set()
        listings = "corpus.tsv", "corpus.csv", "wav.scp"
        self._mirrors = self._corpus.is_dir() and not any(
            (self._corpus / name).exists() for name in listings
        )

    def file_for(self, utterance: Utterance) -> Path:
        """Return a path within the folder that no earlier call returned."""
        name = file_stem(utterance.id)
        if self._mirrors:
            name = str(utterance.audio.relative_to(self._corpus).with_suffix(""))
        while name.lower() in self._taken:
            name += "_"
        self._taken.add(name.lower())
        return self._folder / f"{name}.{self._suffix}"


def _checked(format: str) -> str:
    if format.lower() not in FORMATS:
        problem = f"{format!r} is not a format for alignments"
        raise AsrError(problem, f"give --format, or an extension, from: {', '.join(FORMATS)}")
    return format.lower()
