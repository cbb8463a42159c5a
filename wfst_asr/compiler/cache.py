"""Compiled graphs, kept on disk under a hash of all that they were built from."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, reading
from wfst_asr.core.resources import bundled, cache_folder

MAX_CACHE_BYTES = 4 << 30
_HASHED_UP_TO = 64 << 20  # reading a larger file would take longer than loading its graph
_ABSENT = ""  # the digest of a file that was looked for in vain
_PACKAGES = "api", "compiler", "core", "fst", "g2p", "grammar", "interop", "lexicon", "lm", "search"
_LIBRARIES = "espeakng_loader", "hassil", "unicode_rbnf"
_log = logging.getLogger(__name__)


def cached_graph(
    files: Iterable[PathArg], identity: Any, build: Callable[[], CompiledGraph]
) -> CompiledGraph:
    """Return `build()`, or its earlier result if the files and JSON-ready identity are the same.

    Files that a grammar refers to are known only once it is read, so each entry lists them with
    their hashes, and the places where a new file would take over. A cache that is damaged or cannot
    be written only costs time.
    """
    paths = [Path(file) for file in files]
    if not all(path.is_file() for path in paths):  # a pipe can be read only once
        return build()
    known = _digests(paths)
    key = json.dumps([_release(), list(map(str, paths)), known, identity])
    name = f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.graph"
    with suppress(AsrError, OSError):
        status = (entry := cache_folder() / name).stat()
        compiled = _loaded(entry, status.st_ino, status.st_size)
        if _unchanged(compiled.sources):
            with suppress(OSError):
                entry.touch()
            return replace(compiled, sources={})
    _loaded.cache_clear()  # Windows cannot replace a file that is mapped
    compiled = build()
    try:
        entry, referred = cache_folder() / name, _sources_of(compiled)
        if _digests(paths) == known:  # not edited meanwhile
            entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace(compiled, sources=referred).save(entry)
            _evict(entry.parent)
    except (AsrError, OSError) as error:
        _log.info("The graph could not be cached, so it will be compiled again: %s", error)
    return compiled


@lru_cache(maxsize=4)
def _loaded(entry: Path, *_identity: int) -> CompiledGraph:
    """Check and parse an entry once in a process. A new entry is a new file, with another inode."""
    return CompiledGraph.load(entry)


def _sources_of(compiled: CompiledGraph) -> dict[str, str]:
    if (grammar := compiled.grammar) is None:
        return {}
    return dict.fromkeys(map(str, grammar.absent), _ABSENT) | _digests(grammar.files)


def _unchanged(sources: dict[str, str]) -> bool:
    present = {path: digest for path, digest in sources.items() if digest != _ABSENT}
    appeared = any(map(os.path.isfile, sources.keys() - present))
    return not appeared and _digests(map(Path, present)) == present


def _digests(paths: Iterable[Path]) -> dict[str, str]:
    digests = {}
    for path in paths:
        with reading(path), path.open("rb") as file:
            stat = os.fstat(file.fileno())
            if stat.st_size > _HASHED_UP_TO:  # no write can leave the change time as it was
                digest = f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            else:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            digests[str(path.resolve())] = digest
    return digests


@cache
def _release() -> list[tuple[str, int, int]]:
    """Return what changes when the compiler, its bundled data or a library that it asks does."""
    package = Path(__file__).parent.parent
    folders = [package / name for name in _PACKAGES]
    folders += [bundled("grammars"), bundled("lexicons"), bundled("models")]
    stats = [(e.name, e.stat()) for f in folders for e in os.scandir(f) if e.is_file()]
    for name in _LIBRARIES:
        with suppress(ImportError, ValueError, OSError):
            if (spec := find_spec(name)) and spec.origin:
                stats.append((name, Path(spec.origin).stat()))
    return sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)


def _evict(folder: Path) -> None:
    """Delete the least recently used graphs beyond the size limit."""
    entries = sorted(((path.stat(), path) for path in folder.glob("?" * 32 + ".graph")),
                     key=lambda entry: -entry[0].st_mtime)  # fmt: skip
    total = 0
    for index, (stat, path) in enumerate(entries):
        total += stat.st_size
        if index and total > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
