"""What becomes of a grammar's words that cannot be pronounced."""

import re
from collections.abc import Set
from dataclasses import replace
from itertools import islice

from wfst_asr.core.errors import Faults, SourceError
from wfst_asr.grammar.automaton import Readings
from wfst_asr.grammar.link import MAX_FAULTS
from wfst_asr.grammar.nodes import VOID, Marked, Node, Phrases, Token, children, with_children
from wfst_asr.grammar.tree import Grammar

_SYMBOL = r"[%°&+=@#$£€¥]"
_REMEDY = "give its pronunciation with --lexicon, or spell it as it sounds"


def drop_unsayable(grammar: Grammar, readings: Readings) -> tuple[Grammar, list[str]]:
    """Return the grammar without what cannot be said, and a warning for each thing left out.

    That may be an entry of a list, or a branch with a symbol that the language has no word for.
    `readings` has the ways to say each token, or none. Raises Faults if any other token has none.
    """
    unsayable = {token for token, ways in readings.items() if not ways}
    silent = {token for token, ways in readings.items() if ways and not any(ways)}
    if not (unsayable or silent):
        return grammar, []
    symbols = {token for token in unsayable if re.search(_SYMBOL, token)}
    left_out = [(*grammar.locate_token(symbol), symbol) for symbol in sorted(symbols)]
    rules = {}
    for name, rule in grammar.rules.items():
        phrases = rule.body.item if isinstance(rule.body, Marked) else rule.body
        if isinstance(phrases, Phrases) and name not in grammar.roots:
            rows = {
                row
                for row, words in enumerate(map(str.split, phrases.entries))
                if not unsayable.isdisjoint(words) or silent.issuperset(words)
            }
            lines = phrases.lines or [None] * len(phrases.entries)
            left_out += [(rule.file, lines[row], phrases.entries[row]) for row in sorted(rows)]
            body: Node = phrases.only([row for row in range(len(lines)) if row not in rows])
            body = with_children(rule.body, [body]) if rule.body is not phrases else body
            rules[name] = replace(rule, body=body)
        else:
            rules[name] = replace(rule, body=_without(rule.body, symbols)) if symbols else rule
    grammar = replace(grammar, rules=rules) if left_out else grammar
    if faults := [
        SourceError(*grammar.locate_token(word), f"{word!r} cannot be pronounced", _REMEDY)
        for word in islice((word for word in grammar.tokens() if word in unsayable), MAX_FAULTS)
    ]:
        raise Faults(faults)
    return grammar, [
        f"{file}{f':{line}' if line else ''}: {text!r} cannot be pronounced, and is left out"
        for file, line, text in dict.fromkeys(left_out)
    ]


def _without(node: Node, tokens: Set[str]) -> Node:
    if isinstance(node, Token) and node.text in tokens:
        return VOID
    return with_children(node, [_without(child, tokens) for child in children(node)])
