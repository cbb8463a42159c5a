"""The sentences of a grammar that a lattice holds, and their shares of its probability."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, frozen
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.rival import sound_classes
from wfst_asr.decode.verification import decoder_readings
from wfst_asr.lattice.sentences import arcs_saying, best_sentences
from wfst_asr.lattice.states import StateLattice
from wfst_asr.search.search import Path

if TYPE_CHECKING:
    from wfst_asr.grammar.slots import Parse
    from wfst_asr.pretrained.forced import Reading

_SENTENCES = 6  # that share out the probability, unless more are asked for
_CLOSE = 5.0  # a sentence that means something else and costs so little more contests the best
_READ = 3  # the most meanings that the decoder is asked about
_DECODER_WEIGHT = 0.5  # of its doubts about a sentence, against the search's costs

Labels = tuple[int, ...]


class Candidate(NamedTuple):
    """A sentence. A `homophone` of the best one, like that one itself, is no ground for doubt."""

    parse: "Parse"
    share: float
    homophone: bool


class Choice(NamedTuple):
    """The best sentence's hypothesis, the candidates with it first, and the decoder's reading."""

    hypothesis: Hypothesis
    candidates: list[Candidate]
    reading: "Reading | None" = None


def text_of(parse: "Parse") -> str:
    return " ".join(written for written, _, _ in parse.tokens if written != GARBAGE)


def meaning_of(parse: "Parse") -> object:
    """Return what an application acts on, so that "a" against "an" casts no doubt on an order."""
    return (parse.rule, parse.slots, parse.tags) if parse.slots else text_of(parse)


def choose(hypothesis: Hypothesis, best: "Parse") -> Choice:
    """Rank the lattice's sentences. After a second pass, the decoder settles close contests."""
    decoder, lattice = hypothesis.decoder, hypothesis.lattice
    if lattice is None:
        return Choice(hypothesis, [Candidate(best, 1.0, True)])
    winner, spelling = tuple(hypothesis.segments.words.tolist()), decoder.compiled.words
    arc_costs = lattice.costs(decoder.pruning.acoustic_scale)
    arcs = lattice.num_nodes, lattice.source, lattice.target, lattice.word, arc_costs
    costs = dict(best_sentences(*arcs, max(_SENTENCES, 2 * decoder.options.nbest)))
    parses = {winner: best}
    for labels in costs:
        if labels != winner and (
            own := decoder.compiled.parser.parse([spelling[n] for n in labels])
        ):
            parses[labels] = own
    costs = {labels: costs.get(labels, min(costs.values())) for labels in parses}
    alike, read = {winner}, {}
    if len(_contest(parses, costs, alike)) > 1:
        alike |= _homophones(hypothesis, lattice, arc_costs)
        read = _read(hypothesis, _contest(parses, costs, alike))
    if read:  # a sentence that was not read is doubted as one of its meaning, or as the worst
        doubts = [(meaning_of(parses[n]), -r.margins.clip(max=0).sum()) for n, r in read.items()]
        for labels, parse in parses.items():
            meaning = meaning_of(best if labels in alike else parse)
            own_doubts = [doubt for each, doubt in doubts if each == meaning]
            costs[labels] += _DECODER_WEIGHT * max(own_doubts or [doubt for _, doubt in doubts])
        chosen = min(read, key=costs.__getitem__)
        if chosen != winner and (path := _path_saying(lattice, chosen, arc_costs)):
            hypothesis, winner, alike = replace(hypothesis, path=path), chosen, {chosen}
    ranked = sorted(parses, key=lambda labels: (labels != winner, costs[labels]))
    shares = np.exp([costs[winner] - costs[labels] for labels in ranked])
    pairs = zip(ranked, (shares / shares.sum()).tolist(), strict=True)
    candidates = [Candidate(parses[labels], share, labels in alike) for labels, share in pairs]
    return Choice(hypothesis, candidates, read.get(winner))


def _contest(
    parses: "dict[Labels, Parse]", costs: dict[Labels, float], alike: set[Labels]
) -> list[Labels]:
    """Return the best sentence, and the best of each other meaning that comes close to it."""
    found = [next(iter(parses))]
    for labels, parse in parses.items():
        close = labels not in alike and costs[labels] - costs[found[0]] < _CLOSE
        if close and all(meaning_of(parse) != meaning_of(parses[other]) for other in found):
            found.append(labels)
    return found[:_READ]


def _read(hypothesis: Hypothesis, contest: list[Labels]) -> "dict[Labels, Reading]":
    spelling = hypothesis.decoder.compiled.words
    sentences = [[spelling[label] for label in labels] for labels in contest]
    if len(contest) < 2 or any(GARBAGE in words for words in sentences):
        return {}
    return dict(zip(contest, decoder_readings(hypothesis, sentences), strict=False))


def _homophones(hypothesis: Hypothesis, lattice: StateLattice, costs: Doubles) -> set[Labels]:
    """Return the sentences that the lattice has with the very phones of the best path."""
    classes = sound_classes(hypothesis.decoder.model.phones.names)
    sounds = np.where(lattice.mark > 0, classes[phone_of(lattice.mark)], SILENCE)
    wanted = classes[phone_of(hypothesis.segments.labels)]
    kept = arcs_saying(
        lattice.num_nodes, lattice.source, lattice.target, sounds, wanted[wanted > 0]
    )
    return set(dict(_best_among(lattice, kept, lattice.word, costs, _SENTENCES)))


def _path_saying(lattice: StateLattice, labels: Labels, costs: Doubles) -> Path | None:
    """Return the lattice's best path with these words, as a step for each arc."""
    ends = lattice.num_nodes, lattice.source, lattice.target
    kept = arcs_saying(*ends, lattice.word, np.array(labels, np.int32))
    for numbers, cost in _best_among(lattice, kept, np.arange(1, len(kept) + 1), costs, 1):
        arcs = np.array(numbers) - 1
        frames = np.append(0, np.cumsum(lattice.pdf[arcs] >= 0)).astype(np.int32)
        steps = lattice.pdf[arcs], lattice.mark[arcs], lattice.word[arcs]
        return Path(frames, *steps, lattice.loglike[arcs].astype(float), cost, -1, True)
    return None


def _best_among(
    lattice: StateLattice, kept: Indices, labels: Indices, costs: Doubles, count: int
) -> list[tuple[Labels, float]]:
    ends = (frozen(each[kept], np.int32) for each in (lattice.source, lattice.target, labels))
    source, target, own = ends
    return best_sentences(lattice.num_nodes, source, target, own, costs[kept], count)
