"""What is amiss in a grammar that loads: tags that cannot be honoured, and idle rules."""

from wfst_asr.core.components import components
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.grammar.analysis import references
from wfst_asr.grammar.nodes import PART_MARK, tags_in
from wfst_asr.grammar.sisr import is_script, read_script, rules_read
from wfst_asr.grammar.slots import assignments
from wfst_asr.grammar.tree import Grammar


def script_faults(grammar: Grammar) -> list[AsrError]:
    """Return a fault for each SISR tag that cannot be honoured."""
    faults: list[AsrError] = []
    for name in grammar.live:
        rule = grammar.rules[name]
        used = {_script_name(key) for key in references(rule.body)}
        for tag in filter(is_script, tags_in(rule.body)):
            shown = f"in rule <{name}>, tag {{{' '.join(tag.split()):.60}}}"
            if (statements := read_script(tag)) is None:
                remedy = "keep to the assignments that docs/grammars.md lists; no script is run"
                faults.append(
                    SourceError(rule.file, rule.line, f"{shown} cannot be honoured", remedy)
                )
            elif unknown := {r for _, value in statements for r in rules_read(value)} - used:
                problem = f"{shown} reads the rule {min(unknown)}, which <{name}> does not refer to"
                remedy = "read only this rule's own references, or rules.latest()"
                faults.append(SourceError(rule.file, rule.line, problem, remedy))
    return faults


def _script_name(key: str) -> str:
    """Return the name by which a tag reads a rule. A range goes by that of its type."""
    if key.startswith("builtin."):
        name = key.removeprefix("builtin.").partition(":")[0]
        return name if name.isalpha() else "integer"
    return key.rpartition(".")[2]


def rule_warnings(grammar: Grammar) -> list[str]:
    """Return a line for each empty or unreachable rule, and each assignment that fills no slot."""
    uses = {name: references(rule.body) for name, rule in grammar.rules.items()}
    used = {name for group in components(uses, grammar.roots) for name in group}
    empty = set(grammar.empty)
    main_file = grammar.rules[grammar.roots[0]].file
    warnings = []
    for name, rule in grammar.rules.items():
        if PART_MARK in name:
            continue
        problems = []
        if name in used and name in empty:
            problems.append(f"rule <{name}> is empty: it has no sentence, so it never matches")
        elif name not in used and rule.file == main_file and not name.startswith("builtin."):
            problems.append(f"rule <{name}> is unreachable: no public rule uses it")
        for tag in tags_in(rule.body):
            if "=" in tag and not (is_script(tag) or assignments(tag)):
                tag = " ".join(tag.split())
                problems.append(f"tag {{{tag:.60}}} is no simple assignment, so it fills no slot")
        place = rule.file if rule.line is None else f"{rule.file}:{rule.line}"
        warnings += [f"{place}: {problem}" for problem in problems]
    return warnings
