"""Making Whisper's decoder read sentences, to find where it would rather have said otherwise."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats, Indices
from wfst_asr.core.language import is_english
from wfst_asr.pretrained.decoder import MAX_TOKENS
from wfst_asr.pretrained.whisper import Whisper

_COMMON_TOKENS = 12_000  # tokens are in order of frequency, and English is the commonest language
_CANDIDATES = 8


class Reading(NamedTuple):
    """What the decoder made of each of a sentence's W words, and then of its ending.

    Attributes:
        margins: (W + 1,) the log odds of each against its best rival.
        costs, prior_costs: (W + 1,) the negative log probability of each; and the same if the
            audio is averaged over time, which leaves what the decoder knows of the language.
        no_speech: The probability that the audio holds no speech at all.
    """

    margins: Doubles
    costs: Doubles
    prior_costs: Doubles
    no_speech: float

    def only(self, places: Indices) -> "Reading":
        margins, costs, prior_costs = (each[places] for each in self[:3])
        return Reading(margins, costs, prior_costs, self.no_speech)


def read_sentences(
    whisper: Whisper, output: Floats, sentences: Sequence[Sequence[str]], language: str
) -> list[Reading]:
    """Return the reading of each sentence, given an encoder's output.

    Letter case, punctuation and numerals are ways to write, so they alone make no rival.
    There is no prompt: one from a small grammar would hold the sentence, and so vouch for it.
    The result is empty if a sentence is too long for the decoder.
    """
    decoder, opening = whisper.decoder, whisper.opening(language)
    words = [[whisper.tokens_of(f" {word}") for word in _cased(each)] for each in sentences]
    tokens = [[token for own in each for token in own] for each in words]
    if not all(map(all, words)) or len(opening) + max(map(len, tokens)) >= MAX_TOKENS:
        return []
    context = decoder.attending_to(output)
    contexts = [context] * len(tokens) + [context.averaged(len(output))] * len(tokens)
    read = decoder.read(contexts, [[*opening, *each] for each in tokens] * 2)[0]
    hidden = np.concatenate([each[len(opening) - 1 :] for each in read])
    vocabulary = _COMMON_TOKENS if is_english(language) else whisper.end
    logits = hidden @ decoder.embeddings[:vocabulary].T
    likeliest = np.argpartition(logits[: len(logits) // 2], -_CANDIDATES)[:, -_CANDIDATES:]
    forced = [token for each in tokens for token in (*each, whisper.end)]
    choices = np.column_stack([forced, likeliest])
    heard, prior = np.einsum(
        "pid,icd->pic", hidden.reshape(2, len(forced), -1), decoder.embeddings[choices]
    )
    peaks = logits.max(axis=1)
    logits -= peaks[:, None]
    totals = (peaks + np.log(np.exp(logits, out=logits).sum(axis=1))).reshape(2, -1)
    rows, found, no_speech = iter(range(len(forced))), [], whisper.no_speech(read[0][0])
    for each, flat in zip(words, tokens, strict=True):
        spelt = [
            _letters(whisper.tokenizer.decode([token])) + " " * (place == len(word))
            for word in each
            for place, token in enumerate(word, 1)
        ]
        by_token = []
        for at, row in enumerate(islice(rows, len(flat) + 1)):
            spellings = [_spellings(whisper, token, language) for token in likeliest[row].tolist()]
            own, rival = _contest("".join(spelt[at:]), spellings, heard[row].tolist())
            costs = totals[:, row] - (heard[row, own], prior[row, own])
            by_token.append((heard[row, own] - heard[row, rival], *costs.clip(min=0)))
        table, starts = np.transpose(by_token).astype(float), np.cumsum([0, *map(len, each)])
        margins, sums = np.minimum.reduceat(table[0], starts), np.add.reduceat(table, starts, 1)
        found.append(Reading(margins, sums[1], sums[2], no_speech))
    return found


def _contest(ahead: str, spellings: list[tuple[str, ...]], logits: list[float]) -> tuple[int, int]:
    """Return the places in `logits` of the best token that goes on as `ahead` does, and its rival.

    The first logit is the forced token's, and the rest belong to the `spellings`.
    """
    own, rival, joined = 0, 0, ahead.replace(" ", "")
    for place in sorted(range(1, len(logits)), key=logits.__getitem__):
        written = spellings[place - 1]
        fits = joined.startswith(written) or ahead.startswith(written)
        if not rival or (written and not fits):
            rival = place
        if fits or not (written or joined):  # written otherwise; a stop
            own = max(own, place, key=logits.__getitem__)
    return own, rival


def _cased(words: Sequence[str]) -> list[str]:
    """Write a sentence as Whisper would: it begins with a capital, and so does English "I"."""
    capital = (at == 0 or word.partition("'")[0] == "i" for at, word in enumerate(words))
    return [w[:1].upper() + w[1:] if up else w for w, up in zip(words, capital, strict=True)]


@lru_cache(maxsize=1 << 14)
def _spellings(whisper: Whisper, token: int, language: str) -> tuple[str, ...]:
    """Return the letters that speech may go on with where a token is written; none for a mark.

    A number under 100 may be said whole or as an ordinal, or be the first digit of a longer one.
    Its words end in spaces, so that "70" does not fit "seventeen".
    """
    text = whisper.tokenizer.decode([token]).strip()
    if re.fullmatch("[2-9]|[1-9][0-9]", text):
        from wfst_asr.lexicon.spoken import readings

        forms = text, text[0], f"{text}th" if is_english(language) else f"{text}."
        ways = (way for form in forms for way in readings(form, (), language))
        return tuple("".join(f"{_letters(word)} " for word in way) for way in ways)
    return (_letters(text),) if _letters(text) else ()


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))
