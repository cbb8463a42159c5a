"""`wfst-asr import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfst_asr.interop.kaldi import import_kaldi


def command(
    folder: Annotated[
        Path, Argument(help="A Kaldi folder with final.mdl and tree, or an MFA zip.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    lexicon: Annotated[Path | None, Option(help="Pronunciations for the model to carry.")] = None,
    mfcc_config: Annotated[Path | None, Option(help="The recipe's mfcc.conf.")] = None,
    language: Annotated[str, Option(help="The model's language, such as en or de.")] = "en",
) -> None:
    """Convert a GMM of Kaldi or the Montreal Forced Aligner, with its features and tree."""
    import_kaldi(folder, lexicon=lexicon, mfcc_config=mfcc_config, language=language).save(output)
