"""The posteriors of a CTC network as emissions."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wfst_asr.core.arrays import Floats, Indices, Ints, freeze_fields, within
from wfst_asr.emissions.base import Scorer

BLANK, GAP, GARBAGE, FIRST_LETTER = range(4)
"""The pdfs: the blank; the blank or any token that is no letter; garbage; and then the letters."""

# The garbage pdf is a frame's likeliest letter, or the gap, at these costs. It needs the gap
# because most frames of speech are blanks, which must not cancel the evidence of its letters.
_LETTER_COST, _GAP_COST = 2.0, 0.5
_LEAST = np.float32(-60)


@dataclass(frozen=True, eq=False)
class Ctc:
    """Scores features that are the log posteriors of V tokens.

    Attributes:
        pdf_of_token: (V,) BLANK for the blank, a letter's pdf for each token that writes that
            letter, and GAP for the rest, of which the word separator is the one that matters.
    """

    family: ClassVar[str] = "ctc"
    pdf_of_token: Ints

    def __post_init__(self) -> None:
        freeze_fields(self, pdf_of_token=np.int32)
        pdfs = self.pdf_of_token
        if not (pdfs.ndim == 1 and within(pdfs, 0, len(pdfs) + FIRST_LETTER)):
            raise ValueError("each token needs one pdf")
        needed = {BLANK, FIRST_LETTER, *range(FIRST_LETTER, self.num_pdfs)}
        if set(pdfs.tolist()) - {GAP} != needed:
            raise ValueError("the blank and each letter need a token")

    @property
    def num_pdfs(self) -> int:
        return int(self.pdf_of_token.max(initial=0)) + 1

    @property
    def dimension(self) -> int:
        return len(self.pdf_of_token)

    def scorer(self, pdfs: Indices) -> Scorer:
        members = self.pdf_of_token[:, None] == np.arange(self.num_pdfs)
        members[:, GAP] |= members[:, BLANK]
        pooling = members.astype(np.float32)

        def score(features: Floats) -> Floats:
            chances = np.exp(np.maximum(features, _LEAST)) @ pooling
            letter = chances[:, FIRST_LETTER:].max(axis=1) * np.exp(-_LETTER_COST)
            chances[:, GARBAGE] = np.maximum(letter, chances[:, GAP] * np.exp(-_GAP_COST))
            return np.log(chances.take(pdfs, axis=1))

        return score
