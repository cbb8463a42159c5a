import os
import subprocess
import sys

import pytest

COMPILER = "numba.np.linalg"  # one of the modules that numba loads in order to compile
PROGRAM = """
from wfst_asr.core.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), len(double.stats.cache_hits))
"""


def test_a_damaged_kernel_cache_is_rebuilt(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        return subprocess.check_output(
            [sys.executable, tmp_path / "program.py"], env=environment
        ).split()

    assert run() == [b"42", b"0"]
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert run() == [b"42", b"0"]
    assert run() == [b"42", b"1"]


def test_a_cached_kernel_loads_without_numbas_compiler(tmp_path):
    (tmp_path / "program.py").write_text(f"{PROGRAM}import sys; print({COMPILER!r} in sys.modules)")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "program.py"]

    assert subprocess.check_output(command, env=environment).split() == [b"42", b"0", b"True"]
    assert subprocess.check_output(command, env=environment).split() == [b"42", b"1", b"False"]


@pytest.mark.parametrize("lacking", ["a home", "a writable install"])
def test_kernels_are_kept_in_the_projects_cache_for_want_of(lacking, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    if lacking == "a writable install":
        (tmp_path / "__pycache__").touch()  # root may write anywhere, but not through a file
    home = str(tmp_path / "absent" if lacking == "a home" else tmp_path)
    environment = os.environ | {"HOME": home, "USERPROFILE": home, "NUMBA_CACHE_DIR": ""}
    environment["WFST_ASR_CACHE"] = str(tmp_path / "cache")
    command = [sys.executable, tmp_path / "program.py"]

    for hits in b"0", b"1":
        assert subprocess.check_output(command, env=environment).split() == [b"42", hits]
    assert {path.parts[-3] for path in tmp_path.rglob("*.nbi")} == {"kernels"}
