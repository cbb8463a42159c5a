"""The HTTP port: the page, a health check, grammars, files, and the WebSocket."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from starlette.applications import Starlette
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.read import read_blocks
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import decode_text
from wfst_asr.core.result import Result
from wfst_asr.server.grammars import Wish, describe
from wfst_asr.server.guard import Guard, Reply, error_response
from wfst_asr.server.limits import Refusal, too_large
from wfst_asr.server.service import Service
from wfst_asr.server.vosk import converse

_FOLDER = Path(__file__).parent / "page"
_KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".flac": "audio/flac"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(service: Service, token: str | None, origins: Collection[str]) -> ASGIApp:
    """Return everything that the HTTP port serves."""
    page = {f"/{file.name}": file for file in _FOLDER.iterdir() if file.suffix in _KINDS}
    page["/"] = page.pop("/index.html")
    routes = [
        *(Route(path, _page_file(file)) for path, file in page.items()),
        Route("/grammar", partial(_grammar, service), methods=["GET"]),
        Route("/health", Reply({"status": "ok"}), methods=["GET"]),
        Route("/check", partial(_check, service), methods=["POST"]),
        Route("/transcribe", partial(_transcribe, service), methods=["POST"]),
        WebSocketRoute("/{anywhere:path}", partial(converse, service)),
    ]
    handlers = dict.fromkeys([AsrError, HTTPException, ClientDisconnect], _explain)
    app = CORSMiddleware(
        Starlette(routes=routes, exception_handlers=handlers),
        allow_origins=list(origins), allow_methods=["GET", "POST"], allow_headers=["*"],
    )  # fmt: skip
    return Guard(app, service, token, origins, ["/health", *page])


def _page_file(file: Path) -> Response:
    return Response(file.read_bytes(), 200, _PAGE_HEADERS, _KINDS[file.suffix])


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.status_code, error.detail)
    return error_response(error if isinstance(error, AsrError) else Refusal(400, "cut short"))


async def _grammar(service: Service, _: Request) -> Response:
    own = await service.whole(describe, service.recognizer, service.limits.grammar_bytes)
    return Reply({"status": "ok"} | own)


async def _check(service: Service, request: Request) -> Response:
    if not (text := decode_text(await request.body(), "grammar")).strip():
        raise AsrError("the grammar is empty", "send its text as the body of the request")
    _, report = await service.grammars.compile(Wish.of(text))
    return Reply({"status": "ok"} | report)


async def _transcribe(service: Service, request: Request) -> Response:
    rate = request.query_params.get("sample_rate")
    if rate is not None and not (rate.isdecimal() and len(rate) < 10):
        raise AsrError("sample_rate must be a whole number", "give it in hertz, such as 16000")
    decode = partial(_decode, service.limits.audio_seconds, None if rate is None else int(rate))
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        result = await service.whole(decode, service.recognizer, await request.body())
        return Reply(result.to_dict())
    async with request.form(max_files=2, max_fields=8) as form:
        audio, grammar = form.get("audio", form.get("file")), form.get("grammar")
        if not isinstance(audio, UploadFile):
            raise AsrError("the form has no audio", "send the file in a field named audio")
        if isinstance(grammar, UploadFile):
            grammar = decode_text(await grammar.read(), "grammar")
        recognizer, _ = await service.grammars.compile(Wish.of(grammar))
        return Reply((await service.whole(decode, recognizer, audio.file)).to_dict())


def _decode(
    longest: float, raw_rate: int | None, recognizer: Recognizer, audio: bytes | IO[bytes]
) -> Result:
    rate, blocks, count = recognizer.model.frontend.sample_rate, [np.zeros(0, np.float32)], 0
    for block in read_blocks(audio, rate, sample_rate=raw_rate):
        blocks.append(block)
        if (count := count + len(block)) > longest * rate:  # a small file can hold hours
            raise too_large("the audio", longest, "s", "audio_seconds")
    return recognizer.transcribe(np.concatenate(blocks), rate)
