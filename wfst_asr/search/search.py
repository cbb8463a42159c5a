"""One resumable Viterbi beam search, for files, streams, alignment, lattices and training."""

from dataclasses import dataclass

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats, Indices, Ints, frozen, within
from wfst_asr.core.order import topological_order
from wfst_asr.lattice.states import StateLattice
from wfst_asr.search import kernel
from wfst_asr.search.graph import LARGE, Graph

_BLOCK_FRAMES = 512  # the kernel returns this often, so that Ctrl-C is noticed
_WIDEST_BEAM, _LARGEST = 1e30, 1e25
_FIRST_TOKENS, _FIRST_STEPS = 1024, (1 << 15, 1 << 19)  # steps for a small and for a large graph


@dataclass(frozen=True)
class Pruning:
    """What the search keeps. Beams are costs after acoustic scaling, as in Kaldi.

    Attributes:
        lattice_beam: Keep a lattice of the paths within this of the best; None keeps no lattice.
    """

    acoustic_scale: float = 0.1
    beam: float = 16.0
    max_active: int = 7000
    lattice_beam: float | None = None

    def __post_init__(self) -> None:
        positive = self.acoustic_scale, self.beam, self.max_active
        if not all(value > 0 for value in positive) or not (self.lattice_beam or 0) >= 0:
            raise ValueError("the acoustic scale, beams and max_active must be positive")


@dataclass(frozen=True, eq=False)
class Path:
    """One path as N steps, each an arc followed by the self-loops of the state that it enters.

    Attributes:
        frames: (N + 1,) step i consumes frames[i]:frames[i + 1], perhaps none.
        pdf, mark, word: (N,) of each step's arc; -1, 0 and 0 where it has none.
        loglike: (N,) unscaled, summed over the step's frames.
        cost: Graph cost plus scaled acoustic cost of the whole path.
        state: Where it ends.
        complete: Whether that state is final, in which case `cost` includes stopping there.
    """

    frames: Ints
    pdf: Ints
    mark: Ints
    word: Ints
    loglike: Doubles
    cost: float
    state: int
    complete: bool

    @property
    def words(self) -> Ints:
        """The word labels in order."""
        return self.word[self.word != 0]

    def frame_pdfs(self) -> Ints:
        """Return the pdf of each frame."""
        return np.repeat(self.pdf, np.diff(self.frames))


class Search:
    """The state of one utterance's search. `reset` reuses its memory for the next.

    Dead history is dropped whenever a buffer fills, so memory follows the beam and the length
    of the surviving paths. One instance serves one thread.
    """

    def __init__(self, graph: Graph, pruning: Pruning) -> None:
        self.graph = graph
        self._cursor = np.zeros(1, kernel.CURSOR)
        self._at = self._cursor[0]
        self._at["stamp"] = 1
        self._slots = np.zeros(graph.num_states, np.int32)
        self._histogram = np.zeros(kernel.BINS + 1, np.int32)
        self._tokens = np.zeros(0, kernel.TOKEN)
        self._make_room(_FIRST_TOKENS)
        size = _FIRST_STEPS[graph.num_states > LARGE]
        self._steps, self._links = np.empty(size, kernel.STEP), np.empty(4 * size, kernel.LINK)
        self.reset(pruning=pruning)

    def reset(self, start: int | None = None, *, pruning: Pruning | None = None) -> None:
        """Begin a new utterance, at the graph's start or in another state."""
        start = self.graph.start if start is None else start
        if not 0 <= start < self.graph.num_states:
            raise ValueError(f"the graph has no state {start}")
        if pruning is not None:
            self.pruning: Pruning = pruning
        at, pruning = self._at, self.pruning
        at["scale"], at["lattice_beam"] = pruning.acoustic_scale, pruning.lattice_beam or 0
        at["beam"] = at["width"] = min(pruning.beam, _WIDEST_BEAM)
        at["start"], at["max_active"] = start, min(pruning.max_active, 2**31)
        at["offset"] = at["frame"] = at["tokens"] = at["steps"] = at["links"] = at["nodes"] = 0
        self._run(np.zeros((1, 1), np.float32), np.zeros(1, np.float32), np.zeros(0, np.int32))

    @property
    def frame(self) -> int:
        """Frames consumed since `reset`."""
        return int(self._at["frame"])

    @property
    def nbytes(self) -> int:
        """The size of the buffers that grow with an utterance's history, and never shrink."""
        return self._steps.nbytes + self._links.nbytes

    def advance(self, scores: Floats, rows: Indices | None = None) -> None:
        """Consume frames of finite log-likelihoods, one column for each of `graph.pdfs`.

        Further columns are ignored. Frame t is scored by `scores[rows[t]]` if `rows` is given,
        so that neighbouring frames can share a row.
        """
        rows = np.arange(len(scores)) if rows is None else rows
        if scores.ndim != 2 or scores.shape[1] < len(self.graph.pdfs):
            raise ValueError(f"scores need {len(self.graph.pdfs)} columns")
        scores = frozen(scores if scores.shape[1] else np.zeros((len(scores), 1)), np.float32)
        peaks = scores.max(axis=1)
        if not (within(rows, 0, len(scores)) and within(peaks, -_LARGEST, _LARGEST)
                and scores.min(initial=0) > -_LARGEST):  # fmt: skip
            raise ValueError("rows must lie within the scores, and scores must be finite")
        if not self.graph.cheapest_first:
            peaks[:] = np.inf
        for begin in range(0, len(rows), _BLOCK_FRAMES):
            self._run(scores, peaks, rows[begin : begin + _BLOCK_FRAMES])

    def upcoming_columns(self, frames: int) -> Indices:
        """Return the columns that the next `frames` frames can need; no others need scoring."""
        if self._at["stamp"] > 2**30:
            self._clear_stamps()
        live = int(self._at["tokens"])
        queue = np.empty(live + 256 * frames, np.int32)
        queue[:live] = self._tokens["state"][:live]
        needed = np.zeros(len(self.graph.pdfs) + 1, bool)
        stamp = int(self._at["stamp"])
        self._at["stamp"] += 1
        graph = self.graph.states, self.graph.arcs
        if not kernel.flag_upcoming(*graph, frames, stamp, self._slots, queue, live, needed):
            needed[:] = True
        return np.flatnonzero(needed[:-1])

    def active(self) -> tuple[Ints, Floats]:
        """Return the states that hold a token, and each token's cost above the best."""
        tokens = self._tokens[: self._at["tokens"]]
        return tokens["state"].copy(), tokens["cost"].copy()

    def best_path(self, *, finished: bool = True, token: int | None = None) -> Path | None:
        """Return the best path so far, or None if every path has died.

        With `finished`, a path that ends in a final state beats any that does not. `token` asks
        instead for the path of one entry of `active()`.
        """
        if not self._at["tokens"]:
            return None
        costs = self._ending_costs(finished)
        chosen = self._tokens[int(costs.argmin()) if token is None else token]
        visited = np.empty(int(self._at["steps"]), np.int32)
        steps = self._steps[
            visited[: kernel.trace(self._steps, int(chosen["back"]), visited)][::-1]
        ]
        graph, arcs = self.graph, self.graph.arcs[steps["arc"]]
        frames = np.append(steps["frame"], np.int32(self.frame))
        cost = float(self._at["offset"] + chosen["cost"])
        pdf = graph.pdfs_of(arcs["column"])
        entered = graph.states[arcs["target"]]
        loops = np.diff(frames) - (pdf >= 0)
        pdf = np.where((pdf < 0) & (loops > 0), graph.pdfs_of(entered["loop_column"]), pdf)
        acoustic = (
            np.diff(steps["before"], append=cost) - arcs["cost"] - loops * entered["loop_cost"]
        )
        stopping = float(graph.final[chosen["state"]])
        complete = stopping < np.inf
        return Path(
            frames, pdf, arcs["mark"].astype(np.int32), graph.words_on(steps["arc"]),
            acoustic / -self.pruning.acoustic_scale, cost + (stopping if complete else 0.0),
            int(chosen["state"]), complete,
        )  # fmt: skip

    def lattice(self) -> StateLattice | None:
        """Return the paths within the lattice beam of `best_path()`, or None if there are none."""
        if self.pruning.lattice_beam is None:
            raise ValueError("this search was told to keep no lattice")
        if not self._at["tokens"]:
            return None
        costs = self._ending_costs(finished=True)
        slack = costs - costs.min()
        links, numbers, count = self._links_within_beam(slack)
        ends = np.flatnonzero((slack <= self.pruning.lattice_beam) & (slack < np.inf))
        source = np.append(links["source"], numbers[self._tokens["node"][ends]])
        target = np.append(links["target"], np.full(len(ends), count, np.int32))
        order = topological_order(count + 1, source, target)
        if order is None:
            raise RuntimeError("a lattice has a cycle, which a valid graph rules out")
        rank = np.empty_like(order)
        rank[order] = np.arange(count + 1)

        graph, taken = self.graph, np.flatnonzero(links["arc"] >= 0)
        looping = np.flatnonzero(links["arc"] < 0)
        arcs, loops = graph.arcs[links["arc"][taken]], graph.states[~links["arc"][looping]]
        pdf, mark, word = np.zeros((3, len(source)), np.int32)
        cost, loglike = np.zeros((2, len(source)), np.float32)
        pdf[taken], pdf[looping] = (
            graph.pdfs_of(arcs["column"]),
            graph.pdfs_of(loops["loop_column"]),
        )
        mark[taken], word[taken] = arcs["mark"], graph.words_on(links["arc"][taken])
        cost[taken], cost[looping] = arcs["cost"], loops["loop_cost"]
        pdf[len(links) :], cost[len(links) :] = -1, costs[ends] - self._tokens["cost"][ends]
        acoustic = np.where(pdf[: len(links)] < 0, 0, links["cost"] - cost[: len(links)])
        loglike[: len(links)] = acoustic / -self.pruning.acoustic_scale
        by_source = np.argsort(rank[source], kind="stable")
        columns: list[Indices] = [rank[source], rank[target], pdf, mark, word, cost, loglike]
        return StateLattice(count + 1, *(column[by_source] for column in columns))

    def _ending_costs(self, finished: bool) -> Floats:
        tokens = self._tokens[: self._at["tokens"]]
        stopped = tokens["cost"] + self.graph.final[tokens["state"]]
        return stopped if finished and stopped.min() < np.inf else tokens["cost"]

    def _run(self, scores: Floats, peaks: Floats, rows: Indices) -> None:
        scores, rows, first = frozen(scores, np.float32), frozen(rows, np.int32), self.frame
        while True:
            links = self._links[: 0 if self.pruning.lattice_beam is None else None]
            status = kernel.advance(
                self.graph.states, self.graph.arcs, scores, peaks, rows[self.frame - first :],
                self._cursor, self._slots, self._tokens, *self._scratch, self._histogram,
                self._steps, links,
            )  # fmt: skip
            if status == kernel.DONE:
                return
            if status == kernel.OUT_OF_TOKENS:
                self._make_room(2 * len(self._tokens))
            elif status == kernel.OUT_OF_STEPS:
                self._drop_dead_steps()
            elif status == kernel.OUT_OF_LINKS:
                self._drop_dead_links()
            else:
                self._clear_stamps()

    def _make_room(self, size: int) -> None:
        self._tokens = _grown(self._tokens, size)
        kinds = kernel.TOKEN, kernel.OFFER, kernel.WINNER, kernel.PENDING, np.dtype(np.int32)
        self._scratch = [np.empty(size, kind) for kind in kinds]

    def _clear_stamps(self) -> None:
        self._slots[:] = 0
        self._at["stamp"] = 1

    def _drop_dead_steps(self) -> None:
        back = self._tokens["back"][: self._at["tokens"]]
        traced = np.flatnonzero(back >= 0)
        numbers = np.zeros(int(self._at["steps"]), np.int32)
        numbers[back[traced]] = 1
        self._at["steps"] = kept = kernel.number_live_steps(self._steps, numbers)
        back[traced] = numbers[back[traced]]
        if 3 * kept > len(self._steps) or kept == len(numbers):
            self._steps = _grown(self._steps, 2 * len(self._steps))

    def _links_within_beam(self, token_slack: Floats) -> tuple[kernel.Rows, Ints, int]:
        """Return the useful links with their nodes renumbered, that numbering, and its size."""
        beam = min(self.pruning.lattice_beam or 0, _WIDEST_BEAM) + 1e-4
        links = self._links[: self._at["links"]]
        slack, keep = np.full(self._at["nodes"], np.inf, np.float32), np.zeros(len(links), bool)
        slack[self._tokens["node"][: len(token_slack)]] = token_slack
        kernel.spread_slack(links, slack, beam, keep)
        alive = np.flatnonzero(slack <= beam)
        numbers = np.empty(len(slack), np.int32)
        numbers[alive] = np.arange(len(alive))
        links = links.take(np.flatnonzero(keep))
        links["source"], links["target"] = numbers[links["source"]], numbers[links["target"]]
        return links, numbers, len(alive)

    def _drop_dead_links(self) -> None:
        live = int(self._at["tokens"])
        links, numbers, count = self._links_within_beam(np.zeros(live, np.float32))
        if 3 * len(links) > len(self._links) or len(links) == self._at["links"]:
            self._links = np.empty(2 * len(self._links), kernel.LINK)
        self._links[: len(links)] = links
        self._tokens["node"][:live] = numbers[self._tokens["node"][:live]]
        self._at["links"], self._at["nodes"] = len(links), count


def _grown(rows: kernel.Rows, size: int) -> kernel.Rows:
    larger = np.empty(size, rows.dtype)
    larger[: len(rows)] = rows
    return larger
