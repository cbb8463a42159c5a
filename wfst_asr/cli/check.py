"""`wfst-asr check`."""

import json
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

from wfst_asr.cli import options
from wfst_asr.diagnostics.check import GrammarReport, check


def command(
    grammar: Annotated[str, Argument(help="A grammar file, or the name of a bundled grammar.")],
    sentence: Annotated[list[str] | None, Argument(help="Words to parse with it.")] = None,
    lists: options.ListFiles = None,
    model: Annotated[
        str | None, Option("--model", "-m", help="Check this model's pronunciations.")
    ] = None,
    lexicon: options.Lexicons = None,
    language: options.Language = None,
    samples: Annotated[int, Option(min=0, max=100_000, help="How many sentences to show.")] = 5,
    seed: Annotated[int, Option(min=0, help="Another number gives other samples.")] = 0,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
) -> None:
    """Report every fault and warning in a grammar or, given a sentence, print its parse as JSON."""
    given: dict[str, Any] = {
        "lists": options.list_files(lists),
        "model": model,
        "language": language,
    }
    if sentence:
        parsed = check(grammar, " ".join(sentence), **given)
        print(json.dumps(parsed.to_dict()))
        raise Exit(0 if parsed.status == "match" else 1)
    report = check(grammar, lexicon=lexicon or (), samples=samples, seed=seed, **given)
    print(json.dumps(report.to_dict()) if format == "json" else _describe(grammar, report))


def _describe(grammar: str, report: GrammarReport) -> str:
    rules = ", ".join(f"<{rule}>" for rule in report.rules)
    lines = [f"{grammar}: no faults; {report.words} words; active: {rules}"]
    sections = {
        "Warnings": report.warnings,
        "Guessed pronunciations, to correct with --lexicon": [
            f"{word}\t{phones}" for word, phones in report.guessed.items()
        ],
        "These sound nearly alike but mean different things": list(
            map("  /  ".join, report.confusable)
        ),
        "Sample sentences": report.samples,
    }
    for title, rows in sections.items():
        lines += ["", f"{title}:", *(f"  {row}" for row in rows)] if rows else []
    return "\n".join(lines)
