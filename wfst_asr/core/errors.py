"""Faults that a user can cause. The command line prints them without a traceback."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from os import PathLike
from types import ModuleType


class AsrError(Exception):
    """A fault in the user's input or surroundings, with what to do about it."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem, self.remedy = problem, remedy

    def __str__(self) -> str:
        return f"{self.problem}\n  fix: {self.remedy}" if self.remedy else self.problem


class SourceError(AsrError):
    """A fault in one file, on one line of it where `line` is not None."""

    def __init__(
        self, path: str | PathLike[str], line: int | None, problem: str, remedy: str
    ) -> None:
        super().__init__(problem, remedy)
        self.path, self.line = path, line
        self.args = (path, line, problem, remedy)  # all four, to cross process boundaries

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {super().__str__()}"


class Faults(AsrError):
    """Several faults found in one reading, so that all can be fixed at once."""

    def __init__(self, faults: Sequence[AsrError]) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = tuple(faults)
        self.args = (self.faults,)


def suggest(name: str, known: Iterable[str], otherwise: str) -> str:
    """Return a remedy that offers the known name closest to a misspelt one, if any is close."""
    from difflib import get_close_matches

    similar = get_close_matches(name, list(known), n=1)
    return f"write {similar[0]} if that was meant; otherwise {otherwise}" if similar else otherwise


def require_extra(module: str, extra: str, *, library: str = "that is named") -> ModuleType:
    """Import an optional dependency, or say which extra, or which system `library`, it lacks."""
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        remedy = f'install the {extra} extra: pip install ".[{extra}]" in the project folder'
        if isinstance(error, OSError):
            remedy = f"install the system library {library}"
        raise AsrError(f"this needs {module}, which did not load: {error}", remedy) from error
