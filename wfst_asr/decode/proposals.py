"""The words that Whisper's decoder proposes for what a second pass encoded."""

import re

from wfst_asr.core.phones import SILENCE
from wfst_asr.core.words import fold
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.second_pass import Window
from wfst_asr.pretrained.generate import generate

_LEAST_SPEECH = 0.12  # seconds
_LONGEST_KNOWN = 100  # characters
_LOOPED = re.compile(r"(.{1,8})\1{7}")  # a loop within one word


def proposed_words(hypothesis: Hypothesis, window: Window, known: str = "") -> list[str]:
    """Return written words, punctuation attached. Whisper is not asked about silence or noise.

    `known` is what the speech begins with, so that Whisper cannot run that into what follows.
    """
    decoder = hypothesis.decoder
    spoken = hypothesis.reference["phone"][window.first : window.end] != SILENCE
    if decoder.has_rival and spoken.sum() < _LEAST_SPEECH * decoder.model.frontend.frame_rate:
        return []
    if (second := decoder.second_pass) is None or not second.writer.knows(decoder.language):
        return []
    writer, output = second.writer, window.output
    if writer.encoder_id != second.whisper.encoder_id:
        output = writer.encoder([window.samples])[0].output
    written = f" {known[:1].upper()}{known[1:]}".rstrip() if len(known) <= _LONGEST_KNOWN else ""
    (text,) = generate(writer, [output], decoder.language, writer.tokens_of(written))
    words = [*written.split(), *writer.tokenizer.decode(text.tokens).split()]
    return words if text.ended else [w for w in without_loop(words) if not _LOOPED.search(w)]


def without_loop(words: list[str]) -> list[str]:
    """Return a text that ends by repeating itself, up to the end of the first time round."""
    whole = words[:-1]  # the last word may have been cut off
    for period in range(1, len(whole) // 2 + 1):
        start = len(whole) - period
        while start > 0 and whole[start - 1] == whole[start - 1 + period]:
            start -= 1
        if len(whole) - start >= max(2 * period, 6):
            return whole[: start + period]
    return words


def bare(word: str) -> str:
    """Return a written word folded, without the punctuation around it."""
    marks = "".join({letter for letter in word if not letter.isalnum()})
    return fold(word.strip(marks))
