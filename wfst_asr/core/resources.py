"""Where the bundled grammars, lexicons and models are, and where the cache is."""

import os
from pathlib import Path
from typing import Literal


def bundled(folder: Literal["grammars", "lexicons", "models"]) -> Path:
    """Return one of the folders that the wheel carries inside the package."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "bundled" / folder
    return installed if installed.is_dir() else package.parent / folder


def cache_folder() -> Path:
    """Return $WFST_ASR_CACHE, or the user's cache folder."""
    if chosen := os.environ.get("WFST_ASR_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("wfst-asr", appauthor=False)
