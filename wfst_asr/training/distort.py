"""Making aligned speech sound as it would in other rooms, on other devices, and as commands.

Everything works on mel powers, which is a hundred times cheaper than working on samples and
keeps each frame's alignment exact.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from wfst_asr.core.arrays import Doubles, Floats, Indices, Ints, frozen
from wfst_asr.core.jit import arithmetic_kernel
from wfst_asr.core.phones import SILENCE, Position, label_of, position_of
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.frontend import cosine_basis
from wfst_asr.features.warp import warp_matrix
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT, SLOT
from wfst_asr.training.alignment import BEGINS, COLUMNS, STATE, WORD

_DECIBEL = np.log(10) / 10
_PAUSE = label_of(SILENCE, Position.BETWEEN)
_SHORTEST_EXCERPT = 18  # frames
_SCATTER_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Distorter:
    """The chance of each distortion, and the noise to draw on.

    Attributes:
        noises: (T, bands) mel powers of recordings without speech. Steady noise and clatter are
            also made up, so there need be none.
        voices: (T, bands) mel powers of speech, from which the babble of a crowd is made.
        silence_states: The slot of each state of the silence HMM.
        speed, vocal_tract: The largest factors by which time and frequency are stretched.
        decibels: The range of the ratio of the loudest speech to the loudest noise.
    """

    bank: Filterbank
    noises: tuple[Floats, ...]
    silence_states: tuple[int, ...]
    voices: tuple[Floats, ...] = ()
    noise: float = 0.7
    reverberation: float = 0.35
    narrow_band: float = 0.2
    silence: float = 0.6
    speed: float = 1.15
    vocal_tract: float = 1.08
    decibels: tuple[float, float] = (3.0, 35.0)

    def __call__(
        self, power: Floats, alignment: Ints, rng: Generator, *, words: int = 0
    ) -> tuple[Floats, Ints]:
        """Return a distorted clip and its alignment; if `words` is set, only about that many."""
        stretch = self.speed ** rng.uniform(-1, 1)
        if words:
            power, alignment = excerpt(power, alignment, words, rng)
            stretch *= 1 + rng.uniform(0, 0.6) / words  # a word said alone is said slowly
        power, alignment = _stretched(power, alignment, stretch)
        power = power @ warp_matrix(self.bank, self.vocal_tract ** rng.uniform(-1, 1))
        # Half the ratios are of plain energy. Pre-emphasis would keep shrill noises too quiet.
        weights = self._emphasis ** -np.float32(rng.integers(2))
        loudest = _loudest(power * weights)
        if rng.random() < self.silence:
            power, alignment = self._padded(power, alignment, rng)
        if rng.random() < self.reverberation:
            power = self._reverberated(power, rng)
        if rng.random() < self.noise:
            noise, ratio = self._noise(len(power), rng), rng.uniform(*self.decibels)
            level = loudest * np.exp(-ratio * _DECIBEL)
            power += noise * np.float32(level / _loudest(noise * weights))
        power *= self._channel(rng) * np.float32(np.exp(rng.uniform(-25, 10) * _DECIBEL))
        if rng.random() < 0.7:  # the rounding noise of 16-bit samples, which quiet audio sinks into
            power += self._random(len(power), rng) * self._rounding_level
        return power, alignment

    @cached_property
    def _rounding(self) -> Floats:
        """The powers of a long stretch of 16-bit rounding noise."""
        length = _SCATTER_ROWS * self.bank.frame_shift + self.bank.frame_length
        return self.bank.power((np.random.default_rng(0).random(length, np.float32) - 0.5) / 32768)

    @cached_property
    def _rounding_level(self) -> Floats:
        return self._rounding.mean(axis=0)

    @cached_property
    def _emphasis(self) -> Floats:
        """The gain of pre-emphasis in each band."""
        turns = np.exp(2j * np.pi * self.bank.centres / self.bank.sample_rate)
        return (np.abs(1 - self.bank.preemphasis * turns) ** 2).astype(np.float32)

    @cached_property
    def _curves(self) -> Doubles:
        return cosine_basis(self.bank.bands, 7)[:, 1:]

    def _random(self, frames: int, rng: Generator) -> Floats:
        """Return the powers of steady noise whose mean is 1 in each band."""
        rows = (np.arange(frames) + rng.integers(_SCATTER_ROWS)) % _SCATTER_ROWS
        return self._rounding[rows] / self._rounding_level

    def _colour(self, decibels: float, rng: Generator) -> Floats:
        """Return a smooth random gain for each band, of about this standard deviation."""
        curve = self._curves @ (rng.standard_normal(6) * [1, 0.8, 0.6, 0.4, 0.3, 0.3])
        return np.exp(curve * (self.bank.bands / 2.3) ** 0.5 * decibels * _DECIBEL).astype("f4")

    def _channel(self, rng: Generator) -> Floats:
        hertz, gain = self.bank.centres, self._colour(rng.uniform(0, 5), rng)
        narrow = rng.random() < self.narrow_band
        if narrow or rng.random() < 0.15:
            edge = rng.choice([3400, 3800, 3800]) if narrow else rng.uniform(4500, 7500)
            gain /= 1 + np.exp(np.minimum((hertz - edge) / 45, 20))
        if rng.random() < 0.25:
            gain /= 1 + (rng.uniform(100, 350) / hertz) ** 4
        return gain

    def _padded(self, power: Floats, alignment: Ints, rng: Generator) -> tuple[Floats, Ints]:
        quiet = np.flatnonzero(alignment[:, CENTRE] == _PAUSE)
        if len(quiet) >= 5:
            room = np.median(power[quiet], axis=0)
        else:
            room = (
                power.mean(axis=0) * self._colour(5, rng) * np.exp(rng.uniform(-55, -25) * _DECIBEL)
            )
        room = (room * (rng.random() > 0.15)).astype(np.float32)  # sometimes digital silence
        before, after = (rng.random(2) ** 2 * min(200, 20 + len(power))).astype(int)
        parts = [(room * self._random(count, rng), self._pause(count)) for count in (before, after)]
        powers, tables = zip(parts[0], (power, alignment), parts[1], strict=True)
        return np.concatenate(powers), np.concatenate(tables)

    def _pause(self, frames: int) -> Ints:
        table, last = np.zeros((frames, COLUMNS), np.int32), len(self.silence_states) - 1
        table[:, CENTRE], table[:, STATE] = _PAUSE, last // 2
        table[:2, STATE], table[-2:, STATE], table[:1, BEGINS] = 0, last, 1
        table[:, SLOT] = np.take(self.silence_states, table[:, STATE])
        return table

    def _reverberated(self, power: Floats, rng: Generator) -> Floats:
        seconds = rng.uniform(0.15, 0.7) * np.linspace(1.1, rng.uniform(0.5, 1), self.bank.bands)
        decay = np.exp(-60 * _DECIBEL * self.bank.frame_shift / self.bank.sample_rate / seconds)
        tail = np.zeros_like(power)
        _echo(frozen(power, np.float32), frozen(decay, np.float32), tail)
        share = np.float32(np.exp(rng.uniform(-18, 0) * _DECIBEL))
        return power + share * tail * self._random(len(power), rng)

    def _noise(self, frames: int, rng: Generator) -> Floats:
        """Return one to three noises together."""
        total = np.zeros((frames, self.bank.bands), np.float32)
        for index in range(rng.integers(1, 4)):
            kind = rng.random()
            if kind < 0.45 and self.noises:
                part = _looped(self.noises, frames, 1.5 ** rng.uniform(-1, 1), rng)
                part *= self._colour(5, rng)
                part = part @ warp_matrix(self.bank, 1.4 ** rng.uniform(-1, 1))
            elif 0.45 <= kind < 0.55 and self.voices:
                part = self._babble(frames, rng)
            elif kind < 0.75:
                part = self._random(frames, rng) * self._colour(8, rng)
            else:
                part = self._clatter(frames, rng)
                if rng.random() < 0.5:
                    part = self._reverberated(part, rng)
            quieter = np.exp(rng.uniform(-20, 0) * _DECIBEL) if index else 1
            total += part * np.float32(quieter / _loudest(part))
        return total * self._emphasis ** np.float32(rng.uniform(-0.3, 1.2) * rng.integers(2))

    def _babble(self, frames: int, rng: Generator) -> Floats:
        """Return several voices across a room, played backwards so that they hold no word."""
        voices = [_looped(self.voices, frames, -1, rng) for _ in range(rng.integers(3, 7))]
        crowd = np.sum([voice / np.float32(_loudest(voice)) for voice in voices], axis=0)
        return self._reverberated(crowd * self._colour(5, rng), rng)

    def _clatter(self, frames: int, rng: Generator) -> Floats:
        """Return knocks and clinks: sudden sounds with a few resonances, which die away."""
        count, bands = 1 + rng.poisson(frames * rng.uniform(0.003, 0.05)), self.bank.bands
        strikes, ringing = np.zeros((2, frames + 1, bands), np.float32)
        shapes = rng.uniform(0, 2) * rng.standard_normal((count, bands)) + 2 * rng.standard_normal(
            (count, 1)
        )
        strikes[rng.integers(frames, size=count)] = np.exp(shapes) * self._colour(7, rng)
        decay = np.clip(rng.uniform(0.2, 0.8) + 0.1 * rng.standard_normal(bands), 0, 0.93)
        _echo(frozen(strikes, np.float32), frozen(decay, np.float32), ringing)
        return ringing[1:] * self._random(frames, rng)


@arithmetic_kernel
def _echo(power: Floats, decay: Floats, tail: Floats) -> None:
    for t in range(1, len(power)):
        for band in range(len(decay)):
            # The constant keeps a dying echo from becoming denormal, which is slow.
            fresh = (1 - decay[band]) * power[t - 1, band] + np.float32(1e-12)
            tail[t, band] = decay[band] * tail[t - 1, band] + fresh


def _looped(recordings: tuple[Floats, ...], frames: int, speed: float, rng: Generator) -> Floats:
    recording = recordings[rng.integers(len(recordings))]
    places = np.arange(frames) * speed + rng.integers(len(recording))
    return recording[places.astype(int) % len(recording)]


def _loudest(power: Floats) -> float:
    """Return the mean power of the loudest eighth of a second."""
    return float(np.convolve(np.einsum("ij->i", power), np.full(12, 1 / 12)).max()) + 1e-9


def _stretched(power: Floats, alignment: Ints, factor: float) -> tuple[Floats, Ints]:
    places = np.linspace(0, len(power) - 1, max(3, round(len(power) * factor)))
    nearest = np.rint(places).astype(int)
    table, phone = alignment[nearest], np.cumsum(alignment[:, BEGINS])[nearest]
    table[:, BEGINS] = np.diff(phone, prepend=-1) > 0
    table[:, WORD] = alignment[np.append(0, np.flatnonzero(alignment[:, BEGINS]))[phone], WORD]
    table[:, WORD] *= table[:, BEGINS]
    return power[nearest], table


def word_bounds(alignment: Ints) -> tuple[Indices, Indices]:
    """Return the first frame of each whole word, and the frame after its last."""
    edges = np.append(np.flatnonzero(alignment[:, BEGINS]), len(alignment))
    position = position_of(alignment[edges[:-1], CENTRE])
    single = position == Position.SINGLE
    starts = edges[:-1][single | (position == Position.BEGIN)]
    ends = edges[1:][single | (position == Position.END)]
    ends = ends[ends > starts.min(initial=len(alignment))]
    return starts[: len(ends)], ends[: len(starts)]


def excerpt(power: Floats, alignment: Ints, words: int, rng: Generator) -> tuple[Floats, Ints]:
    """Cut out consecutive words, by preference long ones that stand beside a pause."""
    starts, ends = word_bounds(alignment)
    if not len(starts):
        return power, alignment
    words = min(words, len(starts))
    starts, ends = starts[: len(starts) - words + 1], ends[words - 1 :]
    paused = [
        np.isin(alignment[at, side], (0, _PAUSE))
        for at, side in ((starts, LEFT), (ends - 1, RIGHT))
    ]
    appeal = (1 + 2 * paused[0]) * (1 + 4 * paused[1]) * (ends - starts >= _SHORTEST_EXCERPT) + 1e-6
    chosen = rng.choice(len(starts), p=appeal / appeal.sum())
    begin, end = starts[chosen], ends[chosen]
    speech = np.concatenate([[-1], np.flatnonzero(alignment[:, CENTRE] != _PAUSE), [len(power)]])
    margins = (rng.random(2) ** 2 * 30).astype(int)  # of whatever pause is really there
    begin = max(begin - margins[0], speech[speech.searchsorted(begin) - 1] + 1)
    end = min(end + margins[1], speech[speech.searchsorted(end)])
    table = alignment[begin:end].copy()
    table[0, BEGINS] = 1
    phone = np.cumsum(table[:, BEGINS])
    table[phone == phone[0], LEFT] = table[phone == phone[-1], RIGHT] = 0
    return power[begin:end], table
