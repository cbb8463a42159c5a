"""`wfst-asr score`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from wfst_asr.corpus.lines import keyed_lines
from wfst_asr.evaluate.report import format_score
from wfst_asr.evaluate.score import score
from wfst_asr.evaluate.texts import TextFormat


def command(
    reference: Annotated[Path, Argument(metavar="REF", help="What was said: a file or a corpus.")],
    hypothesis: Annotated[Path, Argument(metavar="HYP", help="What was recognised.")],
    format: Annotated[Literal["text", "json"], Option(case_sensitive=False)] = "text",
    listing: Annotated[bool, Option(help="Show each wrong sentence, word against word.")] = True,
    speakers: Annotated[
        Path | None, Option(metavar="FILE", help="Lines of an id and its speaker, as in utt2spk.")
    ] = None,
    ref_format: Annotated[TextFormat | None, Option(help="REF's format, if not evident.")] = None,
    hyp_format: Annotated[TextFormat | None, Option(help="HYP's format, if not evident.")] = None,
) -> None:
    """Report the word error rate, ignoring letter case and punctuation at the edges of words.

    Each file may be trn, Kaldi text, JSON lines, CTM, STM, or one plain sentence a line.
    """
    speaker_of = None
    if speakers is not None:
        speaker_of = {name: speaker for name, (_, speaker) in keyed_lines(speakers).items()}
    outcome = score(reference, hypothesis, speakers=speaker_of, reference_format=ref_format,
                    hypothesis_format=hyp_format)  # fmt: skip
    if format == "json":
        print(json.dumps(outcome.to_dict()))
    else:
        sys.stdout.write(format_score(outcome, listing=listing))
