"""A CTC network as a model: its letters are the phones, and CTC's rules are their HMMs.

- A letter is any number of blanks, and then that letter for one frame or more.
- A repeated letter needs a blank first. It is a phone of its own, such as +l, put there by a rule.
- A pause of one frame or more, of blanks and word separators, comes before and after each word.
  It takes all the blanks there, so that a word begins and ends on a letter.
"""

import unicodedata
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import (
    ANY_SPEECH,
    ANY_SPEECH_NAME,
    SILENCE,
    SILENCE_NAME,
    PhoneSet,
    Position,
    phone_of,
    position_of,
)
from wfst_asr.core.words import fold
from wfst_asr.emissions.ctc import BLANK, FIRST_LETTER, GAP, GARBAGE, Ctc
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.pretrained import Network, PretrainedFrontend
from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import Tree
from wfst_asr.model.model import Model, pack_lexicon
from wfst_asr.model.settings import Settings

MAX_LETTERS = 500
SETTINGS = Settings(
    acoustic_scale=0.5,
    transition_scale=0.0,  # CTC has no transition probabilities
    beam=15.0,
    max_active=3000,
    grammar_beam=25.0,
    silence_probability=1 - 2**-53,  # as near to certain as a setting may be
    stride=1,
)

_PAUSE = [[1, 0], [1, 1]]
_LETTER = [[1, 1, 0], [1, 1, 0], [0, 1, 1]]
_REPEATED_LETTER = [[1, 0, 0], [1, 1, 0], [0, 1, 1]]
_ANY_WORDS = [[1, 0, 1, 0], [1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1]]  # garbage, gap, garbage


class CtcModel(Model):
    """A model whose weights stay in their checkpoint."""

    def save(self, path: PathArg) -> NoReturn:
        raise AsrError(
            f"{path} was not written: a pretrained CTC model cannot be saved as a model file",
            "keep giving its name or folder with -m, and any settings as options: --threshold",
        )


def ctc_model(
    network: Network,
    tokens: Sequence[str],
    blank: int,
    framing: Filterbank,
    *,
    language: str | None = None,
    provenance: dict[str, Any] | None = None,
) -> Model:
    """Return the model of a network that gives the log posterior of each token in each frame.

    Without a `language`, the English alphabet means English and any other an unknown language.
    Raises AsrError unless the tokens are single letters, apart from markers and punctuation.
    """
    written = ["" if index == blank else fold(token) for index, token in enumerate(tokens)]
    letters = sorted(set(filter(_is_letter, written)))
    pieces = sum(len(token) > 1 and token.strip("▁#").isalpha() for token in written)
    if not pieces < len(letters) <= MAX_LETTERS:
        raise AsrError(
            f"its tokens are {len(letters)} letters and {pieces} longer pieces",
            f"use a checkpoint that writes single letters, at most {MAX_LETTERS} different ones",
        )
    numbers = {letter: pdf for pdf, letter in enumerate(letters, FIRST_LETTER)}
    pdfs = np.array([numbers.get(token, GAP) for token in written], np.int32)
    pdfs[blank] = BLANK
    phones = PhoneSet((SILENCE_NAME, ANY_SPEECH_NAME, *letters, *(f"+{c}" for c in letters)))
    plain, repeated = _topology((0, 1), _LETTER), _topology((0, 1), _REPEATED_LETTER)
    special = _topology((0,), _PAUSE), _topology((0, 1, 0), _ANY_WORDS)
    return CtcModel(
        PretrainedFrontend.of(network, len(tokens), framing),
        phones,
        (*special, *[plain] * len(letters), *[repeated] * len(letters)),
        _tree(phones, len(letters)),
        Ctc(pdfs),
        pack_lexicon({}),
        language=language or ("en" if "".join(letters).isascii() else "und"),
        spelled=True,
        rules="".join(f'"{c}" -> "+{c}" / "{c}" _\n' for c in letters),
        settings=SETTINGS,
        provenance=provenance or {},
    )


def _is_letter(token: str) -> bool:
    return token == "'" or (len(token) == 1 and unicodedata.category(token)[0] in "LM")


def _topology(slots: tuple[int, ...], allowed: list[list[int]]) -> Topology:
    return Topology(slots, np.divide(allowed, np.sum(allowed, axis=1, keepdims=True)))


def _tree(phones: PhoneSet, num_letters: int) -> Tree:
    labels = np.arange(phones.num_labels).clip(min=1)
    phone = phone_of(labels)
    own = FIRST_LETTER + (phone - ANY_SPEECH - 1) % num_letters
    opens_word = np.isin(position_of(labels), (Position.BEGIN, Position.SINGLE))
    table = np.column_stack([np.where(opens_word, own, BLANK), own])
    table[phone == SILENCE], table[phone == ANY_SPEECH] = GAP, (GARBAGE, GAP)
    return Tree.context_independent(table)
