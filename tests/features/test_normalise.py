import numpy as np
import pytest

from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.normalise import (
    LOOKAHEAD,
    CausalNormaliser,
    Norm,
    common_shape,
    normalise,
    speech_shape,
)

BANDS = 12
FLAT = Norm(np.zeros(BANDS, np.float32))


def speech(frames, seed=0):
    """Syllables of random spectra, 30 dB above their gaps."""
    rng = np.random.default_rng(seed)
    envelope = np.where(np.arange(frames) % 40 < 25, 1e9, 1e6)[:, None]
    return (envelope * rng.gamma(2, size=(frames, BANDS))).astype(np.float32)


def causal(power):
    return CausalNormaliser(FLAT).feed(power, last=True).values


def whole(power):
    return normalise(power, FLAT).values


@pytest.mark.parametrize("form", [whole, causal])
def test_gain_changes_nothing(form):
    assert form(speech(300) * 1e-3) == pytest.approx(form(speech(300)), abs=1e-3)


def test_silence_around_speech_hardly_moves_it():
    quiet = np.full((1000, BANDS), 1e6, np.float32)
    padded = whole(np.vstack([quiet, speech(200), quiet]))[1000:1200]
    loud = np.arange(200) % 40 < 25
    assert np.abs(padded - whole(speech(200)))[loud].mean() < 0.1


def test_a_channel_is_removed_from_long_speech_but_a_short_word_keeps_its_colour():
    tilt = np.geomspace(0.1, 10, BANDS).astype(np.float32)

    def remaining(power):
        return np.ptp((whole(power * tilt) - whole(power))[:20].mean(axis=0)) / np.log(100)

    assert remaining(speech(3000)) < 0.1
    assert remaining(speech(40)) > 0.6


def test_the_usual_shape_follows_the_spectrum():
    tilt = np.geomspace(0.1, 10, BANDS).astype(np.float32)
    change = speech_shape(speech(500) * tilt) - speech_shape(speech(500))
    assert np.diff(change) == pytest.approx(np.diff(np.log(tilt)), abs=0.02)


def test_steady_noise_is_suppressed():
    noise = (1e7 * np.random.default_rng(1).gamma(20, 1 / 20, (400, BANDS))).astype(np.float32)
    power, gaps = speech(400) + noise, np.arange(400) % 40 >= 30
    contrast = [
        values[~gaps].mean() - values[gaps].mean() for values in (np.log(power), whole(power))
    ]
    assert contrast[1] > contrast[0] + 1


@pytest.mark.parametrize("size", [1, 7, 8, 100])
def test_the_causal_form_does_not_depend_on_how_it_is_fed(size):
    power, stream = speech(230), CausalNormaliser(FLAT)
    parts = [stream.feed(power[begin : begin + size]).values for begin in range(0, 230, size)]
    assert sum(map(len, parts)) == 230 - LOOKAHEAD
    parts.append(stream.feed(power[:0], last=True).values)
    assert np.vstack(parts) == pytest.approx(causal(power), abs=1e-4)


def test_the_causal_form_comes_near_the_whole_form():
    assert np.abs(causal(speech(1500)) - whole(speech(1500)))[1000:].mean() < 0.1


@pytest.mark.parametrize("form", [whole, causal])
@pytest.mark.parametrize("frames", [1, 2, 500])
def test_digital_silence_is_finite_and_quiet(form, frames):
    values = form(np.zeros((frames, BANDS), np.float32))
    assert np.isfinite(values).all()
    assert values.max() < -4


def test_many_short_clips_reveal_the_channel_that_one_cannot():
    tilt = np.geomspace(0.1, 10, BANDS).astype(np.float32)
    clips = [speech(30, seed) * tilt * 3**seed for seed in range(12)]

    def slope(shape):
        return np.polyfit(np.log(tilt), shape, 1)[0]

    assert slope(common_shape(clips[:1], FLAT)) < 0.4 < 0.75 < slope(common_shape(clips, FLAT))
    assert common_shape([np.zeros((0, BANDS), np.float32)], FLAT) == pytest.approx(FLAT.usual)


def test_without_reshaping_or_denoising_only_the_level_is_removed():
    power, plain = speech(200), FLAT._replace(depth=120, denoise=False, reshape=False)
    assert np.ptp(normalise(power, plain).values - np.log(power)) < 1e-3


@pytest.mark.parametrize("form", ["whole", "causal"])
@pytest.mark.parametrize("at", [0, 200], ids=["at the start", "a dropout"])
def test_zeros_do_not_make_steady_noise_loud(form, at):
    samples = np.random.default_rng(0).normal(0, 1e-3, 64000).astype(np.float32)
    bank, counts = Filterbank(bands=BANDS), []
    for zeros in 0, 1600:
        power = bank.power(np.insert(samples, 160 * at + 37, np.zeros(zeros)))
        normalised = (
            normalise(power, FLAT) if form == "whole" else CausalNormaliser(FLAT).feed(power, True)
        )
        counts.append(normalised.loud.sum())

    assert counts[1] <= counts[0] + 10


def test_a_steady_tone_is_taken_out():
    plain = speech(400)
    toned = plain + plain.max() * (np.arange(BANDS) == BANDS // 2).astype(np.float32) / 1e3
    toned[:, BANDS // 2] += plain.mean() * 100
    before, after = (normalise(power, FLAT) for power in (plain, toned))

    assert (before.loud == after.loud).mean() > 0.95
    assert np.abs(before.values - after.values).mean() < 0.1
