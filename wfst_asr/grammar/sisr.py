"""The tags of Semantic Interpretation for Speech Recognition 1.0 that build values.

A tag is read into a tree of a few operations on plain data, and no script engine is involved.
"""

import json
import math
import operator
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

MAX_TAG_LENGTH = 2000
MAX_VALUE_LENGTH = 10_000
"""Characters of JSON. A tag within a repeat could otherwise double its value at every word."""

NAME = r"[^\W\d][\w.-]*"
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
NUMBER = r"(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?"

_SIGN_OF_SCRIPT = r"(?<![\w.$])(?:(?:out|\$)\s*(?:\.\w|\[|[-+*/]?=|\+\+|--)|(?:rules|meta)\s*[.[])"
_COMMENT = r"//[^\n]*|/\*(?s:.*?)\*/"
_LEXEME = rf"{_COMMENT}|{QUOTED}|{NUMBER}(?![\w.])|[\w$]+|[-+*/]=|[=!]=+|\|\||&&|\+\+|--|\S"
_LEVELS = (("||",), ("+", "-"), ("*", "/"))
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_FUNCTIONS = ("Number", "parseInt", "parseFloat", "String")

Expression = tuple[Any, ...]
"""An operation's name, then its operands."""


class Statement(NamedTuple):
    """An assignment to `out`, or to the property of it that `path` leads to."""

    path: tuple[str, ...]
    value: Expression


class Value(NamedTuple):
    """Plain data, or a dict or list of Values, and the words `first:end` that it comes from.

    `source` is "words" if it is those words, "wildcard" if a wildcard took some, else "computed".
    """

    data: Any
    first: int
    end: int
    source: str = "computed"

    def plain(self) -> Any:
        """Return what JSON can hold."""
        if isinstance(self.data, dict):
            return {key: inner.plain() for key, inner in self.data.items()}
        return [inner.plain() for inner in self.data] if isinstance(self.data, list) else self.data

    def holding(self, data: Any) -> "Value":
        """Return a computed value for the same words, from what JSON can hold."""
        if isinstance(data, dict):
            data = {key: self.holding(inner) for key, inner in data.items()}
        elif isinstance(data, list):
            data = list(map(self.holding, data))
        return Value(data, self.first, self.end)


class Reference(NamedTuple):
    """A rule that has matched: its value, which is None if undefined, and its words."""

    value: Value | None
    text: Value


def literal(text: str) -> Any:
    """Return the quoted string, number, true or false that a text is; None if it is none."""
    if re.fullmatch(QUOTED, text):
        return re.sub(r"\\(.)", r"\1", text[1:-1])
    return json.loads(text) if re.fullmatch(rf"-?{NUMBER}|true|false", text) else None


@lru_cache(maxsize=4096)
def is_script(tag: str) -> bool:
    """Tell whether a tag speaks of SISR's variables, and so claims to build a rule's value."""
    if re.fullmatch(NAME, tag.strip()):
        return False
    return bool(re.search(_SIGN_OF_SCRIPT, re.sub(QUOTED, '""', tag[: 2 * MAX_TAG_LENGTH])))


@lru_cache(maxsize=4096)
def read_script(tag: str) -> tuple[Statement, ...] | None:
    """Return a tag's statements, or None if it uses anything that is not supported."""
    with suppress(ValueError, RecursionError):
        if len(tag) <= MAX_TAG_LENGTH:
            return tuple(_Parser(tag).statements())
    return None


def rules_read(expression: Any) -> Iterator[str]:
    """Yield the name of each rule that an expression asks for."""
    if expression[0] in ("rules", "meta"):
        yield from filter(None, expression[1:])
    elif expression[0] != "constant":
        for operand in expression[1:]:
            yield from rules_read(operand) if isinstance(operand, tuple) else ()


class _Parser:
    """Recursive descent over ECMAScript's tokens. Raises ValueError at anything else."""

    def __init__(self, tag: str) -> None:
        found = re.findall(_LEXEME, tag)
        self.ahead = ["", *(text for text in found[::-1] if not re.fullmatch(_COMMENT, text))]

    def take(self, *wanted: str) -> str:
        return self.ahead.pop() if self.ahead[-1] in wanted else ""

    def expect(self, *texts: str) -> None:
        if not all(map(self.take, texts)):
            raise ValueError(f"expected {texts}")

    def key(self) -> str:
        if not re.fullmatch(rf"[\w$]+|{QUOTED}", text := self.ahead[-1]):
            raise ValueError("expected a name")
        self.ahead.pop()
        return literal(text) if text[0] in "\"'" else text

    def property(self) -> str | None:
        if self.take("."):
            return self.key()
        if self.ahead[-1] == "[" and literal(self.ahead[-2]) is not None:
            key = self.take("[") and self.key()
            self.expect("]")
            return key
        return None

    def statements(self) -> Iterator[Statement]:
        while self.ahead[-1]:
            if not self.take(";"):
                yield self.statement()

    def statement(self) -> Statement:
        self.expect("$" if self.ahead[-1] == "$" else "out")
        path = tuple(iter(self.property, None))
        if pushing := path[-1:] == ("push",) and self.take("("):
            path = path[:-1]
        target: Expression = ("out",)
        for key in path:
            target = ("get", target, key)
        if pushing:
            value = self.expression()
            self.expect(")")
            return Statement(path, ("push", target, value))
        if compound := self.take("+=", "-=", "*=", "/="):
            return Statement(path, (compound[0], target, self.expression()))
        self.expect("=")
        return Statement(path, self.expression())

    def expression(self) -> Expression:
        condition = self.binary(0)
        if not self.take("?"):
            return condition
        chosen = self.expression()
        self.expect(":")
        return ("?", condition, chosen, self.expression())

    def binary(self, level: int) -> Expression:
        if level == len(_LEVELS):
            if self.take("-"):
                return ("-", ("constant", 0), self.binary(level))
            value = self.atom()
            for key in iter(self.property, None):
                value = ("get", value, key)
            return value
        left = self.binary(level + 1)
        while sign := self.take(*_LEVELS[level]):
            left = (sign, left, self.binary(level + 1))
        return left

    def atom(self) -> Expression:
        if not self.ahead[-1]:
            raise ValueError("expected a value")
        text = self.ahead.pop()
        if (constant := literal(text)) is not None:
            return ("constant", constant)
        if text in ("out", "$"):
            return ("out",)
        if text in ("rules", "meta"):
            return self.reference(text)
        if text.startswith("$"):  # the working draft's $$ and $rule, which platforms still take
            return ("rules", None if text == "$$" else text[1:])
        if text == "new" and (kind := self.take("Object", "Array")):
            self.expect(")") if self.take("(") else None
            return ("object",) if kind == "Object" else ("array",)
        if text in ("{", "["):
            return self.collection(text)
        if text in _FUNCTIONS:
            self.expect("(")
        elif text != "(":
            raise ValueError(f"{text} is not supported")
        inner = self.expression()
        if text == "parseInt" and self.take(","):
            self.expect("10")
        self.expect(")")
        return inner if text == "(" else (text, inner)

    def reference(self, variable: str) -> Expression:
        """Read `rules.x` or `meta.x.text`. None names the latest rule, and "" the current one."""
        if (name := self.property()) is None:
            raise ValueError("expected a rule")
        if name in ("latest", "current")[: 1 + (variable == "meta")] and self.take("("):
            self.expect(")")
            name = None if name == "latest" else ""
        if variable == "meta":
            self.expect(".", "text")
        return (variable, name)

    def collection(self, opening: str) -> Expression:
        items: list[Any] = ["object" if opening == "{" else "array"]
        while not self.take("}" if opening == "{" else "]"):
            if len(items) > 1:
                self.expect(",")
            if opening == "{":
                items.append(self.key())
                self.expect(":")
            items.append(self.expression())
        return tuple(items)


class Scope:
    """The variables of one match of a rule. None stands for undefined throughout.

    Attributes:
        out: The rule's value so far.
        references: The latest match of each rule that this one refers to; under None, of any.
    """

    def __init__(self, text: Value) -> None:
        self.out: Value | None = text.holding({})
        self.references: dict[str | None, Reference] = {"": Reference(None, text)}
        self.spoilt = False

    def run(self, statements: tuple[Statement, ...] | None, item: Value) -> None:
        """Apply the tag that follows `item`. One that cannot be honoured leaves no value."""
        self.spoilt |= statements is None
        try:
            for path, expression in statements or ():
                self.out = _assigned(self.out, path, self._value(expression, item))
                self.spoilt |= len(json.dumps(self.out and self.out.plain())) > MAX_VALUE_LENGTH
                if self.spoilt:
                    break
        except RecursionError:
            self.spoilt = True
        if self.spoilt:
            self.out = None

    def _value(self, expression: Expression, item: Value) -> Value | None:
        operation, *operands = expression
        if operation == "constant":
            return item.holding(operands[0])
        if operation in ("rules", "meta"):
            found = self.references.get(operands[0])
            return found and (found.value if operation == "rules" else found.text)
        if operation == "get":
            whole = self._value(operands[0], item)
            return whole.data.get(operands[1]) if whole and isinstance(whole.data, dict) else None
        values = [self._value(x, item) if isinstance(x, tuple) else x for x in operands]
        match operation, *values:
            case ("out",):
                return self.out
            case "object", *pairs:
                members = zip(pairs[::2], pairs[1::2], strict=True)
                return Value({key: v for key, v in members if v}, item.first, item.end)
            case "array", *items if all(items):
                return Value(items, item.first, item.end)
            case "push", Value(list(items)) as array, Value() as last:
                return array._replace(data=[*items, last], end=last.end)
            case "?", condition, chosen, other:
                return chosen if _is_true(condition) else other
            case "||", first, second:
                return first if _is_true(first) else second
        known = [value for value in values if value and value.source != "wildcard"]
        if len(known) < len(values):
            return None
        data = _computed(operation, [value.data for value in known])
        span = min(value.first for value in known), max(value.end for value in known)
        return None if data is None else Value(data, *span)


def _assigned(target: Value | None, path: tuple[str, ...], value: Value | None) -> Value | None:
    if not path:
        return value
    if target is None or not isinstance(target.data, Mapping):
        return target  # as in ECMAScript, a number or a string takes no property
    members = {**target.data, path[0]: _assigned(target.data.get(path[0]), path[1:], value)}
    return target._replace(data={key: inner for key, inner in members.items() if inner})


def _is_true(value: Value | None) -> bool:
    return value is not None and (isinstance(value.data, dict | list) or bool(value.data))


def _computed(operation: str, operands: list[Any]) -> Any:
    """Apply an operator or a function to strings and numbers; None where that would give NaN."""
    if not all(isinstance(operand, str | int | float) for operand in operands):
        return None
    if operation == "String" or (operation == "+" and str in map(type, operands)):
        return "".join(x if isinstance(x, str) else json.dumps(x) for x in operands)
    with suppress(ValueError, ArithmeticError):
        numbers = list(map(float, operands))
        number = _ARITHMETIC[operation](*numbers) if operation in _ARITHMETIC else numbers[0]
        if math.isfinite(number):
            return int(number) if operation == "parseInt" or number == int(number) else number
    return None
