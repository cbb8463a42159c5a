"""How often lexicons/flapping.rules changes the winning path through real sentences."""

import logging
import re
from collections.abc import Iterator

import wfst_asr as asr
from benchmarks.tasks import DATA
from wfst_asr.core.phones import phone_of, unstressed
from wfst_asr.lexicon.read import english_lexicon

_MOST_WORDS = 13


def can_flap(word: str) -> bool:
    """Tell whether a word's only pronunciation has T between a stressed and an unstressed vowel."""
    ways = english_lexicon().get(word, ())
    return len(ways) == 1 and bool(re.search(r"[12] (R )?T \w+0", " ".join(ways[0].phones)))


def winner(utterance: asr.Utterance, rules: str | None) -> tuple[float, list[tuple[str, str]]]:
    """Return the best path's cost, and each of its words that can flap with the phones chosen."""
    grammar = asr.grammar_from_phrases([utterance.text.lower()])
    recognizer = asr.Recognizer(grammar, rules=rules, beam=60, lattice_beam=0)
    [heard] = recognizer.hear(utterance.audio)
    parts, names = heard.segments, recognizer.model.phones.names
    return heard.path.cost, [
        (word, " ".join(unstressed(names[phone]) for phone in phone_of(parts.labels[first:end])))
        for word, first, end in zip(heard.spoken(), parts.first, parts.end, strict=True)
        if can_flap(word)
    ]


def comparisons() -> Iterator[tuple[float, list[tuple[str, str, str]]]]:
    """Yield each short sentence's fall in cost, and its words' phones before and after."""
    for utterance in asr.read_corpus(DATA / "librispeech" / "dev-clean-2"):
        words = utterance.text.lower().split()
        if len(words) <= _MOST_WORDS and any(map(can_flap, words)):
            plain = winner(utterance, None)
            ruled = winner(utterance, "flapping")
            yield plain[0] - ruled[0], [(*a, b[1]) for a, b in zip(plain[1], ruled[1], strict=True)]


def main() -> None:
    logging.disable(logging.WARNING)
    sentences = list(comparisons())
    words = [word for _, each in sentences for word in each]
    flapped = [word for word, plain, ruled in words if plain != ruled]
    print(f"{len(flapped)} of {len(words)} words in {len(sentences)} sentences win with the flap:")
    print(" ".join(flapped))


if __name__ == "__main__":
    main()
