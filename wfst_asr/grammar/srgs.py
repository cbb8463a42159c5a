"""What the two forms of the W3C Speech Recognition Grammar Specification 1.0 have in common."""

from wfst_asr.core.errors import suggest
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.nodes import Marked, Node, Token, children, too_deep, with_children

_KEYS = {"star": "*", "pound": "#"}


def define_rule(document: Document, name: str, body: Node, line: int, *, public: bool) -> None:
    """Add a rule whose value tags may set and read, under the header read so far."""
    if not too_deep(body):
        body = _apply_header(body, document.settings)
    document.define(name, Marked(body, "rule", name), line, public=public)


def _apply_header(node: Node, settings: dict[str, str]) -> Node:
    if isinstance(node, Token) and settings.get("mode") == "dtmf":
        return Token(_KEYS.get(node.text, node.text), node.line)
    inner = [_apply_header(child, settings) for child in children(node)]
    if isinstance(node, Marked) and settings.get("tag-format", "").endswith("-literals"):
        return Marked(inner[0], "literal", node.text)
    return with_children(node, inner)


def link(document: Document, uri: str, media_type: str) -> str:
    """Record a reference by URI, and return the name that its Ref is to carry."""
    if uri.startswith("#"):
        return uri[1:]
    name = f"<{uri}>{media_type}"
    document.links[name] = uri, media_type
    return name


def check_header(document: Document, line: int, language_example: str) -> None:
    """Note what the standard demands of a header and this one lacks."""
    settings = document.settings
    mode = settings.setdefault("mode", "voice")
    if mode not in ("voice", "dtmf"):
        document.fault(line, f"there is no mode {mode!r:.40}", "write voice or dtmf")
    if mode == "voice" and not settings.get("language"):
        document.fault(line, "the grammar declares no language", f"add {language_example}")
    if (root := settings.get("root")) is not None and root not in document.rules:
        remedy = suggest(root, document.rules, "define it")
        document.fault(line, f"the root rule <{root}> is not defined", remedy)
        del settings["root"]
