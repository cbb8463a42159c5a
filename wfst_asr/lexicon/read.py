"""Reading lexicons: CMUdict, Sphinx, Kaldi and spreadsheet text forms, and W3C PLS."""

import csv
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import dropwhile, takewhile
from typing import TYPE_CHECKING

from wfst_asr.core.errors import AsrError, Faults, SourceError
from wfst_asr.core.files import PathArg, decode_text, read_bytes, read_text
from wfst_asr.core.language import is_english
from wfst_asr.core.phones import PhoneSet
from wfst_asr.core.resources import bundled
from wfst_asr.core.words import fold
from wfst_asr.lexicon.entries import Lexicon, Pronunciation, joined
from wfst_asr.lexicon.ipa import ipa_to_arpabet, is_arpabet, split_ipa
from wfst_asr.lexicon.stored import MAX_WORD_LENGTH, lexicon_from_text, lexicon_to_text

if TYPE_CHECKING:
    from wfst_asr.lexicon.pls import Lexeme, Saying

__all__ = ["english_lexicon", "lexicon_from_text", "lexicon_to_text", "read_lexicon"]

MAX_PHONES_IN_WORD = 250
_MAX_FAULTS = 20
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|!DOCTYPE|(\w+:)?lexicon\b)")
_COMMENT = re.compile(r"^\s*(;;;|##|//\s|sep=.$).*|(^|\s)#(\s.*|$)")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_COLUMNS = ("word|grapheme|spelling", "prob|weight", "pron|phone|ipa|transcription")
# Whole numbers above 1 are left alone, since X-SAMPA uses them as phones.
_NUMBER = re.compile(r"-?([01]|\d*[.,]\d+|\d+\.|\d+(\.\d*)?e[-+]?\d+)", re.I)
_FILLER_WORD = re.compile(r"<.*>|\[.*\]|\{.*\}|\+\+.*\+\+|!.+")
_FILLER_PHONE = re.compile(r"spn|nsn|\+.*\+", re.I)
_log = logging.getLogger(__name__)

Say = Callable[[str], Sequence[Pronunciation]]


@cache
def english_lexicon() -> Lexicon:
    """Return the bundled CMU Pronouncing Dictionary: ARPAbet, with stress digits."""
    return lexicon_from_text(read_text(bundled("lexicons") / "en-us.dict"))


def read_lexicon(
    path: PathArg, *, phones: PhoneSet | None = None, say: Say | None = None
) -> Lexicon:
    """Read a lexicon file in any of the forms that docs/lexicons.md lists.

    Args:
        phones: The model's phones. IPA is mapped onto these. Any other phone is a fault,
            except in a filler such as Kaldi's `<UNK> SPN`, which is skipped.
        say: Pronounces a word of a PLS alias that the file itself lacks. By default, an
            English file's aliases are looked up in the bundled dictionary.

    Raises:
        AsrError: With the line of each fault.
    """
    data = read_bytes(path)
    reader = _Reader(path, phones)
    if _XML.match(data):
        reader.read_pls(data, say)
    else:
        reader.read_lines(decode_text(data, path))
    return reader.finish()


def checked_lexicon(lexicon: Lexicon, *, phones: PhoneSet | None = None) -> Lexicon:
    """Return what `read_lexicon` would make of a file with these entries."""
    reader = _Reader("the lexicon", phones)
    for word, ways in lexicon.items():
        for way in ways:
            if not isinstance(way, Pronunciation):
                problem = f"the lexicon holds a {type(way).__name__} for {word!r}"
                raise AsrError(problem, "give a file, or what read_lexicon returns")
            with reader.on_line(None):
                reader.add_spelled(word, way)
    return reader.finish()


class _Reader:
    """Gathers one file's entries and faults."""

    def __init__(self, path: PathArg, phones: PhoneSet | None) -> None:
        self.path, self.phones = path, phones
        self.arpabet = phones is not None and is_arpabet(phones)
        self.entries: dict[str, list[Pronunciation]] = {}
        self.faults: list[SourceError] = []

    def read_lines(self, text: str) -> None:
        lines = [_COMMENT.sub("", line.strip(" ")) for line in text.split("\n")]
        rows = [(number, line) for number, line in enumerate(lines, 1) if line.strip().strip(",;")]
        header, separator, columns = _header(rows[:8])
        separator = separator or _separator([line for _, line in rows])
        entries = []
        for number, line in rows[header:]:
            try:
                entries.append((number, *_split(line, separator, columns)))
            except AsrError as error:
                self._fault(number, error)
        digits, numeric = self._digit_phones([fields for *_, fields in entries])
        if numeric and not columns and all(fields[0] in digits for *_, fields in entries):
            problem = "the digit that begins each entry could be a probability or a phone"
            remedy = "begin each entry with a probability that has a point, such as 1.0"
            raise SourceError(self.path, entries[0][0], problem, remedy)
        for number, word, fields in entries:
            try:
                self._read_line(word, fields, digits, 0 if columns else numeric)
            except AsrError as error:
                self._fault(number, error)

    def _digit_phones(self, lines: list[list[str]]) -> tuple[set[str], int]:
        """Return which of 0 and 1 are phones, and if any is, how many numbers begin every line."""
        digits = {digit for digit in "01" if self.phones and digit in self.phones.names}
        for fields in lines:
            if "0" in fields or "1" in fields:
                digits |= {"0", "1"} & {*dropwhile(_NUMBER.fullmatch, fields), fields[-1]}
        if not digits:
            return digits, 0
        leading = (len([*takewhile(_NUMBER.fullmatch, fields[:-1])]) for fields in lines)
        return digits, min(leading, default=0)

    def _read_line(self, word: str, fields: list[str], digits: set[str], numeric: int) -> None:
        numbers: list[float] = []
        while len(fields) > 1 and _NUMBER.fullmatch(fields[0]):
            if fields[0] in digits and len(numbers) >= numeric:
                break
            numbers.append(float(fields.pop(0).replace(",", ".")))
        probability = numbers[0] if numbers else 1.0
        pause = numbers[1] if len(numbers) > 1 else None  # Kaldi's two corrections are not used
        self.add_spelled(_VARIANT.sub("", word), Pronunciation(tuple(fields), probability, pause))

    def add_spelled(self, word: str, entry: Pronunciation) -> None:
        """Add an entry whose phones may be IPA."""
        fields, probability, pause = entry
        if not 0 < probability <= 1 or not 0 <= (pause or 0) <= 1:
            problem = f"the probabilities of {word!r} are out of range"
            raise AsrError(problem, "write numbers above 0 and at most 1")
        spelling = " ".join(fields)
        slashed = len(spelling) > 2 and spelling[0] == spelling[-1] == "/"
        if slashed or (self.arpabet and not spelling.isascii() and self._unknown(fields)):
            entry = entry._replace(phones=self._from_ipa(spelling, english=False))
        self._add(word, entry)

    def read_pls(self, data: bytes, say: Say | None) -> None:
        from wfst_asr.lexicon.pls import parse_pls

        language, lexemes = parse_pls(data, self.path)
        english = is_english(language)
        aliases: list[tuple[Lexeme, Saying]] = []
        for lexeme in lexemes:
            if not (lexeme.graphemes and lexeme.sayings):
                problem = "a <lexeme> needs a <grapheme>, and a <phoneme> or an <alias>"
                self._fault(lexeme.line, AsrError(problem, "add what is missing"))
            for saying in sorted(lexeme.sayings, key=lambda saying: not saying.preferred):
                if saying.alphabet is None:
                    aliases.append((lexeme, saying))
                    continue
                with self.on_line(saying.line):
                    entry = Pronunciation(self._phoneme(saying, english))
                    for grapheme in lexeme.graphemes:
                        self._add(grapheme, entry)
        own = {word: tuple(entries) for word, entries in self.entries.items()}
        say = say or (lambda word: english_lexicon().get(fold(word), ()) if english else ())
        for lexeme, saying in aliases:
            with self.on_line(saying.line):
                for entry in _alias(saying.text, own, say):
                    for grapheme in lexeme.graphemes:
                        self._add(grapheme, entry)

    def _phoneme(self, saying: "Saying", english: bool) -> tuple[str, ...]:
        if saying.alphabet == "ipa":
            return self._from_ipa(saying.text, english=english)
        if re.search("arpa|cmu", saying.alphabet or ""):
            return tuple(saying.text.split())
        problem = f"the alphabet {saying.alphabet!r} is not read"
        raise AsrError(problem, 'use alphabet="ipa" or alphabet="x-arpabet"')

    def _from_ipa(self, ipa: str, *, english: bool) -> tuple[str, ...]:
        if self.arpabet or (english and self.phones is None):
            return ipa_to_arpabet(ipa)
        return split_ipa(ipa, self.phones)

    def _unknown(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self.phones and self.phones.find(name) is None]

    def _add(self, word: str, entry: Pronunciation) -> None:
        if not word or not entry.phones or (len(entry.phones) == 1 and "." in entry.phones[0]):
            remedy = "write the word, then its phones with spaces between them"
            raise AsrError(f"{word[:60]!r} has no pronunciation", remedy)
        if len(entry.phones) > MAX_PHONES_IN_WORD or len(word) > MAX_WORD_LENGTH:
            problem = (
                f"{word[:60]!r} exceeds {MAX_WORD_LENGTH} letters or {MAX_PHONES_IN_WORD} phones"
            )
            raise AsrError(problem, "put each entry on a line of its own")
        if self.phones and (unknown := self._unknown(entry.phones)):
            if _FILLER_WORD.fullmatch(word) or all(map(_FILLER_PHONE.fullmatch, entry.phones)):
                return
            problem = f"the model has no phone {unknown[0][:60]!r}, used in {word[:60]!r}"
            raise AsrError(problem, f"use these, with spaces between: {_listing(self.phones)}")
        entries = self.entries.setdefault(fold(word), [])
        if all(entry.phones != other.phones for other in entries):
            entries.append(entry)

    @contextmanager
    def on_line(self, line: int | None) -> Iterator[None]:
        try:
            yield
        except AsrError as error:
            self._fault(line, error)

    def _fault(self, line: int | None, error: AsrError) -> None:
        if isinstance(error, Faults):
            raise error
        self.faults.append(SourceError(self.path, line, error.problem, error.remedy))
        if len(self.faults) == _MAX_FAULTS:
            raise Faults(self.faults) from None

    def finish(self) -> Lexicon:
        if self.faults:
            self.faults.sort(key=lambda fault: fault.line or 0)
            raise self.faults[0] if len(self.faults) == 1 else Faults(self.faults)
        if not self.entries:
            _log.warning("%s: the lexicon has no entries", self.path)
        return {word: likeliest_first(entries) for word, entries in self.entries.items()}


def _alias(text: str, own: Lexicon, say: Say) -> tuple[Pronunciation, ...]:
    words = text.split()[: MAX_PHONES_IN_WORD + 1]
    parts = [own.get(fold(word)) or say(word) for word in words]
    if missing := [word for word, part in zip(words, parts, strict=True) if not part]:
        problem = f"the alias {text[:60]!r} uses {missing[0][:60]!r}, which has no pronunciation"
        raise AsrError(problem, "add a <lexeme> for that word")
    return joined(parts)


def _separator(lines: list[str]) -> str | None:
    """Return the spreadsheet separator that ends the first word of most lines, if one does."""
    sample = [line for line in lines[:: len(lines) // 100 + 1] if "\t" not in line]
    for separator in ",;|":
        pattern = re.compile(rf'("[^"]+"|[^\s{separator}]+) ?[{separator}]')
        if sum(bool(pattern.match(line)) for line in sample) > len(sample) / 2:
            return separator
    return None


def _header(rows: list[tuple[int, str]]) -> tuple[int, str | None, list[int]]:
    """Find a row of column names: return rows to skip, the separator and the columns to read."""
    for skipped, (_, line) in enumerate(rows, 1):
        for separator in "\t,;|":
            names = [name.strip('" ').lower() for name in line.split(separator)]
            word, probability, phones = (
                [at for at, name in enumerate(names) if re.match(kind, name)][:1]
                for kind in _COLUMNS
            )
            if word and phones:
                return skipped, separator, word + probability + phones
    return 0, None, []


def _split(line: str, separator: str | None, columns: list[int]) -> tuple[str, list[str]]:
    """Return a line's word and the fields after it."""
    if separator or re.match(r'"[^"]+"\t', line):
        try:
            cells = next(csv.reader([line], delimiter=separator or "\t", skipinitialspace=True))
        except csv.Error as error:
            raise AsrError(f"cannot read this row: {error}", "check its quotes") from None
        word, *rest = ["".join(cells[at : at + 1]) for at in columns] or cells
        if len(columns) == 3 and (given := rest[0].strip()):
            if not _NUMBER.fullmatch(given):
                raise AsrError(f"{given[:40]!r} is not a probability", "write one such as 0.5")
            rest[0] = f"{given}.0" if given.isdigit() else given  # so that it is no phone
        return " ".join(word.split()), " ".join(rest).split()
    head, tab, tail = line.partition("\t")
    if tab and " " in head.strip() and not _NUMBER.fullmatch(head.split()[-1]):
        return " ".join(head.split()), tail.split()  # a phrase, such as "new york"
    word, *fields = line.split() or [""]
    return word, fields


def likeliest_first(entries: list[Pronunciation]) -> tuple[Pronunciation, ...]:
    """Sort a word's pronunciations, and scale their probabilities so that the first has 1."""
    if len(entries) == 1 and entries[0].probability == 1:
        return tuple(entries)
    ranked = sorted(entries, key=lambda entry: -entry.probability)
    top = ranked[0].probability
    return tuple(entry._replace(probability=entry.probability / top) for entry in ranked)


def _listing(phones: PhoneSet) -> str:
    return " ".join(phones.names[:1] + phones.names[2:120])
