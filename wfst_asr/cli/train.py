"""`wfst-asr train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfst_asr.cli import options


def command(
    corpus: Annotated[list[Path], Argument(help="Recordings and their text: one corpus or more.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    model: Annotated[
        str | None, Option("--model", "-m", help="Give this trained model a head, and no more.")
    ] = None,
    pretrained: Annotated[
        str | None,
        Option(metavar="NAME|FOLDER", help="Train a head on this checkpoint: tiny, base or small."),
    ] = None,
    lexicon: Annotated[
        list[Path] | None, Option(help="Pronunciations, which set the phones. Repeatable.")
    ] = None,
    language: Annotated[
        str, Option(help="Any but English is spelled with its letters if there is no lexicon.")
    ] = "en",
    ipa: Annotated[
        bool, Option("--ipa", help="Use espeak-ng's phones in place of letters.")
    ] = False,
    rules: options.Rules = None,
    recipe: Annotated[
        str, Option(metavar="NAME|FILE", help="The stages: a preset's name or a TOML file.")
    ] = "default",
    jobs: options.Jobs = None,
    seed: Annotated[int, Option(help="The same seed gives the same model.")] = 0,
    work: Annotated[
        Path | None, Option(help="A folder in which to keep features and checkpoints.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's workers.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page about the run here.")
    ] = None,
    credit: Annotated[str, Option(help="Text about the training data, kept in the model.")] = "",
) -> None:
    """Train an acoustic model. If it is stopped, the same command resumes."""
    from wfst_asr.training.train import train

    train(
        corpus, output=output, lexicon=lexicon, language=language, rules=rules, recipe=recipe,
        jobs=jobs, seed=seed, work=work, scheduler=scheduler, report=report, credit=credit,
        model=model, ipa=ipa, pretrained=pretrained,
    )  # fmt: skip
