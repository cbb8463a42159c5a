"""Synthetic speech for benchmarks: Piper's voices for English, and espeak-ng for other languages.

It needs `pip install piper-tts`, or the espeak-ng program. Clips are kept in the cache folder.
"""

import hashlib
import json
import subprocess
import wave
from functools import cache
from pathlib import Path

import numpy as np

import wfst_asr as asr
from benchmarks.tasks import RATE
from wfst_asr.core.resources import cache_folder

PIPER_VOICES = "en_US-ljspeech-medium", "en_US-john-medium"


def speak(text, language, turn):
    """Return samples at RATE with 0.5 s of faint noise on each side. Voices take turns."""
    voice = PIPER_VOICES[turn % 2] if language == "en" else language + ("", "+f3")[turn % 2]
    name = hashlib.sha256(f"{voice} {text}".encode()).hexdigest()[:24]
    if not (path := cache_folder() / "synthetic" / f"{name}.wav").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        if language == "en":
            with wave.open(str(draft), "wb") as file:
                _piper(voice).synthesize_wav(text + ".", file)
        else:
            subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", draft, text], check=True)
        draft.rename(path)
    samples = np.pad(0.5 * asr.read_audio(path, RATE), RATE // 2)
    return samples + np.random.default_rng(turn).normal(0, 3e-4, len(samples)).astype(np.float32)


@cache
def _piper(voice):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from piper import PiperConfig, PiperVoice

    locale, speaker, quality = voice.split("-")
    weights, config = (
        hf_hub_download("rhasspy/piper-voices", f"en/{locale}/{speaker}/{quality}/{voice}{suffix}")
        for suffix in (".onnx", ".onnx.json")
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return PiperVoice(
        session=onnxruntime.InferenceSession(weights, options),
        config=PiperConfig.from_dict(json.loads(Path(config).read_text(encoding="utf-8"))),
    )
