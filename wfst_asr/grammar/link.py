"""Joining a grammar file, the files it refers to and the built-in rules into one Grammar."""

import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from wfst_asr.core.errors import AsrError, Faults, SourceError, suggest
from wfst_asr.core.language import is_english
from wfst_asr.core.resources import bundled
from wfst_asr.grammar.builtin import name_from_uri, ranged_rule, translated_rule
from wfst_asr.grammar.document import MAX_GENERATED, Document
from wfst_asr.grammar.formats import SUFFIXES, read_file
from wfst_asr.grammar.lists import Lists
from wfst_asr.grammar.nodes import (
    NULL,
    SPECIAL_RULES,
    VOID,
    Marked,
    Ngram,
    Node,
    Ref,
    Rule,
    children,
    walk,
    with_children,
    written_words,
)
from wfst_asr.grammar.tree import Grammar, fill_lists
from wfst_asr.grammar.values import TYPES

MAX_FAULTS = 50

_NGRAM_FILE = r"(?i).+\.(arpa|lm)(\.gz|\.bz2)?"
_IMPORTABLE = [suffix for suffix, form in SUFFIXES.items() if form != "hassil"]
_MEDIA_TYPES = {"application/srgs": "abnf", "application/srgs+xml": "xml"}


def link(main: Document, lists: Lists) -> Grammar:
    """Return the grammar whose active rules are `main`'s root and public ones, or raise Faults."""
    linker = _Linker(main, lists)
    rules = linker.run()
    roots = [main.settings["root"]] if main.settings.get("root") in main.rules else []
    roots = list(dict.fromkeys(roots + main.public))
    if not roots and not main.faults:
        main.fault(None, "the grammar has no public rule", "mark the rules to listen for as public")
    linker.files |= {path.resolve(): None for doc in linker.prefixes for path in doc.companions}
    faults = [
        fault
        for document in linker.prefixes
        for fault in sorted(document.faults, key=lambda fault: getattr(fault, "line", 0) or 0)
    ]
    try:
        if roots:
            files, absent = tuple(linker.files), tuple(linker.absent)
            grammar = Grammar(fill_lists(rules, lists), tuple(roots), files, main.language, absent)
    except Faults as error:
        faults += error.faults
    if len(faults) > MAX_FAULTS:
        faults[MAX_FAULTS:] = [AsrError(f"{main.file}: more faults follow these")]
    if faults:
        raise Faults(faults)
    return grammar


class _Linker:
    def __init__(self, main: Document, lists: Lists) -> None:
        self.main, self.lists = main, lists
        self.language = main.language or "en"
        self.prefixes = {main: ""}
        self.documents = {main.path.resolve(): main} if main.path else {}
        self.files = dict.fromkeys(self.documents)
        self.absent: dict[Path, None] = {}
        self.imported: dict[Document, list[tuple[Document, str]]] = {}
        self.rules: dict[str, Rule] = {}
        self.wanted: list[tuple[Document, str]] = []
        self.keys: dict[tuple[Document, str], str] = {}
        self.taken = set(main.rules)

    def run(self) -> dict[str, Rule]:
        """Link all of the main file's rules, and of other files those that are used."""
        self.imports(self.main)
        for name in self.main.rules:
            self.use(self.main, name)
        for document, name in self.wanted:
            rule = document.rules[name]
            body = self.resolve_all(rule.body, document)
            if (
                self.prefixes[document] == "builtin."
                and name in TYPES
                and not isinstance(body, Ref)
            ):
                body = Marked(body, name, name)
            self.rules[self.keys[document, name]] = replace(rule, body=body)
        return self.rules

    def use(self, document: Document, name: str) -> str:
        """Return a rule's key in the grammar, and see that the rule gets linked."""
        if (document, name) not in self.keys:
            key = self.prefixes[document] + name
            if self.prefixes[document] == "builtin." and not is_english(self.language):
                if key not in self.rules:
                    self.rules[key] = Rule(translated_rule(name, self.language), self.main.file)
                return key
            while document is not self.main and key in self.taken:
                key = f"_{key}"
            self.taken.add(key)
            self.keys[document, name] = key
            self.wanted.append((document, name))
        return self.keys[document, name]

    def resolve_all(self, node: Node, document: Document) -> Node:
        if not isinstance(node, Ref):
            inner = children(node)
            return (
                with_children(node, [self.resolve_all(n, document) for n in inner])
                if inner
                else node
            )
        if len(document.faults) > MAX_FAULTS or self.main.generated > MAX_GENERATED:
            return NULL
        try:
            found = self.resolve(node.name, document)
        except AsrError as error:
            self.note(error, document, node.line)
            return NULL
        return Ref(found, node.line) if isinstance(found, str) else found

    def note(self, error: AsrError, document: Document, line: int) -> None:
        if isinstance(error, SourceError):
            document.faults.append(error)
        else:
            document.fault(line, error.problem, error.remedy)

    def resolve(self, name: str, document: Document) -> str | Node:
        """Return the key of the rule that a name means in this document, or a node in its place."""
        if name in document.rules:
            return self.use(document, name)
        if name in document.links:
            return self.follow(*document.links[name], document)
        if found := self.ranged(name, document) or self.from_imports(name, document):
            return found
        if name in self.lists:
            self.rules.setdefault(name, Rule(VOID, document.file))
            return name
        if re.fullmatch(_NGRAM_FILE, name):
            return self.ngram(self.beside(document, name))
        grammar, _, rule = name.rpartition(".")
        if grammar and document.form == "jsgf":
            return self.exported(self.named(grammar, document), rule, document)
        if name in TYPES:
            return self.use(self.builtins(), name)
        known = [f"<{rule}>" for rule in (*document.rules, *TYPES, *SPECIAL_RULES)]
        otherwise = f"define it, import it, or give its phrases with --list {name}=FILE"
        raise AsrError(
            f"rule <{name}> is not defined", suggest(f"<{name}>", known[-2000:], otherwise)
        )

    def ranged(self, name: str, document: Document) -> str | None:
        key = f"builtin.{name}"
        if key not in self.rules:
            if (body := ranged_rule(name, self.language)) is None:
                return None
            self.main.generate(sum(1 + len(written_words(node)) for node in walk(body)))
            self.rules[key] = Rule(body, document.file)
        return key

    def builtins(self) -> Document:
        return self.read(bundled("grammars") / "builtin.jsgf")

    def read(self, path: Path) -> Document:
        if (real := path.resolve()) not in self.documents:
            document = self.documents[real] = read_file(path, self.main.language)
            ours = real == (bundled("grammars") / "builtin.jsgf").resolve()
            name = document.name if ours or document.name != "builtin" else "_builtin"
            self.prefixes[document] = f"{name}."
            self.files[real] = None
        return self.documents[real]

    def exported(self, source: Document, rule: str, user: Document) -> str:
        if rule in source.public or (source is user and rule in source.rules):
            return self.use(source, rule)
        raise _not_exported(source, rule)

    def imports(self, document: Document) -> list[tuple[Document, str]]:
        """Return the (document, rule) pairs that a JSGF file imports, noting faults once."""
        if document not in self.imported:
            pairs = self.imported[document] = []
            for grammar, rule, line in document.imports:
                try:
                    source = self.named(grammar, document)
                    if rule != "*" and rule not in source.public:
                        raise _not_exported(source, rule)
                    pairs += [(source, r) for r in (source.public if rule == "*" else [rule])]
                except AsrError as error:
                    self.note(error, document, line)
        return self.imported[document]

    def from_imports(self, name: str, document: Document) -> str | None:
        pairs = dict.fromkeys(self.imports(document))
        found = [(s, rule) for s, rule in pairs if f".{s.name}.{rule}".endswith(f".{name}")]
        if len(found) > 1:
            full = " or ".join(f"<{source.name}.{rule}>" for source, rule in found)
            raise AsrError(f"rule <{name}> is imported from several grammars", f"write {full}")
        return self.use(*found[0]) if found else None

    def named(self, grammar: str, document: Document) -> Document:
        """Find a JSGF grammar: beside the document, from its package's root, or bundled."""
        if f".{document.name}".endswith(f".{grammar}"):
            return document
        if grammar == "builtin":
            return self.builtins()
        folder = self.beside(document, ".")
        package_root = folder.joinpath(*[".."] * document.name.count("."))
        for place in folder, package_root, bundled("grammars"):
            for stem in grammar.replace(".", "/").lstrip("/"), grammar, grammar.split(".")[-1]:
                for suffix in _IMPORTABLE:
                    if os.path.isfile(path := place / f"{stem}{suffix}"):  # noqa: PTH113
                        return self.read(path)
                    self.absent[path.absolute()] = None
        remedy = f"put {grammar.replace('.', '/')}.jsgf or .gram beside this file"
        raise AsrError(f"there is no grammar {grammar}", remedy)

    def beside(self, document: Document, relative: str) -> Path:
        if document.path is None:
            problem = "a grammar given as text cannot refer to files"
            raise AsrError(problem, "put all its rules in the one text")
        return document.path.parent / relative

    def follow(self, uri: str, media_type: str, document: Document) -> str | Node:
        """Resolve an SRGS reference to a built-in rule or a local file."""
        if uri.startswith("builtin:"):
            name = name_from_uri(uri)
            if name in TYPES:
                return self.use(self.builtins(), name)
            if key := self.ranged(name, document):
                return key
            raise AsrError(f"there is no {uri}", suggest(name, TYPES, f"use {', '.join(TYPES)}"))
        address, _, rule = uri.partition("#")
        base = document.settings.get("base") or document.settings.get("meta base", "")
        if not re.match(r"/|\w\w+:", address):
            address = base[: base.rfind("/") + 1] + address
        address = unquote(re.sub(r"^file:(//(localhost)?(?=/))?", "", address))
        if re.match(r"[/\\]{2}|\w\w+:", address):
            raise AsrError(
                f"{address} is not fetched", "save it beside this file and name it there"
            )
        path = self.beside(document, address)
        if re.fullmatch(_NGRAM_FILE, address):
            return self.ngram(path)
        source = self.read(_existing(path))
        _check_compatible(source, media_type, document)
        if rule:
            return self.exported(source, rule, document)
        if source.form == "plain" and source.public:
            return self.use(source, source.public[0])
        if source.settings.get("root") not in source.rules:
            raise AsrError(f"{source.file} has no root rule", f"name a rule, as in {uri}#rule")
        return self.use(source, source.settings["root"])

    def ngram(self, path: Path) -> Node:
        real = _existing(path).resolve()
        self.files[real] = None
        return Ngram(str(real))


def _existing(path: Path) -> Path:
    # Unlike Path.is_file, this never raises. A pipe or a device might never end.
    if not os.path.isfile(path):  # noqa: PTH113
        raise AsrError(f"there is no file {path}", "give its path from this grammar's folder")
    return path


def _not_exported(source: Document, rule: str) -> AsrError:
    if rule in source.rules:
        return AsrError(f"rule <{rule}> of {source.file} is private", "mark it as public there")
    remedy = suggest(rule, source.public, "define it there")
    return AsrError(f"{source.file} has no rule <{rule}>", remedy)


def _check_compatible(source: Document, media_type: str, user: Document) -> None:
    if _MEDIA_TYPES.get(media_type, source.form) != source.form:
        raise AsrError(f"{source.file} is not {media_type}", "correct the type, or leave it out")
    theirs, ours = (document.settings.get("mode", "voice") for document in (source, user))
    if theirs != ours:
        raise AsrError(f"{source.file} is a {theirs} grammar", f"refer only to {ours} grammars")
