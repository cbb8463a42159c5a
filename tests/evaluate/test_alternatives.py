from itertools import chain, product

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import wfst_asr as asr
from wfst_asr.evaluate.alternatives import closest_reading


@pytest.mark.parametrize("seed", range(60))
def test_no_other_reading_has_fewer_errors(seed):
    rng = np.random.default_rng(seed)

    def some(most):
        return rng.choice(list("abc"), rng.integers(most + 1)).tolist()

    places = [[some(2) for _ in range(rng.integers(1, 4))] for _ in range(seed % 5)]
    reference = " ".join(
        f"{{ {' / '.join(' '.join(way) or '@' for way in ways)} }}" if ways[1:] else " ".join(*ways)
        for ways in places
    )
    readings, heard = [list(chain(*ways)) for ways in product(*places)], some(6)

    found = closest_reading(reference, heard, "a")

    assert found in readings
    assert Levenshtein.distance(found, heard) == min(
        Levenshtein.distance(r, heard) for r in readings
    )


@pytest.mark.parametrize("heard", ["uh it is all right", "it is alright"])
def test_an_optional_word_and_an_alternative_cost_nothing(heard, tmp_path):
    (tmp_path / "ref.trn").write_text("(uh) It is { all right / alright } (a)\n")

    assert asr.score(tmp_path / "ref.trn", {"a": heard}).wer == 0


def test_brackets_in_other_references_are_punctuation():
    assert asr.score({"a": "it is (so) good"}, {"a": "it is good"}).wer == 25


def test_nested_alternatives_are_refused():
    with pytest.raises(asr.AsrError, match="nested"):
        closest_reading("{ a / { b / c } }", ["a"], "a")
