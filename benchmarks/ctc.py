"""A pretrained CTC model on clean coffee orders, alone and under the grammar.

Run `python -m benchmarks.ctc [ORDERS]`. The network hears each order once, on one core.
"""

import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, islice

import wfst_asr as asr
from benchmarks.command_sets import lacking_a_word
from benchmarks.tasks import COFFEE, RATE, coffee_orders, order_is_right
from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.ctc import BLANK, FIRST_LETTER

NAME = "facebook/wav2vec2-base-960h"


def greedy_text(model: asr.Model, log_posteriors: Floats) -> str:
    """Return the likeliest token of each frame, with repeats and then blanks removed."""
    letters = model.phones.names[2:]
    pdfs = (pdf for pdf, _ in groupby(model.emissions.pdf_of_token[log_posteriors.argmax(axis=1)]))
    return "".join(
        letters[p - FIRST_LETTER] if p >= FIRST_LETTER else " " for p in pdfs if p != BLANK
    )


def report(model: asr.Model, orders: Iterable[tuple[Floats, dict[str, str]]]) -> None:
    outputs, network_time = {}, 0.0

    def network(samples: Floats) -> Floats:
        nonlocal network_time
        if (key := samples.tobytes()) not in outputs:
            began = time.process_time()
            outputs[key] = model.frontend.network(samples)
            network_time += time.process_time() - began
        return outputs[key]

    cached = replace(model, frontend=replace(model.frontend, network=network))
    strict, grammar = asr.Recognizer(COFFEE, model=cached), asr.load_grammar(COFFEE)
    lenient = strict.with_options(reject=False)
    rows, accepted, seconds, search_time = [], [], 0.0, 0.0
    for samples, slots in orders:
        alone = asr.check(grammar, greedy_text(model, network(samples)))
        unchecked = lenient.transcribe(samples, RATE)
        began = time.process_time()
        checked = strict.transcribe(samples, RATE)
        search_time += time.process_time() - began
        rows.append([order_is_right(result, slots) for result in (alone, unchecked, checked)])
        if lacking := lacking_a_word(COFFEE.read_text(), slots, len(rows)):
            missed = asr.Recognizer(asr.grammar_from_text(lacking), model=cached)
            accepted.append(missed.transcribe(samples, RATE).status == "match")
        seconds += len(samples) / RATE
    names = "alone", "under the grammar, without rejection", "under the grammar"
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        print(f"{name}: {sum(column)} of {len(rows)} right")
    print(f"near misses: {sum(accepted)} of {len(accepted)} accepted")
    print(f"CPU s per s of audio: network {network_time / seconds:.3f}, ", end="")
    print(f"all else {search_time / seconds:.4f}")


def main() -> None:
    import torch

    torch.set_num_threads(1)
    report(asr.load_model(NAME), islice(coffee_orders(), int(sys.argv[1]) if sys.argv[1:] else 105))


if __name__ == "__main__":
    main()
