import os
import subprocess
import sys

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
