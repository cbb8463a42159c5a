"""Digits as words. Each function returns the ways to say them, likeliest first, as phrases."""

import re

from wfst_asr.core.language import spell_out

MAX_DIGITS = 15  # longer numbers are read digit by digit
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_ROMAN = re.compile("(C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})")


def _plain(number: int, purpose: str = "CARDINAL") -> str:
    return spell_out(str(number), "en", purpose)[0]


def _styles(phrase: str) -> list[str]:
    """Add "a hundred" for "one hundred", and the "and" that many speakers put after it."""
    with_and = re.sub(r"\bhundred (?!thousand|\w+illion)", "hundred and ", phrase)
    with_and = re.sub(r"(thousand|illion) (?=(\w+ty )?\w+$)(?!.*(hundred|thousand|illion))",
                      r"\1 and ", with_and)  # fmt: skip
    short = [
        re.sub(r"^one (?=hundred|thousand|\w+illion)", "a ", way) for way in (with_and, phrase)
    ]
    return list(dict.fromkeys([phrase, with_and, *short]))


def digit_by_digit(digits: str) -> list[str]:
    names = " ".join(_DIGITS[int(digit)] for digit in digits)
    return [names, names.replace("zero", "oh")] if "0" in digits else [names]


def _in_pairs(number: int) -> str:
    """Read 1905 as "nineteen oh five", and 747 as "seven forty seven"."""
    high, low = divmod(number, 100)
    return f"{_plain(high)} {'oh ' * (0 < low < 10)}{_plain(low) if low else 'hundred'}"


def quantity(text: str) -> list[str]:
    """Read an amount, such as 1,250 or 2.5, in ways that suit money and measures."""
    whole, _, part = text.replace(",", "").partition(".")
    if len(whole) > MAX_DIGITS:
        heads = digit_by_digit(whole)
    else:
        value = int(whole or 0)
        heads = _styles(_plain(value))
        if 1100 <= value < 10000 and value % 100 == 0 and value % 1000:
            heads.insert(1, _in_pairs(value))
    if not part:
        return heads
    if heads == ["zero"]:
        heads = ["zero", "", "oh"] if whole else ["", "zero"]
    ways = [f"{head} point {tail}" for head in heads[:3] for tail in digit_by_digit(part)]
    if len(part) == 2 and part[0] != "0":
        ways.append(f"{heads[0]} point {_plain(int(part))}")
    return ways + [f"{heads[0]} and a half"] * (part == "5" and bool(whole.strip("0")))


def number(text: str) -> list[str]:
    """Read a bare number, which may be an amount, a year or a code."""
    if not text.isdigit():
        return quantity(text)
    digits = digit_by_digit(text)
    if text[0] == "0" or len(text.rstrip("0")) > 6:
        return digits + (quantity(text) if len(text) <= MAX_DIGITS else [])
    value, ways = int(text), quantity(text)
    if 100 < value < 10000 and value % 1000 and (value > 1000 or value % 100):
        is_year = 1100 <= value < 2000 or 2010 <= value < 2100
        ways.insert(0 if is_year else len(ways), _in_pairs(value))
    return ways + digits * (value > 99)


def ordinal(text: str) -> list[str]:
    digits = text.replace(",", "")
    if len(digits) > MAX_DIGITS:
        return digit_by_digit(digits)
    phrase = _plain(int(digits), "ORDINAL")
    return [*_styles(phrase), re.sub(r"^one (?=\w+th$)", "", phrase)]


def plural(text: str) -> list[str]:
    """Read 1980s or 7s."""
    ways = [re.sub("y$", "ie", way) for way in number(text)[:2]]
    return [way + ("es" if way.endswith("x") else "s") for way in ways]


def fraction(above: str, below: str) -> list[str]:
    top, bottom = _plain(int(above)), int(below)
    plain = [f"{top} {_plain(bottom)}", f"{top} over {_plain(bottom)}"]
    if not 0 < int(above) < bottom:
        return plain
    names = {2: ["half"], 4: ["quarter", "fourth"]}.get(bottom) or [ordinal(below)[-1]]
    if top != "one":
        return [f"{top} {name}s" for name in names] + plain
    halves = ["and a half", "half"] * (bottom == 2)
    return [f"{one} {name}" for name in names for one in ("one", "a")] + halves + plain


def mixed(whole: str, above: str, below: str) -> list[str]:
    """Read 2½."""
    part = re.sub("^one ", "a ", fraction(above, below)[0]).replace("a eighth", "an eighth")
    return [f"{quantity(whole)[0]} and {way}" for way in (part, fraction(above, below)[0])]


def money(symbol: str, amount: str, scale: str | None) -> list[str]:
    one, many, small_one, small_many = CURRENCIES[symbol]
    if scale:
        return [f"{way} {_SCALES[scale.lower()]} {many}" for way in quantity(amount)]
    whole, _, part = amount.partition(".")
    if len(part) not in (0, 2):
        return [f"{way} {many}" for way in quantity(amount)]
    bare = quantity(whole or "0")
    large = [f"one {one}", f"a {one}"] if whole == "1" else [f"{way} {many}" for way in bare]
    if not int(part or 0):
        return [*large, f"{bare[0]} {one}", bare[0]]
    count = _plain(int(part))
    small = f"{count} {small_one if count == 'one' else small_many}"
    if bare == ["zero"]:
        return [small]
    short = f"{bare[0]} {'oh ' * (part[0] == '0')}{count}"
    return [f"{large[0]} and {small}", short, f"{large[0]} {count}", f"{large[0]} {small}"]


def clock(hours: str, minutes: str) -> list[str]:
    hour, minute = int(hours), int(minutes)
    name, twelve, following = _plain(hour), _plain(hour % 12 or 12), _plain(hour % 12 + 1)
    if minute == 0:
        return [f"{twelve} o'clock", name, f"{name} hundred", twelve]
    tail = f"{'oh ' * (minute < 10)}{_plain(minute)}"
    past = {15: f"quarter past {twelve}", 30: f"half past {twelve}", 45: f"quarter to {following}"}
    return [f"{name} {tail}", f"{twelve} {tail}", past.get(minute, f"{name} {_plain(minute)}")]


def date(year: str, month: str, day: str) -> list[str]:
    """Read a date, or return nothing if the month or the day is impossible."""
    if not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
        return []
    name, nth = MONTHS[int(month) - 1], _plain(int(day), "ORDINAL")
    days = f"{name} {nth}", f"the {nth} of {name}"
    return [f"{way} {said}" for said in number(year)[:2] for way in days]


def roman(text: str) -> list[str]:
    """Read a Roman numeral below 400, or return nothing if the text is not one."""
    if not text or not _ROMAN.fullmatch(text):
        return []
    values = [{"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}[letter] for letter in text]
    total = sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))
    return [_plain(total), f"the {_plain(total, 'ORDINAL')}"]
