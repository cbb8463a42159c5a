"""PocketSphinx against a JSGF grammar: `python -m benchmarks.sphinx GRAMMAR SETTING WAV...`.

Prints one line of text for each 16 kHz WAV file. It imports nothing of this project, so that the
whole process can be timed.
"""

import sys
import wave

from pocketsphinx import Decoder

SETTINGS = {
    "fast": {"bestpath": False},
    "wide": {"bestpath": False, "beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60},
}


def main(grammar: str, setting: str, *files: str) -> None:
    decoder = Decoder(jsgf=grammar, loglevel="FATAL", **SETTINGS[setting])
    for file in files:
        with wave.open(file) as audio:
            decoder.start_utt()
            decoder.process_raw(audio.readframes(audio.getnframes()), full_utt=True)
            decoder.end_utt()
        print(hypothesis.hypstr if (hypothesis := decoder.hyp()) else "")


if __name__ == "__main__":
    main(*sys.argv[1:])
