"""What every HTTP connection and request has to pass."""

import asyncio
import hmac
import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from wfst_asr.core.errors import AsrError, Faults
from wfst_asr.server.addresses import is_loopback
from wfst_asr.server.limits import Limits, Refusal, too_large
from wfst_asr.server.service import Service

_SLOWEST_UPLOAD = 16_000  # bytes a second
_FULL = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


class Guard:
    """Refuses other sites' pages and clients without the token, and bounds each body.

    Anyone may get the `open_paths`, which tell nothing.
    """

    def __init__(
        self,
        app: ASGIApp,
        service: Service,
        token: str | None,
        origins: Collection[str],
        open_paths: Collection[str],
    ) -> None:
        self._app, self._service, self._token, self._origins = app, service, token, origins
        self._open = open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._admit(HTTPConnection(scope))
            with self._service.client():
                is_http = scope["type"] == "http"
                await self._app(scope, self._bounded(receive) if is_http else receive, send)
        except Refusal as refusal:
            if scope["type"] == "http":
                await error_response(refusal)(scope, receive, send)
            else:
                await send({"type": "websocket.close"})  # before the handshake, this is a 403

    def _admit(self, request: HTTPConnection) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if origin not in (None, f"http://{host}", f"https://{host}", *self._origins):
            remedy = "start the server with --allow-origin for that page"
            raise Refusal(403, "pages from other origins are refused", remedy)
        if self._token is None:
            # Another site can point its own name at 127.0.0.1, and then its origin would match.
            with suppress(ValueError):
                if is_loopback(urlsplit(f"//{host}").hostname or ""):
                    return
            remedy = "connect to localhost, or start the server with a token"
            raise Refusal(403, "the server is not known by this host name", remedy)
        method = request.scope.get("method")
        if method == "OPTIONS" or (
            method in ("GET", "HEAD") and request.scope["path"] in self._open
        ):
            return
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
        if not hmac.compare_digest(given.encode(), self._token.encode()):
            remedy = "send the header Authorization: Bearer TOKEN, or add ?token=TOKEN"
            raise Refusal(401, "the token is missing or wrong", remedy)

    def _bounded(self, receive: Receive) -> Receive:
        limits, clock = self._service.limits, asyncio.get_running_loop().time
        began, size = clock(), 0

        async def bounded() -> Message:
            nonlocal size
            message = await self._service.receive(receive, speaking=True)
            size += len(message.get("body", b""))
            if size > limits.upload_bytes:
                raise too_large("the request", limits.upload_bytes, "bytes", "upload_bytes")
            if clock() > began + 2 * limits.idle_seconds + size / _SLOWEST_UPLOAD:
                raise Refusal(408, "the request came too slowly", "send it again")
            return message

        return bounded


def faults_of(error: AsrError) -> list[dict[str, Any]]:
    """Return each fault of an error, with its line."""
    return [
        {"line": getattr(fault, "line", None), "problem": fault.problem, "remedy": fault.remedy}
        for fault in (error.faults if isinstance(error, Faults) else [error])
    ]


def error_response(error: AsrError) -> JSONResponse:
    """Return an error as a result with the status `error`."""
    body = {"status": "error", "reason": str(error), "faults": faults_of(error)}
    if isinstance(error, Refusal):
        return Reply(body, error.status, {"Connection": "close"})
    return Reply(body, 400)


class Reply(JSONResponse):
    """JSON in ASCII, which can carry even the broken Unicode that a client sent."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode() + b"\n"


def watched_protocol(limits: Limits) -> type[asyncio.Protocol]:
    """Return uvicorn's HTTP protocol with limits on connections that never finish a request."""

    class Watched(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            if len(self.connections) > limits.connections:
                transport.write(_FULL)
                transport.close()
            self._watch_again()

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def _watch_again(self) -> None:
            unread = self.transport.get_write_buffer_size()
            self._timer = self.loop.call_later(limits.idle_seconds, self._watch, self.cycle, unread)

        def _watch(self, earlier: object, unread: int) -> None:
            # This outlives an upgrade to WebSocket, which has its own deadline for reading.
            waiting = self.transport.get_protocol() is self and self.cycle is earlier
            if (waiting and (self.cycle is None or self.cycle.response_complete)) or (
                0 < unread <= self.transport.get_write_buffer_size()
            ):
                self.transport.abort()
            elif not self.transport.is_closing() or self.transport.get_write_buffer_size():
                self._watch_again()

    return Watched
