"""Home Assistant's English sentences, with 60 entities: `python -m benchmarks.home_assistant`.

All speech is synthetic (two Piper voices), and so is the room. The kitchen noise is real.
"""

import argparse
import os

import home_assistant_intents
import numpy as np

import wfst_asr as asr
from benchmarks.home import Hassil, commands, home_lists, is_action, sampled_meanings
from benchmarks.tasks import RATE, across_a_room
from benchmarks.voices import speak
from wfst_asr.grammar.lists import ListEntry

# Each pair is for tuning, and for figures.
UNLISTED = (
    "fridge, oven, table lamp, wall light, humidifier, doorbell, toaster, side door, attic fan",
    "freezer, dishwasher, corner lamp, path light, boiler, alarm, blender, cellar door, desk fan",
)
QUESTIONS = (
    "who turned on the {}", "why did you turn off the {}", "should I turn on the {}",
    "do not turn off the {}", "when did I last switch on the {}",
)  # fmt: skip
ASKED_ABOUT = (
    "heater, desk lamp, TV, kettle, ceiling fan, porch light",
    "radio, floor lamp, printer, coffee maker, air purifier, night light",
)
CHATTER = (
    """did you remember to call your mother, I think it is going to rain later,
    dinner will be ready in ten minutes, that was a really good film, where did I leave my keys,
    the kitchen needs a proper clean, she turned up an hour late, we should get a new sofa,
    can you pass me the salt, the light in here is lovely, he never locks his bike,
    it is your turn to do the dishes, my train leaves at seven, let us play cards tonight,
    the shop is open until nine, stop teasing your brother, I am off to bed,
    the neighbours are away next week, what a noisy morning, thanks very much""",
    """have you fed the cat yet, the garden looks much better now, lunch is on the table,
    I slept badly last night, whose shoes are these, the bedroom could do with some paint,
    they switched schools last year, we are out of milk again, could you hand me that towel,
    it gets dark so early, she closed her shop in May, I will set the table, the bus was full,
    he plays the piano rather well, the bank opens at ten, mind the step, see you tomorrow,
    your sister rang this morning, what a lovely surprise, good night everybody,
    I forgot my umbrella, that fan of yours wrote again, my phone is nearly flat,
    the children are outside, it was cold in the office, give me five minutes,
    we watched television all evening, put your coat on, no I do not think so, well done""",
)


def cpu_seconds(work):
    before = sum(os.times()[:4])
    outcome = work()
    return outcome, sum(os.times()[:4]) - before


def compile_times():
    asr.Recognizer(asr.grammar_from_phrases(["warm up"]), fast=True)
    lists = home_lists()
    recognizer, whole = cpu_seconds(
        lambda: asr.Recognizer("home-assistant", lists=lists, fast=True)
    )
    names = [ListEntry("table lamp", context={"domain": "light"}), *lists["name"][1:]]
    _, change = cpu_seconds(lambda: recognizer.with_lists(name=names))
    print(f"CPU seconds in a warm process: compiling {whole:.2f}, changing one name {change:.2f}")


def agreement(count):
    reference = Hassil(home_assistant_intents.get_intents("en"), home_lists())
    sampled = list(sampled_meanings(asr.load_grammar("home-assistant", lists=home_lists()), count))
    same = sum(reference.meaning(text) == (rule, slots) for text, rule, slots in sampled)
    print(f"Sampled sentences with hassil's intent and slots: {same} of {len(sampled)}")


def heard(recognizer, texts):
    """Yield the final results of each text, spoken across a room and fed to a stream."""
    for turn, text in enumerate(texts):
        samples = across_a_room(np.pad(speak(text, "en", turn), (0, RATE)), turn)
        stream = recognizer.stream(RATE)
        chunks = np.array_split(samples, len(samples) // 1600)
        yield [result for result in stream.results(chunks) if result.status != "partial"]


def accuracy(count, options, verbose, part):
    recognizer = asr.Recognizer("home-assistant", lists=home_lists(), **options)
    wanted = commands("en", home_lists(), count, seed=part)
    right = wrong = 0
    for (text, *meaning), results in zip(
        wanted, heard(recognizer, (text for text, _, _ in wanted)), strict=True
    ):
        matches = [result for result in results if result.status == "match"]
        right += (good := [[r.rule, r.slots] for r in matches] == [meaning])
        wrong += any(is_action(r) and [r.rule, r.slots] != meaning for r in matches)
        if verbose and not good:
            print(f"  {text} -> {[(r.status, r.text or r.nearest) for r in results]}")
    print(f"Commands: {right} of {len(wanted)} right, {wrong} with a wrong action")

    unlisted = home_lists() | {"name": UNLISTED[part].split(", ")}
    others = commands("en", unlisted, count, naming=True, seed=part)
    outside = [
        text for text, _, _ in others if asr.check(recognizer.graph.grammar, text).rule is None
    ]
    kinds = {
        "Unlisted devices": outside,
        "Questions about a device": [
            q.format(name) for name in ASKED_ABOUT[part].split(", ") for q in QUESTIONS
        ],
        "Chatter": [" ".join(text.split()) for text in CHATTER[part].split(",")],
    }
    for kind, texts in kinds.items():
        texts = texts[: count // 3]
        acted = [[r.text for r in results if is_action(r)] for results in heard(recognizer, texts)]
        print(f"{kind}: {sum(map(bool, acted))} of {len(texts)} lead to an action")
        for text, actions in zip(texts, acted, strict=True):
            if verbose and actions:
                print(f"  {text} -> {actions}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["times", "agreement", "accuracy"])
    parser.add_argument("--count", type=int, default=90, help="commands to speak")
    parser.add_argument("--fast", action="store_true", help="the first pass alone")
    parser.add_argument("--verbose", action="store_true", help="print each mistake")
    parser.add_argument("--tuning", action="store_true", help="use the other sentences")
    given = parser.parse_args()
    if given.only in (None, "times"):
        compile_times()
    if given.only in (None, "agreement"):
        agreement(1000)
    if given.only in (None, "accuracy"):
        accuracy(given.count, {"fast": given.fast}, given.verbose, int(not given.tuning))


if __name__ == "__main__":
    main()
