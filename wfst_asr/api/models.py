"""Finding a model by its path or its bundled name."""

from functools import cache
from pathlib import Path

from wfst_asr.core.errors import AsrError, suggest
from wfst_asr.core.files import PathArg
from wfst_asr.core.resources import bundled
from wfst_asr.model.model import Model

DEFAULT_MODEL = "en-us"
ModelArg = Model | PathArg


def load_model(model: ModelArg = DEFAULT_MODEL) -> Model:
    """Return the model in a file, or the bundled one of this name."""
    if isinstance(model, Model):
        return model
    if Path(model).is_file():
        return Model.load(model)
    names = sorted(path.stem for path in bundled("models").glob("*.model"))
    if str(model) in names:
        return _bundled_model(str(model))
    remedy = f"give a model file or a bundled name: {', '.join(names)}"
    raise AsrError(f"there is no model {model}", suggest(str(model), names, remedy))


@cache
def _bundled_model(name: str) -> Model:
    return Model.load(bundled("models") / f"{name}.model")
