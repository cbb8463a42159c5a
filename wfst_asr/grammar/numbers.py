"""The words for exactly the numbers in a range.

In English they are a tree that grows with the number of digits. Other languages are tabled from
the Unicode CLDR's rules.
"""

from collections.abc import Sequence
from itertools import islice, product

from wfst_asr.core.errors import AsrError
from wfst_asr.core.language import is_english, spell_out
from wfst_asr.grammar.nodes import Choice, Node, Phrases, Repeat, Series, Token, choice, series

LARGEST = 999_999_999_999
LARGEST_TRANSLATED = 999_999
MAX_TABLED = 10_001
SCALES = (10**9, 10**6, 1000, 100)

_WORDS = {
    0: ("zero", "zeroth"), 1: ("one", "first"), 2: ("two", "second"), 3: ("three", "third"),
    4: ("four", "fourth"), 5: ("five", "fifth"), 6: ("six", "sixth"), 7: ("seven", "seventh"),
    8: ("eight", "eighth"), 9: ("nine", "ninth"), 10: ("ten", "tenth"),
    11: ("eleven", "eleventh"), 12: ("twelve", "twelfth"), 13: ("thirteen", "thirteenth"),
    14: ("fourteen", "fourteenth"), 15: ("fifteen", "fifteenth"), 16: ("sixteen", "sixteenth"),
    17: ("seventeen", "seventeenth"), 18: ("eighteen", "eighteenth"),
    19: ("nineteen", "nineteenth"), 20: ("twenty", "twentieth"), 30: ("thirty", "thirtieth"),
    40: ("forty", "fortieth"), 50: ("fifty", "fiftieth"), 60: ("sixty", "sixtieth"),
    70: ("seventy", "seventieth"), 80: ("eighty", "eightieth"), 90: ("ninety", "ninetieth"),
    100: ("hundred", "hundredth"), 1000: ("thousand", "thousandth"),
    10**6: ("million", "millionth"), 10**9: ("billion", "billionth"),
}  # fmt: skip
NUMBER_OF = {word: number for number, words in _WORDS.items() for word in words}


def number_range(low: int, high: int, *, ordinal: bool = False) -> Node:
    """Return the ways to say each number from `low` to `high`, both within LARGEST of zero."""
    ways = []
    if low < 0:
        sign = choice([Token("minus"), Token("negative")])
        ways.append(series([sign, number_range(max(-high, 1), -low, ordinal=ordinal)]))
    if low <= 0 <= high:
        ways.append(_word(0, ordinal))
    if high > 0:
        ways.append(_positive(max(low, 1), high, ordinal, leading=True))
    if max(low, 1100) <= min(high, 9999):  # "fifteen hundred"
        ways += _multiples(max(low, 1100), min(high, 9999), 100, ordinal, leading=False)
    if max(low, 101) <= min(high, 999) and not ordinal:
        ways += _in_pairs(max(low, 101), min(high, 999))
    return choice(ways)


def number_table(numbers: Sequence[float], language: str, *, ordinal: bool = False) -> Phrases:
    """Return the ways to say each number, with the numbers as values. Raises AsrError."""
    if len(numbers[: MAX_TABLED + 1]) > MAX_TABLED:
        problem = f"this range has more than the limit of {MAX_TABLED:,} numbers"
        raise AsrError(problem, "use a smaller range, or a larger step")
    values: dict[str, float] = {}
    for number in numbers:
        if not (ways := _ways_to_say(number, language, ordinal)):
            kind = "ordinal" if ordinal else "number"
            problem = f"the words for the {kind} {number} are not known in the language {language}"
            raise AsrError(problem, "write them in a list, each with its value")
        values |= {way: number for way in ways if way not in values}
    return Phrases(tuple(values), tuple(values.values()))


def translated_range(low: int, high: int, language: str, *, ordinal: bool = False) -> Node:
    """Return a range in another language. A wide one is thousands and then a rest, to be added."""
    wide = high - low > 2000 and max(-low, high) <= LARGEST_TRANSLATED
    if ordinal or not wide or not _counts_in_thousands(language):
        return number_table(range(low, high + 1), language, ordinal=ordinal)
    if low < 0:
        sign = Phrases((_sign(language),), ("minus",))
        negative = series([sign, translated_range(max(-high, 1), -low, language)])
        return choice([negative, *([translated_range(0, high, language)] if high >= 0 else [])])
    first, last = low // 1000 + 1, high // 1000

    def thousands(heads: range, rests: range) -> Node:
        head = number_table([1000 * count for count in heads], language)
        rest = number_table([number for number in rests if number], language)
        return series([head, Repeat(rest, 0 if 0 in rests else 1, 1)])

    lowest = range(low % 1000, 1000)
    return choice([
        thousands(range(first - 1, first), lowest) if first > 1 else number_table(lowest, language),
        thousands(range(first, last), range(1000)),
        thousands(range(last, last + 1), range(high % 1000 + 1)),
    ])  # fmt: skip


def _sign(language: str) -> str:
    return spell_out("-2", language)[0].removesuffix(spell_out("2", language)[0]).strip()


def _counts_in_thousands(language: str) -> bool:
    """Tell whether a language says a number as its sign, its thousands and its rest, in turn."""

    def said(number: int) -> str:
        return "".join(spell_out(str(number), language)[:1]).replace(" ", "")

    pairs = product((1000, 2000, 21_000, 100_000, 999_000), (1, 5, 21, 100, 101, 345))
    return (
        all(said(head) and said(head + rest) == said(head) + said(rest) for head, rest in pairs)
        and said(-2005) == _sign(language).replace(" ", "") + said(2005)
        and bool(_sign(language))
    )


def _ways_to_say(number: float, language: str, ordinal: bool) -> Sequence[str]:
    whole = int(number)
    if is_english(language) and number == whole and abs(whole) <= LARGEST:
        return _sentences(number_range(whole, whole, ordinal=ordinal))
    ways = spell_out(str(number), language, "ORDINAL" if ordinal else "CARDINAL")
    halves = [way for way in ways if way.endswith(" point five") and whole]
    return [*ways, *(way.replace("point five", "and a half") for way in halves)]


def _sentences(node: Node) -> list[str]:
    match node:
        case Token(text):
            return [text]
        case Choice(items):
            return [sentence for item in items for sentence in _sentences(item)]
        case Repeat(item):
            return ["", *_sentences(item)]
        case Series(items):
            ways = islice(product(*map(_sentences, items)), 16)
            return [" ".join(filter(None, parts)) for parts in ways]
    raise TypeError(f"{node!r} is not part of a number")


def _in_pairs(low: int, high: int) -> list[Node]:
    """Return "three fifty" and "one oh five" for numbers from 101 to 999."""
    heads: dict[tuple[int, int], list[Node]] = {}
    for head in range(low // 100, high // 100 + 1):
        rests = max(low - 100 * head, 1), min(high - 100 * head, 99)
        heads.setdefault(rests, []).append(_word(head, False))
    ways = []
    for (first, last), words in heads.items():
        endings = []
        if first <= min(last, 9):
            units = _positive(first, min(last, 9), False, leading=False)
            endings.append(series([choice([Token("oh"), Token("zero")]), units]))
        if last >= 10:
            endings.append(_positive(max(first, 10), last, False, leading=False))
        ways += [series([choice(words), choice(endings)])] if endings else []
    return ways


def _word(number: int, ordinal: bool) -> Node:
    return Token(_WORDS[number][ordinal])


def _positive(low: int, high: int, ordinal: bool, *, leading: bool) -> Node:
    """Only a `leading` number may start with "a", as in "a hundred"."""
    if high < 100:
        ways = [_word(n, ordinal) for n in range(low, high + 1) if n in _WORDS]
        for tens in range(20, 100, 10):
            units = [_word(n, ordinal) for n in range(1, 10) if low <= tens + n <= high]
            ways += [series([_word(tens, False), choice(units)])] if units else []
        return choice(ways)
    scale = next(scale for scale in SCALES if scale <= high)
    smaller = [_positive(low, scale - 1, ordinal, leading=leading)] if low < scale else []
    return choice(smaller + _multiples(max(low, scale), high, scale, ordinal, leading=leading))


def _multiples(low: int, high: int, scale: int, ordinal: bool, *, leading: bool) -> list[Node]:
    """Return "HEAD scale [REST]" for each run of heads that allow the same rests."""
    first, last = low // scale, high // scale
    if first < last and low % scale:
        cut = (first + 1) * scale
    elif first < last and (high + 1) % scale:
        cut = last * scale
    else:
        heads = [_positive(first, last, False, leading=leading)]
        heads += [Token("a")] if leading and first == 1 else []
        endings = [] if low % scale else [_word(scale, ordinal)]
        if high % scale:
            rest = _positive(max(low % scale, 1), high % scale, ordinal, leading=False)
            endings.append(series([_word(scale, False), Repeat(Token("and"), 0, 1), rest]))
        return [series([choice(heads), choice(endings)])]
    below = _multiples(low, cut - 1, scale, ordinal, leading=leading)
    return below + _multiples(cut, high, scale, ordinal, leading=leading)
