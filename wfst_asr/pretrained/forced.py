"""Making Whisper's decoder read a sentence, to find where it would rather have said otherwise."""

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
    whisper: Whisper, output: Floats, words: Sequence[str], language: str
) -> Doubles | None:
    """Return the log odds of each word against its best rival, and then those of ending there.

    Letter case, punctuation and digits are ways to write and not to speak, so none is a rival.
    There is no prompt: one from a small grammar would hold the sentence, and so vouch for it.
    The result is None if the sentence is too long for the decoder.
    """
    written = [w[:1].upper() + w[1:] if at == 0 or w.split("'")[0] == "i" else w for at, w in enumerate(words)]
    tokens, opening = [whisper.tokens_of(f" {word}") for word in written], whisper.opening(language)
    flat = [token for own in tokens for token in own]
    if not all(tokens) or len(opening) + len(flat) >= MAX_TOKENS:
        return None
    context = whisper.decoder.attending_to(output)
    hidden = whisper.decoder.read([context], [[*opening, *flat]])[0][0][len(opening) - 1 :]
    embeddings = whisper.decoder.embeddings
    size = _COMMON_TOKENS if is_english(language) else whisper.end
    logits = hidden @ embeddings[:size].T
    own = np.einsum("ij,ij->i", hidden, embeddings[[*flat, whisper.end]]).astype(float)
    likeliest = np.argpartition(logits, -_CANDIDATES, axis=1)[:, -_CANDIDATES:]
    spelt, found = [_letters(whisper, token) for token in flat], []
    for place, candidates in enumerate(likeliest.tolist()):
        ahead = "".join(spelt[place:])
        ours, rival = own[place], float(logits[place, candidates].min())
        for token in candidates:
            letters, logit = _letters(whisper, token), float(logits[place, token])
            if letters and not ahead.startswith(letters):
                rival = max(rival, logit)
            elif letters or not ahead:  # the same word written otherwise, or a full stop
                ours = max(ours, logit)
        found.append(ours - rival)
    ends = np.cumsum([len(each) for each in tokens])
    return np.minimum.reduceat(np.array(found), np.append(0, ends))


@lru_cache(maxsize=1 << 14)
def _letters(whisper: Whisper, token: int) -> str:
    return "".join(filter(str.isalpha, whisper.tokenizer.decode([token]).lower()))
