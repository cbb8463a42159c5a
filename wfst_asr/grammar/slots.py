"""What a path through a grammar means: its rule, tags and slots. No tag is ever executed."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from wfst_asr.core.words import GARBAGE
from wfst_asr.grammar.expand import Label, Mark
from wfst_asr.grammar.nodes import TAG_KINDS, Ngram, Wildcard
from wfst_asr.grammar.sisr import (
    MAX_TAG_LENGTH,
    NAME,
    QUOTED,
    Reference,
    Scope,
    Statement,
    Value,
    is_script,
    literal,
    read_script,
)
from wfst_asr.grammar.values import TYPES, typed_value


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


@lru_cache(maxsize=4096)
def assignments(tag: str) -> tuple[tuple[str, Any], ...]:
    """Return the (slot, constant) pairs of `{size}` or `{a=1; b=on}`; none for any other tag.

    A constant of None stands for the value of the item before the tag.
    """
    if len(tag) > MAX_TAG_LENGTH:
        return ()
    if re.fullmatch(NAME, tag.strip()):
        return ((tag.strip(), None),)
    pairs = []
    for statement in filter(str.strip, re.findall(rf"(?:{QUOTED}|[^;\n])+", tag)):
        if not (parts := re.fullmatch(rf"({NAME})\s*=(?!=)\s*(.+)", statement.strip())):
            return ()
        constant = literal(parts[2])
        pairs.append((parts[1], parts[2] if constant is None else constant))
    return tuple(pairs)


class _Place(NamedTuple):
    """How many words, tokens, written texts, parts of typed values and events precede a point."""

    word: int
    token: int
    text: int
    part: int
    event: int


class _Match(NamedTuple):
    """A rule that has ended. `own` is its value if that is more than words and covers them all."""

    name: str
    reference: Reference
    own: Value | None


class _Script(NamedTuple):
    """A script tag, which waits for its rule to end, and the item before it."""

    statements: tuple[Statement, ...] | None
    item: Value


def interpret(steps: Iterable[tuple[Label, int, int]], words: Sequence[str]) -> Parse:
    """Return the meaning of a path, given as (label, first word, end word) steps."""
    reader = _Reader()
    parse, previous = reader.parse, None
    for label, first, end in steps:
        if isinstance(label, Mark):
            reader.mark(label, first)
        elif isinstance(label, Wildcard):
            reader.texts.append(words[first])
            reader.last_wild = first
            goes_on = isinstance(previous, Wildcard) and words[first] != GARBAGE
            parse.tokens.append((GARBAGE, parse.tokens.pop()[1] if goes_on else first, end))
        else:
            text = words[first] if isinstance(label, Ngram) else str(label)
            reader.texts.append(text)
            reader.parts.append(text)
            if end > first:
                parse.tokens.append((text, first, end))
        previous = label
    reader.finish()
    return parse


class _Reader:
    def __init__(self) -> None:
        self.parse = Parse()
        self.texts: list[str] = []
        self.parts: list[Any] = []
        self.last_wild = -1
        self.open: list[tuple[Mark, _Place]] = []
        self.events: list[_Match | _Script] = []  # of the rules that have yet to end
        self.root: _Match | None = None  # the last rule to end
        self.scripted = False  # whether its own tags gave its value

    def mark(self, mark: Mark, word: int) -> None:
        if mark.action == "root":
            self.parse.rule = mark.text
        elif mark.action in ("open", "enter"):
            sizes = len(self.parse.tokens), len(self.texts), len(self.parts), len(self.events)
            self.open.append((mark, _Place(word, *sizes)))
        elif mark.action == "close":
            opening, first = self.open[-1]
            if opening.action == "open":
                self.open.pop()
            self.close(mark, first, word)
        else:
            while (opened := self.open.pop())[0].action == "open":
                self.close(*opened, word)

    def close(self, mark: Mark, first: _Place, end: int) -> None:
        source = "wildcard" if self.last_wild >= first.word else "words"
        text = Value(" ".join(self.texts[first.text :]), first.word, end, source)
        own = self.own_value(first, text)
        if mark.kind in TAG_KINDS:
            self.tag(mark, own or text)
        elif mark.kind == "slot":
            self.fill(mark.text, own or text)
        elif mark.kind == "constants":
            for slot, constant in json.loads(mark.text).items():
                self.fill(slot, text.holding(constant))
        elif mark.kind == "rule":
            self.end_rule(mark.text, first, text, own)
        else:
            data = self.value(mark, first, text, own)
            value = None if data is None else text.holding(data)
            self.parts[first.part :] = [data]
            self.events[first.event :] = [_Match(mark.text, Reference(value or text, text), value)]

    def own_value(self, first: _Place, text: Value) -> Value | None:
        """Return the value of a rule that has just spanned exactly these words."""
        for at in reversed(range(first.event, len(self.events))):
            if isinstance(match := self.events[at], _Match):
                inner = match.reference.text
                return match.own if (inner.first, inner.end) == (text.first, text.end) else None
        return None

    def value(self, mark: Mark, first: _Place, text: Value, own: Value | None) -> Any:
        """Return what a list, a numeral or a built-in rule stands for; None for its words."""
        if mark.phrases:
            return mark.phrases.value_of.get(text.data)
        if mark.kind in TYPES:
            return typed_value(mark.kind, self.parts[first.part :])
        if own is None or not isinstance(own.data, int | float):
            return None
        self.parse.tokens[first.token :] = [(str(own.data), text.first, text.end)]
        return own.data * json.loads(mark.text)

    def tag(self, mark: Mark, item: Value) -> None:
        self.parse.tags.append(mark.text)
        if mark.kind == "literal":
            statement = Statement((), ("constant", mark.text.strip()))
            self.events.append(_Script((statement,), item))
        elif is_script(mark.text):
            self.events.append(_Script(read_script(mark.text), item))
        else:
            for slot, constant in assignments(mark.text):
                self.fill(slot, item if constant is None else item.holding(constant))

    def end_rule(self, name: str, first: _Place, text: Value, own: Value | None) -> None:
        """Give a rule its value: from its scripts, or else its last reference's, or its words."""
        events = self.events[first.event :]
        scope = Scope(text)
        members: dict[str, Value] = {}
        value: Value | None = text
        for event in events:
            if isinstance(event, _Script):
                scope.run(*event)
                continue
            scope.references[event.name] = scope.references[None] = event.reference
            value = event.reference.value
            if value and isinstance(value.data, dict) and event.own is None:
                members |= value.data
        self.scripted = any(isinstance(event, _Script) for event in events)
        if self.scripted:
            value = scope.out
            if value and value.source == "computed":
                value = value._replace(first=text.first, end=text.end)
            own = None if value and isinstance(value.data, dict) else value
        elif members:  # where the standard would keep only those of the last reference
            value = Value(members, text.first, text.end)
        self.root = _Match(name, Reference(value, text), own)
        self.events[first.event :] = [self.root]

    def finish(self) -> None:
        """Fill slots from the active rule's value: one for each property, or one of its name."""
        if self.root is None or self.root.name != self.parse.rule:
            return
        if (value := self.root.reference.value) is None:
            return
        if isinstance(value.data, dict):
            for slot, member in value.data.items():
                self.fill(slot, member)
        elif self.scripted or (value.source == "computed" and not self.parse.slots):
            self.fill(self.parse.rule, value)

    def fill(self, slot: str, value: Value) -> None:
        if value.source != "computed" and value.first == value.end:
            return
        parse = self.parse
        parse.slots[slot] = value.plain()
        parse.slot_spans[slot] = value.first, value.end
        parse.wildcard_slots.discard(slot)
        if value.source == "wildcard":
            parse.wildcard_slots.add(slot)
