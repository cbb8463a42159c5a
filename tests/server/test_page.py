"""The page in a real browser. With SCREENSHOT=docs/images/page.png this renews that picture."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
EXAMPLES = Path(__file__).parents[2] / "examples"
TIMER = "set a timer for twenty five minutes"


@pytest.fixture(scope="module")
def browser(pcm, tmp_path_factory):
    """A browser whose microphone plays, over and over, zeros, a command and a pause."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    voice = tmp_path_factory.mktemp("microphone") / "voice.wav"
    audio = bytes(48000) + pcm("timer.flac", 48000, then=2)
    soundfile.write(voice, np.frombuffer(audio, "<i2"), 48000)
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    flags += [f"--use-file-for-fake-audio-capture={voice}"]
    with playwright.sync_playwright() as driver:
        yield (browser := driver.chromium.launch(executable_path=chromium, args=flags))
        browser.close()


@pytest.fixture
def page(browser, server):
    page, errors = browser.new_page(viewport={"width": 1100, "height": 660}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(str(server.http))
    expect(page.locator("#checked")).to_contain_text("own grammar")
    yield page
    page.close()
    assert errors == []


def upload(page, *names):
    page.get_by_label("Upload").set_input_files([EXAMPLES / name for name in names])


def test_recording_keeps_the_focus_shows_results_and_follows_edits(page):
    page.get_by_role("button", name="Record").press("Enter")
    result = page.locator("article.match", has_text=TIMER).last

    expect(result.locator("h3")).to_have_text(TIMER)
    expect(result.locator(".slots td")).to_have_text(["duration", "1500"])
    expect(result).to_contain_text("Rule timer, confidence")
    starts = [
        float(cell.split()[0])
        for cell in result.locator(".words td:nth-child(2)").all_inner_texts()
    ]
    assert len(starts) == 7
    assert starts == sorted(starts)
    expect(page.get_by_role("button", name="Stop")).to_be_focused()
    if picture := os.environ.get("SCREENSHOT"):
        page.screenshot(path=picture)

    page.get_by_label("Grammar").fill("public <edited> = set a timer for <duration>;")
    expect(page.locator("article.match", has_text="Rule edited").last).to_be_visible()
    page.get_by_role("button", name="Stop").press("Enter")
    expect(page.get_by_role("button", name="Record")).to_be_focused()


def test_each_upload_gets_its_own_card_against_the_servers_grammar(page):
    assert "public <door>" in page.get_by_label("Grammar").input_value()
    expect(page.locator("#examples dt")).to_contain_text(["lights", "timer", "door", "stop"])

    upload(page, "door.flac", "story.txt", "story.flac")
    page.get_by_role("button", name="sample").click()

    cards = page.locator("article")
    expect(cards.locator("strong")).to_have_text(["Match", "No match", "Not decoded", "Match"])
    names = ["Sample clip", "story.flac", "story.txt", "door.flac"]
    expect(cards.locator("header span")).to_have_text(names)
    expect(cards.nth(1)).to_contain_text(re.compile("Heard .*walked"))
    expect(cards.nth(2)).to_contain_text("not audio")
    expect(cards.last.locator("h3")).to_have_text("unlock the front door")
    assert not any(sign in page.locator("#results").inner_text() for sign in ("<stream>", "--"))
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_fault_is_found_by_its_line_and_clears_when_it_is_mended(page):
    editor, text = page.get_by_label("Grammar"), "\n" * 40 + "public <a> = stop <img>;" + "\n" * 40
    editor.fill(text)
    page.reload()
    expect(editor).to_have_value(text)
    upload(page, "stop.flac")

    expect(page.locator("#faults")).to_contain_text("<img>")
    expect(page.locator("#lines .bad")).to_have_text("41")
    expect(page.locator("article")).to_contain_text("faults")
    assert page.locator("#faults img").count() == 0
    page.get_by_role("button", name="Line 41").click()
    expect(page.locator("#lines .bad")).to_be_in_viewport()
    page.keyboard.type(" <img> = [now];")

    assert "public <a> = stop <img>; <img> = [now];" in editor.input_value()
    expect(page.locator("#checked")).to_contain_text("No faults")
    expect(page.locator("article strong")).to_have_text(["Match"])
    page.get_by_role("button", name="Back to").click()
    expect(page.locator("#checked")).to_contain_text("own grammar")


def test_a_missing_token_a_hung_server_and_a_stopped_one_are_each_named(page, start):
    record, progress = page.get_by_role("button", name="Record"), page.locator("#progress")
    with start(token="open-sesame") as server:
        page.goto(str(server.http))
        expect(page.locator("#checked")).to_contain_text("needs its token")
        record.click()
        expect(progress).to_contain_text("needs its token")
        page.goto(f"{server.http}/#token=open-sesame")
        expect(page.locator("#checked")).to_contain_text("own grammar")

        page.route("**/*", lambda _: None)  # every request now hangs
        upload(page, "stop.flac")
        expect(page.locator("article")).to_contain_text("not answering")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("article")).to_contain_text("Cancelled")
        page.unroute_all(behavior="ignoreErrors")

    upload(page, "stop.flac")
    expect(page.locator("article").first).to_contain_text("still running")
    record.click()
    expect(progress).to_contain_text("still running")
