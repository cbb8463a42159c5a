"""Making Whisper's decoder read sentences, to find where it would rather have said otherwise."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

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

    Letter case, punctuation and numerals are ways to write, so they alone make no rival.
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
    ranked = map(
        sorted, map(zip, np.take_along_axis(logits, likeliest, 1).tolist(), likeliest.tolist())
    )
    rows, found = zip(own, ranked, strict=True), []
    for each, flat in zip(words, tokens, strict=True):
        spelt, by_token = [_letters(whisper.tokenizer.decode([token])) for token in flat], []
        for at, (logit, best) in enumerate(islice(rows, len(flat) + 1)):
            candidates = ((_spellings(whisper, token, language), x) for x, token in best)
            by_token.append(_margin("".join(spelt[at:]), logit, candidates))
        found.append(np.minimum.reduceat(by_token, np.cumsum([0, *map(len, each)])))
    return found


def _margin(ahead: str, own: float, candidates: Iterable[tuple[tuple[str, ...], float]]) -> float:
    """Compare the likeliest tokens that go on with the letters `ahead` and those that do not.

    A candidate is a token's spellings and its logit, from the least likely up.
    """
    rival = None
    for spellings, logit in candidates:
        if rival is None or (spellings and not ahead.startswith(spellings)):
            rival = logit
        if ahead.startswith(spellings) or not (spellings or ahead):  # written otherwise; a stop
            own = max(own, logit)
    return own - (rival or 0.0)


def _cased(words: Sequence[str]) -> list[str]:
    """Write a sentence as Whisper would: it begins with a capital, and so does English "I"."""
    capital = (at == 0 or word.partition("'")[0] == "i" for at, word in enumerate(words))
    return [w[:1].upper() + w[1:] if up else w for w, up in zip(words, capital, strict=True)]


@lru_cache(maxsize=1 << 14)
def _spellings(whisper: Whisper, token: int, language: str) -> tuple[str, ...]:
    """Return the letters that speech may go on with where a token is written; none for a mark.

    A number under 100 may be said whole or as an ordinal, or be the first digit of a longer one.
    """
    text = whisper.tokenizer.decode([token]).strip()
    if re.fullmatch("[2-9]|[1-9][0-9]", text):
        from wfst_asr.lexicon.spoken import readings

        forms = text, text[0], f"{text}th" if is_english(language) else f"{text}."
        return tuple(
            _letters("".join(way)) for form in forms for way in readings(form, (), language)
        )
    return (_letters(text),) if _letters(text) else ()


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))
