"""`wfst-asr train-lm`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfst_asr.api.train_text import perplexity, train_lm
from wfst_asr.core.errors import AsrError
from wfst_asr.lm.arpa import write_arpa

_log = logging.getLogger(__name__)


def command(
    texts: Annotated[list[Path], Argument(help="Text, a sentence to a line, or speech corpora.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="ARPA; .gz, .bz2 or .xz compresses it."),
    ] = None,
    order: Annotated[int, Option(help="Length of the longest n-grams.")] = 3,
    prune: Annotated[float, Option(help="Entropy pruning threshold, such as 1e-7.")] = 0.0,
    interpolate: Annotated[Path | None, Option(help="ARPA file to mix in.")] = None,
    weight: Annotated[float, Option(help="Share of the model that is mixed in.")] = 0.5,
    test: Annotated[Path | None, Option(help="Print the perplexity on this text.")] = None,
    language: Annotated[str, Option(help="Language in which numbers are read.")] = "en",
    verbatim: Annotated[
        bool, Option("--verbatim", help="Keep punctuation and numerals as they are written.")
    ] = False,
) -> None:
    """Train a modified Kneser-Ney n-gram language model."""
    if output is None and test is None:
        raise AsrError("there is nothing to do with the model", "give -o FILE, --test TEXT or both")
    ngram = train_lm(texts, order=order, prune=prune, interpolate=interpolate, weight=weight,
                     language=language, verbatim=verbatim)  # fmt: skip
    if output:
        write_arpa(ngram, output)
        sizes = ", ".join(f"{count:,} {n}-grams" for n, count in enumerate(ngram.counts, 1))
        _log.info("Wrote %s: %s.", output, sizes)
    if test:
        score = perplexity(ngram, test, language=language, verbatim=verbatim)
        counts = f"{score.sentences} sentences, {score.words} words, {score.unknown} unknown"
        print(f"perplexity {score.perplexity:.2f} ({counts})")
