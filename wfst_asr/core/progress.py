"""Progress of long jobs: a bar on a terminal, a log line for each step elsewhere.

Nothing is shown unless the `wfst_asr` logger lets INFO through, as the command line makes it.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")
Block = TypeVar("Block", bound=Sized)
_LONG_AUDIO, _REPORTED = 90, 120  # seconds: before a bar appears, and between log lines
_log = logging.getLogger(__name__)


def track(items: Iterable[Item], label: str, *, total: int | None = None) -> Iterator[Item]:
    """Yield the items, showing how far the job called `label` has come."""
    if _log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
            yield from bar.track(items, total=total, description=label)
    else:
        _log.info("%s", label)
        yield from items


def track_audio(
    blocks: Iterable[Block], rate: int, name: str, seconds: Callable[[], float | None]
) -> Iterator[Block]:
    """Yield a recording's samples, with progress once it proves long. `seconds` is its length."""
    blocks, count = iter(blocks), 0
    for block in blocks:
        yield block
        if (count := count + len(block)) > _LONG_AUDIO * rate and _log.isEnabledFor(logging.INFO):
            break
    else:
        return
    total = seconds()
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), redirect_stdout=False, transient=True) as bar:
            task = bar.add_task(escape(name), total=total, completed=count // rate)
            for block in blocks:
                yield block
                bar.advance(task, len(block) / rate)
        return
    for block in blocks:
        yield block
        if (count + len(block)) // (_REPORTED * rate) > count // (_REPORTED * rate):
            whole = f" of {total / 60:.0f}" if total else ""
            _log.info("%s: %.0f%s minutes", name, (count + len(block)) / rate / 60, whole)
        count += len(block)
