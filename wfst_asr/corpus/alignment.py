"""An alignment with its transcript, and how those of a recording's parts become one."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result, Span, Word
from wfst_asr.corpus.turns import Subtitles
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.lexicon.ipa import arpabet_to_ipa

_SPOKEN_MARKS = "%&@#"


@dataclass(frozen=True)
class Alignment(Result):
    """A result of `align`, with what its writers need. `to_dict` leaves these fields out.

    Attributes:
        transcript: The text that the words' character offsets point into.
        subtitles: The file that it came from, if that had cues.
        channels: Each speaker's channel, from 1, where the channels were not mixed.
    """

    transcript: str = field(default="", repr=False)
    subtitles: Subtitles | None = field(default=None, repr=False)
    channels: dict[str | None, int] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return Result(**{f.name: getattr(self, f.name) for f in fields(Result)}).to_dict()

    @classmethod
    def of(cls, result: Result, **added: Any) -> "Alignment":
        """Return any result as an alignment, with these fields set."""
        return cls(**{f.name: getattr(result, f.name) for f in fields(result)} | added)


Aligned = Result | tuple[Utterance, Result]
"""A result of `align`, or a pair from `align_corpus`."""


def with_utterance(aligned: Aligned) -> tuple[Utterance, Alignment]:
    """Pair a result with its recording, if it is not paired already."""
    if not isinstance(aligned, Result):
        return aligned[0], Alignment.of(aligned[1])
    if aligned.audio in (None, "-"):
        raise AsrError("the audio is needed again, and it was not a file", "save it as a file")
    path = Path(str(aligned.audio))
    return Utterance(path.stem, path, None, None), Alignment.of(aligned)


def joined(parts: Sequence[Alignment]) -> Alignment:
    """Return one alignment for a recording's parts, whose transcripts are joined by spaces."""
    if len(parts) == 1:
        return parts[0]
    words, reached = [], 0
    for part in parts:
        for word in part.words:
            left, right = (reached + (at or 0) for at in (word.char_start, word.char_end))
            words.append(replace(word, char_start=left, char_end=right))
        reached += len(part.transcript) + 1
    extra: list[Span] = []
    for span in sorted((s for part in parts for s in part.extra or ()), key=lambda s: s.start):
        if extra and span.start < extra[-1].end:
            extra[-1] = Span(extra[-1].start, max(extra[-1].end, span.end))
        else:
            extra.append(span)
    statuses = {part.status for part in parts}
    failed = [part for part in parts if part.status != "match"]
    return Alignment(
        "match" if "match" in statuses else "no_match" if "no_match" in statuses else "error",
        " ".join(part.text for part in parts if part.text),
        round(sum(p.confidence * len(p.words) for p in parts) / max(len(words), 1), 4),
        words=words, audio=parts[0].audio, extra=extra,
        reason=f"{len(failed)} of {len(parts)} segments are not aligned, first "
        f"{failed[0].transcript[:40]!r}: {failed[0].reason}" if failed else None,
        transcript=" ".join(part.transcript for part in parts),
        channels={speaker: n for part in parts for speaker, n in part.channels.items()},
    )  # fmt: skip


def by_recording(pairs: Iterable[tuple[Utterance, Result]]) -> Iterator[tuple[Utterance, Result]]:
    """Join what `align_corpus` yields for consecutive segments of a recording."""
    for _, group in groupby(pairs, lambda pair: pair[0].recording):
        own = sorted(group, key=lambda pair: pair[0].span or ())
        if (first := own[0][0]).span is None:
            yield from own
        else:
            whole = Utterance(first.audio.stem, first.audio, None, None)
            yield whole, joined([Alignment.of(result) for _, result in own])


def in_ipa(word: Word) -> Word:
    """Return a word with its ARPAbet phones in IPA."""
    phones = (replace(phone, text=arpabet_to_ipa(phone.text)) for phone in word.phones or ())
    return replace(word, phones=tuple(phones))


def without_punctuation(words: Iterable[Word]) -> Iterator[Word]:
    """Strip the marks from both ends of each word, and leave out those that are nothing else."""
    for word in words:
        marks = "".join(c for c in word.text if unicodedata.category(c)[0] == "P")
        if bare := word.text.strip("".join(set(marks) - set(_SPOKEN_MARKS))):
            left = (word.char_start or 0) + word.text.index(bare)
            yield replace(word, text=bare, char_start=left, char_end=left + len(bare))
