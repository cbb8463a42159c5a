import itertools

import numpy as np
import pytest

from wfst_asr.core.order import topological_order


@pytest.mark.parametrize("seed", range(60))
def test_an_order_is_found_exactly_when_one_exists(seed):
    source, target = np.random.default_rng(seed).integers(5, size=(2, seed % 7))

    def runs_forward(order):
        return all(order.index(a) < order.index(b) for a, b in zip(source, target, strict=True))

    found = topological_order(5, source, target)

    assert (found is not None) == any(map(runs_forward, itertools.permutations(range(5))))
    assert found is None or runs_forward(found.tolist())
