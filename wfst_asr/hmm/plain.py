"""Textbook Markov chains and hidden Markov models over named states and symbols."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.core.arrays import Doubles, Indices, frozen
from wfst_asr.core.errors import AsrError
from wfst_asr.hmm import trellis

Names = Sequence[Hashable]


@dataclass(frozen=True, eq=False, init=False)
class MarkovChain:
    """A process whose next state depends on the present one alone.

    Attributes:
        states: N distinct names.
        start: (N,) probability of starting in each state.
        transitions: (N, N) probability of going from the row's state to the column's.
    """

    states: tuple[Any, ...]
    start: Doubles
    transitions: Doubles

    def __init__(self, states: Names, start: ArrayLike, transitions: ArrayLike) -> None:
        size = len(states)
        object.__setattr__(self, "states", _distinct(states, "states"))
        object.__setattr__(self, "start", _distributions(start, (size,), "start"))
        moves = _distributions(transitions, (size, size), "transitions")
        object.__setattr__(self, "transitions", moves)

    @classmethod
    def from_paths(cls, paths: Iterable[Names]) -> "MarkovChain":
        """Return the chain that makes these paths most likely. A state never left stays put."""
        paths = _not_empty(paths)
        states = tuple(dict.fromkeys(state for path in paths for state in path))
        start, moves = np.zeros(len(states)), np.zeros((len(states), len(states)))
        for path in paths:
            visited = _indices(path, states, "state")
            start[visited[0]] += 1
            np.add.at(moves, (visited[:-1], visited[1:]), 1)
        return cls(states, start / start.sum(), _normalised(moves, np.eye(len(states))))

    def loglike(self, path: Names) -> float:
        """Return the natural log of the probability of starting with this path."""
        visited = _indices(path, self.states, "state")
        steps = self.transitions[visited[:-1], visited[1:]]
        return float(_log(self.start[visited[:1]]).sum() + _log(steps).sum())

    def probability(self, path: Names) -> float:
        """Return the probability of starting with this path."""
        return math.exp(self.loglike(path))

    def stationary(self) -> dict[Any, float]:
        """Return the share of time spent in each state in the long run.

        Raises AsrError if that depends on where the chain starts.
        """
        size = len(self.states)
        balance = np.vstack([self.transitions.T - np.eye(size), np.ones(size)])
        shares, _, rank, _ = np.linalg.lstsq(balance, np.eye(size + 1)[-1], rcond=1e-13)
        if rank < size:
            problem = "the chain has several closed groups of states, so no single long run"
            raise AsrError(problem, "add a transition between them, or study each group alone")
        return dict(zip(self.states, shares.clip(0, 1).tolist(), strict=True))

    def sample(self, length: int, rng: np.random.Generator) -> list[Any]:
        """Draw a path of `length` states."""
        path, choices, rows = [], _cumulative(self.start), _cumulative(self.transitions)
        for draw in rng.random(length).tolist():
            state = bisect_right(choices, draw)
            path.append(self.states[state])
            choices = rows[state]
        return path


@dataclass(frozen=True, eq=False, init=False)
class HiddenMarkovModel:
    """A Markov chain that is seen only through the symbol that it emits at each step.

    Attributes:
        chain: The hidden process, of N states.
        symbols: M distinct names of what can be observed.
        emissions: (N, M) probability of each symbol in each state.
    """

    chain: MarkovChain
    symbols: tuple[Any, ...]
    emissions: Doubles

    def __init__(self, chain: MarkovChain, symbols: Names, emissions: ArrayLike) -> None:
        shape = len(chain.states), len(symbols)
        object.__setattr__(self, "chain", chain)
        object.__setattr__(self, "symbols", _distinct(symbols, "symbols"))
        object.__setattr__(self, "emissions", _distributions(emissions, shape, "emissions"))

    def forward(self, observed: Names) -> Doubles:
        """Return (T, N): the log probability of the symbols so far, ending in each state."""
        return trellis.forward(*self._trellis(self._encode(observed)))

    def loglike(self, observed: Names) -> float:
        """Return the natural log of the probability of these symbols, over all paths."""
        return float(np.logaddexp.reduce(self.forward(observed)[-1]))

    def probability(self, observed: Names) -> float:
        """Return the probability of these symbols. It rounds to 0 for long sequences."""
        return math.exp(self.loglike(observed))

    def viterbi(self, observed: Names) -> tuple[list[Any], float]:
        """Return the most probable path, and the log probability of it with the symbols."""
        path, loglike = trellis.viterbi(*self._trellis(self._encode(observed)))
        _require_possible(loglike)
        return [self.chain.states[state] for state in path.tolist()], loglike

    def posteriors(self, observed: Names) -> Doubles:
        """Return (T, N): the probability of each state at each step, given all the symbols."""
        loglike, posteriors, _ = trellis.expectations(*self._trellis(self._encode(observed)))
        _require_possible(loglike)
        return posteriors

    def sample(self, length: int, rng: np.random.Generator) -> tuple[list[Any], list[Any]]:
        """Draw a path of `length` states, and the symbols that it emits."""
        path = self.chain.sample(length, rng)
        rows = dict(zip(self.chain.states, _cumulative(self.emissions), strict=True))
        draws = zip(path, rng.random(length).tolist(), strict=True)
        return path, [self.symbols[bisect_right(rows[state], draw)] for state, draw in draws]

    def baum_welch(
        self, sequences: Iterable[Names], *, iterations: int = 100, tolerance: float = 1e-4
    ) -> tuple["HiddenMarkovModel", list[float]]:
        """Return a model re-estimated from this one, and the loglike before each iteration.

        It stops early once an iteration gains less than `tolerance`. A probability of zero
        stays zero, and a state that no path visits keeps its probabilities.
        """
        encoded = [self._encode(sequence) for sequence in _not_empty(sequences)]
        model, history = self, list[float]()
        for _ in range(iterations):
            model, loglike = model._reestimate(encoded)
            history.append(loglike)
            if len(history) > 1 and loglike - history[-2] < tolerance:
                break
        return model, history

    def _reestimate(self, sequences: list[Indices]) -> tuple["HiddenMarkovModel", float]:
        chain, total = self.chain, 0.0
        start, moves, emitted = map(np.zeros_like, (chain.start, chain.transitions, self.emissions))
        for symbols in sequences:
            loglike, posteriors, counts = trellis.expectations(*self._trellis(symbols))
            _require_possible(loglike)
            total += loglike
            start += posteriors[0]
            moves += counts
            np.add.at(emitted.T, symbols, posteriors)
        chain = replace(chain, start=start / start.sum(),
                        transitions=_normalised(moves, chain.transitions))  # fmt: skip
        return HiddenMarkovModel(chain, self.symbols, _normalised(emitted, self.emissions)), total

    def _encode(self, observed: Names) -> Indices:
        if len(observed) == 0:
            raise AsrError("there is nothing observed", "give at least one symbol")
        return _indices(observed, self.symbols, "symbol")

    def _trellis(self, symbols: Indices) -> tuple[Doubles, Doubles, Doubles]:
        return _log(self.chain.start), _log(self.chain.transitions), _log(self.emissions.T)[symbols]


def _distinct(names: Names, what: str) -> tuple[Any, ...]:
    if not 0 < len(set(names)) == len(names):
        raise AsrError(f"the {what} must be one or more distinct names", "list each once")
    return tuple(names)


def _distributions(values: ArrayLike, shape: tuple[int, ...], what: str) -> Doubles:
    remedy = f"give numbers from 0 to 1 in the shape {shape}, each row summing to 1"
    try:
        table = np.array(values, np.float64)
    except (ValueError, TypeError) as error:
        raise AsrError(f"{what} is not a table of numbers", remedy) from error
    if table.shape != shape:
        raise AsrError(f"{what} has the shape {table.shape}", remedy)
    sums = table.sum(axis=-1, keepdims=True)
    if not ((table >= 0).all() and (abs(sums - 1) < 1e-6).all()):
        raise AsrError(f"{what} has a negative entry, or a row that does not sum to 1", remedy)
    return frozen(table / sums, np.float64)


def _indices(items: Names, known: tuple[Any, ...], what: str) -> Indices:
    index = {name: place for place, name in enumerate(known)}
    try:
        return np.fromiter(map(index.__getitem__, items), np.intp, len(items))
    except KeyError as error:
        remedy = f"use only {', '.join(map(repr, known[:20]))}{', ...' * (len(known) > 20)}"
        raise AsrError(f"{error.args[0]!r} is not a {what} of this model", remedy) from None


def _not_empty(sequences: Iterable[Names]) -> list[Names]:
    if kept := [sequence for sequence in sequences if len(sequence)]:
        return kept
    raise AsrError("there is nothing to learn from", "give a list of one or more sequences")


def _require_possible(loglike: float) -> None:
    if loglike == -math.inf:
        problem = "the model cannot produce this sequence"
        raise AsrError(problem, "raise the probabilities of zero that rule it out")


def _normalised(counts: Doubles, otherwise: Doubles) -> Doubles:
    sums = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, sums, out=otherwise.copy(), where=sums > 0)


def _cumulative(table: Doubles) -> list[Any]:
    sums = table.cumsum(axis=-1)
    return (sums / sums[..., -1:]).tolist()  # ending at exactly 1, so that every draw lands


def _log(values: Doubles) -> Doubles:
    with np.errstate(divide="ignore"):
        return np.log(values)
