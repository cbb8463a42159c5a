import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core import container
from wfst_asr.core.errors import AsrError

ARRAYS = {
    "a": np.arange(6, dtype=np.int32).reshape(2, 3),
    "b": np.ones(0, "f4"),
    "c": np.ones(3, bool),
}


def opened(path, kind="thing"):
    with container.load(path, kind) as file:
        return file.manifest, {name: array.tolist() for name, array in file.arrays.items()}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("container") / "x"
    container.save(path, "thing", {"name": "Zoë"}, ARRAYS)
    return path


def test_saving_and_loading_changes_nothing(saved):
    assert opened(saved) == ({"name": "Zoë"}, {name: a.tolist() for name, a in ARRAYS.items()})


def test_a_saved_file_has_the_usual_permissions(saved):
    plain = saved.with_name("plain")
    plain.touch()
    assert saved.stat().st_mode == plain.stat().st_mode


def test_another_kind_is_named(saved):
    with pytest.raises(AsrError, match="a thing file, not a model"):
        opened(saved, "model")


def test_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", 2)
        container.save(tmp_path / "x", "thing", {}, ARRAYS)
    with pytest.raises(AsrError, match="upgrade"):
        opened(tmp_path / "x")


@given(st.data())
def test_damage_is_refused_or_harmless(saved, data):
    content = bytearray(saved.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place : place + data.draw(st.sampled_from([1, 1, 10**6]))] = data.draw(
        st.binary(max_size=2)
    )
    damaged = saved.with_name("damaged")
    damaged.unlink(missing_ok=True)
    damaged.write_bytes(content)
    try:
        assert opened(damaged) == opened(saved)
    except AsrError as error:
        assert "damaged" in str(error)


@pytest.mark.parametrize("name", ["missing", ".", os.devnull])
def test_what_is_not_a_file_is_an_error(tmp_path, name):
    with pytest.raises(AsrError):
        opened(tmp_path / name)


def test_packed_text_cannot_expand_without_limit():
    packed = container.pack_text("é" * 1000)
    assert container.unpack_text(packed) == "é" * 1000
    with pytest.raises(ValueError, match="too long"):
        container.unpack_text(packed, limit=100)
