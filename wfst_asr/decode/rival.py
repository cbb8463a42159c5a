"""The rival: the best that any words can do, against which recognised words are verified.

It is a loop of the commonest English words, weighted by frequency. A model that knows too few of
them has a loop of its phones.
"""

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wfst_asr.compiler.cache import cached_graph
from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Bools, Floats, Ints
from wfst_asr.core.container import checksum
from wfst_asr.core.language import is_english
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, Position, label_of, phone_of, unstressed
from wfst_asr.core.resources import bundled
from wfst_asr.decode.acoustics import Acoustics, Scored
from wfst_asr.decode.pool import SearchPool
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning

Reference = NDArray[Any]
"""(T,) rows of REFERENCE: what each frame's own log-likelihood is compared with."""

REFERENCE = np.dtype(
    [(name, np.float32) for name in ("speech", "silence", "rival", "best")] + [("phone", np.int32)]
)
"""The log-likelihoods of speech in general, of silence, of the rival's path and of the best pdf;
and the rival's phone, as in `sound_classes`."""

COMMON_WORDS = "en-us.words"
_FEWEST_WORDS = 1000
_SHARPER = 1.5  # than the model's acoustic scale, so that a rare word can still compete
_BEAM, _MAX_ACTIVE = 14.0, 300


def background_reference(background: Floats) -> Reference:
    """Return the reference of frames for which the only rival is silence."""
    reference = np.zeros(len(background), REFERENCE)
    reference["speech"], reference["silence"] = background.T
    reference["rival"], reference["best"] = background[:, 1], background.max(axis=1)
    return reference


@lru_cache(maxsize=8)
def sound_classes(names: tuple[str, ...]) -> Ints:
    """Return, for each phone, the first phone that differs from it in stress at most."""
    firsts: dict[str, int] = {}
    classes = [firsts.setdefault(unstressed(name), phone) for phone, name in enumerate(names)]
    return np.array(classes, np.int32)


class Rival:
    """It does not change, so threads may share it."""

    def __init__(self, model: Model) -> None:
        self._model, self._classes = model, sound_classes(model.phones.names)
        self._pruning = Pruning(_SHARPER * model.settings.acoustic_scale, _BEAM, _MAX_ACTIVE)
        self._searches = _searches_for(model)

    @cached_property
    def acoustics(self) -> Acoustics:
        """Scores every pdf, as a grammar's are scored."""
        every = np.arange(self._model.tree.num_pdfs, dtype=np.int32)
        return Acoustics(self._model, every, stride=self._model.settings.stride, any_silence=True)

    def reference(self, background: Floats, chosen: Bools, scored: Scored) -> Reference:
        """Search the chosen frames, for which `scored` has every pdf. The rest are a pause."""
        reference, (scores, rows, *_) = background_reference(background), scored
        with self._searches.borrowed(self._pruning) as search:
            search.advance(scores.take(search.graph.pdfs, axis=1), rows)
            path = search.best_path(finished=False)
        if path is not None and path.frames[-1] == len(rows) > 0:
            begins = np.flatnonzero(path.mark)
            lengths = np.diff(path.frames[begins], append=len(rows))
            phones = np.repeat(self._classes[phone_of(path.mark[begins])], lengths)
            reference["phone"][chosen] = phones
            reference["rival"][chosen] = scores[rows, path.frame_pdfs()]
            reference["best"][chosen] = scores.max(axis=1)[rows]
        return reference


_LOOPS: dict[str, SearchPool] = {}
_KEPT_LOOPS = 4


def _searches_for(model: Model) -> SearchPool:
    """Return searches of the model's loop, which is compiled once for all models like it."""
    arrays = {str(n): topology.transitions for n, topology in enumerate(model.topologies)}
    settings = model.settings.transition_scale, model.settings.silence_probability
    identity = repr((model.tying_id, model.language, model.spelled, model.rules, settings))
    key = checksum(identity, arrays | {"lexicon": model.packed_lexicon})
    if (searches := _LOOPS.get(key)) is None:
        words = bundled("lexicons") / COMMON_WORDS
        searches = SearchPool(cached_graph([words], ["rival", key], lambda: _compile(model)).graph)
        if len(_LOOPS) >= _KEPT_LOOPS:
            _LOOPS.clear()
        _LOOPS[key] = searches
    return searches


def common_words() -> dict[str, float]:
    """Return the commonest English words, with how often each occurs in a million."""
    lines = (bundled("lexicons") / COMMON_WORDS).read_text(encoding="utf-8").splitlines()
    return {word: float(count) for word, count in map(str.split, lines)}


def _compile(model: Model) -> CompiledGraph:
    from wfst_asr.compiler.hclg import compile_graph
    from wfst_asr.compiler.lg import compile_lg
    from wfst_asr.compiler.sources import pronouncer_for, rules_for

    counts = common_words() if is_english(model.language) else {}
    known = [word for word in counts if model.spelled or word in model.lexicon]
    lexicon = pronouncer_for(model).pronounce(known).lexicon
    words = ("", *lexicon)
    if len(lexicon) < _FEWEST_WORDS:
        return CompiledGraph(compile_graph(_phone_loop(model), model), words, model.tying_id)
    total = sum(counts[word] for word in lexicon)
    arcs = [(0, 0, n, n, math.log(total / counts[word])) for n, word in enumerate(lexicon, 1)]
    lg = compile_lg(
        ArrayFst.of(arcs, {0: 0.0}), words, lexicon, model.phones,
        silence_probability=model.settings.silence_probability,
        rules=rules_for(model, None) if model.spelled else (),
    )  # fmt: skip
    return CompiledGraph(compile_graph(lg, model), words, model.tying_id)


def _phone_loop(model: Model) -> ArrayFst:
    """Of a vowel's stresses, only the primary one has a place, to keep the contexts few."""
    names = model.phones.names
    labels = [label_of(SILENCE, Position.BETWEEN)] + [
        label_of(phone, Position.INSIDE)
        for phone, name in enumerate(names)
        if phone > ANY_SPEECH and (name[-1] not in "02" or f"{unstressed(name)}1" not in names)
    ]
    return ArrayFst.of([(0, 0, label, 0, math.log(len(labels))) for label in labels], {0: 0.0})
