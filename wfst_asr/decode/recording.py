"""Decoding a recording of any length in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Floats
from wfst_asr.core.parallel import in_order
from wfst_asr.core.result import Result
from wfst_asr.decode.commands import command_result
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.results import result_of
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
    if (writer := decoder.writer) is None:
        return result_of(decoder, decode_recording(decoder, blocks, jobs))
    written = in_order(lambda piece: writer.write(decoder, *piece), _pieces(decoder, blocks), jobs)
    return text_result(written, decoder.threshold)


def decode_recording(
    decoder: Decoder, blocks: Iterable[Floats], jobs: int | None = 1
) -> Iterator[Hypothesis]:
    """Yield a hypothesis for each piece, `jobs` at a time; or under a grammar, one for them all."""
    pieces = _pieces(decoder, blocks)
    if decoder.compiled.grammar is None:
        yield from in_order(lambda piece: for_clip(decoder, piece[0]).decode(*piece), pieces, jobs)
        return
    kept = []
    with DecodingSession(decoder) as session:
        for samples, start in pieces:
            session.feed(samples, last=True)
            kept += [samples] if start < _LONGEST_KEPT else []
        whole = session.hypothesis()
    if LONGEST_PIECE < whole.end <= _LONGEST_KEPT and not _matches(whole):
        whole = _lone_match(whole, np.concatenate(kept)) or whole
    yield whole


def _pieces(decoder: Decoder, blocks: Iterable[Floats]) -> Iterator[tuple[Floats, float]]:
    """Yield each piece's samples, and its start in seconds."""
    rate = decoder.model.frontend.sample_rate
    for at, samples in cut_at_pauses(blocks, rate, longest=LONGEST_PIECE):
        yield samples, at / rate


def _matches(hypothesis: Hypothesis) -> bool:
    return command_result(hypothesis).status == "match"


def _lone_match(whole: Hypothesis, samples: Floats) -> Hypothesis | None:
    """Decode each isolated stretch of sound by itself, and return the match if just one has any.

    Minutes of a room's noise always hold something like speech, which says nothing against a
    sentence that is far from it.
    """
    spans = [(runs[0, 0] - _MARGIN, runs[-1, 1] + _MARGIN) for runs in whole.speech(_ISOLATION)]
    if len(spans) < 2 or any(end - start > LONGEST_PIECE for start, end in spans):
        return None  # nothing is isolated, or somebody talks at length
    rate = whole.decoder.model.frontend.sample_rate
    bounds = (rate * np.array(spans).clip(min=0)).astype(int).tolist()
    alone = (whole.decoder.decode(samples[first:end], first / rate) for first, end in bounds)
    matches = list(islice(filter(_matches, alone), 2))
    return matches[0] if len(matches) == 1 else None
