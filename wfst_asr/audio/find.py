"""Finding recordings by name, without opening them or importing a decoder."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, reading

RAW_SUFFIXES = (".raw", ".pcm")
AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".opus", ".ogg", ".oga", ".mp3", ".aiff", ".aif",
                  ".aifc", ".au", ".snd", ".caf", ".w64", ".rf64", ".nist", ".wave", ".voc",
                  ".m4a", ".m4b", ".aac", ".wma", ".amr", ".ac3", ".mp2", ".ape", ".wv", ".spx",
                  ".gsm", ".mka", ".weba", ".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi",
                  ".wmv", ".flv", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv",
                  *RAW_SUFFIXES)  # fmt: skip
_MAX_NAMED = 10
_log = logging.getLogger(__name__)


def find_audio(paths: Iterable[PathArg]) -> list[str]:
    """Replace each folder by the recordings under it, sorted. Other paths stay as given.

    A warning names the files that are skipped. Raises SourceError for a folder of no recordings.
    """
    found = []
    for path in (os.fspath(path) for path in paths):
        if path == "-" or not os.path.isdir(path):  # noqa: PTH112 (Path raises on a long name)
            found.append(path)
            continue
        files = files_under(path)
        if skipped := [str(file.relative_to(path)) for file in files if not is_audio_name(file)]:
            more = f" and {len(skipped) - _MAX_NAMED} more" if skipped[_MAX_NAMED:] else ""
            named = ", ".join(skipped[:_MAX_NAMED]) + more
            _log.warning("%s: skipped what is not named as a recording: %s", path, named)
        if not (inside := list(filter(is_audio_name, files))):
            remedy = "give a folder of files such as .wav, .mp3 or .m4a, or name each file"
            raise SourceError(path, None, "there are no audio files in this folder", remedy)
        found += map(str, inside)
    return found


def is_audio_name(path: Path) -> bool:
    """Tell whether a file's extension is that of a recording."""
    return path.suffix.lower() in AUDIO_SUFFIXES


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
