"""The reader of SRGS 1.0 in its ABNF form."""

import re
from functools import partial

from lark import Token as Lexeme

from wfst_asr.grammar.document import Document
from wfst_asr.grammar.notation import read_rule, statements
from wfst_asr.grammar.srgs import check_header, define_rule, link

_URI = r"<[^<>\n]*>(?:\s*~\s*<[^<>\n]*>)?"
_TOKENS = (
    rf"(?P<LINK>\${_URI})|(?P<RULE>\$[\w.:-]+)|(?P<REPEAT><\s*[0-9][-0-9./\s]*>)|(?P<URI>{_URI})"
    r"|(?P<WEIGHT>/[^/\n|;]*/)|(?P<LONG_TAG>\{!\{.*?\}!\})|(?P<FREE_TAG>\{(?!!\{)[^}]*\})"
    r"|(?P<UNCLOSED_TAG>\{.*)|(?P<LANGUAGE>![A-Za-z][\w-]*)"
    r"""|(?P<QUOTED>"[^"]*"|(?<=\s)'[^']*'(?=\s*;|\s+is\b))"""
    r'|(?P<WORD>[^\s;=|*+?<>()\[\]{}"/$!]+)'
)
_SETTINGS = {"language": "WORD", "mode": "WORD", "root": "RULE", "tag-format": "URI", "base": "URI"}


def read_abnf(text: str, document: Document) -> None:
    """Fill the document. Language attachments and lexicon declarations have no effect."""
    document.form = "abnf"
    if not re.match(r"\s*#ABNF 1\.0( [\w.:-]+)?;[ \t]*\n", text):
        remedy = "write #ABNF 1.0 UTF-8; on a line of its own"
        document.fault(1, "the header is not that of ABNF 1.0", remedy)
    text = re.sub(r"\A(\s*)#[^;\n]*;?", r"\1", text)
    for statement in statements(text, _TOKENS, partial(_refine, document), document):
        statement = [token for token in statement if token.type != "LANGUAGE"] or statement
        if not _declare(statement, document):
            name, body, public = read_rule(statement, document, "public $name = some words;")
            if name:
                define_rule(document, name, body, statement[0].line or 0, public=public)
    check_header(document, 1, "language en-US;")


def _refine(document: Document, kind: str, text: str) -> tuple[str, str]:
    if kind == "LINK":
        uri, *media_type = (part.strip() for part in re.findall("<([^<>]*)>", text))
        return "RULE", link(document, uri, "".join(media_type))
    if kind == "RULE":
        return kind, text[1:]
    if kind == "LONG_TAG":
        return "FREE_TAG", text[3:-3]
    if kind in ("REPEAT", "URI", "WEIGHT", "FREE_TAG", "QUOTED"):
        return "WORD" if kind == "QUOTED" else kind, text[1:-1]
    return kind, text


def _declare(statement: list[Lexeme], document: Document) -> bool:
    kinds = [token.type for token in statement]
    keyword = statement[0].value
    if kinds == ["WORD", _SETTINGS.get(keyword)]:
        if keyword in document.settings:
            document.fault(statement[0].line, f"{keyword} is declared twice", "keep one")
        document.settings[keyword] = statement[1].value
    elif keyword in ("meta", "http-equiv") and kinds == ["WORD"] * 4 and statement[2] == "is":
        if (keyword, statement[1]) == ("meta", "base"):
            document.settings["meta base"] = statement[3].value
    else:
        return kinds == ["FREE_TAG"] or (keyword == "lexicon" and kinds == ["WORD", "URI"])
    return True
