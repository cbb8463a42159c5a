"""An acoustic model of the Montreal Forced Aligner, laid out as the Kaldi folder that it is."""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import read_bytes, reading

MAX_MEMBER_BYTES = 512 << 20
"""The most that any one file of a model may unpack to."""

_METADATA = "meta.json", "meta.yaml"
_FILES = *_METADATA, "final.mdl", "final.alimdl", "final.occs", "lda.mat", "phones.txt", "tree"
# For each of MFA's options, Kaldi's name and MFA's default.
_MFCC = {
    "sample_frequency": ("sample-frequency", 16000), "frame_length": ("frame-length", 25),
    "frame_shift": ("frame-shift", 10), "low_frequency": ("low-freq", 20),
    "high_frequency": ("high-freq", 7800), "num_mel_bins": ("num-mel-bins", 23),
    "num_coefficients": ("num-ceps", 13), "cepstral_lifter": ("cepstral-lifter", 22),
    "preemphasis_coefficient": ("preemphasis-coefficient", 0.97), "dither": ("dither", 1),
    "use_energy": ("use-energy", False),
}  # fmt: skip
_SPLICE = {"splice_left_context": ("left-context", 3), "splice_right_context": ("right-context", 3)}
_CMVN = {"uses_cmvn": ("norm-means", True)}
_UNMATCHED = "use_pitch", "use_voicing", "use_delta_pitch", "uses_voiced", "pitch"
_AGAIN = "give an acoustic model as MFA 2 or later saved it"


def is_mfa_model(path: Path) -> bool:
    """Tell whether this is a zip file, or the folder that one of MFA's unpacks to."""
    with reading(path):
        if path.is_dir():
            return any((path / name).is_file() for name in _METADATA)
        return path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path))


@contextmanager
def as_kaldi_folder(path: Path, language: str) -> Iterator[Path]:
    """Yield a temporary folder with the model's files, and its features as Kaldi's options.

    Raises SourceError if its features cannot be matched. Errors in the block name `path`.
    """
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, data in _members(path):
            (folder / name).write_bytes(data)
        try:
            for name, text in _options(_metadata(folder, language), folder).items():
                (folder / name).write_text(text, "utf-8", "replace")
            yield folder
        except SourceError as error:
            if not (place := Path(error.path)).is_relative_to(folder):
                raise
            own = place.name in _FILES
            where = path if place == folder else path / (place.name if own else "meta.json")
            remedy = error.remedy if place.name == "meta.json" else _AGAIN
            raise SourceError(where, error.line if own else None, error.problem, remedy) from None


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield the files that are needed. No name in an archive is ever used as a path."""
    if path.is_dir():
        for name in _FILES:
            if (path / name).is_file():
                yield name, read_bytes(path / name, limit=MAX_MEMBER_BYTES)
        return
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            seen = set()
            for member in archive.infolist():
                if (name := PurePosixPath(member.filename).name) not in _FILES:
                    continue
                if name in seen:
                    raise SourceError(path, None, f"it holds more than one {name}", _AGAIN)
                if member.file_size > MAX_MEMBER_BYTES:
                    problem = f"its {name} is over the limit of {MAX_MEMBER_BYTES >> 20} MB"
                    raise SourceError(path, None, problem, _AGAIN)
                seen.add(name)
                with archive.open(member) as file:
                    yield name, file.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        problem = f"this zip file is damaged or locked: {error}"
        raise SourceError(path, None, problem, "download it again") from None


def _metadata(folder: Path, language: str) -> dict[str, Any]:
    if not (path := folder / "meta.json").exists():
        problem = "it has no meta.json, so the features that it was trained on are not known"
        raise SourceError(folder, None, problem, _AGAIN)
    try:
        meta = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise SourceError(path, None, f"this is not JSON: {error}", _AGAIN) from None
    if not (isinstance(meta, dict) and isinstance(meta.get("features"), dict)):
        raise SourceError(path, None, "it describes no acoustic features", _AGAIN)
    named = str(meta.get("language", "unknown"))[:40]
    if language == "en" and named.lower() not in ("unknown", "english", "none"):
        raise SourceError(path, None, f"the model is for {named}", "give its tag with --language")
    return meta


def _options(meta: dict[str, Any], folder: Path) -> dict[str, str]:
    """Return the text of each of Kaldi's option files."""
    features = meta["features"]
    unmatched = [name for name in _UNMATCHED if features.get(name)]
    if (kind := features.get("type", features.get("feature_type", "mfcc"))) != "mfcc":
        unmatched.append(f"the type {str(kind)[:40]}")
    # From version 3, MFA takes the energy of the windowed frame, and Kaldi that of the raw one.
    if features.get("use_energy") and not str(meta.get("version")).startswith(("1.", "2.")):
        unmatched.append("use_energy")
    if unmatched:
        problem = f"its features cannot be matched: they have {', '.join(unmatched)}"
        raise SourceError(folder / "meta.json", None, problem, "use a model with plain MFCCs")

    def listed(options: dict[str, tuple[str, Any]]) -> str:
        given = ((name, features.get(key), usual) for key, (name, usual) in options.items())
        values = ((name, usual if value is None else value) for name, value, usual in given)
        return "".join(f"--{name}={json.dumps(value)}\n" for name, value in values)

    return {
        "mfcc.conf": listed(_MFCC),
        "splice_opts": listed(_SPLICE),
        "cmvn_opts": listed(_CMVN),
        "optional_silence.txt": str(meta.get("optional_silence_phone", "sil")),
    }
