"""How often each pronunciation is used, and how often a pause follows it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from wfst_asr.core.container import pack_text
from wfst_asr.core.phones import Position, phone_of, position_of
from wfst_asr.hmm.tree import CENTRE
from wfst_asr.lexicon.entries import Lexicon, Pronunciation
from wfst_asr.lexicon.stored import lexicon_to_text
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import BEGINS, WORD, read_alignment
from wfst_asr.training.prepare import store_transcripts, stored_script, transcript_words
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

_PAUSE_PRIOR = 4.0  # the overall chance of a pause counts as this many observations of each word


class Token(NamedTuple):
    """One spoken word. Whether it is `paused` after is None at the end of an utterance."""

    word: str
    phones: tuple[int, ...]
    paused: bool | None


def pronunciations(
    trainer: Trainer, model: Model, *, pauses: Literal["word", "overall"] = "word"
) -> Model:
    """Put the latest alignments' pronunciation and silence probabilities in the model.

    With `pauses="word"`, each pronunciation that was heard gets its own chance of a pause.
    """
    counts: Counter[Token] = Counter()
    for part in trainer.map(count_tokens, copies=False):
        counts.update(part)
    heard: dict[str, Counter[Token]] = defaultdict(Counter)
    for token, count in counts.items():
        heard[token.word][token] = count
    usual = round(_pause_probability(counts, 0.5), 4)
    changed = {
        word: _weighted(model.lexicon[word], tokens, model, usual if pauses == "word" else None)
        for word, tokens in heard.items()
        if word in model.lexicon
    }
    model = replace(model, packed_lexicon=pack_text(_text_with(model.lexicon, changed)))
    model = model.with_settings(silence_probability=min(usual, 0.99))
    store_transcripts(trainer, model, stored_script(trainer, model))
    return model


def count_tokens(shard: Shard) -> Counter[Token]:
    """Count the words of a shard's latest alignment."""
    table, words = read_alignment(shard), transcript_words(shard)
    counts: Counter[Token] = Counter()
    for span in shard.spans:
        rows = table[span][table[span, BEGINS] > 0]
        phones, position = phone_of(rows[:, CENTRE]).tolist(), position_of(rows[:, CENTRE])
        firsts = np.flatnonzero(rows[:, WORD]).tolist()
        ends = np.flatnonzero((position == Position.END) | (position == Position.SINGLE)) + 1
        for first, end, following in zip(firsts, ends.tolist(), [*firsts[1:], None], strict=False):
            paused = None if following is None else following > end
            counts[Token(words[rows[first, WORD]], tuple(phones[first:end]), paused)] += 1
    return counts


def _pause_probability(tokens: Mapping[Token, int], prior: float) -> float:
    paused = sum(count for token, count in tokens.items() if token.paused)
    chances = sum(count for token, count in tokens.items() if token.paused is not None)
    return (paused + _PAUSE_PRIOR * prior) / (chances + _PAUSE_PRIOR)


def _weighted(
    ways: Sequence[Pronunciation], tokens: Counter[Token], model: Model, pause: float | None
) -> list[Pronunciation]:
    """Return a word's pronunciations, whose old probabilities count as one observation."""
    spelt = [tuple(map(model.phones.find, way.phones)) for way in ways]
    # A form that a context rule made cannot be traced to one entry, so all entries share it.
    traceable = all(token.phones in spelt for token in tokens)
    own = [{t: n for t, n in tokens.items() if t.phones == s or not traceable} for s in spelt]
    weights = [
        way.probability + traceable * sum(o.values()) for way, o in zip(ways, own, strict=True)
    ]
    return [
        Pronunciation(
            way.phones,
            max(round(weight / max(weights), 4), 1e-4),
            round(_pause_probability(seen, pause), 4) if pause and seen else way.silence_after,
        )
        for way, weight, seen in zip(ways, weights, own, strict=True)
    ]


def _text_with(lexicon: Lexicon, changed: Lexicon) -> str:
    """Return a lexicon's text with some words' entries replaced, without parsing the others."""
    lines = lexicon_to_text(lexicon).split("\n")[:-1]
    lines = [line for line in lines if line.partition("\t")[0] not in changed]
    lines += lexicon_to_text(changed).split("\n")[:-1]
    lines.sort(key=lambda line: line[: line.find("\t") + 1])
    return "".join(line + "\n" for line in lines)
