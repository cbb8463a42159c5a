"""Decoding a recording of any length in bounded memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Floats
from wfst_asr.core.parallel import in_order
from wfst_asr.core.phones import SILENCE
from wfst_asr.core.result import Result
from wfst_asr.decode.activity import runs_of
from wfst_asr.decode.commands import command_result
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.results import result_of, with_heard
from wfst_asr.decode.session import DecodingSession
from wfst_asr.decode.speakers import for_clip
from wfst_asr.decode.text import text_result

LONGEST_PIECE = 40.0
"""Seconds. A longer recording is cut at its pauses."""

_LONGEST_KEPT = 600.0  # seconds of audio that are held for `_lone_match`
_ISOLATION, _MARGIN = 2.5, 0.5  # seconds


def transcribe_recording(
    decoder: Decoder, blocks: Iterable[Floats], jobs: int | None = 1
) -> Result:
    """Return the result for blocks of mono samples at the model's rate."""
    if decoder.writer is not None:
        return text_result(decoder.writer.pieces(decoder, blocks, jobs), decoder.threshold)
    if decoder.compiled.grammar is None:
        return result_of(decoder, decode_recording(decoder, blocks, jobs))
    kept: list[Floats] = []
    rate = decoder.model.frontend.sample_rate
    (whole,) = decode_recording(decoder, _keeping(blocks, kept, _LONGEST_KEPT * rate))
    result = command_result(whole)
    if result.status == "no_match" and LONGEST_PIECE < whole.end <= _LONGEST_KEPT:
        result = _lone_match(whole, np.concatenate(kept)) or result
    return with_heard(result, whole)


def _keeping(blocks: Iterable[Floats], kept: list[Floats], room: float) -> Iterator[Floats]:
    for block in blocks:
        kept += [block] if room > 0 else []
        room -= len(block)
        yield block


def _lone_match(whole: Hypothesis, samples: Floats) -> Result | None:
    """Decode each isolated stretch of sound by itself, and return the match if just one has any.

    Minutes of a room's noise always hold something like speech, which says nothing against a
    sentence that is far from it.
    """
    decoder, frontend = whole.decoder, whole.decoder.model.frontend
    runs = runs_of(whole.reference["phone"] != SILENCE) / frontend.frame_rate
    breaks = np.flatnonzero(runs[1:, 0] - runs[:-1, 1] >= _ISOLATION) + 1
    matches = []
    for own in np.split(runs, breaks) if len(breaks) else ():
        span = np.array([own[0, 0] - _MARGIN, own[-1, 1] + _MARGIN]).clip(min=0)
        first, end = (span * frontend.sample_rate).astype(int).tolist()
        if span[1] - span[0] > LONGEST_PIECE:
            return None  # somebody talks at length
        result = command_result(decoder.decode(samples[first:end], first / frontend.sample_rate))
        matches += [result] if result.status == "match" else []
    return matches[0] if len(matches) == 1 else None


def decode_recording(
    decoder: Decoder, blocks: Iterable[Floats], jobs: int | None = 1
) -> Iterator[Hypothesis]:
    """Yield a hypothesis for each piece, `jobs` at a time; or under a grammar, one for them all."""
    rate = decoder.model.frontend.sample_rate
    pieces = cut_at_pauses(blocks, rate, longest=LONGEST_PIECE)
    if decoder.compiled.grammar is None:

        def decode(piece: tuple[int, Floats]) -> Hypothesis:
            return for_clip(decoder, piece[1]).decode(piece[1], piece[0] / rate)

        yield from in_order(decode, pieces, jobs)
        return
    with DecodingSession(decoder) as session:
        for _, samples in pieces:
            session.feed(samples, last=True)
        hypothesis = session.hypothesis()
    yield hypothesis
