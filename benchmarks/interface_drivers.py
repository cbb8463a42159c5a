"""What `benchmarks.interfaces` runs in a child process where a command line is not enough.

calls CODE...          time the last line of each piece of Python
listen WAV ARG...      `wfst-asr listen ARG...`, with the file in place of a sound card
serve FOLDER ARG...    `wfst-asr serve ARG...`, until it has answered for each file
"""

import logging
import os
import re
import signal
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

from wfst_asr import cli

_LEAST_SECONDS = 0.05
_CHUNK_BYTES, _HEADER_BYTES = 640, 44


def calls(*pieces: str) -> None:
    """Print the seconds and peak megabytes of each piece, after one untimed run of the first."""
    import numpy as np

    import wfst_asr as asr
    from benchmarks.processes import own_peak, timed

    for at, piece in enumerate([pieces[0], *pieces]):
        setup, _, last = piece.rpartition("\n")
        exec(setup, names := {"asr": asr, "np": np, "Path": Path})
        call, times = compile(last, "<timed>", "exec"), []
        while sum(times) < _LEAST_SECONDS:
            times.append(timed(exec, call, names)[1])
        if at:
            print(sum(times) / len(times), own_peak())


def listen(wav: str, *arguments: str) -> None:
    from wfst_asr.api import microphone
    from wfst_asr.audio.live import Layout, Live

    data = Path(wav).read_bytes()
    chunks = (data[at : at + _CHUNK_BYTES] for at in range(_HEADER_BYTES, len(data), _CHUNK_BYTES))
    live = Live(Layout(16000), chunks)
    microphone.record = lambda *_, **__: nullcontext(live)
    sys.argv[1:] = "listen", *arguments
    cli.main()


def serve(folder: str, *arguments: str) -> None:
    from http.client import HTTPConnection

    def post(port: int) -> None:
        try:
            for file in sorted(Path(folder).iterdir()):
                connection = HTTPConnection("127.0.0.1", port)
                connection.request("POST", "/transcribe", file.read_bytes())
                statuses.append(connection.getresponse().status)
                connection.close()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    class Watcher(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if found := re.fullmatch(r"Listening on http://.*:(\d+)", record.getMessage()):
                threading.Thread(target=post, args=[int(found[1])]).start()

    statuses: list[int] = []
    logging.getLogger("wfst_asr").addHandler(Watcher())
    sys.argv[1:] = "serve", "--http", "0", *arguments
    try:
        cli.main()
    finally:
        if statuses != [200] * len(list(Path(folder).iterdir())):
            sys.exit(f"the server answered {statuses}")


if __name__ == "__main__":
    {"calls": calls, "listen": listen, "serve": serve}[sys.argv[1]](*sys.argv[2:])
