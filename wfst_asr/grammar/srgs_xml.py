"""The reader of SRGS 1.0 in its XML form. No entity is expanded and no DTD fetched."""

import io
from dataclasses import dataclass, field
from typing import Any
from xml.sax import SAXParseException, handler

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.nodes import NULL, SPECIAL_RULES, VOID, Node, Ref, choice, phrase
from wfst_asr.grammar.notation import attach_tags, read_repeat, read_weight
from wfst_asr.grammar.srgs import check_header, define_rule, link

_NAMESPACE = "http://www.w3.org/2001/06/grammar"
_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
_EXPANSIONS = ("item", "one-of", "ruleref", "token", "tag")
_ALLOWED = {
    "": ("grammar",),
    "grammar": ("rule", "meta", "metadata", "lexicon", "tag"),
    "rule": (*_EXPANSIONS, "example"),
    "item": _EXPANSIONS,
    "one-of": ("item",),
}


def read_xml(text: str, document: Document) -> None:
    """Fill the document. Elements of other namespaces are skipped with their content."""
    document.form = "xml"
    reader = _Reader(document)
    # A DOCTYPE is usual here. With external entities off, it is accepted and left unread.
    parser = create_parser(forbid_external=False)
    parser.setFeature(handler.feature_external_ges, False)
    parser.setFeature(handler.feature_namespaces, True)
    parser.setContentHandler(reader)
    try:
        parser.parse(io.StringIO(text))
    except SAXParseException as error:
        remedy = "close every element and quote, and write & as &amp;"
        document.fault(error.getLineNumber(), f"broken XML: {error.getMessage()}", remedy)
    except DefusedXmlException:
        document.fault(reader.line, "XML entities are not expanded", "write their text in place")


@dataclass
class _Element:
    name: str
    attributes: dict[str, str]
    line: int
    items: list[Node | str] = field(default_factory=list)
    weights: list[float | None] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    text_line: int = 0


class _Reader(handler.ContentHandler):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.open = [_Element("", {}, 1)]
        self.skipping = 0
        self.namespace: str | None = _NAMESPACE
        self.locator: Any = None

    @property
    def line(self) -> int:
        return self.locator.getLineNumber()

    def setDocumentLocator(self, locator: Any) -> None:
        self.locator = locator

    def skippedEntity(self, name: str) -> None:
        self.document.fault(self.line, f"&{name}; is not expanded", "write its text in place")

    def characters(self, content: str) -> None:
        element = self.open[-1]
        if not self.skipping:
            element.text.append(content)
            element.text_line = element.text_line or (self.line if content.strip() else 0)

    def startElementNS(self, name: tuple[str | None, str], qname: Any, attrs: Any) -> None:
        (space, tag), parent = name, self.open[-1]
        if not parent.name and name == (None, "grammar"):
            self.namespace = None  # VoiceXML platforms take a grammar without xmlns
        if not self.skipping and not parent.name and name != (self.namespace, "grammar"):
            remedy = f'start with <grammar xmlns="{_NAMESPACE}" version="1.0" xml:lang="en-US">'
            self.document.fault(self.line, "this XML is not an SRGS grammar", remedy)
        elif not self.skipping and space == self.namespace and tag not in ("metadata", "example"):
            if tag in (allowed := _ALLOWED.get(parent.name, ())):
                own = {k[1]: v for k, v in attrs.items() if k[0] in (None, _XML_NAMESPACE)}
                self.take_words(parent)
                self.open.append(_Element(tag, own, self.line))
                if tag == "grammar":
                    self.header(own)
                return
            remedy = f"use only {', '.join(allowed) or 'text'} there"
            self.document.fault(self.line, f"<{tag}> cannot stand in <{parent.name}>", remedy)
        self.skipping += 1

    def endElementNS(self, name: Any, qname: Any) -> None:
        if self.skipping:
            self.skipping -= 1
            return
        element = self.open.pop()
        parent = self.open[-1]
        try:
            item = self.finish(element)
            weight = element.attributes.get("weight")
            parent.weights.append(None if weight is None else read_weight(weight))
        except AsrError as error:
            self.document.fault(element.line, error.problem, error.remedy)
            parent.weights.append(None)
            item = VOID
        parent.items.append(item)

    def header(self, attributes: dict[str, str]) -> None:
        if attributes.get("version") != "1.0":
            self.document.fault(self.line, "the grammar is not version 1.0", 'add version="1.0"')
        for name in {"root", "mode", "base", "tag-format", "lang"} & attributes.keys():
            self.document.settings["language" if name == "lang" else name] = attributes[name]

    def take_words(self, element: _Element) -> None:
        """Turn the text gathered so far into one item."""
        if text := "".join(element.text).replace('"', " ").strip():
            if element.name in ("rule", "item", "token"):
                element.items.append(phrase(text, element.text_line))
            else:
                problem = f"{text!r:.40} cannot stand directly in <{element.name}>"
                self.document.fault(element.text_line, problem, "put it in an <item> of a rule")
        element.text, element.text_line = [], 0

    def finish(self, element: _Element) -> Node | str:
        name, attributes, line = element.name, element.attributes, element.line
        if name == "tag":
            return "".join(element.text)
        self.take_words(element)
        if name == "ruleref":
            return self.reference(attributes, line)
        if name == "one-of" and element.items:
            return choice([attach_tags([item]) for item in element.items], element.weights)
        if name in ("one-of", "rule", "token") and not element.items:
            remedy = 'give it content, or <ruleref special="VOID"/> to match nothing'
            self.document.fault(line, f"this <{name}> is empty", remedy)
        body = attach_tags(element.items)
        if name == "item" and "repeat" in attributes:
            return read_repeat(body, attributes["repeat"], attributes.get("repeat-prob"))
        if name == "rule":
            if not attributes.get("id"):
                raise AsrError("this rule has no name", 'add id="name"')
            public = attributes.get("scope") == "public"
            define_rule(self.document, attributes["id"], body, line, public=public)
        elif name == "meta" and attributes.get("name") == "base":
            self.document.settings["meta base"] = attributes.get("content", "")
        elif name == "grammar":
            check_header(self.document, line, 'xml:lang="en-US" to <grammar>')
        return body if name in ("item", "token") else NULL

    def reference(self, attributes: dict[str, str], line: int) -> Node:
        if "uri" in attributes and "special" not in attributes:
            return Ref(link(self.document, attributes["uri"], attributes.get("type", "")), line)
        if "uri" in attributes or attributes.get("special") not in SPECIAL_RULES:
            remedy = 'give either uri="#rule" or special="NULL", "VOID" or "GARBAGE"'
            raise AsrError("this <ruleref> does not name one rule", remedy)
        return SPECIAL_RULES[attributes["special"]]
