import numpy as np
import pytest

from wfst_asr.core.phones import SILENCE, Position, label_of
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT
from wfst_asr.training.alignment import BEGINS, COLUMNS, read_alignment
from wfst_asr.training.distort import Distorter, _loudest, excerpt, word_bounds

BANK = Filterbank()
PAUSE = label_of(SILENCE, Position.BETWEEN)
NOTHING = {
    "noise": 0,
    "reverberation": 0,
    "narrow_band": 0,
    "silence": 0,
    "speed": 1,
    "vocal_tract": 1,
}


def utterance():
    """Three two-phone words between pauses; each word is loud in a band of its own."""
    labels = [
        PAUSE,
        *(label_of(p, at) for p in (2, 3, 4) for at in (Position.BEGIN, Position.END)),
        PAUSE,
    ]
    table = np.zeros((20 * len(labels), COLUMNS), np.int32)
    for column, shift in (LEFT, 1), (CENTRE, 0), (RIGHT, -1):
        table[:, column] = np.roll(labels, shift).repeat(20)
    table[::20, BEGINS] = 1
    power = np.full((len(table), BANK.bands), 1e5, np.float32)
    for word in range(3):
        power[20 + 40 * word : 60 + 40 * word, 8 + 7 * word : 11 + 7 * word] = 1e12
    return power, table


def distorted(seed, **chances):
    return Distorter(BANK, (), (0, 1, 2), **NOTHING | chances)(
        *utterance(), np.random.default_rng(seed)
    )


@pytest.mark.parametrize("seed", range(20))
def test_each_frame_keeps_its_label_through_stretching_and_padding(seed):
    power, table = distorted(seed, speed=1.3, silence=1)
    for word in range(3):
        own = np.isin(
            table[:, CENTRE], [label_of(2 + word, at) for at in (Position.BEGIN, Position.END)]
        )
        band = power[:, 9 + 7 * word]
        assert np.array_equal(own, band > 1e-3 * band.max())
    assert len(word_bounds(table)[0]) == 3


@pytest.mark.parametrize("seed", range(20))
def test_an_excerpt_is_whole_words_with_nothing_to_either_side(seed):
    _, table = excerpt(*utterance(), 1 + seed % 2, np.random.default_rng(seed))
    starts, ends = word_bounds(table)
    assert (ends - starts).tolist() == [40] * (1 + seed % 2)
    assert (table[:, CENTRE] != PAUSE).sum() == 40 * len(starts)
    assert table[0, LEFT] == table[-1, RIGHT] == 0


def test_noise_comes_at_the_asked_ratio_with_or_without_pre_emphasis(monkeypatch):
    monkeypatch.setattr(Distorter, "_channel", lambda *_: np.ones(BANK.bands, np.float32))
    voices, steady = (utterance()[0],), (np.ones((50, BANK.bands), np.float32),)
    chances = NOTHING | {"noise": 1, "decibels": (10, 10)}
    distorter, kinds = Distorter(BANK, steady, (0, 1, 2), voices, **chances), set()
    speech, table = utterance()
    made = []
    noise = Distorter._noise
    monkeypatch.setattr(Distorter, "_noise", lambda *a: made.append(noise(*a)) or made[-1])

    for seed in range(20):
        mixed, _ = distorter(speech, table, np.random.default_rng(seed))
        parts = np.column_stack([speech.ravel() / speech.max(), made[-1].ravel() / made[-1].max()])
        own, added = (parts * np.linalg.lstsq(parts, mixed.ravel())[0]).T.reshape(2, *speech.shape)
        ratios = [_loudest(own * w) / _loudest(added * w) for w in (1, 1 / distorter._emphasis)]
        kinds.add(kind := np.abs(np.subtract(ratios, 10)).argmin())
        assert ratios[kind] == pytest.approx(10, rel=0.01)
    assert kinds == {0, 1}


def test_reverberation_lingers_and_a_telephone_loses_the_top():
    def after_last_word(power):
        return power[141:146, 23].mean() / power[120, 23]

    assert after_last_word(distorted(0, reverberation=1)[0]) > 1000 * after_last_word(
        distorted(0)[0]
    )
    loud = np.full((160, BANK.bands), 1e14, np.float32)
    narrow = Distorter(BANK, (), (0, 1, 2), **NOTHING | {"narrow_band": 1})
    power, _ = narrow(loud, utterance()[1], np.random.default_rng(0))
    assert power[:, BANK.centres > 4600].max() < 1e-5 * power[:, 20].min()


def test_the_stage_adds_aligned_copies_that_later_stages_train_on(six, tmp_path):
    trainer, _ = six.after(
        tmp_path, {"stage": "augment", "copies": 2}, {"stage": "triphones", "passes": 2}
    )
    copies = trainer.shards()[len(trainer.originals) :]
    assert sum(clip.frames for shard in copies for clip in shard.clips) > 1.5 * trainer.frames
    assert all(read_alignment(shard)[:, CENTRE].all() for shard in copies)
    assert {clip.causal for shard in copies for clip in shard.clips} == {False, True}
