"""The reader of JSpeech Grammar Format 1.0."""

import codecs
import re
from dataclasses import replace

from lark import Token as Lexeme

from wfst_asr.core.language import LANGUAGE_TAG
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.nodes import Marked, tags_in
from wfst_asr.grammar.notation import read_rule, statements
from wfst_asr.grammar.sisr import is_script

_TOKENS = (
    r"(?P<RULE><[^<>\n;]*>)|(?P<WEIGHT>/[^/\n|;]*/)|(?P<REPEAT>[*+])"
    r'|(?P<TAG>\{(?:[^}\\]|\\.)*+\})|(?P<QUOTED>"(?:[^"\\\n]|\\.)*+")|(?P<UNCLOSED_TEXT>[{"].*)'
    r'|(?P<WORD>(?:[^\s;=|*+<>()\[\]{}"/]|/(?=[^\W\d]))+)'
)


def read_jsgf(text: str, document: Document) -> None:
    """Fill the document. The header and the grammar's name may be left out."""
    document.form = "jsgf"
    if header := re.match(r"(\s*)#JSGF([^;\n]*)(;?)", text, re.IGNORECASE):
        if header[2].lower().split()[:1] not in (["v1.0"], ["1.0"]) or not header[3]:
            line = header[1].count("\n") + 1
            document.fault(line, "the header is not that of JSGF 1.0", "write #JSGF V1.0;")
        if tags := list(filter(_is_locale, header[2].split()[1:])):
            document.settings["language"] = tags[-1]
        text = header[1] + text[header.end() :]
    for statement in statements(text, _TOKENS, _refine, document):
        if not _declare(statement, document):
            name, body, public = read_rule(statement, document, "public <name> = some words;")
            if name:
                document.define(name, body, statement[0].line, public=public)
    if any(is_script(tag) for rule in document.rules.values() for tag in tags_in(rule.body)):
        for name, rule in document.rules.items():  # each has a value of its own, as in SRGS
            document.rules[name] = replace(rule, body=Marked(rule.body, "rule", name))


def _is_locale(field: str) -> bool:
    """Tell a locale from an encoding, since real files have either where the other belongs."""
    try:
        codecs.lookup(field)
    except LookupError:
        return bool(re.fullmatch(LANGUAGE_TAG, field)) and (field[:2].islower() or len(field) == 2)
    return False


def _refine(kind: str, text: str) -> tuple[str, str]:
    if kind in ("RULE", "WEIGHT"):
        inside = text[1:-1].strip()
        return (kind, inside) if inside else ("STRAY", text)
    if kind == "REPEAT":
        return kind, "0-" if text == "*" else "1-"
    if kind == "TAG":
        return kind, re.sub(r"\\([\\{}])", r"\1", text[1:-1])
    if kind == "QUOTED":
        return "WORD", re.sub(r'\\([\\"])', r"\1", text[1:-1])
    return kind, text


def _declare(statement: list[Lexeme], document: Document) -> bool:
    kinds = [token.type for token in statement[:3]]
    keyword, line = statement[0].lower(), statement[0].line or 0
    if keyword == "grammar" and kinds == ["WORD", "WORD"]:
        document.name = statement[1].value
    elif keyword == "import" and kinds == ["WORD", "RULE"]:
        grammar, _, rule = statement[1].value.rpartition(".")
        if grammar:
            document.imports.append((grammar, rule, line))
        else:
            document.fault(line, "this import names no rule", f"write import <{rule}.*>;")
    else:
        return False
    return True
