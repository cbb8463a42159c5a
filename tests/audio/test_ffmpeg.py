"""The formats that come through PyAV, made here by its encoders."""

import io
import socket
from contextlib import suppress
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.audio.live import Live
from wfst_asr.audio.pipe import open_pipe
from wfst_asr.audio.read import describe_audio, find_audio, read_audio
from wfst_asr.core.errors import AsrError

LIGHTS = Path(__file__).parents[2] / "examples" / "lights.wav"
SPEECH = read_audio(LIGHTS, 16000)
KINDS = {
    "m4a": ("ipod", "aac"), "aac": ("adts", "aac"), "mp4": ("mp4", "aac"), "mov": ("mov", "alac"),
    "webm": ("webm", "libopus"), "mkv": ("matroska", "flac"), "wma": ("asf", "wmav2"),
    "avi": ("avi", "mp2"), "mts": ("mpegts", "ac3"), "flv": ("flv", "aac"), "oga": ("ogg", "flac"),
}  # fmt: skip


@cache
def media(suffix, *, picture=0, delay=0, repeats=1, sound=True, live=False):
    """Return stereo speech that starts after `delay` seconds, beside `picture` seconds of video."""
    file, (container, codec) = io.BytesIO(), KINDS[suffix]
    with av.open(file, "w", container, {"live": "1"} if live else {}) as output:
        audio = output.add_stream(codec, 48000, bit_rate=128000) if sound else None
        if picture:
            video = output.add_stream("mpeg4", 5, width=16, height=16)
            for _ in range(5 * picture):
                black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                output.mux(video.encode(black))
            output.mux(video.encode())
        if sound:
            samples = np.tile(read_audio(LIGHTS, 48000), (2, repeats))
            frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
            frame.rate, frame.pts, frame.time_base = 48000, delay * 48000, Fraction(1, 48000)
            output.mux(audio.encode(frame) + audio.encode())
    return file.getvalue()


def best_match(found, expected, slack=800):
    """Return the correlation at the best lag, since some containers keep the encoder's delay."""
    padded = np.pad(found, (slack, slack + len(expected)))[: len(expected) + 2 * slack]
    return np.correlate(padded, expected).max() / np.linalg.norm(expected) / np.linalg.norm(padded)


@pytest.mark.parametrize("suffix", KINDS)
def test_each_format_is_read_from_a_file_a_folder_or_bytes(suffix, tmp_path):
    (path := tmp_path / f"memo.{suffix}").write_bytes(media(suffix))

    samples = read_audio(path, 16000)

    assert best_match(samples, SPEECH) > 0.9
    assert np.array_equal(read_audio(media(suffix), 16000), samples)
    assert describe_audio(path).seconds == pytest.approx(len(SPEECH) / 16000, abs=0.1)
    assert find_audio([tmp_path]) == [str(path)]


@pytest.mark.parametrize("suffix", KINDS)
def test_a_span_is_that_part_of_the_whole(suffix):
    data = media(suffix, repeats=4)

    part = read_audio(data, 16000, span=(6, 7.5))

    assert len(part) == 24000
    assert best_match(part, read_audio(data, 16000)[96000:120000], slack=32) > 0.9


@pytest.mark.parametrize("suffix", ["m4a", "webm"])
def test_a_piped_file_is_not_taken_for_raw_samples(suffix):
    source = open_pipe(io.BytesIO(media(suffix)), 8000)

    assert not isinstance(source, Live)
    assert best_match(read_audio(source, 16000), SPEECH) > 0.9


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_keeps_its_place_in_a_longer_video(suffix):
    samples = read_audio(media(suffix, picture=9, delay=2), 16000)

    assert best_match(samples[32000:], SPEECH) > 0.9


@pytest.mark.parametrize("suffix", ["webm", "mkv"])
def test_a_live_recording_that_states_no_length_is_read(suffix):
    assert best_match(read_audio(media(suffix, live=True), 16000), SPEECH) > 0.9


def test_tags_that_are_not_utf_8_do_no_harm():
    data = media("mkv")
    assert b"Lavf" in data

    assert best_match(read_audio(data.replace(b"Lavf", b"L\xe4vf"), 16000), SPEECH) > 0.9


def test_a_silent_film_is_named():
    with pytest.raises(AsrError, match="no audio track"):
        read_audio(media("mp4", picture=1, sound=False), 16000)


@pytest.mark.parametrize("suffix", ["m4a", "mov", "webm", "mkv", "flv"])
def test_half_a_file_is_never_taken_as_whole(suffix):
    data = media(suffix, repeats=3)

    with pytest.raises(AsrError, match="truncated"):
        read_audio(data[: len(data) // 2], 16000)


def test_a_playlist_opens_no_file_and_no_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("part.aac").write_bytes(media("aac"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/part.aac"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        for text in hls.format(url), hls.format("part.aac"), "ffconcat version 1.0\nfile part.aac":
            Path("list.m3u8").write_text(text)
            with pytest.raises(AsrError, match="playlists"):
                read_audio("list.m3u8", 16000)
        with pytest.raises(AsrError, match="cannot read it"):
            read_audio(url, 16000)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@given(
    st.sampled_from(list(KINDS)), st.lists(st.tuples(st.integers(-900, 900), st.integers(0, 255)))
)
def test_damaged_bytes_give_samples_or_an_asr_error(suffix, damage):
    data = bytearray(media(suffix))
    for place, value in damage:
        data[place] = value
    with suppress(AsrError):
        assert np.abs(read_audio(bytes(data), 48000)).max(initial=0) <= 1
