"""Finding a Whisper checkpoint's folder, and fetching it from the model hub once."""

import logging
import os
import re
import threading
from pathlib import Path
from typing import NamedTuple

from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, reading, replacing

DEFAULT_CHECKPOINT = "openai/whisper-tiny"
WEIGHTS = "model.safetensors"
FILES = "config.json", "generation_config.json", "tokenizer.json", WEIGHTS
_ANSWER_SECONDS = 4.0
_log = logging.getLogger(__name__)


class Pin(NamedTuple):
    """A checkpoint's commit on the hub, and the size and SHA-256 of its weights."""

    revision: str
    size: int
    sha256: str


PINS = {
    "openai/whisper-tiny": Pin(
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af", 151_061_672,
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
    "openai/whisper-base": Pin(
        "e37978b90ca9030d5170a5c07aadb050351a65bb", 290_403_936,
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
    ),
    "openai/whisper-small": Pin(
        "973afd24965f72e36ca33b3055d56a652f456b4d", 966_995_080,
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
    ),
}  # fmt: skip


def hub_name(source: PathArg) -> str | None:
    """Return the name on the hub that `source` stands for, or None if it is a folder.

    "tiny" and "whisper-tiny" are short for "openai/whisper-tiny".
    """
    if os.path.isdir(source):  # noqa: PTH112 (Path raises on a long name)
        return None
    if isinstance(source, str):
        if (short := f"openai/whisper-{source.removeprefix('whisper-')}") in PINS:
            return short
        parts = re.fullmatch(r"(?a)(\w[\w.-]*)/\w[\w.-]*", source)
        if parts and not os.path.lexists(parts[1]):
            return source
    remedy = "give tiny, base, small, OWNER/NAME on the hub, or a folder from `download --to`"
    raise AsrError(f"there is no pretrained checkpoint {source}", remedy)


def folder_of(name: str, *, afresh: bool = False) -> Path:
    """Return a checkpoint's folder in the hub's cache, fetching it if it is not all there."""
    if not afresh and (folder := _cached(name)):
        return folder
    from huggingface_hub import hf_hub_download

    revision = PINS[name].revision if name in PINS else None
    try:
        size = _size_on_hub(name, revision)
        _log.warning("Fetching %s (%.0f MB). Later runs use this copy.", name, size / 1e6)
        paths = [
            hf_hub_download(name, file, revision=revision, force_download=afresh) for file in FILES
        ]
    except Exception as error:  # the hub's client lets its transport's own errors through
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        remedy = "run `wfst-asr download --to FOLDER` with a network, then give --pretrained FOLDER"
        raise AsrError(f"cannot fetch {name}: {cause}", remedy) from error
    return Path(paths[0]).parent


def _cached(name: str) -> Path | None:
    """Look in the cache's documented layout, since the client takes 0.3 s to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path(HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    try:
        revision = PINS[name].revision if name in PINS else (home / "refs" / "main").read_text()
        folder = home / "snapshots" / revision
        return folder if all((folder / file).is_file() for file in FILES) else None
    except OSError:
        return None


def _size_on_hub(name: str, revision: str | None) -> int:
    """Ask in a thread, because no timeout covers a name lookup or the client's retries."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    answers: list[int | Exception] = []

    def ask() -> None:
        try:
            url = hf_hub_url(name, WEIGHTS, revision=revision)
            answers.append(get_hf_file_metadata(url, timeout=_ANSWER_SECONDS).size or 0)
        except Exception as error:
            answers.append(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_ANSWER_SECONDS)
    answer = answers[0] if answers else TimeoutError("the model hub does not answer")
    if isinstance(answer, Exception):
        raise answer
    return answer


def copy_checkpoint(folder: Path, to: PathArg) -> Path:
    """Copy the files that are needed into a folder, each whole or not at all."""
    import shutil

    for file in FILES:
        with reading(folder / file), replacing(Path(to) / file) as draft:
            shutil.copyfile(folder / file, draft)
    return Path(to)
