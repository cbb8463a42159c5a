"""`wfst-asr evaluate`."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from wfst_asr.api.evaluate import evaluate_corpus
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.cli import options
from wfst_asr.corpus.read import read_corpus
from wfst_asr.evaluate.report import format_score
from wfst_asr.interop.models import DEFAULT_MODEL

_log = logging.getLogger(__name__)


def command(
    corpus: Annotated[Path, Argument(help="Recordings with their text and, if known, speakers.")],
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    graph: options.Graph = None,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    language: options.Language = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    lists: options.ListFiles = None,
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
    listing: Annotated[bool, Option(help="Show each wrong sentence, word against word.")] = False,
    adapt: Annotated[
        bool, Option(help="Adapt to named speakers, and to each clip of free text.")
    ] = True,
    jobs: options.Jobs = None,
    reject: options.Reject = None,
    threshold: options.Threshold = None,
    beam: options.Beam = None,
    max_active: options.MaxActive = None,
    acoustic_scale: options.AcousticScale = None,
) -> None:
    """Recognise a corpus and report its word error rate."""
    utterances = read_corpus(corpus)
    recognizer = Recognizer(**options.recognizer_arguments(locals()))
    evaluation = evaluate_corpus(recognizer, utterances, jobs=jobs, adapt=adapt)
    for reason in evaluation.unreadable.values():
        _log.error("error: %s", reason)
    if format == "json":
        print(json.dumps(evaluation.to_dict()))
    else:
        sys.stdout.write(format_score(evaluation.score, listing=listing))
    if evaluation.unreadable:
        raise Exit(1)
