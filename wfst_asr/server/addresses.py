"""The addresses that servers listen on."""

import ipaddress
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from wfst_asr.core.errors import AsrError


class Address(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str | int, scheme: str) -> "Address":
        """Read `[scheme://][HOST:]PORT`. Without a host it is the loopback address."""
        bare = str(text).removeprefix(f"{scheme}://").removesuffix("/")
        try:
            parts = urlsplit(f"//{':' * bare.isdecimal()}{bare}")
            if parts.port is not None and not (parts.path or parts.query or parts.username):
                return cls(scheme, parts.hostname or "127.0.0.1", parts.port)
        except ValueError:
            pass
        remedy = f"write a port, or {scheme}://HOST:PORT as in {scheme}://127.0.0.1:2700"
        raise AsrError(f"{text} is not an address to listen on", remedy)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family, backlog=1024)
        except (OSError, TypeError) as error:
            problem = f"cannot listen on {self}: {getattr(error, 'strerror', error)}"
            raise AsrError(problem, "give a free port, on an address of this machine") from error


def is_loopback(host: str) -> bool:
    """Tell, without asking DNS, whether a host can only be this machine."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
