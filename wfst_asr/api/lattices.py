"""A recording's word lattice: getting it, rescoring it and saving it."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.read import AudioSource
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, write_whole
from wfst_asr.core.openfst import machine_to_bytes, symbols_to_text
from wfst_asr.core.parallel import serial_blas
from wfst_asr.decode.dictation import lattice_of
from wfst_asr.fst.draw import draw
from wfst_asr.lattice.rescore import rescored
from wfst_asr.lattice.slf import to_slf
from wfst_asr.lattice.words import WordLattice
from wfst_asr.lm.arpa import as_ngram
from wfst_asr.lm.ngram import NGram

Format = Literal["slf", "fst", "svg", "png", "pdf", "dot"]
FORMATS: tuple[str, ...] = get_args(Format)
PICTURED_ARCS = 150
"""A picture shows the best paths of a lattice that has more arcs than this."""


def word_lattice(
    recognizer: Recognizer,
    audio: AudioSource,
    sample_rate: int | None = None,
    *,
    span: tuple[float, float] | None = None,
) -> WordLattice:
    """Return the sentences within the recogniser's `lattice_beam` of the best, for any audio."""
    require_lattices(recognizer)
    with serial_blas():
        pieces = recognizer.hear(audio, sample_rate, span=span)
        return WordLattice.joined(list(map(lattice_of, pieces)))


def require_lattices(recognizer: Recognizer) -> None:
    """Raise AsrError if a recogniser keeps only the best path."""
    _ = recognizer.graph  # free text has none
    if recognizer.decoder.pruning.lattice_beam is None:
        raise AsrError("a lattice beam of 0 keeps no lattice", "give a wider one, such as 6")


class Rescorer:
    """Exchanges the n-gram that a graph was built from, `old`, for `new`. Threads may share it.

    Each is an ARPA file or an `NGram`.
    """

    def __init__(self, old: PathArg | NGram, new: PathArg | NGram) -> None:
        self.old, self.new = as_ngram(old), as_ngram(new)

    def __call__(self, lattice: WordLattice) -> WordLattice:
        return rescored(lattice, self.old, self.new)


def save_lattice(lattice: WordLattice, path: PathArg) -> None:
    """Write a lattice in the format that the extension names, one of FORMATS.

    An OpenFst file gets its symbol table beside it, with the extension .syms.
    """
    path, symbols = Path(path), dict(enumerate(lattice.words))
    if (kind := path.suffix.lower()[1:]) not in FORMATS:
        remedy = f"end the name in one of: {', '.join(f'.{kind}' for kind in FORMATS)}"
        raise AsrError(f"cannot write a lattice to {path}", remedy)
    if kind == "slf":
        write_whole(path, to_slf(lattice, path.stem).encode(errors="backslashreplace"))
    elif kind == "fst":
        write_whole(path.with_suffix(".syms"), symbols_to_text(symbols))
        write_whole(path, machine_to_bytes(lattice.to_machine()))
    else:
        _draw(lattice, path)


def _draw(shown: WordLattice, path: Path) -> None:
    """Mark each arc with its word, its times and its probability."""
    for beam in 6, 4, 3, 2, 1, 0.5, 0:
        if len(shown.source) > PICTURED_ARCS:
            shown = shown.pruned(beam)
    columns = shown.label, shown.seconds[shown.source], shown.seconds[shown.target]
    names = {
        arc: f"{shown.words[label] or 'ε'} {start:.2f}–{end:.2f} ({share:.1%})"
        for arc, (label, start, end, share) in enumerate(
            zip(*columns, shown.posteriors, strict=True), 1
        )
    }
    arcs = np.array(list(names))
    draw(replace(shown.to_machine(), ilabel=arcs, olabel=arcs, cost=0 * arcs), path, names, names)
