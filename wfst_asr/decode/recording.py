"""Decoding a recording of any length in bounded memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Floats
from wfst_asr.core.result import Result
from wfst_asr.decode.decoder import Decoder, Heard


def hear_recording(decoder: Decoder, blocks: Iterable[Floats]) -> Iterator[Heard]:
    """Cut audio at its pauses and search it: piece by piece, or as one sentence of a grammar."""
    frontend = decoder.model.frontend
    pieces = cut_at_pauses(blocks, frontend.sample_rate, longest=40.0)
    if decoder.compiled.grammar is None:
        yield from (decoder.hear(samples, at / frontend.sample_rate) for at, samples in pieces)
        return
    hearing, length, bank = decoder.hearing(), 0, frontend.filterbank
    left_over = None
    for at, samples in pieces:
        length = at + len(samples)
        if left_over is not None:  # so that frames stay evenly spaced across a cut
            samples = np.concatenate([left_over, samples])
        hearing.feed(frontend.features(samples))
        left_over = samples[bank.count_frames(len(samples)) * bank.frame_shift :]
    yield hearing.heard(length / frontend.sample_rate)


def result_of(decoder: Decoder, pieces: Iterable[Heard]) -> Result:
    """Return the result for what `hear_recording` yielded, or for one `Heard` in a list."""
    if decoder.compiled.grammar is None:
        from wfst_asr.decode.dictation import dictation_result

        return dictation_result(pieces)
    from wfst_asr.decode.commands import command_result

    (heard,) = pieces
    return command_result(heard)
