"""The small parts between audio and a result, each against a plainer statement of itself."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.activity import speech_regions
from wfst_asr.decode.endpoint import Endpointing, Progress
from wfst_asr.decode.proposals import without_loop
from wfst_asr.decode.terms import Terms
from wfst_asr.decode.wildcards import fill
from wfst_asr.lattice.sentences import arcs_saying


@pytest.mark.parametrize(
    ("progress", "wait"),
    [
        (Progress(2, 0.0, closed=True), 0.08),
        (Progress(2, 0.1, closed=True), 0),
        (Progress(2, 0.3, matched=True), 0.5),
        (Progress(2, 0.3), 0.38),
        (Progress(2, 1.0, unfinished=True), 1.5),
        (Progress(23, 0.3, unfinished=True), 0),
        (Progress(30, 0.0), 0),
    ],
)
def test_the_endpoint_rules(progress, wait):
    assert Endpointing().wait(progress) == pytest.approx(wait)


def test_speech_regions_skip_clicks_keep_margins_and_bridge_short_gaps():
    voiced = np.zeros(1000, bool)
    voiced[[*range(10, 50), *range(110, 150), 400, 401, *range(700, 720)]] = True

    assert np.flatnonzero(speech_regions(voiced, 100)).tolist() == [*range(174), *range(676, 744)]


def every_path(arcs, node, goal):
    if node == goal:
        yield ()
    for index, (source, target, _) in enumerate(arcs):
        if source == node:
            yield from ((index, *rest) for rest in every_path(arcs, target, goal))


@pytest.mark.parametrize("seed", range(60))
def test_the_arcs_saying_some_phones_make_paths_of_just_those_phones(seed):
    rng = np.random.default_rng(seed)
    # Node n lies after n // 2 phones, as a lattice's node lies at one place in its sentence.
    ends = sorted((a, b) for a, b in np.sort(rng.integers(8, size=(40, 2))) if 0 < b - a <= 3)
    arcs = [(a, b, (b // 2 - a // 2) * rng.integers(1, 3)) for a, b in ends if b // 2 - a // 2 < 2]
    source, target, phone = np.array(arcs, np.int32).T.copy()
    wanted = rng.integers(1, 3, size=3).tolist()

    kept = arcs_saying(8, source, target, phone, np.array(wanted))

    paths = list(every_path(arcs, 0, 7))
    saying = [path for path in paths if [phone[n] for n in path if phone[n]] == wanted]
    assert [path for path in paths if kept[list(path)].all()] == saying


@pytest.mark.parametrize("seed", range(60))
def test_wildcards_are_filled_at_the_least_cost_of_any_division(seed):
    rng = np.random.default_rng(seed)
    pieces = ["".join(rng.choice(list("ab"), 6)) for _ in range(2)]
    proposed = ["".join(rng.choice(list("ab"), size)) for size in rng.integers(1, 4, size=5)]

    def cost(first, end):
        around = zip(pieces, (proposed[:first], proposed[end:]), strict=True)
        return sum(Levenshtein.distance(a, "".join(b)) for a, b in around) + 2 * (first == end)

    (filling,) = fill([pieces[0], GARBAGE, pieces[1]], proposed)

    divisions = list(combinations_with_replacement(range(6), 2))
    own = [cost(*each) for each in divisions if proposed[each[0] : each[1]] == filling]
    assert min(own) == min(cost(*each) for each in divisions)


def test_a_wildcard_takes_its_words_however_those_around_it_are_spelt():
    pattern = ["add", GARBAGE, "to", "my", "todo", "list"]

    assert fill(pattern, ["At", "2%", "milk,", "to", "my", "to-do", "list."]) == [["2%", "milk"]]
    said = ["Play", "Let", "It", "Be", "by", "the", "Beatles."]
    assert fill(["play", GARBAGE, "by", GARBAGE], said) == [said[1:4], ["the", "Beatles"]]


def test_a_text_that_loops_is_cut_after_its_first_time_round():
    assert without_loop(("so he said " + "go on " * 9 + "g").split()) == [
        "so",
        "he",
        "said",
        "go",
        "on",
    ]
    assert without_loop(plain := ["it", "was", "very", "very", "good"]) == plain


def test_terms_are_offered_for_words_that_are_spelt_much_like_them():
    terms = Terms("Take Xarelto with the evening meal. Dr. Nguyen signs it.")

    offers = list(terms.offers(["He", "takes", "the", "relto,", "daily"]))

    assert ("Xarelto,", 2, 4) in offers and {text for text, _, _ in offers} == {"Xarelto,"}


def test_a_term_keeps_an_accent_that_is_typed_apart():
    assert [term for term, _, _ in Terms("Zoe\u0308 came.").offers(["Zoe"])] == ["Zo\u00eb"]
