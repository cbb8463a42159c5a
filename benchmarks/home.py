"""A home of 60 entities, 10 areas and 2 floors, and what hassil makes of sentences about it."""

import json
import re
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from wfst_asr.core.words import GARBAGE
from wfst_asr.grammar.lists import ListEntry
from wfst_asr.grammar.load import load_grammar
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences

_HERE = "the speaker's area"
_MADE_UP = "zork quux"
AREAS = [
    "kitchen", "living room", "bedroom", "bathroom", "office", "garage", "hallway", "dining room",
    "nursery", "basement",
]  # fmt: skip
FLOORS = ["upstairs", "downstairs"]
ENTITIES = {
    "light": "desk lamp, floor lamp, ceiling light, porch light, LED strip, reading lamp, "
    "chandelier, night light, pendant light, mirror light, closet light, stair light, "
    "garden lights, bedside lamp, lava lamp, pantry light, driveway light, island lights",
    "switch": "coffee maker, kettle, heater, dehumidifier, printer, Christmas tree, water pump, "
    "EV charger, towel rail, electric blanket",
    "fan": "ceiling fan, extractor fan, air purifier",
    "cover": "left blind, right blind, skylight, patio awning, driveway gate",
    "lock": "front door, back door, shed lock",
    "media_player": "TV, soundbar, radio, projector",
    "climate": "thermostat, air conditioner",
    "sensor": "outside temperature, power usage, soil moisture, battery level",
    "binary_sensor": "mailbox, leak detector, attic window",
    "scene": "movie night, dinner time",
    "script": "good morning routine",
    "vacuum": "robot",
    "valve": "sprinkler",
    "todo": "chores",
    "person": "Anna",
    "weather": "forecast",
}


def home_lists():
    names = [
        ListEntry(name, context={"domain": domain})
        for domain, listed in ENTITIES.items()
        for name in listed.split(", ")
    ]
    return {"name": names, "area": AREAS, "floor": FLOORS}


class Hassil:
    """What Home Assistant makes of a text: hassil's best match, heard in a known area."""

    def __init__(self, source, lists):
        import hassil

        self.intents = hassil.Intents.from_dict(source)
        self.lists = {
            name: hassil.TextSlotList.from_tuples(
                (e, e) if isinstance(e, str) else (e.text, e.value or e.text, e.context)
                for e in entries
            )
            for name, entries in lists.items()
        }

    def meaning(self, text):
        """Return the intent and slots, or None."""
        from hassil import recognize_best

        found = recognize_best(
            text, self.intents, self.lists, intent_context={"area": _HERE}, best_slot_name="name"
        )
        if found is None:
            return None
        values = {name: slot.value for name, slot in found.entities.items() if slot.value != _HERE}
        return found.intent.name, {
            name: value.strip() if isinstance(value, str) else value
            for name, value in values.items()
        }


def sampled_meanings(grammar, count, seed=0):
    """Yield the text, intent and slots of random sentences, with made-up words for wildcards."""
    parser = Parser(grammar, {})
    for sample in sample_sentences(grammar, count, np.random.default_rng(seed)):
        words = " ".join(sample).replace(GARBAGE, _MADE_UP).split()
        parse = parser.parse(words)
        written = (" ".join(words[a:b]) if t == GARBAGE else t for t, a, b in parse.tokens)
        yield " ".join(written), parse.rule, parse.slots


def commands(language, lists, count, *, naming=False, seed=0):
    """Return the text, intent and slots of random sentences with no wildcard and no skip words.

    With `naming`, each has a name from the lists.
    """
    import home_assistant_intents

    source = home_assistant_intents.get_intents(language) | {"skip_words": []}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "sentences.json").write_text(json.dumps(source))
        grammar = load_grammar(path, lists=lists)
    plain = (
        (text, rule, slots)
        for text, rule, slots in sampled_meanings(grammar, 20 * count, seed)
        if _MADE_UP not in text and ("name" in slots or not naming)
    )
    return list(islice(plain, count))


def is_action(result):
    """Tell whether Home Assistant would do something, and not merely answer."""
    return result.status == "match" and not re.search("Get|Status|Respond|Nevermind", result.rule)
