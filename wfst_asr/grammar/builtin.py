"""Built-in rules that take a range, such as `<1..100>`. The others are in grammars/builtin.jsgf."""

import re

from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.nodes import Marked, Node
from wfst_asr.grammar.numbers import LARGEST, digit_string, number_range

_RANGED = r"(?:(integer|ordinal|digits):|(?=.*\.\.))(-?[0-9]{1,30})(?:\.\.(-?[0-9]{1,30}))?"


def ranged_rule(name: str) -> Node | None:
    """Return the body that a name such as `1..9`, `ordinal:1..31` or `digits:4` stands for.

    Returns None for any other name, and raises AsrError for an impossible range.
    """
    if not (parts := re.fullmatch(_RANGED, name)):
        return None
    kind, low, high = parts[1] or "integer", int(parts[2]), int(parts[3] or parts[2])
    floor, ceiling = {"integer": (-LARGEST, LARGEST), "ordinal": (0, LARGEST)}.get(kind, (1, 1000))
    if not floor <= low <= high <= ceiling:
        remedy = f"write the smaller number first, and keep both from {floor:,} to {ceiling:,}"
        raise AsrError(f"<{name}> is not a possible range", remedy)
    if kind == "digits":
        return Marked(digit_string(low, high), kind, kind)
    return Marked(number_range(low, high, ordinal=kind == "ordinal"), kind, kind)


def name_from_uri(uri: str) -> str:
    """Return the rule behind `builtin:NAME`, where VoiceXML's parameters may give the range."""
    name, _, query = uri.removeprefix("builtin:").removeprefix("grammar/").partition("?")
    given = dict(pair.partition("=")[::2] for pair in re.split("[;&]", query) if pair)
    if not given:
        return name
    if given.keys() == {"length"}:
        return f"{name}:{given['length']}"
    if given.keys() <= {"minlength", "maxlength"}:
        return f"{name}:{given.get('minlength', 1)}..{given.get('maxlength', 100)}"
    if given.keys() <= {"min", "max"}:
        return f"{name}:{given.get('min', 0)}..{given.get('max', 999_999_999)}"
    return f"{name}?{query}"
