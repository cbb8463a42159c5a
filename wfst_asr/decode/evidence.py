"""The named features of a path's words and pauses, which the verifier weighs."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.core.words import fold
from wfst_asr.decode.rival import Reference, common_words, sound_classes
from wfst_asr.decode.segments import Segments
from wfst_asr.model.model import Model

if TYPE_CHECKING:
    from wfst_asr.pretrained.forced import Reading

Features = dict[str, Doubles]
"""A value of each named feature for each word, or for each pause."""

_DOUBT = 0.003
_USUAL_PHONE, _LONG_PHONE = 0.08, 0.25  # seconds
_BRIEF = 0.15  # a rate is taken over at least this many seconds, so that "a" cannot have a wild one
_LARGE_DEFICIT, _CLEAR = 10.0, 2.0
_WEAK_WORDS = 19  # the commonest, up to "not"
_FORGIVEN = 0.85  # tuned on German, French and Spanish
_MISFITS = (
    "deficit", "deficit_rate", "worst_phone", "sentence_deficit", "others_deficit", "squeeze",
    "brevity",
)  # fmt: skip
_SYLLABLE = 0.05  # seconds, at the least


def word_features(
    segments: Segments, reference: Reference, model: Model, spoken: Sequence[str]
) -> Features:
    """Describe each word of a path. Log-likelihood ratios are scaled, as costs are.

    deficit, surplus: By how much the word loses to the rival over its frames; or the log of by
        how much it wins.
    deficit_rate: That for each tenth of a second.
    worst_phone: The deficit of its worst phone.
    disagreement: The share of its frames in which the rival has another phone.
    unheard: The share in which it has no word at all.
    misfit: How far it falls below each frame's best pdf, for each tenth of a second.
    over_speech: Its lead over speech in general, likewise.
    weak: Whether it can be swallowed, as "a" and "of" are.
    squeeze, brevity: If not, how much faster than usual its phones go by, and how far it falls
        short of a syllable's length.
    stretch: How far its longest phone outlasts any usual one, as one that soaks up a word does.
    attached: Whether the rival hears speech run into it from a pause, as "un" runs into "lock".
    phones, words: The logs of its length, and of the sentence's.
    alone: Whether it is the whole sentence.
    sentence_deficit, others_deficit: The log of the deficit for each second, of all the words and
        of all but this one.
    sentence_misfit: The words' mean misfit, which is high for a noisy room or a strong accent.
    sentence_faintness: By how much their lead over silence, which covers noise, falls short of
        that of clear speech.
    """
    first, end, frames = segments.first, segments.end, segments.frames
    scale, step = model.settings.acoustic_scale, 1 / model.frontend.frame_rate
    lengths, phones = np.diff(frames) * step, phone_of(segments.labels)
    seconds = np.maximum(_sums(lengths, first, end), step)

    def lead(rival: str) -> Doubles:
        return scale * (segments.loglike - _sums(reference[rival], frames[:-1], frames[1:]))

    def rate(leads: Doubles) -> Doubles:
        return np.arcsinh(_sums(leads, first, end) / (10 * np.maximum(seconds, _BRIEF)))

    def overall(values: Doubles) -> Doubles:
        return np.full(len(first), values @ seconds / max(seconds.sum(), step))

    def most(values: Doubles) -> Doubles:
        bounds = np.column_stack([first, end]).ravel()
        return np.maximum.reduceat(np.append(values, 0), bounds)[::2] if len(first) else seconds

    own = np.repeat(sound_classes(model.phones.names)[phones], np.diff(frames))
    differs = np.append(np.zeros(frames[0]), own != reference["phone"][frames[0] : frames[-1]])
    over_rival = lead("rival")
    ratio, misfit = _sums(over_rival, first, end), -rate(lead("best"))
    faintness = np.maximum(_CLEAR - rate(lead("silence")), 0)
    squeeze = np.log(np.maximum(_USUAL_PHONE * (end - first) / seconds, 1))
    weak = np.array([name[-1] == "0" for name in model.phones.names])[phones]
    strong = np.array([name[-1] in "12" for name in model.phones.names])[phones]
    stressed = (_sums(strong, first, end) > 0) | (_sums(weak, first, end) == 0)
    stressed &= np.array([fold(word) not in weak_words() for word in spoken], bool)
    timed = stressed & (model.emissions.family != "ctc")  # which gives a letter only a frame or two
    deficit = np.maximum(-ratio, 0).clip(max=5 * _LARGE_DEFICIT)
    return {
        "deficit": deficit / _LARGE_DEFICIT,
        "surplus": np.log1p(np.maximum(ratio, 0)),
        "deficit_rate": np.maximum(-rate(over_rival), 0),
        "worst_phone": np.log1p(np.maximum(most(-over_rival), 0)),
        "disagreement": _sums(differs, frames[first], frames[end]) * step / seconds,
        "unheard": _sums(reference["phone"] == SILENCE, frames[first], frames[end])
        * step
        / seconds,
        "misfit": misfit,
        "over_speech": rate(lead("speech")),
        "squeeze": squeeze * timed,
        "weak": 1.0 - stressed,
        "brevity": np.log(np.maximum(_BRIEF / seconds, 1)) * timed,
        "stretch": np.log(np.maximum(most(lengths) / _LONG_PHONE, 1)),
        "attached": _attached(segments, reference, model),
        "phones": np.log(end - first),
        "words": np.full(len(first), np.log(max(len(first), 1))),
        "alone": np.full(len(first), float(len(first) == 1)),
        "sentence_deficit": np.log1p(overall(deficit / seconds)),
        "others_deficit": np.log1p((deficit.sum() - deficit) / (seconds.sum() - seconds + step)),
        "sentence_misfit": overall(misfit),
        "sentence_faintness": overall(faintness),
    }


def _attached(segments: Segments, reference: Reference, model: Model) -> Doubles:
    near, heard = round(_SYLLABLE * model.frontend.frame_rate), reference["phone"] != SILENCE
    starts = segments.frames[segments.first]
    follows_pause = np.isin(segments.first - 1, segments.pauses)
    return follows_pause * _sums(heard, (starts - near).clip(min=0), starts) / near


def pause_features(segments: Segments, reference: Reference, model: Model) -> Features:
    """Describe what lies before, between and after the words, which is often nothing.

    deficit, large_deficit: By how much silence loses to the rival, where it loses most.
    speech: The log of how long the rival hears words.
    clarity: The deficit for each tenth of a second of them, which is low for a noise.
    attached: Whether they run into either end of the sentence.
    inside, opening: Whether it lies between two words, where a breath is likelier than more
        words; and whether it comes first.
    words: The log of the sentence's length.
    """
    bounds = np.concatenate([[0], segments.word_frames().ravel(), [len(reference)]])
    first, end, rate = bounds[::2], bounds[1::2], model.frontend.frame_rate
    losses = model.settings.acoustic_scale * (reference["rival"] - reference["silence"])
    running = np.append(0, np.cumsum(losses, dtype=float))
    deficit, (attached, opening, closing) = np.zeros(len(first)), np.zeros((3, len(first)))
    for index in np.flatnonzero(end > first).tolist():
        own = running[first[index] : end[index] + 1]
        deficit[index] = (own - np.minimum.accumulate(own)).max()
    heard, near = reference["phone"] != SILENCE, round(_SYLLABLE * rate)
    attached[0] = heard[max(end[0] - near, 0) : end[0]].sum() / near
    attached[-1] = heard[first[-1] : first[-1] + near].sum() / near
    opening[0] = closing[-1] = 1
    tenths = 10 * _sums(heard, first, end) / rate
    return {
        "deficit": np.log1p(deficit),
        "large_deficit": deficit.clip(max=5 * _LARGE_DEFICIT) / _LARGE_DEFICIT,
        "speech": np.log1p(tenths),
        "clarity": np.log1p(deficit / (1 + tenths)),
        "attached": attached,
        "inside": 1 - np.maximum(opening, closing),
        "opening": opening,
        "words": np.full(len(first), np.log(max(len(first) - 1, 1))),
    }


def approximated(words: Features) -> Features:
    """Forgive words of another language, whose sounds are only the nearest that the model has."""
    return words | {name: _FORGIVEN * words[name] for name in _MISFITS}


def words_read(words: Features, reading: "Reading") -> Features:
    """Add what Whisper's decoder made of each word.

    decoder_doubt, decoder_lead: By how much it prefers another word; or the log of by how much it
        prefers this one.
    surprise, gain: The log of the word's cost; and by how much the audio lowers that cost.
    later_doubt, others_doubt: The log doubt of what follows; and on average of the other words,
        which is high where the decoder hears poorly.
    no_speech: Its belief that nothing was said.
    """
    margins, doubt = reading.margins[:-1], np.log1p(np.maximum(-reading.margins, 0))
    return words | {
        "decoder_doubt": np.maximum(-margins, 0) / _LARGE_DEFICIT,
        "decoder_lead": np.log1p(np.maximum(margins, 0)),
        "surprise": np.log1p(reading.costs[:-1]),
        "gain": np.arcsinh((reading.prior_costs - reading.costs)[:-1] / 2),
        "later_doubt": doubt[1:],
        "others_doubt": (doubt[:-1].sum() - doubt[:-1]) / len(doubt),
        "no_speech": np.full(len(margins), reading.no_speech),
    }


def pauses_read(pauses: Features, reading: "Reading") -> Features:
    """Add the log of the decoder's doubt of the word, or the ending, that follows each pause.

    decoder_doubt, edge_doubt: That, if the pause holds speech; and if it comes first or last.
    others_doubt: The mean for the other pauses.
    """
    doubt = np.log1p(np.maximum(-reading.margins, 0))
    return pauses | {
        "decoder_doubt": doubt * np.minimum(pauses["speech"], 1),
        "edge_doubt": doubt * (1 - pauses["inside"]),
        "others_doubt": (doubt.sum() - doubt) / len(doubt),
    }


def with_posteriors(words: Features, posteriors: Doubles | None) -> Features:
    """Add each word's share of an n-gram's lattice, if one was kept.

    posterior: Its log odds, which stop short of certainty as the right word may be absent.
    no_lattice: 1 without one.
    """
    count = len(words["phones"])
    shares = np.full(count, 0.5) if posteriors is None else posteriors.clip(0, 1)
    odds = np.log((shares + _DOUBT) / (1 - shares + _DOUBT))
    return words | {"posterior": odds, "no_lattice": np.full(count, float(posteriors is None))}


@cache
def weak_words() -> frozenset[str]:
    """Return the English words that speakers swallow."""
    return frozenset(islice(common_words(), _WEAK_WORDS))


def _sums(values: np.ndarray, first: Indices, end: Indices) -> Doubles:
    running = np.append(0, np.cumsum(values, dtype=float))
    return running[end] - running[first]
