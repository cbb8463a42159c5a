import os
import signal
import subprocess
import sys

import pytest

from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import check_writable, read_text, replacing, write_whole

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_a_mark_and_any_line_ending_read_like_a_clean_file(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffé\r\nb\rc\n".encode())
    assert read_text(tmp_path / "a") == "é\nb\nc\n"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "a").write_bytes("one\nJosé\n".encode(encoding))
    with pytest.raises(AsrError, match="save it as UTF-8"):
        read_text(tmp_path / "a")


@posix
def test_an_endless_file_is_refused_at_the_limit():
    with pytest.raises(AsrError, match="limit"):
        read_text("/dev/zero", limit=1 << 20)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_whole(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


@posix
def test_a_kill_in_mid_write_leaves_the_old_file(tmp_path):
    write_whole(tmp_path / "a", "old")
    program = """
import os, sys
from wfst_asr.core.files import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), 9)
"""
    assert (
        subprocess.run([sys.executable, "-c", program, tmp_path / "a"]).returncode
        == -signal.SIGKILL
    )
    assert (tmp_path / "a").read_text() == "old"


@posix
@pytest.mark.parametrize(
    "write", ["write_whole(p, 'x' * 9000)", "save(p, 'k', {}, {'a': np.ones(9000)})"]
)
def test_a_full_disk_is_an_error_that_leaves_the_old_file(tmp_path, write):
    write_whole(tmp_path / "a", "old")
    program = f"""
import resource, sys, numpy as np
from wfst_asr.core.container import save
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import write_whole
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
p = sys.argv[1]
try:
    {write}
except AsrError as error:
    print(error)
"""
    assert "cannot write it" in subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "a"], text=True
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_a_transcript_inside_an_input_folder_is_not_written_over(tmp_path):
    for name in "a.txt", "old.arpa":
        (tmp_path / name).touch()
    check_writable(tmp_path / "old.arpa", [tmp_path])
    with pytest.raises(AsrError, match="one of the inputs"):
        check_writable(tmp_path / "a.txt", [tmp_path])
