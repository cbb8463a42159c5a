"""`wfst-asr adapt`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from wfst_asr.api.adapt import Choice, adapt, format_adaptation
from wfst_asr.cli import options
from wfst_asr.interop.models import DEFAULT_MODEL


def command(
    corpus: Annotated[Path, Argument(help="Recordings of one speaker or room, with text or not.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    model: options.ModelName = DEFAULT_MODEL,
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    graph: options.Graph = None,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    lists: options.ListFiles = None,
    method: Annotated[
        Choice, Option(case_sensitive=False, help="auto: as many as the amount of speech allows.")
    ] = "auto",
    transcripts: Annotated[bool, Option(help="Learn from the corpus's texts.")] = True,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
    jobs: options.Jobs = None,
) -> None:
    """Fit a model to a speaker or a room, and report the gain on clips that were kept aside."""
    arguments = options.recognizer_arguments(locals())
    fitted = adapt(corpus, method=method, transcripts=transcripts, jobs=jobs, **arguments)
    fitted.save(output)
    if format == "json":
        print(json.dumps(fitted.provenance["adaptation"]))
    else:
        sys.stdout.write(format_adaptation(fitted))
