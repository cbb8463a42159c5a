"""The text that Whisper's decoder finds in an encoding, by greedy search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.pretrained.decoder import MAX_TOKENS
from wfst_asr.pretrained.encoder import ROW_RATE
from wfst_asr.pretrained.whisper import Whisper

_TOKENS_A_SECOND, _SPARE_TOKENS = 10, 8  # nobody speaks so fast, so more is a loop


class Generated(NamedTuple):
    """A text's tokens, and the log probability of each; `ended` is False if it was cut off."""

    tokens: list[int]
    log_probabilities: list[float]
    ended: bool


def generate(
    whisper: Whisper, outputs: Sequence[Floats], language: str, prefix: Sequence[int] = ()
) -> list[Generated]:
    """Return the likeliest token after each token, for several clips' `Encoding.output` in step.

    The texts go on, with a new word, from the tokens of `prefix`, and do not include them.
    """
    decoder, opening = whisper.decoder, [*whisper.opening(language), *prefix]
    limits = [
        min(_SPARE_TOKENS + len(each) * _TOKENS_A_SECOND // ROW_RATE, MAX_TOKENS - len(opening))
        for each in outputs
    ]
    found = [Generated([], [], False) for _ in outputs]
    contexts = {index: decoder.attending_to(each) for index, each in enumerate(outputs)}
    while contexts:
        latest = [found[index].tokens[-1:] or opening for index in contexts]
        hidden, grown = decoder.read(list(contexts.values()), latest)
        logits = np.array([each[-1] for each in hidden]) @ decoder.embeddings[: whisper.end + 1].T
        logits[:, whisper.suppressed] = -np.inf
        if prefix and latest[0] is opening:
            logits[:, np.append(whisper.continuations, True)] = -np.inf
        best = logits.argmax(axis=1)
        logits -= logits.max(axis=1, keepdims=True)
        logs = -np.log(np.exp(np.maximum(logits, -30, out=logits), out=logits).sum(axis=1))
        contexts = dict(zip(contexts, grown, strict=True))
        for index, token, log in zip(list(contexts), best.tolist(), logs.tolist(), strict=True):
            if token == whisper.end:
                found[index] = found[index]._replace(ended=True)
            else:
                found[index].tokens.append(token)
                found[index].log_probabilities.append(log)
            if token == whisper.end or len(found[index].tokens) >= limits[index]:
                del contexts[index]
    return found
