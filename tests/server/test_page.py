"""The page in a real browser. With SCREENSHOT=docs/images/page.png this renews that picture."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def page(server, pcm, tmp_path_factory):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    voice = tmp_path_factory.mktemp("microphone") / "voice.wav"
    soundfile.write(voice, np.frombuffer(pcm("timer.flac", 48000, then=2), "<i2"), 48000)
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    flags += [f"--use-file-for-fake-audio-capture={voice}"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        page, errors = browser.new_page(viewport={"width": 1100, "height": 560}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(str(server.http))
        yield page
        browser.close()
    assert errors == []


def test_recording_shows_text_slots_confidence_and_word_times(page):
    expect(page.locator("#checked")).to_contain_text("No faults")
    page.get_by_role("button", name="Record").click()
    result = page.locator("article", has_text="set a timer for twenty five minutes").first
    expect(result).to_be_visible()
    page.get_by_role("button", name="Stop").click()

    expect(result.locator(".slots td")).to_have_text(["seconds", "1500"])
    expect(result).to_contain_text("Rule timer, confidence")
    starts = result.locator(".words td:nth-child(2)").all_inner_texts()
    assert len(starts) == 7
    assert starts == sorted(starts, key=float)
    expect(page.get_by_role("button", name="Record")).to_be_enabled()
    if picture := os.environ.get("SCREENSHOT"):
        page.screenshot(path=picture)


def test_faults_are_shown_by_line_and_markup_stays_text(page):
    page.get_by_label("Grammar").fill("#JSGF V1.0;\ngrammar g;\npublic <a> = go <img>;")

    expect(page.locator("#faults")).to_contain_text("<img>")
    expect(page.locator("#lines .bad")).to_have_text("3")
    assert page.locator("#faults img").count() == 0
    page.get_by_role("button", name="Line 3").click()
    assert page.evaluate("getSelection().toString()") == "public <a> = go <img>;"


def test_an_upload_uses_the_servers_grammar_when_the_editor_is_empty(page):
    page.get_by_label("Grammar").fill("")
    page.get_by_label("upload").set_input_files(EXAMPLES / "door.flac")
    expect(page.locator("article h3").first).to_have_text("unlock the front door")

    page.get_by_label("upload").set_input_files(EXAMPLES / "story.txt")
    expect(page.locator("#progress")).to_contain_text("not audio")
