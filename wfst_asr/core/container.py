"""The one file container: safetensors arrays with a JSON manifest and a checksum."""

import json
import mmap
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, reading, replacing

FORMAT_VERSION = 1
Arrays = Mapping[str, NDArray[Any]]
_DTYPES = {
    "F16": "<f2", "F32": "<f4", "F64": "<f8", "BOOL": "?", "U8": "u1", "I8": "i1",
    "U16": "<u2", "I16": "<i2", "U32": "<u4", "I32": "<i4", "I64": "<i8",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Container:
    """A file's content. The arrays are read-only views of the memory-mapped file."""

    kind: str
    version: int
    manifest: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def checksum(manifest: str, arrays: Arrays) -> str:
    """Return a CRC-32 over a manifest and the names, types, shapes and bytes of arrays."""
    crc = zlib.crc32(manifest.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), crc)
        crc = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, crc)
    return f"{crc:08x}"


def save(path: PathArg, kind: str, manifest: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a file of this kind, whole or not at all. Equal content gives equal bytes."""
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **manifest})
    with replacing(path) as draft:
        try:
            save_file(tensors, draft, {"wfst_asr": checksum(text, tensors) + text})
        except SafetensorError as error:
            raise OSError(str(error)) from error


@contextmanager
def load(path: PathArg, kind: str | None = None) -> Iterator[Container]:
    """Open a file, of this kind if one is given, for the block to build objects from.

    Constructors check their arguments, so whatever they raise in the block for inconsistent
    content leaves it as a SourceError that calls the file damaged.
    """
    try:
        container = _map(path)
        if kind is not None and container.kind != kind:
            problem = f"this is a {container.kind} file, not a {kind} file"
            raise SourceError(path, None, problem, f"give a {kind} file here")
        yield container
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError,
            ArithmeticError, RecursionError, zlib.error) as error:  # fmt: skip
        problem = f"this is not a wfst-asr {kind + ' ' if kind else ''}file, or it is damaged"
        raise SourceError(path, None, f"{problem} ({error})", "copy or build it again") from error


def map_arrays(path: PathArg) -> tuple[dict[str, str], dict[str, NDArray[Any]]]:
    """Return the metadata of any safetensors file, and read-only views of its arrays."""
    with reading(path), Path(path).open("rb") as file:
        with safe_open(path, "numpy") as checked:  # refuses a header that does not fit the file
            metadata = checked.metadata() or {}
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    body = 8 + int.from_bytes(data[:8], "little")
    arrays = {}
    for name, entry in json.loads(data[8:body]).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            raw = np.frombuffer(data, np.uint8, end - begin, body + begin)
            arrays[name] = raw.view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
    return metadata, arrays


def _map(path: PathArg) -> Container:
    metadata, arrays = map_arrays(path)
    stamped = metadata["wfst_asr"]
    manifest = json.loads(stamped[8:])
    if (version := manifest.pop("format_version")) > FORMAT_VERSION:
        problem = f"it has format version {version}, and this release reads up to {FORMAT_VERSION}"
        raise SourceError(path, None, problem, "upgrade wfst-asr")
    if checksum(stamped[8:], arrays) != stamped[:8]:
        raise ValueError("the checksum does not match")
    return Container(manifest.pop("kind"), version, manifest, arrays)


def pack_text(text: str) -> NDArray[np.uint8]:
    """Compress text into an array, for what is too long or too seldom read for the manifest."""
    return np.frombuffer(zlib.compress(text.encode()), np.uint8)


def unpack_text(array: NDArray[np.uint8], *, limit: int = 1 << 29) -> str:
    """Undo `pack_text`; raise ValueError if the array is damaged or expands past `limit`."""
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(array.data, limit)
    except zlib.error as error:
        raise ValueError(f"packed text is damaged: {error}") from error
    if not inflater.eof:
        raise ValueError("packed text is cut short or too long")
    return data.decode()
