"""Options that several commands share."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from wfst_asr.audio.find import is_audio_name
from wfst_asr.cli import leave_broken_pipe
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import check_writable, guarding, reading

Grammar = Annotated[
    str | None, Option("--grammar", "-g", help="A grammar file, or the name of a bundled grammar.")
]
Lm = Annotated[Path | None, Option("--lm", metavar="ARPA", help="An n-gram language model.")]
Graph = Annotated[Path | None, Option("--graph", help="A compiled graph, or Kaldi's HCLG.fst.")]
ModelName = Annotated[
    str,
    Option("--model", "-m", help="A model file, a bundled name, or a CTC model's name or folder."),
]
Lexicons = Annotated[
    list[Path] | None, Option("--lexicon", help="Pronunciations over the model's own. Repeatable.")
]
Rules = Annotated[Path | None, Option("--rules", help="Context rules: a file, or flapping.")]
G2p = Annotated[Path | None, Option("--g2p", help="A file from train-g2p to guess words with.")]
ListFiles = Annotated[
    list[str] | None, Option("--list", metavar="NAME=FILE", help="Phrases for a rule. Repeatable.")
]
Beam = Annotated[float | None, Option(help="Pruning beam, as a cost after acoustic scaling.")]
MaxActive = Annotated[int | None, Option(help="The most states kept in each frame.")]
AcousticScale = Annotated[float | None, Option(help="Weight of the audio against the grammar.")]
Reject = Annotated[
    bool | None,
    Option("--reject/--no-reject", help="Give no_match when in doubt. On for a grammar."),
]
Threshold = Annotated[float | None, Option(help="The confidence below which to reject.")]
Fast = Annotated[bool, Option("--fast", help="The first pass alone. Nothing is downloaded.")]
Pretrained = Annotated[
    str | None,
    Option(metavar="NAME|FOLDER", help="The second pass's Whisper checkpoint, as from `download`."),
]
Language = Annotated[
    str | None, Option(metavar="TAG", help="Of the words, if a grammar's header does not say.")
]
Wake = Annotated[
    list[str] | None,
    Option(metavar="PHRASE", help="Only what follows this phrase is a command. Repeatable."),
]
Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, help="Cores to use; all by default.")]
_ONE_FILE = "grammar", "lm", "graph", "rules", "g2p", "keywords"
_OUTPUTS = "output", "export", "draw", "lattice", "report", "plot", "cut"


class Command(TyperCommand):
    """A command that drops no file in silence, and writes over none that it reads."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if option.name in _ONE_FILE and given.count(option) > 1:
                raise AsrError(f"{option.opts[0]} is given more than once", "give one file")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        given = ctx.params
        outputs = {option: Path(path) for option in self.params
                   if option.name in _OUTPUTS and (path := given[option.name])}  # fmt: skip
        # A new threshold may go into the model itself, and new clips join those cut before.
        updated = [given["model"]] if ctx.info_name.endswith(" calibrate") else []
        updated += [Path(given["cut"], "corpus.tsv")] if given.get("cut") else []
        try:
            with guarding(outputs.values(), updated=updated):
                inputs = [path for path in self._inputs(given) if path not in updated]
                for option, path in outputs.items():
                    _check_output(path, option.metavar, inputs)
                try:
                    return super().invoke(ctx)
                finally:
                    sys.stdout.flush()
        except BrokenPipeError:
            leave_broken_pipe()

    def _inputs(self, given: dict[str, Any]) -> Iterator[str | Path]:
        """Yield whatever the command line may name as a file to read, and tell the guard of it."""
        named = given | {"lists": list(list_files(given.get("lists")).values())}
        for option in self.params:
            if option.name not in _OUTPUTS and not hasattr(option.type, "choices"):
                value = named.get(option.name or "")
                for path in value if isinstance(value, list | tuple) else [value]:
                    if isinstance(path, str | Path):
                        with reading(path):
                            yield path


def _check_output(path: Path, kind: str | None, inputs: list[str | Path]) -> None:
    """Raise AsrError, before any work, if a file cannot be written or is plainly an input."""
    if kind == "FILE" or not (kind == "DIR" or os.path.isdir(path)):  # noqa: PTH112
        check_writable(path, inputs)
        if is_audio_name(path):
            raise SourceError(path, None, "this is the name of a recording", "name another file")


def list_files(pairs: list[str] | None) -> dict[str, Path]:
    """Return the file of each `--list NAME=FILE`, by name."""
    files = {}
    for pair in pairs or ():
        name, _, file = pair.partition("=")
        if not name or not file:
            raise AsrError(f"--list {pair} needs a name and a file", "write --list NAME=FILE")
        if (name := name.strip("<>")) in files:
            raise AsrError(f"--list {name} is given twice", "put its phrases in one file")
        files[name] = Path(file)
    return files


def recognizer_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Pick, from a command's `locals()`, the arguments of `Recognizer` that the user set."""
    names = (
        "grammar", "lm", "graph", "model", "lexicon", "rules", "g2p", "beam", "max_active",
        "acoustic_scale", "lattice_beam", "reject", "threshold", "nbest", "fast", "pretrained",
        "language",
    )  # fmt: skip
    chosen = {name: given[name] for name in names if given.get(name) is not None}
    return chosen | {"lists": list_files(given.get("lists"))}
