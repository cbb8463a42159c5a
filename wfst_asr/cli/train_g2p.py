"""`wfst-asr train-g2p`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfst_asr.api.train_text import train_g2p
from wfst_asr.core.errors import AsrError
from wfst_asr.g2p.train import ORDER, PRUNE, held_out_tenth, word_accuracy
from wfst_asr.lexicon.read import read_lexicon

_log = logging.getLogger(__name__)


def command(
    lexicon: Annotated[Path, Argument(help="The pronunciations to learn from.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="File to write.")
    ] = None,
    order: Annotated[int, Option(help="Letters of context, the current one included.")] = ORDER,
    prune: Annotated[float, Option(help="Entropy pruning threshold; 0 keeps all.")] = PRUNE,
    test: Annotated[
        bool, Option("--test", help="Also train on nine tenths, and print accuracy on the rest.")
    ] = False,
) -> None:
    """Train a model that guesses the pronunciations of unknown words."""
    if output is None and not test:
        raise AsrError("there is nothing to do with the model", "give -o FILE, --test or both")
    words = read_lexicon(lexicon)
    if test:
        rest, tenth = held_out_tenth(words)
        accuracy = word_accuracy(train_g2p(rest, order=order, prune=prune), tenth)
        print(f"word accuracy {accuracy:.1%} on {len(tenth)} held-out words, stress ignored")
    if output:
        train_g2p(words, order=order, prune=prune).save(output)
        _log.info("Wrote %s from %d words.", output, len(words))
