"""Word lattices against a listing of every path of small random state lattices."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from wfst_asr.api.train_text import train_lm
from wfst_asr.core.phones import Position, label_of
from wfst_asr.lattice import confusion, distinct
from wfst_asr.lattice.rescore import rescored
from wfst_asr.lattice.states import StateLattice
from wfst_asr.lattice.words import WordLattice, is_spoken, oracle_error_rate
from wfst_asr.lm.arpa import read_arpa

WORDS = "", "a", "b", "c"
SCALE = 0.25
SEEDS = range(25)


def random_states(seed, frames=6):
    """Paths in which labels run up to two words ahead of their words, or behind.

    A node is a frame, a stage within it, the balance of labels over words, and one of two copies.
    """
    rng = np.random.default_rng(seed)
    while True:
        arcs, reached = [], {(0, 0, 0, 0)}
        for frame, stage in itertools.product(range(frames + 1), range(2)):
            for node in sorted(node for node in reached if node[:2] == (frame, stage)):
                for _ in range(3 if frame < frames else 1 - stage):
                    silent = frame == frames or (stage == 0 and rng.random() < 0.2)
                    kinds = [Position.BETWEEN, Position.BEGIN, Position.SINGLE, None, None]
                    kind = None if silent else kinds[rng.integers(5 if frame else 3)]
                    word = int(rng.integers(1, 4) * (rng.random() < 0.45))
                    balance = node[2] + (word > 0) - (kind in (Position.BEGIN, Position.SINGLE))
                    if abs(balance) <= 2:
                        after = frame + (not silent), int(silent), balance, int(rng.integers(2))
                        mark = 0 if kind is None else label_of(2, kind)
                        loglike = 0 if silent else -4 * rng.random()
                        arcs.append((node, after, -silent, mark, word, rng.normal(), loglike))
                        reached.add(after)
        ends = [node for node in sorted(reached) if node[0] == frames and node[2] == 0]
        if ends:
            break
    last = (frames + 1,)
    arcs += [(node, last, -1, 0, 0, rng.random(), 0) for node in ends]
    number = {node: n for n, node in enumerate(sorted(reached | {last}))}
    rows = sorted((number[a], number[b], *rest) for a, b, *rest in arcs)
    return StateLattice(len(number), *np.array(rows).T)


def paths(lattice, last):
    leaving = {}
    for arc, source in enumerate(lattice.source.tolist()):
        leaving.setdefault(source, []).append(arc)
    ways = [(0, [])]
    while ways:
        node, arcs = ways.pop()
        if node == last:
            yield arcs
        ways += [(int(lattice.target[arc]), [*arcs, arc]) for arc in leaving.get(node, ())]


def best_of_states(lattice):
    """Map each sentence to its best path's cost, graph cost, and each word's frames and loglike."""
    best, costs = {}, lattice.costs(SCALE)
    for arcs in paths(lattice, lattice.num_nodes - 1):
        sentence = tuple(WORDS[word] for word in lattice.word[arcs] if word)
        if (cost := costs[arcs].sum()) < best.get(sentence, (math.inf,))[0]:
            stretches = []
            for frame, arc in enumerate(arc for arc in arcs if lattice.pdf[arc] >= 0):
                if mark := lattice.mark[arc]:
                    stretches.append([mark != label_of(2, Position.BETWEEN), frame, frame, 0.0])
                stretches[-1][2] += 1
                stretches[-1][3] += lattice.loglike[arc]
            spans = [value for stretch in stretches if stretch[0] for value in stretch[1:]]
            best[sentence] = cost, lattice.graph_cost[arcs].sum(), *spans
    return best


def listed(lattice):
    """List the paths of a word lattice in the same form."""
    for arcs in paths(lattice, len(lattice.seconds) - 1):
        said = [arc for arc in arcs if lattice.label[arc]]
        ends = lattice.seconds[lattice.source], lattice.seconds[lattice.target]
        spans = [column[arc] for arc in said for column in (*ends, lattice.loglike)]
        figures = lattice.costs[arcs].sum(), lattice.graph_cost[arcs].sum(), *spans
        yield tuple(lattice.words[label] for label in lattice.label[said]), figures


def words_of(states, beam=math.inf, words=WORDS, start=0):
    return WordLattice.of(states, words, SCALE, beam=beam, clock=lambda frame: start + frame)


def probabilities(lattice):
    weights = {sentence: math.exp(-figures[0]) for sentence, figures in listed(lattice)}
    return {sentence: weight / sum(weights.values()) for sentence, weight in weights.items()}


def risk(sentence, shares):
    return sum(share * Levenshtein.distance(sentence, other) for other, share in shares.items())


@pytest.mark.parametrize("seed", SEEDS)
def test_each_sentence_has_one_path_with_its_best_costs_and_true_times(seed):
    states = random_states(seed)
    expected, found = best_of_states(states), list(listed(words_of(states)))

    assert sorted(sentence for sentence, _ in found) == sorted(expected)
    for sentence, figures in found:
        assert figures == pytest.approx(expected[sentence], abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_beam_loses_no_sentence_within_it_and_invents_none(seed):
    states, beam = random_states(seed), seed % 4
    expected, found = best_of_states(states), list(listed(words_of(states, beam)))
    limit = min(figures[0] for figures in expected.values()) + beam

    assert len(dict(found)) == len(found)
    assert all(figures[0] >= expected[sentence][0] - 1e-4 for sentence, figures in found)
    for sentence, figures in expected.items():
        if figures[0] <= limit:
            assert dict(found)[sentence] == pytest.approx(figures, abs=1e-4)


def test_a_lattice_too_dense_gets_a_narrower_beam_and_keeps_its_best_path(monkeypatch):
    states = random_states(3, frames=40)
    whole = words_of(states, 8)
    monkeypatch.setattr(distinct, "_ROWS_PER_FRAME", 3)
    thinned = words_of(states, 8)

    assert len(thinned.source) < len(whole.source)
    assert thinned.nbest(1)[0].text == whole.nbest(1)[0].text


@pytest.mark.parametrize("seed", SEEDS)
def test_pruning_keeps_exactly_the_arcs_of_the_paths_within_the_beam(seed):
    lattice, beam = words_of(random_states(seed)), seed % 3
    every = list(paths(lattice, len(lattice.seconds) - 1))
    limit = min(lattice.costs[arcs].sum() for arcs in every) + beam
    kept = sorted({arc for arcs in every if lattice.costs[arcs].sum() <= limit for arc in arcs})

    assert lattice.pruned(beam).costs.tolist() == lattice.costs[kept].tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_nbest_and_oracle_errors_equal_those_of_the_listed_paths(seed):
    lattice = words_of(random_states(seed))
    shares = probabilities(lattice)
    ranked = sorted(shares, key=shares.get, reverse=True)[:5]
    reference = np.random.default_rng(seed).choice(list("abcd"), seed % 7).tolist()

    assert [entry.text for entry in lattice.nbest(5)] == list(map(" ".join, ranked))
    assert [e.confidence for e in lattice.nbest(5)] == pytest.approx(list(map(shares.get, ranked)))
    assert tuple(word.text for word in lattice.best_path()) == ranked[0]
    fewest = min(Levenshtein.distance(reference, list(sentence)) for sentence in shares)
    assert lattice.oracle_errors(" ".join(reference).upper()) == fewest


def sausage(rng, slots):
    """Independent choices between words that occur in one place only."""
    words = "", *(f"{letter}{slot}" for slot in range(slots) for letter in "xyz")
    source = np.arange(slots).repeat(3)
    shares = rng.dirichlet(np.ones(3), slots)
    arcs = source, source + 1, np.arange(3 * slots) + 1, -np.log(shares.ravel()), 0 * source
    return WordLattice(words, 2.0 * np.arange(slots + 1), *arcs, SCALE), shares


def test_the_confusion_network_of_independent_choices_is_those_choices():
    lattice, shares = sausage(np.random.default_rng(0), 9)
    network = lattice.confusion_network()

    assert [(slot.start, slot.end) for slot in network] == [(2 * n, 2 * n + 2) for n in range(9)]
    for n, slot in enumerate(network):
        expected = {f"{letter}{n}": share for letter, share in zip("xyz", shares[n], strict=True)}
        assert slot.probabilities == pytest.approx(expected)
        assert slot.text == next(iter(slot.probabilities)) == max(expected, key=expected.get)


def test_a_lattice_too_large_to_line_up_loses_only_its_rivals(monkeypatch):
    lattice = words_of(random_states(3, frames=40), 8)
    whole = lattice.best_path()
    monkeypatch.setattr("wfst_asr.lattice.words._LARGEST_TABLE", 0)

    assert lattice.best_path() == [replace(word, confidence=1.0) for word in whole] != whole


def test_minimum_risk_can_choose_a_sentence_that_is_no_path():
    costs = np.append(-np.log([0.4, 0.3, 0.3]), np.zeros(6))
    source, target = [0, 0, 0, 1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6, 7, 7, 7]
    label = [1, 1, 4, 2, 5, 2, 6, 3, 3]  # a b z, a y c, x b c
    seconds = [0, 1, 1, 1, 2, 2, 2, 3]
    lattice = WordLattice(("", *"abcxyz"), seconds, source, target, label, costs, 0 * costs, 1)

    assert [word.text for word in lattice.best_path()] == ["a", "b", "z"]
    assert [word.text for word in lattice.mbr()] == ["a", "b", "c"]
    assert [word.confidence for word in lattice.mbr()] == pytest.approx([0.7, 0.7, 0.6])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_risk_bounds_the_expected_errors_and_slots_hold_the_expected_words(seed):
    lattice = words_of(random_states(seed))
    shares, posteriors = probabilities(lattice), lattice.posteriors
    share = posteriors / np.bincount(lattice.target, posteriors)[lattice.target]
    arcs = confusion.Arcs(lattice.source, lattice.target, lattice.label, share, lattice.seconds)
    best = np.array([lattice.words.index(word) for word in max(shares, key=shares.get)], int)
    first, least = confusion.line_up(arcs, best), confusion.least_risk(arcs, best)

    assert least.risk <= first.risk
    for tally in first, least:
        truth = risk([lattice.words[n] for n in tally.chosen if n], shares)
        assert truth - 1e-9 <= tally.risk <= truth + 0.5
        assert tally.mass.sum(axis=1) == pytest.approx(1)
        expected = np.bincount(lattice.label, posteriors)[1:]
        assert (tally.mass.sum(axis=0)[1:] <= expected + 1e-9).all()
    times = [time for word in lattice.mbr() for time in (word.start, word.end)]
    assert times == sorted(times)


@pytest.mark.parametrize("seed", range(15))
def test_rescoring_exchanges_each_sentences_ngram_cost(seed, tmp_path):
    rng = np.random.default_rng(seed)
    text = tmp_path / "text.txt"
    text.write_text("\n".join(" ".join(rng.choice(list("abc"), 5)) for _ in range(30)))
    old, new = (train_lm(text, order=order, verbatim=True) for order in (2, 3))

    def cost(ngram, sentence):
        total, state = 0.0, ngram.start
        for word in sentence:
            step, state = ngram.advance(state, word)
            total += step
        return total + ngram.final_cost(state)

    lattice = words_of(random_states(seed))
    before, after = dict(listed(lattice)), list(listed(rescored(lattice, old, new)))
    changes = {sentence: cost(new, sentence) - cost(old, sentence) for sentence in before}
    best = min(before[sentence][0] + changes[sentence] for sentence in before)

    assert len(dict(after)) == len(after)
    assert {s for s in before if before[s][0] + changes[s] < best + 12} <= set(dict(after))
    for sentence, (total, graph, *spans) in after:
        change = changes[sentence]
        assert (total - change, graph - change, *spans) == pytest.approx(before[sentence], abs=1e-5)


def test_a_word_that_the_new_ngram_lacks_does_not_get_the_probability_of_unk(tmp_path):
    def unigrams(**logs):
        rows = ["-99 <s>", "-1 </s>", "-0.1 <unk>", *(f"{log} {w}" for w, log in logs.items())]
        head = f"\\data\\\nngram 1={len(rows)}\n\\1-grams:"
        (tmp_path / "lm.arpa").write_text("\n".join([head, *rows, "\\end\\\n"]))
        return read_arpa(tmp_path / "lm.arpa")

    lattice = WordLattice(WORDS, [0, 1], [0, 0], [1, 1], [1, 2], [3, 9], [0, 0], SCALE)
    after = rescored(lattice, unigrams(a=-2, b=-5), unigrams(a=-1))

    assert after.graph_cost == pytest.approx([3 - math.log(10), 9])


@pytest.mark.parametrize("seed", range(10))
def test_joined_pieces_hold_every_combination(seed):
    pieces = [words_of(random_states(seed + n, 3), start=9 * n) for n in range(3)]
    joined = WordLattice.joined(pieces)
    sentences = [sum(parts, ()) for parts in itertools.product(*map(probabilities, pieces))]

    assert sorted(sentence for sentence, _ in listed(joined)) == sorted(sentences)
    fewest = min(Levenshtein.distance(list("abcab"), list(sentence)) for sentence in sentences)
    assert oracle_error_rate([joined], ["a b c a b"]) == pytest.approx(20 * fewest)
    assert [w.start for w in joined.best_path()] == [w.start for p in pieces for w in p.best_path()]


def test_noise_words_stay_in_the_lattice_and_out_of_sentences():
    lattice = words_of(random_states(1), words=("", "a", "<sil>", "[noise]"))

    assert {"<sil>", "[noise]"} <= set(lattice.words)
    assert {word for entry in lattice.nbest(9) for word in entry.text.split()} == {"a"}
    assert {word for slot in lattice.confusion_network() for word in slot.probabilities} <= {
        "",
        "a",
    }
    assert not any(map(is_spoken, ["!SIL", "++COUGH++", "<s>", "{breath}"]))
    assert all(map(is_spoken, ["c++", "sil", "<", "o'clock", "<UNK>"]))


def test_a_path_cut_off_within_a_word_loses_that_word():
    begin = label_of(2, Position.BEGIN)
    rows = [(0, 1, 0, begin, 1, 0, -1), (1, 2, 0, begin, 0, 0, -1), (2, 3, -1, 0, 0, 0, 0)]
    lattice = words_of(StateLattice(4, *np.array(rows).T))

    assert [(word.text, word.start, word.end) for word in lattice.best_path()] == [("a", 0, 1)]


@pytest.mark.parametrize(
    "source, target, label", [([0, 0], [1, 2], [0, 0]), ([0, 1], [2, 2], [0, 0]),
                              ([0, 1], [1, 3], [0, 0]), ([0, 1], [1, 2], [0, 4]), ([], [], [])]
)  # fmt: skip
def test_a_malformed_lattice_is_refused(source, target, label):
    with pytest.raises(ValueError, match="arcs must"):
        WordLattice(WORDS, [0, 1, 2], source, target, label, label, label, SCALE)
