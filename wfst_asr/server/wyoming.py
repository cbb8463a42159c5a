"""Wyoming, the protocol of Home Assistant's voice pipeline.

The client marks where speech begins and ends, so each request is decoded whole, like a file.
After `detect`, the audio is searched for wake phrases as it comes.
"""

import asyncio
from contextlib import suppress
from typing import Any, cast

import numpy as np
from wyoming.asr import Transcript
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Info, WakeModel, WakeProgram
from wyoming.ping import Pong
from wyoming.wake import Detection, NotDetected

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.api.spotter import Spotter, SpotterStream
from wfst_asr.audio.live import Intake, Layout
from wfst_asr.audio.source import has_header
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.language import primary_language
from wfst_asr.server.limits import Refusal, too_large
from wfst_asr.server.service import Service, Stopping

_MALFORMED = "this is not a Wyoming event", "send a line of JSON that has a type"


class WyomingPort:
    """Answers the connections to one port."""

    def __init__(self, service: Service, spotter: Spotter | None) -> None:
        self._service, self._spotter, self._open = service, spotter, 0

    async def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        service = self._service
        self._open += 1
        try:
            with suppress(OSError, asyncio.IncompleteReadError):  # the client has gone
                try:
                    if self._open > service.limits.connections:
                        raise Refusal(503, "the server has too many connections", "try again soon")
                    with service.client():
                        await _Conversation(service, self._spotter, reader, writer).run()
                except AsrError as error:
                    await service.send(async_write_event(Error(str(error)).event(), writer))
        finally:
            self._open -= 1
            if writer.transport.get_write_buffer_size():
                writer.transport.abort()
            writer.close()


class _Bounded:
    """A reader that refuses the huge lengths which the library's would wait for."""

    def __init__(self, reader: asyncio.StreamReader, limit: int) -> None:
        self._reader, self._limit, self.ended = reader, limit, False

    async def readline(self) -> bytes:
        line = await self._reader.readline()
        self.ended = not line
        return line

    async def readexactly(self, size: int) -> bytes:
        if size > self._limit:
            raise too_large("the event", self._limit, "bytes", "message_bytes")
        return await self._reader.readexactly(size)


class _Conversation:
    def __init__(
        self,
        service: Service,
        spotter: Spotter | None,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._service, self._spotter, self._writer = service, spotter, writer
        self._reader = _Bounded(reader, service.limits.message_bytes)
        self._rate = service.recognizer.model.frontend.sample_rate
        self._wanted: list[str] | None = None  # the wake phrases, after `detect`
        self._forget()

    async def run(self) -> None:
        try:
            while event := await self._service.receive(
                self._read, speaking=self._asked, stream=self._wanted is not None
            ):
                await self._handle(event)
                await asyncio.sleep(0)  # a flood of buffered events must not starve the others
        except Stopping:
            if self._asked:
                await self._answer()

    def _forget(self) -> None:
        self._asked, self._woken, self._count = False, False, 0.0
        self._samples = bytearray()
        self._input: tuple[Layout, Intake] | None = None
        self._watch: SpotterStream | None = None
        self._began: Any = None  # the client's timestamp of the first sample, in milliseconds

    async def _read(self) -> Event | None:
        try:
            event = await async_read_event(cast("asyncio.StreamReader", self._reader))
        except (TypeError, AttributeError, KeyError, RecursionError):
            raise AsrError(*_MALFORMED) from None
        if event is None and self._reader.ended:
            return None
        if event is None or not isinstance(event.data or {}, dict):
            raise AsrError(*_MALFORMED)
        return event

    async def _handle(self, event: Event) -> None:
        data = event.data or {}
        match event.type:
            case "describe":
                await self._send(_describe(self._service.recognizer, self._service.wake))
            case "ping":
                await self._send(Pong(_printable(data.get("text"))).event())
            case "transcribe":
                _require_language(data.get("language"), self._service.recognizer.language)
                self._forget()
                self._asked, self._wanted = True, None
            case "detect":
                self._forget()
                self._wanted = _wake_phrases(data.get("names"), self._service.wake)
            case "audio-start":
                self._forget()
                self._asked = self._wanted is None
            case "audio-chunk" if self._wanted is None:
                self._asked = True
                self._samples += self._converted(data, event.payload or b"").tobytes()
                if self._count > (limit := self._service.limits.audio_seconds):
                    raise too_large("the audio", limit, "s", "audio_seconds")
            case "audio-chunk":
                await self._spot(self._converted(data, event.payload or b""))
            case "audio-stop" if self._wanted is None:
                await self._answer()
            case "audio-stop":
                await self._spot(self._rest(), last=True)
                if not self._woken:
                    await self._send(NotDetected().event())
                self._forget()

    def _converted(self, stated: dict[str, Any], audio: bytes) -> Floats:
        if (width := stated.get("width")) not in (1, 2, 3, 4):
            raise AsrError("an audio chunk needs a width of 1 to 4 bytes", "send 16-bit samples")
        encoding = "PCM_U8" if width == 1 else f"PCM_{8 * int(width)}"
        layout = Layout(stated.get("rate", 0), stated.get("channels", 0), encoding)
        if self._input is None:
            if has_header(audio) and not audio.startswith(b"RIFF"):
                raise AsrError("this is compressed audio", "send raw samples")
            self._input, self._began = (layout, Intake(layout, self._rate)), stated.get("timestamp")
        if layout != self._input[0]:
            raise AsrError("the audio's format changed", "keep one format until audio-stop")
        self._count += len(audio) / width / layout.channels / layout.rate
        return self._input[1].feed(audio)

    def _rest(self) -> Floats:
        return np.zeros(0, np.float32) if self._input is None else self._input[1].finish()

    async def _spot(self, samples: Floats, *, last: bool = False) -> None:
        watch = self._watch = self._watch or cast("Spotter", self._spotter).stream(self._rate)
        found = await self._service.live(watch.feed, samples)
        found += await self._service.live(watch.finish) if last else []
        for phrase in found:
            if phrase.text.casefold() in (wanted := {p.casefold(): p for p in self._wanted or ()}):
                at = round(1000 * phrase.end) + (self._began if type(self._began) is int else 0)
                await self._send(Detection(wanted[phrase.text.casefold()], at).event())
                self._woken = True

    async def _answer(self) -> None:
        samples: Floats = np.frombuffer(self._samples + self._rest().tobytes(), np.float32)
        self._forget()
        recognizer = self._service.recognizer
        result = await self._service.whole(recognizer.transcribe, samples, self._rate)
        event = Transcript(result.text, language=recognizer.language).event()
        event.data["result"] = result.to_dict()
        await self._send(event)

    async def _send(self, event: Event) -> None:
        await self._service.send(async_write_event(event, self._writer))


def _printable(text: Any) -> str | None:
    return text.encode(errors="replace").decode() if isinstance(text, str) else None


def _require_language(asked: Any, own: str) -> None:
    if asked and primary_language(own) not in (primary_language(str(asked)), "und"):
        problem = f"this server listens for the language {own}, not {asked!r:.20}"
        raise AsrError(problem, "start it with that --language")


def _wake_phrases(names: Any, offered: list[str]) -> list[str]:
    if not offered:
        raise AsrError("this server has no wake phrase", "start it with --wake PHRASE")
    if not names:
        return offered
    if not isinstance(names, list) or not (known := [name for name in offered if name in names]):
        raise AsrError("this server has none of those wake phrases", "ask it to describe itself")
    return known


def _describe(recognizer: Recognizer, wake: list[str]) -> Event:
    common: dict[str, Any] = {"installed": True, "version": None}
    common["attribution"] = Attribution("wfst-asr", "")
    spoken: dict[str, Any] = common | {"languages": [recognizer.language]}
    kind = "free text" if recognizer.grammar is None else "the sentences of a grammar"
    model = AsrModel("wfst-asr", description=kind, **spoken)
    asr = AsrProgram("wfst-asr", description="Local speech recognition", models=[model], **common)
    phrases = [WakeModel(phrase, description=phrase, phrase=phrase, **spoken) for phrase in wake]
    waker = WakeProgram("wfst-asr", description="Local wake phrases", models=phrases, **common)
    return Info(asr=[asr], wake=[waker] if wake else []).event()
