"""What was said in a recording, from text, subtitles or a TextGrid; and given phone times."""

from pathlib import Path

from wfst_asr.audio.find import files_under
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, read_text, reading
from wfst_asr.corpus.cues import read_subtitles
from wfst_asr.corpus.lines import Interval, parse_ctm
from wfst_asr.corpus.tiers import read_phones, read_turns
from wfst_asr.corpus.turns import Transcript
from wfst_asr.corpus.utterance import Utterance, with_unique_ids


def read_transcript(path: PathArg, *, tier: str | None = None) -> str:
    """Return the text of an .srt, .vtt or .TextGrid file, or any other file as it is written.

    From a TextGrid come the tiers named `tier`; by default those named for sentences, or else
    for words, or else all but phones. Raises SourceError if there is no text.
    """
    return " ".join(part.text for part in read_parts(path, tier=tier))


def read_parts(path: PathArg, *, tier: str | None = None) -> list[Transcript]:
    """As `read_transcript`, with the speakers. Each interval of a TextGrid is a part."""
    suffix = Path(path).suffix.lower()
    if suffix == ".textgrid":
        parts = read_turns(path, tier)
    elif suffix in (".srt", ".vtt"):
        parts = [read_subtitles(path, suffix[1:])]
    else:
        parts = [Transcript.of(read_text(path))]
    if not any(part.text.strip() for part in parts):
        raise SourceError(path, None, "the transcript is empty", "write what is said in it")
    return parts


def read_segmentation(path: PathArg, *, tier: str | None = None) -> dict[str, list[Interval]]:
    """Read utterance id -> (phone, start, end) from a CTM, a TextGrid or a folder of TextGrids.

    Labels come as written, except that a blank interval is the silence phone. A TextGrid's id
    is its file's stem, and its tier is the one named `tier`, or by default for phones.
    """
    path = Path(path)
    with reading(path):
        files = files_under(path) if path.is_dir() else [path]
    grids = [Utterance(f.stem, f, None, None) for f in files if f.suffix.lower() == ".textgrid"]
    found = {grid.id: read_phones(grid.audio, tier) for grid in with_unique_ids(grids)}
    if not grids and files == [path]:
        for name, phones in parse_ctm(read_text(path), path).items():
            found[name] = [Interval(p.text, p.start or 0.0, p.end or 0.0) for p in phones]
    if not found:
        remedy = "give a CTM file, a TextGrid or a folder of TextGrids"
        raise SourceError(path, None, "there are no phone times here", remedy)
    return found
