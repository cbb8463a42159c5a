"""The rule notation that JSGF and SRGS ABNF share. Each brings its own tokens."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from lark import Lark, Transformer, UnexpectedToken, v_args
from lark import Token as Lexeme
from lark.lexer import Lexer

from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.nodes import (
    NULL,
    SPECIAL_RULES,
    VOID,
    Marked,
    Node,
    Ref,
    Repeat,
    choice,
    phrase,
    series,
)

COMMENT = r"(?P<SKIP>\s+|//[^\n]*|/\*.*?\*/)|(?P<UNCLOSED>/\*.*)"
PUNCTUATION = r"(?P<_OR>\|)|(?P<_OPEN>\()|(?P<_CLOSE>\))|(?P<_MAY>\[)|(?P<_YAM>\])|(?P<EQUALS>=)"

# A TAG follows its item, as in JSGF. A FREE_TAG is an item itself, as in SRGS.
_SYNTAX = """
start: alternative (_OR alternative)*
alternative: [WEIGHT] item+
?item: WORD -> words
     | RULE -> reference
     | FREE_TAG -> free_tag
     | _OPEN start _CLOSE
     | _OPEN _CLOSE -> nothing
     | _MAY start _YAM -> optional
     | item REPEAT -> repeat
     | item TAG -> tag
%declare WORD RULE WEIGHT REPEAT TAG FREE_TAG _OR _OPEN _CLOSE _MAY _YAM
"""


def statements(
    text: str, tokens: str, refine: Callable[[str, str], tuple[str, str]], document: Document
) -> Iterator[list[Lexeme]]:
    """Yield the tokens before each semicolon, so that a fault spoils one statement only.

    `tokens` is a pattern whose group names are token types, and `refine` turns a type and its
    text into the final type and value.
    """
    pattern = re.compile(f"{COMMENT}|(?P<END>;)|{PUNCTUATION}|{tokens}|(?P<STRAY>.)", re.DOTALL)
    line = 1
    statement: list[Lexeme] = []
    for found in pattern.finditer(text):
        kind, written = found.lastgroup or "", found[0]
        if kind.startswith("UNCLOSED"):
            document.fault(line, f"{written.split()[0]!r:.30} is never closed", "close it")
            return
        if kind == "END" and statement:
            yield statement
            statement = []
        elif kind == "EQUALS" and (cut := _next_rule(statement)):
            _missing_semicolon(statement[:cut], document)
            yield statement[:cut]
            statement = statement[cut:]
        if kind not in ("SKIP", "END"):
            statement.append(Lexeme(*refine(kind, written), line=line))
        line += written.count("\n")
    if statement:
        _missing_semicolon(statement, document)
        yield statement


def _next_rule(statement: list[Lexeme]) -> int:
    """Return where a rule's head starts, if one ends the statement; otherwise 0."""
    if len(statement) < 2 or statement[-1].type != "RULE":
        return 0
    cut = len(statement) - 1 - (statement[-2] in ("public", "private"))
    return cut if cut and statement[cut - 1].line != statement[cut].line else 0


def _missing_semicolon(statement: list[Lexeme], document: Document) -> None:
    document.fault(statement[-1].line, "this statement has no closing semicolon", "end it with ;")


def read_rule(statement: list[Lexeme], document: Document, example: str) -> tuple[str, Node, bool]:
    """Return a rule's name, body and whether it is public; the name is "" if this is no rule."""
    scope = statement[0].lower() if statement[0].type == "WORD" else ""
    head = statement[1:] if scope in ("public", "private") else statement
    if [token.type for token in head[:2]] != ["RULE", "EQUALS"]:
        problem = f"{statement[0].value!r:.40} starts neither a rule nor a declaration"
        document.fault(statement[0].line, problem, f"write a rule as: {example}")
        named = head and head[0].type == "RULE"
        return head[0].value if named else "", VOID, scope == "public"
    name, body = head[0].value, VOID
    try:
        return name, _parser().parse(head[2:]), scope == "public"  # type: ignore[return-value]
    except UnexpectedToken as error:
        problem, remedy = _explain(error.token, head[2:])
        line = statement[-1].line if error.token.type == "$END" else error.token.line
        document.fault(line, f"in rule <{name}>, {problem}", remedy)
    except _Misread as error:
        document.fault(error.line, f"in rule <{name}>, {error.problem}", error.remedy)
    return name, body, scope == "public"


def _explain(token: Lexeme, body: list[Lexeme]) -> tuple[str, str]:
    if not body:
        return "nothing follows the =", "give it words, or the special rule NULL or VOID"
    if token.type in ("$END", "_CLOSE", "_YAM"):
        kinds = [token.type for token in body]
        for opening, closing, pair in ("_OPEN", "_CLOSE", ("(", ")")), ("_MAY", "_YAM", ("[", "]")):
            if (surplus := kinds.count(opening) - kinds.count(closing)) != 0:
                have, lack = pair if surplus > 0 else pair[::-1]
                return f"a {have} has no matching {lack}", f"add the {lack}, or remove the {have}"
    if token.type in ("$END", "_CLOSE", "_YAM", "_OR"):
        remedy = (
            "give every alternative words; put what is optional in [ ]; close inner groups first"
        )
        return "an alternative is empty or a group is closed out of turn", remedy
    remedy = "check what comes before it; to use it as a word, put it in double quotes"
    return f"{token.value!r:.40} is out of place", remedy


class _Misread(AsrError):
    def __init__(self, line: int | None, cause: AsrError) -> None:
        super().__init__(cause.problem, cause.remedy)
        self.line = line


def read_weight(text: str) -> float:
    """Return a weight; raise AsrError unless it is a number from 0 upward."""
    try:
        weight = float(text.strip().removesuffix("f"))  # JSGF allows Java's 8f
    except ValueError:
        weight = math.nan
    if not 0 <= weight <= 1e300:
        raise AsrError(f"{text!r:.40} is not a weight", "write a number from 0 upward, such as 2.5")
    return weight


def read_repeat(item: Node, count: str, chance: str | None) -> Node:
    """Return the item repeated `n`, `m-n` or `m-` times; raise AsrError if that is misspelt."""
    parts = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:(-)\s*([0-9]{1,18})?\s*)?", count)
    if not parts or (parts[3] and int(parts[3]) < int(parts[1])):
        raise AsrError(f"{count!r:.40} is not a repeat count", "write one such as 3, 2-4 or 1-")
    probability = 0.5 if chance is None else read_weight(chance)
    if probability > 1:
        raise AsrError(f"the repeat probability {chance} is above 1", "keep it from 0 to 1")
    most = int(parts[3]) if parts[3] else None if parts[2] else int(parts[1])
    return Repeat(item, int(parts[1]), most, probability)


def attach_tags(items: list[Node | str]) -> Node:
    """Return an SRGS sequence with each tag, given as its text, on the item before it."""
    nodes: list[Node] = []
    stacked = 0
    for item in items:
        stacked = stacked + 1 if isinstance(item, str) else 0
        if isinstance(item, str):  # a long run of tags must not count as deep nesting
            item = Marked(nodes.pop() if nodes and stacked <= 8 else NULL, "tag", item)
        nodes.append(item)
    return series(nodes)


@v_args(inline=True)
class _Nodes(Transformer[Lexeme, Node]):
    def start(self, *alternatives: tuple[Node, float | None]) -> Node:
        return choice(*zip(*alternatives, strict=True))

    def alternative(self, weight: Lexeme | None, *items: Node | str) -> tuple[Node, float | None]:
        try:
            return attach_tags(list(items)), None if weight is None else read_weight(weight.value)
        except AsrError as error:
            raise _Misread(weight.line if weight is not None else None, error) from None

    def words(self, token: Lexeme) -> Node:
        return phrase(token.value, token.line or 0)

    def reference(self, token: Lexeme) -> Node:
        return SPECIAL_RULES.get(token.value) or Ref(token.value, token.line or 0)

    def free_tag(self, token: Lexeme) -> str:
        return token.value

    def nothing(self) -> Node:
        return NULL

    def optional(self, item: Node) -> Node:
        return Repeat(item, 0, 1)

    def repeat(self, item: Node | str, token: Lexeme) -> Node:
        count, slash, chance = token.value.partition("/")
        try:
            return read_repeat(attach_tags([item]), count, chance.rstrip("/ ") if slash else None)
        except AsrError as error:
            raise _Misread(token.line, error) from None

    def tag(self, item: Node, token: Lexeme) -> Node:
        return Marked(item, "tag", token.value)


class _Given(Lexer):
    """Hands the parser tokens that are already made."""

    def __init__(self, _: Any) -> None:
        pass

    def lex(self, tokens: Any) -> Iterator[Lexeme]:  # type: ignore[override]
        return iter(tokens)


@cache
def _parser() -> Lark:
    return Lark(_SYNTAX, parser="lalr", lexer=_Given, transformer=_Nodes())
