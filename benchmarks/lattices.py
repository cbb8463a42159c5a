"""What word lattices cost and gain on real speech, and whether confidences are probabilities.

By default on AN4's test set; with --librispeech, on a tenth of dev-clean-2 with a pruned bigram,
rescored with the full trigram. With --long, the peak memory for six minutes and for an hour.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from time import process_time

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

import wfst_asr as asr
from benchmarks.processes import apart, own_peak
from benchmarks.tasks import DATA, RATE, clips
from wfst_asr.api.train_text import train_lm
from wfst_asr.decode.dictation import dictation_result, lattice_of
from wfst_asr.lm.arpa import write_arpa


def calibration(title: str, rows: list[tuple[float, bool]]) -> None:
    stated, right = np.array(rows).T
    bins = np.digitize(stated, [0.2, 0.4, 0.6, 0.8, 0.9])
    parts = [bins == number for number in np.unique(bins)]
    gap = sum(part.mean() * abs(stated[part].mean() - right[part].mean()) for part in parts)
    table = (f"{stated[p].mean():.2f}->{right[p].mean():.2f} ({p.sum()})" for p in parts)
    print(f"{title}: calibration error {gap:.3f}; stated->right: {', '.join(table)}")


def measure(recognizer: asr.Recognizer, corpus: list, rescorer: asr.Rescorer | None) -> None:
    recognizer.transcribe(corpus[0][0], RATE)
    errors, seconds, words, sentences = Counter(), Counter(), [], []
    for samples, text in corpus:
        began, said = process_time(), text.lower().split()
        pieces = list(recognizer.hear(samples, RATE))
        searched = process_time()
        result = dictation_result(pieces)
        seconds.update({"features and search": searched - began})
        seconds.update({"lattices and confidence": process_time() - searched})
        lattice = asr.WordLattice.joined(list(map(lattice_of, pieces)))
        found = {"best path": result.words, "minimum risk": lattice.mbr()}
        if rescorer:
            began = process_time()
            better = rescorer(lattice)
            seconds.update(rescoring=process_time() - began)
            found |= {"rescored": better.best_path(), "rescored, minimum risk": better.mbr()}
        texts = {name: [word.text.lower() for word in each] for name, each in found.items()}
        errors.update({name: Levenshtein.distance(said, each) for name, each in texts.items()})
        errors.update(oracle=lattice.oracle_errors(text))
        for run in Levenshtein.opcodes(texts["best path"], said):
            placed = result.words[run.src_start : run.src_end]
            words += [(word.confidence, run.tag == "equal") for word in placed]
        sentences.append((result.confidence, texts["best path"] == said))
    total = sum(len(text.split()) for _, text in corpus)
    print(f"{sum(len(samples) for samples, _ in corpus) / RATE:.0f} s of audio, {total} words")
    print("CPU:", ", ".join(f"{name} {spent:.2f} s" for name, spent in seconds.items()))
    print("WER:", ", ".join(f"{name} {100 * n / total:.1f}%" for name, n in errors.items()))
    calibration("words", words)
    calibration("sentences", sentences)


def peak_memory(minutes: int, model: str) -> float:
    """Return the megabytes that transcribing AN4's test set, repeated as one file, takes."""
    speech = np.concatenate([samples for samples, _ in clips("an4/etc/an4_test.fileids")])
    with tempfile.TemporaryDirectory() as folder:
        with soundfile.SoundFile(path := Path(folder) / "long.wav", "w", RATE, 1) as file:
            while missing := 60 * minutes * RATE - file.frames:
                file.write(speech[:missing])
        return apart(transcribe_alone, path, model)


def transcribe_alone(path: Path, model: str) -> float:
    asr.Recognizer(lm=DATA / "an4/etc/an4.lm", model=model).transcribe(path)
    return own_peak()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--librispeech", action="store_true")
    parser.add_argument("--model", default="en-us")
    parser.add_argument("--long", action="store_true")
    given = parser.parse_args()
    if given.long:
        _, short, long = (peak_memory(minutes, given.model) for minutes in (1, 6, 60))  # 1 warms up
        print(f"six minutes {short:.0f} MB, an hour {long:.0f} MB: {long / short:.2f}x")
        return
    if not given.librispeech:
        recognizer = asr.Recognizer(lm=DATA / "an4/etc/an4.lm", model=given.model)
        measure(recognizer, list(clips("an4/etc/an4_test.fileids")), None)
        return
    with tempfile.TemporaryDirectory() as folder:
        bigram = train_lm(DATA / "librispeech/book-text.txt.gz", order=2, prune=1e-6)
        write_arpa(bigram, small := Path(folder) / "2gram.arpa")
        recognizer = asr.Recognizer(lm=small, model=given.model)
        rescorer = asr.Rescorer(small, DATA / "librispeech/3gram.arpa.gz")
    corpus = asr.read_corpus(DATA / "librispeech/dev-clean-2")[5::10]  # not those used in fitting
    measure(recognizer, [(asr.read_audio(u.audio, RATE), u.text) for u in corpus], rescorer)


if __name__ == "__main__":
    main()
