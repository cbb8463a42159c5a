"""The syntax of context rules, which rewrite phones according to their neighbours.

$stressed = 1 2
optional 0.7 T -> D / $stressed R? _ 0

docs/rules.md has the whole notation.
"""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NoReturn

from wfst_asr.core.errors import AsrError, Faults, SourceError, suggest
from wfst_asr.core.files import PathArg, read_text
from wfst_asr.core.resources import bundled

MAX_BYTES = 1 << 20
MAX_RULES = 500
MAX_TOKENS = 400
MAX_NESTING = 20
_MAX_FAULTS = 20

_PUNCTUATION = frozenset("[]()|?*+#/_.=^") | {"->"}
_TOKEN = re.compile(
    r'"[^"\s]+"|(?<=(?i:optional) )\d,\d+|//|->|→|[][()|?*+#/=^"]|(?:(?!->)[^][()|?*+#/=^"→,\s])+'
)
_NOTHING = ("-", "∅", "<eps>")
_EXAMPLE = "write a rule such as: optional T -> D / [1 2] _ 0"


class PhoneClass(NamedTuple):
    """Any one phone among `names` or, if negated, any speech phone outside them.

    A name without a stress digit stands for every stress; a digit alone, for all phones with it.
    """

    names: frozenset[str]
    negated: bool = False


class Operation(NamedTuple):
    """A "sequence", "|", "?", "*" or "+" of patterns; or "#", a word boundary."""

    operator: str
    parts: tuple["Pattern", ...] = ()


Pattern = PhoneClass | Operation


@dataclass(frozen=True)
class Rule:
    """Rewrites `target` as `replacement` between `left` and `right`.

    Attributes:
        probability: How often it applies where it can; 1 if it is obligatory.
        across: Whether it sees the neighbouring words, and pauses.
        file, line: Where it was written.
    """

    target: tuple[PhoneClass, ...]
    replacement: tuple[str, ...]
    left: Pattern
    right: Pattern
    probability: float
    across: bool
    file: str
    line: int

    @property
    def classes(self) -> list[PhoneClass]:
        """Every phone class that the rule tests."""
        found, waiting = [], [*self.target, self.left, self.right]
        for pattern in waiting:
            if isinstance(pattern, PhoneClass):
                found.append(pattern)
            else:
                waiting += pattern.parts
        return found


@dataclass(frozen=True)
class Rules:
    """The rules of one file, in the order in which they apply, and the text they came from."""

    text: str
    name: str
    rules: tuple[Rule, ...]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The phones that rewrites produce, sorted. Training gives each a model of its own."""
        return tuple(sorted({phone for rule in self.rules for phone in rule.replacement}))


def locate_rules(source: PathArg) -> PathArg:
    """Return the bundled file of this name, such as `flapping`, unless the path itself exists."""
    names = {file.stem: file for file in bundled("lexicons").glob("*.rules")}
    found = names.get(str(source).removesuffix(".rules"))
    return found if found and not Path(source).is_file() else source


def read_rules(path: PathArg) -> Rules:
    """Read a rules file, or a bundled one by name. Raises an AsrError that lists its faults."""
    rules = rules_from_text(read_text(locate_rules(path), limit=MAX_BYTES), str(path))
    if not rules.rules:
        logging.getLogger(__name__).warning("%s: the file holds no rules", path)
    return rules


RulesArg = PathArg | Rules


def as_rules(source: RulesArg) -> Rules:
    """Return rules as they are, or read them from a file or a bundled name."""
    return source if isinstance(source, Rules) else read_rules(source)


def rules_from_text(text: str, name: str = "<rules>") -> Rules:
    """Parse rules, calling them `name` in messages."""
    classes: dict[str, frozenset[str]] = {}
    rules: list[Rule] = []
    faults: list[AsrError] = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith("#"):
            continue
        try:
            if rule := _Line(line, name, number, classes).parse():
                rules.append(rule)
        except SourceError as fault:
            faults.append(fault)
        if len(rules) > MAX_RULES:
            problem = f"there are more than {MAX_RULES} rules"
            raise SourceError(name, number, problem, "join similar ones with phone classes")
        if len(faults) == _MAX_FAULTS:
            break
    if faults:
        raise faults[0] if len(faults) == 1 else Faults(faults)
    return Rules(text, name, tuple(rules))


class _Line:
    """Parses one line by recursive descent."""

    def __init__(
        self, line: str, file: str, number: int, classes: dict[str, frozenset[str]]
    ) -> None:
        self.file, self.number, self.classes = file, number, classes
        tokens = [*_TOKEN.findall(line), "//"]
        tokens = ["->" if token == "→" else token for token in tokens[: tokens.index("//")]]
        self.tokens = ["_" if set(token) == {"_"} else token for token in reversed(tokens)]

    def fail(self, problem: str, remedy: str = _EXAMPLE) -> NoReturn:
        raise SourceError(self.file, self.number, problem, remedy)

    def peek(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def accept(self, *tokens: str) -> str:
        return self.tokens.pop() if self.peek().lower() in tokens else ""

    def expect(self, token: str) -> None:
        if self.peek() != token:
            self.unexpected(repr(token) if token else "the end of the line")
        del self.tokens[-1:]

    def unexpected(self, wanted: str) -> NoReturn:
        found = repr(self.peek()[:40]) if self.tokens else "the end of the line"
        remedy = "begin a comment after a rule with //" if self.peek() == "#" else _EXAMPLE
        self.fail(f"expected {wanted}, not {found}", remedy)

    def parse(self) -> Rule | None:
        """Return the line's rule; or None if it is blank or defines a class, which is recorded."""
        if len(self.tokens) > MAX_TOKENS:
            self.fail(f"the line has more than {MAX_TOKENS} items", "split it, or use classes")
        rule = None
        if self.tokens[-2:-1] == ["="]:
            self.definition()
        elif self.tokens:
            rule = self.rule()
        self.expect("")
        return rule

    def definition(self) -> None:
        name = self.tokens.pop()
        if not name.startswith("$"):
            self.fail("the name of a class begins with $", f"write ${name[:40]}")
        if name.lower() in self.classes:
            self.fail(f"{name} is defined twice", "rename one of them")
        self.expect("=")
        self.classes[name.lower()] = frozenset()  # so that a fault here is reported only once
        bracketed = self.accept("[")
        self.classes[name.lower()] = self.members()
        if bracketed:
            self.expect("]")

    def rule(self) -> Rule:
        probability, across = 1.0, False
        while keyword := self.accept("optional", "obligatory", "across").lower():
            if keyword == "across":
                across = True
            elif keyword == "optional":
                probability = self.probability()
        target = []
        if not self.accept(*_NOTHING):
            target.append(self.phone_class())
            while self.tokens and self.peek() not in ("->", "/"):
                target.append(self.phone_class())
        self.expect("->")
        replacement = self.replacement()
        if not target and not replacement:
            self.fail("the rule rewrites nothing as nothing")
        left: Pattern = Operation("sequence")
        right = left
        if self.accept("/"):
            left = self.alternatives(0)
            self.expect("_")
            right = self.alternatives(0)
        place = self.file, self.number
        return Rule(tuple(target), replacement, left, right, probability, across, *place)

    def probability(self) -> float:
        if not re.fullmatch(r"-?(\d*[.,]\d+%?|\d+%)", self.peek()):
            return 0.5
        written = self.tokens.pop()
        value = float(written.replace(",", ".").rstrip("%")) / (100 if "%" in written else 1)
        if not 1e-9 <= value <= 1:
            self.fail(f"{written} is not a probability", "write one above 0 and up to 1.0")
        return value

    def replacement(self) -> tuple[str, ...]:
        if self.accept(*_NOTHING):
            return ()
        phones = [self.phone()]
        while self.peek() not in ("", "/"):
            phones.append(self.phone())
        for phone in phones:
            if phone.isdigit() or phone.startswith("$"):
                remedy = "name the phones to produce, or write - for none"
                self.fail(f"{phone} is a class, and cannot be the result of a rule", remedy)
        return tuple(phone.strip('"') for phone in phones)

    def phone(self) -> str:
        if self.peek() in _PUNCTUATION or self.peek() in ("", '"', *_NOTHING):
            self.unexpected("a phone")
        return self.tokens.pop()

    def member(self) -> frozenset[str]:
        name = self.phone()
        if not name.startswith("$"):
            return frozenset([name.strip('"')])
        if name.lower() not in self.classes:
            remedy = suggest(name, self.classes, f"define it on an earlier line: {name} = AA AE")
            self.fail(f"the class {name} is not defined", remedy)
        return self.classes[name.lower()]

    def members(self) -> frozenset[str]:
        names = self.member()
        while self.peek() not in ("", "]"):
            self.accept("|")
            names |= self.member()
        if len(names) > MAX_TOKENS:
            self.fail(f"the class has more than {MAX_TOKENS} phones", "list the others in [^ ]")
        return names

    def phone_class(self) -> PhoneClass:
        if self.accept("."):
            return PhoneClass(frozenset(), negated=True)
        if not self.accept("["):
            return PhoneClass(self.member())
        negated = bool(self.accept("^"))
        names = self.members()
        self.expect("]")
        return PhoneClass(names, negated)

    def alternatives(self, depth: int) -> Pattern:
        if depth > MAX_NESTING:
            self.fail(f"brackets are nested more than {MAX_NESTING} deep", "simplify the context")
        options = [self.sequence(depth)]
        while self.accept("|"):
            options.append(self.sequence(depth))
        return options[0] if len(options) == 1 else Operation("|", tuple(options))

    def sequence(self, depth: int) -> Pattern:
        parts = []
        while self.peek() not in ("", "_", "|", ")"):
            part: Pattern
            if self.accept("("):
                part = self.alternatives(depth + 1)
                self.expect(")")
            else:
                part = Operation("#") if self.accept("#") else self.phone_class()
            repeat = self.accept("?", "*", "+")
            parts.append(Operation(repeat, (part,)) if repeat else part)
        return Operation("sequence", tuple(parts))
