"""The decorator that turns a sequential loop into a cached native kernel.

It extends numba's private cache classes, so pyproject.toml admits only a range of releases, at
both ends of which tests/core/test_jit.py passes.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from wfst_asr.core.errors import AsrError
from wfst_asr.core.resources import cache_folder

_log = logging.getLogger(__name__)


class _InOwnCache(caching.InTreeCacheLocator):
    """Keeps kernels in the project's cache folder, beside its graphs."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._cache_path = str(cache_folder() / "kernels" / self.get_suitable_cache_subpath(file))

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Any:
        with suppress(AsrError, OSError):
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            return super().from_function(function, file)
        return None


class _InOwnCacheIfHomeless(_InOwnCache):
    """Without a home folder, as in a container, what is written beside the code seldom lasts."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Any:
        home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises if there is none)
        return None if os.access(home, os.W_OK) else super().from_function(function, file)


class _Places(caching.CompileResultCacheImpl):
    """Kernels go to the first of these that can be written. The first is $NUMBA_CACHE_DIR."""

    _locator_classes = (
        caching.UserProvidedCacheLocator,
        _InOwnCacheIfHomeless,
        caching.InTreeCacheLocator,
        _InOwnCache,
    )


class _ForgivingCache(caching.FunctionCache):
    """A disk cache whose damage, or a full disk, costs a compilation and nothing more."""

    _impl_class = _Places

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba would first load all that it needs to compile, which takes a third of a second.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _Announcer(event.Listener):
    """Explains the pause, once, when a kernel has to be compiled."""

    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            _log.info("Compiling native code for this machine; later runs skip this step.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # nowhere is writable: compile on each run
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, cache on disk, and run without the GIL or bounds checks."""
    return _compile(function)


def arithmetic_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` free to reorder and vectorise arithmetic. Its inputs must be finite."""
    return _compile(function, fastmath=True)
