from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
import pytest

from wfst_asr.compiler.sources import pronouncer_for
from wfst_asr.core.result import Phone, Result, Span, Word
from wfst_asr.corpus.clips import LONGEST_CLIP, agreeing_clips
from wfst_asr.corpus.turns import Transcript
from wfst_asr.decode.align.boundaries import expected_places
from wfst_asr.decode.align.diff import longest_rising
from wfst_asr.decode.align.graph import passage_graph
from wfst_asr.decode.align.text import Text
from wfst_asr.interop.models import load_model
from wfst_asr.lexicon.rules import rules_from_text


def sentences_of(graph, spoken):
    @cache
    def onward(state):
        found = {()} if graph.final[state] < np.inf else set()
        arcs = np.arange(*graph.states["first"][state : state + 2])
        for target, label in zip(graph.arcs["target"][arcs], graph.words_on(arcs), strict=True):
            head = (spoken[label],) if 0 < label < len(spoken) else ()
            found |= {head + rest for rest in onward(int(target))}
        return found

    return onward(graph.start)


@pytest.mark.parametrize("rule", ["", "across optional HH -> - / # _", "across optional T -> D"])
@pytest.mark.parametrize("source", ["a", "I owe — him 105 [sic] a bit", "he had 1984 — it"])
def test_a_passage_allows_any_of_its_words_in_order_each_read_whole(source, rule):
    model = load_model()
    if not all(topology.moves_forward for topology in model.topologies):
        pytest.skip("paths can be listed only if no HMM has a cycle")
    rules = [rules_from_text(rule)] if rule else []
    text = Text(Transcript.of(source), model, pronouncer_for(model), rules)
    passage = text.passage(0, len(text))
    choices = [{(), *text.script.readings[word]} for word in source.split()]

    expected = {sum(chosen, ()) for chosen in product(*choices)}

    assert sentences_of(passage_graph(passage, model), passage.spoken) == expected
    whole = product(*(text.script.readings[word] for word in source.split()))
    strict = passage_graph(passage, model, skips=False)
    assert sentences_of(strict, passage.spoken) == {sum(chosen, ()) for chosen in whole}


@pytest.mark.parametrize("seed", range(40))
def test_a_boundary_takes_its_mean_place_over_every_rising_arrangement(seed):
    rng = np.random.default_rng(seed)
    bounds = np.cumsum(rng.integers(1, 5, 2 + seed % 5))
    potentials = rng.normal(0, 3, (len(bounds), 5))

    inner = product(range(-2, 3), repeat=len(bounds) - 2)
    moves = np.array([m for each in inner if (np.diff(bounds + (m := (0, *each, 0))) > 0).all()])
    weights = np.exp(potentials[np.arange(len(bounds)), moves + 2].sum(axis=1))

    expected = bounds + weights @ moves / weights.sum()
    assert expected_places(bounds, potentials) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_the_longest_rising_subsequence_is_as_long_as_any(seed):
    values = np.random.default_rng(seed).integers(6, size=seed % 10).tolist()

    def rises(indices):
        return all(a < b and values[a] < values[b] for a, b in pairwise(indices))

    every = (c for n in range(len(values) + 1) for c in combinations(range(len(values)), n))
    found = longest_rising(values)

    assert rises(found)
    assert len(found) == max(map(len, filter(rises, every)))


def test_of_two_readings_the_later_is_kept():
    assert longest_rising([0, 1, 2, 1, 2, 3]) == [0, 3, 4, 5]


@pytest.mark.parametrize("seed", range(20))
def test_clips_hold_exactly_their_words_and_no_difference(seed):
    rng, words, extra, now = np.random.default_rng(seed), [], [], 0.0
    for number in range(300):
        start = now + rng.choice([0, 0.2, 0.9], p=[0.85, 0.13, 0.02])
        now = start + rng.uniform(0.1, 0.6)
        if (draw := rng.random()) < 0.01:
            extra.append(Span(start, now))
        elif draw < 0.02:
            words.append(Word(str(number), None, None, 0, "missing"))
        else:
            words.append(Word(str(number), start, now, 1, phones=(Phone("AA", start, now),)))

    clips = agreeing_clips(Result("match", words=words, extra=extra))

    assert sum(len(clip.text.split()) for clip in clips) > 150
    assert all(a.end <= b.start + 1e-9 for a, b in pairwise(clips))
    for text, start, end in clips:
        numbers = list(map(int, text.split()))
        inside = [w.text for w in words if w.end and w.start < end and w.end > start]
        assert inside == text.split()
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert not any(span.start < end and span.end > start for span in extra)
        assert end - start <= LONGEST_CLIP
