"""The inputs of a batch, and the files that its results go to."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from wfst_asr.audio.read import find_audio
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg
from wfst_asr.corpus.utterance import Utterance, file_stem, is_corpus_name, with_unique_ids

_TRANSCRIPTS = "txt", "srt", "vtt"
_LONGEST_STEM = 200  # bytes


class Recording(NamedTuple):
    """One input.

    Attributes:
        utterance: Its id is unique in the batch.
        source: The path as it was written, or "-".
        from_corpus: Whether a corpus gave the id.
    """

    utterance: Utterance
    source: str
    from_corpus: bool


def list_recordings(
    inputs: PathArg | Iterable[PathArg], *, same_speaker: bool = False
) -> list[Recording]:
    """List files, "-", the audio in folders, and the utterances of corpus files and Kaldi folders.

    Only corpora say who speaks, unless one person speaks in all.
    """
    found = []
    listed = [inputs] if isinstance(inputs, str | PathLike) else inputs
    for given in (fspath(path) for path in listed):
        if is_corpus_name(Path(given)) or is_file(Path(given) / "wav.scp"):
            from wfst_asr.corpus.read import read_corpus

            found += [Recording(u, str(u.audio), True) for u in read_corpus(given, need_text=False)]
        else:
            for file in find_audio([given]):
                utterance = Utterance(Path(file).stem, Path(file), None, None)
                found.append(Recording(utterance, file, False))
    one_voice: dict[str, Any] = {"speaker": "same", "session": ""} if same_speaker else {}
    utterances = with_unique_ids([recording.utterance for recording in found])
    return [
        recording._replace(utterance=replace(own, **one_voice))
        for recording, own in zip(found, utterances, strict=True)
    ]


def files_for(recordings: Sequence[Recording], folder: PathArg, extension: str) -> list[Path]:
    """Return a file in the folder for each recording, distinct even where case is ignored.

    Raises AsrError if one would replace the transcript that lies beside a recording.
    """
    if is_file(Path(folder)):
        raise SourceError(folder, None, "this is a file", "name a folder to write into")
    paths: list[Path] = []
    taken = set()
    for recording in recordings:
        stem = "stdin" if recording.source == "-" else file_stem(recording.utterance.id)
        stem = name = stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
        if name.casefold() in taken:
            name = f"{stem}~{len(paths) + 1}"
        while name.casefold() in taken:
            name += "~"
        taken.add(name.casefold())
        paths.append(path := Path(folder) / f"{name}.{extension}")
        beside = recording.utterance.audio.parent / path.name
        if extension in _TRANSCRIPTS and is_file(path) and path.resolve() == beside.resolve():
            problem = "the result would replace this transcript"
            raise SourceError(path, None, problem, "name another folder, or delete the file")
    return paths


def is_file(path: Path) -> bool:
    """As `Path.is_file`, for any name at all."""
    try:
        return path.is_file()
    except OSError:  # whoever reads it will say why
        return False
