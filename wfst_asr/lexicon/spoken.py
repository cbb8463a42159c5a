"""From any written word to the words that a speaker might say for it."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterable
from itertools import groupby, islice

from wfst_asr.core.language import is_english, primary_language, spell_out
from wfst_asr.core.words import fold
from wfst_asr.lexicon import english, numerals
from wfst_asr.lexicon.entries import Lexicon, Pronunciation
from wfst_asr.lexicon.read import english_lexicon

Reading = tuple[str, ...]
MAX_READINGS = 8
MAX_TOKEN_LENGTH = 200
ELIDING = ("fr", "it", "ca")
"""Languages in which an apostrophe ends a word whose vowel is dropped: l'eau."""

_WRITTEN = re.compile(r"[^\s\ufeff\u200b]+")
_RUN_ON = re.compile(r"(?<=[^\W\d_])[^\w\s]*?(?:[—―…]|--|\.\.\.)[-—―….]*(?=[\"“‘(]?\w)")
_ORDINARY = re.compile("(?=.*[aeiou])[A-Za-z][a-z]{3,}")  # most unknown words: no rule applies
_NOISE = re.compile(r"<[^<>]+>|\+\+\w+\+\+")
_ASIDE = re.compile(r"\[[^\W\d]+\]")
_KEPT = re.escape("".join(english.SYMBOLS) + "₹")
_CORE = re.compile(rf"(?:(?<![-.])[-–.](?=\.?\d)|[^\W_]|[{_KEPT}])(?:.*(?:[^\W_]|[{_KEPT}]))?")
_HUMPS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z']+")
_TYPOGRAPHY = str.maketrans("’‘ʼ`´‐‑⁄", "'''''--/", "\u00ad\u200c\u200d\u2060")
_LATIN = str.maketrans(
    {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L",
     "đ": "d", "Đ": "D", "ð": "th", "þ": "th", "Þ": "Th", "ı": "i"}
)  # fmt: skip


def split_written(text: str) -> list[tuple[str, int, int]]:
    """Return each written word with its character range, punctuation attached.

    Words end at white space, and after a dash or an ellipsis that runs two words together.
    """
    words = []
    for match in _WRITTEN.finditer(text):
        start, end = match.span()
        if not match[0].isalpha() and end - start <= MAX_TOKEN_LENGTH:
            for dash in _RUN_ON.finditer(text, start, end):
                words.append((text[start : dash.end()], start, dash.end()))
                start = dash.end()
        words.append((text[start:end], start, end))
    return words


def readings(token: str, known: Container[str], language: str = "en") -> list[Reading]:
    """Return 1 to `MAX_READINGS` ways to say a token, likeliest first, as folded words.

    `known` holds folded words that need no rule. A reading may hold words outside it, which are
    left to be guessed. Punctuation and noise marks such as <sil> have the empty reading.
    """
    word = fold(token)
    if (word in known and not word.endswith(".")) or len(token) > MAX_TOKEN_LENGTH:
        return [(word,)]
    if _ORDINARY.fullmatch(token) and not (word in english.ABBREVIATIONS or english.unit(word)):
        return [(word,)]
    if _NOISE.fullmatch(token):
        return [()]
    text = unicodedata.normalize("NFC", token).translate(_TYPOGRAPHY)
    ways = _english(text, known) if is_english(language) else _other(text, known, language)
    if _ASIDE.fullmatch(token):  # [laughter] is not said, but an editor's [the] may be
        ways = ["", *ways]
    if word in known and word not in ways:
        ways = [word] if ways == [word[:-1]] and ways[0] not in known else [*ways, word]
    return list(dict.fromkeys(tuple(way.split()) for way in ways))[:MAX_READINGS]


def is_mark(token: str) -> bool:
    """Tell whether a token is written as a mark for something other than a word: <unk>, [noise]."""
    return bool(_NOISE.fullmatch(token) or _ASIDE.fullmatch(token))


def initials(token: str, known: Container[str]) -> Reading | None:
    """Return the letters of a short word in capitals, such as LED, which may be an acronym."""
    found = re.fullmatch(r"\W*([A-Z]{2,4})\W*", token)
    return tuple(_spelled(found[1].lower(), known).split()) if found else None


def all_capitals(tokens: Collection[str]) -> bool:
    """Tell whether distinct words are simply written in capitals, rather than being acronyms."""
    upper = [token for token in tokens if token.isupper() and len(token) > 1]
    if len(upper) <= sum(
        not token.isupper() and token.lower() != token.upper() for token in tokens
    ):
        return False
    return len(upper) > 8 or any(len(token) > 4 for token in upper)


def without_accents(text: str) -> str:
    """Return text with plain letters for accented ones, ligatures and other variant forms."""
    if text.isascii():
        return text
    text = re.sub(r"(?<=\d)(?=[¼½¾⅐-⅞])", "‿", text.translate(_LATIN))
    parts = (char if char in "²³" else unicodedata.normalize("NFKD", char) for char in text)
    plain = "".join(char for char in "".join(parts) if not unicodedata.combining(char))
    return plain.translate(_TYPOGRAPHY)


def combined(parts: Iterable[list[str]]) -> list[str]:
    """Return the ways to say parts in a row, those made of earlier choices first."""
    ways = [(0, "")]
    for part in parts:
        longer = [
            (rank + at, f"{head} {tail}") for rank, head in ways for at, tail in enumerate(part)
        ]
        ways = sorted(longer, key=lambda way: way[0])[: 2 * MAX_READINGS]
    return [way.strip() for _, way in ways]


def _english(text: str, known: Container[str]) -> list[str]:
    if not text.isascii() and (bare := fold(text.strip('.,;:!?"“”()'))) in known:
        return [bare]
    text = without_accents(text)
    if (match := _CORE.search(text)) is None:
        return [""]
    core, before, after = match[0], text[: match.start()], text[match.end() :]
    word, dotted = fold(core), after.startswith(".")
    if word in english.ABBREVIATIONS and (dotted or word not in known):
        full = english.ABBREVIATIONS[word]
        return [word, *full] if word in english.ALSO_WORDS else full + [word] * (word in known)
    if re.fullmatch(r"([a-z]\.)+[a-z]", word):
        return [_spelled(word.replace(".", ""), known)]
    elided = ["'" + word] * before.endswith("'") + [word + "'"] * after.startswith("'")
    if before.endswith("'") == after.startswith("'"):  # a pair of them is quotation marks
        elided = []
    if found := [form for form in (word, *elided) if form in known]:
        return found
    if len(word) > 1 and (ways := english.unit(word)):
        return ways + [_spelled(word, known)] * word.isalpha()
    parts = []
    for piece in english.scan(core):
        if isinstance(piece, str):
            parts.append(_letters(piece, known, alone=piece == core))
        else:
            parts.append([re.sub("^a(?= m$)", _spelled("a", known), way) for way in piece])
    ways = combined(parts)
    closed = word.replace("-", "")
    if closed.isalpha() and closed in known and not all(w in known for w in ways[0].split()):
        return [closed]
    return ways


def _letters(run: str, known: Container[str], *, alone: bool) -> list[str]:
    """Read a run of letters as a word, an acronym, a Roman numeral or words written together."""
    word = fold(run)
    stem = re.sub("(?<=[A-Z])'?s$|'[sS]$", "", run)
    spelled = _spelled(fold(stem), known) + "'s" * (stem != run)
    spelled = spelled.replace(".'s", "'s")
    acronym = stem.isascii() and stem.isalpha() and stem.isupper() and len(stem) <= 5
    if word in known:
        if acronym and not alone and len(stem) <= 2:  # as in PM2.5 and A4
            return [spelled, word]
        return [word]
    if not run.isascii():
        return [word]
    if len(run) > 1 and (ways := numerals.roman(run)):
        return [*ways, spelled]
    if stem.isalpha() and len(stem) <= 6 and not re.search("[aeiouy]", stem, re.I):
        return [spelled] if acronym or len(stem) <= 4 else [word, spelled]
    if acronym:
        sayable = len(stem) > 3 and not re.search("^[^AEIOUY]{3}|[^AEIOUY]{3}$", stem)
        return [word, spelled] if sayable else [spelled, word]
    humps = _HUMPS.findall(run)
    if len(humps) > 1 and "'" not in run and not run.startswith(("Mc", "Mac")):
        return combined(_letters(hump, known, alone=False) for hump in humps)
    return [word]


def _spelled(letters: str, known: Container[str]) -> str:
    # CMUdict keeps the letter's name under "a.", apart from the article.
    return " ".join("a." if letter == "a" and "a." in known else letter for letter in letters)


def _is_letter(char: str) -> bool:
    return unicodedata.category(char)[0] in "LM"


def _other(text: str, known: Container[str], language: str) -> list[str]:
    """Read a token of another language: its words without punctuation, and CLDR's numbers."""
    text = fold(text)
    if primary_language(language) in ELIDING and re.fullmatch(r"[^\W\d_]{1,6}'", text):
        return [text]
    symbols = {char for char in text if char in english.SYMBOLS and char in known}
    inside = [at for at, c in enumerate(text) if _is_letter(c) or c.isdecimal() or c in symbols]
    if not inside:
        return [""]
    core = text[inside[0] : inside[-1] + 1]
    if core in known:
        return [core]
    parts = []
    for at, piece in enumerate(re.split(r"(\d+(?:[.,]\d+)*)", core)):
        if at % 2:
            dotted = piece == core and text[inside[-1] + 1 :].startswith(".")
            parts.append(_other_number(piece, language, dotted=dotted))
        else:
            runs = groupby(piece, lambda c: c if c in symbols else _is_letter(c) or c == "'")
            parts.extend(["".join(run).strip("'")] for is_word, run in runs if is_word)
    return combined(parts)


def _other_number(text: str, language: str, *, dotted: bool) -> list[str]:
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text):
        text = re.sub("[.,]", "", text)
    groups = re.split("[.,]", text)
    if len(groups) > 2 or len(text) > numerals.MAX_DIGITS:
        pieces = groups if max(map(len, groups)) <= numerals.MAX_DIGITS else "".join(groups)
        return combined([*spell_out(p, language)[:1]] or [p] for p in pieces)
    text = ".".join(groups)
    ways = list(spell_out(text, language)[:4])
    if text.isdecimal() and 1100 <= int(text) < 2100:
        ways = [*spell_out(text, language, "YEAR")[:1], *ways]
    elif dotted and text.isdecimal():
        ways[1:1] = spell_out(text, language, "ORDINAL")[:4]
    return ways or [text]


def looks_english(words: Iterable[str]) -> bool:
    """Tell whether running text could be English: False only if it is plainly something else.

    Of the first 5,000 words longer than three letters, English has most in the dictionary. Other
    languages have under half, although the dictionary holds many of their words as surnames.
    """
    runs = (run for word in words for run in re.findall(r"[^\W\d_]{4,}", fold(word)))
    sample, lexicon = list(islice(runs, 5000)), english_lexicon()
    return sum(word in lexicon for word in sample) >= 0.6 * len(sample) - 2


def letter_lexicon(words: Iterable[str]) -> Lexicon:
    """Return a lexicon whose phones are letters. Words with digits, or no letters, are left out."""
    spelled = {word: tuple(filter(_is_letter, word)) for word in map(fold, words)}
    return {
        word: (Pronunciation(letters),)
        for word, letters in spelled.items()
        if letters and not any(map(str.isdigit, word))
    }
