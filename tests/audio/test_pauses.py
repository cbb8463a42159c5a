from itertools import accumulate, count, islice

import numpy as np
import pytest

from wfst_asr.audio.pauses import cut_at_pauses

RATE = 8000


def talk(seed):
    """Return a minute of noise with a long pause every 7 s and a silent dropout every 1 s."""
    samples = np.random.default_rng(seed).normal(0, 0.1, (60, RATE)).astype(np.float32)
    samples[:, -RATE // 20 :] = 0
    samples[6::7, : RATE // 2] *= 0.03
    return samples.ravel()


@pytest.mark.parametrize("blocks", [1, 7, 1000])
def test_pieces_are_the_whole_and_are_cut_in_the_long_pauses(blocks):
    samples = talk(0)
    starts, pieces = zip(
        *cut_at_pauses(np.array_split(samples, blocks), RATE, longest=12), strict=True
    )
    assert np.array_equal(np.concatenate(pieces), samples)
    assert list(starts) == [0, *accumulate(map(len, pieces[:-1]))]
    assert list(starts) == [start for start, _ in cut_at_pauses([samples], RATE, longest=12)]
    assert max(map(len, pieces)) <= 12 * RATE
    assert all(6 < start / RATE % 7 < 6.5 for start in starts[1:])


@pytest.mark.parametrize("size", [0, 1, 30 * RATE])
def test_a_short_recording_is_one_piece(size):
    [(start, piece)] = cut_at_pauses([talk(0)[:size]] if size else [], RATE)
    assert (start, len(piece)) == (0, size)


def test_an_endless_recording_without_pauses_is_cut_as_it_arrives():
    endless = (np.zeros(RATE, np.float32) for _ in count())
    for _, piece in islice(cut_at_pauses(endless, RATE, longest=1), 5):
        assert RATE / 3 <= len(piece) <= RATE
