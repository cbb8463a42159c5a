"""Decoding a recording of any length in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Floats
from wfst_asr.core.parallel import in_order
from wfst_asr.core.result import Result
from wfst_asr.decode.decoder import Decoder, Heard


def hear_recording(
    decoder: Decoder, blocks: Iterable[Floats], jobs: int | None = 1
) -> Iterator[Heard]:
    """Cut audio at its pauses and search it: `jobs` pieces at a time, or as one sentence."""
    frontend, rate = decoder.model.frontend, decoder.model.frontend.sample_rate
    pieces = cut_at_pauses(blocks, rate, longest=40.0)
    if decoder.compiled.grammar is None:
        yield from in_order(lambda piece: decoder.hear(piece[1], piece[0] / rate), pieces, jobs)
        return
    opening = list(islice(pieces, 2))
    if len(opening) == 1:
        yield decoder.hear(opening[0][1])
        return
    hearing, length, bank = decoder.hearing(), 0, frontend.filterbank
    left_over = np.empty(0, np.float32)  # so that frames stay evenly spaced across a cut
    for at, piece in chain(opening, pieces):
        length, samples = at + len(piece), np.concatenate([left_over, piece])
        hearing.feed(frontend.features(samples))
        left_over = samples[bank.count_frames(len(samples)) * bank.frame_shift :]
    yield hearing.heard(length / rate)


def result_of(decoder: Decoder, pieces: Iterable[Heard]) -> Result:
    """Return the result for what `hear_recording` yielded, or for one `Heard` in a list."""
    if decoder.compiled.grammar is None:
        from wfst_asr.decode.dictation import dictation_result

        return dictation_result(pieces)
    from wfst_asr.decode.commands import command_result

    (heard,) = pieces
    return command_result(heard)
