import json
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.interop import checkpoint

NAME = "facebook/wav2vec2-base-960h"
EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIG = {"architectures": ["Wav2Vec2ForCTC"], "conv_stride": [5]}
needs_extra = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("transformers")), reason="needs the ctc extra"
)


@pytest.fixture
def no_extra(monkeypatch, tmp_path):
    """Make torch and the hub unimportable, so that reaching for either changes the message."""
    monkeypatch.chdir(tmp_path)
    for module in "torch", "transformers", "huggingface_hub":
        monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.parametrize(
    "name", ["en_us", "mine/best", "typo/best.model", "./a/b", "/a/b", Path("a/b"), "x" * 999],
    ids=lambda name: str(name)[:20],
)  # fmt: skip
def test_a_mistyped_path_needs_neither_the_hub_nor_torch(no_extra, name):
    Path("mine").mkdir()
    with pytest.raises(asr.AsrError, match="there is no model"):
        asr.load_model(name)


@pytest.mark.parametrize("name", ["owner/name", "hf:mine/best"])
def test_a_hub_name_asks_for_the_extra(no_extra, name):
    Path("mine").mkdir()
    with pytest.raises(asr.AsrError, match="install the ctc extra"):
        asr.load_model(name)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no config.json"),
        ({"config.json": {"architectures": ["BertModel"]}}, "not a CTC model"),
        ({"config.json": CONFIG | {"add_adapter": True}}, "not supported"),
        ({"config.json": CONFIG | {"transformers_weights": "a.bin"}}, "weights file of its own"),
        ({"config.json": CONFIG, "pytorch_model.bin": 0}, "no safetensors"),
        (
            {"config.json": CONFIG, "a.bin": 0,
             "model.safetensors.index.json": {"weight_map": {"x": "a.bin"}}},
            "no safetensors",
        ),
    ],
)  # fmt: skip
def test_an_unsuitable_folder_is_refused_before_torch_loads(no_extra, tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(asr.AsrError, match=message):
        asr.load_model(tmp_path)


@given(st.binary(max_size=40) | st.sampled_from([b"[]", b"null", b"[" * 100_000]))
def test_any_configuration_gives_a_clear_error(tmp_path, content):
    (tmp_path / "config.json").write_bytes(content)
    with pytest.raises(asr.AsrError):
        asr.load_model(tmp_path)


@needs_extra
def test_a_download_is_announced_and_its_failure_explained(monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError("not found")

    for name in "snapshot_download", "hf_hub_download":
        monkeypatch.setattr(f"huggingface_hub.{name}", refuse)
    with pytest.raises(asr.AsrError, match="did not supply it: not found"):
        asr.load_model("owner/name")
    assert "fetching it from Hugging Face" in caplog.text


@needs_extra
def test_a_checkpoint_decodes_and_rejects_from_the_command_line(cli):
    clips = (EXAMPLES / name for name in ("timer.flac", "door.flac", "not-door.flac"))
    done = cli("transcribe", *clips, "-g", "home", "-m", NAME, "--format", "json")

    timer, door, not_door = map(json.loads, done.out.splitlines())
    assert timer["slots"] == {"duration": 1500}
    assert (door["text"], not_door["status"]) == ("unlock the front door", "no_match")


@needs_extra
def test_a_checkpoint_aligns():
    words = asr.Aligner(NAME).align(EXAMPLES / "story.flac", EXAMPLES / "story.txt").words
    assert {word.status for word in words} == {"aligned"}
    assert words[0].start == pytest.approx(0.3, abs=0.15)


@needs_extra
def test_a_folder_loads_like_its_name_and_damaged_weights_are_reported(tmp_path):
    folder = checkpoint.fetch_checkpoint(NAME)
    assert asr.load_model(folder).tying_id == asr.load_model(NAME).tying_id

    for file in folder.glob("*.json"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(asr.AsrError, match="did not load"):
        asr.load_model(tmp_path)


@needs_extra
def test_the_tokenizers_pad_token_is_the_blank(tmp_path):
    for file in checkpoint.fetch_checkpoint(NAME).iterdir():
        (tmp_path / file.name).symlink_to(file)
    config = json.loads((path := tmp_path / "config.json").read_text())
    path.unlink()
    path.write_text(json.dumps(config | {"pad_token_id": 1}))

    result = asr.Recognizer("home", model=tmp_path).transcribe(EXAMPLES / "door.flac")

    assert result.text == "unlock the front door"
