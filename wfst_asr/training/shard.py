"""A part of the corpus on disk: the unit of parallel work, and what keeps memory bounded."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wfst_asr.adaptation.vtln import warped
from wfst_asr.core.arrays import Floats, Indices, offsets_of
from wfst_asr.core.container import Arrays, checksum
from wfst_asr.core.files import replacing, write_whole
from wfst_asr.features.frontend import Frontend, apply_affine, repeat_edges
from wfst_asr.features.normalise import CausalNormaliser, Norm, normalise


@dataclass(frozen=True)
class Clip:
    """One utterance of a shard.

    Attributes:
        causal: Whether it is normalised as a live stream would be.
    """

    id: str
    speaker: str
    text: str
    frames: int
    causal: bool = False


@dataclass(frozen=True)
class Shard:
    """A folder of clips and of arrays about them, as one step of a training run sees it.

    A step writes under its own number and reads what earlier steps wrote. So a step that is
    repeated, after a worker or the whole run was killed, sees exactly what it saw before.
    """

    folder: Path
    step: int

    def create(self, clips: list[Clip], powers: list[Floats]) -> None:
        """Store clips with their mel powers."""
        logs = np.log(np.concatenate(powers) + np.float32(1e-6)).astype(np.float16)
        self.write("audio", {"log_power": logs})
        write_whole(self.folder / "clips.json", json.dumps([asdict(clip) for clip in clips]))

    @cached_property
    def clips(self) -> list[Clip]:
        return [Clip(**entry) for entry in json.loads((self.folder / "clips.json").read_bytes())]

    @cached_property
    def spans(self) -> list[slice]:
        """The frames of each clip, within the shard's."""
        bounds = offsets_of([clip.frames for clip in self.clips]).tolist()
        return list(map(slice, bounds, bounds[1:]))

    @cached_property
    def speakers(self) -> Indices:
        """The number, within this shard, of each clip's speaker."""
        return np.unique([clip.speaker for clip in self.clips], return_inverse=True)[1]

    def write(self, name: str, arrays: Arrays) -> None:
        """Store arrays for later steps to `read`."""
        _save(self.folder / f"{name}.{self.step:06d}", arrays)

    def read(self, name: str) -> dict[str, NDArray[Any]]:
        """Return the arrays last written under this name, memory-mapped, if there are any."""
        version = self.version(name)
        return _load(self.folder / version) if version else {}

    def version(self, name: str) -> str:
        """Return a text that changes whenever `read(name)` does, and is empty if that is."""
        versions = (path.name for path in self.folder.glob(f"{name}.[0-9]*"))
        return max((v for v in versions if int(v[-6:]) < self.step), default="")

    def cached(self, name: str, key: str, compute: Callable[[], Arrays]) -> dict[str, NDArray[Any]]:
        """Return arrays that depend on `key` alone, keeping those of the latest key on disk."""
        path = self.folder / f"{name}-{checksum(key, {})}"
        if not (path / _COMPLETE).exists():
            arrays = dict(compute())
            for stale in self.folder.glob(f"{name}-*"):
                shutil.rmtree(stale, ignore_errors=True)
            _save(path, arrays)
            return arrays
        return _load(path)

    def powers(self, speaker: int | None = None) -> Iterator[Floats]:
        """Yield the (T, bands) mel power of each clip, or of each of one speaker's."""
        clips = (
            range(len(self.clips)) if speaker is None else np.flatnonzero(self.speakers == speaker)
        )
        return (np.exp(self._log_power[self.spans[clip]].astype(np.float32)) for clip in clips)

    @cached_property
    def _log_power(self) -> NDArray[Any]:
        return self.read("audio")["log_power"]

    def cepstra(self, frontend: Frontend) -> Floats:
        """Return all frames' normalised cepstra, before splicing."""

        def compute() -> Arrays:
            return {"values": np.concatenate(list(self._heard([frontend] * len(self.clips))))}

        return self.cached("cepstra", _identity(frontend, "usual", "basis"), compute)["values"]

    def plain_features(self, frontend: Frontend) -> Floats:
        """Return all frames' features as a speaker-independent model hears them."""

        def compute() -> Arrays:
            cepstra = self.cepstra(frontend)
            return self._projected(frontend, (cepstra[span] for span in self.spans))

        return self.cached("features", _identity(frontend), compute)["values"]

    def warped_features(self, frontend: Frontend) -> Floats:
        """Return all frames' features through each speaker's channel, and warp if they have one."""
        warps = self.read("warps").get("by_speaker")
        distorted = self.folder.name.startswith("copy")  # so each clip has a channel of its own
        if warps is None and distorted:
            return self.plain_features(frontend)

        def compute() -> Arrays:
            own = [
                frontend if distorted else frontend.for_powers(self.powers(speaker))
                for speaker in range(self.speakers.max() + 1)
            ]
            own = own if warps is None else list(map(warped, own, warps))
            return self._projected(frontend, self._heard([own[n] for n in self.speakers]))

        return self.cached("warped", _identity(frontend) + self.version("warps"), compute)["values"]

    def features(self, frontend: Frontend) -> Floats:
        """Return all frames' features: adapted while transforms are in force, or else plain."""
        transforms = self.read("transforms").get("by_speaker")
        if transforms is None:
            return self.plain_features(frontend)

        def compute() -> Arrays:
            values = np.array(self.warped_features(frontend))
            for span, speaker in zip(self.spans, self.speakers, strict=True):
                values[span] = apply_affine(transforms[speaker], values[span])
            return {"values": values}

        key = _identity(frontend) + self.version("transforms")
        return self.cached("adapted", key, compute)["values"]

    def _heard(self, frontends: list[Frontend]) -> Iterator[Floats]:
        for frontend, power, clip in zip(frontends, self.powers(), self.clips, strict=True):
            yield frontend.cepstra(power, causal=clip.causal).values

    def _projected(self, frontend: Frontend, cepstra: Iterator[Floats]) -> Arrays:
        values = np.empty((self.spans[-1].stop, frontend.dimension), np.float32)
        for span, part in zip(self.spans, cepstra, strict=True):
            values[span] = frontend.project(repeat_edges(part, *[frontend.context] * 2))
        return {"values": values}


def _identity(frontend: Frontend, *parts: str) -> str:
    matrices = {name: getattr(frontend, name) for name in parts or ("usual", "basis", "transform")}
    return checksum(repr((frontend.normalisation, frontend.depth, frontend.denoise)), matrices)


def normalised(power: Floats, norm: Norm, causal: bool) -> Floats:
    """Return a clip's normalised log powers, as a file or as a live stream would give them."""
    if causal:
        return CausalNormaliser(norm).feed(power, last=True).values
    return normalise(power, norm).values


_COMPLETE = "complete"


def _save(folder: Path, arrays: Arrays) -> None:
    for name, array in arrays.items():
        with replacing(folder / f"{name}.npy", durable=False) as draft:
            np.save(draft, array, allow_pickle=False)
    with replacing(folder / _COMPLETE, durable=False) as draft:
        draft.touch()


def _load(folder: Path) -> dict[str, NDArray[Any]]:
    files = folder.glob("[!.]*.npy")
    return {path.stem: np.asarray(np.load(path, "r", allow_pickle=False)) for path in files}
