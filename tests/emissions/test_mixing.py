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
    assert scorer(features[5:]) == pytest.approx(expected.T[5:], abs=2e-4)
    assert np.array_equal(scores, scorer(features))


def test_sizes_that_do_not_fit_the_terms_are_refused():
    with pytest.raises(ValueError, match="sizes"):
        mixture_scorer(np.zeros((3, 2), "f4"), np.array([1, 3]), lambda x: x)


def test_a_second_component_counts_rightly_at_every_distance_below_the_first():
    gaps = np.append(np.linspace(0, 40, 801), [1e3, 1e8]).astype("f4")
    scorer = mixture_scorer(np.array([[0], [-1]], "f4"), np.array([2]), lambda x: x)

    assert scorer(gaps[:, None])[:, 0] == pytest.approx(np.logaddexp(0, -gaps), abs=2e-4)


def test_mixtures_may_be_picked_from_anywhere_among_the_terms():
    terms = np.arange(6, dtype="f4")[:, None]
    scorer = mixture_scorer(terms, np.array([2, 1, 2]), lambda x: x, np.array([4, 0, 4]))

    both = np.logaddexp(4, 5)
    assert scorer(np.ones((1, 1), "f4"))[0] == pytest.approx([both, 0, both], abs=2e-4)
