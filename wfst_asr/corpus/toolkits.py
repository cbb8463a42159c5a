"""Corpora in the layouts of Kaldi, Sphinx and LibriSpeech."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from wfst_asr.audio.find import AUDIO_SUFFIXES
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import read_text
from wfst_asr.corpus.lines import keyed_lines, numbered_lines, parse_span, split_trn
from wfst_asr.corpus.utterance import Utterance

LIBRISPEECH_SUFFIX = ".trans.txt"


def read_kaldi(folder: Path, *, need_text: bool) -> list[Utterance]:
    """Read wav.scp, with text, utt2spk and segments where they exist. No command is run."""
    recordings = _kaldi_recordings(folder)
    texts = keyed_lines(folder / "text") if need_text or (folder / "text").exists() else {}
    speakers = keyed_lines(folder / "utt2spk") if (folder / "utt2spk").exists() else {}
    listing = folder / "segments"
    parts: dict[str, tuple[Path, tuple[float, float] | None]] = {}
    if listing.exists():
        for name, (line, rest) in keyed_lines(listing).items():
            fields = rest.split()
            if len(fields) != 3:
                remedy = "write four fields: utterance id, recording id, start and end"
                raise SourceError(listing, line, "this is not a segment", remedy)
            if fields[0] not in recordings:
                problem = f"the recording {fields[0]} is not in wav.scp"
                raise SourceError(listing, line, problem, "add it there, or delete this line")
            parts[name] = recordings[fields[0]], parse_span(fields[1], fields[2], listing, line)
    else:
        listing = folder / "wav.scp"
        parts = {name: (audio, None) for name, audio in recordings.items()}
    for name, (line, _) in texts.items():
        if name not in parts:
            problem = f"the utterance {name} is not in {listing.name}"
            raise SourceError(folder / "text", line, problem, "add it there, or delete this line")
    utterances = []
    for name, (audio, span) in parts.items():
        if need_text and name not in texts:
            problem = f"the utterance {name} has no line here"
            raise SourceError(folder / "text", None, problem, f"add one, or edit {listing.name}")
        text = " ".join(texts[name][1].split()) if name in texts else None
        utterances.append(
            Utterance(name, audio, text, speakers.get(name, (0, ""))[1] or None, span)
        )
    return utterances


def _kaldi_recordings(folder: Path) -> dict[str, Path]:
    # Kaldi's paths are relative to where a recipe runs, which is usually above the data folder.
    bases = [folder, Path(), *folder.absolute().parents[:3]]
    recordings = {}
    for name, (line, entry) in keyed_lines(folder / "wav.scp").items():
        if entry.endswith("|"):
            problem = f"the audio of {name} is a command, and commands are never run"
            remedy = "write the audio file's path instead; FLAC, SPHERE and MP3 are read directly"
            raise SourceError(folder / "wav.scp", line, problem, remedy)
        if not entry or re.search(r"\.ark:\d+$", entry):
            problem = f"{name} has no audio file of its own"
            raise SourceError(folder / "wav.scp", line, problem, "write a path after the id")
        recordings[name] = _first_existing(base / entry for base in bases) or folder / entry
    return recordings


def read_sphinx(path: Path, *, need_text: bool) -> list[Utterance]:
    """Read a .fileids list, with the .transcription beside it and the audio under ../wav."""
    names = [line.replace("\\", "/") for _, line in numbered_lines(read_text(path))]
    transcription = path.with_suffix(".transcription")
    texts: Sequence[str | None] = [None] * len(names)
    if need_text or transcription.exists():
        texts = _sphinx_texts(transcription, names)
    root = path.parent.resolve().parent / "wav"
    utterances = []
    for name, text in zip(names, texts, strict=True):
        choices = (root / (name + suffix) for suffix in (*AUDIO_SUFFIXES, ".WAV", ".SPH", ""))
        audio = _first_existing(choices) or root / f"{name}.wav"
        *folders, stem = name.split("/")
        utterances.append(Utterance(stem, audio, text, folders[-1] if folders else None))
    return utterances


def _sphinx_texts(path: Path, names: list[str]) -> list[str]:
    lines = [(number, *split_trn(line)) for number, line in numbered_lines(read_text(path))]
    remedy = "give it one line for each line of the .fileids file, in the same order"
    for (number, _, label), name in zip(lines, names, strict=False):
        if label and label.split("/")[-1].lower() != name.split("/")[-1].lower():
            raise SourceError(path, number, f"this line is for {label}, not for {name}", remedy)
    if len(lines) != len(names):
        raise SourceError(path, None, f"it has {len(lines)} lines for {len(names)} files", remedy)
    # A numbered pronunciation, as in THE(2), is the same word.
    return [re.sub(r"(?<=\S)\(\d+\)(?!\S)", "", text) for _, text, _ in lines]


def read_librispeech(files: list[Path]) -> list[Utterance]:
    """Read every chapter's .trans.txt among these files. Each chapter is a reader's session."""
    audio = {(f.parent, f.stem): f for f in files if f.suffix.lower() in AUDIO_SUFFIXES}
    utterances = []
    for chapter in files:
        if chapter.name.endswith(LIBRISPEECH_SUFFIX):
            for name, (_, text) in keyed_lines(chapter).items():
                path = audio.get((chapter.parent, name)) or chapter.parent / f"{name}.flac"
                reader, _, rest = name.partition("-")
                utterances.append(Utterance(name, path, text, reader, None, rest.split("-")[0]))
    return utterances


def _first_existing(paths: Iterable[Path]) -> Path | None:
    return next(filter(os.path.isfile, paths), None)
