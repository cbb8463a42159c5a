"""Making Whisper's decoder read sentences, to find where it would rather have said otherwise."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats
from wfst_asr.core.language import is_english
from wfst_asr.pretrained.decoder import MAX_TOKENS
from wfst_asr.pretrained.whisper import Whisper

_COMMON_TOKENS = 12_000  # tokens are in order of frequency, and English is the commonest language
_CANDIDATES = 8


def margins(
    whisper: Whisper, output: Floats, sentences: Sequence[Sequence[str]], language: str
) -> list[Doubles] | None:
    """Return, for each sentence, the log odds of each word against its best rival, then of ending.

    Letter case, punctuation and digits are ways to write and not to speak, so none is a rival.
    There is no prompt: one from a small grammar would hold the sentence, and so vouch for it.
    The result is None if a sentence is too long for the decoder.
    """
    decoder, opening = whisper.decoder, whisper.opening(language)
    words = [[whisper.tokens_of(f" {word}") for word in _cased(each)] for each in sentences]
    tokens = [[token for own in each for token in own] for each in words]
    if not all(map(all, words)) or len(opening) + max(map(len, tokens)) >= MAX_TOKENS:
        return None
    contexts = [decoder.attending_to(output)] * len(sentences)
    read = decoder.read(contexts, [[*opening, *each] for each in tokens])[0]
    hidden = np.concatenate([each[len(opening) - 1 :] for each in read])
    forced = [token for each in tokens for token in (*each, whisper.end)]
    own = np.einsum("ij,ij->i", hidden, decoder.embeddings[forced]).tolist()
    logits = (
        hidden @ decoder.embeddings[: _COMMON_TOKENS if is_english(language) else whisper.end].T
    )
    likeliest = np.argpartition(logits, -_CANDIDATES, axis=1)[:, -_CANDIDATES:]
    rows = zip(
        own, likeliest.tolist(), np.take_along_axis(logits, likeliest, 1).tolist(), strict=True
    )
    found = []
    for each, flat in zip(words, tokens, strict=True):
        spelt = [_letters(whisper, token) for token in flat]
        by_token = [
            _margin(whisper, "".join(spelt[at:]), *next(rows)) for at in range(len(flat) + 1)
        ]
        found.append(np.minimum.reduceat(by_token, np.cumsum([0, *map(len, each)])))
    return found


def _margin(
    whisper: Whisper, ahead: str, own: float, tokens: list[int], logits: list[float]
) -> float:
    """Compare the likeliest tokens that go on with the letters `ahead` and those that do not."""
    rival = min(logits)
    for token, logit in zip(tokens, logits, strict=True):
        letters = _letters(whisper, token)
        if letters and not ahead.startswith(letters):
            rival = max(rival, logit)
        elif letters or not ahead:  # the same word written otherwise, or a full stop
            own = max(own, logit)
    return own - rival


def _cased(words: Sequence[str]) -> list[str]:
    """Write a sentence as Whisper would: it begins with a capital, and so does English "I"."""
    capital = (at == 0 or word.partition("'")[0] == "i" for at, word in enumerate(words))
    return [w[:1].upper() + w[1:] if up else w for w, up in zip(words, capital, strict=True)]


@lru_cache(maxsize=1 << 14)
def _letters(whisper: Whisper, token: int) -> str:
    return "".join(filter(str.isalpha, whisper.tokenizer.decode([token]).lower()))
