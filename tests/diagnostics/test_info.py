import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfst_asr as asr

ROOT = Path(__file__).resolve().parents[2]
ARPA = "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.3 </s>\n-0.3 yes\n\\end\\\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("info")
    asr.Recognizer(asr.grammar_from_phrases(["yes", "zigbee"])).graph.save(folder / "graph.bin")
    asr.Transducers(asr.grammar_from_phrases(["yes no"])).export(folder)
    shutil.copy(ROOT / "tests" / "formats" / "v1" / "tiny.g2p", folder)
    (folder / "lm.txt").write_text(ARPA)
    (folder / "lexicon.txt").write_text("to T UW1\nto T AH0\n")
    (folder / "corpus.tsv").write_text(
        f"audio\ttext\n{ROOT}/examples/stop.flac\tStop\nx.wav\tstop\n"
    )
    return folder


@pytest.mark.parametrize(
    "name, expected",
    [
        ("en-us", {"kind": "model", "sample_rate": 16000, "language": "en"}),
        ("yesno", {"kind": "grammar", "empty_rules": []}),
        ("graph.bin", {"kind": "graph", "source": "grammar", "guessed": ["zigbee"]}),
        ("tiny.g2p", {"kind": "g2p"}),
        ("G.fst", {"kind": "fst", "states": 3, "arcs": 2, "acceptor": True}),
        ("lm.txt", {"kind": "ngram", "order": 1, "words": 1}),
        ("lexicon.txt", {"kind": "lexicon", "words": 1, "pronunciations": 2}),
        (ROOT / "lexicons" / "flapping.rules", {"optional": 2, "across_words": 1}),
        (ROOT / "examples" / "lights.wav", {"kind": "audio", "channels": 1}),
        (".", {"kind": "corpus", "utterances": 2, "distinct_words": 1, "unreadable": ["x.wav"]}),
    ],
)
def test_each_kind_of_file_is_described(folder, cli, monkeypatch, name, expected):
    monkeypatch.chdir(folder)
    facts = json.loads(cli("info", name, "--format", "json").out)
    facts["unreadable"] = [Path(path).name for path in facts.get("unreadable", ())]

    assert {key: facts[key] for key in expected} == expected
    assert cli("info", name).out.startswith(f"kind: {facts['kind']}\n")


def test_a_models_credit_is_shown_as_plain_text(cli, tmp_path):
    provenance = {"credit": "Readers of LibriVox\x1b[2J", "recipe": [{"stage": "lda"}]}
    replace(asr.load_model(), provenance=provenance).save(tmp_path / "a.model")
    out = cli("info", tmp_path / "a.model").out

    assert "  credit: Readers of LibriVox" in out and "stage: lda" in out and "\x1b" not in out
    assert asr.info(tmp_path / "a.model")["provenance"] == provenance


def test_an_unclear_or_missing_file_says_what_to_do(cli, tmp_path):
    (unclear := tmp_path / "words").write_text("to T UW1\n")

    assert "--kind" in cli("info", unclear).err
    assert "words: 1" in cli("info", unclear, "--kind", "lexicon").out
    assert "write en-us" in cli("info", "en_us").err


@given(
    st.sampled_from(["model", "graph", "g2p", "fst", "jsgf", "arpa", "dict", "wav", "tsv", "x"]),
    st.sampled_from([b"", b"RIFF", b"#JSGF", b'\x20\0\0\0\0\0\0\0{"wfst_asr"']),
    st.binary(max_size=60),
)
def test_arbitrary_bytes_are_described_or_refused(folder, extension, head, rest):
    (path := folder / f"any.{extension}").write_bytes(head + rest)
    with suppress(asr.AsrError):
        assert asr.info(path)["bytes"] == len(head + rest)
