"""The one seam between acoustics and search: a float32 matrix of log-likelihoods."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

from numpy.typing import NDArray

from wfst_asr.core.arrays import Doubles, Floats, Indices, Ints

Scorer = Callable[[Floats], Floats]
"""Maps (T, D) features to the (T, K) log-likelihoods of the K pdfs that it was made for."""

StreamScorer = Callable[[Floats, bool], Floats]
"""Takes an utterance's next features and whether they are its last; returns the rows now known."""

Statistics = dict[str, Doubles]
"""Sums over frames. Those of two sets of frames add, name by name, to those of both."""

_FAMILIES = {
    "diagonal": "diagonal.DiagonalGmm",
    "full": "full.FullGmm",
    "semi-continuous": "codebooks.SemiContinuous",
    "discrete": "codebooks.Discrete",
    "network": "network.Network",
    "ctc": "ctc.Ctc",
}


class Occupancy(NamedTuple):
    """How much of each frame belongs to each pdf, as N sparse entries."""

    frame: Ints
    pdf: Ints
    weight: Floats


class Emissions(Protocol):
    """A family of densities. Each is a dataclass of arrays, and is saved field by field."""

    family: ClassVar[str]

    @property
    def num_pdfs(self) -> int: ...

    @property
    def dimension(self) -> int: ...

    def scorer(self, pdfs: Indices) -> Scorer:
        """Return a thread-safe function that scores these pdfs alone."""


@runtime_checkable
class Contextual(Protocol):
    """Emissions that look at neighbouring frames, and give one row for every `step` frames."""

    @property
    def step(self) -> int: ...

    def streams(self, pdfs: Indices) -> Callable[[], StreamScorer]:
        """Return a function that opens a scorer for one utterance."""


@runtime_checkable
class Trainable(Emissions, Protocol):
    """Emissions that expectation-maximisation can fit."""

    def accumulate(self, features: Floats, occupancy: Occupancy) -> Statistics:
        """Return statistics, among them `loglike` and the (K,) `frames` of each pdf."""

    def reestimated(self, statistics: Statistics, *, variance_floor: float = ...) -> Self:
        """Return the densities that best fit the statistics."""


def emissions_from_arrays(family: str, arrays: dict[str, NDArray[Any]]) -> Emissions:
    """Rebuild saved emissions, importing only the family that is needed."""
    module, name = _FAMILIES[family].split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)(**arrays)
