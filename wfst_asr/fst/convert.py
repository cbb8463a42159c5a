"""Moving whole transducers between arrays and pynini, which is imported on first use."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.openfst import machine_from_bytes, machine_to_bytes

Fst: TypeAlias = Any
"""A `pynini.Fst` with standard arcs."""


def require_pynini() -> ModuleType:
    """Return the pynini module, or raise an AsrError that says how to get it."""
    try:
        return import_module("pynini")
    except ImportError as error:
        raise AsrError(
            f"this works with pynini's own objects, and pynini did not load: {error}",
            "install it (Linux x86-64: pip install pynini; elsewhere: conda install -c conda-forge"
            " pynini)",
        ) from error


def to_fst(
    machine: ArrayFst,
    inputs: Mapping[int, str] | None = None,
    outputs: Mapping[int, str] | None = None,
) -> Fst:
    """Return a new pynini FST with the same states, and with symbol tables if names are given."""
    return require_pynini().Fst.read_from_string(machine_to_bytes(machine, inputs, outputs))


def to_machine(fst: Fst) -> ArrayFst:
    """Return the arrays of a pynini FST, arcs sorted by source. An empty FST gets one state."""
    return machine_from_bytes(fst.write_to_string(), "the pynini FST")[0]
