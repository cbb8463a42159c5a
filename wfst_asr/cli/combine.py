"""`wfst-asr combine`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from wfst_asr.core.errors import AsrError
from wfst_asr.evaluate.formats import format_result
from wfst_asr.evaluate.rover import Voting, combine
from wfst_asr.evaluate.texts import TextFormat, read_texts


def command(
    hypotheses: Annotated[list[Path], Argument(metavar="HYP...", help="The best one first.")],
    format: Annotated[
        Literal["text", "json", "trn", "ctm", "kaldi"] | None,
        Option(case_sensitive=False, help="The output's format; by default that of the first."),
    ] = None,
    alpha: Annotated[float, Option(help="The weight of votes against confidence.")] = Voting.alpha,
    null_confidence: Annotated[
        float, Option(help="The confidence of a vote for no word.")
    ] = Voting.null_confidence,
    maximum: Annotated[
        bool, Option("--maximum", help="Use a word's highest confidence, not its mean.")
    ] = Voting.maximum,
    input_format: Annotated[TextFormat | None, Option(help="HYP's format, if not evident.")] = None,
) -> None:
    """Line up the outputs of several recognisers and keep the words that win the vote (ROVER).

    Each file may be trn, Kaldi text, JSON lines, CTM, or one plain sentence a line.
    """
    voting = Voting(alpha, null_confidence, maximum)
    texts = read_texts(hypotheses, [input_format] * len(hypotheses))
    results = combine(texts, voting=voting)
    chosen = format or {"lines": "text", "corpus": "trn", "stm": "trn"}.get(
        texts[0].format, texts[0].format
    )
    if chosen == "ctm" and any(w.start is None for r in results.values() for w in r.words):
        raise AsrError("some words have no times, which CTM needs", "choose --format trn")
    for name, result in results.items():
        sys.stdout.write(format_result(result, chosen, name=name))
