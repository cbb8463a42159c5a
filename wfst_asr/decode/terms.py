"""The rare words of a domain's text, offered in place of what Whisper proposes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz import fuzz, process

from wfst_asr.core.words import fold
from wfst_asr.decode.proposals import bare
from wfst_asr.decode.rival import common_words

MAX_TERMS = 50_000
_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_SHORTEST, _LONGEST = 3, 40  # letters
_MOST_WORDS = 3  # into which Whisper may have broken one
_ALIKE, _OFFERS = 60, 2  # the least likeness of spellings, out of 100; and how many for one place
_SOUNDS = (("ph", "f"), ("ck", "k"), ("qu", "kw"), ("x", "ks"), ("ce", "se"), ("ci", "si"),
           ("c", "k"), ("q", "k"), ("z", "s"), ("y", "i"), ("h", ""))  # fmt: skip


class Terms:
    """The commonest MAX_TERMS words of a text that are not common English, as it writes them."""

    def __init__(self, text: str) -> None:
        common, forms = common_words(), dict[str, str]()
        for word, _ in Counter(_WORD.findall(unicodedata.normalize("NFC", text))).most_common():
            if _SHORTEST <= len(word) <= _LONGEST and fold(word) not in common:
                forms.setdefault(fold(word), word)
        self._written = list(forms.values())[:MAX_TERMS]
        self._keys, self._known = list(map(_key, self._written)), set(forms)

    def offers(self, proposed: Sequence[str]) -> Iterator[tuple[str, int, int]]:
        """Yield each term that is spelt much like the proposed words first:end, with those bounds.

        A term keeps the punctuation that followed the words. The search has the last word.
        """
        plain = [bare(word) for word in proposed]
        spans = [
            (first, end)
            for first in range(len(plain))
            for end in range(first + 1, min(first + _MOST_WORDS, len(plain)) + 1)
            if end == first + 1 or not self._known.intersection(plain[first:end])
        ]
        keys = [_key("".join(plain[first:end])) for first, end in spans]
        likeness = process.cdist(
            keys, self._keys, scorer=fuzz.ratio, score_cutoff=_ALIKE, dtype=np.uint8
        )
        for (first, end), row in zip(spans, likeness, strict=True):
            alike = np.flatnonzero(row)
            ending = re.sub(r"^.*\w", "", proposed[end - 1]) if plain[end - 1] else ""
            likeliest = alike[np.argsort(-row[alike].astype(int), kind="stable")[:_OFFERS]]
            for term in (self._written[index] for index in likeliest.tolist()):
                respelt = plain[first:end] == [fold(term)] and term != plain[first]
                if respelt or plain[first] not in self._known:
                    yield term + ending, first, end


def _key(word: str) -> str:
    """Return a spelling with the commonest ways to write one sound made the same."""
    key = "".join(filter(str.isalpha, fold(word)))
    for written, sound in _SOUNDS:
        key = key.replace(written, sound)
    return re.sub(r"(.)\1+", r"\1", key)
