"""`wfst-asr train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfst_asr.training.train import train


def command(
    corpus: Annotated[Path, Argument(help="Recordings and their text.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    lexicon: Annotated[Path | None, Option(help="Pronunciations, which set the phones.")] = None,
    language: str = "en",
    recipe: str = "default",
) -> None:
    """Train an acoustic model."""
    train(corpus, lexicon=lexicon, language=language, recipe=recipe).save(output)
