"""The folder in which a run keeps its features and checkpoints, and whose run that is."""

import json
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, read_bytes, write_whole
from wfst_asr.corpus.utterance import Utterance

_MARKER = "wfst-asr-run.json"
_OWN_FILE = re.compile(
    r"checkpoint\.json|checkpoint-\d+\.model|network-\w{8}\.checkpoint|\.\w{12}\.partial.*"
)
_OWN_FOLDER = re.compile(r"(shard|copy)-\d+")
_SAMPLED_BYTES = 8192


def fingerprint(parts: Iterable[object]) -> str:
    """Return a short text that changes when any of the parts does."""
    return f"{zlib.crc32(repr(list(parts)).encode(errors='replace')):08x}"


def corpus_fingerprint(utterances: Iterable[Utterance]) -> str:
    """Return a `fingerprint` of texts, speakers and audio, which moving the corpus leaves alone."""
    return fingerprint(
        (u.id, u.text, u.speaker, u.part if u.channel else u.span, _sampled(u.audio))
        for u in utterances
    )


def _sampled(audio: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        if audio.is_file():
            size = audio.stat().st_size
            with audio.open("rb") as file:
                file.seek(max(0, size - _SAMPLED_BYTES) // 2)
                return size, zlib.crc32(file.read(_SAMPLED_BYTES))
    return None


@contextmanager
def workspace(
    work: PathArg | None, output: PathArg | None, identity: Mapping[str, object]
) -> Iterator[Path]:
    """Yield a work folder that holds nothing, or checkpoints of a run with the same `identity`.

    That is `work`, which is kept; or else one beside `output`, which is removed when the run
    succeeds; or else a temporary one. The system's refusals become AsrErrors.
    """
    folder = None
    try:
        if work is None and (output is None or Path(output).is_char_device()):
            with tempfile.TemporaryDirectory(
                prefix="wfst-asr-", ignore_cleanup_errors=True
            ) as name:
                yield (folder := Path(name))
            return
        folder = Path(f"{output}.work" if work is None else work).absolute()
        with _claimed(folder, dict(identity)):
            try:
                yield folder
            except (AsrError, OSError):
                if work is None and not _has_progress(folder):
                    # Once there are shards, a thread may still write one, so the marker stays.
                    (_clear if any(folder.glob("shard-*")) else _remove)(folder)
                raise
            if work is None:
                _remove(folder)
    except OSError as error:
        problem = f"cannot work in {folder or 'a temporary folder'}: {error.strerror or error}"
        raise AsrError(problem, "make room, or name another folder with --work") from error


@contextmanager
def _claimed(folder: Path, identity: dict[str, object]) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    marker, remedy = folder / _MARKER, "name another folder with --work"
    if not marker.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise AsrError(f"the work folder {folder} holds other files", remedy)
    with _locked(folder):
        earlier = {}
        with suppress(AsrError, ValueError, TypeError):
            earlier = dict(json.loads(read_bytes(marker)))
        changed = [name for name, value in identity.items() if earlier.get(name) != value]
        if changed and _has_progress(folder):
            problem = f"{folder} holds checkpoints of a run with another {changed[0]}"
            raise AsrError(problem, f"delete that folder to start again, or {remedy}")
        if changed or not (folder / "checkpoint.json").exists():
            _clear(folder)
            write_whole(marker, json.dumps(identity))
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other runs out, where the system has locks that end with their process."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            remedy = "wait for it, or name another folder with --work"
            raise AsrError(f"another run is working in {folder}", remedy) from None
        except OSError:  # some network file systems have no locks
            pass
        yield
    finally:
        os.close(handle)


def _has_progress(folder: Path) -> bool:
    return any(path.name != "checkpoint-0.model" for path in folder.glob("checkpoint-*.model"))


def _remove(folder: Path) -> None:
    _clear(folder)
    (folder / _MARKER).unlink()
    with suppress(OSError):  # the user put something there
        folder.rmdir()


def _clear(folder: Path) -> None:
    """Delete what training writes, and nothing else."""
    for path in folder.iterdir():
        if _OWN_FOLDER.fullmatch(path.name):
            shutil.rmtree(path, ignore_errors=True)
        elif _OWN_FILE.fullmatch(path.name):
            path.unlink(missing_ok=True)
