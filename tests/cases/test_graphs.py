"""Lexicons, the readers' objects, the cache and saved graphs."""

import os
import re
import sys

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.core import container
from wfst_asr.core.resources import cache_folder
from wfst_asr.lexicon.read import english_lexicon


def arcs(**arguments):
    graph = asr.Recognizer(fast=True, **arguments).graph.graph
    return np.sort(graph.arcs[["mark", "column"]]).tolist()


def test_a_lexicon_without_stress_gives_the_graph_of_the_models_own(tmp_path):
    words = "potato", "banana", "the", "a", "record"
    own = asr.load_model().lexicon
    ways = [(word, way) for word in words for way in own.get(word) or english_lexicon()[word]]
    lines = (f"{word} {re.sub('[012]', '', ' '.join(way.phones))}\n" for word, way in ways)
    (tmp_path / "a.dict").write_text("".join(lines))
    grammar = asr.grammar_from_phrases(words)

    assert arcs(grammar=grammar, lexicon=tmp_path / "a.dict") == arcs(grammar=grammar)


def test_kaldis_lexicon_serves_the_bundled_model(clip, jsgf, transcribe, tmp_path):
    (tmp_path / "lexicon.txt").write_text("!SIL SIL\n<UNK> SPN\nHALT S T AA1 P\n")
    arguments = "-g", jsgf("public <a> = halt | go;"), "--lexicon", tmp_path / "lexicon.txt"

    assert transcribe(clip("stop"), *arguments, "--no-reject")[0]["text"] == "halt"


def test_the_readers_objects_do_what_their_files_do(ngrams, tmp_path):
    (tmp_path / "a.dict").write_text("kitchen K IH CH IH N Z\n")
    (tmp_path / "a.rules").write_text("optional T -> D\n")
    files = {"lm": ngrams[3], "lexicon": tmp_path / "a.dict", "rules": tmp_path / "a.rules"}
    readers = {"lm": asr.read_arpa, "lexicon": asr.read_lexicon, "rules": asr.read_rules}

    from_objects = arcs(**{name: readers[name](path) for name, path in files.items()})

    assert from_objects == arcs(**files)
    assert from_objects != arcs(**files | {"lexicon": None})
    assert from_objects != arcs(**files | {"rules": None})


def test_a_new_file_takes_over_from_a_bundled_import_that_was_cached(jsgf):
    path = jsgf("import <yesno.*>; public <a> = <answer>;")
    assert "yes" in asr.Recognizer(path, fast=True).graph.words

    path.with_name("yesno.jsgf").write_text("#JSGF V1.0; grammar yesno; public <answer> = maybe;")

    assert asr.Recognizer(path, fast=True).graph.words == ("", "maybe")


def test_a_new_file_takes_over_from_a_bundled_name_that_was_cached(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "yes" in asr.Recognizer("yesno", fast=True).graph.words

    (tmp_path / "yesno").write_text("#JSGF V1.0; grammar yesno; public <answer> = maybe;")

    assert asr.Recognizer("yesno", fast=True).graph.words == ("", "maybe")


def test_a_saved_graph_holds_no_path_of_its_makers_machine(cli, jsgf, ngrams, tmp_path):
    (tmp_path / "note.arpa").write_bytes(ngrams[1].read_bytes())
    (tmp_path / "rooms.txt").write_text("hall\n")
    path = jsgf("import <yesno.*>; public <a> = <answer> <room> <integer> | note <note.arpa>;")

    for _ in "built", "cached":
        done = cli(
            "compile", "-g", path, "--list", f"room={tmp_path}/rooms.txt", "-o", tmp_path / "g"
        )
        assert done.status == 0, done.err
        with container.load(tmp_path / "g") as file:
            text = str(file.manifest) + container.unpack_text(file.arrays["grammar"])
        assert "note.arpa" in text and "/" not in text


@pytest.mark.skipif(sys.platform == "win32", reason="the home folder is found through pwd")
def test_without_a_home_folder_a_graph_is_compiled_and_not_kept(monkeypatch, tmp_path):
    for name in "HOME", "XDG_CACHE_HOME", "WFST_ASR_CACHE":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 2**31 - 7)
    monkeypatch.chdir(tmp_path)

    assert "yes" in asr.Recognizer("yesno", fast=True).graph.words
    assert not list(tmp_path.iterdir())
    with pytest.raises(asr.AsrError, match="WFST_ASR_CACHE"):
        cache_folder()


def test_a_sphinx_binary_language_model_is_named(cli, clip, tmp_path):
    (tmp_path / "en.lm.bin").write_bytes(b"Trie Language Model\x03\0")

    done = cli("transcribe", clip("stop"), "--lm", tmp_path / "en.lm.bin")
    assert done.status == 2 and "CMU Sphinx binary language model" in done.err


@pytest.mark.parametrize("homophones", [["lytes", "lyghts"], ["lyghts", "lytes"]])
def test_of_equal_homophones_the_first_is_written(homophones, clip, tmp_path):
    (lexicon := tmp_path / "own.dict").write_text("lytes L AY1 T S\nlyghts L AY1 T S\n")
    grammar = asr.grammar_from_text(f"public <a> = turn on the kitchen ({' | '.join(homophones)});")

    result = asr.Recognizer(grammar, lexicon=lexicon, fast=True).transcribe(clip("lights"))

    assert result.text.split()[-1] == homophones[0]
