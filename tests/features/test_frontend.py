from dataclasses import replace

import numpy as np
import pytest

from wfst_asr.features.filterbank import WINDOWS, Filterbank, to_mel
from wfst_asr.features.frontend import NORMALISATIONS, Frontend, delta_transform


def bursts(seed, seconds=1.0):
    """Quiet noise with a loud stretch in its second half."""
    samples = np.random.default_rng(seed).normal(0.01, 0.002, int(16000 * seconds))
    samples[len(samples) // 2 : -800] *= 40
    return samples.astype(np.float32)


def frontend(normalisation):
    return replace(Frontend.mfcc(Filterbank(), np.zeros(40)), normalisation=normalisation)


@pytest.mark.parametrize("window", WINDOWS)
def test_powers_are_those_of_the_textbook_steps(window):
    samples = bursts(0, 2)

    power = Filterbank(bands=23, window=window, energy=True).power(samples)

    edges, mels = np.linspace(to_mel(60), to_mel(7600), 25), to_mel(np.arange(257) * 16000 / 512)
    filters = np.array([np.interp(mels, edges[n : n + 3], [0, 1, 0]) for n in range(23)])
    for t in 0, 127, 128, len(power) - 1:
        frame = 32768 * samples[160 * t :][:400].astype(float)
        frame -= frame.mean()
        shaped = (frame - 0.97 * np.append(frame[0], frame[:-1])) * WINDOWS[window](400)
        expected = np.append(filters @ np.abs(np.fft.rfft(shaped, 512)) ** 2, frame @ frame)
        assert power[t] == pytest.approx(expected, rel=2e-3)


def test_digital_silence_is_as_loud_as_the_least_noise():
    noise = np.random.default_rng(0).normal(0, 3 / 32768, 160_000).astype(np.float32)

    floor = Filterbank(energy=True, least_noise=9).power(np.zeros(400, np.float32))

    assert floor[0] == pytest.approx(Filterbank(energy=True).power(noise).mean(axis=0), rel=0.25)


def test_deltas_are_the_slope_and_curvature():
    times = np.arange(-4, 5)

    assert delta_transform(1) @ np.append(7 + 3 * times + times**2, 1) == pytest.approx([7, 3, 2])


@pytest.mark.parametrize("normalisation", NORMALISATIONS)
def test_a_stream_gives_the_same_frames_however_it_is_cut(normalisation):
    samples = bursts(1)
    whole = frontend(normalisation).stream().feed(samples, last=True).values

    stream = frontend(normalisation).stream()
    parts = [stream.feed(part).values for part in np.split(samples, [0, 90, 700, 701, 9000])]
    parts.append(stream.feed(samples[:0], last=True).values)

    assert whole.shape == frontend(normalisation).features(samples).values.shape
    assert np.concatenate(parts) == pytest.approx(whole, abs=2e-3)


def test_a_long_wait_does_not_move_a_streams_means():
    samples, plain = bursts(2), frontend("mean")
    waited = np.concatenate([np.tile(samples[:8000], 30), samples])

    soon, late = (plain.stream().feed(s, last=True).values[-30:-10, 0] for s in (samples, waited))

    assert late == pytest.approx(soon, abs=1)


@pytest.mark.parametrize("normalisation", ["mean", "mean-variance"])
def test_a_speakers_means_are_taken_over_all_their_clips(normalisation):
    clips, plain = [bursts(3), 0.1 * bursts(4)], frontend(normalisation)

    alone, both = plain.for_speaker(clips[:1]), plain.for_speaker(clips)

    assert alone.features(clips[0]).values == pytest.approx(
        plain.features(clips[0]).values, abs=1e-3
    )
    means = np.array([both.features(clip).values[:, :13].mean(axis=0) for clip in clips])
    assert means.sum(axis=0) == pytest.approx(np.zeros(13), abs=1e-2)
    assert means[0, 0] > 0.5
