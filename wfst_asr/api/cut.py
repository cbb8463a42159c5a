"""Cutting aligned recordings into a corpus of the sentences that agree with their text."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
import soundfile

from wfst_asr.audio.read import describe_audio, read_blocks
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, replacing
from wfst_asr.core.result import Result
from wfst_asr.corpus.read import Utterance, read_corpus, write_corpus
from wfst_asr.decode.align.clips import agreeing_clips

Aligned = Result | tuple[Utterance, Result]
_CLIP = re.compile(r".*-\d{4,}\.flac")
_log = logging.getLogger(__name__)


def cut_corpus(aligned: Iterable[Aligned], folder: PathArg) -> list[Utterance]:
    """Write clips as FLAC, and `corpus.tsv` to list them. Raises AsrError if there are none.

    Args:
        aligned: Results of aligning whole files, or the pairs that `align_corpus` yields.
    """
    table = Path(folder) / "corpus.tsv"
    if table.is_file() and not all(_CLIP.fullmatch(u.audio.name) for u in read_corpus(table)):
        raise SourceError(table, None, "cutting would replace this corpus", "give another folder")
    clips: list[Utterance] = []
    names: set[str] = set()
    for source, result in map(with_utterance, aligned):
        name = file_stem(source.id)
        while name.lower() in names:
            name += "_"
        names.add(name.lower())
        if not (parts := agreeing_clips(result)):
            continue
        rate = describe_audio(source.audio).rate
        bounds = [(round(part.start * rate), round(part.end * rate)) for part in parts]
        pieces = _excerpts(read_blocks(source.audio, rate, span=source.span), bounds)
        for number, (part, samples) in enumerate(zip(parts, pieces, strict=True), 1):
            path = Path(folder) / f"{name}-{number:04}.flac"
            with replacing(path, durable=False) as draft, draft.open("wb") as file:
                soundfile.write(file, samples, rate, "PCM_16", format="FLAC")
            clips.append(Utterance(path.stem, path, part.text, source.speaker or source.id))
    if not clips:
        raise AsrError("no sentence agrees with its text, so there is nothing to cut")
    write_corpus(table, clips)
    _log.info("Cut %d clips into %s", len(clips), folder)
    return clips


def with_utterance(aligned: Aligned) -> tuple[Utterance, Result]:
    """Pair a result with its recording, if it is not paired already."""
    if not isinstance(aligned, Result):
        return aligned
    if aligned.audio in (None, "-"):
        raise AsrError("the audio is needed again, and it was not a file", "save it as a file")
    path = Path(str(aligned.audio))
    return Utterance(path.stem, path, None, None), aligned


def file_stem(name: str) -> str:
    """Return an utterance's id as a file name that stays within its folder."""
    return "".join(c if c.isalnum() else quote(c, safe=" ", errors="replace") for c in name)


def _excerpts(blocks: Iterator[Floats], bounds: Sequence[tuple[int, int]]) -> Iterator[Floats]:
    """Yield the samples first:end for each of these ascending bounds, reading once."""
    held, reached = np.zeros(0, np.float32), 0
    for first, end in bounds:
        while reached < end and (block := next(blocks, None)) is not None:
            held = np.concatenate([held[max(0, first - reached + len(held)) :], block])
            reached += len(block)
        yield held[first - reached + len(held) : end - reached + len(held)]
