"""`wfst-asr download`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from wfst_asr.pretrained.hub import DEFAULT_CHECKPOINT
from wfst_asr.pretrained.whisper import download


def command(
    pretrained: Annotated[
        str, Option(metavar="NAME", help="A Whisper checkpoint on Hugging Face.")
    ] = DEFAULT_CHECKPOINT,
    to: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy it here, for --pretrained FOLDER.")
    ] = None,
) -> None:
    """Fetch and check the second pass's checkpoint, and print its folder."""
    print(download(pretrained, to=to))
