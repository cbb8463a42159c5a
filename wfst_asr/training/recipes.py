"""Recipes: lists of stages, each a function from one model to the next, with its options.

A stage's options are its function's keyword-only parameters, and their annotations say which
values a recipe may give them.
"""

import inspect
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from wfst_asr.core.errors import AsrError, Faults, SourceError, suggest
from wfst_asr.core.files import PathArg, read_text
from wfst_asr.model.model import Model

Step = Mapping[str, Any]
"""A stage's name under "stage", and its options."""

STAGES = {
    "monophones": "monophones",
    "words": "words",
    "triphones": "triphones",
    "reestimate": "reestimate",
    "full-covariance": "reestimate",
    "semi-continuous": "reestimate",
    "discrete": "reestimate",
    "durations": "durations",
    "pronunciations": "pronunciations",
    "lda": "lda",
    "vtln": "vtln",
    "sat": "sat",
    "mmi": "mmi",
    "augment": "augment",
    "network": "network",
    "pretrained": "pretrained",
}
"""The module of `wfst_asr.training` that has each stage, as a function of the same name."""

MAX_STAGES = 100
_MAX_BYTES = 64 << 10
_FIRST = "monophones", "words"
_LEAVE_OTHER_EMISSIONS = "full-covariance", "semi-continuous", "discrete", "network"
_NEED_DIAGONAL = "full-covariance", "vtln", "sat", "mmi"
_LEAVE_DIAGONAL = *_FIRST, "triphones", "lda"
_EXAMPLE = 'write a line [[stages]] for each, followed by stage = "monophones" and its options'


@dataclass(frozen=True)
class Within:
    """The least and the greatest value of a numeric option."""

    low: float
    high: float


Count = Annotated[int, Within(1, 1_000_000)]
Share = Annotated[float, Within(0, 1)]
_USUAL_RANGE = Within(0, 1_000_000)


def stage_function(name: str) -> Callable[..., Model]:
    """Return the function `(trainer, model, **options) -> model` of a stage."""
    return getattr(import_module(f"{__package__}.{STAGES[name]}"), name.replace("-", "_"))


def check_recipe(steps: Sequence[Step], *, continuing: bool = False) -> list[Step]:
    """Return the steps with paths as text; raise an AsrError that lists all their faults.

    A recipe that is `continuing` a trained model may only add a head.
    """
    steps = [
        {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in step.items()}
        if isinstance(step, Mapping) else {"stage": step}
        for step in steps
    ]  # fmt: skip
    if faults := [
        AsrError(f"stage {index + 1} of the recipe: {problem}", remedy)
        for index, _, problem, remedy in _faults(steps, continuing)
    ]:
        raise Faults(faults)
    return list(steps)


def read_recipe(path: PathArg, *, continuing: bool = False) -> list[Step]:
    """Read a TOML recipe. Paths in it count from its folder. Faults are listed with their lines."""
    text = read_text(path, limit=_MAX_BYTES)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        remedy = 'write each option as name = value, with text in "quotes"'
        line = int(place[1]) if place else text.rstrip().count("\n") + 1
        raise SourceError(path, line, f"this is not TOML: {error}", remedy) from None
    for key in document:
        if key != "stages":
            problem = f"a recipe holds only stages, and {key!r} is outside them"
            raise SourceError(path, _line_of(text, None, key), problem, _EXAMPLE)
    steps = document.get("stages")
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        line = _line_of(text, None, "stages")
        raise SourceError(path, line, "there is no list of stages here", _EXAMPLE)
    for step in steps:
        for name, kind in _options(step.get("stage")).items():
            if kind == PathArg | None and isinstance(step.get(name), str):
                step[name] = os.fspath(Path(path).parent / step[name])
    if faults := [
        SourceError(path, _line_of(text, index, key), problem, remedy)
        for index, key, problem, remedy in _faults(steps, continuing)
    ]:
        raise Faults(faults)
    return steps


def _line_of(text: str, stage: int | None, key: str) -> int:
    """Return the line of a key within the nth stage, or else of that stage. tomllib keeps none."""
    headers = [*re.finditer(r"^[ \t]*\[\[", text, re.M)] or re.finditer("{", text)
    starts = [match.start() for match in headers]
    begin, end = (0, None) if stage is None else [*starts[stage : stage + 2], None, None][:2]
    pattern = rf"""(?:^|[{{,])[ \t\[]*["']?{re.escape(key)}["']?[ \t]*[=\].]"""
    found = re.search(pattern, text[begin:end], re.M)
    return text.count("\n", 0, (begin or 0) + (found.start() if found else 0)) + 1


def _options(stage: Any) -> dict[str, Any]:
    if not (isinstance(stage, str) and stage in STAGES):
        return {}
    parameters = inspect.signature(stage_function(stage)).parameters.values()
    return {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}


def _faults(steps: Sequence[Step], continuing: bool) -> Iterator[tuple[int, str, str, str]]:
    """Yield the index of the step, the key at fault, the problem and the remedy."""
    if not 0 < len(steps) <= MAX_STAGES:
        yield 0, "stages", f"there are {len(steps)} stages", f"give 1 to {MAX_STAGES}"
        return
    emissions = ""  # the stage that last left emissions other than diagonal Gaussians
    for index, step in enumerate(steps):
        stage = step.get("stage")
        if not (isinstance(stage, str) and stage in STAGES):
            problem = "the stage has no name" if stage is None else f"there is no stage {stage!r}"
            known = f"set stage to one of {', '.join(STAGES)}"
            yield index, "stage", problem, suggest(str(stage).lower(), STAGES, known)
            continue
        if continuing and stage != "pretrained":
            remedy = "leave out --model, or use `adapt`"
            yield index, "stage", f"{stage} cannot be applied to a trained model", remedy
        elif stage == "pretrained" and index < len(steps) - 1:
            yield index, "stage", "a head fits only the tying before it", "put pretrained last"
        elif not continuing and (stage in _FIRST) != (index == 0):
            problem = f"{stage} cannot come first" if index == 0 else f"{stage} must come first"
            yield index, "stage", problem, f"begin with {' or '.join(_FIRST)}, once"
        if (emissions == "network" and stage != "pretrained") or (
            emissions and stage in _NEED_DIAGONAL
        ):
            yield (
                index,
                "stage",
                f"{stage} cannot follow {emissions}",
                "put it earlier, or drop one",
            )
        if stage in (*_LEAVE_OTHER_EMISSIONS, *_LEAVE_DIAGONAL):
            emissions = stage if stage in _LEAVE_OTHER_EMISSIONS else ""
        yield from ((index, *fault) for fault in _option_faults(stage, step))


def _option_faults(stage: str, step: Step) -> Iterator[tuple[str, str, str]]:
    options = _options(stage)
    for name, value in step.items():
        if name == "stage":
            continue
        if name not in options:
            remedy = suggest(name.lower(), options, f"choose from {', '.join(options)}")
            yield name, f"{stage} has no option {name!r}", remedy
        elif wanted := _unmet(options[name], value):
            yield name, f"{name} cannot be {value!r:.60}", f"give {wanted}"
        elif options[name] == PathArg | None and value and not os.access(value, os.R_OK):
            yield name, f"cannot read {value}", "check the path and its permissions"


def _unmet(kind: Any, value: Any, limits: Within = _USUAL_RANGE) -> str:
    """Return what a value of this type would have to be, or nothing if `value` is one."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _unmet(parts[0], value, parts[1])
    if origin in (Union, UnionType):
        unmet = [_unmet(part, value, limits) for part in parts]
        return unmet[0] if all(unmet) else ""
    if origin is Literal:
        return "" if value in parts else "one of " + ", ".join(f'"{part}"' for part in parts)
    if origin in (Sequence, tuple, list):
        fits = isinstance(value, list | tuple) and not any(_unmet(parts[0], v) for v in value)
        return "" if fits else f"a list, each item {_unmet(parts[0], None)}"
    if kind in (int, float):
        fits = type(value) in (int, kind) and limits.low <= value <= limits.high
        span = f"from {limits.low:,} to {limits.high:,}"
        return "" if fits else f"a {'whole ' * (kind is int)}number {span}"
    if kind in (bool, NoneType):
        return "" if type(value) is kind else "true or false"
    return "" if isinstance(value, str) and "\0" not in value else 'text in "quotes"'
