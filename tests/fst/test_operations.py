import shutil
import sys

import numpy as np
import pytest

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.fst.convert import to_fst, to_machine
from wfst_asr.fst.draw import MAX_ARCS, draw, to_dot
from wfst_asr.fst.operations import compose, determinize_within, minimize, trim

ONE = ArrayFst.of([(0, 1, 1, 2, 0.5)], {1: 0.25})


@pytest.fixture(params=[pytest.param("pynini", marks=pytest.mark.pynini), "kaldifst"])
def binding(request, monkeypatch):
    pytest.importorskip(request.param)
    monkeypatch.setitem(
        sys.modules, {"pynini": "kaldifst", "kaldifst": "pynini"}[request.param], None
    )


@pytest.mark.pynini
def test_a_machine_is_the_same_fst_to_openfst():
    pynini = pytest.importorskip("pynini")
    fst = to_fst(ONE, {0: "", 1: "a"}, {0: "", 2: "b"})

    assert fst.verify()
    assert fst.print() == "0\t1\ta\tb\t0.5\n1\t0.25\n"
    assert pynini.equal(to_fst(to_machine(fst)), to_fst(ONE))


def test_an_empty_composition_names_its_stage(binding):
    with pytest.raises(AsrError, match="L and G"):
        compose(ONE, ONE, stage="L and G")


def test_determinisation_that_would_never_end_gives_up(binding):
    def loops(cost):
        arcs = [(0, 1, 1, 1, 0), (0, 2, 1, 1, 0), (1, 1, 2, 2, 1), (2, 2, 2, 2, cost)]
        return ArrayFst.of([*arcs, (1, 3, 3, 3, 0), (2, 3, 4, 4, 0)], {3: 0})

    assert determinize_within(loops(1), 50).num_states == 3
    assert determinize_within(loops(2), 50) is None


def paths(machine, state, room=5):
    found = {(float(machine.final[state]),)} - {(np.inf,)}
    for arc in np.flatnonzero(machine.source == state) if room else ():
        step = machine.ilabel[arc], machine.olabel[arc], machine.cost[arc]
        found |= {(step, *rest) for rest in paths(machine, machine.target[arc], room - 1)}
    return found


@pytest.mark.parametrize("max_states", [0, 4, np.inf])
@pytest.mark.parametrize("seed", range(15))
def test_minimising_moves_no_label_and_no_cost(seed, max_states, binding):
    rng = np.random.default_rng(seed)
    arcs = [
        (*rng.integers(5, size=2), *rng.integers(2, size=2), -rng.integers(2)) for _ in range(9)
    ]
    machine = trim(ArrayFst.of(arcs, {3: 0.5, 4: rng.integers(2) - 0.5}))

    small = minimize(machine, max_states=max_states)

    assert paths(small, small.start) == paths(machine, machine.start)
    assert max_states or small.num_states <= machine.num_states


def test_minimising_shares_endings_and_if_asked_beginnings(binding):
    arcs = [(0, 1, 1, 0, 1), (0, 2, 1, 0, 1), (1, 3, 2, 0, 0), (2, 4, 3, 0, 0)]
    machine = ArrayFst.of(arcs, {3: 0, 4: 0})

    assert [minimize(machine, max_states=n).num_states for n in (0, 2, 100)] == [4, 4, 3]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_words_stay_text_in_a_picture(tmp_path):
    draw(ONE, tmp_path / "g.svg", {1: '"];<b>'}, {2: "&lt;\\N"})

    assert ">&quot;];&lt;b&gt;:&amp;lt;\\N/0.5<" in (tmp_path / "g.svg").read_text()


def test_what_cannot_be_drawn_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    draw(ONE, tmp_path / "g.dot", {}, {})

    assert '0 -> 1 [label="1:2/0.5"]' in (tmp_path / "g.dot").read_text()
    with pytest.raises(AsrError, match="needs Graphviz"):
        draw(ONE, tmp_path / "g.png", {}, {})
    with pytest.raises(AsrError, match="too many"):
        to_dot(ArrayFst.of([], {MAX_ARCS: 0}), {}, {})
