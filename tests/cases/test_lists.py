"""Lists and Home Assistant's sentences, from audio to slots."""

import pytest

import wfst_asr as asr
from wfst_asr.grammar.lists import ListEntry


def test_a_slot_holds_a_lists_value(clip):
    recognizer = asr.Recognizer("home", fast=True).with_lists(room={"kitchen": "area.1"})
    result = recognizer.transcribe(clip("lights"))
    assert (result.text, result.slots["room"]) == ("turn on the kitchen lights", "area.1")


def test_an_unsayable_entry_is_named_and_the_rest_work(clip, tmp_path, caplog):
    (rooms := tmp_path / "rooms.txt").write_text("attic\n北京\nkitchen\n", encoding="utf-8")
    recognizer = asr.Recognizer("home", lists={"room": str(rooms)}, fast=True)
    assert recognizer.transcribe(clip("lights")).slots["room"] == "kitchen"
    assert f"{rooms}:2: '北京' cannot be pronounced" in caplog.text


def test_home_assistants_sentences(clip):
    pytest.importorskip("home_assistant_intents")
    names = [ListEntry("front door", "lock.front", {"domain": "lock"})]
    lists = {"name": names, "area": ["kitchen", "den"]}
    recognizer = asr.Recognizer("home-assistant", lists=lists, fast=True, reject=False)
    results = [recognizer.transcribe(clip(name)) for name in ("lights", "door")]
    assert [(result.rule, result.slots) for result in results] == [
        ("HassTurnOn", {"domain": "light", "area": "kitchen"}),
        ("HassTurnOff", {"name": "lock.front"}),
    ]
