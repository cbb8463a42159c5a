"""Stretching the frequency axis of mel spectra, as a shorter or longer vocal tract would."""

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.features.filterbank import Filterbank, to_mel


def warp_matrix(bank: Filterbank, factor: float) -> Floats:
    """Return the (bands, bands) matrix by which `spectra @ matrix` moves f to `factor * f`."""
    bands = np.arange(bank.bands)
    origin = np.interp(to_mel(bank.centres / factor), to_mel(bank.centres), bands)
    return np.maximum(0, 1 - np.abs(bands[:, None] - origin)).astype(np.float32)
