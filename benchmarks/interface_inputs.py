"""The files that `benchmarks.interfaces` works on, each made at some multiple of its usual size."""

import gzip
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

import wfst_asr as asr
from benchmarks.commands import lower_case
from benchmarks.scoring import as_ctm, as_trn, garbled
from benchmarks.tasks import COFFEE, DATA, RATE, to_pcm
from wfst_asr.core.resources import bundled
from wfst_asr.corpus.read import write_corpus

_WORDS_A_LINE = 15
_AS_THEY_ARE = {
    "coffee": COFFEE,
    "an4_lexicon": DATA / "an4/etc/an4.dic",
    "an4_lm": DATA / "an4/etc/an4.lm",
    "kaldi": DATA.parent / "peers/kaldi-an4",
}


@cache
def _book() -> list[str]:
    return gzip.decompress((DATA / "librispeech/book-text.txt.gz").read_bytes()).decode().split()


@cache
def _dictionary() -> list[str]:
    lines = (bundled("lexicons") / "en-us.dict").read_text().splitlines()
    plain = [line for line in lines if line.partition("\t")[0].isalpha()]
    return [plain[at] for at in np.random.default_rng(9).permutation(len(plain))]


def _lines(words: Sequence[str]) -> list[str]:
    return [" ".join(words[at : at + _WORDS_A_LINE]) for at in range(0, len(words), _WORDS_A_LINE)]


class Inputs:
    """Maps a name such as `names.txt` to a file that the method `names` writes when first asked.

    In a template the dot is an underscore, `{usual_names_txt}` is that file at the usual size, and
    `{n500}` is the number 500 at this scale.
    """

    def __init__(self, folder: Path, scale: float) -> None:
        self.folder, self.scale = folder / str(scale), scale
        self.folder.mkdir(exist_ok=True)

    def __getitem__(self, key: str) -> str:
        if key[1:].isdigit():
            return str(self.count(int(key[1:])))
        if key.startswith("usual_"):
            return Inputs(self.folder.parent, 1)[key.removeprefix("usual_")]
        if key in _AS_THEY_ARE:
            return str(_AS_THEY_ARE[key])
        path = self.folder / key.replace("_", ".")
        if not path.exists() and (text := getattr(self, key.partition("_")[0])(path)):
            path.write_text(text)
        return str(path)

    def count(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def out(self, path: Path) -> None:
        """A name for a command to write to."""

    def orders(self, path: Path) -> None:
        """A folder of 10 coffee orders as WAV."""
        path.mkdir()
        for file in sorted((COFFEE.parent / "audio").iterdir())[-self.count(10) :]:
            soundfile.write(path / f"{file.stem}.wav", to_pcm(asr.read_audio(file, RATE)), RATE)

    def peer(self, path: Path) -> str:
        return lower_case(COFFEE, self.folder).read_text()

    def talk(self, path: Path) -> None:
        """About 60 s of LibriSpeech as one recording, or its text."""
        clips, texts = [], []
        for utterance in asr.read_corpus(DATA / "librispeech/dev-clean-2")[700:]:
            clips.append(asr.read_audio(utterance.audio, RATE))
            texts.append(utterance.text)
            if sum(map(len, clips)) >= self.count(60) * RATE:
                break
        soundfile.write(path.with_suffix(".wav"), to_pcm(np.concatenate(clips)), RATE)
        path.with_suffix(".txt").write_text("\n".join(texts))

    def _start_of_talk(self, path: Path, seconds: float) -> None:
        samples = asr.read_audio(self["talk_wav"], RATE, span=(0, seconds * self.scale))
        soundfile.write(path, to_pcm(samples), RATE)

    def dictated(self, path: Path) -> None:
        self._start_of_talk(path, 12)

    def clip(self, path: Path) -> None:
        self._start_of_talk(path, 3)

    def _an4(self, path: Path, usual: int) -> None:
        path.with_suffix("").mkdir()
        corpus = []
        for u in asr.read_corpus(DATA / "an4/etc/an4_train.fileids")[-self.count(usual) :]:
            wav = path.with_suffix("") / f"{u.id}.wav"
            soundfile.write(wav, to_pcm(asr.read_audio(u.audio, RATE)), RATE)
            corpus.append(asr.Utterance(u.id, wav, u.text, u.speaker))
        write_corpus(path, corpus)

    def few(self, path: Path) -> None:
        self._an4(path, 20)

    def many(self, path: Path) -> None:
        self._an4(path, 60)

    def table(self, path: Path) -> str:
        """A corpus of 5,000 rows whose recordings are never opened."""
        lines = enumerate(_lines(_book()[: self.count(5000) * _WORDS_A_LINE]))
        return "audio\ttext\n" + "".join(f"{at}.wav\t{line}\n" for at, line in lines)

    def text(self, path: Path) -> str:
        return "\n".join(_lines(_book()[-self.count(100_000) :])) + "\n"

    def marked(self, path: Path) -> str:
        return "".join(f"<s> {line} </s>\n" for line in self.text(path).splitlines())

    def lm(self, path: Path) -> None:
        """Trigrams of 20,000 words of text, or their graph."""
        if path.suffix == ".graph":
            asr.Recognizer(lm=self["lm_arpa"]).graph.save(path)
            return
        (text := path.with_suffix(".txt")).write_text(
            "\n".join(_lines(_book()[-self.count(20_000) :]))
        )
        asr.write_arpa(asr.train_lm(text), path)

    def words(self, path: Path) -> str:
        return "\n".join(_dictionary()[: self.count(5000)]) + "\n"

    def names(self, path: Path) -> str:
        """1,000 names, each a dictionary word and an unknown one, as a list or a grammar."""
        words = [line.split()[0] for line in _dictionary()[-2 * self.count(1000) :]]
        names = list(map("{} {}ski".format, words[::2], words[1::2]))
        if path.suffix == ".txt":
            return "\n".join(names)
        rules = f"public <call> = call <name> {{name}};\n<name> = {' | '.join(names)};\n"
        return f"#JSGF V1.0;\ngrammar calls;\n{rules}"

    def accent(self, path: Path) -> str:
        return "optional T -> D / [1 2] R? _ 0\n" * self.count(20)

    def ref(self, path: Path, errors: float = 0) -> str:
        """500 sentences as trn or CTM."""
        lines = _lines(_book()[: self.count(500) * _WORDS_A_LINE])
        texts = {f"reader-{at:05}": line.split() for at, line in enumerate(lines)}
        if errors:
            texts = garbled(texts, errors, np.random.default_rng(round(100 * errors)))
        return (as_trn if path.suffix == ".trn" else as_ctm)(texts)

    def good(self, path: Path) -> str:
        return self.ref(path, 0.1)

    def poor(self, path: Path) -> str:
        return self.ref(path, 0.2)
