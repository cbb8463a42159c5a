"""vosk-server's WebSocket protocol: one JSON reply to each chunk of audio, and none to a config.

Asterisk's and FreeSWITCH's modules send no config. Asterisk takes the last partial that is not
empty for the result, and FreeSWITCH ignores any reply that holds an empty string. Neither reads
while it has no audio to send, so neither could answer a ping then.
"""

import io
import json
import logging
import time
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from wfst_asr.api.stream import Stream
from wfst_asr.audio.live import Layout, read_wav_header
from wfst_asr.audio.source import has_header
from wfst_asr.core.errors import AsrError
from wfst_asr.core.result import Result
from wfst_asr.server.grammars import Wish
from wfst_asr.server.guard import faults_of
from wfst_asr.server.limits import too_large
from wfst_asr.server.pace import Pace
from wfst_asr.server.service import Service, Stopping

_NORMAL, _GOING_AWAY, _REFUSED = 1000, 1001, 1008
_MOST_ALTERNATIVES = 100
_ASTERISK = "ws"  # the subprotocol that it asks for
_ASTERISK_RATE, _USUAL_RATE = 8000, 16000
_NEXT_PROMPT = 2.0  # seconds without audio, after which Asterisk has moved on in its dialplan
_SETTINGS = "grammar", "phrase_list", "lists", "words", "max_alternatives", "partials", "wake"
_log = logging.getLogger(__name__)
_COMMANDS = 'send {"config": {...}}, {"reset": 1} or {"eof": 1} as text, and audio as bytes'


async def converse(service: Service, socket: WebSocket) -> None:
    """Serve one connection to its end."""
    with suppress(OSError, WebSocketDisconnect):  # the client has gone
        asterisk = _ASTERISK in socket.scope.get("subprotocols", ())
        await socket.accept(_ASTERISK if asterisk else None)
        try:
            code = await _Conversation(service, socket, asterisk).run()
        except AsrError as error:
            reply = {"error": str(error), "faults": faults_of(error)}
            await service.send(socket.send_text(json.dumps(reply)))
            code = _REFUSED
        await service.send(socket.close(code))


class _Conversation:
    def __init__(self, service: Service, socket: WebSocket, asterisk: bool) -> None:
        self._service, self._socket, self._asterisk = service, socket, asterisk
        self._own = self._recognizer = service.recognizer
        self._layout = Layout(service.sample_rate or (_ASTERISK_RATE if asterisk else _USUAL_RATE))
        self._config: dict[str, Any] = {}
        self._stream: Stream | None = None
        self._pace: Pace | None = None
        self._partial = ""

    async def run(self) -> int:
        """Return the code to close with."""
        while True:
            speaking = self._stream is not None and self._stream.in_utterance
            waiting_since = time.monotonic()
            try:
                receive = self._socket.receive
                message = await self._service.receive(receive, speaking=speaking, stream=True)
            except Stopping:
                if speaking:
                    await self._flush()
                return _GOING_AWAY
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            if (audio := message.get("bytes")) is not None:
                if self._asterisk and time.monotonic() > waiting_since + _NEXT_PROMPT:
                    self._stream = None  # or words cut off at one prompt would answer the next
                if self._own is not self._service.recognizer:
                    await self._compile()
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
        config.setdefault("partials", not self._asterisk)
        config |= {name: changes[name] for name in _SETTINGS if name in changes}
        await self._compile()

    async def _compile(self) -> None:
        """Listen, from the next utterance, with the config and the server's present lists."""
        config, self._own = self._config, self._service.recognizer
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
            elif has_header(audio):
                problem = "this is compressed audio, or a file other than a plain WAV"
                _log.warning("A client was turned away: %s", problem)  # a PBX shows no error
                raise AsrError(problem, "send raw 16-bit samples, or POST the file to /transcribe")
            layout, wake = (
                self._layout,
                self._service.wake if self._config.get("wake", True) else [],
            )
            self._stream = self._recognizer.stream(
                layout.rate, channels=layout.channels, encoding=layout.encoding, wake=wake
            )
            self._pace = Pace(layout.rate)
        if self._stream.seconds > (limit := self._service.limits.stream_seconds):
            raise too_large("the stream", limit, "s", "stream_seconds")
        return self._stream.feed(audio)

    async def _flush(self) -> None:
        results = [] if self._stream is None else await self._service.live(self._stream.flush)
        await self._reply(results, final=True)

    async def _reply(self, results: list[Result], *, final: bool) -> None:
        finals = [result for result in results if result.status != "partial"]
        if results and self._config.get("partials"):
            self._partial = results[-1].text if results[-1].status == "partial" else ""
        reply = self._final(finals) if finals or final else {"partial": self._partial}
        await self._service.send(self._socket.send_text(json.dumps(reply | self._warning())))

    def _warning(self) -> dict[str, str]:
        """Say, once, that the audio keeps coming at another rate than it is read at."""
        if self._pace is None or self._stream is None:
            return {}
        if (rate := self._pace.other_rate(time.monotonic(), self._stream.seconds)) is None:
            return {}
        self._pace = None
        warning = (
            f"A client's audio comes at {rate} samples a second, but is read at "
            f"{self._layout.rate}. Send a config with sample_rate, or use --sample-rate {rate}."
        )
        _log.warning("%s", warning)
        return {"warning": warning}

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
        reply["utterances"] = [result.to_dict() for result in results]
        return _without_empty_strings(reply) if reply["text"] and not self._config else reply


def _without_empty_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty_strings(item) for key, item in value.items() if item != ""}
    if isinstance(value, list):
        return [_without_empty_strings(item) for item in value if item != ""]
    return value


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
