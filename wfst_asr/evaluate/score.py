"""Word and letter error rates."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from rapidfuzz.distance import Levenshtein

from wfst_asr.core.errors import AsrError
from wfst_asr.evaluate.alternatives import closest_reading
from wfst_asr.evaluate.edits import Costs, comparable_words, line_up_words
from wfst_asr.evaluate.texts import TextSource, paired, read_texts

_log = logging.getLogger(__name__)
# Fewest errors, as in Kaldi; among such alignments, most words right, as in sclite.
_COSTS = Costs(substitution=1001, gap=1000)
WordPair = tuple[str | None, str | None]


@dataclass(frozen=True)
class Counts:
    """Totals over some utterances. `words` and `letters` are those of the reference."""

    sentences: int = 0
    sentence_errors: int = 0
    words: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    letters: int = 0
    letter_errors: int = 0

    @property
    def errors(self) -> int:
        """Substitutions, deletions and insertions together."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """The word error rate in percent. An empty reference counts as one word."""
        return 100 * self.errors / max(self.words, 1)

    @property
    def ler(self) -> float:
        """The letter error rate in percent, spaces aside."""
        return 100 * self.letter_errors / max(self.letters, 1)

    @property
    def ser(self) -> float:
        """The percentage of sentences with any error."""
        return 100 * self.sentence_errors / max(self.sentences, 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the rates and the counts as JSON-ready data."""
        return {"wer": self.wer, "ler": self.ler, "ser": self.ser, "errors": self.errors} | asdict(
            self
        )


@dataclass(frozen=True)
class ScoredUtterance:
    """One utterance as (reference word, hypothesis word) pairs, with None across from a gap."""

    id: str
    speaker: str | None
    pairs: tuple[WordPair, ...]
    counts: Counts


@dataclass(frozen=True)
class Score:
    """The comparison of a hypothesis with a reference.

    Attributes:
        utterances: Those of the reference, in its order.
        missing: Ids that the hypothesis lacks. Their words count as deleted.
        unexpected: Ids that only the hypothesis has. They are not scored.
    """

    utterances: tuple[ScoredUtterance, ...]
    missing: tuple[str, ...] = ()
    unexpected: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Score(wer={self.wer:.2f}, counts={self.counts})"

    @cached_property
    def counts(self) -> Counts:
        """The totals over all utterances."""
        return _total(self.utterances)

    @property
    def wer(self) -> float:
        """The word error rate in percent."""
        return self.counts.wer

    @property
    def ler(self) -> float:
        """The letter error rate in percent, spaces aside."""
        return self.counts.ler

    @cached_property
    def speakers(self) -> dict[str, Counts]:
        """The totals of each known speaker."""
        groups: dict[str, list[ScoredUtterance]] = {}
        for utterance in self.utterances:
            if utterance.speaker is not None:
                groups.setdefault(utterance.speaker, []).append(utterance)
        return {speaker: _total(groups[speaker]) for speaker in sorted(groups)}

    def commonest_errors(self, limit: int | None = None) -> list[tuple[WordPair, int]]:
        """Return ((reference word, hypothesis word), count), the most frequent first."""
        wrong = Counter(p for utterance in self.utterances for p in utterance.pairs if p[0] != p[1])
        return wrong.most_common(limit)

    def to_dict(self) -> dict[str, Any]:
        """Return the totals, the speakers and the twenty commonest errors as JSON-ready data."""
        return self.counts.to_dict() | {
            "speakers": {name: counts.to_dict() for name, counts in self.speakers.items()},
            "commonest_errors": [
                {"reference": said, "hypothesis": heard, "count": count}
                for (said, heard), count in self.commonest_errors(20)
            ],
            "missing": list(self.missing),
            "unexpected": list(self.unexpected),
        }


def score(
    reference: TextSource,
    hypothesis: TextSource,
    *,
    speakers: Mapping[str, str | None] | None = None,
    reference_format: str | None = None,
    hypothesis_format: str | None = None,
) -> Score:
    """Compare what was recognised with what was said, ignoring case and edge punctuation.

    Each side is a mapping from id to text or Result, a list of sentences or of Utterances, or
    the path of a corpus or of a trn, Kaldi text, JSON lines, CTM, STM or plain text file.
    `speakers` maps ids to speakers, which otherwise come from a corpus.
    Raises AsrError if the two sides cannot be paired.
    """
    truth, guess = read_texts([reference, hypothesis], [reference_format, hypothesis_format])
    if not truth.results:
        raise AsrError(f"the reference, {truth.name}, is empty", "give the true transcripts first")
    heard, strays = paired(truth, guess)
    speaker_of = truth.speakers if speakers is None else speakers

    def compare(name: str, text: str) -> ScoredUtterance:
        words = comparable_words(heard[name].text if name in heard else "")
        nist = truth.format in ("trn", "stm")
        said = closest_reading(text, words, name) if nist else comparable_words(text)
        return _compare(name, speaker_of.get(name), said, words)

    utterances = tuple(
        compare(name, said.text)
        for name, said in truth.results.items()
        if truth.keyed or said.text or name in heard
    )
    missing = tuple(utterance.id for utterance in utterances if utterance.id not in heard)
    if missing:
        message = "Utterances with no hypothesis, counted as deleted: %d, such as %s"
        _log.warning(message, len(missing), missing[0])
    if strays:
        message = "Hypotheses with no reference, left out: %d, such as %s"
        _log.warning(message, len(strays), next(iter(strays)))
    return Score(utterances, missing, tuple(strays))


def _compare(name: str, speaker: str | None, said: list[str], heard: list[str]) -> ScoredUtterance:
    pairs: tuple[WordPair, ...]
    if said == heard:
        pairs = tuple(zip(said, heard, strict=True))
    else:
        pairs = tuple(
            (None if i is None else said[i], None if j is None else heard[j])
            for i, j in line_up_words(said, heard, _COSTS)
        )
    errors = sum(left != right for left, right in pairs)
    deletions, insertions = len(pairs) - len(heard), len(pairs) - len(said)
    letters = "".join(said)
    counts = Counts(
        sentences=1,
        sentence_errors=int(errors > 0),
        words=len(said),
        substitutions=errors - deletions - insertions,
        deletions=deletions,
        insertions=insertions,
        letters=len(letters),
        letter_errors=Levenshtein.distance(letters, "".join(heard), score_hint=2 * errors),
    )
    return ScoredUtterance(name, speaker, pairs, counts)


def _total(utterances: Iterable[ScoredUtterance]) -> Counts:
    rows = (vars(utterance.counts).values() for utterance in utterances)
    return Counts(*map(sum, zip(*rows, strict=True)))
