"""The best that any sequence of phones can do, as a rival to words that were recognised.

It is a far stronger rival than speech in general, and costs several times a grammar's own search.
"""

import math
import threading
from functools import lru_cache

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Floats, Ints
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, Position, label_of, unstressed
from wfst_asr.decode.acoustics import QUIET_FRAMES, Acoustics
from wfst_asr.emissions.base import Contextual
from wfst_asr.features.frontend import Features
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning, Search

_REDUCED = "AH0", "ER0", "IH0", "IY0"  # the unstressed vowels that are worth a place of their own
_SHARPER = 2.5  # than the model's acoustic scale, so that the loop's own costs matter little
_BEAM, _MAX_ACTIVE = 8.0, 150
_MARGIN, _CONTEXT = 6, 30  # frames either side: for the search, and for a network to read


class FreePhones:
    """A loop of phones in context. It does not change, so threads may share it."""

    def __init__(self, model: Model) -> None:
        from wfst_asr.compiler.hclg import compile_graph

        names, settings = model.phones.names, model.settings
        labels = [label_of(SILENCE, Position.BETWEEN)] + [
            label_of(phone, Position.INSIDE)
            for phone, name in enumerate(names)
            if phone > ANY_SPEECH
            and (name[-1] not in "02" or name in _REDUCED or f"{unstressed(name)}1" not in names)
        ]
        loop = ArrayFst.of([(0, 0, label, 0, math.log(len(labels))) for label in labels], {0: 0.0})
        self._graph = compile_graph(loop, model)
        self._pruning = Pruning(_SHARPER * settings.acoustic_scale, _BEAM, _MAX_ACTIVE)
        # A stretch starts where a block of shared scores does, so it is scored as the whole was.
        self._context, self._period = _MARGIN, QUIET_FRAMES
        if isinstance(model.emissions, Contextual):
            self._context, self._period = _CONTEXT, model.emissions.step
        every = np.arange(model.tree.num_pdfs, dtype=np.int32)
        self._acoustics = Acoustics(model, every, stride=settings.stride, any_silence=True)
        self._local = threading.local()

    def margins(self, features: Features, begin: int, pdfs: Ints) -> Floats:
        """Return (2, len(pdfs)) by how much pdfs beat the loop, and speech in general.

        The pdfs are those of the frames from `begin` on.
        """
        first = max(0, begin - self._context) // self._period * self._period
        end = begin + len(pdfs)
        frames = slice(first, end + self._context)
        stretch = Features(features.values[frames], features.loud[frames])
        scores, rows, background = self._acoustics.open()(stretch, True)
        if not hasattr(self._local, "search"):
            self._local.search = Search(self._graph, self._pruning)
        search, lead = self._local.search, min(_MARGIN, begin - first)
        own = slice(begin - first, end - first)
        search.reset()
        search.advance(
            scores.take(self._graph.pdfs, 1), rows[own.start - lead : own.stop + _MARGIN]
        )
        path = search.best_path(finished=False)
        rival = path.frame_pdfs()[lead : lead + len(pdfs)] if path else pdfs
        return scores[rows[own], pdfs] - np.array([scores[rows[own], rival], background[own, 0]])


@lru_cache(maxsize=4)
def free_phones(model: Model) -> FreePhones:
    """Return the model's loop, which is compiled when it is first wanted."""
    return FreePhones(model)
