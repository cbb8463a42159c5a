"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from wfst_asr.core.errors import AsrError

Grammar = Annotated[
    str | None, Option("--grammar", "-g", help="A grammar file, or the name of a bundled grammar.")
]
Lm = Annotated[Path | None, Option("--lm", metavar="ARPA", help="An n-gram language model.")]
Graph = Annotated[Path | None, Option("--graph", help="A compiled graph, or Kaldi's HCLG.fst.")]
ModelName = Annotated[str, Option("--model", "-m", help="A model file, or a bundled name.")]
Lexicons = Annotated[
    list[Path] | None, Option("--lexicon", help="Pronunciations over the model's own. Repeatable.")
]
Rules = Annotated[Path | None, Option("--rules", help="Context rules for pronunciations.")]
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
Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, help="Cores to use; all by default.")]


def list_files(pairs: list[str] | None) -> dict[str, Path]:
    """Return the file of each `--list NAME=FILE`, by name."""
    files = {}
    for pair in pairs or ():
        name, _, file = pair.partition("=")
        if not name or not file:
            raise AsrError(f"--list {pair} needs a name and a file", "write --list NAME=FILE")
        files[name] = Path(file)
    return files


def recognizer_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Pick, from a command's `locals()`, the arguments of `Recognizer` that the user set."""
    names = (
        "grammar", "lm", "graph", "model", "lexicon", "rules", "g2p", "beam", "max_active",
        "acoustic_scale", "lattice_beam", "reject", "threshold", "nbest",
    )  # fmt: skip
    chosen = {name: given[name] for name in names if given.get(name) is not None}
    return chosen | {"lists": list_files(given.get("lists"))}
