"""What becomes of a grammar's words that cannot be pronounced."""

from dataclasses import replace
from itertools import islice

from wfst_asr.core.errors import Faults, SourceError
from wfst_asr.grammar.automaton import Readings
from wfst_asr.grammar.link import MAX_FAULTS
from wfst_asr.grammar.nodes import Marked, Phrases
from wfst_asr.grammar.tree import Grammar

_REMEDY = "give its pronunciation with --lexicon, or spell it as it sounds"


def drop_unsayable(grammar: Grammar, readings: Readings) -> tuple[Grammar, list[str]]:
    """Return the grammar without the entries of lists that cannot be said, and a warning for each.

    `readings` has the ways to say each of its tokens, or none. Raises Faults if a word outside
    the lists has none.
    """
    unsayable = {token for token, ways in readings.items() if not ways}
    silent = {token for token, ways in readings.items() if ways and not any(ways)}
    if not (unsayable or silent):
        return grammar, []
    rules, warnings = dict(grammar.rules), []
    for name, rule in grammar.rules.items():
        phrases = rule.body.item if isinstance(rule.body, Marked) else rule.body
        if not isinstance(phrases, Phrases) or name in grammar.roots:
            continue
        kept = []
        for row, entry in enumerate(phrases.entries):
            if unsayable.isdisjoint(words := entry.split()) and not silent.issuperset(words):
                kept.append(row)
            else:
                place = f"{rule.file}:{phrases.lines[row]}" if phrases.lines else rule.file
                warnings.append(f"{place}: {entry!r} cannot be pronounced, and is left out")
        body = phrases.only(kept)
        wrapped = replace(rule.body, item=body) if isinstance(rule.body, Marked) else body
        rules[name] = replace(rule, body=wrapped)
    grammar = replace(grammar, rules=rules) if warnings else grammar
    if faults := [
        SourceError(*grammar.locate_token(word), f"{word!r} cannot be pronounced", _REMEDY)
        for word in islice((word for word in grammar.tokens() if word in unsayable), MAX_FAULTS)
    ]:
        raise Faults(faults)
    return grammar, warnings
