"""Damaged files, shared and unwritable caches, missing pynini, closed pipes and Ctrl-C."""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.compiler.cache import cache_folder
from wfst_asr.core import container
from wfst_asr.core.resources import bundled

DOOR = "unlock the front door"
NO_PYNINI = "sys.modules['pynini'] = sys.modules['pywrapfst'] = None"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    asr.Recognizer(asr.grammar_from_phrases([DOOR, "stop"])).graph.save(folder / "good.graph")
    return {"graph": folder / "good.graph", "model": bundled("models") / "en-us.model"}


@pytest.mark.parametrize("kind", ["graph", "model"])
@settings(max_examples=20)
@given(place=st.floats(0, 0.999) | st.integers(0, 300), change=st.integers(0, 255))
def test_a_damaged_file_is_refused_on_load(files, kind, place, change):
    data = bytearray(files[kind].read_bytes())
    at = place if isinstance(place, int) else int(place * len(data))
    data[at] ^= change
    (damaged := files["graph"].with_name("damaged")).unlink(missing_ok=True)
    damaged.write_bytes(data if change else data[:at])

    with pytest.raises(asr.AsrError, match="damaged"):
        asr.Recognizer(**files | {kind: damaged})


@given(data=st.data(), value=st.sampled_from([-1, 0, 1, 7, 65535, 2**31 - 1, -(2**31)]))
def test_a_graph_that_is_wrong_under_a_right_checksum_never_crashes(files, clip, data, value):
    with container.load(files["graph"]) as stored:
        arrays = {name: array.copy() for name, array in stored.arrays.items()}
    array = arrays[data.draw(st.sampled_from(sorted(arrays)))].reshape(-1)
    array[data.draw(st.integers(0, len(array) - 1))] = np.array(value).astype(array.dtype)
    container.save(wrong := files["graph"].with_name("wrong"), "graph", stored.manifest, arrays)

    with suppress(asr.AsrError):
        result = asr.Recognizer(graph=wrong).transcribe(clip("stop"))
        assert result.text in (DOOR, "stop", "")


def test_a_damaged_cache_is_rebuilt(clip, jsgf, monkeypatch, tmp_path):
    monkeypatch.setenv("WFST_ASR_CACHE", str(tmp_path / "cache"))
    grammar = jsgf(f"public <a> = {DOOR} | stop;")
    asr.Recognizer(grammar)
    [entry] = cache_folder().iterdir()
    good = entry.read_bytes()
    for damaged in b"", good[:-9], good[:-9] + bytes(b ^ 1 for b in good[-9:]):
        entry.unlink()
        entry.write_bytes(damaged)
        assert asr.Recognizer(grammar, reject=False).transcribe(clip("door")).text == DOOR
        assert entry.read_bytes() == good


def test_two_processes_share_a_cache(clip, launch, tmp_path):
    arguments = "transcribe", clip("door"), "-g", "home", "--no-reject"
    processes = [launch(*arguments, env={"WFST_ASR_CACHE": str(tmp_path)}) for _ in range(2)]

    assert [process.communicate()[0] for process in processes] == [f"{DOOR}\n"] * 2
    kept = [".graph", ".graph", ".padding"]  # the grammar's, the rival's, and Whisper's
    assert sorted(path.suffix for path in tmp_path.iterdir()) == kept


def test_an_install_where_nothing_can_be_written_still_works(clip, launch, tmp_path):
    # Root may write anywhere, so a plain file stands in the way of each folder.
    package = Path(asr.__file__).parent
    shutil.copytree(package, tmp_path / "wfst_asr", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in list((tmp_path / "wfst_asr").glob("**/")):
        (folder / "__pycache__").touch()
    for name in "grammars", "lexicons", "models":
        if not (tmp_path / "wfst_asr" / "bundled").exists():
            (tmp_path / name).symlink_to(bundled(name))
    (tmp_path / "users").touch()
    before = sorted(tmp_path.rglob("*"))
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "users" / "nobody"))
    process = launch(
        "transcribe", clip("door"), "-g", "home", "--no-reject", "--lattice-beam", 0, cwd=tmp_path,
        env=env | {"WFST_ASR_CACHE": "", "NUMBA_CACHE_DIR": ""},
    )  # fmt: skip
    out, err = process.communicate()

    assert (process.returncode, out) == (0, f"{DOOR}\n"), err
    assert "could not be cached" in err and sorted(tmp_path.rglob("*")) == before


def test_a_compiled_graph_decodes_without_pynini_and_slow_imports(files, clip, launch, tmp_path):
    slow = "".join(f"; sys.modules[{name!r}] = None" for name in ("lark", "matplotlib", "joblib"))
    arguments = clip("door"), "--graph", files["graph"], "--no-reject", "--lattice", tmp_path
    process = launch("transcribe", *arguments, "--lattice-format", "fst", before=NO_PYNINI + slow)

    assert process.communicate()[0] == f"{DOOR}\n"
    assert (tmp_path / "door.fst").exists()


def test_without_pynini_compiling_and_exporting_work(cli, jsgf, clip, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pynini", None)
    grammar = jsgf("public <a> = stop | go;")
    assert cli("compile", "-g", grammar, "-o", tmp_path / "a", "--export", tmp_path).status == 0
    for graph in "a", "HCLG.fst":
        assert cli("transcribe", clip("stop"), "--graph", tmp_path / graph).out == "stop\n"
    with pytest.raises(asr.AsrError, match=r"(?s)pynini's own objects.*conda"):
        asr.Transducers(grammar).G()


def test_a_closed_pipe_ends_the_run_quietly(files, clip, launch):
    process = launch("transcribe", *[clip("door")] * 50, "--graph", files["graph"], "--no-reject")
    process.stdout.close()

    assert process.wait() == 141
    assert "Error" not in process.stderr.read()


@pytest.mark.skipif(sys.platform != "linux", reason="watches /proc")
def test_ctrl_c_ends_a_determinisation_that_is_running_away(jsgf, launch, tmp_path):
    endless = "import wfst_asr.compiler.words as w, wfst_asr.fst.operations as o; w._SMALL = 0"
    endless += "; w.determinize_within = lambda fst, _: o.determinize(fst)"
    endless += "; import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    grammar = jsgf(f"public <a> = (yes | no)* yes {'(yes | no) ' * 40};")
    process = launch("compile", "-g", grammar, "-o", tmp_path / "g.graph", before=endless)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while not (found := children.read_text().split()):
        assert process.poll() is None
        time.sleep(0.02)
    time.sleep(0.2)
    os.kill(process.pid, signal.SIGINT)

    assert process.wait(timeout=20) == 130
    assert "Traceback" not in process.stderr.read()
    assert not Path(f"/proc/{found[0]}").exists() and not (tmp_path / "g.graph").exists()
