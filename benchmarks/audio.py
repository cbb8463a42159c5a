"""The CPU time of reading audio beside soundfile alone, and where long recordings are cut."""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.tasks import DATA, RATE
from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.audio.read import read_audio
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.transcripts import read_segmentation

ARCTIC = DATA / "arctic"


def time_reading(speech: np.ndarray, folder: Path) -> None:
    """Print the milliseconds that nine seconds of speech take to read in several forms."""
    for name, rate, channels in ("a.wav", RATE, 1), ("a.flac", RATE, 1), ("b.wav", 44_100, 2):
        mono = read_audio(speech[: 9 * RATE], rate, sample_rate=RATE)
        soundfile.write(path := folder / name, np.tile(mono[:, None], channels), rate)
        ours, plain = (
            min(timeit.repeat(read, timer=time.process_time, number=20, repeat=5)) * 50
            for read in (
                partial(read_audio, path, RATE),
                partial(soundfile.read, path, dtype="float32"),
            )
        )
        print(f"{path.suffix} {rate} Hz x{channels}: {ours:.2f} ms; soundfile.read {plain:.2f} ms")


def main() -> None:
    """Join the ARCTIC sentences, and count the cuts that its phone labels put in a pause."""
    phones = read_segmentation(ARCTIC / "phones.ctm")
    clips, paused = [], []
    for utterance in read_corpus(ARCTIC):
        clips.append(read_audio(utterance.audio, RATE))
        paused.append(np.ones(len(clips[-1]), bool))
        for phone, start, end in phones[utterance.id]:
            paused[-1][round(start * RATE) : round(end * RATE)] = phone == "pau"
    speech, pause = np.concatenate(clips), np.concatenate(paused)
    with tempfile.TemporaryDirectory() as folder:
        time_reading(speech, Path(folder))
    for longest in 30, 10:
        began = time.process_time()
        cuts = [start for start, _ in cut_at_pauses(clips, RATE, longest=longest)][1:]
        speed = len(speech) / RATE / (time.process_time() - began)
        print(f"Pieces of up to {longest} s: {pause[cuts].sum()} of {len(cuts)} cuts in a pause, "
              f"at {speed:.0f}x real time")  # fmt: skip


if __name__ == "__main__":
    main()
