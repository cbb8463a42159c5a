"""One entry of a corpus, how entries get their ids, and which files list them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

Voice = tuple[str | None, str]


@dataclass(frozen=True)
class Utterance:
    """A recording, or the `span` of one in seconds, with its text and speaker where known.

    A `session` tells apart one speaker's sittings, whose room or microphone may differ.
    A `channel`, from 1, is the only one that holds the speech; without one they are mixed.
    """

    id: str
    audio: Path
    text: str | None
    speaker: str | None
    span: tuple[float, float] | None = None
    session: str = ""
    channel: int | None = None

    @property
    def recording(self) -> Path | str:
        """What the segments of one recording have in common, and no other utterance shares."""
        return self.id if self.span is None else self.audio

    @property
    def part(self) -> dict[str, Any]:
        """The keywords by which `read_audio` picks it out of its recording."""
        return {"span": self.span, "channel": self.channel}

    @property
    def voice(self) -> Voice:
        """What clips that can share one adaptation have in common."""
        return self.speaker, self.session


def file_stem(name: str) -> str:
    """Return an utterance's id as a file name that stays within its folder."""
    return "".join(c if c.isalnum() else quote(c, safe=" ", errors="replace") for c in name)


def is_corpus_name(path: Path) -> bool:
    """Tell whether a file's name is that of a corpus: a table, or a Sphinx or Kaldi list."""
    return path.suffix.lower() in (".tsv", ".csv", ".fileids") or path.name == "wav.scp"


def with_unique_ids(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Tell equal ids apart: by their audio's folder if that is enough, or else by a number."""
    counts = Counter(utterance.id for utterance in utterances)
    if len(counts) == len(utterances):
        return list(utterances)
    longer = [f"{utterance.audio.parent.name}-{utterance.id}" for utterance in utterances]
    longer_counts = Counter(longer)
    taken, numbers = set(counts), Counter[str]()
    unique = []
    for utterance, name in zip(utterances, longer, strict=True):
        if counts[utterance.id] > 1:
            while longer_counts[name] > 1 or name in taken:
                numbers[utterance.id] += 1
                name = f"{utterance.id}-{numbers[utterance.id]}"
            taken.add(name)
            utterance = replace(utterance, id=name)
        unique.append(utterance)
    return unique
