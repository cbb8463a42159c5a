"""Free text from a CTC model, which needs no graph: the likeliest token of each frame."""

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.core.phones import ANY_SPEECH
from wfst_asr.core.result import Word
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.emissions.ctc import FIRST_LETTER, GAP, Ctc


class LetterWriter:
    """Each word is as sure as all its letters together."""

    def __init__(self, ctc: Ctc) -> None:
        self._pdf_of_token = ctc.pdf_of_token

    def words(self, hypothesis: Hypothesis) -> list[Word]:
        raise TypeError("a CTC model's letters come from its samples, and not from a search")

    def write(self, decoder: Decoder, samples: Floats, start: float) -> list[Word]:
        frontend, letters = decoder.model.frontend, decoder.model.phones.names[ANY_SPEECH + 1 :]
        logs = frontend.features(samples).values
        pdfs, chances = self._pdf_of_token[logs.argmax(axis=1)], np.exp(logs.max(axis=1))
        fresh, words = np.diff(pdfs, prepend=-1) != 0, []
        for frames in np.split(np.arange(len(pdfs)), np.flatnonzero(pdfs == GAP)):
            if len(frames := frames[pdfs[frames] >= FIRST_LETTER]):
                opening = frames[fresh[frames]]
                text = "".join(letters[pdf - FIRST_LETTER] for pdf in pdfs[opening])
                times = (
                    start + frontend.seconds(int(frame)) for frame in (frames[0], frames[-1] + 1)
                )
                first, end = (round(time, 3) for time in times)
                words.append(Word(text, first, end, round(float(chances[opening].prod()), 4)))
        return words
