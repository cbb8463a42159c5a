"""One grammar file as its reader leaves it, before references are linked."""

from dataclasses import dataclass, field
from pathlib import Path

from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.grammar.nodes import MAX_NESTING, SPECIAL_RULES, VOID, Node, Rule, too_deep

MAX_GENERATED = 300_000
"""Phrases and words that a grammar's ranges and templated lists may stand for."""


@dataclass(eq=False)
class Document:
    """Rules under their own names, and the faults met so far.

    Attributes:
        file: What messages call it.
        path: None for text that came from no file, and so may refer to none.
        form: "jsgf", "abnf", "xml", "hassil" or "plain".
        name: The name that a JSGF grammar declares.
        imports: (grammar, rule or "*", line) for each JSGF import.
        links: For each SRGS reference to another file, by its Ref's name: (URI, media type).
        settings: The header: language and, in SRGS, root, mode, base and tag-format.
        fallback_language: The language of its words if the header gives none.
        companions: Other files that the reader needed.
    """

    file: str
    path: Path | None
    form: str = "plain"
    name: str = ""
    rules: dict[str, Rule] = field(default_factory=dict)
    public: list[str] = field(default_factory=list)
    imports: list[tuple[str, str, int]] = field(default_factory=list)
    links: dict[str, tuple[str, str]] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    fallback_language: str | None = None
    companions: list[Path] = field(default_factory=list)
    faults: list[AsrError] = field(default_factory=list)
    generated: int = 0

    @property
    def language(self) -> str | None:
        return self.settings.get("language") or self.fallback_language

    def fault(self, line: int | None, problem: str, remedy: str) -> None:
        """Note a fault, so that reading can go on."""
        self.faults.append(SourceError(self.file, line, problem, remedy))

    def generate(self, items: int) -> None:
        """Count items that the file does not write out; raise AsrError past MAX_GENERATED."""
        self.generated += items
        if self.generated > MAX_GENERATED:
            problem = f"ranges and lists expand past the limit of {MAX_GENERATED:,} items"
            raise AsrError(problem, "use fewer different ranges, or smaller ones")

    def define(self, name: str, body: Node, line: int | None, *, public: bool) -> None:
        """Add a rule, or note why it cannot be added."""
        if name in SPECIAL_RULES:
            self.fault(line, f"<{name}> is a special rule and cannot be defined", "rename it")
        elif name in self.rules:
            problem = f"rule <{name}> is already defined on line {self.rules[name].line}"
            self.fault(line, problem, "rename one, or join the two with |")
        else:
            if too_deep(body):
                problem = f"rule <{name}> nests deeper than the limit of {MAX_NESTING} levels"
                self.fault(line, problem, "move its inner parts into rules of their own")
                body = VOID
            self.rules[name] = Rule(body, self.file, line)
            self.public += [name] if public else []
