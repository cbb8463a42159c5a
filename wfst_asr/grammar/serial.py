"""The syntax tree as plain JSON values, which is how a saved graph carries its grammar.

This is part of file format version 1. Loading opens none of the files that it names.

    {"roots": [NAME], "files": [PATH], "language": TAG or null,
     "rules": {NAME: {"file": TEXT, "line": N or null, "body": NODE}}}

A NODE is a list of a kind and the fields of that class in `grammar.nodes`, as `encode_node` writes.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wfst_asr.grammar.analysis import references
from wfst_asr.grammar.nodes import (
    MARK_KINDS,
    Choice,
    Marked,
    Network,
    Ngram,
    Node,
    Phrases,
    Ref,
    Repeat,
    Rule,
    Selection,
    Series,
    Token,
    Wildcard,
    too_deep,
)
from wfst_asr.grammar.values import TYPES


def encode_node(node: Node) -> list[Any]:
    """Return the node as a list: its kind, then its fields."""
    match node:
        case Token(text, line):
            return ["token", text, line]
        case Ref(name, line):
            return ["ref", name, line]
        case Series(items):
            return ["series", list(map(encode_node, items))]
        case Choice(items, weights):
            return ["choice", list(map(encode_node, items)), weights]
        case Repeat(item, least, most, chance):
            return ["repeat", encode_node(item), least, most, chance]
        case Marked(item, kind, text):
            return ["marked", encode_node(item), kind, text]
        case Phrases(entries, values, contexts, lines) if values or contexts or lines:
            return ["phrases", entries, values, contexts, lines]
        case Phrases(entries):
            return ["phrases", entries]
        case Selection(item, required, excluded, copied, prefix, suffix):
            return ["selection", encode_node(item), required, excluded, copied, prefix, suffix]
        case Wildcard(optional=False):
            return ["speech"]
        case Network(arcs, finals):
            return ["network", arcs, finals]
        case Ngram(path):
            return ["ngram", path]
    return ["wildcard"]


def decode_grammar(
    value: Any,
) -> tuple[dict[str, Rule], tuple[str, ...], tuple[Path, ...], str | None]:
    """Return rules, roots, files and language; raise ValueError unless they make a grammar."""
    match value:
        case {"roots": [_, *_] as roots, "files": list(files), "rules": dict(entries)} if all(
            isinstance(text, str) for text in (*roots, *files)
        ):
            rules = {name: _decode_rule(entry) for name, entry in entries.items()}
            used = {name for rule in rules.values() for name in references(rule.body)}
            language = value.get("language")
            if not (language is None or isinstance(language, str)):
                raise ValueError("the grammar has a damaged language")
            if used.union(roots) <= rules.keys():
                return rules, tuple(roots), tuple(map(Path, files)), language
    raise ValueError("the grammar lacks its roots, its files or a rule that it uses")


def _decode_rule(value: Any) -> Rule:
    match value:
        case {"file": str(file), "line": int() | None as line, "body": body}:
            if not too_deep(node := _decode_body(body)):
                return Rule(node, file, line)
    raise ValueError("the grammar has a damaged rule")


def _decode_body(value: Any) -> Node:
    match value:
        case ["selection", ["ref", *_] as item, dict(required), dict(excluded), dict(copied),
              str(prefix), str(suffix)] if (
            _all_are(list, [*required.values(), *excluded.values()])
            and _all_are(str, copied.values())
        ):  # fmt: skip
            return Selection(_decode_node(item), required, excluded, copied, prefix, suffix)
    return _decode_node(value)


def _decode_node(value: Any) -> Node:
    match value:
        case ["token", str(text), int(line)] if text:
            return Token(text, line)
        case ["ref", str(name), int(line)]:
            return Ref(name, line)
        case ["series", list(items)]:
            return Series(tuple(map(_decode_node, items)))
        case ["choice", list(items), list(weights)] if len(weights) in (0, len(items)):
            return Choice(tuple(map(_decode_node, items)), tuple(_number(w, 0) for w in weights))
        case ["repeat", item, int(least), int() | None as most, chance] if least >= 0:
            if most is None or most >= least:
                return Repeat(_decode_node(item), least, most, _number(chance, 0, 1))
        case ["marked", item, str(kind), str(text)] if _is_mark(kind, text):
            return Marked(_decode_node(item), kind, text)
        case ["phrases", list(entries)]:
            return _decode_node(["phrases", entries, [], [], []])
        case ["phrases", list(entries), list(values), list(contexts), list(lines)] if (
            all(isinstance(entry, str) and entry.strip() for entry in entries)
            and {len(values), len(contexts), len(lines)} <= {0, len(entries)}
            and _all_are(dict, contexts)
            and _all_are(int, lines)
        ):
            return Phrases(tuple(entries), tuple(values), tuple(contexts), tuple(lines))
        case ["network", list(arcs), list(finals)]:
            return Network(_rows(arcs, [int, int, str]), _rows(finals, [int]))
        case ["ngram", str(path)]:
            return Ngram(path)
        case ["wildcard"]:
            return Wildcard()
        case ["speech"]:
            return Wildcard(optional=False)
    raise ValueError(f"the grammar has a damaged node: {value!r:.60}")


def _is_mark(kind: str, text: str) -> bool:
    if kind in ("constants", "numeral"):
        return isinstance(json.loads(text), dict if kind == "constants" else int | float)
    return kind in MARK_KINDS or kind in TYPES


def _all_are(kind: type, values: Iterable[Any]) -> bool:
    return all(isinstance(value, kind) for value in values)


def _rows(rows: list[Any], types: list[type]) -> tuple[Any, ...]:
    """Return rows that hold values of these types and then a cost."""
    if not all(isinstance(row, list) and list(map(type, row[:-1])) == types for row in rows):
        raise ValueError("the grammar has a damaged arc")
    return tuple((*row[:-1], _number(row[-1], -1e38, 1e38)) for row in rows)


def _number(value: Any, low: float, high: float = 1e300) -> float:
    if not (isinstance(value, int | float) and low <= value <= high):
        raise ValueError("the grammar has a damaged weight")
    return float(value)
