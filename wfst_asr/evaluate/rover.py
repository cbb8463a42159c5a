"""Voting among the outputs of several recognisers: ROVER (Fiscus, 1997)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result, Word
from wfst_asr.evaluate.edits import NO_WORD, Costs, comparable, line_up
from wfst_asr.evaluate.texts import TextSource, paired, read_texts

_COSTS = Costs(substitution=4, gap=3)  # those of NIST's rover
Slot = dict[str, list[Word]]  # each candidate for one place, with the words that vote for it


@dataclass(frozen=True)
class Voting:
    """How a candidate is scored: alpha * its share of the votes + (1 - alpha) * its confidence.

    Attributes:
        alpha: From 0 to 1. At 1 only the votes count.
        null_confidence: The confidence of a vote for no word at all.
        maximum: Take a candidate's highest confidence, not its mean.
    """

    alpha: float = 1.0
    null_confidence: float = 0.0
    maximum: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.alpha <= 1 and 0 <= self.null_confidence <= 1):
            raise AsrError("alpha and the null confidence must lie from 0 to 1", "change them")


def combine(
    hypotheses: Sequence[TextSource],
    *,
    voting: Voting | None = None,
    input_format: str | None = None,
) -> dict[str, Result]:
    """Line up two or more hypotheses and keep the winning word in each place, by utterance id.

    Each is anything that `score` takes. Put the best first: it guides the alignment and wins
    ties between words. As in NIST's rover, a word wins a tie against no word.
    A hypothesis that lacks an utterance votes for no words in it.
    """
    if isinstance(hypotheses, str) or len(hypotheses) < 2:
        raise AsrError("voting needs at least two hypotheses", "give three or more if you can")
    first, *others = read_texts(hypotheses, [input_format] * len(hypotheses))
    systems = [first.results]
    for other in others:
        found, strays = paired(first, other)
        systems.append(found | strays)
        first = replace(first, results=first.results | strays)
    return {
        name: _vote([system.get(name) for system in systems], voting or Voting(), known.audio)
        for name, known in first.results.items()
    }


def _vote(results: list[Result | None], voting: Voting, audio: str | None) -> Result:
    nothing = Word(NO_WORD, None, None, voting.null_confidence)
    slots: list[Slot] = []
    for earlier, result in enumerate(results):
        words = [word for word in _words(result) if comparable(word.text)]
        keys = [comparable(word.text) for word in words]
        merged = []
        for i, j in line_up(slots, keys, _COSTS):
            slot = slots[i] if i is not None else {NO_WORD: [nothing] * earlier} if earlier else {}
            key, word = (NO_WORD, nothing) if j is None else (keys[j], words[j])
            slot.setdefault(key, []).append(word)
            merged.append(slot)
        slots = merged
    winners = [word for slot in slots if (word := _winner(slot, len(results), voting)).text]
    if not winners:
        return Result("no_match", audio=audio, reason="no word won the vote")
    text = " ".join(word.text for word in winners)
    confidence = round(_mean([word.confidence for word in winners]), 4)
    return Result("match", text, confidence, words=_in_time_order(winners), audio=audio)


def _words(result: Result | None) -> list[Word]:
    if result is None:
        return []
    if result.text and result.words and all(len(word.text.split()) == 1 for word in result.words):
        return result.words
    return [Word(text, None, None, 1.0) for text in result.text.split()]


def _winner(slot: Slot, systems: int, voting: Voting) -> Word:
    """Return the best candidate, with its voters' mean times and its score as its confidence."""

    def merit(votes: list[Word]) -> float:
        if voting.alpha == 1:
            return len(votes) / systems
        confidences = [word.confidence for word in votes]
        confidence = max(confidences) if voting.maximum else _mean(confidences)
        return round(voting.alpha * len(votes) / systems + (1 - voting.alpha) * confidence, 9)

    votes = max(slot.values(), key=lambda votes: (merit(votes), votes[0].text != NO_WORD))
    times = [(w.start, w.end) for w in votes if w.start is not None and w.end is not None]
    start, end = (round(_mean(t), 3) for t in zip(*times, strict=True)) if times else (None, None)
    return Word(votes[0].text, start, end, round(merit(votes), 4))


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _in_time_order(words: list[Word]) -> list[Word]:
    """Delay any word that starts before the one ahead of it, as sorting a CTM would swap them."""
    ordered, reached = [], 0.0
    for word in words:
        if word.start is not None and word.end is not None:
            if word.start < reached:
                word = replace(word, start=reached, end=max(word.end, reached))
            reached = max(reached, word.start or 0.0)
        ordered.append(word)
    return ordered
