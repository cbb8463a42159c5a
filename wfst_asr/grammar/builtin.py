"""Built-in rules that are generated: ranges such as `<1..100>`, and those of other languages.

The others are in grammars/builtin.jsgf.
"""

import re

from wfst_asr.core.errors import AsrError
from wfst_asr.core.language import is_english
from wfst_asr.grammar.nodes import Marked, Node, Repeat
from wfst_asr.grammar.numbers import (
    LARGEST,
    LARGEST_TRANSLATED,
    number_range,
    number_table,
    translated_range,
)
from wfst_asr.grammar.spelling import digit_string, letter_string

_RANGED = (
    r"(?:(integer|ordinal|digits|letters):|(?=.*\.\.))"
    r"(-?[0-9]{1,30})(?:\.\.(-?[0-9]{1,30})(?:,([1-9][0-9]{0,11}))?|(\.\.))?"
)


def ranged_rule(name: str, language: str) -> Node | None:
    """Return the body that a name such as `1..9`, `0..100,5` or `digits:4` stands for.

    Returns None for any other name, and raises AsrError for an impossible range.
    """
    if not (parts := re.fullmatch(_RANGED, name)):
        return None
    kind, low, high = parts[1] or "integer", int(parts[2]), int(parts[3] or parts[2])
    floor, ceiling = {"integer": (-LARGEST, LARGEST), "ordinal": (0, LARGEST)}.get(kind, (1, 1000))
    if not floor <= low <= high <= ceiling:
        remedy = f"write the smaller number first, and keep both from {floor:,} to {ceiling:,}"
        raise AsrError(f"<{name}> is not a possible range", remedy)
    ordinal = kind == "ordinal"
    if kind in ("digits", "letters"):
        if parts[4]:
            raise AsrError(f"<{name}> has a step, which only numbers take", "leave it out")
        body = _string(kind, low, None if parts[5] else high, language)
    elif parts[5]:
        raise AsrError(f"<{name}> has no upper end", "write its largest number after the dots")
    elif parts[4]:
        body = number_table(range(low, high + 1, int(parts[4])), language, ordinal=ordinal)
    elif is_english(language):
        body = number_range(low, high, ordinal=ordinal)
    else:
        body = translated_range(low, high, language, ordinal=ordinal)
    return Marked(body, kind, kind)


def translated_rule(name: str, language: str) -> Node:
    """Return a built-in rule in a language other than English, or raise AsrError."""
    match name:
        case "integer":
            body = translated_range(-LARGEST_TRANSLATED, LARGEST_TRANSLATED, language)
        case "ordinal":
            body = number_table(range(1, 101), language, ordinal=True)
        case _:
            body = _string(name, 1, None, language)
    return Marked(body, name, name)


def _string(kind: str, least: int, most: int | None, language: str) -> Node:
    if is_english(language):
        return (digit_string if kind == "digits" else letter_string)(least, most)
    if kind == "digits":
        return Repeat(number_table(range(10), language), least, most)
    problem = f"the built-in rule <{kind}> exists only in English, and the language is {language}"
    raise AsrError(problem, "write a rule for it; ranges, <integer>, <ordinal> and <digits> work")


def name_from_uri(uri: str) -> str:
    """Return the rule behind `builtin:NAME`, where VoiceXML's parameters may give the range."""
    name, _, query = uri.removeprefix("builtin:").removeprefix("grammar/").partition("?")
    given = dict(pair.partition("=")[::2] for pair in re.split("[;&]", query) if pair)
    if not given or (name == "boolean" and given.keys() <= {"y", "n"}):  # these are keys to press
        return name
    if given.keys() == {"length"}:
        return f"{name}:{given['length']}"
    if given.keys() <= {"minlength", "maxlength"}:
        return f"{name}:{given.get('minlength', 1)}..{given.get('maxlength', 100)}"
    if given.keys() <= {"min", "max"}:
        return f"{name}:{given.get('min', 0)}..{given.get('max', 999_999_999)}"
    return f"{name}?{query}"
