"""A score as text for people: totals, speakers, and where the errors are."""

import unicodedata
from collections.abc import Iterator

from wfst_asr.evaluate.score import Score, ScoredUtterance

_WRAP_AFTER = 80


def format_score(score: Score, *, listing: bool = False) -> str:
    """Return a report that ends with the totals. A `listing` shows each wrong sentence first."""
    parts = []
    if listing:
        parts += ["\n".join(_side_by_side(u)) for u in score.utterances if u.counts.errors]
    if score.counts.errors:
        parts.append("\n".join(_commonest(score)))
    if len(score.speakers) > 1:
        parts.append("\n".join(_by_speaker(score)))
    total = score.counts
    parts.append(
        f"WER {total.wer:.2f}% ({total.errors} of {total.words} words: {total.substitutions} "
        f"substituted, {total.deletions} deleted, {total.insertions} inserted)\n"
        f"LER {total.ler:.2f}% ({total.letter_errors} of {total.letters} letters)\n"
        f"SER {total.ser:.2f}% ({total.sentence_errors} of {total.sentences} sentences)"
    )
    return ("\n\n".join(parts) + "\n").encode(errors="backslashreplace").decode()


def _commonest(score: Score) -> Iterator[str]:
    yield "Commonest errors:"
    for (said, heard), count in score.commonest_errors(10):
        change = f"{said} -> {heard}" if said and heard else f"{said} deleted" if said else None
        yield f"{count:7}  {change or f'{heard} inserted'}"


def _by_speaker(score: Score) -> Iterator[str]:
    width = max(len("Speaker"), *map(len, score.speakers))
    yield f"{'Speaker':{width}}  Sentences    Words   Errors    WER %"
    for name, c in score.speakers.items():
        yield f"{name:{width}}  {c.sentences:9}{c.words:9}{c.errors:9}{c.wer:9.2f}"


def _side_by_side(utterance: ScoredUtterance) -> Iterator[str]:
    yield f"{utterance.id}: {utterance.counts.errors} of {utterance.counts.words} words"
    rows, used = ["", "", ""], 0
    for place, (said, heard) in enumerate(utterance.pairs, 1):
        mark = "" if said == heard else "I" if said is None else "D" if heard is None else "S"
        width = max(_columns(said or "*"), _columns(heard or "*"))
        cells = said or "*" * width, heard or "*" * width, mark
        rows = [r + c + " " * (width + 1 - _columns(c)) for r, c in zip(rows, cells, strict=True)]
        used += width + 1
        if used > _WRAP_AFTER or place == len(utterance.pairs):
            for label, row in zip(("REF", "HYP", "   "), rows, strict=True):
                yield f"  {label} {row}".rstrip()
            rows, used = ["", "", ""], 0


def _columns(word: str) -> int:
    """Return how wide a word is on a terminal, where Chinese and Japanese take two columns."""
    if word.isascii():
        return len(word)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in word)
    return len(word) + wide - sum(unicodedata.category(letter) == "Mn" for letter in word)
