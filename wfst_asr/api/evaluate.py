"""Recognising a corpus and scoring the result in one step."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from wfst_asr.api.batch import transcribe_corpus
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.result import Result
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.utterance import Utterance, with_unique_ids
from wfst_asr.evaluate.score import Score, score


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A corpus's results by id, and their score. Unreadable and rejected clips count as silent."""

    results: dict[str, Result]
    score: Score

    @property
    def wer(self) -> float:
        """The word error rate in percent."""
        return self.score.wer

    @property
    def unreadable(self) -> dict[str, str]:
        """The message for each utterance whose audio could not be read, by id."""
        return {name: r.reason or "" for name, r in self.results.items() if r.status == "error"}

    def to_dict(self) -> dict[str, Any]:
        """Return the score as JSON-ready data, with what was `rejected` or `unreadable`."""
        rejected = sum(result.status == "no_match" for result in self.results.values())
        return self.score.to_dict() | {"rejected": rejected, "unreadable": self.unreadable}


def evaluate_corpus(
    recognizer: Recognizer,
    corpus: PathArg | Sequence[Utterance],
    *,
    jobs: int | None = None,
    adapt: bool = True,
) -> Evaluation:
    """Recognise every utterance and count errors; with `adapt`, a first pass fits known speakers.

    Lattices are kept only if rejection, an n-best list or a second pass needs them.
    """
    listed = read_corpus(corpus) if isinstance(corpus, str | PathLike) else with_unique_ids(corpus)
    if untold := [utterance.id for utterance in listed if utterance.text is None]:
        raise AsrError(f"{untold[0]} has no text to be scored against", "give each clip its text")
    decoder = recognizer.decoder
    if decoder.threshold is None and not (decoder.options.nbest or decoder.second_pass):
        recognizer = recognizer.with_options(lattice_beam=0)
    results = transcribe_corpus(recognizer, listed, jobs=jobs, adapt=adapt)
    said = {utterance.id: utterance.text or "" for utterance in listed}
    heard = {name: result.text for name, result in results.items()}
    return Evaluation(results, score(said, heard, speakers={u.id: u.speaker for u in listed}))
