"""The decorator that turns a sequential loop into a cached native kernel."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_log = logging.getLogger(__name__)


class _ForgivingCache(FunctionCache):
    """A disk cache whose damage, or a full disk, costs a compilation and nothing more."""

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
