"""The English words for exactly the numbers in a range, as a tree that grows with their digits."""

from wfst_asr.grammar.nodes import Node, Repeat, Token, choice, series

LARGEST = 999_999_999_999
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
    if max(low, 1100) <= min(high, 1999):  # "fifteen hundred"
        ways += _multiples(max(low, 1100), min(high, 1999), 100, ordinal, leading=False)
    return choice(ways)


def digit_string(least: int, most: int | None) -> Node:
    """Return from `least` to `most` digits, said one by one."""
    return Repeat(choice([Token("oh"), *(_word(n, False) for n in range(10))]), least, most)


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
