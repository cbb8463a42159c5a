"""Starting and stopping the servers."""

import asyncio
import logging
import signal
import socket
import threading
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from typing import Any, Self

import numpy as np

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.samples import checked_rate
from wfst_asr.core.errors import AsrError, require_extra
from wfst_asr.server.addresses import Address, is_loopback
from wfst_asr.server.announce import announced
from wfst_asr.server.limits import Limits
from wfst_asr.server.service import Service

DEFAULT_PORT, WYOMING_PORT = 2700, 10300
_SHORTEST_TOKEN = 8
_log = logging.getLogger(__name__)


class Server:
    """Serves in the background for as long as its `with` block lasts.

    Args:
        http, wyoming: Addresses as `[HOST:]PORT`. The host is 127.0.0.1 unless given, and port 0
            is any free one. With neither, HTTP is served on DEFAULT_PORT, or for
            Home Assistant, Wyoming on WYOMING_PORT. Beyond loopback, Wyoming announces itself.
        token: What HTTP clients must present. It is required beyond loopback.
        allow_origins: Other sites whose pages may connect, such as "https://example.org".
        sample_rate: Of WebSocket clients that name none.
        wake: Phrases that Wyoming detects, and that a WebSocket's commands must follow.
        home_assistant: The URL of a Home Assistant, whose names fill the grammar's lists `name`,
            `area` and `floor`. Its token is the environment variable HASS_TOKEN.
        limits: The fields of `server.limits.Limits`.

    Attributes:
        http, wyoming: The addresses, with the ports really in use once the block is entered.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        *,
        http: str | int | None = None,
        wyoming: str | int | None = None,
        token: str | None = None,
        allow_origins: Collection[str] = (),
        sample_rate: int | None = None,
        wake: str | Collection[str] = (),
        home_assistant: str | None = None,
        **limits: Any,
    ) -> None:
        for module in "starlette", "uvicorn", "websockets", "python_multipart", "wyoming":
            require_extra(module, "server")
        if http is None and wyoming is None:
            http, wyoming = (None, WYOMING_PORT) if home_assistant else (DEFAULT_PORT, None)
        self.http = None if http is None else Address.parse(http, "http")
        self.wyoming = None if wyoming is None else Address.parse(wyoming, "tcp")
        if token is not None and not (len(token) >= _SHORTEST_TOKEN and token.isascii()):
            raise AsrError("the token is unsuitable", f"use {_SHORTEST_TOKEN} or more ASCII signs")
        if self.http and token is None and not is_loopback(self.http.host):
            problem = f"{self.http} can be reached from other machines, so it needs a token"
            raise AsrError(problem, "set WFST_ASR_TOKEN or give --token; or listen on 127.0.0.1")
        self._recognizer, self._limits, self._token = recognizer, Limits(**limits), token
        self._origins = [origin.rstrip("/") for origin in allow_origins]
        self._sample_rate = None if sample_rate is None else checked_rate(sample_rate)
        self._wake = [" ".join(p.split()) for p in ([wake] if isinstance(wake, str) else wake)]
        self._spotter = recognizer.spotter(self._wake) if self._wake else None
        self._home = None
        if home_assistant is not None:
            from wfst_asr.server.home_assistant import HomeAssistant

            self._home = HomeAssistant(home_assistant, recognizer)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            web = self.http and stack.enter_context(self.http.listen())
            voice = self.wyoming and stack.enter_context(self.wyoming.listen())
            if self.http and web:
                self.http = self.http._replace(port=web.getsockname()[1])
            if self.wyoming and voice:
                self.wyoming = self.wyoming._replace(port=voice.getsockname()[1])
            _warm_up(self._recognizer)
            ready, stop = Future[None](), Future[None]()
            thread = stack.enter_context(ThreadPoolExecutor(1, "server"))
            running = thread.submit(asyncio.run, self._run(web, voice, ready, stop))
            stack.callback(running.result)
            stack.callback(stop.set_result, None)
            wait([ready, running], return_when="FIRST_COMPLETED")
            if running.done():
                running.result()
            if self.wyoming and not is_loopback(self.wyoming.host):
                stack.enter_context(announced(self.wyoming))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """Finish the utterances in flight, and stop."""
        self._stack.close()

    async def _run(
        self,
        web: socket.socket | None,
        voice: socket.socket | None,
        ready: Future[None],
        stop: Future[None],
    ) -> None:
        from wfst_asr.server.wyoming import WyomingPort

        service = Service(self._recognizer, self._limits, self._sample_rate, self._wake)
        if self._home:
            await self._home.update(service.grammars.adopt)
            following = asyncio.create_task(self._home.follow(service.grammars.adopt))
        if voice:
            port, line = WyomingPort(service, self._spotter), self._limits.message_bytes
            listener = await asyncio.start_server(port, sock=voice, limit=line)
        if web:
            http = self._uvicorn(service)
            serving = asyncio.create_task(http.serve([web]))
        ready.set_result(None)
        await asyncio.wrap_future(stop)
        if self._home:
            following.cancel()
        if voice:
            listener.close()
        await service.drain()
        if web:
            http.should_exit = True
            await serving
        service.close()

    def _uvicorn(self, service: Service) -> Any:
        import uvicorn

        from wfst_asr.server.guard import watched_protocol
        from wfst_asr.server.web import application

        config = uvicorn.Config(
            application(service, self._token, self._origins),
            http=watched_protocol(self._limits), ws="websockets-sansio", lifespan="off",
            ws_max_size=self._limits.message_bytes, ws_per_message_deflate=False,
            ws_ping_interval=None, proxy_headers=False, server_header=False,
            log_config=None, log_level="error", access_log=False, timeout_graceful_shutdown=1,
        )  # fmt: skip
        return uvicorn.Server(config)


def serve(recognizer: Recognizer, **options: Any) -> None:
    """Run a `Server` with these options until SIGTERM or Ctrl-C. Call it in the main thread."""
    server, stop = Server(recognizer, **options), threading.Event()
    earlier = signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        with server, suppress(KeyboardInterrupt):
            for address in filter(None, (server.http, server.wyoming)):
                _log.info("Listening on %s", address)
            if server.wyoming and not is_loopback(server.wyoming.host):
                _log.warning("Wyoming has no authentication: use it on a network that you trust.")
            while not stop.wait(0.2):
                pass
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _warm_up(recognizer: Recognizer) -> None:
    """Load the kernels now, so that the first client does not wait for them."""
    rate = recognizer.model.frontend.sample_rate
    noise = np.random.default_rng(0).normal(0, 0.05, rate)
    recognizer.transcribe(noise, rate)
    recognizer.stream(rate).feed(noise)
