from dataclasses import replace

import numpy as np
import pytest

from wfst_asr.adaptation.fmllr import FmllrStatistics, accumulate_fmllr, entries, estimate_fmllr
from wfst_asr.adaptation.lda import accumulate_lda, accumulate_mllt, estimate_lda, estimate_mllt
from wfst_asr.adaptation.means import map_adapted, mllr_adapted
from wfst_asr.adaptation.mmi import expected_moments, extended_baum_welch
from wfst_asr.adaptation.rows import best_rows, weighted_scatters
from wfst_asr.adaptation.vtln import estimate_warp, warped
from wfst_asr.emissions.base import Occupancy
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.frontend import Frontend, apply_affine, compose, repeat_edges

D = 5
IDENTITY = np.eye(D, D + 1)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def gaussians(rng, count=60):
    return DiagonalGmm.single(3 * rng.normal(size=(count, D)), rng.uniform(0.2, 2, (count, D)))


def whole(pdfs):
    return Occupancy(np.arange(len(pdfs), dtype="i4"), pdfs.astype("i4"), np.ones(len(pdfs), "f4"))


def drawn(gmm, frames, rng, among=None):
    pdfs = rng.integers(among or gmm.num_pdfs, size=frames)
    noise = np.sqrt(gmm.variances[pdfs]) * rng.normal(size=(frames, D))
    return (gmm.means[pdfs] + noise).astype("f4"), whole(pdfs)


def affine(rng):
    return IDENTITY + 0.15 * rng.normal(size=IDENTITY.shape)


def test_weighted_scatters_equal_the_plain_sum(rng):
    vectors, weights = rng.normal(size=(1100, 4)).astype("f4"), rng.random((1100, 3), "f4")
    expected = np.einsum("ni,nj,nk->ijk", weights, vectors, vectors)
    assert weighted_scatters(vectors, weights) == pytest.approx(expected, abs=2e-3)


def test_best_rows_climb_to_where_the_gradient_is_zero(rng):
    roots = rng.normal(size=(D, D + 1, 30))
    linear, quadratic = 5 * rng.normal(size=(D, D + 1)), roots @ roots.transpose(0, 2, 1)

    def objective(w):
        bend = np.einsum("ij,ijk,ik", w, quadratic, w)
        return 30 * np.log(np.linalg.det(w[:, :D])) + (w * linear).sum() - bend / 2

    climb = [objective(best_rows(30, linear, quadratic, sweeps)) for sweeps in range(6)]
    rows = best_rows(30, linear, quadratic, 3000)
    gradient = linear - np.einsum("ijk,ik->ij", quadratic, rows)
    gradient[:, :D] += 30 * np.linalg.inv(rows[:, :D]).T
    assert (np.diff(climb) > 0).all()
    assert gradient == pytest.approx(0, abs=1e-4)


def test_fmllr_undoes_a_known_transform(rng):
    gmm, distortion = gaussians(rng), affine(rng)
    features, occupancy = drawn(gmm, 20_000, rng)
    statistics = accumulate_fmllr(gmm, apply_affine(distortion, features), occupancy)
    found = estimate_fmllr(statistics, prior_frames=1)
    assert compose(found, distortion) == pytest.approx(IDENTITY, abs=0.03)


def test_fmllr_statistics_add_and_scale(rng):
    features, occupancy = drawn(gmm := gaussians(rng), 300, rng)
    parts = (entries(occupancy, part) for part in (slice(100), slice(100, None)))
    total = sum((accumulate_fmllr(gmm, features, p) for p in parts), FmllrStatistics.empty(D)) * 2
    expected = accumulate_fmllr(gmm, features, occupancy)
    assert total.frames == 600
    assert total.quadratic == pytest.approx(2 * expected.quadratic, rel=1e-3, abs=0.01)
    assert total.linear == pytest.approx(2 * expected.linear, rel=1e-3, abs=0.01)


@pytest.mark.parametrize("frames", [0, 1, 3])
def test_fmllr_stays_near_the_identity_on_a_few_frames(rng, frames):
    features, occupancy = drawn(gmm := gaussians(rng), frames, rng)
    found = estimate_fmllr(accumulate_fmllr(gmm, features, occupancy))
    assert found == pytest.approx(IDENTITY, abs=0.3)


def test_lda_finds_the_only_directions_in_which_classes_differ(rng):
    classes, centres = rng.integers(20, size=20_000), 3 * rng.normal(size=(20, D)) * [1, 1, 0, 0, 0]
    mixing = rng.normal(size=(D, D)) + 2 * np.eye(D)
    vectors = ((centres[classes] + rng.normal(size=(20_000, D))) @ mixing.T + 7).astype("f4")
    transform = estimate_lda(accumulate_lda(vectors, classes, 25), 2)
    unmixed = transform[:, :-1] @ mixing
    assert unmixed[:, 2:] == pytest.approx(0, abs=0.05)
    assert unmixed @ unmixed.T == pytest.approx(np.eye(2), abs=0.05)
    assert apply_affine(transform, vectors).mean(axis=0) == pytest.approx(0, abs=1e-3)


def test_mllt_undoes_a_known_mixing_up_to_scale(rng):
    gmm, mixing = gaussians(rng), affine(rng)[:, :D].astype("f4")
    features, occupancy = drawn(gmm, 30_000, rng)
    found = np.eye(D, dtype="f4")
    for _ in range(5):
        mixed = features @ (found @ mixing).T
        fitted = gmm.reestimated(gmm.accumulate(mixed, occupancy))
        found = estimate_mllt(accumulate_mllt(fitted, mixed, occupancy)).astype("f4") @ found
    product = found @ mixing
    assert product / np.diag(product)[:, None] == pytest.approx(np.eye(D), abs=0.04)


def test_mllr_moves_even_unheard_gaussians_by_a_known_transform(rng):
    gmm = gaussians(rng)
    moved = replace(gmm, means=apply_affine(affine(rng), gmm.means))
    sums = gmm.accumulate(*drawn(moved, 20_000, rng, among=45))["moments"]
    found = mllr_adapted(gmm, sums, np.zeros(60, bool), class_frames=np.inf, prior_frames=1)
    assert found.means == pytest.approx(moved.means, abs=0.15)


def test_regression_classes_recover_a_transform_for_each_cluster(rng):
    gmm, upper = gaussians(rng), np.arange(60)[:, None] % 2
    gmm = replace(gmm, means=gmm.means + 20 * upper)
    targets = np.where(upper, *(apply_affine(affine(rng), gmm.means) for _ in range(2)))
    sums = 500 * expected_moments(replace(gmm, means=targets))
    one, several = (
        mllr_adapted(gmm, sums, np.zeros(60, bool), class_frames=frames, prior_frames=0.01).means
        for frames in (np.inf, 12_000)
    )
    assert several == pytest.approx(targets, abs=0.02)
    assert np.abs(one - targets).max() > 0.5


def test_map_weighs_the_old_mean_against_the_data(rng):
    gmm, counts = gaussians(rng, 3), np.array([[0], [10], [1e7]])
    sums = counts * expected_moments(replace(gmm, means=gmm.means + 1))
    moved = map_adapted(gmm, sums, prior_frames=10).means - gmm.means
    assert moved == pytest.approx(np.tile([[0], [0.5], [1]], D), abs=1e-4)


@pytest.mark.parametrize("factor", [0.88, 1.0, 1.09])
def test_vtln_recovers_the_warp_that_a_model_was_trained_with(factor):
    rng, bank = np.random.default_rng(0), Filterbank()
    frontend, pdfs = (
        Frontend.mfcc(bank, np.zeros(bank.bands)),
        rng.integers(20, size=100).repeat(12),
    )
    peaks = np.exp(-((np.arange(bank.bands) - rng.uniform(4, 36, (20, 3, 1))) ** 2) / 8).sum(axis=1)
    spectra = (4 * peaks[pdfs] + 0.3 * rng.normal(size=(len(pdfs), bank.bands))).astype("f4")
    features = frontend.project(repeat_edges(spectra @ warped(frontend, factor).basis, 4, 4))
    gmm = DiagonalGmm.single(np.zeros((20, 39)), np.ones((20, 39)))
    gmm = gmm.reestimated(gmm.accumulate(features, whole(pdfs)))
    assert estimate_warp(frontend, gmm, spectra, whole(pdfs)) == factor
    assert estimate_warp(frontend, gmm, spectra, whole(pdfs[:20])) == 1


def test_extended_baum_welch_raises_the_posterior_of_the_right_class(rng):
    pdfs = rng.integers(3, size=3000)
    features = (rng.exponential(size=(3000, D)) ** 1.5 + 0.5 * pdfs[:, None]).astype("f4")
    gmm = DiagonalGmm([2] * 3, [0.5] * 6, rng.normal(size=(6, D)), np.ones((6, D)))
    gmm = prior = gmm.reestimated(gmm.accumulate(features, whole(pdfs)))
    frames, rivals = np.divmod(np.arange(9000, dtype="i4"), 3)
    objective = []
    for _ in range(5):
        scores = 0.3 * gmm.scorer(np.arange(3))(features)
        scores -= np.logaddexp.reduce(scores, axis=1, keepdims=True)
        objective.append(scores[np.arange(3000), pdfs].mean())
        both = whole(pdfs), Occupancy(frames, rivals, np.exp(scores).ravel())
        sums = (gmm.accumulate(features, each)["moments"] for each in both)
        gmm = extended_baum_welch(gmm, *sums, prior, 10)
    assert (np.diff(objective) > 0).all()


def test_i_smoothing_holds_a_gaussian_to_its_prior(rng):
    gmm, prior = gaussians(rng), gaussians(rng)
    right, wrong = (gmm.accumulate(*drawn(gmm, 500, rng))["moments"] for _ in range(2))
    found = extended_baum_welch(gmm, right, wrong, prior, 1e9)
    assert found.means == pytest.approx(prior.means, abs=1e-3)
    assert found.variances == pytest.approx(prior.variances, abs=1e-3)
