"""Free text, with the shared trigram and with nothing: `python -m benchmarks.dictation MODE`.

Word errors are on dev-clean-2 at default settings, with no speaker labels. Numerals and
abbreviations are read aloud before any system's text is scored.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

import wfst_asr as asr
from benchmarks.processes import run_command, timed
from benchmarks.tasks import DATA, RATE, to_pcm
from wfst_asr.core.arrays import Floats
from wfst_asr.lexicon.read import english_lexicon
from wfst_asr.lexicon.spoken import readings

ITEMS = {
    "tuning": """oat milk, dish soap, paper towels, green beans, olive oil, two dozen eggs,
        peanut butter, light bulbs, cat food, brown rice, toothpaste, sour cream, trash bags,
        red onions, batteries""",
    "figures": """orange juice, baking powder, frozen peas, kitchen foil, black pepper, tomatoes,
        washing powder, cheddar cheese, ground coffee, chicken soup, shampoo, apple cider,
        birthday candles, sweet potatoes, maple syrup""",
}
SONGS = {
    "tuning": """yellow submarine, hotel california, dancing queen, let it be, purple rain,
        stand by me, moon river, amazing grace, the sound of silence, born to run, blue suede shoes,
        imagine, over the rainbow, wonderful world, bridge over troubled water""",
    "figures": """here comes the sun, stairway to heaven, sweet caroline, yesterday, ring of fire,
        good vibrations, dancing in the dark, silent night, my way, fly me to the moon, respect,
        summertime, eye of the tiger, rolling in the deep, california dreaming""",
}
_WILDCARDS = "public <a> = add <GARBAGE> {item} to my list | play <GARBAGE> {item};"


def spoken(text: str) -> list[str]:
    tokens = re.sub(r"(?<=[^\W\d])[-—]|—", " ", text).split()
    return [word for token in tokens for word in readings(token, english_lexicon())[0]]


def sample(args: argparse.Namespace) -> list[asr.Utterance]:
    """Even utterances are for tuning, and odd ones for figures."""
    listed = asr.read_corpus(DATA / "librispeech" / "dev-clean-2")
    return listed[int(not args.tuning) :: 2][:: args.every]


def report(name: str, hear: Callable[[Path], str], files: Sequence[Path], texts: list[str]) -> None:
    found, seconds = timed(lambda: list(map(hear, files)))
    said = list(map(spoken, texts))
    errors = sum(map(Levenshtein.distance, map(spoken, found), said))
    words = sum(map(len, said))
    print(f"{name}: {100 * errors / words:.1f}% ({errors}/{words}) in {seconds:.1f} s", flush=True)


def trigram(args: argparse.Namespace, folder: Path) -> None:
    clips = sample(args)
    for name in args.systems or ("default", "fast"):
        options = {"default": {}, "fast": {"fast": True}}.get(name, {"model": name})
        own = asr.Recognizer(lm=DATA / "librispeech" / "3gram.arpa.gz", **options)
        files, texts = [u.audio for u in clips], [u.text for u in clips]
        report(name, lambda file, own=own: own.transcribe(file).text, files, texts)


def free(args: argparse.Namespace, folder: Path) -> None:
    """Each system reads the same M4A files. Loading models is not counted, for any of them."""
    clips = sample(args)
    files = [_as_m4a(asr.read_audio(u.audio, RATE), folder / f"{u.id}.m4a") for u in clips]
    systems = {"default": _ours, "transformers": _transformers, "pocketsphinx": _pocketsphinx}
    print(f"{sum(asr.read_audio(file, RATE).size for file in files) / RATE:.0f} s of audio")
    for name in args.systems or systems:
        (hear := systems[name]())(files[0])
        report(name, hear, files, [u.text for u in clips])


def _as_m4a(samples: Floats, path: Path) -> Path:
    import av

    with av.open(str(path), "w") as file:
        stream = file.add_stream("aac", rate=RATE, layout="mono")
        stream.codec_context.bit_rate = 48000
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def _ours() -> Callable[[Path], str]:
    recognizer = asr.Recognizer()
    return lambda file: recognizer.transcribe(file).text


def _transformers() -> Callable[[Path], str]:
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

    logging.set_verbosity_error()
    torch.set_num_threads(1)
    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()

    def hear(file: Path) -> str:
        features = processor(asr.read_audio(file, RATE), sampling_rate=RATE, return_tensors="pt")
        tokens = model.generate(features.input_features, language="en", task="transcribe")
        return processor.decode(tokens[0], skip_special_tokens=True)

    return hear


def _pocketsphinx() -> Callable[[Path], str]:
    from pocketsphinx import Decoder

    decoder = Decoder(loglevel="FATAL")

    def hear(file: Path) -> str:
        decoder.start_utt()
        decoder.process_raw(to_pcm(asr.read_audio(file, RATE)).tobytes(), full_utt=True)
        decoder.end_utt()
        return found.hypstr if (found := decoder.hyp()) else ""

    return hear


def silence(args: argparse.Namespace, folder: Path) -> None:
    """Ten minutes: zeros, hiss, the kitchen, and noise and music that training never had."""
    from recipes.speech import noises

    parts = [np.zeros(30 * RATE, np.float32), np.random.default_rng(0).normal(0, 1e-3, 30 * RATE)]
    parts.append(asr.read_audio(DATA / "coffee-orders" / "kitchen.flac", RATE)[: 90 * RATE])
    unseen = [asr.read_audio(file, RATE) for file in noises(args.sets, held_out=True)]
    samples = np.concatenate([*parts, *(each[: 30 * RATE] for each in unseen)])[: 600 * RATE]
    result = asr.Recognizer().transcribe(samples.astype(np.float32), RATE)
    print(f"{len(result.words)} words in {len(samples) / RATE:.0f} s:", result.words)


def boundaries(args: argparse.Namespace, folder: Path) -> None:
    """Word edges within 50 ms of a boundary between the set's own phones, matched by alignment."""
    edges: dict[str, list[float]] = {}
    for line in (DATA / "arctic" / "phones.ctm").read_text().splitlines():
        name, _, start, length, phone = line.split()[:5]
        if phone.lower() not in ("pau", "sil"):
            edges.setdefault(name, []).append((float(start), float(start) + float(length)))
    systems = {"default": _our_words(), "Whisper's own timestamps": _whispers_words()}
    aligner, near = asr.Aligner(), {name: [] for name in systems}
    for clip in asr.read_corpus(DATA / "arctic" / "corpus.tsv"):
        words = [w for w in aligner.align(clip.audio, clip.text).words if w.phones]
        counts = np.cumsum([0, *(len(word.phones) for word in words)])
        if counts[-1] != len(phones := edges[clip.id]):  # its words cannot be told apart
            continue
        truth = [(phones[a][0], phones[b - 1][1]) for a, b in pairwise(counts)]
        for name, hear in systems.items():
            found = hear(clip.audio)
            texts = ([" ".join(spoken(word.text)) for word in each] for each in (found, words))
            for ours, theirs, size in Levenshtein.opcodes(*texts).as_matching_blocks():
                for word, span in zip(found[ours : ours + size], truth[theirs:], strict=False):
                    errors = np.abs(np.subtract((word.start, word.end), span))
                    near[name] += (errors <= 0.05).tolist()
    for name, own in near.items():
        print(f"{name}: {100 * np.mean(own):.1f}% of {len(own)} word edges lie within 50 ms")


def _our_words() -> Callable[[Path], list[asr.Word]]:
    recognizer = asr.Recognizer()
    return lambda file: recognizer.transcribe(file).words


def _whispers_words() -> Callable[[Path], list[asr.Word]]:
    from transformers import logging, pipeline

    logging.set_verbosity_error()
    whisper = pipeline("automatic-speech-recognition", "openai/whisper-tiny")
    options = {"return_timestamps": "word", "generate_kwargs": {"language": "en", "num_beams": 1}}

    def hear(file: Path) -> list[asr.Word]:
        chunks = whisper(asr.read_audio(file, RATE), **options)["chunks"]
        return [asr.Word(each["text"].strip(), *each["timestamp"], 1.0) for each in chunks]

    return hear


def wildcards(args: argparse.Namespace, folder: Path) -> None:
    """Synthetic speech, from Piper's voices."""
    from benchmarks.voices import speak

    recognizer = asr.Recognizer(asr.grammar_from_text(_WILDCARDS))
    part = "tuning" if args.tuning else "figures"
    items, songs = (re.split(r",\s+", each[part]) for each in (ITEMS, SONGS))
    wanted = [(f"add {x} to my list", x) for x in items] + [(f"play {x}", x) for x in songs]
    right = 0
    for index, (sentence, item) in enumerate(wanted):
        result = recognizer.transcribe(speak(sentence, "en", index), RATE)
        found = result.slots.get("item", {}).get("text", "")
        right += (same := "".join(spoken(found)) == "".join(spoken(item)))
        print(
            *[] if same else [f"{sentence}: {result.text or (result.reason, result.heard)}\n"],
            end="",
        )
    print(f"{right} of {len(wanted)} right")


def names(args: argparse.Namespace, folder: Path) -> None:
    """Errors on words that the dictionary lacks, with and without a shuffled text that has them."""
    listed = asr.read_corpus(DATA / "librispeech" / "dev-clean-2")
    known = english_lexicon()

    def rare(text: str) -> Iterator[str]:
        return (w for w in text.lower().split() if w not in known and w.isalpha())

    everything = sorted({word for u in listed for word in rare(u.text)})
    (folder / "names.txt").write_text(" ".join(map(str.title, everything)))
    clips = [u for u in sample(args) if any(rare(u.text))]
    for lm in None, folder / "names.txt":
        recognizer, missed, errors = asr.Recognizer(lm=lm), [], 0
        for clip in clips:
            found = spoken(recognizer.transcribe(clip.audio).text)
            missed += [word not in found for word in rare(clip.text)]
            errors += Levenshtein.distance(found, spoken(clip.text))
        given = f"a text of {len(everything)} rare words" if lm else "no text"
        print(f"with {given}: {sum(missed)} of {len(missed)} wrong; {errors} errors in all")


def long(args: argparse.Namespace, folder: Path) -> None:
    """Whole processes, on six minutes and on an hour."""
    clips = [asr.read_audio(u.audio, RATE) for u in sample(args)]
    for minutes in 6, 60:
        samples = np.resize(np.concatenate(clips), minutes * 60 * RATE)
        soundfile.write(folder / "long.wav", to_pcm(samples), RATE)
        used = run_command("transcribe", folder / "long.wav")
        print(f"{minutes} minutes: {used.seconds:.1f} s, {used.megabytes:.0f} MB", flush=True)


def main() -> None:
    modes = {m.__name__: m for m in (trigram, free, silence, boundaries, wildcards, names, long)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", choices=modes, nargs="+")
    parser.add_argument("--systems", nargs="*")
    parser.add_argument("--every", type=int, default=1, help="use every Nth utterance of the half")
    parser.add_argument("--tuning", action="store_true", help="use the other half")
    parser.add_argument("--sets", type=Path, help="as for the recipes, for `silence`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for mode in args.modes:
            modes[mode](args, Path(folder))


if __name__ == "__main__":
    main()
