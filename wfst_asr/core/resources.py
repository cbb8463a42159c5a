"""Where the bundled grammars, lexicons and models are, installed or in a checkout."""

from pathlib import Path
from typing import Literal


def bundled(folder: Literal["grammars", "lexicons", "models"]) -> Path:
    """Return one of the folders that the wheel carries inside the package."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "bundled" / folder
    return installed if installed.is_dir() else package.parent / folder
