"""Endpointing: the rules by which an utterance of a stream is over."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

from wfst_asr.core.errors import AsrError


class Progress(NamedTuple):
    """How far an utterance has come. Durations are in seconds.

    Attributes:
        closed: The words make a sentence that nothing can follow.
        unfinished: They are the beginning of a sentence, and were surely said.
        matched: They have been verified.
    """

    length: float
    trailing_silence: float
    closed: bool = False
    unfinished: bool = False
    matched: bool = False


class EndpointRule(NamedTuple):
    """An utterance is over when it has all that a rule asks. None asks nothing."""

    trailing_silence: float = 0.0
    length: float = 0.0
    closed: bool | None = None
    unfinished: bool | None = None
    matched: bool | None = None

    def wait(self, progress: Progress) -> float:
        """Return how many more seconds of silence would meet the rule; none if it is met."""
        for state in "closed", "unfinished", "matched":
            if getattr(self, state) not in (None, getattr(progress, state)):
                return float("inf")
        lacking = self.trailing_silence - progress.trailing_silence, self.length - progress.length
        return max(round(max(lacking), 3), 0.0)


@dataclass(frozen=True)
class Endpointing:
    """How long to wait, in seconds.

    Attributes:
        pause: The silence that ends a sentence which could go on.
        patience: The silence that ends a sentence which is still incomplete.
        longest: An utterance is ended at this length, which bounds a stream's memory.
    """

    pause: float = 0.8
    patience: float = 2.5
    longest: float = 30.0

    def __post_init__(self) -> None:
        for name in (item.name for item in fields(self)):
            if not 0.1 <= (value := getattr(self, name)) <= 600:
                raise AsrError(f"{name} cannot be {value}", "give from 0.1 to 600 seconds")

    @property
    def gap(self) -> float:
        """The silence that ends other talk: a little less, since a command may be next."""
        return 0.85 * self.pause

    @cached_property
    def rules(self) -> tuple[EndpointRule, ...]:
        return (
            EndpointRule(trailing_silence=0.08, closed=True),
            EndpointRule(trailing_silence=self.gap, unfinished=False, matched=False),
            EndpointRule(trailing_silence=self.pause, unfinished=False),
            EndpointRule(trailing_silence=max(self.patience, self.pause)),
            EndpointRule(trailing_silence=0.3, length=0.75 * self.longest),
            EndpointRule(length=self.longest),
        )

    def wait(self, progress: Progress) -> float:
        """Return how many more seconds of silence would end the utterance; none if it is over."""
        return min(rule.wait(progress) for rule in self.rules)
