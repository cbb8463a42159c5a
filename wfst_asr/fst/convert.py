"""Moving whole transducers between arrays and pynini, which is imported on first use."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.openfst import machine_from_bytes, machine_to_bytes, printable_symbols

Fst: TypeAlias = Any
"""A `pynini.Fst` with standard arcs."""


def require_pynini() -> ModuleType:
    """Return the pynini module, or raise an AsrError that says how to get it or do without."""
    try:
        return import_module("pynini")
    except ImportError as error:
        raise AsrError(
            f"compiling a graph needs pynini, which did not load: {error}",
            "install it (Linux x86-64: pip install pynini; elsewhere: conda install -c conda-forge"
            " pynini), or run `wfst-asr compile` on a machine that has it and pass the result"
            " here with --graph",
        ) from error


def to_fst(
    machine: ArrayFst,
    inputs: Mapping[int, str] | None = None,
    outputs: Mapping[int, str] | None = None,
) -> Fst:
    """Return a new pynini FST with the same states, and with symbol tables if names are given."""
    fst = require_pynini().Fst.read_from_string(machine_to_bytes(machine))
    if inputs is not None:
        fst.set_input_symbols(_symbol_table(inputs))
    if outputs is not None:
        fst.set_output_symbols(_symbol_table(outputs))
    return fst


def _symbol_table(symbols: Mapping[int, str]) -> Any:
    table = require_pynini().SymbolTable()
    for label, name in printable_symbols(symbols).items():
        table.add_symbol(name, label)
    return table


def to_machine(fst: Fst) -> ArrayFst:
    """Return the arrays of a pynini FST, arcs sorted by source. An empty FST gets one state."""
    frozen = import_module("pywrapfst").convert(fst, "const")
    return machine_from_bytes(frozen.write_to_string(), "the pynini FST")[0]
