"""English readings that depend on the word before or after: `3 March`, `$5 million`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wfst_asr.lexicon import numerals

_SCALE = r"(thousand|million|billion|trillion)\W*"
_MONEY = rf"[(\"“]?([{''.join(numerals.CURRENCIES)}])(\d{{1,3}}(?:\.\d{{1,3}})?)"
_DAY = r"[(\"“]?(0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?"


class InContext(NamedTuple):
    """A written word, with readings that its neighbours add to its own."""

    text: str
    readings: tuple[tuple[str, ...], ...]

    def __str__(self) -> str:
        return self.text


def in_context(tokens: Sequence[str]) -> list[str | InContext]:
    """Return each of a text's written words as it is, or with the readings that it has there."""
    keys: list[str | InContext] = list(tokens)
    for at, token in enumerate(tokens):
        if not token.isalpha():
            for place, phrases in _added(tokens, at):
                keys[place] = InContext(tokens[place], tuple(tuple(p.split()) for p in phrases))
    return keys


def _added(tokens: Sequence[str], at: int) -> Iterator[tuple[int, list[str]]]:
    before, after = tokens[at - 1] if at else "", "".join(tokens[at + 1 : at + 2])
    if (money := re.fullmatch(_MONEY, tokens[at])) and (scale := re.fullmatch(_SCALE, after, re.I)):
        one, many = numerals.CURRENCIES[money[1]][:2]
        yield at, [*numerals.quantity(money[2]), *["a"] * (money[2] == "1")]
        yield at + 1, [f"{scale[1].lower()} {name}" for name in (many, one)]
    elif (day := re.fullmatch(_DAY, tokens[at])) and _is_month(after.rstrip('.,;:!?)"”')):
        nth = numerals.ordinal(day[1])[0]
        yield at, [f"the {nth} of", f"{nth} of", f"the {nth}", nth]
    elif (day := re.fullmatch(rf"{_DAY}\W*", tokens[at])) and _is_month(before.removesuffix(".")):
        nth = numerals.ordinal(day[1])[0]
        yield at, [nth, f"the {nth}"]


def _is_month(word: str) -> bool:
    return len(word) > 2 and any(month.startswith(word.lower()) for month in numerals.MONTHS)
