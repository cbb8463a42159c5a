"""A training run: its shards, its workers, its record of passes, and its checkpoints."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import call
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import read_bytes, write_whole
from wfst_asr.core.parallel import in_order
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.emissions.base import Statistics
from wfst_asr.model.model import Model
from wfst_asr.training.shard import Shard

Value = TypeVar("Value")
Runner = Callable[[Sequence[Callable[[], Any]]], Iterator[Any]]
"""Performs tasks somewhere, and yields their results in order."""


@dataclass
class Record:
    """What a run has to tell.

    Attributes:
        passes: (stage, log-likelihood per frame) after each pass of estimation.
        skipped: Why each utterance that could not be used was left out, by id.
        fit: Log-likelihood per frame of each utterance's latest alignment, by id.
        guessed: Words whose pronunciations were guessed.
    """

    passes: list[tuple[str, float]] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    fit: dict[str, float] = field(default_factory=dict)
    guessed: list[str] = field(default_factory=list)


class Trainer:
    """Runs work over the shards in a folder. The result never depends on the number of jobs.

    Attributes:
        originals: Folders of the corpus's own shards, which have transcripts.
        copies: Folders of distorted copies, which keep the alignments that they were made with.
        utterances: The corpus, by id.
        stage: Name of the stage that is running.
        finished: The steps of the recipe that have run.
    """

    def __init__(self, folder: Path, *, jobs: int, seed: int, runner: Runner | None = None) -> None:
        self.folder, self.jobs, self.seed = folder, jobs, seed
        # Kernels and BLAS release the GIL, and threads share the model without copying it.
        self._runner = runner or partial(in_order, call, jobs=jobs)
        self.finished: list[dict[str, Any]] = []
        self.originals: list[str] = []
        self.copies: list[str] = []
        self.utterances: dict[str, Utterance] = {}
        self.record = Record()
        self.stage = ""
        self._step = 0

    def shards(self, *, copies: bool = True) -> list[Shard]:
        """Return the shards as the next step would see them."""
        names = self.originals + self.copies * copies
        return [Shard(self.folder / name, self._step + 1) for name in names]

    @property
    def frames(self) -> int:
        """How many frames the corpus has, not counting copies."""
        return sum(clip.frames for shard in self.shards(copies=False) for clip in shard.clips)

    def rng(self) -> np.random.Generator:
        """Return randomness that depends only on the seed and on how far the run has come."""
        self._step += 1
        return np.random.default_rng([self.seed, self._step])

    def run(self, work: Callable[..., Value], calls: Sequence[tuple[Any, ...]]) -> Iterator[Value]:
        """Take one step: yield `work(shard, *rest)` for each (shard folder name, *rest)."""
        self._step += 1
        return self._runner(
            [partial(work, Shard(self.folder / name, self._step), *rest) for name, *rest in calls]
        )

    def map(self, work: Callable[..., Value], *args: Any, copies: bool = True) -> list[Value]:
        """Return `work(shard, *args)` for each shard."""
        names = self.originals + self.copies * copies
        return list(self.run(work, [(name, *args) for name in names]))

    def total(self, work: Callable[..., Statistics], *args: Any, copies: bool = True) -> Statistics:
        """Return the sum over shards of `work(shard, *args)`."""
        names = self.originals + self.copies * copies
        total: Statistics = {}
        for statistics in self.run(work, [(name, *args) for name in names]):
            for name, value in statistics.items():
                if name in total:
                    total[name] += value
                else:
                    total[name] = np.array(value, np.float64)
        return total

    def checkpoint(self, model: Model, stages_done: int) -> None:
        """Save what `resume` needs, and delete what no later step can read."""
        model.save(self.folder / f"checkpoint-{stages_done}.model")
        state = {"stages": stages_done, "step": self._step, "record": vars(self.record)}
        state |= {"originals": self.originals, "copies": self.copies, "finished": self.finished}
        write_whole(self.folder / "checkpoint.json", json.dumps(state))
        (self.folder / f"checkpoint-{stages_done - 1}.model").unlink(missing_ok=True)
        for shard in self.shards():
            for path in sorted(shard.folder.glob("[!.]*.[0-9]*")):
                if path.name != shard.version(path.stem):
                    shutil.rmtree(path)

    def resume(self) -> tuple[Model, int] | None:
        """Return the last checkpoint's model and its number of finished stages, if there is one."""
        path = self.folder / "checkpoint.json"
        if not path.exists():
            return None
        try:
            state = json.loads(read_bytes(path))
            self._step, self.record = int(state["step"]), Record(**state["record"])
            self.originals, self.copies = state["originals"], state["copies"]
            self.finished, done = state["finished"], int(state["stages"])
        except (ValueError, LookupError, TypeError) as error:
            remedy = "delete its folder to start again"
            raise SourceError(path, None, "the checkpoint is damaged", remedy) from error
        for shard in (*self.folder.glob("shard-[0-9]*"), *self.folder.glob("copy-[0-9]*")):
            versions = shard.glob("[!.]*." + "[0-9]" * 6)
            if unfinished := [path for path in versions if int(path.name[-6:]) > self._step]:
                # Caches go first: they know a version by its number, which will be used again.
                for path in (*shard.glob("[!.]*-*"), *unfinished):
                    shutil.rmtree(path)
        return Model.load(self.folder / f"checkpoint-{done}.model"), done
