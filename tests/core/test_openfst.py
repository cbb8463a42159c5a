import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import SourceError
from wfst_asr.core.openfst import (
    acceptor_from_text,
    machine_from_bytes,
    machine_to_bytes,
    symbols_from_text,
    symbols_to_text,
)

ARCS = [(2, 0, 1, 2, -0.5), (0, 1, 2, 0, 0.25), (2, 3, 0, 1, 0.0), (0, 2, 1, 1, 3.0)]
MACHINE = ArrayFst.of(ARCS, {1: 1.5, 3: 0}, start=2)


def contents(machine):
    columns = machine.source, machine.target, machine.ilabel, machine.olabel, machine.cost
    arcs = sorted(zip(*(column.tolist() for column in columns), strict=True))
    return machine.start, machine.final.tolist(), arcs


def written_by_openfst(kind, symbols):
    pywrapfst = pytest.importorskip("pywrapfst")
    fst = pywrapfst.VectorFst()
    fst.add_states(4)
    fst.set_start(2).set_final(1, 1.5).set_final(3, 0)
    for source, target, ilabel, olabel, cost in [*ARCS, (1, 1, 1, 1, np.inf)]:
        fst.add_arc(source, pywrapfst.Arc(ilabel, olabel, cost, target))
    if symbols:
        table = pywrapfst.SymbolTable()
        for label, symbol in symbols.items():
            table.add_symbol(symbol, label)
        fst.set_output_symbols(table)
    return pywrapfst.convert(fst, kind).write_to_string()


@pytest.mark.parametrize("symbols", [None, {0: "<eps>", 1: "zoë", 2: "a", 70: "far"}])
@pytest.mark.parametrize("kind", ["vector", "const"])
def test_openfst_files_are_read_whole_or_refused(kind, symbols):
    data = written_by_openfst(kind, symbols)

    machine, inputs, outputs = machine_from_bytes(data, "g.fst")

    assert (contents(machine), inputs, outputs) == (contents(MACHINE), None, symbols)
    for wrong in [*(data[:size] for size in range(len(data))), data + bytes(12)]:
        with pytest.raises(SourceError, match=r"g\.fst"):
            machine_from_bytes(wrong, "g.fst")


@pytest.mark.parametrize("kind", ["vector", "const"])
def test_no_damaged_byte_gives_anything_but_a_machine_or_an_error(kind):
    data, refused = written_by_openfst(kind, {1: "a"}), 0
    for at in range(len(data)):
        for byte in 0, 5, 0x7F, 0xFF:
            try:
                machine_from_bytes(data[:at] + bytes([byte]) + data[at + 1 :], "g.fst")
            except SourceError:
                refused += 1
    assert refused > len(data)


def test_an_aligned_const_file_is_read():
    data = written_by_openfst("const", None)
    flagged = data[:25] + struct.pack("<ii", 1, 4) + data[33:65]

    machine, _, _ = machine_from_bytes(flagged + bytes(15) + data[65:], "g.fst")

    assert contents(machine) == contents(MACHINE)


def test_another_arc_type_is_named():
    pynini = pytest.importorskip("pynini")
    with pytest.raises(SourceError, match="'log' arcs"):
        machine_from_bytes(pynini.accep("a", arc_type="log").write_to_string(), "g.fst")


@pytest.mark.parametrize("machine", [MACHINE, ArrayFst.of([], {0: 0.5})])
def test_writing_and_reading_changes_nothing(machine):
    assert contents(machine_from_bytes(machine_to_bytes(machine), "x")[0]) == contents(machine)


def test_symbols_are_written_so_that_they_read_back():
    text = symbols_to_text({0: "", 1: "new york", 2: "new_york", 5: "zoë"})

    assert symbols_from_text(text, "x") == {0: "<eps>", 1: "new_york", 2: "new_york#2", 5: "zoë"}


@pytest.mark.parametrize("line", ["b", "b 1", "b -2", "b 2 3", "b 99999999999"])
def test_a_bad_symbol_line_is_named(line):
    with pytest.raises(SourceError, match=r"words\.txt:3"):
        symbols_from_text(f"a 1\n\n{line}", "words.txt")


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("7 3 go 0.5\n\n3 3 <eps>\n3 2", None),
        ("7\t3\tgo\tgo\t0.5\n3\t3\t<eps>\t<eps>\n3\t2\n", None),
        ("0 1 1 1 0.5\n1 1 0 0\n1 2", {0: "<eps>", 1: "go"}),
        ("0 1 go 0.5\n1 1 0\n1 2", {0: "<eps>", 1: "go"}),
    ],
)
def test_text_acceptors_are_read_in_each_printed_form(text, symbols):
    machine, names = acceptor_from_text(text, "g.txt", symbols)

    assert contents(machine) == (0, [np.inf, 2], [(0, 1, 1, 1, 0.5), (1, 1, 0, 0, 0)])
    assert names[1] == "go"


def test_a_cost_that_looks_like_the_label_is_still_a_cost():
    machine, _ = acceptor_from_text("0 1 1 1\n1 2 2\n2", "g.txt", {1: "a", 2: "b"})

    assert machine.cost.tolist() == [1, 0]


@pytest.mark.parametrize("line", ["0 1 go stop", "a b go", "0 1 go nan", "0 1 gone", "1 2 3 4 5 6"])
def test_a_bad_acceptor_line_is_named(line):
    with pytest.raises(SourceError, match=r"g\.txt:2"):
        acceptor_from_text(f"0 1 go\n{line}\n1", "g.txt", {1: "go", 2: "stop"})


@given(st.lists(st.sampled_from([*"01 \t\n-a²", "inf", "1e99", " 2 ", "<eps>"])).map("".join))
def test_any_text_is_read_or_refused(text):
    for reader in symbols_from_text, acceptor_from_text:
        with suppress(SourceError):
            assert reader(text, "x") is not None
