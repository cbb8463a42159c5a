"""Lining words up, for scoring and for voting alike."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, zip_longest
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Opcode

from wfst_asr.core.words import fold

NO_WORD = ""
Pair = tuple[int | None, int | None]
# A table of up to this many cells is searched whole. A larger one is first cut up at the runs of
# words that a bit-parallel edit distance finds equal, so that a book is scored in seconds.
_MAX_CELLS = 10_000
_ANCHOR_WORDS = 3
_SPOKEN_SIGNS = "%&#@§"  # Unicode counts these as punctuation


class Costs(NamedTuple):
    """The cost of a wrong word, and of a word too many or too few."""

    substitution: int
    gap: int


@lru_cache(maxsize=1 << 16)
def comparable(word: str) -> str:
    """Return a word folded and without punctuation at its edges; it may then be empty."""
    if (word := fold(word)).isalnum():
        return word
    marks = (c for c in set(word) if unicodedata.category(c)[0] == "P" and c not in _SPOKEN_SIGNS)
    return word.strip("".join(marks))


def comparable_words(text: str) -> list[str]:
    return list(filter(None, map(comparable, text.split())))


def line_up(slots: Sequence[Collection[str]], words: Sequence[str], costs: Costs) -> list[Pair]:
    """Pair slots with words as (slot index, word index), either being None across from a gap.

    A slot holds the words that match it. If it also holds NO_WORD, any other word costs only a
    gap there. The pairing is the cheapest for sentences. For long texts it is the cheapest
    between anchors, which lie on a path of fewest edits against the first word of each slot.
    """
    if len(slots) * len(words) <= _MAX_CELLS:
        return _cheapest(slots, words, range(len(slots)), range(len(words)), costs)
    leading = [next(word for word in slot if word != NO_WORD) for slot in slots]
    pairs: list[Pair] = []
    for stretch in _stretches(leading, words):
        left = range(stretch[0].src_start, stretch[-1].src_end)
        right = range(stretch[0].dest_start, stretch[-1].dest_end)
        if len(stretch) > 1 and len(left) * len(right) <= _MAX_CELLS:
            pairs += _cheapest(slots, words, left, right, costs)
        else:
            pairs += _pairs(stretch)
    return pairs


def line_up_words(said: Sequence[str], heard: Sequence[str], costs: Costs) -> list[Pair]:
    """Do `line_up` for slots of one word each, in native code where that is provably as cheap."""
    if len(said) * len(heard) <= _MAX_CELLS:
        edits = Levenshtein.editops(said, heard)
        cost = sum(costs.substitution if e[0] == "replace" else costs.gap for e in edits.as_list())
        weights = costs.gap, costs.gap, costs.substitution
        if cost == Levenshtein.distance(said, heard, weights=weights):
            return _pairs(edits.as_opcodes())
    return line_up([(word,) for word in said], heard, costs)


def _pairs(edits: Iterable[Opcode]) -> list[Pair]:
    pairs: list[Pair] = []
    for edit in edits:
        left, right = range(edit.src_start, edit.src_end), range(edit.dest_start, edit.dest_end)
        pairs += zip_longest(left, right)
    return pairs


def _stretches(left: Sequence[str], right: Sequence[str]) -> Iterator[list[Opcode]]:
    """Yield the edits from one text to another in groups: each anchor, and what lies between."""
    edits = Levenshtein.opcodes(left, right, score_hint=32)
    for _, stretch in groupby(
        edits, lambda edit: edit.tag == "equal" and edit.src_end - edit.src_start >= _ANCHOR_WORDS
    ):
        yield list(stretch)


def _cheapest(
    slots: Sequence[Collection[str]], words: Sequence[str], left: range, right: range, costs: Costs
) -> list[Pair]:
    wrong, gap = costs
    heard = words[right.start : right.stop]
    table = [[gap * count for count in range(len(heard) + 1)]]
    for slot in slots[left.start : left.stop]:
        above, miss = table[-1], gap if NO_WORD in slot else wrong
        row = [cost := above[0] + gap]
        for word, diagonal, upper in zip(heard, above, above[1:], strict=False):
            cost += gap
            if (other := upper + gap) < cost:
                cost = other
            if (other := diagonal if word in slot else diagonal + miss) < cost:
                cost = other
            row.append(cost)
        table.append(row)
    pairs: list[Pair] = []
    i, j = len(left), len(right)
    while i or j:
        slot = slots[left[i - 1]] if i else ()
        step = 0 if j and heard[j - 1] in slot else gap if NO_WORD in slot else wrong
        if i and j and table[i][j] == table[i - 1][j - 1] + step:
            i, j = i - 1, j - 1
            pairs.append((left[i], right[j]))
        elif j and table[i][j] == table[i][j - 1] + gap:
            j -= 1
            pairs.append((None, right[j]))
        else:
            i -= 1
            pairs.append((left[i], None))
    return pairs[::-1]
