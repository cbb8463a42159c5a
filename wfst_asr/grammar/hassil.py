"""The reader of hassil's intent files, in YAML or JSON. Each intent becomes an active rule."""

import json
import logging
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from wfst_asr.core.errors import AsrError, SourceError, require_extra, suggest
from wfst_asr.core.language import is_english, require_tag, spell_out
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.home_assistant import HOME_LISTS, home_assistant_file
from wfst_asr.grammar.lists import ListEntry, phrase_list
from wfst_asr.grammar.nodes import (
    NULL,
    PART_MARK,
    VOID,
    Marked,
    Node,
    Phrases,
    Ref,
    Repeat,
    Selection,
    Wildcard,
    choice,
    series,
)
from wfst_asr.grammar.numbers import MAX_TABLED, number_table
from wfst_asr.grammar.templates import SPACE, Run, Slot, Templates
from wfst_asr.grammar.yaml_tree import line_of, load_yaml

MAX_PERMUTED = 8
MAX_VALUE_FORMS = 10_000
_SKIP_CHANCE = 0.05  # at no cost, "can you" would stand in for "do not" and "who"
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}
_log = logging.getLogger(__name__)


def read_hassil(text: str, document: Document) -> None:
    """Fill the document. What the file does not define is looked for in Home Assistant's own."""
    document.form = "hassil"
    try:
        is_json = document.path is not None and document.path.suffix.lower() == ".json"
        source = _load_json(text, document.file) if is_json else load_yaml(text, document.file)
    except SourceError as error:
        document.faults.append(error)
        return
    if not (isinstance(source, dict) and "intents" in source):
        remedy = "write hassil's format, with `language:` and `intents:` at the left margin"
        document.fault(line_of(source), "the file has no intents", remedy)
        return
    _Reader(source, document).read()


def _load_json(text: str, file: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = f"broken JSON: {getattr(error, 'msg', 'it nests too deeply')}"
        raise SourceError(file, getattr(error, "lineno", None), problem, "mend it") from None


def _expect(value: Any, kind: type, what: str) -> Any:
    """Return a value of this kind; an empty one for None."""
    if value is not None and not isinstance(value, kind):
        remedy = "put it in double quotes" if kind is str else "see docs/grammars.md for the layout"
        raise AsrError(f"{what} should be {_KINDS[kind]}, but is {value!r:.40}", remedy)
    return kind() if value is None else value


class _ListUse(NamedTuple):
    """A list's rule, the slot that it fills ("" for none), and a block's context as JSON."""

    rule: str
    slot: str
    context: str


@dataclass(eq=False)
class _Scope:
    """The definitions that a block of sentences sees, and the rules converted under them."""

    rules: Mapping[str, Any]
    lists: Mapping[str, Any]
    context: str
    runs: dict[str, Run | None] = field(default_factory=dict)


class _Reader:
    def __init__(self, source: dict[str, Any], document: Document) -> None:
        self.hassil = require_extra("hassil", "home-assistant")
        self.source, self.document = source, document
        self.templates = Templates(self.define_part, self.fill)
        self.intent, self.language = "", "en"
        self.no_spaces = False
        self.parsed: dict[str, Any] = {}
        self.lists: dict[tuple[str, int], tuple[str, str]] = {}
        self.selections: dict[tuple[str, ...], Node] = {}
        self.scopes: dict[str, _Scope] = {}

    @contextmanager
    def at(self, place: Any) -> Iterator[None]:
        """Note a fault at the line of a piece of the file, and go on."""
        try:
            yield
        except (AsrError, RecursionError) as error:
            if isinstance(error, RecursionError):
                error = AsrError("this nests too deeply", "split it into simpler sentences")
            within = f"in {self.intent}, " if self.intent else ""
            self.document.fault(line_of(place), within + error.problem, error.remedy)

    def read(self) -> None:
        source, document = self.source, self.document
        with self.at(source):
            if source.get("language") is not None:  # YAML reads Norwegian's tag as false
                tag = "no" if source["language"] is False else source["language"]
                document.settings["language"] = require_tag(str(_expect(tag, str, "language")))
            self.language = document.language or "en"
            settings = _expect(source.get("settings"), dict, "settings")
            self.no_spaces = bool(settings.get("ignore_whitespace"))
            scope = self.scope({})
            for name in HOME_LISTS:
                self.list_rule(name, scope)
            words = _expect(source.get("skip_words"), list, "skip_words")
            skip = Ref(self.define_part(phrase_list(words, "skip_words"))) if words else None
            intents = _expect(source["intents"], dict, "intents")
            for name in sorted(intents, key=str):  # hassil's last resort between equal matches
                with self.at(name):
                    self.intent = str(_expect(name, str, "an intent's name"))
                    blocks = _expect(_expect(intents[name], dict, "it").get("data"), list, "data")
                    if not blocks:
                        raise AsrError("there are no sentences", "list them under data: sentences:")
                    body = choice([self.block(block, skip) for block in blocks])
                    document.define(self.intent, body, line_of(name), public=True)

    def block(self, block: Any, skip: Node | None) -> Node:
        block = _expect(block, dict, "each item of data")
        if not (sentences := _expect(block.get("sentences"), list, "sentences")):
            raise AsrError("an item of data has no sentences", "list them under sentences:")
        scope = self.scope(block)
        by_edges: dict[tuple[bool, ...], list[Node]] = {}
        for sentence in sentences:
            with self.at(sentence if line_of(sentence) else block):
                self.templates.line = line_of(sentence) or 0
                expression = self.parse(sentence)
                # hassil leaves skip words in a wildcard that begins or ends the sentence.
                ends = expression.items[:1] + expression.items[-1:] or [None, None]
                edges = tuple(not self.is_wildcard(item, scope) for item in ends)
                node = self.templates.node(self.run(expression, scope))
                if node is NULL:
                    raise AsrError("a sentence is empty", "give it words")
                by_edges.setdefault(edges, []).append(node)
        groups = [
            series([
                *([Repeat(skip, 0, 2, _SKIP_CHANCE)] if skip and before else []),
                choice(nodes),
                *([Repeat(skip, 0, 1, _SKIP_CHANCE)] if skip and after else []),
            ])
            for (before, after), nodes in by_edges.items()
        ]  # fmt: skip
        slots = _expect(block.get("slots"), dict, "slots")
        fixed = [Marked(NULL, "constants", _json(slots, "slots"))] if slots else []
        return series([*fixed, choice(groups)])

    def scope(self, block: Mapping[str, Any]) -> _Scope:
        context = _context(block)
        own = [_expect(block.get(key), dict, key) for key in ("expansion_rules", "lists")]
        if context in self.scopes and not any(own):
            return self.scopes[context]
        shared = [_expect(self.source.get(key), dict, key) for key in ("expansion_rules", "lists")]
        rules, lists = (ChainMap(*layers) for layers in zip(own, shared, strict=True))
        scope = _Scope(rules, lists, context)
        return scope if any(own) else self.scopes.setdefault(context, scope)

    @cached_property
    def standard(self) -> dict[str, Any]:
        """Home Assistant's definitions, which its custom sentences may use."""
        with suppress(AsrError):
            path = home_assistant_file(self.language)
            self.document.companions.append(path)
            return json.loads(path.read_bytes())
        return {}

    def parse(self, template: Any) -> Any:
        if template is None or _expect(template, str, "a template") not in self.parsed:
            try:
                self.parsed[template] = self.hassil.parse_sentence(template or "").expression
            except (self.hassil.parser.ParseError, AssertionError, LookupError, ValueError):
                remedy = "close every ( [ { and <, and put words in each"
                raise AsrError(f"cannot read the template {template!r:.80}", remedy) from None
        return self.parsed[template]

    def is_wildcard(self, expression: Any, scope: _Scope) -> bool:
        is_list = isinstance(expression, self.hassil.ListReference)
        return is_list and self.list_rule(expression.list_name, scope)[1] == "wildcard"

    def run(self, expression: Any, scope: _Scope) -> Run:
        kinds = self.hassil.expression
        if isinstance(expression, kinds.TextChunk):
            parts = tuple(
                SPACE if p.isspace() else p for p in re.findall(r"\s+|\S+", expression.text)
            )
            return (SPACE, *parts, SPACE) if self.no_spaces and parts else parts
        if isinstance(expression, kinds.RuleReference):
            return self.rule(expression.rule_name, scope)
        if isinstance(expression, kinds.ListReference):
            rule, kind = self.list_rule(expression.list_name, scope)
            slot = "" if expression.is_capture else expression.slot_name
            phrases = kind == "phrases"
            return (Slot(_ListUse(rule, slot, scope.context if phrases else ""), phrases),)
        runs = [self.run(item, scope) for item in expression.items]
        if isinstance(expression, kinds.Alternative):
            return self.templates.alternatives(runs)
        if isinstance(expression, kinds.Permutation):
            if len(runs) > MAX_PERMUTED:
                problem = f"a permutation has more than the limit of {MAX_PERMUTED} parts"
                raise AsrError(problem, "fix the order of some")
            return self.permuted(tuple(runs), {})
        whole = tuple(part for run in runs for part in run)
        if len(whole) > MAX_VALUE_FORMS:
            raise AsrError(f"a template passes the limit of {MAX_VALUE_FORMS:,} parts", "split it")
        return whole

    def permuted(self, runs: tuple[Run, ...], done: dict[tuple[Run, ...], Run]) -> Run:
        if runs and runs not in done:
            orders = (
                (*run, *self.permuted(runs[:at] + runs[at + 1 :], done))
                for at, run in enumerate(runs)
            )
            done[runs] = (SPACE, *self.templates.alternatives(orders), SPACE)
        return done.get(runs, ())

    def rule(self, name: str, scope: _Scope) -> Run:
        if name not in scope.runs:
            rules = scope.rules if name in scope.rules else self.standard.get("expansion_rules", {})
            if name not in rules:
                remedy = suggest(name, map(str, scope.rules), "define it under expansion_rules")
                raise AsrError(f"rule <{name}> is not defined", remedy)
            scope.runs[name] = None
            try:
                run = self.run(self.parse(rules[name]), scope)
            finally:
                del scope.runs[name]
            scope.runs[name] = run
        if (known := scope.runs[name]) is None:
            raise AsrError(f"rule <{name}> contains itself", "write its repeats out")
        return known

    def list_rule(self, name: str, scope: _Scope) -> tuple[str, str]:
        """Return the name of a list's rule, and whether it is "phrases", "range" or "wildcard"."""
        spec = scope.lists.get(name)
        if inline := re.fullmatch(r"(\d{1,12})\.\.(\d{1,12})(?:,(\d{1,12}))?", name):
            spec = spec or {"range": {"from": inline[1], "to": inline[2], "step": inline[3] or 1}}
        elif spec is None and name not in HOME_LISTS:
            spec = self.standard.get("lists", {}).get(name)
            if spec is None:
                return name, "phrases"  # to be given as a list, or else reported by the linker
        if (key := (name, 0 if inline else id(spec))) not in self.lists:
            body: Node = VOID
            kind = "phrases"
            place = next((known for known in scope.lists if known == name), None)
            with self.at(place):
                body, kind = self.list_body(name, _expect(spec, dict, f"the list {name}"), scope)
            is_local = name in scope.lists.maps[0] or inline  # type: ignore[attr-defined]
            if is_local or name in self.document.rules:
                self.lists[key] = self.define_part(body), kind
            else:
                self.document.define(name, body, line_of(place), public=False)
                self.lists[key] = name, kind
        return self.lists[key]

    def list_body(self, name: str, spec: dict[str, Any], scope: _Scope) -> tuple[Node, str]:
        if "values" in spec or not spec:
            values = _expect(spec.get("values"), list, f"the values of {name}")
            first: dict[str, ListEntry] = {}
            for entry in (entry for value in values for entry in self.entries(value, scope)):
                first.setdefault(f"{entry.text.split()} {entry.context}", entry)
            return phrase_list(first.values(), f"the list {name}"), "phrases"
        if "range" in spec:
            return self.numbers(name, spec), "range"
        if spec.get("wildcard"):
            return Wildcard(optional=False), "wildcard"
        raise AsrError(f"the list {name} is of no known kind", "give it values, range or wildcard")

    def entries(self, value: Any, scope: _Scope) -> list[ListEntry]:
        value = value if isinstance(value, dict) else {"in": value}
        text = _expect(value.get("in"), str, "a list's phrase")
        if not text:
            raise AsrError("a list's value has no phrase", "give it one after in:")
        forms = [text]
        if self.hassil.util.is_template(text):
            forms = list(islice(_spellings(self.run(self.parse(text), scope)), MAX_VALUE_FORMS + 1))
            if len(forms) > MAX_VALUE_FORMS:
                problem = f"{text!r:.40} passes the limit of {MAX_VALUE_FORMS:,} phrases"
                raise AsrError(problem, "move its optional words into the sentences")
        self.document.generate(len(forms))
        context = _expect(value.get("context"), dict, "context")
        return [ListEntry(form, value.get("out"), context, line_of(text) or 0) for form in forms]

    def numbers(self, name: str, spec: dict[str, Any]) -> Node:
        """Return a range. Its numbers are written in digits, which hassil reads in any language."""
        try:
            whole = {"language": self.language, "intents": {}, "lists": {name: spec}}
            parsed = self.hassil.Intents.from_dict(whole).slot_lists[name]
            factor = parsed.multiplier if parsed.multiplier is not None else 1
            factor = int(factor) if factor == int(factor) else factor
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError, OverflowError):
            remedy = "give it whole numbers, as in range: {from: 0, to: 100, step: 5}"
            raise AsrError(f"the range of {name} is not possible", remedy) from None
        numbers = [round(number, 1) for number in islice(parsed.get_numbers(), MAX_TABLED + 1)]
        language = str(parsed.words_language or self.language)
        if not (is_english(language) or spell_out("1", language)):
            _log.warning(
                "The numbers of %s are not known, so {%s} matches nothing.", language, name
            )
            return VOID
        self.document.generate(len(numbers))
        table = number_table(numbers, language)
        if parsed.digits:
            return Marked(table, "numeral", json.dumps(factor))
        return Phrases(table.entries, tuple(value * factor for value in table.values))

    def fill(self, use: _ListUse, prefix: str, suffix: str) -> Node:
        node: Node = Ref(use.rule, self.templates.line)
        if use.context:
            if (key := (use.rule, use.context, prefix, suffix)) not in self.selections:
                required, excluded, copied = json.loads(use.context)
                selection = Selection(node, required, excluded, copied, prefix, suffix)
                self.selections[key] = Ref(self.define_part(selection))
            node = self.selections[key]
        return Marked(node, "slot", use.slot) if use.slot else node

    def define_part(self, body: Node) -> str:
        name = f"{self.intent}{PART_MARK}{len(self.document.rules)}"
        self.document.define(name, body, self.templates.line or None, public=False)
        return name


def _spellings(run: Run) -> Iterator[str]:
    """Yield each text of a run."""
    stack = [("", run)]
    while stack:
        text, rest = stack.pop()
        if not rest:
            yield text
        elif isinstance(part := rest[0], Slot):
            raise AsrError("a list's phrase refers to a list", "refer to both in the sentence")
        elif isinstance(part, str):
            stack.append((text + part, rest[1:]))
        else:
            stack += [(text, inner + rest[1:]) for inner in reversed(part.runs)]


def _context(block: Mapping[str, Any]) -> str:
    """Return as JSON the `required`, `excluded` and `copied` of a Selection for a block."""
    tables: list[dict[str, Any]] = [{}, {}, {}]
    for table, name in zip(tables, ("requires_context", "excludes_context"), strict=False):
        for key, value in _expect(block.get(name), dict, name).items():
            if isinstance(value, dict):
                if slot := name == "requires_context" and value.get("slot"):
                    tables[2][key] = slot if isinstance(slot, str) else str(key)
                value = value.get("value")
            if value is not None:
                table[key] = value if isinstance(value, list) else [value]
    return _json(tables, "a context")


def _json(value: Any, what: str) -> str:
    try:
        return json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise AsrError(f"{what} must be plain data", "put dates in double quotes") from None
