"""`wfst-asr info`."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from typer import Argument, Option

from wfst_asr.diagnostics.info import Kind, info

_LISTED = 80


def command(
    file: Annotated[
        str, Argument(help="A file, a corpus folder, or a bundled model or grammar.")
    ] = "en-us",
    kind: Annotated[Kind | None, Option(case_sensitive=False, help="If it is not clear.")] = None,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
) -> None:
    """Describe a model, graph, G2P model, FST, grammar, n-gram, lexicon, rules, audio or corpus."""
    facts = info(file, kind)
    print(json.dumps(facts, ensure_ascii=False) if format == "json" else "\n".join(_lines(facts)))


def _lines(facts: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in facts.items():
        title = f"{indent}{_plain(key).replace('_', ' ')}:"
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = {str(number): item for number, item in enumerate(value, 1)}
        if isinstance(value, dict) and value:
            yield title
            yield from _lines(value, indent + "  ")
        else:
            yield f"{title} {_plain(value) or 'none'}".replace("\n", f"\n{indent}  ")


def _plain(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        more = f" and {len(value) - _LISTED:,} more" if len(value) > _LISTED else ""
        return " ".join(map(_plain, list(value)[:_LISTED])) + more
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
    return re.sub(r"[\0-\t\v-\x1f\x7f-\x9f]", " ", text).strip()  # nothing may steer a terminal
