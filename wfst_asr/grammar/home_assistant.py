"""Home Assistant's own sentences, from the home-assistant-intents package."""

from pathlib import Path

from wfst_asr.core.errors import AsrError, require_extra
from wfst_asr.core.language import primary_language

HOME_LISTS = ("name", "area", "floor")
"""The lists that Home Assistant fills from the home. Each is empty until it is given."""


def home_assistant_file(language: str) -> Path:
    """Return the file of a language's sentences, in hassil's format, or raise AsrError."""
    package = require_extra("home_assistant_intents", "home-assistant")
    files = {path.stem.lower(): path for path in (Path(package.__path__[0]) / "data").iterdir()}
    for tag in language.lower().replace("_", "-"), primary_language(language):
        if tag in files:
            return files[tag]
    known = ", ".join(sorted(path.stem for path in files.values()))
    raise AsrError(f"Home Assistant has no sentences in {language}", f"use one of {known}")
