"""Choosing the reader for a grammar. Readers are imported on use, since lark is slow to import."""

import codecs
import re
from pathlib import Path

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import decode_text, read_bytes
from wfst_asr.core.openfst import MAGIC
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.lists import ListEntry, phrase_lines, phrase_list
from wfst_asr.grammar.network import read_fsg, read_openfst

MAX_GRAMMAR_BYTES = 16 << 20
SUFFIXES = {".jsgf": "jsgf", ".gram": "jsgf", ".jsg": "jsgf", ".abnf": "abnf", ".grxml": "xml",
            ".xml": "xml", ".srgs": "xml", ".fsg": "fsg", ".txt": "phrases",
            ".yaml": "hassil", ".yml": "hassil", ".json": "hassil"}  # fmt: skip

_HEADERS = {
    "jsgf": r"\s*#JSGF",
    "abnf": r"\s*#ABNF",
    "xml": r"\s*<(\?xml|!--|!DOCTYPE|grammar\s)",
    "fsg": r"(\s*+#[^\n]*+)*+\s*FSG_BEGIN",
}
_OTHER_KINDS = {
    r"\.(arpa|lm)(\.(gz|bz2|xz))?$": ("an n-gram", "give it with --lm"),
    r"\.graph$": ("a compiled graph", "give it with --graph"),
    r"\.(dict?|pls)$": ("a lexicon", "give it with --lexicon"),
    r"\.[ct]sv$": ("a table", "give it with --list, or save one phrase a line as .txt"),
    r"\.(wav|flac|mp3|ogg|opus)$": ("a recording", "check the order of the arguments"),
}
_DECLARED_ENCODING = rb"""#(?:JSGF|ABNF) +\S+ +([\w-]+)|<\?xml[^>]*encoding *= *["']([\w-]+)"""


def read_file(path: Path, language: str | None = None) -> Document:
    """Read a grammar file, in `language` unless it names one. Raises only if it is not text."""
    for pattern, (kind, remedy) in _OTHER_KINDS.items():
        if re.search(pattern, path.name, re.IGNORECASE):
            raise SourceError(path, None, f"by its name this is {kind}, not a grammar", remedy)
    data = read_bytes(path, limit=MAX_GRAMMAR_BYTES)
    document = Document(str(path), path, name=path.stem, fallback_language=language)
    if data.startswith(MAGIC) or path.name.lower().endswith((".fst", ".fst.txt", ".att")):
        read_openfst(data, path, document)
        return document
    return read_source(_decode(data, path), document)


def _decode(data: bytes, path: Path) -> str:
    """Decode as JSGF and SRGS prescribe: by byte-order mark, then by header, then as UTF-8."""
    declared = re.match(_DECLARED_ENCODING, data[:200], re.IGNORECASE)
    encoding = (declared[1] or declared[2]).decode() if declared else "utf-8"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif encoding.lower() == "utf-16":  # .NET declares it in files that it then saves as UTF-8
        encoding = "utf-8"
    try:
        if codecs.lookup(encoding).name != "utf-8":
            data = data.decode(encoding).encode()
    except LookupError:
        pass  # real JSGF files have a locale where the encoding belongs
    except UnicodeError:
        problem = f"the text is not in {encoding}, which it declares"
        raise SourceError(path, 1, problem, "save it as UTF-8 and declare that") from None
    return decode_text(data, path)


def read_source(text: str, document: Document) -> Document:
    """Fill an empty document from text, by its header, or else by its extension, or as JSGF."""
    by_suffix = SUFFIXES.get(document.path.suffix.lower(), "jsgf") if document.path else "jsgf"
    headed = (form for form, header in _HEADERS.items() if re.match(header, text, re.IGNORECASE))
    if document.path is None and re.search(r"^intents *: *$", text, re.MULTILINE):
        by_suffix = "hassil"
    match next(headed, by_suffix):
        case "hassil":
            from wfst_asr.grammar.hassil import read_hassil

            read_hassil(text, document)
        case "phrases":
            entries = (ListEntry(phrase, line=line) for line, phrase in phrase_lines(text))
            body = phrase_list(entries, document.file)
            if not body.entries:
                document.fault(None, "the file has no phrases", "write one phrase a line")
            document.define(document.name, body, None, public=True)
        case "fsg":
            read_fsg(text, document)
        case "xml":
            from wfst_asr.grammar.srgs_xml import read_xml

            read_xml(text, document)
        case "abnf":
            from wfst_asr.grammar.abnf import read_abnf

            read_abnf(text, document)
        case _:
            from wfst_asr.grammar.jsgf import read_jsgf

            read_jsgf(text, document)
    return document
