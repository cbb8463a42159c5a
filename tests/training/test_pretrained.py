from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.training.surroundings import Surroundings

HEAD = {"stage": "pretrained", "width": 32, "hidden": 32, "blocks": 1, "batch": 300}
HEAD |= {"hours": 0.04, "learning_rate": 0.03}


def test_a_head_learns_survives_a_kill_and_is_saved_with_its_model(six, whisper, tmp_path, kill_at):
    def train(work):
        return asr.train(six.corpus, model=six.model, recipe=[HEAD], work=tmp_path / work, jobs=1)

    train("whole").save(tmp_path / "headed.model")
    model = asr.load_model(tmp_path / "headed.model")
    calls = kill_at(12)
    with pytest.raises(KeyboardInterrupt):
        train("killed")
    resumed = train("killed")

    assert calls[12] == calls[10]
    assert np.array_equal(resumed.head.network.exit, model.head.network.exit)
    assert (model.tying_id, model.head.checkpoint) == (six.model.tying_id, "openai/whisper-tiny")
    phrases = asr.grammar_from_phrases(["unlock the front door", "turn on the kitchen lights"])
    (found,) = asr.Recognizer(phrases, model=model).hear(six.examples / "door.flac")
    assert found.windows and found.spoken() == ["unlock", "the", "front", "door"]


def test_a_trained_model_takes_no_other_stage_and_a_head_comes_last(six):
    with pytest.raises(asr.AsrError, match="cannot be applied to a trained model"):
        asr.train(six.corpus, model=six.model, recipe="triphones")
    with pytest.raises(asr.AsrError, match="put pretrained last"):
        six.train([six.first, HEAD, {"stage": "triphones"}])


@pytest.mark.parametrize("seed", range(20))
def test_surroundings_keep_a_sound_in_its_place(seed):
    click = np.zeros(9000, np.float32)
    click[4000] = 1

    heard = Surroundings(reverberation=0.7, noise=0)(click, np.random.default_rng(seed))

    assert heard.shape == click.shape and heard.dtype == np.float32
    assert abs(np.argmax(np.abs(heard) > 0.4 * np.abs(heard).max()) - 4000) < 20


def test_a_model_guesses_words_by_the_lexicon_that_it_was_trained_with(six, tmp_path):
    sounds = {"b": "p", "d": "t", "g": "k", "a": "A", "o": "O"}
    words = ["".join(letters) for letters in product(sounds, repeat=4)]
    lexicon = tmp_path / "made.dict"
    lexicon.write_text("".join(f"{w} {' '.join(map(sounds.get, w))}\n" for w in words))
    clips = [replace(u, text="bado dagobad") for u in asr.read_corpus(six.corpus)]

    six.train(corpus=clips, lexicon=lexicon, language="eo").save(tmp_path / "made.model")

    said = asr.pronounce("gobadob", model=tmp_path / "made.model")
    assert said.lexicon["gobadob"][0].phones == tuple("kOpAtOp")
    assert said.guessed == ["gobadob"]


def test_espeaks_phones_can_take_the_place_of_letters(six):
    pytest.importorskip("espeakng_loader")
    clips = [replace(u, text="Küche, schön!") for u in asr.read_corpus(six.corpus)]

    model = six.train(corpus=clips, lexicon=None, language="de", ipa=True)

    assert not model.spelled and {"ç", "ʃ"} <= set(model.phones.names)
    assert asr.pronounce("schöne", model=model).lexicon["schöne"][0].phones[0] == "ʃ"
