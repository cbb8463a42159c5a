"""The ways to get a Grammar. Each raises an AsrError that lists every fault found."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError, SourceError, suggest
from wfst_asr.core.files import PathArg, decode_text
from wfst_asr.core.language import require_tag
from wfst_asr.core.resources import bundled
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.formats import MAX_GRAMMAR_BYTES, read_file, read_source
from wfst_asr.grammar.home_assistant import home_assistant_file
from wfst_asr.grammar.link import link
from wfst_asr.grammar.lists import Lists, phrase_list, read_list
from wfst_asr.grammar.network import network_of
from wfst_asr.grammar.nodes import Rule
from wfst_asr.grammar.tree import Grammar

__all__ = [
    "grammar_from_machine",
    "grammar_from_phrases",
    "grammar_from_text",
    "load_grammar",
    "locate",
    "read_list",
]

HOME_ASSISTANT = "home-assistant"


def locate(source: PathArg, language: str | None = None) -> Path:
    """Return the file at this path or, if there is none, the bundled grammar of this name."""
    path = Path(source)
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 (Path.exists can raise)
        return path
    if str(source).lower() == HOME_ASSISTANT:
        return home_assistant_file(language or "en")
    names = {file.stem: file for file in sorted(bundled("grammars").glob("*.jsgf"))}
    if found := names.get(str(source).lower().removesuffix(".jsgf")):
        return found
    known = [*names, HOME_ASSISTANT]
    otherwise = f"give a file's path, or a bundled grammar's name: {', '.join(known)}"
    remedy = suggest(str(source), known, otherwise)
    raise SourceError(source, None, "there is no such grammar", remedy)


def load_grammar(
    source: PathArg, *, lists: Lists | None = None, language: str | None = None
) -> Grammar:
    """Read a grammar file, or a bundled grammar by name, with all that it refers to.

    Args:
        lists: Each replaces the rule of its name, or supplies it if the grammar only uses it.
        language: The language of the words, if the grammar's header does not give it.
    """
    language = language and require_tag(language)
    return link(read_file(locate(source, language), language), lists or {})


def grammar_from_text(
    text: str, *, name: str = "grammar", lists: Lists | None = None, language: str | None = None
) -> Grammar:
    """Read JSGF, or the format that the header gives. It may use built-in rules, but no file."""
    data = text.encode(errors="surrogatepass")
    if len(data) > MAX_GRAMMAR_BYTES:
        problem = f"the grammar is larger than the limit of {MAX_GRAMMAR_BYTES >> 20} MB"
        raise SourceError(name, None, problem, "give long lists of phrases as lists")
    document = Document(name, None, name=name, fallback_language=language and require_tag(language))
    return link(read_source(decode_text(data, name), document), lists or {})


def grammar_from_phrases(phrases: Iterable[str]) -> Grammar:
    """Return the grammar of exactly these phrases, as one rule named `phrases`."""
    body = phrase_list(phrases, "the grammar")
    if not body.entries:
        raise AsrError("the list of phrases is empty", "give at least one")
    return Grammar({"phrases": Rule(body, "phrases")}, ("phrases",))


def grammar_from_machine(machine: ArrayFst, symbols: Mapping[int, str], name: str) -> Grammar:
    """Return the grammar of a word acceptor, as one rule named after the file or label `name`."""
    rule = Path(name).stem or "grammar"
    return Grammar({rule: Rule(network_of(machine, symbols, str(name)), str(name))}, (rule,))
