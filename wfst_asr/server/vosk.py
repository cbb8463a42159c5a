"""vosk-server's WebSocket protocol: one JSON reply to each chunk of audio, and none to a config."""

import io
import json
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from wfst_asr.api.stream import Stream
from wfst_asr.audio.live import Layout, read_wav_header
from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result
from wfst_asr.server.grammars import Wish
from wfst_asr.server.limits import too_large
from wfst_asr.server.service import Service, Stopping

_NORMAL, _GOING_AWAY, _REFUSED = 1000, 1001, 1008
_MOST_ALTERNATIVES = 100
_COMMANDS = 'send {"config": {...}}, {"reset": 1} or {"eof": 1} as text, and audio as bytes'


async def converse(service: Service, socket: WebSocket) -> None:
    """Serve one connection to its end."""
    with suppress(OSError, WebSocketDisconnect):  # the client has gone
        await socket.accept()
        try:
            code = await _Conversation(service, socket).run()
        except AsrError as error:
            await service.send(socket.send_text(json.dumps({"error": str(error)})))
            code = _REFUSED
        await service.send(socket.close(code))


class _Conversation:
    def __init__(self, service: Service, socket: WebSocket) -> None:
        self._service, self._socket = service, socket
        self._recognizer, self._layout = service.recognizer, Layout(16000)
        self._config: dict[str, Any] = {}
        self._stream: Stream | None = None
        self._partial = ""

    async def run(self) -> int:
        """Return the code to close with."""
        while True:
            speaking = self._stream is not None and self._stream.in_utterance
            try:
                message = await self._service.receive(self._socket.receive, speaking=speaking)
            except Stopping:
                if speaking:
                    await self._flush()
                return _GOING_AWAY
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            if (audio := message.get("bytes")) is not None:
                await self._reply(await self._service.live(self._hear, audio), final=False)
            elif "config" in (command := _command(message["text"])):
                await self._configure(command["config"])
            else:
                await self._flush()
                if "eof" in command:
                    return _NORMAL

    async def _configure(self, changes: Any) -> None:
        if not isinstance(changes, dict):
            raise AsrError("config must be an object", _COMMANDS)
        if "sample_rate" in changes:
            layout = Layout(_number(changes, "sample_rate"))
            if self._stream is not None and layout.rate != self._layout.rate:
                raise AsrError("the sample rate cannot change once audio has come", "reconnect")
            self._layout = layout
        config = self._config
        if "grammar" in changes or "phrase_list" in changes:
            config |= {"grammar": None, "phrase_list": None, "lists": None}
        known = "grammar", "phrase_list", "lists", "words", "max_alternatives"
        config |= {name: changes[name] for name in known if name in changes}
        wish = Wish.of(config.get("grammar"), config.get("phrase_list"), config.get("lists"))
        # Vosk's [unk] asks that other speech be turned away, which happens here in any case.
        phrases = [phrase for phrase in wish.phrases or () if phrase.strip() != "[unk]"]
        recognizer, _ = await self._service.grammars.compile(wish._replace(phrases=phrases or None))
        if (count := min(_number(config, "max_alternatives"), _MOST_ALTERNATIVES)) > 0:
            recognizer = await self._service.live(lambda: recognizer.with_options(nbest=count))
        self._recognizer = recognizer
        if self._stream is not None:
            self._stream.switch(recognizer)

    def _hear(self, audio: bytes) -> list[Result]:
        if self._stream is None:  # many clients send a WAV file as it is, header and all
            head, layout, _ = read_wav_header(io.BytesIO(audio))
            if layout is not None:
                self._layout, audio = layout, audio[len(head) :]
            layout = self._layout
            self._stream = self._recognizer.stream(
                layout.rate, channels=layout.channels, encoding=layout.encoding
            )
        if self._stream.seconds > (limit := self._service.limits.stream_seconds):
            raise too_large("the stream", limit, "s", "stream_seconds")
        return self._stream.feed(audio)

    async def _flush(self) -> None:
        results = [] if self._stream is None else await self._service.live(self._stream.flush)
        await self._reply(results, final=True)

    async def _reply(self, results: list[Result], *, final: bool) -> None:
        finals = [result for result in results if result.status != "partial"]
        if results:
            self._partial = results[-1].text if results[-1].status == "partial" else ""
        reply = self._final(finals) if finals or final else {"partial": self._partial}
        await self._service.send(self._socket.send_text(json.dumps(reply)))

    def _final(self, results: list[Result]) -> dict[str, Any]:
        """Join the utterances that one chunk ended, since it gets only one reply."""
        reply: dict[str, Any] = {"text": " ".join(r.text for r in results if r.text)}
        words = [word for result in results for word in result.words]
        if words and self._config.get("words", True):
            reply["result"] = [
                {"word": w.text, "start": w.start, "end": w.end, "conf": w.confidence}
                for w in words
            ]
        if _number(self._config, "max_alternatives") > 0:
            best = reply | {"confidence": min((r.confidence for r in results), default=0.0)}
            others = (results[0].nbest or []) if len(results) == 1 else []
            rivals = [{"text": o.text, "confidence": o.confidence} for o in others]
            reply["alternatives"] = [best, *(r for r in rivals if r["text"] != best["text"])]
        return reply | {"utterances": [result.to_dict() for result in results]}


def _command(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        command = json.loads(text)
        if isinstance(command, dict) and command.keys() & {"config", "reset", "eof"}:
            return command
    raise AsrError("this message is not understood", _COMMANDS)


def _number(config: dict[str, Any], name: str) -> int:
    try:
        return round(float(config.get(name) or 0))
    except (TypeError, ValueError, OverflowError):
        raise AsrError(f"{name} must be a number", _COMMANDS) from None
