"""Users' files are never lost, and odd surroundings give a message at most."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import wfst_asr as asr
from wfst_asr.core.files import guarding, read_text, write_whole

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and a shell")
HEADER = "#JSGF V1.0; grammar"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shell(line):
    """Run a line in which `asr` is the command."""
    env = os.environ | {"PYTHONPATH": str(Path(asr.__file__).parents[1])}
    script = f'asr() {{ "{sys.executable}" -m wfst_asr "$@"; }}; {line}'
    return subprocess.run(script, shell=True, capture_output=True, text=True, env=env, timeout=300)


@pytest.mark.parametrize("named_by", ["-g g/lights.txt", "-g a.jsgf --list what=g/lights.txt"])
def test_a_result_does_not_replace_phrases_of_the_same_name(cli, clip, named_by):
    write_whole("g/lights.txt", phrases := "turn on the kitchen lights\nstop\n")
    write_whole("a.jsgf", f"{HEADER} a; public <a> = <what>; <what> = go;")

    done = cli("transcribe", clip("lights"), *named_by.split(), "-o", "g")

    assert (done.status, read_text("g/lights.txt")) == (2, phrases)
    assert "one of the inputs" in done.err


@pytest.mark.parametrize("cached", [False, True])
def test_a_graph_does_not_replace_an_imported_grammar(cli, cached):
    write_whole("b.jsgf", imported := f"{HEADER} b; public <b> = stop;")
    write_whole("a.jsgf", f"{HEADER} a; import <b.b>; public <a> = please <b>;")
    if cached:
        assert cli("compile", "-g", "a.jsgf", "-o", "a.graph").status == 0

    done = cli("compile", "-g", "a.jsgf", "-o", "b.jsgf")

    assert (done.status, read_text("b.jsgf")) == (2, imported)
    assert "one of the inputs" in done.err


def test_an_earlier_result_is_replaced(cli):
    write_whole("a.graph", "old")

    assert cli("compile", "-g", "yesno", "-o", "a.graph").status == 0
    assert Path("a.graph").read_bytes() != b"old"


@posix
def test_the_guard_knows_an_input_under_another_name():
    write_whole("words", "mine")
    Path("out").mkdir()
    Path("out/link").symlink_to("../words")

    with guarding(["out"]), pytest.raises(asr.AsrError, match="one of the inputs"):
        write_whole("out/link", read_text("words").upper())


def test_a_file_that_is_read_to_be_updated_is_written():
    write_whole("table", "a")

    with guarding(["."], updated=["table"]):
        write_whole("table", read_text("table") + "b")

    assert read_text("table") == "ab"


@posix
def test_a_link_is_written_through_and_the_mode_is_kept(cli):
    Path("private").touch(0o600)
    Path("link").symlink_to("private")

    assert cli("compile", "-g", "yesno", "-o", "link").status == 0

    assert Path("link").is_symlink()
    assert Path("private").stat().st_size
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o600


@posix
def test_standard_output_can_be_named_as_the_file():
    write_whole("text", "a b\n")

    shell("echo first > log; asr train-lm text --verbatim -o /dev/stdout >> log")

    assert read_text("log").split()[:2] == ["first", "\\data\\"]


@posix
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("asr --help | true", ""),
        ("asr score --help | true", ""),
        ("asr score a.trn a.trn | true", ""),
        ("asr score a.trn a.trn >&-", ""),
        ("asr transcribe - -g yesno <&-", "the file is empty"),
    ],
)
def test_a_closed_stream_gives_a_message_at_most(line, message):
    write_whole("a.trn", "go (a)\n")

    err = shell(line).stderr

    assert "Traceback" not in err
    assert message in err if message else not err


@pytest.mark.parametrize(
    ("inside", "kind"), [("am/final.mdl", "Vosk"), ("mdef", "Sphinx"), ("en-us/mdef", "Sphinx")]
)
def test_another_recognisers_model_is_named_for_what_it_is(inside, kind):
    write_whole(f"theirs/{inside}", "")

    with pytest.raises(asr.AsrError, match=f"this is a (CMU )?{kind} model"):
        asr.load_model("theirs")


def test_a_binary_language_model_is_named_for_what_it_is(cli, clip):
    write_whole("en.lm.bin", b"Trie Language Model\x03\0\0\0")

    done = cli("transcribe", clip("stop"), "--lm", "en.lm.bin")

    assert done.status == 2
    assert "Sphinx binary language model" in done.err


def test_missing_portaudio_is_named(cli, monkeypatch):
    write_whole("sounddevice.py", "raise OSError('PortAudio library not found')")
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())

    done = cli("listen", "--list-devices")

    assert "libportaudio2" in done.err
    assert "extra" not in done.err


def test_download_copies_a_checkpoint_that_can_be_used(cli):
    done = cli("download", "--to", "whisper")

    assert (done.status, done.out) == (0, "whisper\n")
    assert json.loads(read_text("whisper/config.json"))["model_type"] == "whisper"
    assert cli("download", "--pretrained", "whisper").status == 0
    shutil.rmtree("whisper")
