"""Fetching and opening a Hugging Face checkpoint of a CTC network, with no pickle and no code."""

import json
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError, SourceError, require_extra
from wfst_asr.core.files import read_text
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.pretrained import Network
from wfst_asr.interop.ctc import ctc_model
from wfst_asr.model.model import Model

_WEIGHTS, _SHARDS = "model.safetensors", "model.safetensors.index.json"
_FETCHED = ["README.md", "*.json", "model*.safetensors"]
_OFFLINE = {"local_files_only": True, "trust_remote_code": False}
_KINDS = "use a wav2vec 2.0, HuBERT or WavLM checkpoint that was fine-tuned with CTC on letters"
_log = logging.getLogger(__name__)


def fetch_checkpoint(name: str) -> Path:
    """Return the cached folder of a model on the hub, downloading it only if it is not there."""
    hub = require_extra("huggingface_hub", "ctc")
    with suppress(OSError, ValueError):
        folder = Path(hub.snapshot_download(name, allow_patterns=_FETCHED, local_files_only=True))
        if all((folder / file).is_file() for file in _weight_files(folder)):
            return folder
    _log.warning("There is no file or folder %s, so fetching it from Hugging Face", name)
    try:
        _require_ctc(Path(hub.hf_hub_download(name, "config.json")).parent, name)
        return Path(hub.snapshot_download(name, allow_patterns=_FETCHED))
    except AsrError:
        raise
    except Exception as error:  # the hub's errors have no common base
        raise AsrError(
            f"{name} is no file or folder, and Hugging Face did not supply it: {_brief(error)}",
            f"check the name and the connection; ./{name} would mean a local path alone",
        ) from error


def load_checkpoint(folder: Path, name: str) -> Model:
    """Return the model in a folder. All that can be checked without torch is checked first."""
    config = _require_ctc(folder, name)
    for file in _weight_files(folder):
        if not (file.endswith(".safetensors") and (folder / file).is_file()):
            remedy = (
                "convert the weights to safetensors; a pickle (.bin) can run code, so none is read"
            )
            raise SourceError(name, None, f"it has no safetensors file {file}", remedy)
    torch, transformers = require_extra("torch", "ctc"), require_extra("transformers", "ctc")
    try:
        with _quietly(transformers.utils.logging):
            extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(folder, **_OFFLINE)
            tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(folder, **_OFFLINE)
            module, report = transformers.AutoModelForCTC.from_pretrained(
                folder, use_safetensors=True, output_loading_info=True,
                attn_implementation="eager", **_OFFLINE,  # others may name kernels on the hub
            )  # fmt: skip
        if lacking := sorted(key for key in report["missing_keys"] if "masked_spec" not in key):
            raise AsrError(f"its weights lack {lacking[0]}", _KINDS)
        return ctc_model(
            _network(torch, extractor, module.float().eval()),
            tokenizer.convert_ids_to_tokens(list(range(module.config.vocab_size))),
            tokenizer.pad_token_id,  # the blank it decodes with; the config's may be a default
            _framing(config, extractor.sampling_rate),
            language=_language(folder),
            provenance={"checkpoint": name},
        )
    except AsrError as error:
        raise SourceError(name, None, error.problem, error.remedy) from error
    except Exception as error:  # transformers raises every kind for a damaged file
        remedy = "check that its weights, vocab.json and preprocessor_config.json are whole"
        raise SourceError(name, None, f"it did not load: {_brief(error)}", remedy) from error


def _require_ctc(folder: Path, name: str) -> dict[str, Any]:
    """Return the configuration, if it is that of a CTC network that reads samples."""
    config = _read_object(folder / "config.json")
    if "ForCTC" not in str(config.get("architectures")):
        raise SourceError(name, None, "this is not a CTC model", _KINDS)
    if not config.get("conv_stride") or config.get("add_adapter"):
        raise SourceError(name, None, "this kind of CTC model is not supported", _KINDS)
    if "transformers_weights" in config:
        problem = "its config.json names a weights file of its own"
        raise SourceError(name, None, problem, f"keep the weights in {_WEIGHTS}")
    return config


def _weight_files(folder: Path) -> list[str]:
    if (folder / _WEIGHTS).is_file() or not (folder / _SHARDS).is_file():
        return [_WEIGHTS]
    shards = _read_object(folder / _SHARDS).get("weight_map")
    return sorted(set(map(str, shards.values()))) if isinstance(shards, dict) else [_WEIGHTS]


def _read_object(path: Path) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(read_text(path)), dict):
            return content
    raise SourceError(path, None, "this is not a JSON object", "fetch or save the checkpoint again")


def _framing(config: dict[str, Any], rate: int) -> Filterbank:
    """Return frames as long as the convolutions reach, and as far apart as they step."""
    kernels, strides = config["conv_kernel"], config["conv_stride"]
    reach = 1 + sum((size - 1) * math.prod(strides[:layer]) for layer, size in enumerate(kernels))
    return Filterbank(rate, reach, math.prod(strides), high=0.475 * rate)


def _language(folder: Path) -> str | None:
    """Return the language on the model card: None if it gives none, "und" if it gives several."""
    if not (card := folder / "README.md").is_file():
        return None
    named = (require_extra("huggingface_hub", "ctc").metadata_load(card) or {}).get("language")
    if isinstance(named, list):
        named = named[0] if len(named) == 1 else "und"
    return None if named is None else str(named)


def _network(torch: Any, extractor: Any, module: Any) -> Network:
    turn = threading.Lock()  # torch spreads one clip over the cores, and one clip bounds the memory

    def log_posteriors(samples: Floats) -> Floats:
        inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        with turn, torch.inference_mode():
            return module(inputs.input_values).logits[0].log_softmax(dim=-1).numpy()

    return log_posteriors


@contextmanager
def _quietly(logs: Any) -> Iterator[None]:
    """Hold back the loading report and bar of transformers; what matters in them is checked."""
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()


def _brief(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
