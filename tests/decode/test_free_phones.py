from pathlib import Path

import numpy as np
import pytest

import wfst_asr as asr

DOOR = asr.read_audio(Path(__file__).parents[2] / "examples/door.flac", 16000)


def margins_by_word(sentence, model):
    decoder = asr.Recognizer(asr.grammar_from_phrases([sentence]), model=model).decoder
    heard = decoder.hear(DOOR)
    margins = decoder.free_phones.margins(heard.features, 0, heard.path.frame_pdfs())
    return np.array([margins[:, a:b].mean(axis=1) for a, b in heard.segments.word_frames()])


@pytest.mark.parametrize("model", ["en-us", "en-us-hybrid"])
def test_the_word_that_was_not_said_loses_most_to_the_loop(model):
    right, wrong = (margins_by_word(f"unlock the {w} door", model) for w in ("front", "garage"))

    assert wrong[2, 0] < right[:, 0].min() - 1
    assert right[:, 0].mean() < right[:, 1].mean()  # the loop is the stronger rival


def test_a_stretch_gets_the_margins_over_speech_that_the_search_saw():
    decoder = asr.Recognizer(asr.grammar_from_phrases(["unlock the front door"])).decoder
    heard = decoder.hear(DOOR)
    pdfs, rival = heard.path.frame_pdfs(), decoder.free_phones

    whole, part = (rival.margins(heard.features, a, pdfs[a:b]) for a, b in ((0, None), (57, 90)))

    assert whole[1].sum() == pytest.approx(
        heard.path.loglike.sum() - heard.background[:, 0].sum(), rel=1e-3
    )
    assert part[1] == pytest.approx(whole[1, 57:90], abs=1e-3)
