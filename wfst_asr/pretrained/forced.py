"""Making Whisper's decoder read a sentence, to find where it would rather have said otherwise."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats
from wfst_asr.core.language import is_english, primary_language
from wfst_asr.pretrained.decoder import MAX_TOKENS, Context
from wfst_asr.pretrained.whisper import Whisper

_COMMON_TOKENS = 12_000  # tokens are in order of frequency, and English is the commonest language
_CANDIDATES = 8
_STYLE = {"en": "okay set it to twenty five then add two or three more"}
"""What the decoder takes to have been said before, so that it expects lower case and numbers in
words. It is the same for every sentence, which therefore cannot vouch for itself."""


def margins(
    whisper: Whisper, output: Floats, words: Sequence[str], language: str
) -> Doubles | None:
    """Return the log odds of each word against its best rival, and then those of ending there.

    Letter case, punctuation and digits are ways to write and not to speak, so none is a rival.
    The result is None if the sentence is too long for the decoder.
    """
    tokens = [whisper.tokens_of(f" {word}") for word in words]
    flat = [token for own in tokens for token in own]
    primed, opening = _primed(whisper, language)
    if not all(tokens) or primed.length + len(opening) + len(flat) >= MAX_TOKENS:
        return None
    audio = whisper.decoder.attending_to(output)
    context = Context(audio.audio, audio.bias, primed.text)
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


@lru_cache(maxsize=8)
def _primed(whisper: Whisper, language: str) -> tuple[Context, list[int]]:
    """Return a context that holds the prompt, read once against silence, and the tokens after."""
    plain = whisper.opening(language)
    prompt = whisper.opening(language, _STYLE.get(primary_language(language), ""))[: -len(plain)]
    context = whisper.decoder.attending_to(np.zeros((0, whisper.encoder.width), np.float32))
    return whisper.decoder.read([context], [prompt])[1][0] if prompt else context, plain
