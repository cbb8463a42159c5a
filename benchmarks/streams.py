"""Coffee orders as live audio: accuracy, delay, memory over ten hours, and streams held at once.

`capacity` is the one figure here that goes by the wall clock, so it needs a quiet machine.
"""

import argparse
import gc
import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import wfst_asr as asr
from benchmarks.processes import timed
from benchmarks.tasks import COFFEE, RATE, clips, coffee_orders, order_is_right, to_pcm

CHUNK = 0.1  # seconds that a client sends at a time
LATE = 0.5  # seconds within which 95% of results must come
_CHUNK_BYTES = 2 * round(CHUNK * RATE)
Feed = Callable[[bytes], bool]
"""Takes one stream's next chunk, and tells whether that brought a partial or a final result."""


def orders(noisy: bool, every: int) -> Iterator[tuple[bytes, dict[str, str]]]:
    for samples, slots in coffee_orders(noisy, slice(1, None, 2 * every)):
        yield to_pcm(samples).tobytes(), slots


def chunks(audio: bytes, size: int = _CHUNK_BYTES) -> list[bytes]:
    return [audio[at : at + size] for at in range(0, len(audio), size)]


def accuracy(recognizer: asr.Recognizer, args: argparse.Namespace) -> None:
    """Each order as a file and in a stream of its own; the clean ones also all in one stream."""
    tail = COFFEE.read_text().replace("[with <extras>]", "[with <extras>] [in a mug]")
    with_tail = asr.Recognizer(asr.grammar_from_text(tail), fast=args.fast)
    conditions = (
        ("clean", recognizer, False, b""), ("noisy", recognizer, True, b""),
        ("after 40 ms of zeros", recognizer, False, bytes(1280)),
        ("with an optional tail", with_tail, False, b""),
    )  # fmt: skip
    for name, own, noisy, before in conditions:
        right, delays, shared = [], [], own.stream()
        for audio, slots in orders(noisy, args.every):
            whole, stream = own.transcribe(before + audio, RATE), own.stream()
            behind = 0.0  # seconds by which decoding would lag a live signal
            for chunk in chunks(before + audio, 320):
                results, spent = timed(stream.feed, chunk)
                behind = max(behind - len(chunk) / 2 / RATE, 0) + spent
                ended = any(r.status == "match" and r.text == whole.text for r in results)
                if ended and not own.graph.parser.progress(whole.text.split()).following:
                    late = stream.seconds - whole.words[-1].end
                    delays.append((late, late + behind))
            outcomes = [[whole], [stream.finish()]]
            if name == "clean":  # a recording may stop sooner than the pause would end
                outcomes.append(
                    shared.feed(audio) + (shared.flush() if shared.in_utterance else [])
                )
            right.append([any(order_is_right(r, slots) for r in found) for found in outcomes])
        shares = ", ".join(f"{share:.1f}%" for share in 100 * np.mean(right, axis=0))
        print(f"{len(right)} orders, {name}: {shares} right as files, streams and one stream")
        if delays:
            audio_alone, both = 1000 * np.median(delays, axis=0)
            print(f"  {len(delays)} closed: {audio_alone:.0f} ms of audio, {both:.0f} ms with CPU")


def wake(recognizer: asr.Recognizer, args: argparse.Namespace) -> None:
    """A recorded wake phrase and, 0.1 s later, an order; against the order alone."""
    phrases = list(clips("wake-words/corpus.tsv"))[1::2]
    right = []
    for index, (audio, slots) in enumerate(orders(False, args.every)):
        samples, phrase = phrases[index * 7 % len(phrases)]
        spoken = asr.Recognizer(asr.grammar_from_phrases([phrase]), reject=False)
        ends, order = spoken.transcribe(samples, RATE).words, recognizer.transcribe(audio, RATE)
        start = recognizer.with_options(reject=False).transcribe(audio, RATE).words[0].start
        stream = recognizer.stream(wake=phrase)
        stream.feed(samples[: round((ends[-1].end + 0.05) * RATE)])
        stream.feed(audio[2 * max(round((start - 0.05) * RATE), 0) :])
        right.append([order_is_right(result, slots) for result in (order, stream.finish())])
    alone, woken = 100 * np.mean(right, axis=0)
    print(f"{len(right)} orders: {alone:.1f}% right alone, {woken:.1f}% after a wake phrase")


def memory(recognizer: asr.Recognizer, args: argparse.Namespace) -> None:
    """One stream of clean and noisy orders by turns, each followed by as much silence again."""
    pairs = zip(orders(False, 5), orders(True, 5), strict=True)
    both = [audio for pair in pairs for audio, _ in pair]
    turns = cycle([audio + bytes(len(audio)) for audio in both])
    stream, sizes = recognizer.stream(), []
    for seconds in 600, 3600 * args.hours:
        while stream.seconds < seconds:
            for chunk in chunks(next(turns), 2 * RATE):
                stream.feed(chunk)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        sizes.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
    print(
        f"resident memory: {sizes[0]:.0f} MB after ten minutes, {sizes[1]:.0f} MB after "
        f"{args.hours:g} h: {sizes[1] / sizes[0]:.2f}x"
    )


def our_stream(recognizer: asr.Recognizer) -> Feed:
    stream = recognizer.stream()
    return lambda chunk: bool(stream.feed(chunk))


def pocketsphinx_stream() -> Feed:
    """Its fastest setting, decoding only what its own endpointer takes for speech."""
    from pocketsphinx import Decoder, Endpointer

    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")
    decoder.add_jsgf_string("coffee", re.sub(r"\bI\b", "i", COFFEE.read_text()))
    decoder.activate_search("coffee")
    endpointer, held, speaking, shown = Endpointer(), b"", False, ""

    def feed(chunk: bytes) -> bool:
        nonlocal held, speaking, shown
        frames, ended = chunks(held + chunk, endpointer.frame_bytes), False
        held = frames.pop() if len(frames[-1]) < endpointer.frame_bytes else b""
        for speech in filter(None, map(endpointer.process, frames)):
            if not speaking:
                decoder.start_utt()
            decoder.process_raw(speech)
            if not (speaking := endpointer.in_speech):
                decoder.end_utt()
                ended = True
        earlier, best = shown, decoder.hyp() if speaking or ended else None
        shown = best.hypstr if best else ""
        return ended or shown != earlier

    return feed


def _worker(core: int, open_stream: Callable[[], Feed], audio: list[bytes], pipe: Any) -> None:
    """Hold as many real-time streams as are asked for, and send back how late each result was."""
    os.sched_setaffinity(0, {core})
    rng, feeds, places = np.random.default_rng(core), [], []
    while job := pipe.recv():
        count, seconds = job
        while len(feeds) < count:  # each begins somewhere else, and has been running for a while
            feeds.append(open_stream())
            places.append(int(rng.integers(len(audio))))
            for back in range(-int(rng.integers(10, 20)), 0):
                feeds[-1](audio[places[-1] + back])
        gc.collect()
        pipe.send(None)
        pipe.recv()
        began, spent, late = time.perf_counter(), time.process_time(), []
        for turn in range(round(seconds / CHUNK) * count):
            due, n = began + turn * CHUNK / count, turn % count
            if (early := due - time.perf_counter()) > 0.001:
                time.sleep(early)
            elif early < -4 * LATE:
                late = [np.inf]
                break
            if feeds[n](audio[places[n] % len(audio)]):
                late.append(time.perf_counter() - due)
            places[n] += 1
        pipe.send((late, (turn + 1) * CHUNK / (time.process_time() - spent)))


def hold(name: str, open_stream: Callable[[], Feed], args: argparse.Namespace) -> int:
    """Return the most streams found to be held, by one process on each of two cores."""
    audio = chunks(b"".join(audio for audio, _ in orders(False, args.every)))[:-1]
    warm = open_stream()
    began = time.process_time()
    for chunk in audio[:1500]:
        warm(chunk)
    count = round(CHUNK * len(audio[:1500]) / (time.process_time() - began) * args.load)
    context, pipes = multiprocessing.get_context("fork"), []
    for core in sorted(os.sched_getaffinity(0))[:2]:
        mine, theirs = context.Pipe()
        context.Process(
            target=_worker, args=(core, open_stream, audio, theirs), daemon=True
        ).start()
        pipes.append(mine)
    held, failed = 0, np.inf
    for _ in range(args.trials):
        for message in (count, args.seconds), "go":
            for pipe in pipes:
                pipe.send(message)
            replies = [pipe.recv() for pipe in pipes]
        late = np.percentile(np.concatenate([r[0] for r in replies]), 95, method="higher")
        late = np.inf if any(np.inf in r[0] for r in replies) else late
        speed = np.mean([r[1] for r in replies])
        print(f"  {name}: {len(pipes) * count} streams, {late:.3f} s late, {speed:.0f}x a core")
        held, failed = (count, failed) if late < LATE else (held, count)
        guess = max(speed * args.load, 1.05 * count) if late < LATE else min(speed, 0.9 * count)
        count = max(1, round(guess if held < guess < failed else (held + failed) / 2))
    for pipe in pipes:
        pipe.send(None)
    return len(pipes) * held


def capacity(recognizer: asr.Recognizer, args: argparse.Namespace) -> None:
    ours = hold("wfst-asr", lambda: our_stream(recognizer), args)
    theirs = hold("PocketSphinx", pocketsphinx_stream, args)
    print(f"streams held: {ours}, and {theirs} by PocketSphinx: {ours / max(theirs, 1):.1f}x")


def main() -> None:
    modes = {mode.__name__: mode for mode in (accuracy, wake, memory, capacity)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--model", default="en-us")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="use every Nth order of the test half")
    parser.add_argument("--hours", type=float, default=10, help="for memory")
    parser.add_argument("--trials", type=int, default=4, help="for capacity")
    parser.add_argument("--seconds", type=float, default=12, help="of each trial")
    parser.add_argument("--load", type=float, default=0.9, help="share of a core to try first")
    args = parser.parse_args()
    modes[args.mode](asr.Recognizer(COFFEE, model=args.model, fast=args.fast), args)


if __name__ == "__main__":
    main()
