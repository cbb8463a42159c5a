"""Pronunciations for any word: from the lexicons, by rule, or by a guess."""

import logging
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.language import is_english, primary_language, require_tag
from wfst_asr.core.phones import PhoneSet, unstressed
from wfst_asr.core.resources import bundled
from wfst_asr.core.words import fold
from wfst_asr.lexicon.english import SYMBOLS
from wfst_asr.lexicon.entries import Lexicon, Pronunciation, joined
from wfst_asr.lexicon.ipa import is_arpabet, is_ipa
from wfst_asr.lexicon.neighbours import InContext, in_context
from wfst_asr.lexicon.overlay import LexiconsArg, lexicon_sources, overlay
from wfst_asr.lexicon.read import english_lexicon
from wfst_asr.lexicon.spoken import (
    MAX_TOKEN_LENGTH,
    Reading,
    initials,
    is_mark,
    letter_lexicon,
    readings,
    without_accents,
)

if TYPE_CHECKING:
    from wfst_asr.g2p.model import G2P

Origin = Literal["lexicon", "rule", "guess"]
Ways = tuple[Pronunciation, ...]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pronounced:
    """Pronunciations and their origins, by each word exactly as it was asked for.

    Attributes:
        failed: Words that cannot be said with the model's phones. They have no entry.
    """

    lexicon: dict[str, Ways]
    origins: dict[str, Origin]
    failed: list[str]

    @property
    def guessed(self) -> list[str]:
        return [word for word, origin in self.origins.items() if origin == "guess"]


class Pronouncer:
    """Says words with one model's phones. It does not change, so threads may share it.

    Args:
        base: The model's lexicon. In English, the bundled dictionary lies beneath it.
        extra: Lexicons or their files. A word's entries in a later one replace all earlier entries.
        phones: If given, no pronunciation uses any other phone.
        language: That of the words.
        model_language: That of `base` and `phones`, if it is another.
        g2p: A model from `train-g2p` or its file, to guess with. English has a bundled one.
        spelled: The phones are letters, so a word outside the lexicons is its own spelling.

    Attributes:
        foreign: Whether espeak-ng says the words, in the phones of a model of another language.
    """

    def __init__(
        self,
        base: Lexicon,
        *,
        extra: LexiconsArg = (),
        phones: PhoneSet | None = None,
        language: str = "en",
        model_language: str | None = None,
        g2p: "PathArg | G2P | None" = None,
        spelled: bool = False,
    ) -> None:
        self._phones, self._language, self._spelled = phones, language, spelled
        self._g2p = _load_g2p(g2p) if isinstance(g2p, str | PathLike) else g2p
        own = model_language or language
        native = primary_language(own) == primary_language(language)
        arpabet = not spelled and (not phones or is_arpabet(phones))
        ipa = not spelled and phones is not None and is_ipa(phones)
        self._cmu = arpabet and is_english(language)
        self._espeak = not (self._cmu or self._g2p) and (ipa or (arpabet and not native))
        self.foreign = self._espeak and not native
        layers: list[Any] = [base if is_english(language) or not is_english(own) else {}]
        if self._cmu:
            layers.append(_English())
        elif self.foreign:
            require_tag(language)
            layers.append(dict.fromkeys(SYMBOLS, ()))  # words, for which espeak-ng has the phones
        self._known: ChainMap[str, Sequence[Pronunciation]] = ChainMap(*layers)
        self._users: ChainMap[str, Sequence[Pronunciation]] = ChainMap()
        for source in lexicon_sources(extra):
            layer: Any = overlay(source, self._known, phones=phones, say=self._say)
            self._known, self._users = self._known.new_child(layer), self._users.new_child(layer)

    def in_context(self, tokens: Sequence[str]) -> Sequence[str | InContext]:
        """Return a text's written words, each with any readings that its neighbours give it."""
        return in_context(tokens) if is_english(self._language) else tokens

    def readings(self, token: str | InContext, *, acronyms: bool = False) -> list[Reading]:
        """Return the ways to say a written word, likeliest first, as words to `pronounce`.

        With `acronyms`, a short English word in capitals may also be spelled out.
        """
        if isinstance(token, InContext):
            return list(dict.fromkeys([*token.readings, *self.readings(token.text)]))
        ways = readings(token, self._known, self._language)
        if acronyms and self._cmu and (letters := initials(token, self._known)):
            word = " ".join(ways[0])
            as_letters = _sounds(joined([self._listed(letter) for letter in letters]))
            if not (
                letters in ways or word in self._users or as_letters & _sounds(self._listed(word))
            ):
                ways.append(letters)
        return ways

    def pronounce(self, words: Iterable[str]) -> Pronounced:
        """Pronounce words, guessing in one batch. One such as 1984 gets its likeliest reading."""
        asked = list(dict.fromkeys(words))
        said: dict[str, tuple[Ways, Origin]] = {}
        plans: dict[str, Reading] = {}
        for word in asked:
            if ways := self._listed(fold(word)):
                said[word] = ways, "lexicon"
            elif not is_mark(word):
                plans[word] = self.readings(word)[0]
        parts = self._parts({part for plan in plans.values() for part in plan})
        for word, plan in plans.items():
            if plan and all(part in parts for part in plan):
                guessed = any(parts[part][1] == "guess" for part in plan)
                said[word] = joined([parts[p][0] for p in plan]), "guess" if guessed else "rule"
        return Pronounced(
            {word: said[word][0] for word in asked if word in said},
            {word: said[word][1] for word in asked if word in said},
            [word for word in asked if word not in said],
        )

    def _say(self, word: str) -> Ways:
        return self.pronounce([word]).lexicon.get(word, ())

    def _listed(self, word: str) -> Ways:
        return self._sayable(self._known.get(word, ()))

    def _sayable(self, ways: Sequence[Pronunciation]) -> Ways:
        if self._phones is None:
            return tuple(ways)
        return tuple(way for way in ways if None not in map(self._phones.find, way.phones))

    def _parts(self, words: set[str]) -> dict[str, tuple[Ways, Origin]]:
        """Pronounce the plain words that readings are made of, leaving out the unsayable."""
        parts: dict[str, tuple[Ways, Origin]] = {}
        unknown = []
        for word in sorted(words):
            if ways := self._listed(word) or self._by_rule(word):
                parts[word] = ways, "rule"
            elif len(word) <= MAX_TOKEN_LENGTH:
                unknown.append(word)
        if unknown and self._espeak:
            for word, ways in self._by_espeak(unknown).items():
                if ways := self._sayable(ways):
                    parts[word] = ways, "rule" if self.foreign else "guess"
        elif unknown and (self._g2p or self._cmu):
            guesses = (self._g2p or _english_g2p()).guess(unknown)
            for word, phones in zip(unknown, guesses, strict=True):
                if phones and (ways := self._sayable([Pronunciation(phones)])):
                    parts[word] = ways, "guess"
        return parts

    def _by_espeak(self, words: list[str]) -> dict[str, Ways]:
        from wfst_asr.g2p.foreign import foreign_pronunciations

        try:
            return foreign_pronunciations(words, self._language, self._phones)
        except AsrError as error:
            if self.foreign:
                problem = f"cannot pronounce words of the language {self._language}"
                raise AsrError(f"{problem}: {error.problem}", error.remedy) from error
            _log.warning("Words outside the lexicon are not guessed: %s", error)
            return {}

    def _by_rule(self, word: str) -> Ways:
        if self._spelled:
            return self._spelling(word)
        if self._cmu and word.endswith("'s"):
            return self._sayable([_possessive(way) for way in self._listed(word[:-2])])
        return ()

    def _spelling(self, word: str) -> Ways:
        if len(word) > MAX_TOKEN_LENGTH or any(map(str.isdigit, word)):
            return ()
        if (phones := self._phones) is None:
            return tuple(letter_lexicon([word]).get(word, ()))
        plain = "".join(without_accents(c) if phones.find(c) is None else c for c in word)
        letters = tuple(letter for letter in plain if phones.find(letter) is not None)
        return (Pronunciation(letters),) if "".join(letters).strip("'") else ()


class _English:
    """The bundled dictionary as a ChainMap layer, unopened until a word falls through to it."""

    def __contains__(self, word: str) -> bool:
        return word in english_lexicon()

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        return english_lexicon()[word]


def _sounds(ways: Ways) -> set[tuple[str, ...]]:
    return {tuple(map(unstressed, way.phones)) for way in ways}


def _possessive(stem: Pronunciation) -> Pronunciation:
    last = unstressed(stem.phones[-1]).upper()
    if last in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return stem._replace(phones=(*stem.phones, "IH0", "Z"))
    return stem._replace(phones=(*stem.phones, "S" if last in ("P", "T", "K", "F", "TH") else "Z"))


def _load_g2p(path: PathArg) -> "G2P":
    from wfst_asr.g2p.model import G2P

    return G2P.load(path)


@cache
def _english_g2p() -> "G2P":
    return _load_g2p(bundled("models") / "en-us.g2p")
