"""Announcing the Wyoming port over zeroconf, so that Home Assistant finds it."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from wfst_asr.core.errors import AsrError, require_extra
from wfst_asr.server.addresses import Address

_KIND = "_wyoming._tcp.local."
_MDNS = "224.0.0.251", 5353
_log = logging.getLogger(__name__)


@contextmanager
def announced(address: Address) -> Iterator[None]:
    """Announce a port during the block. If that fails, warn and go on: it can be added by hand."""
    with ExitStack() as stack:
        try:
            zeroconf = require_extra("zeroconf", "home-assistant")
            host = _reachable(address.host)
            name = f"wfst-asr-{socket.gethostname().partition('.')[0][:40]}-{address.port}"
            service = zeroconf.ServiceInfo(
                _KIND, f"{name}.{_KIND}", address.port, parsed_addresses=[host],
                server=f"{name}.local.",
            )  # fmt: skip
            responder = stack.enter_context(zeroconf.Zeroconf(interfaces=[host]))
            responder.register_service(service, allow_name_change=True)
        except (AsrError, OSError, ValueError) as error:
            _log.warning("Home Assistant will not find this server by itself: %s", error)
        yield


def _reachable(host: str) -> str:
    """Return the host's address or, for 0.0.0.0, this machine's on the local network."""
    if host != "0.0.0.0":
        return host if ":" in host else socket.gethostbyname(host)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(_MDNS)  # this only picks a route, and sends nothing
        return str(probe.getsockname()[0])
