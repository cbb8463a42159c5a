"""What recognition and alignment return."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Phone:
    """One phone, with its times in seconds."""

    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Word:
    """One word as written, with its times in seconds and the probability that it is right.

    Alignment adds the remaining fields: whether the word was spoken (if not, its times are
    None), its character range in the transcript, the reading that was heard, its phones, and
    its speaker if the transcript names one.
    """

    text: str
    start: float | None
    end: float | None
    confidence: float
    status: Literal["aligned", "missing"] | None = None
    char_start: int | None = None
    char_end: int | None = None
    spoken: str | None = None
    phones: tuple[Phone, ...] | None = None
    speaker: str | None = None


@dataclass(frozen=True)
class Span:
    """A stretch of audio, in seconds."""

    start: float
    end: float


@dataclass(frozen=True)
class SlotDetail:
    """The probability of a slot's value, and the next most likely value if there is one."""

    confidence: float
    runner_up: Any = None
    runner_up_confidence: float | None = None


@dataclass(frozen=True)
class Alternative:
    """One entry of an n-best list, with its share of the probability."""

    text: str
    confidence: float
    slots: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """The outcome for one recording or utterance; docs/python-api.md describes each field."""

    status: Literal["match", "no_match", "error", "partial"]
    text: str = ""
    confidence: float = 0.0
    rule: str | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    audio: str | None = None
    reason: str | None = None
    nearest: str | None = None
    heard: str | None = None
    slot_details: dict[str, SlotDetail] | None = None
    nbest: list[Alternative] | None = None
    extra: list[Span] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON-ready data, without the fields that do not apply."""
        named = {} if self.audio is None else {"audio": self.audio}
        return named | _plain(self)


_KEPT_WHEN_NONE = {"start", "end", "rule"}


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        pairs = ((item.name, getattr(value, item.name)) for item in fields(value))
        return {key: _plain(v) for key, v in pairs if v is not None or key in _KEPT_WHEN_NONE}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
