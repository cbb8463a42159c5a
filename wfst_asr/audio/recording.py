"""What the decoders of audio files have in common."""

from collections.abc import Iterator
from typing import Any, Protocol

from numpy.typing import NDArray

from wfst_asr.core.errors import AsrError

BLOCK_SAMPLES = 1 << 18
COPY_AGAIN = "copy or export it again"


class Recording(Protocol):
    """An open audio file.

    Attributes:
        format: The container and the encoding.
        length: The exact number of frames, or 0 if only decoding can tell.
    """

    rate: int
    channels: int
    format: str
    length: int

    def blocks(self, first: int, end: int) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield (N, C) blocks that cover the frames from `first` up to `end`. Call it once.

        Each comes after the number of its first frame. Raises AsrError if the file is cut short.
        """


class UnknownFormat(AsrError):
    """A decoder cannot open the file, though another might."""


def truncated(found: float, stated: float) -> AsrError:
    """Return the error for a file that holds fewer seconds than its header states."""
    problem = f"the file is truncated: it holds {found:.2f} s of the {stated:.2f} s stated"
    return AsrError(problem, COPY_AGAIN)
