"""`wfst-asr pronounce`."""

import logging
from typing import Annotated

from typer import Argument, Exit

from wfst_asr.api.pronounce import pronounce
from wfst_asr.cli import options
from wfst_asr.interop.models import DEFAULT_MODEL

_log = logging.getLogger(__name__)


def command(
    words: Annotated[list[str], Argument(help="Words as they are written.")],
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    g2p: options.G2p = None,
    language: options.Language = None,
) -> None:
    """Print each word's pronunciations and their origin. The output is itself a lexicon."""
    said = pronounce(words, model=model, lexicon=lexicon or (), g2p=g2p, language=language)
    for word, ways in said.lexicon.items():
        for way in ways:
            weight = "" if way.probability == 1 else f"{way.probability:g}\t"
            print(f"{word}\t{weight}{' '.join(way.phones)}\t# {said.origins[word]}")
    for word in said.failed:
        _log.error("%r cannot be said with this model's phones; add it with --lexicon", word)
    if said.failed:
        raise Exit(1 if said.lexicon else 2)
