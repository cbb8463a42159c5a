"""Strings of digits and letters as English speakers give them: "double five", "B as in bravo"."""

from collections.abc import Iterable, Sequence
from typing import Any

from wfst_asr.grammar.nodes import Network
from wfst_asr.grammar.numbers import NUMBER_OF

_DIGITS = ("zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TIMES = {"double": 2, "triple": 3}
_EXAMPLES = """
    alpha apple adam, bravo boy baker, charlie cat, delta david dog, echo edward, foxtrot frank,
    golf george, hotel henry, india ida, juliet john, kilo king, lima larry, mike mary,
    november nancy, oscar ocean, papa peter paul, quebec queen, romeo robert, sierra sam sugar,
    tango tom, uniform umbrella, victor, whiskey william, xray, yankee yellow, zulu zebra"""
"""For each letter its word in the NATO alphabet, which may stand alone, and other usual ones."""

_Unit = tuple[tuple[str, ...], int]
_Arc = tuple[int, int, str, float]


def digit_string(least: int, most: int | None) -> Network:
    """Return from `least` to `most` digits (None: any number), said singly, doubled or tripled."""
    units: list[_Unit] = [((digit,), 1) for digit in _DIGITS]
    units += [((word, digit), times) for word, times in _TIMES.items() for digit in _DIGITS]
    return _counted(units, least, most)


def letter_string(least: int, most: int | None) -> Network:
    """Return from `least` to `most` letters, each by its name or a word, or doubled."""
    units: list[_Unit] = [(("zed",), 1)]
    for words in map(str.split, _EXAMPLES.split(",")):
        letter = words[0][0].upper()
        units += [((letter,), 1), ((words[0],), 1)]
        units += [((letter, *link, word), 1) for link in (["as", "in"], ["for"]) for word in words]
        units += [(("double", letter), 2)] * (letter != "U")  # which is how W is said
    return _counted(units, least, most)


def _counted(units: Sequence[_Unit], least: int, most: int | None) -> Network:
    """Return runs of (words, length) units whose lengths add up to a count within the bounds.

    The states up to the largest count stand for how many characters have been said.
    """
    top = least if most is None else most
    inner: dict[tuple[int, tuple[str, ...]], int] = {}
    arcs: dict[_Arc, None] = {}
    for count in range(top + 1):
        for (*leading, last), length in units:
            if count + length <= top or most is None:
                state = count
                for end, word in enumerate(leading, 1):
                    after = inner.setdefault((count, tuple(leading[:end])), top + 1 + len(inner))
                    arcs[state, after, word, 0.0], state = None, after
                arcs[state, min(count + length, top), last, 0.0] = None
    return Network(tuple(arcs), tuple((count, 0.0) for count in range(least, top + 1)))


def read_digits(parts: Iterable[Any]) -> str:
    """Return the digits that lower-case words, or numbers already read, stand for."""
    digits, times, after_tens = "", 1, False
    for part in parts:
        if part in _TIMES:
            times, after_tens = _TIMES[part], False
            continue
        number = part if isinstance(part, int) else 0 if part == "oh" else NUMBER_OF[part]
        if number >= 100:  # "eight hundred"
            digits += str(number)[1:]
        elif after_tens and 0 < number < 10:
            digits = digits[:-1] + str(number)
        else:
            digits += str(number) * times
        times, after_tens = 1, 20 <= number < 100
    return digits


def read_letters(parts: Iterable[str]) -> str:
    """Return the capitals that lower-case letters and their words stand for."""
    letters, previous = "", ""
    for part in parts:
        if part not in ("as", "in", "for", "double") and previous not in ("in", "for"):
            letters += part[0] * (2 if previous == "double" else 1)
        previous = part
    return letters.upper()
