import json

import numpy as np
import pytest

from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result, Word
from wfst_asr.evaluate.rover import Voting, combine
from wfst_asr.evaluate.score import score


def test_each_error_is_outvoted_and_the_first_spelling_is_kept():
    systems = [{"u": "Turn on a light now"}, {"u": "turn the light"}, {"u": "burn on the light"}]
    assert combine(systems)["u"].text == "Turn on the light"
    assert combine([["left"], ["lift"]])["1"].text == "left"


def test_a_system_that_lacks_an_utterance_votes_for_nothing():
    results = combine([{"a": "x", "c": "z"}, {"a": "x", "b": "y"}, {"a": "x", "b": "y"}])
    assert {name: result.text for name, result in results.items()} == {"a": "x", "b": "y", "c": ""}


def test_confidence_can_outweigh_votes():
    heard = [("fifty", 0.2), ("fifty", 0.7), ("fifteen", 0.6)]
    systems = [{"u": Result("match", w, words=[Word(w, 0, 1, c)])} for w, c in heard]
    assert combine(systems)["u"].text == "fifty"
    assert combine(systems, voting=Voting(alpha=0))["u"].text == "fifteen"
    assert combine(systems, voting=Voting(alpha=0, maximum=True))["u"].text == "fifty"
    with pytest.raises(AsrError, match="alpha"):
        Voting(alpha=2)


@pytest.mark.parametrize(
    ("options", "voting"),
    [
        ("-m meth1", Voting()),
        ("-m meth1 -a 0.5 -c 0.6", Voting(0.5, 0.6)),
        ("-m maxconf -a 0.3 -c 0.7", Voting(0.3, 0.7, maximum=True)),
    ],
)
def test_the_vote_agrees_with_nist_rover(options, voting, sentences, sctk, tmp_path):
    truth, *systems = sentences(100, 0.15, 0.2, 0.25)
    rng, paths = np.random.default_rng(0), [tmp_path / f"{n}.ctm" for n in range(3)]
    for path, system in zip(paths, systems, strict=True):
        path.write_text("".join(
            f"{name} 1 {0.3 * place:.1f} 0.3 {word} {rng.uniform(0.4, 1):.6f}\n"
            for name, text in system.items()
            for place, word in enumerate(text.split())
        ))  # fmt: skip
    inputs = [part for path in paths for part in ("-h", path, "ctm")]
    sctk("rover", *inputs, "-o", tmp_path / "out", *options.split())
    theirs = dict.fromkeys(truth, "")
    for name, *_, word, _ in map(str.split, (tmp_path / "out").read_text().splitlines()):
        theirs[name] += f" {word}"

    ours = combine(paths, voting=voting)

    assert score(theirs, ours).wer < 1
    assert score(truth, ours).wer < score(truth, systems[0]).wer


def test_the_command_answers_in_the_format_that_it_was_given(cli, tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for path, word, start in zip(paths, ["no", "go", "go"], [0.0, 0.1, 0.3], strict=True):
        path.write_text(f"take.1 1 {start} 0.5 {word} 0.9\n")
    assert cli("combine", *paths).out == "take.1 1 0.200 0.500 go 0.667\n"
    assert json.loads(cli("combine", *paths, "--format", "json").out)["id"] == "take.1"
    for path, word in zip(paths, ["no", "go", "go"], strict=True):
        path.write_text(f"u1 {word}\n")
    assert cli("combine", *paths).out == "u1 go\n"
    assert cli("combine", *paths, "--format", "ctm").status == 2
    assert cli("combine", paths[0]).status == 2
