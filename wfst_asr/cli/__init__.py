"""The `wfst-asr` command. Each subcommand is the `command` function of one module here."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from importlib import import_module
from typing import NoReturn

from wfst_asr.core.errors import AsrError

COMMANDS = {
    "transcribe": "Decode recordings against a grammar, an n-gram or a graph",
    "align": "Find the times of a transcript's words and phones",
    "listen": "Decode from a microphone",
    "spot": "Find keywords and wake phrases",
    "serve": "Serve Wyoming, Vosk's WebSocket protocol and a page for trying grammars",
    "download": "Fetch the second pass's checkpoint ahead of time",
    "check": "Report a grammar's faults, or parse a sentence with it",
    "pronounce": "Show pronunciations and where each comes from",
    "compile": "Build a decoding graph",
    "train": "Train an acoustic model",
    "train-lm": "Train an n-gram language model",
    "train-g2p": "Train a model that guesses pronunciations",
    "adapt": "Fit a model to a speaker or a room",
    "import": "Convert a Kaldi model",
    "evaluate": "Decode a corpus and score the result",
    "score": "Word error rate of a hypothesis file",
    "combine": "Vote among hypothesis files (ROVER)",
    "calibrate": "Set the rejection threshold from your own clips",
    "explain": "Diagnose one clip",
    "info": "Describe a model, graph or other project file",
}


def main() -> None:
    """Run the command in `sys.argv`, importing only the module that it needs."""
    # The matrices are small and --jobs shares out the cores, so BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # a last search for cycles among numba's objects would take 0.2 s
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    for stream, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, stream) is None:  # closed; nor may the next file opened take its number
            setattr(sys, stream, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are UTF-8 whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("wfst_asr")
    log.addHandler(logging.StreamHandler(sys.stderr))
    log.setLevel(logging.INFO)
    try:
        if name not in COMMANDS:
            sys.exit(_overview(name))
        import typer

        from wfst_asr.cli.options import Command

        module = import_module(f"{__name__}.{name.replace('-', '_').replace('import', 'import_')}")
        app = typer.Typer(add_completion=False, pretty_exceptions_enable=False,
                          rich_markup_mode=None)  # fmt: skip
        settings = {"help_option_names": ["-h", "--help"]}
        app.command(cls=Command, context_settings=settings)(module.command)
        app(sys.argv[2:], prog_name=f"wfst-asr {name}")
    except AsrError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("error: there is not enough memory for this", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        leave_broken_pipe()
    except OSError as error:  # files give AsrErrors, which leaves standard output
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF):
            raise
        print(f"error: cannot write the results: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(2)  # exiting in the usual way would try to write them again
    except KeyboardInterrupt:
        sys.exit(130)


def leave_broken_pipe() -> NoReturn:
    """Exit quietly, since the reader of the results has seen enough."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes as it exits
    sys.exit(141)  # as a shell reports SIGPIPE


def _overview(asked: str) -> int:
    if asked == "--version":
        from importlib.metadata import version

        print(f"wfst-asr {version('wfst-asr')}", flush=True)
        return 0
    if asked not in ("", "-h", "--help", "help"):
        from wfst_asr.core.errors import suggest

        raise AsrError(f"there is no command {asked!r}", suggest(asked, COMMANDS, "see --help"))
    listing = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    usage = f"Usage: wfst-asr COMMAND [--help] ...\n\nCommands:\n{listing}"
    print(usage, file=sys.stdout if asked else sys.stderr, flush=True)
    return 0 if asked else 2
