"""The W3C Pronunciation Lexicon Specification (PLS) 1.0."""

from dataclasses import dataclass, field
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.sax import parseString

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg


@dataclass(frozen=True)
class Saying:
    """A <phoneme> in some alphabet, or an <alias>, whose alphabet is None."""

    line: int
    text: str
    alphabet: str | None
    preferred: bool


@dataclass
class Lexeme:
    """Spellings that share their sayings."""

    line: int
    graphemes: list[str] = field(default_factory=list)
    sayings: list[Saying] = field(default_factory=list)


def parse_pls(data: bytes, path: PathArg) -> tuple[str, list[Lexeme]]:
    """Return a document's language tag and lexemes. Entities are neither expanded nor fetched."""
    handler = _Handler(path)
    try:
        parseString(data.removeprefix(b"\xef\xbb\xbf").lstrip(), handler)
    except SAXParseException as error:
        problem = f"this is not well-formed XML: {error.getMessage()}"
        raise SourceError(path, error.getLineNumber(), problem, "correct the markup") from None
    except DefusedXmlException:
        problem = "XML entities and external references are not read"
        raise SourceError(path, handler.line, problem, "remove the DOCTYPE") from None
    except (LookupError, ValueError) as error:
        raise SourceError(path, 1, f"cannot decode it: {error}", "save it as UTF-8") from None
    return handler.language, handler.lexemes


class _Handler(ContentHandler):
    def __init__(self, path: PathArg) -> None:
        super().__init__()
        self.path, self.language, self.alphabet = path, "en", "ipa"
        self.lexemes: list[Lexeme] = []
        self.open: list[tuple[str, AttributesImpl]] = []
        self.text: list[str] = []

    @property
    def line(self) -> int:
        return self._locator.getLineNumber() or 1  # type: ignore[attr-defined]

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        name = name.rpartition(":")[2]
        if not self.open:
            if name != "lexicon":
                problem = f"the root element is <{name}>, not <lexicon>"
                raise SourceError(self.path, self.line, problem, "give a W3C PLS file")
            self.language = attrs.get("xml:lang", self.language)
            self.alphabet = attrs.get("alphabet", self.alphabet)
        elif len(self.open) == 1 and name == "lexeme":
            self.lexemes.append(Lexeme(self.line))
        self.open.append((name, attrs))
        self.text.clear()

    def characters(self, content: str) -> None:
        self.text.append(content)

    def endElement(self, _: str) -> None:
        name, attrs = self.open.pop()
        if len(self.open) != 2 or self.open[1][0] != "lexeme":
            return
        text = " ".join("".join(self.text).split())
        if name == "grapheme" and text:
            self.lexemes[-1].graphemes.append(text)
        elif name in ("phoneme", "alias"):
            alphabet = attrs.get("alphabet", self.alphabet).lower() if name == "phoneme" else None
            saying = Saying(self.line, text, alphabet, attrs.get("prefer") == "true")
            self.lexemes[-1].sayings.append(saying)
