"""Kaldi's feature options and transforms, as a frontend."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.core.arrays import Doubles, within
from wfst_asr.core.errors import SourceError, suggest
from wfst_asr.core.files import read_text
from wfst_asr.features.filterbank import WINDOWS, Filterbank
from wfst_asr.features.frontend import Frontend, cosine_basis, delta_transform
from wfst_asr.interop.tokens import kaldi_file

Options = dict[str, Any]

_MFCC: Options = {
    "sample-frequency": 16000.0, "frame-length": 25.0, "frame-shift": 10.0, "dither": 1.0,
    "preemphasis-coefficient": 0.97, "window-type": "povey", "num-mel-bins": 23, "low-freq": 20.0,
    "high-freq": 0.0, "num-ceps": 13, "use-energy": True, "cepstral-lifter": 22.0,
}  # fmt: skip
_FIXED: Options = {
    "remove-dc-offset": True, "round-to-power-of-two": True, "raw-energy": True,
    "htk-compat": False, "subtract-mean": False, "vtln-warp": 1.0, "blackman-coeff": 0.42,
}  # fmt: skip
# These move frames by a few milliseconds, or concern only how files are read.
_HARMLESS: Options = {
    "snip-edges": True, "allow-downsample": False, "allow-upsample": False, "energy-floor": 0.0,
    "channel": -1, "min-duration": 0.0, "vtln-low": 100.0, "vtln-high": -500.0,
    "max-feature-vectors": -1, "output-format": "kaldi", "debug-mel": False,
}  # fmt: skip
_TRUTH = {"": True, "true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_DITHER_FLOOR = 0.1  # of the dither's mean power, below which it seldom lets a band fall
_MAX_CONTEXT = 50


def read_options(path: Path | None, defaults: Options) -> Options:
    """Return the defaults, overridden by a file of `--name=value` options."""
    options = dict(defaults)
    for number, line in enumerate(read_text(path).split("\n") if path else (), 1):
        for field in re.sub(r"\s*=\s*", "=", line.partition("#")[0].lower()).split():
            name, _, text = field.removeprefix("--").partition("=")
            if (name := name.replace("_", "-")) not in defaults:
                remedy = suggest(f"--{name}", (f"--{known}" for known in defaults), "remove it")
                raise SourceError(path or "", number, f"{field[:60]} is not understood", remedy)
            kind = type(defaults[name])
            try:
                options[name] = _TRUTH[text] if kind is bool else kind(text.strip("\"'"))
                if kind in (int, float) and not abs(options[name]) < 1e6:
                    raise ValueError
            except (KeyError, ValueError):
                problem, example = f"--{name} cannot be {text[:60]!r}", str(defaults[name]).lower()
                raise SourceError(
                    path or "", number, problem, f"write --{name}={example}"
                ) from None
    return options


def read_frontend(
    conf: Path, cmvn: Path | None, splice: Path | None, deltas: Path | None, matrix: Path | None
) -> Frontend:
    """Return the frontend of mfcc.conf, cmvn_opts, splice_opts, delta_opts and final.mat.

    As in Kaldi's scripts, a matrix means splicing, and its absence means deltas.
    """
    filterbank, basis = _mfcc(conf)
    cepstra = basis.shape[1]
    if matrix is not None:
        transform = _spliced(matrix, splice, cepstra)
    else:
        order, window = read_options(deltas, {"delta-order": 2, "delta-window": 2}).values()
        if not (order >= 0 and window > 0 and order * window <= _MAX_CONTEXT):
            raise SourceError(deltas or "", None, "the deltas are out of range", "use 2 and 2")
        transform = delta_transform(cepstra, order, window)
    means, variances = read_options(cmvn, {"norm-means": True, "norm-vars": False}).values()
    kind = "mean-variance" if variances else "mean" if means else "none"
    matrices = np.zeros(len(basis)), basis, transform
    usual, basis32, transform32 = (part.astype(np.float32) for part in matrices)
    return Frontend(filterbank, usual, basis32, transform32, kind)


def _mfcc(conf: Path) -> tuple[Filterbank, Doubles]:
    options = read_options(conf, _MFCC | _FIXED | _HARMLESS)
    for name, value in _FIXED.items():
        if options[name] != value:
            problem = f"--{name}={str(options[name]).lower()} is not supported"
            raise SourceError(conf, None, problem, "import a model that was trained without it")
    rate, high, cepstra = options["sample-frequency"], options["high-freq"], options["num-ceps"]
    length, shift = (int(rate * options[name] / 1000) for name in ("frame-length", "frame-shift"))
    try:
        bank = Filterbank(
            int(rate), length, shift,
            bands=options["num-mel-bins"], low=options["low-freq"],
            high=high if high > 0 else rate / 2 + high,
            preemphasis=options["preemphasis-coefficient"], window=options["window-type"],
            energy=options["use-energy"], least_noise=_DITHER_FLOOR * options["dither"] ** 2,
        )  # fmt: skip
        if not 0 < cepstra <= bank.bands:
            raise ValueError("there must be no more cepstra than bands")
    except ValueError as error:
        remedy = f"check its numbers, and that the window is one of {', '.join(WINDOWS)}"
        raise SourceError(conf, None, str(error), remedy) from None
    basis = cosine_basis(bank.bands, cepstra)
    if (lifter := options["cepstral-lifter"]) >= 1:
        basis *= 1 + lifter / 2 * np.sin(np.pi * np.arange(cepstra) / lifter)
    if bank.energy:
        basis[:, 0] = 0
        basis = np.vstack([basis, np.eye(cepstra)[0]])
    return bank, basis


def _spliced(path: Path, splice: Path | None, cepstra: int) -> Doubles:
    left, right = read_options(splice, {"left-context": 4, "right-context": 4}).values()
    with kaldi_file(path, "matrix") as tokens:
        matrix = tokens.matrix()
        if not within(matrix, -1e5, 1e5):
            raise ValueError("its values are out of range")
    width, context = (left + 1 + right) * cepstra, max(left, right)
    if min(left, right) < 0 or context > _MAX_CONTEXT or matrix.shape[1] - width not in (0, 1):
        problem = (
            f"it takes {matrix.shape[1]} values, but {left} + 1 + {right} frames"
            f" of {cepstra} cepstra make {width}"
        )
        remedy = "give the splice_opts and mfcc.conf of its training; pitch is not supported"
        raise SourceError(path, None, problem, remedy)
    margins = (0, 0), ((context - left) * cepstra, (context - right) * cepstra)
    return np.column_stack([np.pad(matrix[:, :width], margins), matrix[:, width:].sum(axis=1)])
