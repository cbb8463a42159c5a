"""English abbreviations, units, symbols, and the patterns that numbers are written in."""

import re
from collections.abc import Callable, Iterator

from wfst_asr.lexicon import numerals


def _table(text: str) -> dict[str, list[str]]:
    pairs = (entry.strip().split(" ", 1) for entry in text.split(","))
    return {key: ways.split("/") for key, ways in pairs}


ABBREVIATIONS = _table("""
    mr mister, mrs missus, dr doctor/drive, st saint/street, prof professor, jr junior, sr senior,
    mt mount, ft feet/fort/foot, ave avenue, blvd boulevard, rd road, ln lane, hwy highway,
    apt apartment, capt captain, col colonel, gen general, lt lieutenant, sgt sergeant, maj major,
    gov governor, sen senator, rep representative, rev reverend, hon honorable, esq esquire,
    co company, corp corporation, inc incorporated/ink, ltd limited, bros brothers,
    dept department, univ university, etc et cetera, vs versus, e.g for example/e g,
    i.e that is/i e, cf compare/c f, viz namely, approx approximately, misc miscellaneous,
    no number, nos numbers, vol volume, ch chapter, fig figure, pp pages, tel telephone,
    min minutes/minute/minimum, max maximum, sec seconds/second/section, hr hour, hrs hours,
    jan january, feb february, mar march, apr april, jun june, jul july, aug august,
    sep september, sept september, oct october, nov november, dec december, mon monday,
    tue tuesday, tues tuesday, wed wednesday, thu thursday, thurs thursday, fri friday,
    sat saturday, sun sunday, w/o without, tsp teaspoon/teaspoons, tbsp tablespoon/tablespoons""")
ALSO_WORDS = frozenset({"no", "fig", "max", "mar", "wed", "sat", "sun", "apt", "jan", "rep", "hon"})
"""Abbreviations that, before a full stop, are more often a word that ends a sentence."""

_UNITS = _table("""
    mm millimeter, cm centimeter, m meter, km kilometer, in inch/inches, ft foot/feet, yd yard,
    mi mile, mg milligram, g gram, kg kilogram, lb pound, lbs pound, oz ounce, ml milliliter,
    l liter, ms millisecond, s second, sec second, min minute, mins minute, h hour, hr hour,
    hrs hour, hz hertz/hertz, khz kilohertz/kilohertz, mhz megahertz/megahertz,
    ghz gigahertz/gigahertz, kb kilobyte, mb megabyte, gb gigabyte, tb terabyte, w watt,
    kw kilowatt, kwh kilowatt hour, v volt, db decibel, mph mile per hour/miles per hour,
    kph kilometer per hour/kilometers per hour, km/h kilometer per hour/kilometers per hour,
    m/s meter per second/meters per second, ° degree, °c degree celsius/degrees celsius,
    °f degree fahrenheit/degrees fahrenheit, ¢ cent, k thousand/thousand, x times/times""")

SYMBOLS = _table("""
    & and, + plus, = equals, @ at, % percent, # number/hash, $ dollars/dollar, £ pounds, € euros,
    ¥ yen, ¢ cents, ° degrees, × times/by, ÷ divided by, ± plus or minus, − minus, § section,
    © copyright, ² squared, ³ cubed, π pi""")
JOINERS = {".": ["dot", ""], "/": ["", "slash"], "_": ["", "underscore"]}
"""How punctuation is read inside a word, where any other is silent."""


def unit(text: str, *, singular: bool = False) -> list[str]:
    """Return the ways to say a unit's symbol; none if it is not one."""
    if (names := _UNITS.get(text.lower())) is None:
        return []
    one, many = names[0], names[1] if len(names) > 1 else names[0] + "s"
    ways = [one] if singular else [many, one]  # "a ten meter pole"
    return ways + ["degrees"] * text.startswith("°")


def _measure(amount: str, symbol: str) -> list[str]:
    amounts = numerals.quantity(amount)
    names = unit(symbol, singular=amount == "1")
    if symbol.isalpha() and len(symbol) <= 3:
        # A capital on its own is more often a label, as in 5G, than a unit.
        names.insert(0 if symbol in "GHLMSKXx" else len(names), " ".join(symbol.lower()))
    return [f"{way} {name}" for way in amounts[:2] for name in names]


def _slashed_date(first: str, second: str, year: str) -> list[str]:
    plain = " ".join(numerals.number(part.lstrip("0") or "0")[0] for part in (first, second, year))
    return [*numerals.date(year, first, second)[:2], *numerals.date(year, second, first)[:2], plain]


def _digit_groups(text: str) -> list[str]:
    return numerals.digit_by_digit(re.sub(r"\D", "", text))


def _version(text: str) -> list[str]:
    parts = [numerals.number(part)[0] for part in text.split(".")]
    return [" point ".join(parts), " dot ".join(parts), " ".join(parts)]


def _half_day(half: str) -> list[str]:
    return [f"{half.lower()} m"]


_AMOUNT = r"((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<!\w)\.\d+)"
_UNIT = "|".join(sorted(map(re.escape, _UNITS), key=len, reverse=True))
_RULES: tuple[tuple[str, Callable[..., list[str]]], ...] = (
    (rf"([$£€¥₹]){_AMOUNT}(?:(k|m|bn?)\b)?", numerals.money),
    (rf"{_AMOUNT}([$£€¥₹])", lambda amount, symbol: numerals.money(symbol, amount, None)),
    (r"(\d{4})-(\d\d)-(\d\d)(?!\d)", numerals.date),
    (r"(\d\d?)/(\d\d?)/(\d{4}|\d\d)(?!\d)", _slashed_date),
    (r"((?:\d-)?(?:\d{3}-){1,2}(?!\d000)\d{4})(?!\d)", _digit_groups),
    (r"([01]?\d|2[0-4]):([0-5]\d)(?!\d)", numerals.clock),
    (r"(?<=\d)([ap])\.?m\b", _half_day),
    (r"(\d+)‿(\d)/(\d\d?)", numerals.mixed),  # `without_accents` writes 2½ in this way
    (r"(\d{1,3})/(\d{1,3})(?![\d/])", numerals.fraction),
    (r"(\d+(?:\.\d+){2,})", _version),
    (r"(\d[\d,]*)(?:st|nd|rd|th)\b", numerals.ordinal),
    (r"(\d{1,3}0|\d(?='))'?s\b", numerals.plural),
    (r"(?<=\d)x(?=\d)", lambda: ["by", "times", "x"]),
    (rf"{_AMOUNT}({_UNIT})(?![^\W_])", _measure),
    (_AMOUNT, numerals.number),
    (r"(?<=\d)[-–](?=[$£€]?\d)", lambda: ["to", ""]),
    (r"^[-–](?=\.?\d)", lambda: ["minus", "negative", ""]),
    (r"(?<=\d):(?=\d)", lambda: ["", "to"]),
)


def scan(text: str) -> Iterator[str | list[str]]:
    """Cut a token into runs of letters, yielded as they are, and the phrases for all else."""
    at = 0
    rules = [(re.compile(p, re.I), read) for p, read in _RULES] if re.search(r"\d", text) else []
    while at < len(text):
        for pattern, read in rules:
            match = pattern.match(text, at)
            if match and (ways := read(*match.groups())):
                yield ways
                at = match.end()
                break
        else:
            if letters := re.match(r"[^\W\d_²³π]+(?:'[^\W\d_²³π]+)*", text[at:]):
                yield letters[0]
                at += letters.end()
                continue
            inside = text[at - 1 : at].isalnum() and text[at + 1 : at + 2].isalnum()
            yield SYMBOLS.get(text[at]) or (JOINERS.get(text[at], [""]) if inside else [""])
            at += 1
