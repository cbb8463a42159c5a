"""Reading users' files within limits, and writing files whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wfst_asr.core.errors import SourceError

PathArg = str | os.PathLike[str]
MAX_TEXT_BYTES = 256 << 20


@contextmanager
def reading(path: PathArg) -> Iterator[None]:
    """Turn the operating system's refusal to read `path` into a SourceError."""
    try:
        yield
    except OSError as error:
        problem = f"cannot read it: {error.strerror or error}"
        raise SourceError(path, None, problem, "check the path and its permissions") from error


def read_bytes(path: PathArg, *, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Return a file's content; raise SourceError if unreadable or longer than `limit` bytes."""
    data = bytearray()
    with reading(path), Path(path).open("rb") as file:
        while len(data) <= limit and (block := file.read(1 << 20)):
            data += block
    if len(data) > limit:
        problem = f"the file is larger than the limit of {limit / 2**20:g} MB"
        raise SourceError(path, None, problem, "check that it is the right file, or split it")
    return bytes(data)


def decode_text(data: bytes, path: PathArg) -> str:
    """Decode UTF-8, dropping a byte-order mark and turning every line ending into a newline."""
    if b"\0" in data:
        remedy = "check the order of the arguments, or save it as UTF-8"
        raise SourceError(path, None, "this is binary or UTF-16, not UTF-8 text", remedy)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SourceError(path, line, "this is not UTF-8 text", "save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathArg, *, limit: int = MAX_TEXT_BYTES) -> str:
    """Return the text of a UTF-8 file that a user wrote."""
    return decode_text(read_bytes(path, limit=limit), path)


def check_writable(path: PathArg, inputs: Iterable[PathArg]) -> None:
    """Raise SourceError now if a result could not be written here, or would spoil an input."""
    import tempfile

    target = Path(path)
    try:
        if target.is_dir():
            raise SourceError(path, None, "this is a folder", "name a file to write")
        # A transcript within a folder that is given as a corpus is an input too.
        folders = target.resolve().parents if target.suffix.lower() in (".txt", ".lab") else ()
        present = [i for i in inputs if Path(i).exists()] if target.exists() else []
        if any(place.samefile(i) for i in present for place in (target, *folders)):
            raise SourceError(path, None, "this is one of the inputs", "write to another file")
        if target.is_file() or not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        problem = f"cannot write it: {error.strerror or error}"
        raise SourceError(path, None, problem, "check the path and its permissions") from error


@contextmanager
def replacing(path: PathArg, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds.

    Working files can do without being `durable`, which waits for the disk to survive a power cut.
    """
    target = Path(path)
    draft = target.parent / f".{secrets.token_hex(6)}.partial{target.suffix}"
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            yield target  # renaming over a pipe or a device such as /dev/null would destroy it
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        problem = f"cannot write it: {error.strerror or error}"
        raise SourceError(path, None, problem, "check the path and the free space") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: PathArg, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, so that readers see the old file or all of the new one."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
