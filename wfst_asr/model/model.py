"""An acoustic model, and its file."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wfst_asr.audio.read import AudioSource, read_audio
from wfst_asr.core import container
from wfst_asr.core.arrays import Floats, Ints, freeze_fields
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import serial_blas
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, PhoneSet, Position, label_of
from wfst_asr.emissions.base import Emissions, emissions_from_arrays
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.frontend import Frontend
from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import CENTRE, SLOT, Tree
from wfst_asr.lexicon.entries import Lexicon
from wfst_asr.model.settings import Settings
from wfst_asr.pretrained.head import Head


@dataclass(frozen=True, eq=False)
class Model:
    """Everything needed to score speech and to build graphs for it.

    Attributes:
        topologies: One for each phone.
        packed_lexicon: From `pack_lexicon`; a warm start never unpacks it.
        spelled: Whether the phones are letters, so that any word is its own pronunciation.
        rules: Text of the context rules that the model was trained with, and always applies.
        speaker_adapted: Densities for features that a speaker's own transform has been applied to.
        head: Scores the same pdfs from a pretrained encoder, for a second pass.
        guesser: The `G2P.parts` of a model that was trained on its lexicon, to guess other words.
        provenance: How the model was made, and the credit due for its data.
        foreign_labels: (N, 4) what each input label means in graphs from the toolkit that trained
            an imported model: a pdf, a phone label, an HMM state, and the next state or -1.
    """

    frontend: Frontend
    phones: PhoneSet
    topologies: tuple[Topology, ...]
    tree: Tree
    emissions: Emissions
    packed_lexicon: NDArray[np.uint8]
    language: str = "en"
    spelled: bool = False
    rules: str = ""
    speaker_adapted: Emissions | None = None
    head: Head | None = None
    guesser: tuple[dict[str, Any], container.Arrays] | None = None
    settings: Settings = field(default_factory=Settings)
    provenance: dict[str, Any] = field(default_factory=dict)
    foreign_labels: Ints = field(default_factory=lambda: np.zeros((0, 4), np.int32))

    def __post_init__(self) -> None:
        freeze_fields(self, foreign_labels=np.int32)
        if self.foreign_labels.shape[1:] != (4,):
            raise ValueError("foreign labels need four columns")
        slots = max(topology.num_slots for topology in self.topologies)
        labels, tree_slots = self.tree.roots.shape
        if len(self.topologies) != len(self.phones) or labels != self.phones.num_labels:
            raise ValueError("the topologies and the tree must cover each phone")
        for emissions in filter(None, (self.emissions, self.speaker_adapted)):
            if emissions.num_pdfs != self.tree.num_pdfs or tree_slots < slots:
                raise ValueError("the tree does not fit the emissions or the topologies")
            if emissions.dimension != self.frontend.dimension:
                raise ValueError("the emissions do not fit the frontend")
        if self.head and self.head.network.num_pdfs != self.tree.num_pdfs:
            raise ValueError("the head does not fit the tree")
        if not (isinstance(self.language, str) and isinstance(self.rules, str)):
            raise ValueError("the language and the rules must be text")

    def __getstate__(self) -> dict[str, Any]:
        """Send a worker the packed lexicon alone. Few tasks need it unpacked."""
        return {name: value for name, value in vars(self).items() if name != "lexicon"}

    def with_settings(self, **changes: Any) -> "Model":
        """Return this model with other decoding defaults."""
        return replace(self, settings=replace(self.settings, **changes))

    @cached_property
    def lexicon(self) -> Lexicon:
        from wfst_asr.lexicon.stored import lexicon_from_text

        return lexicon_from_text(container.unpack_text(self.packed_lexicon))

    def pdfs_of_phone(self, phone: int) -> Ints:
        """Return the pdf of each slot of a phone that stands alone."""
        contexts = np.zeros((self.topologies[phone].num_slots, 4), np.int32)
        position = Position.BETWEEN if phone == SILENCE else Position.SINGLE
        contexts[:, CENTRE], contexts[:, SLOT] = label_of(phone, position), range(len(contexts))
        return self.tree.lookup(contexts)

    @cached_property
    def slots(self) -> Ints:
        """(phones, states) the slot of each HMM state, padded with -1."""
        table = np.full((len(self.phones), max(map(len, self.topologies))), -1, np.int32)
        for row, topology in zip(table, self.topologies, strict=True):
            row[: len(topology)] = topology.slots
        return table

    @cached_property
    def garbage_pdf(self) -> int:
        """The density of speech in general."""
        return int(self.pdfs_of_phone(ANY_SPEECH)[0])

    @cached_property
    def tying_id(self) -> str:
        """Equal for models whose pdfs mean the same, so that they can share graphs."""
        return container.checksum(json.dumps(self.phones.names), _arrays_of(self.tree, "tree"))

    def features(self, audio: AudioSource, sample_rate: int | None = None) -> Floats:
        """Return the (frames, dimension) features of a file, or of samples at `sample_rate`."""
        samples = read_audio(audio, self.frontend.sample_rate, sample_rate=sample_rate)
        return self.frontend.features(samples).values

    def scores(self, audio: AudioSource, sample_rate: int | None = None) -> Floats:
        """Return the first pass's (frames, pdfs) log-likelihoods, for `decode_scores`."""
        score = self.emissions.scorer(np.arange(self.tree.num_pdfs))
        with serial_blas():
            return score(self.features(audio, sample_rate))

    def save(self, path: PathArg) -> None:
        """Write the model to one file, whole or not at all."""
        arrays: dict[str, NDArray[Any]] = {"lexicon": self.packed_lexicon}
        if len(self.foreign_labels):
            arrays["foreign_labels"] = self.foreign_labels
        for name in "frontend", "tree", "emissions", "speaker_adapted":
            if (part := getattr(self, name)) is not None:
                arrays |= _arrays_of(part, name)
        head, guesser = self.head and self.head.parts(), self.guesser
        for name, parts in ("head", head), ("guesser", guesser):
            arrays |= {f"{name}.{key}": array for key, array in (parts[1] if parts else {}).items()}
        manifest = {
            "phones": self.phones.names,
            "topologies": [[t.slots, t.transitions.tolist()] for t in self.topologies],
            "frontend": _options_of(self.frontend)
            | {"filterbank": asdict(self.frontend.filterbank)},
            "emissions": self.emissions.family,
            "speaker_adapted": self.speaker_adapted and self.speaker_adapted.family,
            "head": head and head[0],
            "guesser": guesser and guesser[0],
            "settings": asdict(self.settings),
        }
        plain = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        container.save(path, "model", manifest | plain, arrays)

    @classmethod
    def load(cls, path: PathArg) -> "Model":
        """Read a model file; raise AsrError if it is damaged or is something else."""
        with container.load(path, "model") as file:
            manifest = file.manifest

            def arrays(part: str) -> dict[str, Any]:
                split = ((name.partition("."), array) for name, array in file.arrays.items())
                return {name: array for (owner, _, name), array in split if owner == part}

            def emissions(part: str) -> Any:
                return manifest[part] and emissions_from_arrays(manifest[part], arrays(part))

            options = manifest["frontend"]
            filterbank = Filterbank(**options.pop("filterbank"))
            head, guesser = manifest.get("head"), manifest.get("guesser")
            return cls(
                frontend=Frontend(filterbank, **arrays("frontend"), **options),
                phones=PhoneSet(tuple(manifest["phones"])),
                topologies=tuple(Topology(*entry) for entry in manifest["topologies"]),
                tree=Tree(**arrays("tree")),
                emissions=emissions("emissions"),
                speaker_adapted=emissions("speaker_adapted"),
                head=head and Head.of_parts(head, arrays("head")),
                guesser=guesser and (guesser, arrays("guesser")),
                packed_lexicon=file.arrays["lexicon"],
                foreign_labels=file.arrays.get("foreign_labels", np.zeros((0, 4), np.int32)),
                settings=Settings.from_saved(manifest["settings"]),
                **{name: manifest[name] for name in _PLAIN_FIELDS},
            )


_PLAIN_FIELDS = "language", "spelled", "rules", "provenance"


def pack_lexicon(lexicon: Lexicon) -> NDArray[np.uint8]:
    """Return a lexicon in the form that a model carries."""
    from wfst_asr.lexicon.stored import lexicon_to_text

    return container.pack_text(lexicon_to_text(lexicon))


def _arrays_of(part: Any, prefix: str) -> dict[str, NDArray[Any]]:
    values = {item.name: getattr(part, item.name) for item in fields(part)}
    return {f"{prefix}.{name}": v for name, v in values.items() if isinstance(v, np.ndarray)}


def _options_of(part: Any) -> dict[str, Any]:
    values = {item.name: getattr(part, item.name) for item in fields(part)}
    return {name: v for name, v in values.items() if isinstance(v, str | int | float)}
