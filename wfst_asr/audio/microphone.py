"""Live audio from a sound card."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from wfst_asr.audio.live import Layout, Live
from wfst_asr.core.errors import AsrError, require_extra

_CHUNKS_A_SECOND = 50
_MAX_BACKLOG = 60 * _CHUNKS_A_SECOND
_SILENT_DEVICE = 10.0  # seconds without a sample after which a device is taken to be gone
_log = logging.getLogger(__name__)


class Microphone(NamedTuple):
    """An input device, which either its number or a part of its name picks."""

    number: int
    name: str


def microphones() -> list[Microphone]:
    """Return the devices that can record."""
    devices = _sounddevice().query_devices()
    return [Microphone(d["index"], d["name"]) for d in devices if d["max_input_channels"]]


@contextmanager
def record(
    rate: int, *, device: int | str | None = None, seconds: float | None = None
) -> Iterator[Live]:
    """Open a microphone for the block: mono at `rate` if it can, or else in its own format.

    Its own thread collects the audio, so none is lost while the reader is busy.
    """
    from queue import Empty, Full, Queue

    if seconds is not None and not seconds > 0:
        raise AsrError(f"{seconds} is no length of time", "give more than 0 seconds")
    sounddevice = _sounddevice()
    queue, lost = Queue[bytes](_MAX_BACKLOG), False
    wanted, collected = (seconds or math.inf) * _CHUNKS_A_SECOND, 0

    def collect(data: Any, _frames: int, _time: Any, status: Any) -> None:
        nonlocal lost, collected
        if collected >= wanted:
            raise sounddevice.CallbackStop
        try:
            queue.put_nowait(bytes(data))
            collected += 1
            lost |= status.input_overflow
        except Full:
            lost = True

    def chunks() -> Iterator[bytes]:
        nonlocal lost
        count = 0
        while count < wanted:
            try:
                yield queue.get(timeout=_SILENT_DEVICE)
            except Empty:
                raise AsrError("the microphone stopped sending", "plug it in again") from None
            count += 1
            if lost and queue.empty():
                _log.warning("Some audio was lost, because it was not read in time.")
                lost = False

    device = int(device) if isinstance(device, str) and device.isdecimal() else device
    try:
        layout = _layout(sounddevice, device, rate)
        with sounddevice.RawInputStream(
            layout.rate, layout.rate // _CHUNKS_A_SECOND, device, layout.channels, "int16",
            callback=collect,
        ):  # fmt: skip
            _log.info("Listening; press Ctrl-C to stop.")
            yield Live(layout, chunks())
    except sounddevice.PortAudioError as error:
        raise _unusable(error) from error


def _sounddevice() -> Any:
    library = "PortAudio: apt install libportaudio2, or dnf install portaudio"
    return require_extra("sounddevice", "microphone", library=library)


def _layout(sounddevice: Any, device: int | str | None, rate: int) -> Layout:
    try:
        own = sounddevice.query_devices(device, "input")
    except (ValueError, OverflowError) as error:
        raise _unusable(error) from error
    try:
        sounddevice.check_input_settings(device, 1, "int16", samplerate=rate)
    except sounddevice.PortAudioError:
        return Layout(own["default_samplerate"], min(own["max_input_channels"], 2))
    return Layout(rate)


def _unusable(error: Exception) -> AsrError:
    if not (found := microphones()):
        return AsrError("there is no microphone", "connect one, or pipe audio to `transcribe -`")
    listing = ", ".join(f"{number} ({name})" for number, name in found)
    return AsrError(f"the microphone cannot be opened: {error}", f"choose a --device: {listing}")
