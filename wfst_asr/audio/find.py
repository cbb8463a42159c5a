"""Finding recordings by name, without opening them or importing a decoder."""

import os
from collections.abc import Iterable
from pathlib import Path

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, reading

RAW_SUFFIXES = (".raw", ".pcm")
AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".opus", ".ogg", ".oga", ".mp3", ".aiff", ".aif",
                  ".aifc", ".au", ".snd", ".caf", ".w64", ".rf64", ".nist", ".wave", ".voc",
                  *RAW_SUFFIXES)  # fmt: skip
# These cannot be read, but a recording in a folder should be reported, not passed over.
_LISTED_SUFFIXES = (*AUDIO_SUFFIXES, ".m4a", ".aac", ".webm", ".wma", ".amr")


def find_audio(paths: Iterable[PathArg]) -> list[str]:
    """Replace each folder by the recordings under it, sorted. Other paths stay as given.

    Raises SourceError for a folder that holds no recordings.
    """
    found = []
    for path in (os.fspath(path) for path in paths):
        if path == "-" or not os.path.isdir(path):  # noqa: PTH112 (Path raises on a long name)
            found.append(path)
            continue
        inside = list(filter(is_audio_name, files_under(path)))
        if not inside:
            remedy = "give a folder of .wav, .flac, .ogg, .opus or .mp3 files, or name each file"
            raise SourceError(path, None, "there are no audio files in this folder", remedy)
        found += map(str, inside)
    return found


def is_audio_name(path: Path) -> bool:
    """Tell whether a file's extension is that of a recording."""
    return path.suffix.lower() in _LISTED_SUFFIXES


def files_under(folder: PathArg) -> list[Path]:
    """List a folder's files at any depth, sorted, leaving out hidden files and folders."""
    files: list[Path] = []
    seen, waiting = set(), [Path(folder)]
    while waiting:
        current = waiting.pop()
        with reading(current):
            if (real := current.resolve()) in seen:  # links may lead in a circle
                continue
            seen.add(real)
            with os.scandir(current) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name, reverse=True):
                    if not entry.name.startswith("."):
                        (waiting if entry.is_dir() else files).append(current / entry.name)
    return sorted(files, key=lambda file: file.parts)
