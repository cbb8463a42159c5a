"""`serve --home-assistant`, against a stand-in for Home Assistant's WebSocket API."""

import json
import logging
import threading
import time
from contextlib import suppress

import pytest

import wfst_asr as asr

httpx = pytest.importorskip("httpx")
pytest.importorskip("websockets")

from websockets.exceptions import ConnectionClosed  # noqa: E402
from websockets.sync.client import connect  # noqa: E402
from websockets.sync.server import serve  # noqa: E402

TOKEN, LIGHTS, DOOR = "a-secret-of-the-house", "turn on the kitchen lights", "unlock the front door"
GRAMMAR = """#JSGF V1.0; grammar house;
public <on> = turn on the <area> {area} lights;
public <unlock> = unlock the <name> {name};
public <stop> = stop;
"""


class House:
    """Answers as Home Assistant does, for one lock and one area."""

    def __init__(self):
        self.exposed, self.area, self.state, self.sockets = True, "Cellar", "RUNNING", []

    def __call__(self, socket):
        with suppress(ConnectionClosed):
            socket.send('{"type": "auth_required"}')
            admitted = json.loads(socket.recv())["access_token"] == TOKEN
            socket.send(json.dumps({"type": "auth_ok" if admitted else "auth_invalid"}))
            self.sockets.append(socket)
            for message in map(json.loads, socket):
                reply = {"id": message["id"], "type": "result", "success": True}
                socket.send(json.dumps(reply | {"result": self.answers()[message["type"]]}))

    def answers(self):
        lock = {"entity_id": "lock.a", "attributes": {"friendly_name": "Yale"}}
        assistants = {"conversation" if self.exposed else "cloud.alexa": True}
        return {
            "subscribe_events": None,
            "get_config": {"state": self.state},
            "homeassistant/expose_entity/list": {"exposed_entities": {"lock.a": assistants}},
            "get_states": [lock, {"entity_id": "sun.sun", "attributes": {}}],
            "config/entity_registry/get_entries": {"lock.a": {"aliases": ["front door"]}},
            "config/area_registry/list": [{"name": self.area, "aliases": []}],
            "config/floor_registry/list": [],
        }

    def notify(self):
        for socket in self.sockets:
            with suppress(ConnectionClosed):
                socket.send('{"type": "event"}')


@pytest.fixture
def house(monkeypatch):
    monkeypatch.setenv("HASS_TOKEN", TOKEN)
    monkeypatch.setattr("wfst_asr.server.home_assistant._RETRY", 0.05)
    quiet = logging.Logger("house", logging.CRITICAL)
    with serve(house := House(), "127.0.0.1", 0, logger=quiet) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        house.url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        yield house


@pytest.fixture(scope="module")
def recognizer(tmp_path_factory):
    (path := tmp_path_factory.mktemp("house") / "house.jsgf").write_text(GRAMMAR)
    return asr.Recognizer(path, lists={"name": [], "area": []})


def heard(server, audio):
    url = f"{server.http}/transcribe?sample_rate=16000"
    return httpx.post(url, content=audio, trust_env=False, timeout=60).json()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_changes_are_followed_without_dropping_an_utterance(start, recognizer, house, pcm, caplog):
    caplog.set_level(logging.DEBUG, "websockets")
    caplog.set_level(logging.DEBUG, "wfst_asr")
    door, lights = pcm("door.flac", then=2), pcm("lights.wav", then=2)
    with (
        start(recognizer, home_assistant=house.url) as server,
        connect(f"ws://127.0.0.1:{server.http.port}", proxy=None) as stream,
    ):
        assert heard(server, door)["slots"] == {"name": "Yale"}
        assert heard(server, lights)["status"] == "no_match"
        stream.send(door[:32000])
        stream.recv(60)

        house.exposed, house.area = False, "kitchen"
        house.notify()
        wait_until(lambda: "name 0, area 1" in caplog.text)

        said = [
            json.loads(stream.send(a) or stream.recv(60))["text"] for a in (door[32000:], lights)
        ]
        assert said == [DOOR, LIGHTS]
        assert heard(server, door)["status"] == "no_match"
    assert TOKEN not in caplog.text


def test_the_last_names_are_kept_while_it_restarts(start, recognizer, house, pcm, caplog):
    caplog.set_level(logging.INFO, "wfst_asr")
    with start(recognizer, home_assistant=house.url) as server:
        house.state, house.exposed = "NOT_RUNNING", False
        for socket in list(house.sockets):
            socket.close()
        wait_until(lambda: len(house.sockets) > 3)
        assert heard(server, pcm("door.flac"))["text"] == DOOR
        assert caplog.text.count("out of reach") == 1

        house.state = "RUNNING"
        wait_until(lambda: "name 0" in caplog.text)


@pytest.mark.parametrize(
    ("token", "message"), [("", "needs a token"), ("wrong", "refused the token")]
)
def test_a_bad_token_stops_the_server(start, recognizer, house, monkeypatch, token, message):
    monkeypatch.setenv("HASS_TOKEN", token)

    with pytest.raises(asr.AsrError, match=message), start(recognizer, home_assistant=house.url):
        pass


def test_a_bad_address_and_a_grammar_without_lists_are_refused(start, recognizer, house):
    for url in "127.0.0.1:8123", house.url.replace("//", f"//me:{TOKEN}@"):
        with pytest.raises(asr.AsrError, match="not the address") as refusal:
            start(recognizer, home_assistant=url)
        assert TOKEN not in str(refusal.value)
    with pytest.raises(asr.AsrError, match="no list name"):
        start(home_assistant=house.url)
