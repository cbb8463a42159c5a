"""Choosing the rejection threshold from a user's own clips."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.progress import track
from wfst_asr.core.result import Result
from wfst_asr.core.words import GARBAGE
from wfst_asr.corpus.read import Utterance, read_corpus
from wfst_asr.diagnostics.check import SentenceReport, check
from wfst_asr.model.model import Model

if TYPE_CHECKING:
    from wfst_asr.api.recognizer import Recognizer

CERTAINTY = 0.95
"""The probability with which a bound on the false-accept rate holds."""

_DIGITS = 4  # of a confidence
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """One clip, heard with rejection off.

    Attributes:
        wanted: Whether its text is a sentence of the grammar.
        right: Whether it is wanted and was understood.
        confidence: None if no sentence fits it, so that no threshold accepts it.
    """

    audio: str
    heard: str
    wanted: bool
    right: bool
    confidence: float | None

    def passes(self, threshold: float) -> bool:
        return self.confidence is not None and self.confidence >= threshold


class Tally(NamedTuple):
    """How many clips a threshold accepts: unwanted, wanted and understood, or misunderstood."""

    threshold: float
    false_accepts: int
    right: int
    wrong: int


@dataclass(frozen=True, eq=False)
class Calibration:
    """A threshold and the evidence for it.

    Attributes:
        rate: The false-accept rate that was asked for, as a fraction.
        previous: The threshold that applied before.
        model: The recogniser's model with the new threshold.
        unreadable: The message for each clip that could not be read.
    """

    threshold: float
    rate: float
    previous: float
    model: Model
    trials: list[Trial]
    unreadable: list[str]

    @property
    def wanted(self) -> int:
        return sum(trial.wanted for trial in self.trials)

    @property
    def unwanted(self) -> int:
        return len(self.trials) - self.wanted

    @property
    def bound(self) -> float:
        """The rate on further clips like these is at most this, with probability CERTAINTY."""
        return upper_bound(self.at(self.threshold).false_accepts, self.unwanted)

    @property
    def shown(self) -> bool:
        """Whether the clips show that the threshold keeps to the rate."""
        return self.bound <= self.rate

    @property
    def clips_needed(self) -> int:
        """The fewest unwanted clips that can show the rate, if none of them is accepted."""
        return math.ceil(math.log(1 - CERTAINTY) / math.log1p(-self.rate))

    def at(self, threshold: float) -> Tally:
        """Return what any threshold does with these clips."""
        passed = [trial for trial in self.trials if trial.passes(threshold)]
        wanted, right = sum(t.wanted for t in passed), sum(t.right for t in passed)
        return Tally(threshold, len(passed) - wanted, right, wanted - right)

    def trade_off(self) -> list[Tally]:
        """Return the tallies of the old and the new threshold among some round ones."""
        usual = 0.0, 0.05, 0.2, 0.5, 0.8, 0.95
        return [self.at(value) for value in sorted({*usual, self.previous, self.threshold})]

    def false_accepts(self) -> list[Trial]:
        """Return the unwanted clips that are still accepted, surest first."""
        passed = (t for t in self.trials if not t.wanted and t.passes(self.threshold))
        return sorted(passed, key=lambda trial: -(trial.confidence or 0))

    def plot(self, path: PathArg) -> None:
        """Draw the trade-off as a PNG, SVG or PDF file."""
        from wfst_asr.diagnostics.pictures import draw_calibration

        draw_calibration(self, path)

    def to_dict(self) -> dict[str, Any]:
        names = "threshold", "previous", "rate", "bound", "shown", "clips_needed", "wanted"
        return {name: getattr(self, name) for name in (*names, "unwanted", "unreadable")} | {
            "trade_off": [tally._asdict() for tally in self.trade_off()],
            "trials": [asdict(trial) for trial in self.trials],
        }


def calibrate(
    recognizer: "Recognizer",
    *corpora: PathArg | Sequence[Utterance],
    rate: float = 0.01,
    jobs: int | None = None,
) -> Calibration:
    """Choose a threshold that accepts at most the fraction `rate` of unwanted clips.

    A clip is wanted if its text is a sentence of the grammar. All others are unwanted, and so is
    every clip of a corpus that has no texts, such as a plain folder of recordings.
    """
    if recognizer.grammar is None:
        raise AsrError("only a grammar tells wanted speech from the rest", "give one with -g")
    if not 1e-9 <= rate < 1:
        raise AsrError(f"the false-accept rate cannot be {rate}", "give 0.01 for one in a hundred")
    clips = [clip for corpus in corpora for clip in _clips(corpus)]
    outcomes = list(_try_all(recognizer, clips, jobs))
    trials = [outcome for outcome in outcomes if isinstance(outcome, Trial)]
    unreadable = [outcome for outcome in outcomes if isinstance(outcome, str)]
    if all(trial.wanted for trial in trials):
        problem = "there is no readable clip that should be rejected"
        remedy = "add a folder of other speech and noise, or clips whose text the grammar lacks"
        raise AsrError("\n".join([*unreadable[:1], problem]), remedy)
    previous = recognizer.with_options(reject=True).decoder.threshold or 0.0
    threshold = choose_threshold(trials, rate, previous)
    model = recognizer.model.with_settings(threshold=threshold)
    return Calibration(threshold, rate, previous, model, trials, unreadable)


def upper_bound(accepted: int, clips: int) -> float:
    """Return the one-sided Clopper-Pearson bound on a rate."""
    low, high = 0.0, 1.0
    while accepted < clips and high - low > 1e-12:
        rate = (low + high) / 2
        low, high = (low, rate) if accepted <= _most_accepted(clips, rate) else (rate, high)
    return high


def _most_accepted(clips: int, rate: float) -> int:
    """Return how many accepted clips still show that the true rate is within `rate`, or -1."""
    counts = np.arange(clips)
    steps = np.log((clips - counts) / (counts + 1) * rate / (1 - rate))
    chances = np.exp(clips * np.log1p(-rate) + np.cumsum(np.append(0, steps))[:-1])
    return int((chances.cumsum() <= 1 - CERTAINTY).sum()) - 1


def choose_threshold(trials: Sequence[Trial], rate: float, previous: float) -> float:
    """Return a threshold that admits as many unwanted clips as the bound on `rate` allows.

    It lies midway between the surest unwanted clip that must go and the next clip that is worth
    keeping. Clips too few to show the rate are no ground for lowering the `previous` one.
    """
    unwanted = [-1.0 if t.confidence is None else t.confidence for t in trials if not t.wanted]
    allowed = _most_accepted(len(unwanted), rate)
    barred = max(0.0, sorted(unwanted, reverse=True)[max(allowed, 0)])
    lowest = round(barred + 10**-_DIGITS, _DIGITS)
    kept = min((t.confidence or 0 for t in trials if t.right and t.passes(lowest)), default=lowest)
    threshold = min(1.0, round((lowest + kept) / 2, _DIGITS))
    return threshold if allowed >= 0 else max(threshold, previous)


def means_the_same(result: Result, said: SentenceReport, *, wildcards: bool) -> bool:
    """Tell whether a result has the words that were said or, failing that, their slots."""
    if result.status != "match" or said.status != "match":
        return False
    words = iter(said.text.split())
    if result.text == said.text or (wildcards and all(w in words for w in result.text.split())):
        return True
    meaning = result.rule, result.slots, result.tags
    return bool(said.slots) and meaning == (said.rule, said.slots, said.tags)


def _clips(corpus: PathArg | Sequence[Utterance]) -> Sequence[Utterance]:
    listed = read_corpus(corpus, need_text=False) if isinstance(corpus, str | PathLike) else corpus
    told = [clip for clip in listed if clip.text is not None]
    if told and len(told) < len(listed):
        untold = next(clip.audio for clip in listed if clip.text is None)
        _log.warning(
            "Left out %d clips with no text among clips that have one, such as %s. "
            "An empty text marks a clip as unwanted.", len(listed) - len(told), untold,
        )  # fmt: skip
    return told or listed


def _try_all(
    recognizer: "Recognizer", clips: Sequence[Utterance], jobs: int | None
) -> Iterator[Trial | str]:
    """Yield each clip's trial, or why it could not be read."""
    lenient, grammar = recognizer.with_options(reject=False), recognizer.graph.grammar
    wildcards = GARBAGE in recognizer.graph.words

    @cache
    def parse(text: str | None) -> SentenceReport:
        return check(grammar, text) if grammar and text else SentenceReport("no_match")

    results = track(lenient.transcribe_all(clips, jobs=jobs), "Recognising", total=len(clips))
    for clip, result in zip(clips, results, strict=True):
        if result.status == "error":
            yield result.reason or ""
            continue
        said = parse(clip.text)
        right = means_the_same(result, said, wildcards=wildcards)
        confidence = result.confidence if result.status == "match" else None
        yield Trial(str(clip.audio), result.text, said.status == "match", right, confidence)
