"""What a client may ask of the server."""

import math
from dataclasses import dataclass, fields

from wfst_asr.core.errors import AsrError


@dataclass(frozen=True)
class Limits:
    """Each is a positive number.

    Attributes:
        connections: Open at once, on each port.
        message_bytes: In one WebSocket message or Wyoming event.
        upload_bytes: In the body of one HTTP request.
        audio_seconds: In one uploaded file or Wyoming request.
        stream_seconds: Of audio over one WebSocket connection.
        idle_seconds: That a client may take to go on with a request, or to read a reply.
        hold_seconds: That a WebSocket, or a wait for a wake word, may send nothing.
        grammar_bytes: In a client's grammar, or in its phrases together.
        compile_seconds, compile_megabytes: CPU time and memory for compiling a client's grammar.
        grace_seconds: That utterances in flight get when the server is told to stop.
    """

    connections: int = 256
    message_bytes: int = 1 << 20
    upload_bytes: int = 32 << 20
    audio_seconds: float = 120
    stream_seconds: float = 86_400
    idle_seconds: float = 30
    hold_seconds: float = 3600
    grammar_bytes: int = 256 << 10
    compile_seconds: float = 10
    compile_megabytes: int = 1024
    grace_seconds: float = 8

    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            if not 0 < value < math.inf or (item.type is int and value != int(value)):
                kind = "whole number" if item.type is int else "number"
                raise AsrError(f"the limit {item.name} cannot be {value}", f"give a {kind} above 0")
            if item.type is int:
                object.__setattr__(self, item.name, int(value))


class Refusal(AsrError):
    """A request that the server will not carry out. `status` is its HTTP status."""

    def __init__(self, status: int, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.status, self.args = status, (status, problem, remedy)


def too_large(what: str, limit: float, unit: str, name: str) -> Refusal:
    """Return the refusal of something past the limit that `Limits` calls `name`."""
    problem = f"{what} is over the limit of {limit:,.10g} {unit}"
    return Refusal(413, problem, f"send less, or start the server with --limit {name}=NUMBER")
