"""Reading a corpus in any of its forms."""

import logging
from contextlib import suppress
from pathlib import Path

from wfst_asr.audio.find import files_under, is_audio_name
from wfst_asr.audio.read import describe_audio
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, read_text, reading
from wfst_asr.corpus.table import read_table, write_corpus
from wfst_asr.corpus.tiers import read_turns
from wfst_asr.corpus.toolkits import LIBRISPEECH_SUFFIX, read_kaldi, read_librispeech, read_sphinx
from wfst_asr.corpus.utterance import Utterance, with_unique_ids

__all__ = ["Utterance", "read_corpus", "write_corpus"]

_log = logging.getLogger(__name__)
_FORMS = (
    "give a TSV or CSV with the columns audio and text, a folder of recordings with a .txt "
    "or .TextGrid beside each, a LibriSpeech or Kaldi folder, or a Sphinx .fileids file"
)


def read_corpus(path: PathArg, *, need_text: bool = True) -> list[Utterance]:
    """List the utterances of a table, a folder, or a LibriSpeech, Kaldi or Sphinx corpus.

    Ids are unique. A missing or damaged recording is left to whoever reads it.
    Without `need_text`, an utterance that has no transcript gets the text None.
    Raises SourceError if the corpus is malformed or empty.
    """
    path = Path(path)
    with reading(path):
        if path.is_dir():
            utterances = _read_folder(path, need_text)
        elif path.name == "wav.scp":
            utterances = read_kaldi(path.parent, need_text=need_text)
        elif path.suffix.lower() == ".fileids":
            utterances = read_sphinx(path, need_text=need_text)
        elif is_audio_name(path) or path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise SourceError(path, None, f"a {path.suffix} file is not a corpus", _FORMS)
        else:
            utterances = read_table(path, need_text=need_text)
    if not utterances:
        raise SourceError(path, None, "the corpus has no utterances", _FORMS)
    return with_unique_ids(utterances)


def _read_folder(folder: Path, need_text: bool) -> list[Utterance]:
    if (folder / "wav.scp").exists():
        return read_kaldi(folder, need_text=need_text)
    for table in folder / "corpus.tsv", folder / "corpus.csv":
        if table.exists():
            return read_table(table, need_text=need_text)
    files = files_under(folder)
    if any(file.name.endswith(LIBRISPEECH_SUFFIX) for file in files):
        return read_librispeech(files)
    utterances = _paired(files, folder)
    bare = [utterance.audio for utterance in utterances if utterance.text is None]
    if not (need_text and bare):
        return utterances
    if len(bare) == len(utterances):
        raise SourceError(
            folder, None, "no recording has a .txt or .lab beside it, or a TextGrid", _FORMS
        )
    shown = ", ".join(map(str, bare[:5])) + (", ..." if len(bare) > 5 else "")
    _log.warning("Left out %d recordings with no transcript beside them: %s", len(bare), shown)
    return [utterance for utterance in utterances if utterance.text is not None]


def _paired(files: list[Path], folder: Path) -> list[Utterance]:
    """Pair each recording with the text beside it. Its subfolder, if any, names the speaker."""
    texts = {(f.parent, f.stem): f for f in files if f.suffix.lower() in (".lab", ".txt")}
    grids = {(f.parent, f.stem): f for f in files if f.suffix.lower() == ".textgrid"}
    recordings = list(filter(is_audio_name, files))
    below = [audio.parts[len(folder.parts) : -1] for audio in recordings]
    # Folders that hold everything, such as wav/, are not speakers while there are more below.
    depth = 0
    while below and all(len(at) > depth + 1 and at[depth] == below[0][depth] for at in below):
        depth += 1
    utterances = []
    for audio, folders in zip(recordings, below, strict=True):
        beside = texts.get((audio.parent, audio.stem)) or texts.get((audio.parent, audio.name))
        text = " ".join(read_text(beside).split()) if beside else None
        whole = Utterance(audio.stem, audio, text, folders[depth] if folders else None)
        if grid := grids.get((audio.parent, audio.stem)):
            with reading(grid):  # so that no output replaces it, even where a .lab comes first
                utterances += (text is None and _intervals(whole, grid)) or [whole]
        else:
            utterances.append(whole)
    return utterances


def _intervals(whole: Utterance, grid: Path) -> list[Utterance]:
    """Return an utterance for each interval of a TextGrid; none, with a warning, if it is bad."""
    try:
        parts = read_turns(grid)
    except SourceError as error:
        _log.warning("%s", error)
        return []
    channels = 1
    if any(part.tier[1] > 1 for part in parts):
        with suppress(AsrError):
            channels = describe_audio(whole.audio).channels
    return [
        Utterance(
            f"{whole.id}-{number:04}" if part.span else whole.id, whole.audio, part.text,
            next((turn.speaker for turn in part.turns), None) or whole.speaker, part.span,
            channel=part.channel(channels),
        )
        for number, part in enumerate(parts, 1)
    ]  # fmt: skip
