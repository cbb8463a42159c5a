import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.diagnostics.calibrate import Trial, choose_threshold, upper_bound

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEECH = Path(__file__).parents[1] / "speech"


def unwanted(*confidences):
    return [Trial("", "", False, False, confidence) for confidence in confidences]


def wanted(*confidences):
    return [Trial("", "", True, True, confidence) for confidence in confidences]


@pytest.fixture(scope="module")
def home():
    return asr.Recognizer("home")


@pytest.fixture
def others(tmp_path):
    folder = tmp_path / "others"
    folder.mkdir()
    for name in "hello", "butter", "how-are-you":
        shutil.copy(SPEECH / f"{name}.flac", folder)
    return folder


@pytest.mark.parametrize(("accepted", "clips"), [(0, 1), (0, 299), (3, 40), (39, 40)])
def test_at_the_bound_so_few_accepts_have_a_chance_of_one_in_twenty(accepted, clips):
    p = float(upper_bound(accepted, clips))
    terms = (math.comb(clips, k) * p**k * (1 - p) ** (clips - k) for k in range(accepted + 1))
    assert sum(terms) == pytest.approx(0.05, abs=1e-6)


def test_the_rate_holds_on_further_clips_nineteen_times_in_twenty_and_is_not_wasted():
    rng = np.random.default_rng(0)
    draws = (unwanted(*rng.random(200).round(4)) for _ in range(300))
    true_rates = np.array([1 - choose_threshold(trials, 0.1, 0.2) for trials in draws])
    assert (true_rates <= 0.1).mean() >= 0.93
    assert true_rates.mean() > 0.05


def test_the_threshold_lies_midway_between_the_clips_that_it_parts():
    trials = unwanted(0.4, 0.1, None) + wanted(0.3, 0.8, 0.9)
    assert choose_threshold(trials, 0.01, 0.2) == pytest.approx(0.6, abs=2e-4)


def test_only_enough_clips_can_lower_the_threshold():
    assert choose_threshold(unwanted(*[0.01] * 298), 0.01, 0.2) == 0.2
    assert choose_threshold(unwanted(*[0.01] * 299), 0.01, 0.2) == 0.0101


def test_a_threshold_never_exceeds_one():
    assert choose_threshold(unwanted(1.0) + wanted(1.0), 0.01, 0.2) == 1


def test_texts_and_plain_folders_sort_the_clips_and_the_model_keeps_to_the_tally(home, others):
    found = asr.calibrate(home, EXAMPLES / "corpus.tsv", others, jobs=1)

    names = {Path(trial.audio).stem for trial in found.trials if trial.wanted}
    assert names == {"lights", "timer", "door", "stop"}
    assert (found.unwanted, found.shown, found.clips_needed) == (5, False, 299)
    tuned = home.with_model(found.model)
    matched = [t for t in found.trials if tuned.transcribe(t.audio).status == "match"]
    assert all(trial.right for trial in matched)
    assert found.at(found.threshold)[1:] == (0, len(matched), 0)
    assert len(matched) >= 3


def test_a_misheard_command_is_wrong_and_an_empty_text_is_unwanted(home):
    clips = [
        asr.Utterance("a", EXAMPLES / "door.flac", "lock the back door", None),
        asr.Utterance("b", EXAMPLES / "timer.flac", "Start a timer for 25 minutes.", None),
        asr.Utterance("c", EXAMPLES / "story.flac", "", None),
        asr.Utterance("d", EXAMPLES / "stop.flac", None, None),
    ]
    trials = asr.calibrate(home, clips, jobs=1).trials
    assert [(t.wanted, t.right) for t in trials] == [(True, False), (True, True), (False, False)]


def test_the_command_writes_a_model_and_a_plot_and_admits_that_clips_are_few(cli, others, tmp_path):
    model, plot = tmp_path / "mine.model", tmp_path / "curve.png"
    done = cli("calibrate", EXAMPLES / "corpus.tsv", others, "-g", "home", "--rate", "2%",
               "-o", model, "--plot", plot)  # fmt: skip

    assert done.status == 0
    assert "Too few clips to show 2%: that takes 149" in done.out
    assert f"--threshold {asr.load_model(model).settings.threshold:g}\n" in done.out
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_an_unreadable_clip_is_reported_and_counts_for_nothing(cli, others):
    (others / "broken.wav").write_bytes(b"RIFF nonsense")
    done = cli("calibrate", others, "-g", "home", "--format", "json")
    assert (done.status, json.loads(done.out)["unwanted"]) == (1, 3)
    assert "broken.wav" in done.err


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (("--rate", "5"), "give 0.01"),
        (("--rate", "0"), "cannot be"),
        (("--rate", "nan"), "cannot be"),
        (("--rate", "few"), "not a number"),
        (("--plot", "curve.doc"), ".png"),
    ],
)
def test_bad_options_are_refused(cli, others, option, message):
    done = cli("calibrate", others, "-g", "home", *option)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_wanted_clips_alone_cannot_set_a_threshold(home):
    with pytest.raises(asr.AsrError, match="no readable clip that should be rejected"):
        asr.calibrate(home, [asr.Utterance("a", EXAMPLES / "stop.flac", "stop", None)])
