import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wfst_asr as asr

EXAMPLES = Path(__file__).parents[2] / "examples"
LIGHTS = EXAMPLES / "lights.wav"


@pytest.fixture(scope="module")
def home():
    return asr.Recognizer("home")


def test_both_passes_are_the_default_and_fast_is_the_first_alone(home, whisper):
    (both,), (first,) = home.hear(LIGHTS), home.with_options(fast=True).hear(LIGHTS)

    assert both.spoken() == first.spoken()
    assert len(both.windows) == 1 and first.windows is None


def test_only_the_speech_is_encoded(home, whisper):
    samples = np.pad(asr.read_audio(LIGHTS, 16000), 10 * 16000)

    (found,) = home.hear(samples, 16000)

    assert len(found.windows[0].samples) < 3 * 16000
    assert found.seconds(found.segments.word_frames()[0, 0]) == pytest.approx(10.31, abs=0.05)


def test_an_adapted_model_keeps_its_head_in_its_file(tmp_path):
    asr.adapt(EXAMPLES / "corpus.tsv", jobs=1).save(tmp_path / "mine.model")

    kept, bundled = asr.load_model(tmp_path / "mine.model").head, asr.load_model().head

    assert np.array_equal(kept.network.exit, bundled.network.exit)
    assert kept.provenance == bundled.provenance


def test_a_models_own_scores_decode_as_its_audio_does(home):
    model = home.model
    features, scores = model.features(LIGHTS), model.scores(LIGHTS)
    expected = home.transcribe(LIGHTS)

    result = home.decode_scores(scores)

    assert scores.shape == (len(features), model.tree.num_pdfs)
    assert (result.text, result.slots) == (expected.text, expected.slots)
    assert result.words[2].start == pytest.approx(expected.words[2].start, abs=0.05)
    assert home.decode_scores(scores[:0]).status == "no_match"


@pytest.mark.parametrize(
    "spoil", [np.transpose, lambda x: x[:, 1:], lambda x: x[0], lambda x: x * np.nan,
              lambda x: x.astype(str)]
)  # fmt: skip
def test_scores_of_the_wrong_shape_or_kind_are_refused(home, spoil):
    with pytest.raises(asr.AsrError, match="scores"):
        home.decode_scores(spoil(np.zeros((5, home.model.tree.num_pdfs))))


def test_states_follow_the_words_frame_by_frame(home):
    states, words = home.states(LIGHTS), home.transcribe(LIGHTS).words
    kitchen = [state for state in states if state.word == "kitchen"]

    assert len(states) == len(home.model.features(LIGHTS))
    assert (states[0].word, states[0].phone) == (None, "SIL")
    assert (kitchen[0].start, kitchen[0].phone, kitchen[-1].phone) == (words[3].start, "K", "N")


def test_recognisers_and_spotters_survive_pickling(home):
    spotter, expected = asr.Spotter("kitchen lights"), home.transcribe(LIGHTS)
    found = spotter.spot(LIGHTS)

    assert pickle.loads(pickle.dumps(home)).transcribe(LIGHTS) == expected
    assert pickle.loads(pickle.dumps(spotter)).spot(LIGHTS) == found != []


def test_one_path_is_not_taken_for_a_list_of_them(home):
    with pytest.raises(asr.AsrError, match="a single one"):
        home.transcribe_all(str(LIGHTS))


def test_a_head_that_fits_another_encoder_is_refused(home, whisper):
    model = replace(home.model, head=replace(home.model.head, encoder_id="other"))

    with pytest.raises(asr.AsrError, match="another version"):
        home.with_model(model).transcribe(LIGHTS)
