"""Progress of long jobs: a bar on a terminal, a log line for each step elsewhere.

Nothing is shown unless the `wfst_asr` logger lets INFO through, as the command line makes it.
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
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
