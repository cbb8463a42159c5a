"""What a path through a grammar means: its rule, tags and slots. No tag is ever executed."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from wfst_asr.core.words import GARBAGE
from wfst_asr.grammar.expand import Label, Mark
from wfst_asr.grammar.nodes import TAG_KINDS, Ngram, Wildcard
from wfst_asr.grammar.values import TYPES, typed_value

_LONGEST_TAG = 2000
_NAME = r"[^\W\d][\w.-]*"
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_STATEMENT = rf"(?:{_QUOTED}|[^;\n])+"
_NUMBER = r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?"


@dataclass(eq=False)
class Parse:
    """One reading of a sentence. Word ranges exclude their end.

    Attributes:
        rule: The active rule that matched.
        tags: Every tag on the path, verbatim, in the order in which their items end.
        slots: Values that JSON can hold. A slot filled twice keeps the later value.
        tokens: (written text, first word, end word) of each spoken token; GARBAGE for a wildcard.
        slot_spans: The (first, end) words behind each slot.
        wildcard_slots: The slots whose words include a wildcard's.
    """

    rule: str = ""
    tags: list[str] = field(default_factory=list)
    slots: dict[str, Any] = field(default_factory=dict)
    tokens: list[tuple[str, int, int]] = field(default_factory=list)
    slot_spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    wildcard_slots: set[str] = field(default_factory=set)


class Assignment(NamedTuple):
    """One effect of a tag, on `slot` or, where that is "", on the value of its SRGS rule.

    `source` is "item" for the item before the tag, "constant" for `value` itself, or "rule" or
    "slot" for the latest one named `value`.
    """

    slot: str
    source: str
    value: Any = None


@lru_cache(maxsize=4096)
def assignments(tag: str) -> tuple[Assignment, ...]:
    """Return what a tag stores; nothing if any part of it is more than a simple assignment."""
    if len(tag) > _LONGEST_TAG:
        return ()
    if re.fullmatch(_NAME, tag.strip()):
        return (Assignment(tag.strip(), "item"),)
    found = [_assignment(part.strip()) for part in re.findall(_STATEMENT, tag) if part.strip()]
    return tuple(filter(None, found)) if all(found) else ()


def _assignment(statement: str) -> Assignment | None:
    if not (parts := re.fullmatch(rf"(\$|\$\.{_NAME}|{_NAME})\s*=(?!=)\s*(.+)", statement)):
        return None
    target, text = parts.groups()
    script = target.partition(".")[0] in ("out", "$")
    slot = target.partition(".")[2] if script else target
    if re.fullmatch(_QUOTED, text):
        return Assignment(slot, "constant", re.sub(r"\\(.)", r"\1", text[1:-1]))
    if number := re.fullmatch(_NUMBER, text):
        return Assignment(slot, "constant", float(text) if number[1] else int(text))
    if text in ("true", "false"):
        return Assignment(slot, "constant", text == "true")
    if not script:
        return Assignment(slot, "constant", text)
    if rule := re.fullmatch(r"rules\.(?:latest\(\)|(\w+))(?:\.(\w+))?", text):
        return Assignment(slot, "slot", rule[2]) if rule[2] else Assignment(slot, "rule", rule[1])
    return None


class _Place(NamedTuple):
    """How many steps, words, written texts and parts of typed values lie before a point."""

    step: int
    word: int
    text: int
    part: int


class _Value(NamedTuple):
    """A stretch of the path; `constant` is None where its value is its words."""

    first: _Place
    end: _Place
    constant: Any = None


def interpret(steps: Iterable[tuple[Label, int, int]], words: Sequence[str]) -> Parse:
    """Return the meaning of a path, given as (label, first word, end word) steps."""
    reader = _Reader()
    parse, previous = reader.parse, None
    for number, (label, first, end) in enumerate(steps):
        if isinstance(label, Mark):
            reader.mark(label, _Place(number, first, len(reader.texts), len(reader.parts)))
        elif isinstance(label, Wildcard):
            reader.texts.append(words[first])
            reader.wild.append(first)
            start = (
                parse.tokens.pop()[1] if previous == label and words[first] != GARBAGE else first
            )
            parse.tokens.append((GARBAGE, start, end))
        else:
            text = words[first] if isinstance(label, Ngram) else str(label)
            reader.texts.append(text)
            reader.parts.append(text)
            if end > first:
                parse.tokens.append((text, first, end))
        previous = label
    if reader.root_value:
        reader.fill(parse.rule, reader.root_value)
    return parse


class _Reader:
    def __init__(self) -> None:
        self.parse = Parse()
        self.texts: list[str] = []
        self.parts: list[Any] = []
        self.wild: list[int] = []
        self.open: list[tuple[Mark, _Place]] = []
        self.latest: dict[str | None, _Value] = {}  # by rule name; None is any rule
        self.returned: list[tuple[int, _Value]] = []  # from tags whose rule has yet to end
        self.root_value: _Value | None = None

    def mark(self, mark: Mark, here: _Place) -> None:
        if mark.action == "root":
            self.parse.rule = mark.text
        elif mark.action in ("open", "enter"):
            self.open.append((mark, here))
        elif mark.action == "close":
            opening, first = self.open[-1]
            if opening.action == "open":
                self.open.pop()
            self.close(mark, first, here)
        else:
            while (opened := self.open.pop())[0].action == "open":
                self.close(*opened, here)

    def close(self, mark: Mark, first: _Place, end: _Place) -> None:
        value = _Value(first, end)
        inner = self.latest.get(None)
        same_words = inner and (inner.first.word, inner.end.word) == (first.word, end.word)
        if inner and same_words and inner.end.step > first.step:
            value = _Value(first, end, inner.constant)
        if mark.kind in TAG_KINDS:
            self.parse.tags.append(mark.text)
            literal = [Assignment("", "constant", mark.text.strip())]
            for assignment in literal if mark.kind == "literal" else assignments(mark.text):
                self.assign(assignment, value)
            return
        if mark.kind in TYPES:
            value = _Value(first, end, typed_value(mark.kind, self.parts[first.part :]))
            self.parts[first.part :] = [value.constant]
        returned = []
        while self.returned and self.returned[-1][0] > first.step:
            returned.append(self.returned.pop()[1])
        if returned:
            value = returned[0]
            if value.constant is not None:
                value = _Value(first, end, value.constant)
        self.latest[mark.text] = self.latest[None] = value
        if mark.text == self.parse.rule:
            self.root_value = value if returned and value.constant is not None else None

    def assign(self, assignment: Assignment, item: _Value) -> None:
        slot, source, argument = assignment
        value: _Value | None = item
        if source == "constant":
            value = item._replace(constant=argument)
        elif source == "rule":
            value = self.latest.get(argument)
        elif source == "slot":
            value = item._replace(constant=self.parse.slots.get(argument))
        if value is None or (source == "slot" and value.constant is None):
            return
        if slot:
            self.fill(slot, value)
        else:
            self.returned.append((item.end.step, value))

    def fill(self, slot: str, value: _Value) -> None:
        first, end, constant = value
        if constant is None and first.word == end.word:
            return
        parse = self.parse
        parse.slot_spans[slot] = first.word, end.word
        parse.wildcard_slots.discard(slot)
        if constant is None:
            constant = " ".join(self.texts[first.text : end.text])
            if any(first.word <= word < end.word for word in reversed(self.wild)):
                parse.wildcard_slots.add(slot)
        parse.slots[slot] = constant
