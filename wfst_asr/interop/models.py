"""Finding a model by its path, its bundled name or its name on Hugging Face."""

import os
import re
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from wfst_asr.core import container
from wfst_asr.core.errors import AsrError, SourceError, suggest
from wfst_asr.core.files import PathArg
from wfst_asr.core.foreign import refuse_foreign
from wfst_asr.core.resources import bundled
from wfst_asr.model.model import Model
from wfst_asr.pretrained.head import Head

DEFAULT_MODEL = "en-us"
ModelArg = Model | PathArg

_HUB_PREFIX = "hf:"
_HUB_NAME = r"(?a)(\w[\w.-]*)/\w[\w.-]*"
_FILE_SUFFIXES = ".model", ".mdl", ".graph", ".safetensors", ".bin", ".json"


def load_model(model: ModelArg = DEFAULT_MODEL) -> Model:
    """Return the model in a file, a bundled one, or a pretrained CTC model by folder or hub name.

    A string names a model on Hugging Face if it begins with `hf:`, or if it reads `owner/name`,
    there is no local `owner`, and it does not end like a file's name. A `Path` is always local.
    """
    if isinstance(model, Model):
        return model
    if os.path.isfile(model):  # noqa: PTH113 (Path raises on a long name)
        refuse_foreign(model)
        return Model.load(model)
    names = sorted(path.stem for path in bundled("models").glob("*.model"))
    if str(model) in names:
        return _bundled_model(str(model))
    if os.path.isdir(model):  # noqa: PTH112
        return _folder_model(Path(model))
    if isinstance(model, str) and _is_hub_name(model):
        return _hub_model(model.removeprefix(_HUB_PREFIX))
    remedy = f"give a model file, hf:OWNER/NAME for a CTC model, or one of {', '.join(names)}"
    raise AsrError(f"there is no model {model}", suggest(str(model), names, remedy))


def _is_hub_name(name: str) -> bool:
    if name.startswith(_HUB_PREFIX):
        return True
    parts = re.fullmatch(_HUB_NAME, name)
    return bool(parts and not os.path.lexists(parts[1]) and not name.endswith(_FILE_SUFFIXES))


@cache
def _bundled_model(name: str) -> Model:
    """A bundled head has a file of its own, so that either can be remade without the other."""
    path = bundled("models") / f"{name}.model"
    model = Model.load(path)
    if not path.with_suffix(".head").exists():
        return model
    with container.load(path.with_suffix(".head"), "head") as file:
        return replace(model, head=Head.of_parts(file.manifest, file.arrays))


def _folder_model(folder: Path) -> Model:
    from wfst_asr.interop.checkpoint import load_checkpoint

    if not os.path.isfile(folder / "config.json"):  # noqa: PTH113
        refuse_foreign(folder)
        problem = "this folder has no config.json, so it is not a pretrained CTC model"
        remedy = "give a model file; `import` makes one from a Kaldi folder"
        raise SourceError(folder, None, problem, remedy)
    return load_checkpoint(folder, str(folder))


@lru_cache(maxsize=1)  # each holds hundreds of megabytes
def _hub_model(name: str) -> Model:
    from wfst_asr.interop.checkpoint import fetch_checkpoint, load_checkpoint

    return load_checkpoint(fetch_checkpoint(name), name)
