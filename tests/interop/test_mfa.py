import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.interop import mfa

FEATURES = {"type": "mfcc", "low_frequency": 40, "num_mel_bins": 30, "splice_left_context": 2}
MATRIX = np.random.default_rng(0).normal(size=(2, 6 * 13)).round(3)


@pytest.fixture
def archive(tiny_kaldi, tmp_path):
    """Return a function that zips a model, and unpacks it beside the zip."""

    def write(features=None, **meta):
        content = {"version": "3.1.0", "features": FEATURES | (features or {})} | meta
        rows = "\n".join(" ".join(map(str, row)) for row in MATRIX)
        files = {"lda.mat": f"[\n{rows} ]", "meta.json": json.dumps(content), "mfcc.conf": None}
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as packed:
            for file in tiny_kaldi(2, **files).iterdir():
                packed.write(file, f"tiny/{file.name}")
            packed.extractall(tmp_path)
        return tmp_path / "a.zip"

    return write


def test_a_zip_or_its_folder_gets_the_features_of_its_metadata(archive, cli, tmp_path):
    for source in archive(), tmp_path / "tiny":
        assert cli("import", source, "-o", tmp_path / "a.model").status == 0
        frontend = asr.load_model(tmp_path / "a.model").frontend
        bank = frontend.filterbank

        assert (bank.low, bank.high, bank.bands, bank.energy) == (40, 7800, 30, False)
        assert frontend.normalisation == "mean"
        assert frontend.transform[:, 13:-1] == pytest.approx(MATRIX, abs=1e-6)


@pytest.mark.parametrize(
    ("features", "meta", "message"),
    [
        ({"use_pitch": True}, {}, "cannot be matched: they have use_pitch"),
        ({"type": "plp"}, {}, "cannot be matched"),
        ({"use_energy": True}, {}, "cannot be matched"),
        ({"splice_left_context": 3}, {}, r"a\.zip.lda\.mat: it takes 78 values"),
        ({"frame_shift": "soon"}, {}, r"a\.zip.meta\.json: --frame-shift"),
        ({}, {"language": "german"}, "--language"),
    ],
)
def test_what_cannot_be_matched_is_refused(archive, features, meta, message):
    with pytest.raises(asr.AsrError, match=message):
        asr.import_kaldi(archive(features, **meta))


def test_other_features_cannot_be_forced_on_it(archive, tmp_path):
    archive()
    (tmp_path / "empty.conf").touch()
    with pytest.raises(asr.AsrError, match="leave out --mfcc-config"):
        asr.import_kaldi(tmp_path / "tiny", mfcc_config=tmp_path / "empty.conf")
    (tmp_path / "tiny/meta.json").rename(tmp_path / "tiny/meta.yaml")
    with pytest.raises(asr.AsrError, match=r"no meta\.json"):
        asr.import_kaldi(tmp_path / "tiny")


def test_a_member_over_the_limit_is_not_unpacked(archive, monkeypatch):
    monkeypatch.setattr(mfa, "MAX_MEMBER_BYTES", 100)
    with pytest.raises(asr.AsrError, match="over the limit"):
        asr.import_kaldi(archive())


@given(st.integers(0, 2000), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_zip_gives_a_model_or_an_asr_error(archive, place, length, junk):
    data = (path := archive()).read_bytes()
    path.write_bytes(data[:place] + junk + data[place + length :])
    with suppress(asr.AsrError):
        assert asr.import_kaldi(path).phones
