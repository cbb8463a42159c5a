"""A whole grammar: linked rules, of which some are active."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from wfst_asr.core.components import components
from wfst_asr.core.errors import AsrError, Faults, SourceError, suggest
from wfst_asr.core.language import is_english, require_tag
from wfst_asr.grammar.analysis import Cycle, find_cycles, references, speakable
from wfst_asr.grammar.lists import Lists, list_rule, select
from wfst_asr.grammar.nodes import (
    Ngram,
    Node,
    Phrases,
    Rule,
    Selection,
    children,
    walk,
    with_children,
    written_words,
)
from wfst_asr.grammar.serial import decode_grammar, encode_node

if TYPE_CHECKING:
    from wfst_asr.grammar.expand import Expansion


@dataclass(frozen=True, eq=False)
class Grammar:
    """An immutable finite-state grammar. Making one raises Faults if a rule embeds itself.

    Attributes:
        rules: By name. A rule from another file is named `file.rule`.
        roots: The active rules; a sentence of any of them is a sentence of the grammar.
        files: Every file that was read or is referred to.
        language: The tag in the header, or else the one that the grammar was loaded with.
        absent: Where an imported grammar was looked for in vain, and a new file would be used.
        live: The rules that the roots reach, less every branch that cannot be spoken.
        empty: The rules that have no sentence.
        cycles: The cycle that each live recursive rule belongs to.
    """

    rules: Mapping[str, Rule]
    roots: tuple[str, ...]
    files: tuple[Path, ...] = ()
    language: str | None = None
    absent: tuple[Path, ...] = ()
    live: Mapping[str, Rule] = field(init=False, repr=False)
    empty: tuple[str, ...] = field(init=False, repr=False)
    cycles: Mapping[str, Cycle] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        rules = dict(self.rules)
        for name, rule in self.rules.items():
            if isinstance(rule.body, Selection):
                rules[name] = select(rule.body, self.rules)
        rules = speakable(rules)
        uses = {name: references(rule.body) for name, rule in rules.items()}
        groups = list(components(uses, [root for root in self.roots if root in rules]))
        cycles, faults = find_cycles(rules, groups)
        if faults:
            raise Faults(faults)
        live = {name: rules[name] for group in groups for name in group}
        for name, mapping in ("rules", dict(self.rules)), ("live", live), ("cycles", cycles):
            object.__setattr__(self, name, MappingProxyType(mapping))
        object.__setattr__(self, "empty", tuple(name for name in self.rules if name not in rules))

    def __reduce__(self) -> tuple[object, ...]:
        return Grammar, (dict(self.rules), self.roots, self.files, self.language, self.absent)

    @cached_property
    def expansion(self) -> "Expansion":
        """The automaton over written words. Raises SourceError if it passes the size limit."""
        from wfst_asr.grammar.expand import expand

        return expand(self.live, self.roots, self.cycles)

    @cached_property
    def ngrams(self) -> tuple[Path, ...]:
        """The n-gram files that stand for free text, numbered as in the word `<ngram:K>`."""
        nodes = (node for rule in self.live.values() for node in walk(rule.body))
        return tuple(dict.fromkeys(Path(node.path) for node in nodes if isinstance(node, Ngram)))

    def tokens(self) -> list[str]:
        """Return the distinct written words that occur in some sentence."""
        nodes = (node for rule in self.live.values() for node in walk(rule.body))
        return list(dict.fromkeys(word for node in nodes for word in written_words(node)))

    def locate_token(self, token: str) -> tuple[str, int | None]:
        """Return the file and line of a word's first use; raise KeyError if it has none."""
        for rule in self.live.values():
            for node in walk(rule.body):
                if token in written_words(node):
                    if isinstance(node, Phrases) and node.lines:
                        rows = zip(node.entries, node.lines, strict=True)
                        return rule.file, next(line for text, line in rows if token in text.split())
                    return rule.file, getattr(node, "line", 0) or rule.line
        raise KeyError(token)

    def with_lists(self, lists: Lists) -> "Grammar":
        """Return a grammar in which each named rule is any one of the phrases given for it."""
        if not lists:
            return self
        return replace(self, rules=fill_lists(self.rules, lists))

    def with_language(self, language: str | None) -> "Grammar":
        """Return the grammar in this language, unless it has one of its own."""
        if self.language or not language:
            return self
        if not is_english(language) and any(name.startswith("builtin.") for name in self.live):
            problem = f"the grammar's built-in rules were made for English, not {language}"
            raise AsrError(problem, f"load the grammar with language={language!r}")
        return replace(self, language=require_tag(language))

    def without_paths(self) -> "Grammar":
        """Return the grammar with only the base names of its files, for use on other machines."""
        rules = {
            name: Rule(_without_paths(rule.body), Path(rule.file).name, rule.line)
            for name, rule in self.rules.items()
        }
        return replace(self, rules=rules, files=(), absent=())

    def to_json(self) -> str:
        """Return the grammar in the form that `grammar.serial` describes."""
        rules = {
            name: {"file": rule.file, "line": rule.line, "body": encode_node(rule.body)}
            for name, rule in self.rules.items()
        }
        whole = {"roots": self.roots, "files": list(map(str, self.files)), "rules": rules}
        return json.dumps(whole | {"language": self.language}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Grammar":
        """Read what `to_json` wrote, opening no file. Raises ValueError if it is damaged."""
        try:
            return cls(*decode_grammar(json.loads(text)))
        except (RecursionError, AsrError) as error:
            raise ValueError(f"the grammar is damaged: {error}") from error


def _without_paths(node: Node) -> Node:
    if isinstance(node, Ngram):
        return Ngram(Path(node.path).name)
    return with_children(node, list(map(_without_paths, children(node))))


def fill_lists(rules: Mapping[str, Rule], lists: Lists) -> dict[str, Rule]:
    """Return the rules with each list as the body of the rule, local or imported, of its name."""
    filled = dict(rules)
    faults: list[AsrError] = []
    for name, entries in lists.items():
        named = [name] if name in rules else [key for key in rules if key.endswith(f".{name}")]
        for key in named:
            filled[key] = list_rule(name, entries)
        if not named:
            remedy = suggest(name, rules, f"use <{name}> in the grammar")
            file = next(iter(rules.values())).file
            faults.append(SourceError(file, None, f"no rule <{name}> takes this list", remedy))
    if faults:
        raise Faults(faults)
    return filled
