"""The canonical text of a lexicon, which can be searched without being parsed.

Each line is `word TAB phones [TAB probability [TAB silence_after]]`, and lines are sorted by word.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby

from wfst_asr.core.errors import AsrError
from wfst_asr.lexicon.entries import Lexicon, Pronunciation

_SEARCHES_BEFORE_INDEXING = 8000  # together they cost about as much as building the index


def lexicon_to_text(lexicon: Lexicon) -> str:
    """Return the canonical text. Equal lexicons give equal text."""
    if isinstance(lexicon, _SortedLexicon):
        return lexicon.text
    return "".join(_line(word, entry) for word in sorted(lexicon) for entry in lexicon[word])


def lexicon_from_text(text: str) -> Lexicon:
    """Open canonical text in constant time. Entries are parsed when they are looked up."""
    return _SortedLexicon(text if text.endswith("\n") or not text else text + "\n")


def _line(word: str, entry: Pronunciation) -> str:
    fields = [word, " ".join(entry.phones)]
    if entry.probability != 1 or entry.silence_after is not None:
        fields.append(f"{entry.probability:.6g}")
    if entry.silence_after is not None:
        fields.append(f"{entry.silence_after:.6g}")
    return "\t".join(fields) + "\n"


def _entry(line: str) -> Pronunciation:
    try:
        _, phones, *numbers = line.split("\t")
        if not numbers and phones.strip():
            return Pronunciation(tuple(phones.split()))
        probability, *pause = map(float, numbers)
        if phones.strip() and 0 < probability <= 1 and all(0 <= p <= 1 for p in pause):
            return Pronunciation(tuple(phones.split()), probability, *pause[:1])
    except ValueError:
        pass
    raise AsrError(f"the stored lexicon is damaged at {line[:60]!r}", "copy or build it again")


def _word_of(line: str) -> str:
    return line.partition("\t")[0]


class _SortedLexicon(Mapping[str, tuple[Pronunciation, ...]]):
    """Bisects the text for a few words, and indexes it once many have been asked for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._searches = 0
        self._index: dict[str, tuple[str, ...]] | None = None

    def __getitem__(self, word: str) -> tuple[Pronunciation, ...]:
        if lines := self._lines(word):
            return tuple(map(_entry, lines))
        raise KeyError(word)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self._lines(word))

    def __iter__(self) -> Iterator[str]:
        return iter(self._indexed())

    def __len__(self) -> int:
        return len(self._indexed())

    def __bool__(self) -> bool:
        return bool(self.text)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return _SortedLexicon, (self.text,)  # worker processes need not receive the index

    def _indexed(self) -> dict[str, tuple[str, ...]]:
        if self._index is None:
            runs = groupby(self.text.split("\n")[:-1], _word_of)
            self._index = {word: tuple(lines) for word, lines in runs}
        return self._index

    def _lines(self, word: str) -> tuple[str, ...]:
        self._searches += 1
        if self._index is not None or self._searches > _SEARCHES_BEFORE_INDEXING:
            return self._indexed().get(word, ())
        text, low, high = self.text, 0, len(self.text)
        while low < high:
            start = text.rfind("\n", 0, (low + high) // 2) + 1
            end = text.find("\n", start)
            if text[start:end].partition("\t")[0] < word:
                low = end + 1
            else:
                high = start
        lines = []
        while (end := text.find("\n", low)) >= 0 and _word_of(text[low:end]) == word:
            lines.append(text[low:end])
            low = end + 1
        return tuple(lines)
