"""Operations on pynini FSTs that return new ones, and do not fail in silence."""

from wfst_asr.core.errors import AsrError
from wfst_asr.fst.convert import Fst, require_pynini

DELTA = 1e-5
"""Costs closer than this count as equal. OpenFst's 1/1024 adds up over a sentence."""


def compose(left: Fst, right: Fst, *, stage: str) -> Fst:
    """Return the trimmed composition; raise AsrError, naming `stage`, if it has no path."""
    pynini = require_pynini()
    result = pynini.compose(left.copy().arcsort("olabel"), right.copy().arcsort("ilabel"))
    if result.num_states() == 0:
        raise AsrError(
            f"no sentence is left after composing {stage}",
            "check that the grammar has a sentence whose words all have pronunciations",
        )
    return result


def minimize_in_place(fst: Fst) -> Fst:
    """Merge states with identical futures, moving neither labels nor costs. Returns `fst`.

    Safe with negative costs and without determinism. Best paths are kept, sums may not be.
    """
    pynini = require_pynini()
    codes = pynini.EncodeMapper(fst.arc_type(), encode_labels=True, encode_weights=True)
    return fst.encode(codes).minimize(allow_nondet=True).decode(codes)


def determinize_within(acceptor: Fst, max_states: int) -> Fst | None:
    """Return an equivalent deterministic acceptor, or None if it needs `max_states` states.

    The acceptor must be trimmed and have no cycle of negative cost.
    """
    pynini = require_pynini()
    # OpenFst heeds the limit only for an FST that it already knows to be an acceptor.
    if acceptor.properties(pynini.ACCEPTOR, True) != pynini.ACCEPTOR:
        raise ValueError("only an acceptor can be determinised within a limit")
    result = pynini.determinize(acceptor, delta=DELTA, nstate=max_states)
    return result if result.num_states() < max_states else None  # else it was cut short
