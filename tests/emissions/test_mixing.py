import numpy as np
import pytest

from wfst_asr.emissions.mixing import mixture_scorer


@pytest.mark.parametrize("frames", [0, 1, 16, 23, 300])
@pytest.mark.parametrize(("sizes", "width"), [([], 3), ([1], 1), ([1, 7, 2, 700, 6, 1, 5], 79)])
def test_scores_are_the_log_of_the_summed_components(frames, sizes, width):
    rng = np.random.default_rng(frames)
    terms = (rng.normal(size=(sum(sizes), width)) * rng.choice([0.05, 9], (sum(sizes), 1))).astype(
        "f4"
    )
    features = rng.normal(size=(frames, width)).astype("f4")
    scorer = mixture_scorer(terms, np.array(sizes, int), lambda x: x)

    scores = scorer(features)

    parts = np.split(features.astype(float) @ terms.T, np.cumsum(sizes, dtype=int), axis=1)[:-1]
    expected = np.reshape(
        [np.logaddexp.reduce(part, axis=1) for part in parts], (len(sizes), frames)
    )
    assert scores == pytest.approx(expected.T, abs=2e-4)
    assert np.array_equal(scores[5:], scorer(features[5:]))


def test_sizes_that_do_not_fit_the_terms_are_refused():
    with pytest.raises(ValueError, match="sizes"):
        mixture_scorer(np.zeros((3, 2), "f4"), np.array([1, 3]), lambda x: x)
