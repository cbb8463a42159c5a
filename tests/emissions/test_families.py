from dataclasses import fields, replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from wfst_asr.emissions.base import Occupancy, emissions_from_arrays
from wfst_asr.emissions.codebooks import Discrete, SemiContinuous, k_means, with_blended_garbage
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.emissions.full import FullGmm
from wfst_asr.emissions.resize import split, with_garbage

SIZES, BOUNDS, D, C = np.array([1, 3, 2, 4]), np.array([0, 2, 5]), 5, 6
PDFS, LOWER = np.arange(4), np.tril_indices(D)
FAMILIES = "diagonal", "full", "semi-continuous", "discrete"


def make(family, rng):
    if family in ("diagonal", "full"):
        weights = np.concatenate([rng.dirichlet(np.ones(size) * 3) for size in SIZES])
        means, roots = rng.normal(size=(10, D)), rng.normal(size=(10, D, D))
        if family == "diagonal":
            return DiagonalGmm(SIZES, weights, means, rng.uniform(0.3, 2, (10, D)))
        covariances = roots @ roots.swapaxes(1, 2) / D + 0.2 * np.eye(D)
        return FullGmm(SIZES, weights, means, covariances[:, *LOWER])
    means, weights = rng.normal(size=(C, D)), rng.dirichlet(np.ones(C), (2, 4))
    if family == "discrete":
        return Discrete(BOUNDS, means, rng.uniform(0.3, 2, D), weights)
    return SemiContinuous(BOUNDS, means, rng.uniform(0.3, 2, (C, D)), weights)


def covariance(gmm, index):
    if gmm.family != "full":
        return np.diag(gmm.variances[index])
    lower = np.zeros((D, D))
    lower[LOWER] = gmm.covariances[index]
    return lower + np.tril(lower, -1).T


def textbook(e, pdf, x):
    if e.family in ("diagonal", "full"):
        own = range(e.sizes[:pdf].sum(), e.sizes[: pdf + 1].sum())
        parts = [multivariate_normal(e.means[g], covariance(e, g)).logpdf(x) for g in own]
        return logsumexp(parts, axis=0, b=e.weights[own, None])
    total = 0
    for weights, (a, b) in zip(e.weights[:, pdf], pairwise(BOUNDS), strict=True):
        if e.family == "discrete":
            distances = (x[:, None, a:b] - e.means[:, a:b]) ** 2 / e.variances[a:b]
            total += np.log(weights[distances.sum(axis=2).argmin(axis=1)])
        else:
            pairs = zip(e.means[:, a:b], e.variances[:, a:b], strict=True)
            parts = [multivariate_normal(m, np.diag(v)).logpdf(x[:, a:b]) for m, v in pairs]
            total += logsumexp(parts, axis=0, b=weights[:, None])
    return total


def data(rng, frames=3000):
    pdfs = rng.integers(4, size=frames).astype("i4")
    x = rng.normal(size=(frames, D)) @ rng.normal(size=(D, D)) / 2 + pdfs[:, None] / 2
    weights = rng.uniform(0.2, 1, frames).astype("f4")
    return x.astype("f4"), Occupancy(np.arange(frames, dtype="i4"), pdfs, weights)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_scores_and_accumulated_likelihood_equal_scipy(family, seed):
    rng = np.random.default_rng(seed)
    emissions, (x, occupancy) = make(family, rng), data(rng, 300)
    expected = np.column_stack([textbook(emissions, pdf, x) for pdf in PDFS])
    chosen = np.array([3, 0, 2])

    np.testing.assert_allclose(emissions.scorer(chosen)(x), expected[:, chosen], atol=1e-3)
    loglike = occupancy.weight @ expected[occupancy.frame, occupancy.pdf]
    assert emissions.accumulate(x, occupancy)["loglike"] == pytest.approx(loglike, rel=1e-4)
    assert emissions.scorer(chosen)(x[:0]).shape == (0, 3)


@pytest.mark.parametrize("family", FAMILIES)
def test_statistics_add_and_reestimation_raises_the_likelihood(family):
    rng = np.random.default_rng(0)
    emissions, (x, occupancy), history = make(family, rng), data(rng), []
    halves = [Occupancy(*(column[start::2] for column in occupancy)) for start in (0, 1)]
    for _ in range(4):
        whole, a, b = (emissions.accumulate(x, part) for part in (occupancy, *halves))
        for name, value in whole.items():
            np.testing.assert_allclose(a[name] + b[name], value, rtol=1e-3, atol=1e-2)
        history.append(float(whole["loglike"]))
        emissions = emissions.reestimated(whole)

    assert history[1] > history[0] + 100
    assert (np.diff(history) > -1e-2).all()


def test_a_full_covariance_is_recovered_and_degenerate_data_stay_usable():
    rng = np.random.default_rng(0)
    gmm, (x, occupancy) = make("full", rng), data(rng, 40_000)
    occupancy = occupancy._replace(weight=np.ones(len(x), "f4"))
    fitted = gmm.reestimated(gmm.accumulate(x, occupancy))
    np.testing.assert_allclose(covariance(fitted, 0), np.cov(x[occupancy.pdf == 0].T), rtol=0.015)

    x[:] = x[:, :1]
    assert np.isfinite(gmm.reestimated(gmm.accumulate(x, occupancy)).scorer(PDFS)(x)).all()


@pytest.mark.parametrize("family", FAMILIES[:3])
def test_no_variance_falls_below_the_floor(family):
    rng = np.random.default_rng(0)
    emissions, (x, occupancy) = make(family, rng), data(rng)
    occupancy = occupancy._replace(weight=np.ones(len(x), "f4"))
    fitted = emissions.reestimated(emissions.accumulate(x, occupancy), variance_floor=3)
    variances = (fitted.diagonal() if family == "full" else fitted).variances

    np.testing.assert_allclose(np.median(variances, axis=0), 3 * x.var(axis=0), rtol=1e-3)


def test_hard_shares_go_to_the_best_gaussian():
    rng = np.random.default_rng(0)
    gmm, (x, occupancy) = make("diagonal", rng), data(rng, 200)
    each = [multivariate_normal(gmm.means[g], covariance(gmm, g)).logpdf(x) for g in range(10)]
    own = gmm.owners == occupancy.pdf[:, None]
    best = np.where(own, np.transpose(each) + np.log(gmm.weights), -np.inf).argmax(axis=1)

    shares = gmm.shares(x, occupancy, hard=True)

    assert shares.gaussian.tolist() == best.tolist()
    np.testing.assert_allclose(shares.weight, occupancy.weight)


def test_the_grand_variance_is_that_of_frames_about_their_own_means():
    x, occupancy = data(np.random.default_rng(0))
    gmm = DiagonalGmm.single(np.zeros((4, D)), np.ones((4, D)))
    statistics = gmm.accumulate(x, occupancy)
    tied = gmm.reestimated(statistics).with_grand_variance(statistics["frames"])

    pooled = np.average((x - tied.means[occupancy.pdf]) ** 2, axis=0, weights=occupancy.weight)
    np.testing.assert_allclose(tied.variances, np.tile(pooled, (4, 1)), rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_garbage_is_the_mixture_of_the_other_pdfs(family):
    rng = np.random.default_rng(1)
    emissions, x, priors = make(family, rng), data(rng, 50)[0], np.array([2.0, 0, 1, 1])
    fill = {"diagonal": with_garbage, "full": FullGmm.with_garbage}.get(
        family, with_blended_garbage
    )
    expected = emissions.scorer(PDFS)(x)
    expected[:, 1] = logsumexp(expected, axis=1, b=priors / 4)

    np.testing.assert_allclose(fill(emissions, 1, priors).scorer(PDFS)(x), expected, atol=2e-3)


def test_splitting_keeps_each_mean_and_follows_the_data():
    gmm = make("diagonal", np.random.default_rng(0))
    grown = split(gmm, np.array([5000.0, 10, 5000, 5000]), 30, np.random.default_rng(0))

    assert grown.sizes.tolist() == [2, 3, 4, 8]
    before, after = (
        np.add.reduceat(g.weights[:, None] * g.means, g.bounds[:-1]) for g in (gmm, grown)
    )
    np.testing.assert_allclose(after, before, atol=1e-5)


def test_k_means_ends_at_the_centres_of_its_own_cells():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(900, 2)) + rng.choice([-8, 8], (900, 2))).astype("f4")
    means, variances = k_means(x, np.arange(3), 2, rng)

    np.testing.assert_allclose(np.sort(means, axis=0), [[-8, -8], [8, 8]], atol=0.2)
    np.testing.assert_allclose(variances, 1, atol=0.25)


@given(st.sampled_from(FAMILIES), st.data())
def test_damaged_arrays_are_refused_or_harmless(family, draw):
    emissions = make(family, np.random.default_rng(0))
    if family in FAMILIES[2:]:
        emissions = with_blended_garbage(emissions, 1, np.ones(4))
    arrays = {item.name: getattr(emissions, item.name).copy() for item in fields(emissions)}
    name = draw.draw(st.sampled_from(sorted(arrays)))
    damage = draw.draw(st.sampled_from(["cut", "flat", "empty", -1, 0, 50, np.nan, np.inf]))
    array = arrays[name]
    if isinstance(damage, str):
        arrays[name] = {"cut": array[..., 1:], "flat": array[None], "empty": array[:0]}[damage]
    elif array.dtype.kind == "f" or np.isfinite(damage):
        array.flat[draw.draw(st.integers(0, array.size - 1))] = damage
    try:
        loaded = emissions_from_arrays(family, arrays)
    except ValueError:
        return
    x = np.ones((3, loaded.dimension), "f4")
    assert np.isfinite(loaded.scorer(np.arange(loaded.num_pdfs))(x)).all()


def test_a_covariance_that_is_not_positive_definite_is_refused():
    gmm = make("full", np.random.default_rng(0))
    with pytest.raises(ValueError, match="positive definite"):
        replace(gmm, covariances=gmm.covariances + 9 * np.eye(15)[1])
