"""Looking up how a model would say words."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from wfst_asr.compiler.sources import pronouncer_for
from wfst_asr.core.files import PathArg
from wfst_asr.g2p.pronouncer import Pronounced
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.lexicon.entries import LexiconsArg

if TYPE_CHECKING:
    from wfst_asr.g2p.model import G2P


def pronounce(
    words: str | Iterable[str],
    *,
    model: ModelArg = DEFAULT_MODEL,
    lexicon: LexiconsArg = (),
    g2p: "PathArg | G2P | None" = None,
    language: str | None = None,
) -> Pronounced:
    """Return the pronunciations of written words, and whether each is listed, derived or guessed.

    Args:
        words: The words, or one string of them with spaces between.
        model: An acoustic model, its path or a bundled name.
        lexicon: Lexicons or their files, layered over the model's own lexicon.
        g2p: A model from `train_g2p` or its file, to guess with in place of the bundled one.
        language: That of the words, if it is not the model's.
    """
    pronouncer = pronouncer_for(load_model(model), lexicon, g2p, language)
    return pronouncer.pronounce(words.split() if isinstance(words, str) else words)
