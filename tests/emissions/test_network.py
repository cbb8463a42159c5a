from dataclasses import replace

import numpy as np
import pytest

from wfst_asr.emissions.network import Network


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    shapes = (13, 6), (3, 5, 6), (3, 7, 9), (3, 10, 6), (7, 4)
    entry, taps, expand, contract, exit = (0.4 * rng.standard_normal(shape) for shape in shapes)
    return Network([3, 0], entry, taps, [1, 2, 0], expand, contract, exit, [0.25] * 4, [0, 1, 1, 0])


@pytest.mark.parametrize("frames", [0, 1, 7, 100])
@pytest.mark.parametrize("size", [1, 8, 50])
def test_a_stream_gives_the_scores_of_the_whole_clip(network, frames, size):
    features = np.random.default_rng(1).standard_normal((frames, 4)).astype(np.float32)
    pdfs = np.array([3, 0, 1])
    stream = network.streams(pdfs)()
    rows = [stream(features[begin : begin + size], False) for begin in range(0, frames, size)]
    assert sum(map(len, rows)) == max(0, frames // 3 - 3)  # it looks three steps ahead
    rows.append(stream(features[:0], True))
    assert np.vstack(rows) == pytest.approx(network.scorer(pdfs)(features)[::3], abs=1e-4)


@pytest.mark.parametrize(
    "damage",
    [
        {"ahead": [5, 0, 0]},
        {"shape": [3, 4]},
        {"priors": [0, 1, 0, 0]},
        {"exit": np.full((7, 4), np.nan)},
        {"expand": np.ones((2, 7, 9))},
    ],
)
def test_inconsistent_weights_are_refused(network, damage):
    with pytest.raises(ValueError, match="fit each other"):
        replace(network, **damage)
