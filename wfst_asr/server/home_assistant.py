"""Keeping a grammar's lists equal to the entities, areas and floors of a Home Assistant."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.lists import ListEntry

Lists = dict[str, list[ListEntry]]
TOKEN_VARIABLE = "HASS_TOKEN"
_NEW_TOKEN = (
    f"set {TOKEN_VARIABLE} to an administrator's long-lived access token, from the Security tab "
    "of their profile"
)
_CHANGES = [f"{kind}_registry_updated" for kind in ("entity", "device", "area", "floor")]
# Seconds. Entities outside the registry change with no event, so the lists are also polled.
_ANSWER, _SETTLE, _POLL, _RETRY = 15.0, 1.0, 60.0, 5.0
_MAX_MESSAGE = 64 << 20
_log = logging.getLogger(__name__)
_unlogged = logging.Logger(__name__, logging.CRITICAL)  # websockets would log the token's frame


class _Denied(AsrError):
    """Home Assistant does not accept the token. Asking again could get this machine banned."""


class HomeAssistant:
    """The link to one Home Assistant, whose names fill the lists of `recognizer`."""

    def __init__(self, url: str, recognizer: Recognizer) -> None:
        self._url, self._socket_url = url, _socket_url(url)
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not self._token:
            raise AsrError("Home Assistant needs a token", _NEW_TOKEN)
        rules = recognizer.grammar.rules if recognizer.grammar else {}
        known = {name.rpartition(".")[2] for name in rules}
        self._wanted = [name for name in ("name", "area", "floor") if name in known]
        if not self._wanted:
            problem = "the grammar has no list name, area or floor for Home Assistant to fill"
            raise AsrError(problem, "use -g home-assistant, or a grammar with such a list")
        self._recognizer, self._failing = recognizer, False
        self._lists: Lists | None = None

    async def update(self, adopt: Callable[[Recognizer], None], *, follow: bool = False) -> None:
        """Pass a recogniser with the present names to `adopt`; with `follow`, at every change.

        If Home Assistant cannot be reached, warn and return. Raises AsrError if the token is bad.
        """
        try:
            async with self._session() as session:
                for event in _CHANGES if follow else ():
                    await session.ask("subscribe_events", event_type=event)
                while True:
                    await self._refresh(session, adopt)
                    if not follow:
                        return
                    await session.wait_for_change()
        except _Denied:
            raise
        except (AsrError, OSError, WebSocketException, ValueError, LookupError, TypeError) as error:
            if not self._failing:
                cause = str(error).replace(self._token, "...") or "it does not answer"
                message = "Home Assistant at %s is out of reach, so the last names are kept: %s"
                _log.warning(message, self._url, cause)
            self._failing = True

    async def follow(self, adopt: Callable[[Recognizer], None]) -> None:
        """Follow changes until cancelled, connecting again whenever the link breaks."""
        try:
            while True:
                await self.update(adopt, follow=True)
                await asyncio.sleep(_RETRY)
        except _Denied as error:
            _log.error("error: %s, and restart. The last names are kept.", error)

    @asynccontextmanager
    async def _session(self) -> AsyncIterator["_Session"]:
        async with connect(
            self._socket_url, proxy=None, max_size=_MAX_MESSAGE, open_timeout=_ANSWER,
            close_timeout=1, logger=_unlogged,
        ) as socket:  # fmt: skip
            session = _Session(socket)
            await session.log_in(self._token)
            yield session

    async def _refresh(self, session: "_Session", adopt: Callable[[Recognizer], None]) -> None:
        if (await session.ask("get_config"))[
            "state"
        ] != "RUNNING":  # its entities are not all there
            raise AsrError("it is starting or stopping")
        found = await _fetch_lists(session)
        lists: Lists = {name: found[name] for name in self._wanted}
        changed = lists != self._lists
        if changed:
            adopt(await asyncio.to_thread(self._recognizer.with_lists, lists))
        if changed or self._failing:
            counts = ", ".join(f"{name} {len(entries)}" for name, entries in lists.items())
            _log.info("Lists from Home Assistant: %s", counts)
        self._lists, self._failing = lists, False


class _Session:
    """One connection to Home Assistant's WebSocket API."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket, self._last_id, self._changed = socket, 0, False

    async def log_in(self, token: str) -> None:
        if (await self._receive(_ANSWER))["type"] != "auth_required":
            raise AsrError("something else answers there")
        await self._socket.send(json.dumps({"type": "auth", "access_token": token}))
        if (await self._receive(_ANSWER))["type"] != "auth_ok":
            raise _Denied("Home Assistant refused the token", _NEW_TOKEN)

    async def ask(self, command: str, **arguments: Any) -> Any:
        self._last_id += 1
        await self._socket.send(json.dumps({"id": self._last_id, "type": command, **arguments}))
        while (reply := await self._receive(_ANSWER))["type"] != "result":
            self._changed = True
        if reply["success"]:
            return reply["result"]
        if reply["error"]["code"] == "unauthorized":
            raise _Denied("the token is not an administrator's", _NEW_TOKEN)
        raise AsrError(f"{command} failed: {reply['error']['message']}")

    async def wait_for_change(self) -> None:
        """Return once something has changed and settled, or it is time to poll."""
        with suppress(TimeoutError):
            if not self._changed:
                await self._receive(_POLL)
            async with asyncio.timeout(_SETTLE):
                while True:
                    await self._socket.recv()
        self._changed = False

    async def _receive(self, seconds: float) -> Any:
        async with asyncio.timeout(seconds):
            return json.loads(await self._socket.recv())


async def _fetch_lists(session: _Session) -> Lists:
    """Return the names and aliases that Home Assistant's own conversation agent would match."""
    exposed = (await session.ask("homeassistant/expose_entity/list"))["exposed_entities"]
    states = {
        state["entity_id"]: state["attributes"]
        for state in await session.ask("get_states")
        if exposed.get(state["entity_id"], {}).get("conversation")
    }
    entries = await session.ask("config/entity_registry/get_entries", entity_ids=list(states))
    lists: Lists = {"name": [], "area": [], "floor": []}
    for entity, attributes in sorted(states.items()):
        domain, _, object_id = entity.partition(".")
        context = {"domain": domain} | {
            k: attributes[k] for k in ["device_class"] if k in attributes
        }
        name = attributes.get("friendly_name") or object_id.replace("_", " ")
        lists["name"] += _entries(name, (entries.get(entity) or {}).get("aliases"), context)
    for kind in "area", "floor":
        for place in await session.ask(f"config/{kind}_registry/list"):
            lists[kind] += _entries(place["name"], place.get("aliases"), {})
    return lists


def _entries(name: Any, aliases: Iterable[Any] | None, context: dict[str, Any]) -> list[ListEntry]:
    texts = {str(text).strip() for text in (name, *(aliases or ())) if text is not None}
    return [ListEntry(text, str(name), context) for text in sorted(texts) if text]


def _socket_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and not (parts.query or "@" in parts.netloc)
        if is_plain and parts.scheme in ("http", "https"):
            scheme = parts.scheme.replace("http", "ws")
            return f"{scheme}://{parts.netloc}/api/websocket"
    remedy = f"write it like http://homeassistant.local:8123, with the token in {TOKEN_VARIABLE}"
    raise AsrError("that is not the address of a Home Assistant", remedy)
