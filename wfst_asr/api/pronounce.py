"""Looking up how a model would say words."""

from collections.abc import Iterable, Sequence

from wfst_asr.compiler.sources import pronouncer_for
from wfst_asr.core.files import PathArg
from wfst_asr.g2p.pronouncer import Pronounced
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model


def pronounce(
    words: str | Iterable[str],
    *,
    model: ModelArg = DEFAULT_MODEL,
    lexicon: PathArg | Sequence[PathArg] = (),
    g2p: PathArg | None = None,
) -> Pronounced:
    """Return the pronunciations of written words, and whether each is listed, derived or guessed.

    Args:
        words: The words, or one string of them with spaces between.
        model: An acoustic model, its path or a bundled name.
        lexicon: Files layered over the model's own lexicon.
        g2p: A file from `train_g2p`, to guess with in place of the bundled English one.
    """
    pronouncer = pronouncer_for(load_model(model), lexicon, g2p)
    return pronouncer.pronounce(words.split() if isinstance(words, str) else words)
