"""Wyoming, the protocol of Home Assistant's voice pipeline.

The client marks where speech begins and ends, so each request is decoded whole, like a file.
"""

import asyncio
from contextlib import suppress
from typing import Any, cast

import numpy as np
from wyoming.asr import Transcript
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Info
from wyoming.ping import Pong

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.live import Intake, Layout
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.server.limits import Refusal, too_large
from wfst_asr.server.service import Service, Stopping

_MALFORMED = "this is not a Wyoming event", "send a line of JSON that has a type"


class WyomingPort:
    """Answers the connections to one port."""

    def __init__(self, service: Service) -> None:
        self._service, self._open = service, 0
        self._info = _describe(service.recognizer)

    async def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        service = self._service
        self._open += 1
        try:
            with suppress(OSError, asyncio.IncompleteReadError):  # the client has gone
                try:
                    if self._open > service.limits.connections:
                        raise Refusal(503, "the server has too many connections", "try again soon")
                    with service.client():
                        await _Conversation(service, self._info, reader, writer).run()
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
        info: Event,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._service, self._info, self._writer = service, info, writer
        self._reader = _Bounded(reader, service.limits.message_bytes)
        self._rate = service.recognizer.model.frontend.sample_rate
        self._forget()

    async def run(self) -> None:
        try:
            while event := await self._service.receive(self._read, speaking=self._asked):
                await self._handle(event)
                await asyncio.sleep(0)  # a flood of buffered events must not starve the others
        except Stopping:
            if self._asked:
                await self._answer()

    def _forget(self) -> None:
        self._asked, self._count = False, 0.0
        self._samples = bytearray()
        self._input: tuple[Layout, Intake] | None = None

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
        match event.type:
            case "describe":
                await self._send(self._info)
            case "ping":
                await self._send(Pong(_printable((event.data or {}).get("text"))).event())
            case "transcribe" | "audio-start":
                self._forget()
                self._asked = True
            case "audio-chunk":
                self._asked = True
                self._hear(event.data or {}, event.payload or b"")
            case "audio-stop":
                await self._answer()

    def _hear(self, stated: dict[str, Any], audio: bytes) -> None:
        if (width := stated.get("width")) not in (1, 2, 3, 4):
            raise AsrError("an audio chunk needs a width of 1 to 4 bytes", "send 16-bit samples")
        encoding = "PCM_U8" if width == 1 else f"PCM_{8 * int(width)}"
        layout = Layout(stated.get("rate", 0), stated.get("channels", 0), encoding)
        self._input = self._input or (layout, Intake(layout, self._rate))
        if layout != self._input[0]:
            raise AsrError("the audio's format changed", "keep one format until audio-stop")
        self._count += len(audio) / width / layout.channels
        if self._count > (limit := self._service.limits.audio_seconds) * layout.rate:
            raise too_large("the audio", limit, "s", "audio_seconds")
        self._samples += self._input[1].feed(audio).tobytes()

    async def _answer(self) -> None:
        if self._input is not None:
            self._samples += self._input[1].finish().tobytes()
        samples: Floats = np.frombuffer(self._samples, np.float32)
        self._forget()
        recognizer = self._service.recognizer
        result = await self._service.whole(recognizer.transcribe, samples, self._rate)
        event = Transcript(result.text, language=recognizer.model.language).event()
        event.data["result"] = result.to_dict()
        await self._send(event)

    async def _send(self, event: Event) -> None:
        await self._service.send(async_write_event(event, self._writer))


def _printable(text: Any) -> str | None:
    return text.encode(errors="replace").decode() if isinstance(text, str) else None


def _describe(recognizer: Recognizer) -> Event:
    common: dict[str, Any] = {"name": "wfst-asr", "installed": True, "version": None}
    common["attribution"] = Attribution("wfst-asr", "")
    kind = "free text" if recognizer.graph.grammar is None else "the sentences of a grammar"
    model = AsrModel(**common, description=kind, languages=[recognizer.model.language])
    program = AsrProgram(**common, description="Local speech recognition", models=[model])
    return Info(asr=[program]).event()
