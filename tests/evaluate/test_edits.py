import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from wfst_asr.evaluate.edits import NO_WORD, Costs, comparable, line_up, line_up_words

COSTS = Costs(substitution=40, gap=30)


def every_pairing(slots, words, i=0, j=0):
    if i == slots and j == words:
        yield []
    for pair, more_i, more_j in ((i, j), 1, 1), ((i, None), 1, 0), ((None, j), 0, 1):
        if i + more_i <= slots and j + more_j <= words:
            yield from ([pair, *r] for r in every_pairing(slots, words, i + more_i, j + more_j))


@pytest.mark.parametrize("seed", range(50))
def test_the_pairing_is_the_cheapest_of_all(seed):
    rng = np.random.default_rng(seed)
    slots = [{rng.choice(list("abc")), rng.choice(["a", "d", NO_WORD])} for _ in range(seed % 5)]
    words = list(rng.choice(list("abcd"), seed // 10))

    def cost(pairs):
        return sum(
            30 if None in (i, j)
            else (30 if NO_WORD in slots[i] else 40) * (words[j] not in slots[i])
            for i, j in pairs
        )  # fmt: skip

    pairings, found = list(every_pairing(len(slots), len(words))), line_up(slots, words, COSTS)
    assert found in pairings
    assert cost(found) == min(map(cost, pairings))
    slots = [min(slot - {NO_WORD}) for slot in slots]
    found, slots = line_up_words(slots, words, COSTS), [{word} for word in slots]
    assert found in pairings
    assert cost(found) == min(map(cost, pairings))


@pytest.mark.parametrize("rate", [0.2, 1])
def test_a_long_text_is_lined_up_with_the_fewest_edits(rate, sentences):
    said, heard = (texts["s-0000"].split() for texts in sentences(1, rate, length=5000))
    pairs = line_up([(word,) for word in said], heard, Costs(1001, 1000))
    assert [i for i, _ in pairs if i is not None] == list(range(len(said)))
    assert [j for _, j in pairs if j is not None] == list(range(len(heard)))
    wrong = sum(None in (i, j) or said[i] != heard[j] for i, j in pairs)
    assert wrong == Levenshtein.distance(said, heard)


def test_only_case_and_edge_punctuation_are_ignored():
    words = ["“It’s", "Wi-Fi,”", "¿QUÉ?", "—", "5%", "PM2.5."]
    assert list(map(comparable, words)) == ["it's", "wi-fi", "qué", "", "5%", "pm2.5"]
