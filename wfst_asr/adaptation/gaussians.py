"""What every estimate here asks of a model: Gaussians with diagonal covariance."""

from wfst_asr.core.errors import AsrError
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.model.model import Model


def gaussians_of(model: Model) -> DiagonalGmm:
    """Return the model's emissions, or say that their family cannot be transformed."""
    if not isinstance(model.emissions, DiagonalGmm):
        problem = f"this needs diagonal Gaussians, and the model is {model.emissions.family}"
        raise AsrError(problem, "use a Gaussian model such as en-us, or run this stage earlier")
    return model.emissions
