"""Alignment of long, altered and noisy recordings, and of sentences beside PocketSphinx's aligner.

python -m benchmarks.alignment [PART...] [-m MODEL] [--fast] [--sets FOLDER] [--tuning]

Figures come from one half of each set, and `--tuning` takes the other. The part `surrounded`
needs the folder of `recipes.speech`, for the noise and music that training never heard.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import wfst_asr as asr
from benchmarks import alignment_cases as cases
from benchmarks.processes import run_command, timed
from benchmarks.tasks import DATA, RATE, to_pcm
from wfst_asr.core.phones import unstressed
from wfst_asr.corpus.lines import Interval
from wfst_asr.corpus.transcripts import read_segmentation

CHANGED_SHARE, LONGEST_RUN = 0.05, 8
TOLERANCE = 0.025
PARTS = "words", "surrounded", "kitchen", "channels", "german", "sentences", "hour", "ten"


class Joined(NamedTuple):
    """Sentences as one recording: its samples, its words and (W, 2) each word's sentence span."""

    samples: np.ndarray
    words: list[str]
    spans: np.ndarray


class Change(NamedTuple):
    """The spoken words first:end, and the indices in the new text of what stands for them."""

    kind: str
    first: int
    end: int
    written: range


def join(utterances: Sequence, seconds: float) -> Joined:
    clips, words, spans, reached = [], [], [], 0.0
    for utterance in utterances:
        if reached >= seconds:
            break
        clips.append(to_pcm(asr.read_audio(utterance.audio, RATE)))
        said = utterance.text.split()
        words += said
        spans += [(reached, reached := reached + len(clips[-1]) / RATE)] * len(said)
    return Joined(np.concatenate(clips), words, np.array(spans))


def alter(words: list[str], foreign: list[str], seed: int = 0) -> tuple[list, dict, list[Change]]:
    """Return a changed text, the new index of each untouched word, and the changes."""
    rng = np.random.default_rng(seed)
    count = round(CHANGED_SHARE * len(words) / ((1 + LONGEST_RUN) / 2))
    room = LONGEST_RUN + 4
    starts = np.sort(rng.choice(len(words) - room * count, count)) + room * np.arange(count)
    text, kept, changes, done = [], {}, [], 0
    for number, first in enumerate([*starts.tolist(), len(words)]):
        kept |= {at: len(text) + at - done for at in range(done, first)}
        text += words[done:first]
        if first < len(words):
            kind, size = (
                ("deleted", "inserted", "replaced")[number % 3],
                rng.integers(LONGEST_RUN) + 1,
            )
            new = [] if kind == "deleted" else foreign[rng.integers(len(foreign) - size) :][:size]
            done = first + (0 if kind == "inserted" else size)
            changes.append(Change(kind, first, done, range(len(text), len(text) + len(new))))
            text += new
    return text, kept, changes


def inside(word: asr.Word, span: np.ndarray) -> bool:
    return word.start is not None and span[0] - 0.02 <= word.start and word.end <= span[1] + 0.02


def score_changes(joined: Joined, clean: asr.Result, result: asr.Result, kept: dict, changes: list):
    """Print how many words are still placed, how many changes are marked, and the false marks."""
    ends = np.maximum.accumulate([0, *(word.end or 0 for word in clean.words)])
    starts = np.minimum.accumulate([np.inf, *(w.start or np.inf for w in clean.words[::-1])])[::-1]
    marked, total, explained = Counter(), Counter(), set()
    for kind, first, end, written in changes:
        here = {s for s in result.extra if s.start < starts[end] and s.end > ends[first]}
        explained |= here if kind != "inserted" else set()
        missing = sum(result.words[at].status == "missing" for at in written)
        total[kind] += 1
        marked[kind] += 2 * missing >= len(written) if written else bool(here)
    placed = np.mean([inside(result.words[new], joined.spans[old]) for old, new in kept.items()])
    lost = sum(result.words[new].status == "missing" for new in kept.values())
    stray = len(set(result.extra) - explained)
    by_kind = ", ".join(f"{marked[kind]} of {total[kind]} {kind}" for kind in total)
    print(f"Changed text: {placed:.2%} of untouched words placed; "
          f"{marked.total() / total.total():.1%} of runs marked ({by_kind}); false marks on "
          f"{(lost + stray) / len(kept):.2%} of words ({lost} missing, {stray} extra)")  # fmt: skip


def hour(aligner: asr.Aligner, utterances: Sequence, seconds: float) -> None:
    aligner.align(utterances[-1].audio, utterances[-1].text)  # loads the kernels
    joined = join(utterances, seconds)
    clean, spent = timed(aligner.align, joined.samples, " ".join(joined.words), RATE)
    placed = np.mean(list(map(inside, clean.words, joined.spans)))
    print(f"{len(joined.samples) / RATE:.0f} s in {spent:.1f} s of CPU: {placed:.2%} of "
          f"{len(joined.words)} words in their sentence; {len(clean.extra)} extra")  # fmt: skip
    foreign = " ".join(u.text for u in utterances).split()[len(joined.words) :]
    text, kept, changes = alter(joined.words, foreign)
    score_changes(joined, clean, aligner.align(joined.samples, " ".join(text), RATE), kept, changes)


def sphinx_phones(decoder, pcm: bytes, text: str) -> list[Interval]:
    """Align as PocketSphinx's manual says: words in one pass, and phones in a second."""
    decoder.set_align_text(text)
    for second in False, True:
        if second:
            decoder.set_alignment()
        decoder.start_utt()
        decoder.process_raw(pcm, full_utt=True)
        decoder.end_utt()
    phones = decoder.get_alignment().phones()
    return [Interval(p.name, p.start / 100, (p.start + p.duration) / 100) for p in phones]


def boundaries_near(found: list[Interval], labelled: list[Interval], shift: float = 0.0) -> int:
    """Count the labelled phones that begin within TOLERANCE of the phone paired with them."""
    from rapidfuzz.distance import Levenshtein

    found = [phone for phone in found if phone.text != "SIL" and phone.text[0] != "+"]
    names = [
        [unstressed(p.text).upper().replace("AX", "AH") for p in side] for side in (found, labelled)
    ]
    return sum(
        abs(found[edit.src_start + n].start + shift - labelled[edit.dest_start + n].start)
        <= TOLERANCE
        for edit in Levenshtein.opcodes(*names)
        if edit.tag in ("equal", "replace")
        for n in range(edit.src_end - edit.src_start)
    )


def sentences(aligner: asr.Aligner, name: str, utterances: Sequence, labels: dict | None) -> None:
    """Align each sentence with both, and compare those that PocketSphinx can do."""
    import pocketsphinx

    decoder = pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")
    sums = Counter()
    for utterance in [utterances[0], *utterances]:
        samples = to_pcm(asr.read_audio(utterance.audio, RATE))
        result, ours = timed(aligner.align, samples, utterance.text, RATE)
        if not sums["warm"]:
            sums["warm"] = 1
            continue
        said = " ".join((word.spoken or word.text).lower() for word in result.words)
        try:
            phones, theirs = timed(sphinx_phones, decoder, samples.tobytes(), said)
        except RuntimeError:
            continue
        sums.update(done=1, ours=ours, theirs=theirs, seconds=len(samples) / RATE)
        if labels:
            labelled = [phone for phone in labels[utterance.id] if phone.text != "pau"]
            found = [Interval(p.text, p.start, p.end) for word in result.words for p in word.phones]
            sums.update(phones=len(labelled), our_near=boundaries_near(found, labelled))
            sums.update(their_near=boundaries_near(phones, labelled))
            sums.update(centred=boundaries_near(phones, labelled, 0.0078))
    print(f"{name}, the {sums['done']} of {len(utterances)} that PocketSphinx aligns "
          f"({sums['seconds']:.0f} s): {sums['ours']:.2f} s of CPU against {sums['theirs']:.2f} s, "
          f"{sums['theirs'] / sums['ours']:.1f}x less")  # fmt: skip
    if labels:
        shares = (sums[key] / sums["phones"] for key in ("our_near", "their_near", "centred"))
        print(
            "  within 25 ms: {:.1%} against {:.1%} ({:.1%} with its frames centred)".format(*shares)
        )


def ten_hours(options: list[str], joined: Joined, folder: Path) -> None:
    """Run the command on a recording, and on ten copies of it in one file."""
    costs = []
    for copies in 1, 10:
        with soundfile.SoundFile(folder / "long.wav", "w", RATE, 1) as file:
            for _ in range(copies):
                file.write(joined.samples)
        (folder / "long.txt").write_text(" ".join(joined.words * copies))
        files = folder / "long.wav", folder / "long.txt", "-o", folder / "long.json"
        costs.append(run_command("align", *options, *files)[:2])
        aligned = (folder / "long.json").read_text().count('"status": "aligned"')
        print(f"x{copies}: {costs[-1][0]:.1f} s of CPU, {costs[-1][1]:.0f} MB, "
              f"{aligned / len(joined.words) / copies:.2%} of words aligned")  # fmt: skip
    print("Ten against one: {:.1f}x the time, {:.2f}x the memory".format(*np.divide(*costs[::-1])))


def half(utterances: Sequence, tuning: bool) -> list:
    """Return every second speaker's utterances, or every second utterance of a lone speaker."""
    ordered = sorted(utterances, key=lambda utterance: utterance.id)
    speakers = sorted({utterance.speaker for utterance in ordered})[not tuning :: 2]
    if len({utterance.speaker for utterance in ordered}) == 1:
        return ordered[not tuning :: 2]
    return [utterance for utterance in ordered if utterance.speaker in speakers]


def sample(utterances: Sequence, count: int) -> cases.Sentences:
    """Return the samples and texts of evenly spread sentences of 5 to 30 words."""
    usable = [utterance for utterance in utterances if 5 <= len(utterance.text.split()) <= 30]
    chosen = np.unique(np.linspace(0, len(usable) - 1, count).astype(int))
    return [(asr.read_audio(usable[at].audio, RATE), usable[at].text) for at in chosen]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("-m", "--model", default="en-us")
    parser.add_argument("--corpus", default=DATA / "librispeech/dev-clean-2")
    parser.add_argument("--sets", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_args()
    parts = given.parts or [part for part in PARTS if given.sets or part != "surrounded"]
    aligner, everything = asr.Aligner(given.model, fast=given.fast), asr.read_corpus(given.corpus)
    book = half(everything, given.tuning)
    if "words" in parts:
        cases.one_word(aligner, sample(book, 300))
    if "surrounded" in parts:
        from recipes.speech import noises

        cases.surrounded(aligner, sample(book, 40), noises(given.sets, held_out=True))
    if "kitchen" in parts:
        cases.kitchen(aligner, sample(book, 48))
    if "channels" in parts:
        cases.two_channels(aligner, sample(book, 14))
    if "german" in parts:
        clips = sample(half(asr.read_corpus(DATA / "german"), given.tuning), 60)
        cases.german(asr.Aligner(given.model, fast=given.fast, language="de"), clips)
    if "sentences" in parts:
        labels = read_segmentation(DATA / "arctic/phones.ctm")
        sentences(aligner, "ARCTIC", half(asr.read_corpus(DATA / "arctic"), given.tuning), labels)
    if "hour" in parts:
        sentences(aligner, "dev-clean-2", book[::20], None)
        hour(aligner, book + half(everything, not given.tuning), 60 * given.minutes)
    if "ten" in parts:
        with tempfile.TemporaryDirectory() as folder:
            options = ["-m", given.model, *["--fast"] * given.fast]
            ten_hours(options, join(everything, 60 * given.minutes), Path(folder))


if __name__ == "__main__":
    main()
