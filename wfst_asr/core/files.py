"""Reading users' files within limits, and writing files whole, but never over an input."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wfst_asr.core.errors import SourceError

PathArg = str | os.PathLike[str]
MAX_TEXT_BYTES = 256 << 20
_AN_INPUT = "this is one of the inputs", "write to another place"


class _Guard:
    """The places that a command writes to, and the files that it has read, under any name."""

    def __init__(self, outputs: Iterable[PathArg], updated: Iterable[PathArg]) -> None:
        self.outputs = [Path(path).absolute() for path in outputs]
        self.updated = set(map(os.path.realpath, updated))
        self.read: set[tuple[int, int] | None] = set()

    def forbids(self, path: Path) -> bool:
        return (
            any(map(path.absolute().is_relative_to, self.outputs))
            and (identity := _identity(path)) is not None
            and identity in self.read
            and os.path.realpath(path) not in self.updated
        )


_guards: list[_Guard] = []


@contextmanager
def guarding(outputs: Iterable[PathArg], *, updated: Iterable[PathArg] = ()) -> Iterator[None]:
    """Refuse, during the block, to write over any file that has gone through `reading`.

    Args:
        outputs: The files and folders to watch. Caches and checkpoints lie elsewhere.
        updated: Files that are read in order to be written again.
    """
    _guards.append(guard := _Guard(outputs, updated))
    try:
        yield
    finally:
        _guards.remove(guard)


def _refuse_if_read(path: Path) -> None:
    if any(guard.forbids(path) for guard in _guards):
        raise SourceError(path, None, *_AN_INPUT)


def _identity(path: PathArg) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, or None for anything else."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := Path(path).stat()).st_mode):
            return status.st_dev, status.st_ino
    return None


@contextmanager
def reading(path: PathArg) -> Iterator[None]:
    """Note `path` as an input, and turn the system's refusal to read it into a SourceError."""
    for guard in _guards:
        if guard.outputs:
            guard.read.add(_identity(path))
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

    _refuse_if_read(target := Path(path))
    try:
        if target.is_dir():
            raise SourceError(path, None, "this is a folder", "name a file to write")
        # A transcript within a folder that is given as a corpus is an input too.
        folders = target.resolve().parents if target.suffix.lower() in (".txt", ".lab") else ()
        present = list(filter(os.path.exists, inputs)) if target.is_file() else []
        if any(place.samefile(i) for i in present for place in (target, *folders)):
            raise SourceError(path, None, *_AN_INPUT)
        if not _is_stream(target):
            tempfile.TemporaryFile(dir=_destination(target).parent).close()
    except OSError as error:
        problem = f"cannot write it: {error.strerror or error}"
        raise SourceError(path, None, problem, "check the path and its permissions") from error


@contextmanager
def replacing(path: PathArg, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds.

    A symbolic link is written through, and a file keeps its mode. Working files can do without
    being `durable`, which waits for the disk to survive a power cut.
    """
    _refuse_if_read(target := Path(path))
    try:
        with _copying(target) if _is_stream(target) else _renaming(target, durable) as draft:
            yield draft
    except BrokenPipeError:  # the reader has seen enough, which is no fault of the file
        raise
    except OSError as error:
        problem = f"cannot write it: {error.strerror or error}"
        raise SourceError(path, None, problem, "check the path and the free space") from error


def _is_stream(target: Path) -> bool:
    """Tell whether this is a pipe, a device, or a name such as /dev/stdout for an open file."""
    is_special = target.exists() and not (target.is_file() or target.is_dir())
    return is_special or target.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))


def _destination(target: Path) -> Path:
    """Return where any links lead, making its folder if need be."""
    real = Path(os.path.realpath(target))
    real.parent.mkdir(parents=True, exist_ok=True)
    return real


@contextmanager
def _copying(target: Path) -> Iterator[Path]:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        yield (draft := Path(folder, f"draft{target.suffix}"))
        with draft.open("rb") as source, target.open("ab") as stream:
            shutil.copyfileobj(source, stream)


@contextmanager
def _renaming(target: Path, durable: bool) -> Iterator[Path]:
    real = _destination(target)
    draft = real.parent / f".{os.urandom(6).hex()}.partial{target.suffix}"
    try:
        draft.touch(0o600 if real.exists() else 0o666)
        wanted = (real if real.exists() else draft).stat()
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        if os.name == "posix":
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, wanted.st_uid, wanted.st_gid)
        with suppress(OSError):  # some file systems have no modes
            draft.chmod(stat.S_IMODE(wanted.st_mode))
        draft.replace(real)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: PathArg, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, so that readers see the old file or all of the new one."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
