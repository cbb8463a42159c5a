"""The typed value of each built-in rule.

A value is computed from the rule's parts: its words, with each inner built-in rule already
replaced by its own value. So "march twenty first" arrives as ["march", 21].
"""

from collections.abc import Callable, Sequence
from typing import Any

from wfst_asr.grammar.numbers import NUMBER_OF, SCALES
from wfst_asr.grammar.spelling import read_digits, read_letters

Parts = Sequence[Any]

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_CURRENCIES = {"dollar": "USD", "buck": "USD", "euro": "EUR", "pound": "GBP", "quid": "GBP"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def typed_value(kind: str, parts: Parts) -> Any:
    """Return the value, or None if the parts are not of this kind, as after a list replaced one."""
    try:
        return TYPES[kind]([part.lower() if isinstance(part, str) else part for part in parts])
    except (ValueError, TypeError, LookupError, ArithmeticError):
        return None


def _numbers(parts: Parts) -> list[Any]:
    return [part for part in parts if isinstance(part, int | float)]


def _sign(parts: Parts) -> int:
    return -1 if parts[0] in ("minus", "negative") else 1


def _tidy(number: float) -> float:
    number = round(number, 9)
    return int(number) if number == int(number) else number


def _integer(parts: Parts) -> int:
    total = group = 0
    for part in parts:
        number = part if isinstance(part, int) else NUMBER_OF.get(part, 0)
        if 0 < group < 10 and (
            part in ("oh", "zero") or (part in NUMBER_OF and 10 <= number < 100)
        ):
            group = 100 * group + number  # "three fifty"
        elif isinstance(part, int) or number not in SCALES:
            group += number
        elif number == 100:
            group = (group or 1) * 100
        else:
            total, group = total + (group or 1) * number, 0
    return _sign(parts) * (total + group)


def _decimal(parts: Parts) -> float:
    fraction = float(f"0.{parts[-1]}") if "point" in parts else 0.5 * ("half" in parts)
    return _tidy(_sign(parts) * (sum(_numbers(parts)) + fraction))


def _phone(parts: Parts) -> str:
    if "extension" not in parts:
        return read_digits(parts)
    at = parts.index("extension")
    return f"{read_digits(parts[:at])}x{read_digits(parts[at + 1 :])}"


def _currency(parts: Parts) -> str:
    """Return VoiceXML's form: USD12.50, or 12.50 where no currency is named."""
    words = [part.removesuffix("s") for part in parts if isinstance(part, str)]
    code = next((_CURRENCIES[word] for word in words if word in _CURRENCIES), "")
    amounts = [1] * (parts[0] == "a") + _numbers(parts)
    if len(amounts) == 1 and not code and {"cent", "penny", "pence"}.intersection(words):
        amounts.insert(0, 0)
    return f"{code}{amounts[0]}.{sum(amounts[1:]):02}"


def _duration(parts: Parts) -> float:
    total = amount = unit = 0.0
    given = False
    for part in parts:
        if isinstance(part, int | float):
            amount, given = part, True
        elif part in ("half", "quarter", "quarters"):
            amount = amount + 0.5 if part == "half" else (amount or 1) / 4
            given = True
        elif part.removesuffix("s") in _SECONDS:
            unit = _SECONDS[part.removesuffix("s")]
            total, amount, given = total + unit * (amount if given else 1), 0.0, False
    return _tidy(total + amount * unit)  # what is left is the half of "an hour and a half"


def _time(parts: Parts) -> str:
    named = {"noon": 12, "midday": 12, "midnight": 0, "half": 30, "quarter": 15}
    numbers = _numbers([named.get(part, part) for part in parts])
    if {"past", "after", "to"}.intersection(parts):
        minute, hour = numbers[0] * (-1 if "to" in parts else 1), numbers[1]
    else:
        hour, minute = numbers[0], sum(numbers[1:])
    if {"a.m.", "morning"}.intersection(parts):
        hour %= 12
    elif {"night", "tonight"}.intersection(parts):
        hour = hour % 12 + 12 * (5 <= hour < 12)
    elif {"p.m.", "afternoon", "evening"}.intersection(parts):
        hour = hour % 12 + 12
    elif hour == 1 and minute < 0:  # as on a clock face, "ten to one" is 12:50
        hour = 13
    return "{:02}:{:02}".format(*divmod((60 * hour + minute) % 1440, 60))


def _date(parts: Parts) -> str:
    months = [part[:3] for part in parts if isinstance(part, str) and part[:3] in _MONTHS]
    day, *year = _numbers(parts)
    if len(year) == 2 or "hundred" in parts:
        year = [100 * year[0] + sum(year[1:])]
    return f"{year[0] if year else '-'}-{_MONTHS.index(months[0]) + 1:02}-{day:02}"


TYPES: dict[str, Callable[[Parts], Any]] = {
    "integer": _integer,
    "ordinal": _integer,
    "decimal": _decimal,
    "number": _decimal,
    "digits": read_digits,
    "letters": read_letters,
    "boolean": lambda parts: (
        parts[0] not in ("no", "nope", "nah", "false") and "wrong" not in parts
    ),
    "currency": _currency,
    "phone": _phone,
    "duration": _duration,
    "time": _time,
    "date": _date,
    "percentage": lambda parts: _numbers(parts)[0],
}
