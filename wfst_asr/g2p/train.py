"""Training a G2P model from a lexicon, and measuring it on words kept aside."""

import logging
import zlib
from itertools import accumulate, pairwise

import numpy as np

from wfst_asr.core.arrays import Doubles
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import unstressed
from wfst_asr.g2p.align import WIDEST, align
from wfst_asr.g2p.model import G2P, MAX_GRAPHONES, Graphone, primary_stresses
from wfst_asr.lexicon.entries import Lexicon
from wfst_asr.lexicon.spoken import is_mark
from wfst_asr.lm.acceptor import to_machine
from wfst_asr.lm.estimate import kneser_ney
from wfst_asr.lm.ngram import BEGIN, END, MARKERS, NGram

ORDER, PRUNE = 8, 1.5e-7
_LONGEST = 50  # letters; beyond it the alignment's probabilities could underflow
_log = logging.getLogger(__name__)


def fit_g2p(lexicon: Lexicon, *, order: int = ORDER, prune: float = PRUNE) -> G2P:
    """Train a model of `order` graphones, pruned by relative entropy at the threshold `prune`."""
    spellings = _graphone_spellings(lexicon)
    graphones = tuple(sorted({graphone for spelling in spellings for graphone in spelling}))
    if len(graphones) > MAX_GRAPHONES:
        problem = f"the lexicon pairs letters with phones in more than {MAX_GRAPHONES} ways"
        raise AsrError(problem, "use a lexicon in an alphabetic script")
    labels = {graphone: label for label, graphone in enumerate(graphones, len(MARKERS))}
    stream = [n for row in spellings for n in (BEGIN, *map(labels.__getitem__, row[::-1]), END)]
    names = (*MARKERS, *map(str, graphones))
    ngram = kneser_ney(np.array(stream, np.int32), names, order=order, prune=prune)
    stresses = [primary_stresses(way.phones) for ways in lexicon.values() for way in ways]
    shares = np.bincount(stresses, minlength=3) + 1.0
    return _transducer(ngram, graphones, -np.log(shares / shares.max()))


def _graphone_spellings(lexicon: Lexicon) -> list[list[Graphone]]:
    entries = [
        (word, way.phones)
        for word, ways in lexicon.items()
        if len(word) <= _LONGEST and not is_mark(word)
        for way in ways
    ]
    widths = align([(word, tuple(map(unstressed, phones))) for word, phones in entries])
    shared: dict[Graphone, Graphone] = {}
    spellings = []
    for (word, phones), row in zip(entries, widths, strict=True):
        if row is not None:
            runs = (phones[low:high] for low, high in pairwise(accumulate(row, initial=0)))
            spellings.append([shared.setdefault(g, g) for g in zip(word, runs, strict=True)])
    if len(spellings) <= len(entries) / 2:
        problem = f"the lexicon is empty, or most words have more than {WIDEST} phones to a letter"
        raise AsrError(problem, "use a lexicon in an alphabetic script")
    if left_out := len(entries) - len(spellings):
        _log.info("Left out %d entries with more than %d phones to a letter.", left_out, WIDEST)
    return spellings


def _transducer(ngram: NGram, graphones: tuple[Graphone, ...], stress_cost: Doubles) -> G2P:
    machine = to_machine(ngram)
    said = machine.ilabel != 0
    shorter, backoff = np.zeros(machine.num_states, np.int32), np.zeros(machine.num_states)
    shorter[machine.source[~said]] = machine.target[~said]
    backoff[machine.source[~said]] = machine.cost[~said]
    final = machine.final
    for _ in range(ngram.order):
        final = np.where(np.isinf(final), backoff + final[shorter], final)
    return G2P(
        graphones,
        machine.start,
        num_arcs=np.bincount(machine.source[said], minlength=machine.num_states).astype(np.int32),
        shorter=shorter,
        backoff=backoff.astype(np.float32),
        final=final,
        label=machine.ilabel[said] - len(MARKERS),
        cost=machine.cost[said],
        target=machine.target[said],
        stress_cost=stress_cost.astype(np.float32),
    )


def held_out_tenth(lexicon: Lexicon) -> tuple[Lexicon, Lexicon]:
    """Split a lexicon, by a hash of each word, into about nine tenths and one tenth."""
    tenth = {word: ways for word, ways in lexicon.items() if zlib.crc32(word.encode()) % 10 == 0}
    return {word: ways for word, ways in lexicon.items() if word not in tenth}, tenth


def word_accuracy(model: G2P, lexicon: Lexicon, *, stress: bool = False) -> float:
    """Return the share of words whose guess is one of their pronunciations."""
    name = str if stress else unstressed
    right = sum(
        any([*map(name, guess)] == [*map(name, way.phones)] for way in ways)
        for guess, ways in zip(model.guess(list(lexicon)), lexicon.values(), strict=True)
    )
    return right / max(len(lexicon), 1)
