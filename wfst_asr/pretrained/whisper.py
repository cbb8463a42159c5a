"""A Whisper checkpoint, checked and mapped into memory."""

import hashlib
import json
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from wfst_asr.core import container
from wfst_asr.core.arrays import Bools, Floats
from wfst_asr.core.errors import AsrError, SourceError, suggest
from wfst_asr.core.files import PathArg, read_text, reading
from wfst_asr.core.language import primary_language
from wfst_asr.core.resources import cache_folder
from wfst_asr.pretrained import hub
from wfst_asr.pretrained.decoder import PADDING_ROWS, TextDecoder
from wfst_asr.pretrained.encoder import MAX_ROWS, ROW_RATE, SAMPLE_RATE, Encoder, log_mel, prepared
from wfst_asr.pretrained.layers import Weights


class DamagedCheckpoint(SourceError):
    """A checkpoint's files are not whole, or are not Whisper's."""


class Whisper:
    """It does not change, so threads may share it.

    Attributes:
        name: Its name on the hub, if it is known; otherwise its folder's.
        encoder_id: Equal for checkpoints with the same encoder, which can share a head.
        end: The token that ends a text. All lower ones are text.
    """

    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.folder = folder
        try:
            self._load(name)
        except (SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
            problem = f"this is not a Whisper checkpoint, or it is damaged ({error})"
            raise DamagedCheckpoint(folder, None, problem, "run `wfst-asr download`") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return load_whisper, (self.folder,)

    def _load(self, name: str | None) -> None:
        config, self._generation = (json.loads(read_text(self.folder / f)) for f in hub.FILES[:2])
        if config["model_type"] != "whisper":
            raise ValueError(f"its model_type is {config['model_type']!r}")
        mapped = container.map_arrays(self.folder / hub.WEIGHTS)[1]
        weights = Weights({key: np.asarray(array, np.float32) for key, array in mapped.items()})
        self.encoder = Encoder(weights.within("model.encoder"), config["encoder_layers"])
        biases = {key: v for key, v in mapped.items() if ".encoder." in key and v.ndim == 1}
        self.encoder_id = container.checksum("", biases)
        self.end = int(self._generation["eos_token_id"])
        size = (self.folder / hub.WEIGHTS).stat().st_size
        published = config.get("_name_or_path")  # a copy in a folder is checked as the original is
        name = name or (published if published in hub.PINS else None)
        pin = hub.PINS.get(name or "")
        self.name = name or self.folder.resolve().name
        padding = self._checked(pin.sha256 if pin and pin.size == size else None)
        self.decoder = TextDecoder(
            weights.within("model.decoder"), config["decoder_layers"], padding
        )

    def _checked(self, sha256: str | None) -> Floats:
        """Check the files, and return the decoder's padding. The cache keeps both outcomes."""
        with reading(self.folder):
            stats = [(self.folder / file).stat() for file in hub.FILES]
        stamp = repr([(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats])
        key = hashlib.sha256(str(self.folder.resolve()).encode(errors="replace")).hexdigest()[:16]
        with suppress(AsrError), container.load(cache_folder() / f"{key}.padding") as file:
            if file.manifest["stamp"] == stamp:
                return file.arrays["rows"]
        with reading(self.folder), (self.folder / hub.WEIGHTS).open("rb") as weights:
            if sha256 and hashlib.file_digest(weights, "sha256").hexdigest() != sha256:
                raise ValueError("its weights do not have their published checksum")
        if self.tokenizer.token_to_id("<|endoftext|>") != self.end:
            raise ValueError("its tokenizer belongs to another model")
        if not np.isfinite(rows := self._padding()).all():
            raise ValueError("its weights are not finite")
        with suppress(AsrError):
            container.save(
                cache_folder() / f"{key}.padding", "padding", {"stamp": stamp}, {"rows": rows}
            )
        return rows

    def _padding(self) -> Floats:
        """Pad one spoken word to 30 s. Padding after real speech works better than any other."""
        from wfst_asr.audio.read import read_audio

        word = prepared(read_audio(Path(__file__).with_name("padded.flac"), SAMPLE_RATE))
        samples = np.pad(word, (0, MAX_ROWS * SAMPLE_RATE // ROW_RATE - len(word)))
        return self.encoder.encode([log_mel(samples, self.encoder.bands)])[0].output[PADDING_ROWS]

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        try:
            return Tokenizer.from_str(read_text(self.folder / "tokenizer.json"))
        except Exception as error:  # the library raises nothing narrower
            raise ValueError(f"its tokenizer does not load: {error}") from error

    def tokens_of(self, text: str) -> list[int]:
        """Return a text's tokens. What looks like a special token in it is left out."""
        tokens = self.tokenizer.encode(text, add_special_tokens=False).ids
        return [token for token in tokens if token < self.end]

    @cached_property
    def suppressed(self) -> list[int]:
        """The tokens that no transcript of speech needs, such as brackets and musical notes."""
        return [token for token in self._generation.get("suppress_tokens", ()) if token < self.end]

    @cached_property
    def continuations(self) -> Bools:
        """Whether each token of text goes on with the word before it."""
        pieces = map(self.tokenizer.id_to_token, range(self.end))
        return np.array([piece[:1].isascii() for piece in pieces])  # a space is written as U+0120

    def no_speech(self, hidden: Floats) -> float:
        """Return the probability of no speech, from the decoder's state after its first token."""
        last = self._generation["no_timestamps_token_id"]  # the one for no speech comes before it
        logits = self.decoder.embeddings[self.end + 1 : last + 1] @ hidden
        return float(np.exp(logits[-2] - np.logaddexp.reduce(logits)))

    def knows(self, language: str) -> bool:
        """Tell whether it was trained on a language, given by a tag such as "de" or "pt-BR"."""
        return _language_token(language) in self._generation.get("lang_to_id", ["<|en|>"])

    def opening(self, language: str) -> list[int]:
        """Return the tokens before a transcript."""
        settings = self._generation
        if not self.knows(language):
            known = [token[2:-2] for token in settings.get("lang_to_id", ["<|en|>"])]
            remedy = suggest(language, known, f"give one of {', '.join(known)}")
            raise AsrError(f"{self.name} does not know the language {language!r}", remedy)
        tokens = [settings["decoder_start_token_id"]]
        if "lang_to_id" in settings:
            tokens.append(settings["lang_to_id"][_language_token(language)])
            tokens.append(settings["task_to_id"]["transcribe"])
        return [*tokens, settings["no_timestamps_token_id"]]


def _language_token(tag: str) -> str:
    return f"<|{primary_language(tag)}|>"


def load_whisper(source: PathArg = hub.DEFAULT_CHECKPOINT) -> Whisper:
    """Return the checkpoint in a folder, or the one of that name, which is fetched on first use."""
    name = hub.hub_name(source)
    return _from_hub(name) if name else _from_folder(Path(source).resolve())


_from_folder = lru_cache(maxsize=2)(Whisper)


@lru_cache(maxsize=2)
def _from_hub(name: str) -> Whisper:
    try:
        return Whisper(hub.folder_of(name), name)
    except DamagedCheckpoint:
        return Whisper(hub.folder_of(name, afresh=True), name)


def download(pretrained: PathArg = hub.DEFAULT_CHECKPOINT, *, to: PathArg | None = None) -> Path:
    """Fetch and check a checkpoint ahead of its first use, and return its folder.

    With `to`, it is also copied there, for `pretrained=` on a machine with no network.
    """
    folder = load_whisper(pretrained).folder
    return folder if to is None else hub.copy_checkpoint(folder, to)
