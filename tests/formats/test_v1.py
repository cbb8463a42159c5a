"""Files in format version 1 open in every release, and mean what they meant. Never remake them.

The model has LDA, tied triphones and speaker-adapted densities, and was trained on the five clips
that it decodes here. The graph is that of tiny.jsgf.
"""

from pathlib import Path

import pytest

import wfst_asr as asr
from wfst_asr.g2p.model import G2P
from wfst_asr.model.settings import Settings

V1 = Path(__file__).parent / "v1"
EXAMPLES = Path(__file__).parents[2] / "examples"
LIGHTS = {"state": "on", "room": "kitchen"}


@pytest.fixture(scope="module", params=["graph", "grammar"])
def recognizer(request):
    """The saved graph, and one compiled afresh from the saved model's lexicon and tree."""
    source = {"graph": V1 / "tiny.graph", "grammar": V1 / "tiny.jsgf"}[request.param]
    return asr.Recognizer(**{request.param: source}, model=V1 / "tiny.model", reject=False)


@pytest.mark.parametrize(
    ("clip", "text", "rule", "slots", "end", "cost"),
    [
        ("lights.wav", "turn on the kitchen lights", "lights", LIGHTS, 2.03, 94.87),
        ("timer.flac", "set a timer for 25 minutes", "timer", {"minutes": "25"}, 2.99, 155.95),
        ("not-door.flac", "do not unlock the front door", "door", {}, 2.07, 101.75),
        ("stop.flac", "Stop", "stop", {}, 0.77, 15.27),
    ],
)
def test_a_model_and_a_graph_decode_as_they_did(recognizer, clip, text, rule, slots, end, cost):
    result, (heard,) = recognizer.transcribe(EXAMPLES / clip), recognizer.hear(EXAMPLES / clip)

    assert (result.text, result.rule, result.slots) == (text, rule, slots)
    assert (result.words[0].start, result.words[-1].end) == pytest.approx((0.31, end), abs=0.03)
    assert heard.path.cost == pytest.approx(cost, rel=0.02)


def test_a_model_keeps_its_other_parts():
    model = asr.load_model(V1 / "tiny.model")

    assert model.lexicon["kitchen"][0].phones == ("K", "IH", "CH", "AH", "N")
    assert model.speaker_adapted.means.shape == (150, 8)
    assert "synthetic clips" in model.provenance["credit"]


def test_a_g2p_model_guesses_as_it_did():
    guesses = G2P.load(V1 / "tiny.g2p").guess(["Cécaxo", "", "taz", "t-a"])

    assert guesses == [tuple("SEKAKSO"), (), (), ("T", "A")]


def test_the_default_threshold_becomes_todays_and_a_chosen_one_stays():
    chosen = Settings.from_saved({"confidence": [], "threshold": 0.137})

    assert asr.load_model(V1 / "tiny.model").settings.threshold == Settings().threshold
    assert (chosen.threshold, Settings.from_saved({"threshold": 0.3}).threshold) == (0.137, 0.3)


def test_a_model_with_a_head_and_a_guesser_opens_whole():
    """It is the model above, as 0.2.0 saved it, with tiny.g2p and a head of random weights."""
    later = V1.with_name("v1-0.2")
    model = asr.load_model(later / "tiny.model")
    recognizer = asr.Recognizer(graph=later / "tiny.graph", model=model, fast=True, reject=False)

    assert recognizer.transcribe(EXAMPLES / "lights.wav").slots == LIGHTS
    assert (model.head.checkpoint, model.head.layers) == ("openai/whisper-tiny", (3,))
    assert model.head.network.exit.astype(float).sum() == pytest.approx(-3.12706, abs=1e-5)
    assert G2P.of_parts(*model.guesser).guess(["Cécaxo"]) == [tuple("SEKAKSO")]
