"""Where the bundled grammars, lexicons and models are, and where the cache is."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from wfst_asr.core.errors import AsrError


def bundled(folder: Literal["grammars", "lexicons", "models"]) -> Path:
    """Return one of the folders that the wheel carries inside the package."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "bundled" / folder
    return installed if installed.is_dir() else package.parent / folder


def cache_folder() -> Path:
    """Return $WFST_ASR_CACHE, or the user's cache folder; raise AsrError if there is neither."""
    if chosen := os.environ.get("WFST_ASR_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    with suppress(RuntimeError, KeyError):
        if (folder := user_cache_path("wfst-asr", appauthor=False)).is_absolute():
            return folder
    raise AsrError("there is no home folder to keep a cache in", "set WFST_ASR_CACHE to a folder")
