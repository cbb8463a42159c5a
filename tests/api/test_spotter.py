import json
from pathlib import Path

import numpy as np
import pytest

import wfst_asr as asr

ROOT, RATE = Path(__file__).parents[2], 16000
HELLO, DOOR, STORY = "tests/speech/hello.flac", "examples/door.flac", "examples/story.flac"


def audio(*names):
    return np.concatenate([asr.read_audio(ROOT / name, RATE) for name in names])


@pytest.fixture(scope="module")
def spotter():
    return asr.Spotter(["stop", "Front Door", "25 minutes"])


@pytest.mark.parametrize("options", [{}, {"sensitivity": 1}])
def test_one_hello_is_one_event_even_at_the_highest_sensitivity(options):
    (found,) = asr.Spotter("hello", **options).spot(ROOT / HELLO)

    assert found.text == "hello"
    assert 0.1 < found.start < found.end < len(audio(HELLO)) / RATE


def test_phrases_are_found_within_speech_and_come_back_as_written(spotter):
    found = spotter.spot(audio(STORY, DOOR, "examples/timer.flac", "examples/lights.wav"), RATE)

    assert [detection.text for detection in found] == ["Front Door", "25 minutes"]


def test_other_speech_silence_and_nothing_give_no_event(spotter):
    for samples in audio(STORY, "tests/speech/ten-of-clubs.flac"), np.zeros(RATE), np.zeros(0):
        assert spotter.spot(samples, RATE) == []


def test_a_long_stream_reports_each_occurrence_once_and_soon_whatever_the_chunks(spotter):
    cycle = audio(STORY, DOOR)
    samples, stream = np.append(np.tile(cycle, 7), np.zeros(RATE, "f4")), spotter.stream()

    heard = [
        (found, (at + 333) / RATE)
        for at in range(0, len(samples), 333)
        for found in stream.feed(samples[at : at + 333])
    ]

    assert stream.finish() == []
    assert [found for found, _ in heard] == spotter.spot(samples, RATE)
    assert np.diff([found.start for found, _ in heard]) == pytest.approx(
        [len(cycle) / RATE] * 6, abs=0.15
    )
    assert max(at - found.end for found, at in heard) < 0.8


def test_sensitivity_is_a_threshold_on_confidence():
    samples = audio(STORY, DOOR, "tests/speech/how-are-you.flac", "tests/speech/call-zoe.flac")
    everything, usual = (
        asr.Spotter(["front door", "hello", "butter"], sensitivity=s).spot(samples, RATE)
        for s in (1, 0.5)
    )

    assert len(everything) > len(usual) > 0
    assert usual == [found for found in everything if found.confidence >= 0.5]


@pytest.mark.parametrize(
    ("phrases", "sensitivity"), [([], 0.5), ([" "], 0.5), ("?!", 0.5), ("go", 2)]
)
def test_bad_arguments_are_refused(phrases, sensitivity):
    with pytest.raises(asr.AsrError):
        asr.Spotter(phrases, sensitivity=sensitivity)


def test_the_command_reads_files_and_pipes_and_goes_on_after_a_bad_file(cli, tmp_path):
    (listing := tmp_path / "wake.txt").write_bytes(b"\xef\xbb\xbfstop\r\n\r\n")
    raw = (audio(DOOR) * 32767).astype("<i2").tobytes()

    done = cli(
        "spot", listing, ROOT / "examples/stop.flac", "-", "--keywords", listing,
        "-k", "front door", "--sample-rate", RATE, "--format", "json", stdin=raw,
    )  # fmt: skip

    events = [json.loads(line) for line in done.out.splitlines()]
    assert [(Path(e["audio"]).name, e["text"]) for e in events] == [
        ("stop.flac", "stop"),
        ("-", "front door"),
    ]
    assert done.status == 1
    assert "wake.txt" in done.err
