"""A user's lexicon as a layer over a model's own."""

from collections.abc import Iterator, Mapping, Sequence

from wfst_asr.core.phones import PhoneSet, unstressed
from wfst_asr.lexicon.entries import (
    Lexicon,
    LexiconArg,
    LexiconsArg,
    Pronunciation,
    lexicon_sources,
)
from wfst_asr.lexicon.read import Say, checked_lexicon, likeliest_first, read_lexicon

__all__ = ["LexiconsArg", "as_lexicon", "lexicon_sources", "overlay"]

_REDUCED = {"AH": 2, "ER": 2, "IH": 1, "IY": 1}  # how surely an English vowel is unstressed
_GUESSES = 2  # places of a new word's primary stress


def as_lexicon(
    source: LexiconArg, *, phones: PhoneSet | None = None, say: Say | None = None
) -> Lexicon:
    """Read a file, or check a lexicon as if it were one. The options are `read_lexicon`'s."""
    if isinstance(source, Mapping):
        return checked_lexicon(source, phones=phones)
    return read_lexicon(source, phones=phones, say=say)


def overlay(
    source: LexiconArg, known: Lexicon, *, phones: PhoneSet | None = None, say: Say | None = None
) -> Lexicon:
    """Return a lexicon in which every vowel has stress, if `phones` tell stresses apart.

    Stress that `source` leaves out is taken from the same word in `known`, or else is guessed.
    """
    lexicon = as_lexicon(source, phones=phones, say=say)
    if phones is None:
        return lexicon
    vowels = {unstressed(name).upper() for name in phones.names if name.endswith("1")}
    vowels -= {name.upper() for name in phones.names}
    return _Stressed(lexicon, known, frozenset(vowels)) if vowels else lexicon


class _Stressed(Mapping[str, Sequence[Pronunciation]]):
    """Gives stress to a word when it is looked up, since most of a large lexicon never is."""

    def __init__(self, lexicon: Lexicon, known: Lexicon, vowels: frozenset[str]) -> None:
        self._lexicon, self._known, self._vowels = lexicon, known, vowels

    def __getitem__(self, word: str) -> Sequence[Pronunciation]:
        ways = self._lexicon[word]
        if not any(map(self._bare, ways)):
            return ways
        known = self._known.get(word, ())
        return likeliest_first([new for way in ways for new in self._restored(way, known)])

    def __contains__(self, word: object) -> bool:
        return word in self._lexicon

    def __iter__(self) -> Iterator[str]:
        return iter(self._lexicon)

    def __len__(self) -> int:
        return len(self._lexicon)

    def _bare(self, way: Pronunciation) -> bool:
        return any(phone.upper() in self._vowels for phone in way.phones)

    def _stems(self, way: Pronunciation) -> list[str]:
        return [unstressed(phone).upper() for phone in way.phones]

    def _stresses(self, way: Pronunciation) -> list[str]:
        """Return the digit of each vowel, or "" where it has none."""
        pairs = zip(way.phones, self._stems(way), strict=True)
        return [phone[len(stem) :] for phone, stem in pairs if stem in self._vowels]

    def _restored(self, way: Pronunciation, known: Sequence[Pronunciation]) -> list[Pronunciation]:
        if not self._bare(way):
            return [way]
        stems, given = self._stems(way), self._stresses(way)
        alike = [
            other
            for other in known
            if len(theirs := self._stresses(other)) == len(given)
            and all(digit and own in ("", digit) for own, digit in zip(given, theirs, strict=True))
        ]
        if same := [other for other in alike if self._stems(other) == stems]:
            if way == Pronunciation(way.phones):  # it gives no probabilities of its own
                return same
            return [way._replace(phones=other.phones) for other in same]
        if alike:
            return [self._with_stress(way, self._stresses(alike[0]))]
        vowels = [stem for stem in stems if stem in self._vowels]
        return [self._with_stress(way, guess) for guess in _likely_stresses(vowels, given)]

    def _with_stress(self, way: Pronunciation, stresses: Sequence[str]) -> Pronunciation:
        digits = iter(stresses)
        pairs = zip(way.phones, self._stems(way), strict=True)
        marked = (stem + next(digits) if stem in self._vowels else phone for phone, stem in pairs)
        return way._replace(phones=tuple(marked))


def _likely_stresses(vowels: Sequence[str], given: Sequence[str]) -> list[list[str]]:
    """Put the primary stress on the earliest full vowels, if none of the `given` digits has it."""
    weak = [own or ("0" if v in _REDUCED else "2") for v, own in zip(vowels, given, strict=True)]
    if "1" in given:
        return [weak]
    free = [at for at, own in enumerate(given) if not own]
    places = sorted(free, key=lambda at: _REDUCED.get(vowels[at], 0))[:_GUESSES]
    return [[*weak[:at], "1", *weak[at + 1 :]] for at in places]
