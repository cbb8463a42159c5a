import numpy as np
import pytest

from wfst_asr.audio.samples import Resampler, to_mono_float
from wfst_asr.core.errors import AsrError

STEPS = np.array([0, 0.5, -0.5, -1, 0.25], np.float32)
INT16 = (STEPS * 32768).astype(np.int16)
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 20000).astype(np.float32)


@pytest.mark.parametrize(
    "samples",
    [
        STEPS.astype(np.float64), STEPS.astype(np.float16), STEPS.tolist(),
        INT16, INT16.astype(">i2"), INT16.tolist(), INT16.tobytes(), memoryview(INT16.tobytes()),
        INT16.astype(np.int32) << 16, (STEPS * 128 + 128).astype(np.uint8),
        INT16[:, None], INT16[None], np.stack([INT16] * 2), np.stack([INT16] * 2, axis=1),
    ],
)  # fmt: skip
def test_every_layout_gives_the_same_floats(samples):
    mono = to_mono_float(samples)
    assert mono.dtype == np.float32
    assert mono.tolist() == STEPS.tolist()


def test_channels_in_opposite_phase_do_not_cancel():
    assert to_mono_float([NOISE, -NOISE]) == pytest.approx(NOISE)
    assert to_mono_float([0 * NOISE, NOISE, -NOISE]) == pytest.approx(NOISE * 2 / 3, abs=1e-6)
    assert to_mono_float([NOISE, NOISE[::-1]]) == pytest.approx((NOISE + NOISE[::-1]) / 2)


def test_a_slight_overshoot_is_clipped_and_nothing_stays_nothing():
    assert to_mono_float([1.2, -1.2]).tolist() == [1, -1]
    assert to_mono_float([]).shape == to_mono_float(b"").shape == (0,)


@pytest.mark.parametrize(
    "samples", [b"abc", [np.nan], [9000.0], [1 << 20], None, [[1], [1, 2]], [[[1]]], [1j], ["a"]]
)
def test_what_is_not_audio_is_refused(samples):
    with pytest.raises(AsrError):
        to_mono_float(samples)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 48000])
def test_resampling_does_not_depend_on_chunk_size_and_lags_little(rate):
    resampler = Resampler(rate, 16000)
    whole = np.concatenate([resampler.feed(NOISE), resampler.finish()])
    for size in 7, 160, 4097:
        fed = [resampler.feed(NOISE[at : at + size]) for at in range(0, len(NOISE), size)]
        rest = resampler.finish()
        assert np.array_equal(np.concatenate([*fed, rest]), whole)
        assert len(rest) < 0.125 * 16000
    assert len(whole) == round(len(NOISE) * 16000 / rate)


@pytest.mark.parametrize("rate", [0, -1, 16, 10**7, float("nan"), "16000", None])
def test_an_unusable_rate_is_refused(rate):
    with pytest.raises(AsrError, match="sample rate"):
        Resampler(rate, 16000)


def test_opposite_phase_is_righted_despite_an_offset():
    speech = 0.05 * np.sin(np.arange(4000) / 5)

    mixed = to_mono_float(np.column_stack([0.2 + speech, 0.2 - speech]))

    assert mixed - mixed.mean() == pytest.approx(speech, abs=1e-3)
