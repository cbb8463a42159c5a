"""The canonical text of a lexicon, which can be searched without being parsed.

Each line is `word TAB phones [TAB probability [TAB silence_after]]`, and lines are sorted by word.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property

from wfst_asr.core.errors import AsrError
from wfst_asr.lexicon.entries import Lexicon, Pronunciation

MAX_WORD_LENGTH = 1000
_PAGE = 1024  # characters


def lexicon_to_text(lexicon: Lexicon) -> str:
    """Return the canonical text. Equal lexicons give equal text."""
    if isinstance(lexicon, _SortedLexicon):
        return lexicon.text
    words = sorted(lexicon, key=lambda word: word + "\t")
    return "".join(_line(word, entry) for word in words for entry in lexicon[word])


def lexicon_from_text(text: str) -> Lexicon:
    """Open canonical text. Entries are parsed when they are looked up."""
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


class _SortedLexicon(Mapping[str, tuple[Pronunciation, ...]]):
    """Finds a word as one does in print: by the pages' first words, then along one page."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._body = body = "\n" + text
        self._pages = [body.rfind("\n", 0, at + 1) for at in range(0, len(text), _PAGE)]
        self._heads = [
            body[at : body.find("\t", at, at + MAX_WORD_LENGTH + 2) + 1] for at in self._pages
        ]
        self._pages.append(len(text))

    def __getitem__(self, word: str) -> tuple[Pronunciation, ...]:
        key, entries = f"\n{word}\t", []
        if (at := self._find(key)) < 0:
            raise KeyError(word)
        while self._body.startswith(key, at):
            start, at = at + 1, self._body.find("\n", at + 1)
            entries.append(_entry(self._body[start:at]))
        return tuple(entries)

    def __contains__(self, word: object) -> bool:
        return self._find(f"\n{word}\t") >= 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._words)

    def __len__(self) -> int:
        return len(self._words)

    def __bool__(self) -> bool:
        return bool(self.text)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return _SortedLexicon, (self.text,)

    def _find(self, key: str) -> int:
        page = bisect_left(self._heads, key)
        return self._body.find(key, self._pages[max(page - 1, 0)], self._pages[page] + len(key))

    @cached_property
    def _words(self) -> list[str]:
        return list(dict.fromkeys(line.partition("\t")[0] for line in self.text.split("\n")[:-1]))
