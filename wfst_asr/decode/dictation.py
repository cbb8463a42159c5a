"""The result of hearing free text, under an n-gram or a foreign graph."""

from collections.abc import Iterable

import numpy as np

from wfst_asr.core.result import Result, Word
from wfst_asr.decode.confidence import gather_evidence, probabilities
from wfst_asr.decode.decoder import Heard


def dictation_result(pieces: Iterable[Heard]) -> Result:
    """Return the words of a recording's consecutive pieces as one result."""
    words = []
    for heard in pieces:
        if heard.path is not None:
            evidence = gather_evidence(heard.segments, heard.background)
            fits, _ = probabilities(evidence, heard.decoder.model.settings.confidence)
            frames = heard.segments.word_frames().tolist()
            for text, (first, end), fit in zip(heard.spoken(), frames, fits.tolist(), strict=True):
                words.append(Word(text, heard.seconds(first), heard.seconds(end), round(fit, 4)))
    if not words:
        return Result("no_match", reason="no speech was heard", nearest="")
    confidence = round(float(np.mean([word.confidence for word in words])), 4)
    return Result("match", " ".join(word.text for word in words), confidence, words=words)
