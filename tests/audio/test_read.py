import io
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from hypothesis import given, settings
from hypothesis import strategies as st

from wfst_asr.audio.read import describe_audio, find_audio, read_audio, read_blocks
from wfst_asr.core.errors import AsrError

pytestmark = pytest.mark.filterwarnings("error")
LIGHTS = Path(__file__).parents[2] / "examples" / "lights.wav"
SPEECH = sf.read(LIGHTS, dtype="float32")[0]
STATE_THEIR_LENGTH = ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "FLAC", "OGG", "OGG OPUS",
                      "MP3", "NIST", "WAV FLOAT", "WAV PCM_24", "WAV PCM_U8", "WAV ULAW",
                      "WAV IMA_ADPCM", "WAV GSM610"]  # fmt: skip
RARE = ["PAF", "PVF", "IRCAM", "AVR", "HTK", "MAT4", "MAT5", "MPC2K", "SDS", "VOC"]


def encoded(kind="WAV", samples=SPEECH, rate=16000, **options):
    container, *subtype = kind.split()
    file = io.BytesIO()
    sf.write(file, samples, rate, *subtype, format=container, **options)
    return file.getvalue()


def snr(found, expected):
    size = min(len(found), len(expected))
    noise = np.sum((found[:size] - expected[:size]) ** 2.0)
    return 10 * np.log10(np.sum(expected**2.0) / (noise + 1e-30))


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate) * np.hanning(rate)


@pytest.mark.parametrize("kind", [*STATE_THEIR_LENGTH, *RARE])
def test_every_container_gives_the_speech_from_a_path_or_a_stream(kind, tmp_path):
    (path := tmp_path / "clip").write_bytes(data := encoded(kind))
    samples = read_audio(path, 16000)
    assert samples.dtype == np.float32
    assert abs(len(samples) - len(SPEECH)) < 1100
    assert snr(samples, SPEECH) > 9
    assert np.array_equal(read_audio(io.BytesIO(data), 16000), samples)
    part = read_audio(path, 16000, span=(0.5, 1.25))
    assert len(part) == 12000
    assert snr(part, samples[8000:20000]) > 25


@pytest.mark.parametrize("kind", STATE_THEIR_LENGTH)
@pytest.mark.parametrize("kept", [0.5, 0.97])
def test_a_truncated_file_is_never_taken_as_whole(kind, kept, tmp_path):
    data = encoded(kind)
    (path := tmp_path / "clip").write_bytes(data[: int(len(data) * kept)])
    for source in path, path.read_bytes():
        with pytest.raises(AsrError, match=r"truncated|damaged"):
            read_audio(source, 16000)


def test_an_ogg_cut_between_pages_is_reported(caplog):
    data = encoded("OGG OPUS")
    assert len(read_audio(data[: data.rfind(b"OggS")], 16000)) < len(SPEECH)
    assert "cut short" in caplog.text


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 192000])
@pytest.mark.parametrize("channels", [1, 2, 6])
def test_any_rate_and_channel_count_gives_the_same_sound(rate, channels):
    frames = np.tile(tone(rate)[:, None], channels)
    for source in encoded("WAV FLOAT", frames, rate), frames, frames.T:
        samples = read_audio(source, 16000, sample_rate=rate)
        assert len(samples) == 16000
        assert snr(samples, tone(16000)) > 60


@pytest.mark.parametrize("size", [0, 2048, 0xFFFFFFFF, 0x7FFFF000, 0x7FFFFFFF, 0x80000000])
def test_a_piped_wav_that_does_not_know_its_length_is_read_to_the_end(size, monkeypatch, tmp_path):
    data = bytearray(encoded())
    data[4:8] = min(size + 36, 0xFFFFFFFF).to_bytes(4, "little")
    data[40:44] = size.to_bytes(4, "little")
    read_end, write_end = os.pipe()

    def send():
        with os.fdopen(write_end, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=send).start()
    with os.fdopen(read_end) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert snr(read_audio("-", 16000), SPEECH) > 70
    (saved := tmp_path / "saved.wav").write_bytes(data)
    assert len(read_audio(saved, 16000)) == len(SPEECH)


def test_tags_after_the_samples_are_not_audio():
    for tag in b"LIST\4\0\0\0INFO", b"TAG" + bytes(125):
        assert len(read_audio(encoded() + tag, 16000)) == len(SPEECH)


@pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
@pytest.mark.parametrize("kind", ["wav", "flac", "au", "aiff", "sph", "ogg", "w64"])
def test_what_sox_writes_to_a_pipe_is_read(kind):
    raw = (SPEECH * 32768).astype("<i2").tobytes()
    command = f"sox -t raw -r 16000 -e signed -b 16 -c 1 - -t {kind} -".split()
    piped = subprocess.run(command, input=raw, capture_output=True, check=True).stdout
    assert len(read_audio(piped, 16000)) == pytest.approx(len(SPEECH), abs=200)


def test_a_long_low_bitrate_mp3_is_not_corrupted_between_blocks():
    data = encoded("MP3", np.tile(SPEECH, 10), compression_level=0.9, bitrate_mode="VARIABLE")
    assert snr(read_audio(data, 16000), sf.read(io.BytesIO(data), dtype="float32")[0]) > 80


def test_joined_files_and_an_mp3_with_no_length_header_are_read_to_the_end():
    hiss = np.random.default_rng(0).uniform(-0.5, 0.5, 8000)
    variable = encoded("MP3", np.concatenate([hiss, SPEECH, np.zeros(160000)]))
    without_header = variable[variable.index(b"\xff\xf3", 4) :]
    assert len(read_audio(without_header, 16000)) == pytest.approx(len(SPEECH) + 168000, abs=3000)
    for data in encoded("MP3") * 2, encoded("OGG") + encoded("OGG"):
        assert len(read_audio(data, 16000)) == pytest.approx(2 * len(SPEECH), abs=3000)


def test_raw_samples_need_a_rate_or_a_raw_name(tmp_path):
    raw = b"\xff\xff" + (SPEECH * 32768).astype("<i2").tobytes()
    (tmp_path / "a.raw").write_bytes(raw)
    (tmp_path / "b.raw").write_bytes(encoded())
    assert np.array_equal(read_audio(tmp_path / "a.raw", 16000)[1:], SPEECH)
    assert np.array_equal(read_audio(raw, 8000, sample_rate=8000)[1:], SPEECH)
    assert snr(read_audio(tmp_path / "b.raw", 16000), SPEECH) > 70
    with pytest.raises(AsrError, match="sample_rate"):
        read_audio(SPEECH, 16000)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "file is empty"),
        (encoded(samples=SPEECH[:0]), "no samples"),
        (encoded("WAV FLOAT", np.array([0, np.nan, 0])), "not finite"),
        (encoded("WAV FLOAT", np.array([0, -np.inf, 0])), "not finite"),
        (encoded("WAV FLOAT", SPEECH * 32768), "divide"),
        (encoded(rate=1), "sample rate"),
        (b"\0\0\0\x20ftypM4A " + bytes(99), "truncated"),
        (b"turn on the lights\n" * 9, "not audio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(data, message, tmp_path):
    (path := tmp_path / "bad.wav").write_bytes(data)
    with pytest.raises(AsrError, match=rf"(?s)bad\.wav: .*{message}"):
        read_audio(path, 16000)


@pytest.mark.parametrize("name", ["missing.wav", ".", "nul\0.wav", "x" * 999])
def test_a_bad_path_is_an_asr_error(name):
    with pytest.raises(AsrError):
        read_audio(name, 16000)


@pytest.mark.parametrize("name", ["-", "a b;$(c).wav", "Zoë 录音.WAV", "caf\udce9.wav", "x.mp3"])
def test_any_file_name_is_read(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(LIGHTS, name)
    assert np.array_equal(read_audio(Path(name), 16000), SPEECH)


def test_a_span_must_lie_within_the_recording():
    assert len(read_audio(LIGHTS, 16000, span=(2, np.inf))) == len(SPEECH) - 32000
    assert len(read_audio(SPEECH, 8000, sample_rate=16000, span=(1, 2))) == 8000
    for span in (5, 6), (1, 9), (2, 1), (-1, 1), (np.nan, 1):
        with pytest.raises(AsrError, match="span"):
            read_audio(LIGHTS, 16000, span=span)


def test_a_long_file_is_read_in_bounded_memory(tmp_path):
    sf.write(path := tmp_path / "long.wav", np.zeros(16000 * 600, np.int16), 16000)
    tracemalloc.start()
    count = sum(map(len, read_blocks(path, 8000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 8000 * 600
    assert peak < 6e6


def test_one_channel_can_be_picked():
    frames = np.column_stack([SPEECH[::-1], SPEECH])
    for source in encoded("WAV FLOAT", frames), frames:
        assert np.array_equal(read_audio(source, 16000, sample_rate=16000, channel=2), SPEECH)
        with pytest.raises(AsrError, match="no channel 3"):
            read_audio(source, 16000, sample_rate=16000, channel=3)


def test_describe_audio():
    info = describe_audio(LIGHTS)
    assert (info.rate, info.channels, info.format) == (16000, 1, "WAV PCM_16")
    assert info.seconds == len(SPEECH) / 16000


def test_folders_expand_to_their_recordings_in_order(tmp_path, caplog):
    for name in "b.wav", "a/z.FLAC", "a/._z.flac", "a/z.txt", ".git/c.wav", "empty/notes.txt":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    inside = [str(tmp_path / "a/z.FLAC"), str(tmp_path / "b.wav")]
    assert find_audio(["./x.wav", tmp_path, "-"]) == ["./x.wav", *inside, "-"]
    assert "a/z.txt, empty/notes.txt" in caplog.text
    with pytest.raises(AsrError, match="no audio files"):
        find_audio([tmp_path / "empty"])


def test_soxr_and_pyav_are_not_imported_for_wav_and_flac_at_the_right_rate():
    code = "import sys, wfst_asr.audio.read as r; [r.read_audio(f, 16000) for f in sys.argv[1:]]"
    code += "; print(*sys.modules)"
    files = LIGHTS, LIGHTS.with_name("door.flac")
    loaded = subprocess.check_output([sys.executable, "-c", code, *files], text=True).split()
    assert "soundfile" in loaded
    assert not {"soxr", "av"} & set(loaded)


SMALL = [encoded(kind, SPEECH[8000:9000]) for kind in STATE_THEIR_LENGTH + RARE]


@settings(max_examples=400)
@given(st.sampled_from(SMALL), st.lists(st.tuples(st.integers(0, 140), st.integers(0, 255))))
def test_damaged_bytes_give_samples_or_an_asr_error(data, damage):
    data = bytearray(data)
    for place, value in damage:
        data[place % len(data)] = value
    with suppress(AsrError):
        assert np.abs(read_audio(bytes(data), 16000)).max(initial=0) <= 1
