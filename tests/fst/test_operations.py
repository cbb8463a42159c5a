import shutil

import pytest

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.fst.convert import to_fst, to_machine
from wfst_asr.fst.draw import MAX_ARCS, draw, to_dot
from wfst_asr.fst.operations import compose, determinize_within

pynini = pytest.importorskip("pynini")

ONE = ArrayFst.of([(0, 1, 1, 2, 0.5)], {1: 0.25})


def test_a_machine_is_the_same_fst_to_openfst():
    fst = to_fst(ONE, {0: "", 1: "a"}, {0: "", 2: "b"})

    assert fst.verify()
    assert fst.print() == "0\t1\ta\tb\t0.5\n1\t0.25\n"
    assert pynini.equal(to_fst(to_machine(fst)), to_fst(ONE))


def test_an_empty_composition_names_its_stage():
    with pytest.raises(AsrError, match="L and G"):
        compose(to_fst(ONE), to_fst(ONE), stage="L and G")


def test_determinisation_that_would_never_end_gives_up():
    def loops(cost):
        arcs = [(0, 1, 1, 1, 0), (0, 2, 1, 1, 0), (1, 1, 2, 2, 1), (2, 2, 2, 2, cost)]
        return to_fst(ArrayFst.of([*arcs, (1, 3, 3, 3, 0), (2, 3, 4, 4, 0)], {3: 0}))

    assert determinize_within(loops(1), 50).num_states() == 3
    assert determinize_within(loops(2), 50) is None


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
