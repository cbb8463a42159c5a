import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wfst_asr as asr

EXAMPLES = Path(__file__).parents[2] / "examples"
STORY, TEXT = EXAMPLES / "story.flac", EXAMPLES / "story.txt"
WORDS = TEXT.read_text().split()
AWKWARD = 'And "Mr." John <b>walked</b> </script> привет 10 meters, frozen oranges in 1984.'


@pytest.mark.parametrize("suffix", ["TextGrid", "srt", "vtt"])
def test_an_output_can_be_the_next_transcript(cli, tmp_path, suffix):
    assert cli("align", STORY, TEXT, "-o", tmp_path / f"a.{suffix}").status == 0
    run = cli("align", STORY, tmp_path / f"a.{suffix}")

    assert [word["text"] for word in json.loads(run.out)["words"]] == WORDS


def test_json_and_ctm_agree_with_python(cli):
    result = asr.Aligner().align(STORY, TEXT)
    rows = [row.split() for row in cli("align", STORY, TEXT, "--format", "ctm").out.splitlines()]

    assert json.loads(cli("align", STORY, TEXT).out) == result.to_dict()
    assert [(float(row[2]), row[4]) for row in rows] == [(w.start, w.text) for w in result.words]


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
def test_praat_opens_a_textgrid_of_awkward_text(cli, tmp_path):
    (tmp_path / "a.txt").write_text(AWKWARD)
    cli("align", STORY, tmp_path / "a.txt", "-o", tmp_path / "a.TextGrid")
    (script := tmp_path / "list.praat").write_text(
        'Read from file: "a.TextGrid"\nList: "no", 3, "yes", "no"\n'
    )
    listing = subprocess.check_output(["praat", "--no-pref-files", "--run", script], text=True)

    assert '\twords\t"Mr."\t' in listing
    assert "\tphones\tJH\t" in listing


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium")
def test_the_page_plays_highlights_and_keeps_text_as_text(cli, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    (tmp_path / "a.txt").write_text(AWKWARD)
    cli("align", STORY, tmp_path / "a.txt", "-o", tmp_path / "a.html")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "a.html").as_uri())
        assert page.locator("main span, main del").all_inner_texts() == AWKWARD.split()
        assert "oranges" in page.locator("del").all_inner_texts()

        page.get_by_text("meters,").click()
        playwright.expect(page.locator(".now")).to_have_text("1984.", timeout=20_000)
        assert page.evaluate("audio.duration") == pytest.approx(
            soundfile.info(STORY).duration, abs=0.05
        )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium")
def test_the_page_keeps_paragraphs_visits_doubts_and_obeys_the_keyboard(cli, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    (tmp_path / "a.txt").write_text("And Mr. John\nwalked\n\n10 long meters,\n\nBOB: in 1984.")
    cli("align", STORY, tmp_path / "a.txt", "--strict", "-o", tmp_path / "a.html")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "a.html").as_uri())
        paragraphs = ["And Mr. John walked", "10 long meters,", "BOB: in 1984."]
        assert page.locator("main p").all_inner_texts() == paragraphs

        page.get_by_role("button").focus()
        for key in "Tab", "ArrowRight", "Tab", "Enter", "Space":
            page.keyboard.press(key)
        start = float(page.get_by_text("John").get_attribute("data-start"))
        assert page.evaluate("audio.paused")
        assert start - 0.01 <= page.evaluate("audio.currentTime")

        page.get_by_role("button").click()
        assert page.locator(".doubtful.visited").all_inner_texts() == ["long"]


def test_one_bad_file_does_not_stop_a_corpus(cli, tmp_path):
    rows = [("../up", STORY, TEXT.read_text().strip()), ("b", "none.wav", "x"), ("c", STORY, "…")]
    rows.append(("d", EXAMPLES / "door.flac", "Unlock the front door."))
    table = tmp_path / "corpus.tsv"
    table.write_text("id\taudio\ttext\n" + "".join("\t".join(map(str, r)) + "\n" for r in rows))

    run = cli("align", table, "--jobs", 2)
    results = [json.loads(line) for line in run.out.splitlines()]
    assert run.status == 1
    assert [result["status"] for result in results] == ["match", "error", "error", "match"]
    assert "none.wav" in run.err
    assert "transcript is empty" in run.err

    assert cli("align", table, "--format", "textgrid", "-o", tmp_path / "out").status == 1
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == [
        "..%2Fup.TextGrid",
        "d.TextGrid",
    ]


def test_cutting_leaves_out_what_differs(cli, tmp_path):
    names = "door.flac", "lights.wav", "story.flac"
    clips = [asr.read_audio(EXAMPLES / name, 22050) for name in names]
    soundfile.write(tmp_path / "long.wav", np.concatenate(clips), 22050)
    (tmp_path / "long.txt").write_text(f"Unlock the front door. Purple monkeys. {TEXT.read_text()}")

    run = cli("align", tmp_path / "long.wav", tmp_path / "long.txt", "--cut", tmp_path / "cut")
    corpus = asr.read_corpus(tmp_path / "cut")

    assert run.status == 0
    assert [u.text for u in corpus] == ["Unlock the front door.", " ".join(WORDS)]
    for _, result in asr.Aligner().align_corpus(corpus):
        assert (result.status, result.extra) == ("match", [])
    assert asr.train(tmp_path / "cut", recipe="monophones", jobs=1, work=tmp_path / "work").phones


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([STORY], "needs its text"),
        ([STORY, "empty.txt"], "transcript is empty"),
        ([STORY, TEXT, "-o", "a.doc"], "not a format"),
        ([STORY, "empty.txt", "-o", "empty.txt", "--format", "srt"], "one of the inputs"),
        ([EXAMPLES / "corpus.tsv", "--format", "srt"], "give a folder"),
        ([STORY, TEXT, "--cut", "."], "would replace this corpus"),
    ],
)
def test_bad_usage_says_what_to_do(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("empty.txt").touch()
    shutil.copy(EXAMPLES / "corpus.tsv", ".")
    run = cli("align", *arguments)

    assert run.status == 2
    assert message in run.err
