"""Looking up how a model would say words."""

from collections.abc import Iterable, Sequence

from wfst_asr.api.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.core.files import PathArg
from wfst_asr.g2p.pronouncer import Pronounced, Pronouncer


def pronounce(
    words: str | Iterable[str],
    *,
    model: ModelArg = DEFAULT_MODEL,
    lexicons: Sequence[PathArg] = (),
    g2p: PathArg | None = None,
) -> Pronounced:
    """Return the pronunciations of written words, and whether each is listed, derived or guessed.

    Args:
        words: The words, or one string of them with spaces between.
        model: An acoustic model, its path or a bundled name.
        lexicons: Files layered over the model's own lexicon.
        g2p: A file from `train_g2p`, to guess with in place of the bundled English one.
    """
    loaded = load_model(model)
    pronouncer = Pronouncer(
        loaded.lexicon,
        extra=lexicons,
        phones=loaded.phones,
        language=loaded.language,
        g2p=g2p,
        spelled=loaded.spelled,
    )
    return pronouncer.pronounce(words.split() if isinstance(words, str) else words)
