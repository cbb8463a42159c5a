"""Decoding a recording of any length in bounded memory."""

from collections.abc import Iterable, Iterator

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Floats
from wfst_asr.core.parallel import in_order
from wfst_asr.core.result import Result
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.results import result_of
from wfst_asr.decode.session import DecodingSession
from wfst_asr.decode.speakers import for_clip
from wfst_asr.decode.text import text_result

LONGEST_PIECE = 40.0
"""Seconds. A longer recording is cut at its pauses."""


def transcribe_recording(
    decoder: Decoder, blocks: Iterable[Floats], jobs: int | None = 1
) -> Result:
    """Return the result for blocks of mono samples at the model's rate."""
    if decoder.writer is not None:
        return text_result(decoder.writer.pieces(decoder, blocks, jobs), decoder.threshold)
    return result_of(decoder, decode_recording(decoder, blocks, jobs))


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
