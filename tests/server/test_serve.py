import asyncio
import io
import json
import logging
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.grammar.load import grammar_from_phrases
from wfst_asr.server.addresses import Address
from wfst_asr.server.pace import Pace

httpx = pytest.importorskip("httpx")
pytest.importorskip("websockets")
pytest.importorskip("wyoming")

from websockets.exceptions import ConnectionClosed, InvalidStatus  # noqa: E402
from websockets.sync.client import connect  # noqa: E402
from wyoming.asr import Transcribe, Transcript  # noqa: E402
from wyoming.audio import AudioChunk, AudioStart, AudioStop  # noqa: E402
from wyoming.client import AsyncClient  # noqa: E402
from wyoming.event import read_event, write_event  # noqa: E402
from wyoming.info import Describe, Info  # noqa: E402
from wyoming.wake import Detect  # noqa: E402

EXAMPLES, DOOR, WAIT = Path(__file__).parents[2] / "examples", "unlock the front door", 60
EOF = '{"eof" : 1}'
web = httpx.Client(trust_env=False, timeout=WAIT)


def websocket(address, path="", **options):
    return connect(f"ws://{address.host}:{address.port}{path}", proxy=None, **options)


def raw(address):
    return socket.create_connection((address.host, address.port), WAIT)


def until_closed(connection):
    data = b""
    with suppress(ConnectionResetError):
        while more := connection.recv(1 << 16):
            data += more
    return data


def exchange(ws, *messages):
    """Send each message and read its one reply, as vosk-server's clients do."""
    return [json.loads(ws.send(message) or ws.recv(WAIT)) for message in messages]


def pieces(audio, size=6400):
    return [audio[at : at + size] for at in range(0, len(audio), size)]


def texts(replies):
    return [reply["text"] for reply in replies if reply.get("text")]


def vosk(address, audio, **config):
    with websocket(address) as ws:
        ws.send(json.dumps({"config": config}))
        return exchange(ws, *pieces(audio), EOF)


def test_the_wyoming_client_gets_a_description_and_a_transcript_for_each_request(server, pcm):
    async def converse():
        async with AsyncClient.from_uri(str(server.wyoming)) as client:
            await client.write_event(Describe().event())
            events = [await client.read_event()]
            stereo = np.frombuffer(pcm("door.flac", 44100), "<i2").astype("<i4").repeat(2) << 16
            for layout, audio in [
                ((16000, 2, 1), pcm("lights.wav")),
                ((44100, 4, 2), stereo.tobytes()),
                ((16000, 2, 1), pcm("story.flac")),
                ((16000, 2, 1), b""),
            ]:
                await client.write_event(Transcribe(language="en").event())
                await client.write_event(AudioStart(*layout).event())
                for piece in pieces(audio, 2048):
                    await client.write_event(AudioChunk(*layout, piece).event())
                await client.write_event(AudioStop().event())
                events.append(await client.read_event())
            return events

    info, *transcripts = asyncio.run(asyncio.wait_for(converse(), WAIT))

    assert Info.from_event(info).asr[0].models[0].languages == ["en"]
    said = [Transcript.from_event(event).text for event in transcripts]
    assert said == ["turn on the kitchen lights", DOOR, "", ""]
    assert transcripts[0].data["result"]["slots"] == {"state": "on", "room": "kitchen"}


def test_a_vosk_client_gets_partials_then_words_with_times(server, pcm):
    replies = vosk(server.http, pcm("door.flac", 22050, then=1), sample_rate=22050.0)

    assert replies[0] == {"partial": ""}
    assert any(reply.get("partial", "").startswith("unlock") for reply in replies)
    assert texts(replies) == [DOOR]
    assert replies[-1]["text"] == ""
    (final,) = (reply for reply in replies if reply.get("text"))
    assert [word["word"] for word in final["result"]] == DOOR.split()
    assert set(final["result"][0]) == {"word", "start", "end", "conf"}
    assert final["utterances"][0]["slots"] == {"action": "unlock", "door": "front"}


def test_a_wav_file_sent_whole_is_read_by_its_header(server, pcm):
    samples = np.frombuffer(pcm("door.flac", 32000, 1) + pcm("stop.flac", 32000, 1), "<i2")
    soundfile.write(file := io.BytesIO(), samples, 32000, format="WAV")

    with websocket(server.http) as ws:
        assert texts(exchange(ws, file.getvalue(), EOF)) == [f"{DOOR} stop"]


def test_phrases_and_lists_change_between_utterances(server, pcm):
    lights, door = pieces(pcm("lights.wav")), pieces(pcm("door.flac"))
    with websocket(server.http) as ws:
        ws.send(json.dumps({"config": {"phrase_list": ["Unlock the FRONT door", "no", "[unk]"]}}))
        assert texts(exchange(ws, *door, *lights, '{"reset": 1}')) == ["Unlock the FRONT door"]
        config = {"phrase_list": [], "lists": {"room": ["Kitchen"]}, "max_alternatives": 3}
        ws.send(json.dumps({"config": config | {"words": False}}))
        final = exchange(ws, *lights, EOF)[-1]

    assert final["alternatives"][0]["text"] == "turn on the Kitchen lights"
    assert "result" not in final


def call(address, audio, **options):
    """Return the raw replies to a telephone exchange, which sends 3,200 bytes and no config."""
    with websocket(address, **options) as ws:
        return [ws.send(piece) or ws.recv(WAIT) for piece in pieces(audio, 3200)]


@pytest.mark.parametrize(("clip", "taken"), [("door.flac", [DOOR]), ("not-door.flac", [])])
def test_asterisk_is_heard_at_8_khz_and_gets_no_words_but_a_match(
    server, pcm, monkeypatch, clip, taken
):
    monkeypatch.setattr("wfst_asr.server.vosk._NEXT_PROMPT", WAIT)

    replies = map(json.loads, call(server.http, pcm(clip, 8000, then=3), subprotocols=["ws"]))

    assert list(filter(None, (r.get("partial") or r.get("text") for r in replies))) == taken


def test_words_cut_off_at_one_of_asterisks_prompts_do_not_answer_the_next(server, pcm, monkeypatch):
    monkeypatch.setattr("wfst_asr.server.vosk._NEXT_PROMPT", 0.01)
    with websocket(server.http, subprotocols=["ws"]) as ws:
        assert texts(exchange(ws, pcm("lights.wav", 8000))) == []
        time.sleep(0.5)

        assert texts(exchange(ws, pcm("stop.flac", 8000, then=3))) == ["stop"]


def test_freeswitch_gets_a_match_with_no_empty_string_in_it(start, pcm):
    with start(sample_rate=8000) as server:
        replies = call(server.http, pcm("door.flac", 8000, then=3))
        with websocket(server.http) as ws:  # a no_match, whose text is empty, in the same reply
            ws.send(pcm("story.flac", 8000, then=3) + pcm("door.flac", 8000, then=3))
            replies.append(ws.recv(WAIT))

    assert [json.loads(reply)["text"] for reply in replies if '""' not in reply] == [DOOR, DOOR]


def test_a_websocket_on_hold_outlasts_the_limit_for_requests(start, pcm):
    with start(idle_seconds=2) as server, websocket(server.http) as ws:
        time.sleep(2.5)

        assert texts(exchange(ws, pcm("stop.flac"), EOF)) == ["stop"]


@pytest.mark.parametrize("head", [b"\x1aE\xdf\xa3", b"OggS", b"fLaC", b"\0\0\0 ftypM4A "])
def test_compressed_audio_is_named(server, head):
    with websocket(server.http) as ws:
        assert "compressed" in exchange(ws, head + bytes(100))[0]["error"]
    assert "compressed" in wyoming(server, AudioChunk(16000, 2, 1, head + bytes(100))).data["text"]


@pytest.mark.parametrize(("speed", "found"), [(0.5, {8000}), (3, {48000}), (1, set()), (40, set())])
def test_the_pace_of_live_audio_gives_its_true_rate(speed, found):
    pace, times = Pace(16000), np.arange(0, 10, 0.2)

    assert {pace.other_rate(now + 0.02 * np.sin(9 * now), speed * now) for now in times} == {
        None,
        *found,
    }


def test_a_wrong_rate_is_reported_once_to_the_client_and_the_log(server, monkeypatch, caplog):
    monkeypatch.setattr(Pace, "other_rate", lambda *_: 8000)

    first, second = map(json.loads, call(server.http, bytes(6400)))

    assert "--sample-rate 8000" in first["warning"]
    assert "warning" not in second
    assert caplog.text.count("--sample-rate 8000") == 1


def wyoming(server, *messages):
    """Send the messages, and return the first event that comes back."""
    with raw(server.wyoming) as client, client.makefile("rwb") as events:
        for message in messages:
            write_event(message.event(), events)
        return read_event(events)


def test_wyoming_refuses_another_language_but_not_a_dialect(server):
    assert "--language" in wyoming(server, Transcribe(language="de")).data["text"]
    assert wyoming(server, Transcribe(language="en-GB"), AudioStop()).type == "transcript"


def test_wyoming_detects_the_wake_phrase_that_is_asked_for(start, server, pcm):
    audio = pcm("door.flac", then=1)
    said = AudioStart(16000, 2, 1), AudioChunk(16000, 2, 1, audio, timestamp=5000), AudioStop()
    with start(wake=["Front door", "kitchen lights"]) as waking:
        (offered,) = Info.from_event(wyoming(waking, Describe())).wake
        detection = wyoming(waking, Detect(), *said)
        other = wyoming(waking, Detect(["kitchen lights"]), *said)
        transcript = wyoming(waking, Transcribe(), *said)

    assert [model.name for model in offered.models] == ["Front door", "kitchen lights"]
    assert (detection.type, detection.data["name"]) == ("detection", "Front door")
    assert 6000 < detection.data["timestamp"] < 5000 + len(audio) / 32
    assert (other.type, transcript.data["text"]) == ("not-detected", DOOR)
    assert "--wake" in wyoming(server, Detect()).data["text"]


def test_under_wake_only_what_follows_the_phrase_is_a_command(start, pcm):
    audio = pcm("stop.flac", then=2) + pcm("../tests/speech/hello.flac") + pcm("door.flac", then=2)
    with start(wake="hello") as server:
        assert texts(vosk(server.http, audio)) == [DOOR]
        assert texts(vosk(server.http, audio[:64000], wake=False)) == ["stop"]


def test_a_server_of_free_text_takes_a_clients_phrases_too(start, pcm):
    with start(asr.Recognizer()) as server:
        audio = pcm("door.flac", then=1)
        assert "front door" in texts(vosk(server.http, audio))[0].lower()
        assert texts(vosk(server.http, audio, phrase_list=[DOOR, "no"])) == [DOOR]
        assert texts(vosk(server.http, pcm("story.flac"), phrase_list=[DOOR, "no"])) == []
        assert web.get(f"{server.http}/grammar").json()["examples"] is None


def test_the_grammars_language_is_offered_and_given_to_a_clients_grammar(start):
    pytest.importorskip("espeakng_loader")
    with start(asr.Recognizer(grammar_from_phrases(["ja", "nein"]), language="de")) as server:
        (program,) = Info.from_event(wyoming(server, Describe())).asr
        report = web.post(f"{server.http}/check", content="public <a> = <5..5>;").json()

    assert program.models[0].languages == ["de"]
    assert report["examples"] == {"a": "fünf"}


def test_wyoming_is_announced_only_beyond_loopback(start, monkeypatch):
    zeroconf = pytest.importorskip("zeroconf")
    monkeypatch.setattr(zeroconf, "Zeroconf", responders := MagicMock())
    with start():
        responders.assert_not_called()
    monkeypatch.setattr("wfst_asr.server.serve.is_loopback", lambda _: False)

    with start(http=None) as server:
        (service,) = responders().__enter__().register_service.call_args.args
        responders().__exit__.assert_not_called()

    responders().__exit__.assert_called_once()
    assert (service.type, service.port) == ("_wyoming._tcp.local.", server.wyoming.port)
    assert service.parsed_addresses() == ["127.0.0.1"]


def test_a_file_gives_the_result_that_the_library_does(server, home):
    audio = (EXAMPLES / "timer.flac").read_bytes()
    expected = home.transcribe(audio).to_dict()

    assert web.get(f"{server.http}/health").json() == {"status": "ok"}
    assert web.post(f"{server.http}/transcribe", content=audio).json() == expected
    assert web.post(f"{server.http}/transcribe", files={"audio": audio}).json() == expected


@pytest.mark.parametrize(
    "request_", [{"content": b"not audio"}, {"content": b""}, {"files": {"other": b"x"}}]
)
def test_a_bad_upload_is_explained(server, request_):
    reply = web.post(f"{server.http}/transcribe", **request_)

    assert (reply.status_code, reply.json()["status"]) == (400, "error")
    assert "fix:" in reply.json()["reason"]


def test_a_clients_grammar_can_refer_to_no_file(server, tmp_path):
    (other := tmp_path / "other.gram").write_text(
        "#ABNF 1.0;\nlanguage en;\nroot $a;\npublic $a = private;"
    )
    grammar = f"#ABNF 1.0;\nlanguage en;\nroot $b;\npublic $b = $<{other}#a>;"

    reply = web.post(f"{server.http}/check", content=grammar)

    assert reply.status_code == 400
    (fault,) = reply.json()["faults"]
    assert fault["line"] == 4
    assert "file" in fault["problem"]


def test_other_origins_and_host_names_are_refused(server):
    health = f"{server.http}/health"

    assert web.get(health, headers={"Origin": str(server.http)}).status_code == 200
    for headers in {"Origin": "http://other.test"}, {"Origin": "null"}, {"Host": "other.test"}:
        assert web.get(health, headers=headers).status_code == 403
    with pytest.raises(InvalidStatus, match="403"):
        websocket(server.http, origin="http://other.test").__enter__()


def test_a_token_guards_all_but_the_page_and_the_health_check(start, pcm):
    with start(token="open sesame", allow_origins=["http://friend.test/"]) as server:
        url, stop = f"{server.http}/transcribe?sample_rate=16000", pcm("stop.flac")
        assert web.get(f"{server.http}/health").is_success
        assert web.get(f"{server.http}/page.js").is_success
        assert web.get(f"{server.http}/grammar").status_code == 401
        assert web.post(url, content=stop).status_code == 401
        assert web.post(f"{url}&token=é", content=stop).status_code == 401
        headers = {"Authorization": "Bearer open sesame", "Origin": "http://friend.test"}
        reply = web.post(url, content=stop, headers=headers)
        assert reply.json()["text"] == "stop"
        assert reply.headers["Access-Control-Allow-Origin"] == "http://friend.test"
        with pytest.raises(InvalidStatus):
            websocket(server.http).__enter__()
        with websocket(server.http, "/?token=open+sesame") as ws:
            assert texts(exchange(ws, stop, EOF)) == ["stop"]


def test_addresses_are_loopback_unless_given_and_others_need_a_token(start, server):
    for text in 2700, ":2700", "127.0.0.1:2700", "http://127.0.0.1:2700/":
        assert str(Address.parse(text, "http")) == "http://127.0.0.1:2700"
    assert Address.parse("tcp://[::1]:5", "tcp").host == "::1"
    for options in {"http": "0.0.0.0:0"}, {"http": "localhost"}, {"wyoming": "unix:///x"}:
        with pytest.raises(asr.AsrError):
            start(**options)  # refused before any socket is made
    with pytest.raises(asr.AsrError, match="cannot listen"):
        start(http=server.http.port).__enter__()


@pytest.mark.parametrize("limit", ["idle=3", "connections=1.5", "idle_seconds=soon"])
def test_a_bad_limit_is_refused(start, cli, limit):
    assert cli("serve", "-g", "home", "--http", 0, "--limit", limit).status == 2


def test_connections_past_the_limit_are_turned_away_until_one_ends(start):
    with start(connections=1) as server:
        with websocket(server.http) as ws, raw(server.wyoming) as first:
            with raw(server.http) as extra:
                assert b" 503 " in until_closed(extra)
            first.sendall(b'{"type": "ping"}\n')
            assert b"pong" in first.recv(999)
            with raw(server.wyoming) as extra:
                assert b"too many connections" in until_closed(extra)
            assert exchange(ws, b"\0\0") == [{"partial": ""}]
        assert web.get(f"{server.http}/health").is_success


_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from(["rate", "width", "channels"]), _JSON | st.just(2)), _JSON)
def test_any_wyoming_event_gets_an_error_or_an_answer(server, data, other):
    with raw(server.wyoming) as client:
        chunk = {"type": "audio-chunk", "data": data or other, "payload_length": 1}
        client.sendall(json.dumps(chunk).encode() + b'\n\0{"type": "audio-stop"}\n')
        assert read_event(client.makefile("rb")).type in ("error", "transcript")


@given(st.dictionaries(st.sampled_from(["sample_rate", "words", "max_alternatives"]), _JSON))
def test_any_config_gets_an_error_or_an_answer(server, config):
    with websocket(server.http) as ws:
        ws.send(json.dumps({"config": config}))
        with suppress(ConnectionClosed):
            ws.send(EOF)
        assert json.loads(ws.recv(WAIT)).keys() & {"error", "text"}


def bad_clients(server, speech):
    """Yield, for each kind of bad client, what it was told before it was dropped."""

    def over_tcp(address, data):
        with raw(address) as client:
            with suppress(OSError):
                client.sendall(data)
            return until_closed(client).decode(errors="replace")

    def over_websocket(*messages):
        told = ""
        with websocket(server.http) as ws:
            try:
                for message in messages:
                    ws.send(message)
                while True:
                    told += ws.recv(WAIT)
            except ConnectionClosed as closed:
                return f"{told} {closed}"

    def config(**fields):
        return over_websocket(json.dumps({"config": fields}))

    post = b"POST /transcribe HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    chunk = (
        b'{"type":"audio-chunk","data":{"rate":2000,"width":2,"channels":1},"payload_length":%d}\n'
    )
    soundfile.write(long := io.BytesIO(), np.zeros(16000 * 60), 16000, format="FLAC")
    doubling = "".join(f"<r{n + 1}> = <r{n}> a <r{n}>;" for n in range(40))
    yield "", over_tcp(server.http, b"GET / HT")
    yield "400", over_tcp(server.http, b"\x16\x03\x01 nonsense\r\n\r\n")
    yield "nothing came", over_tcp(server.http, post % 99 + b"half")
    yield "upload_bytes", over_tcp(server.http, post % 200_001 + bytes(200_001))
    yield "audio_seconds", over_tcp(server.http, post % len(long.getvalue()) + long.getvalue())
    yield "nothing came", over_tcp(server.wyoming, chunk % 50 + b"half")
    yield "message_bytes", over_tcp(server.wyoming, chunk % 10**12)
    yield "audio_seconds", over_tcp(server.wyoming, chunk % 90_000 + bytes(90_000))
    for line in b"nonsense", b"[]", b"{}", b"[" * 9999, b'{"type": "x", "data_length": "y"}':
        yield "not a Wyoming event", over_tcp(server.wyoming, line + b"\n")
    yield "nothing came", over_websocket(speech[:20_000])
    yield "not understood", over_websocket("[" * 9999)
    yield "1009", over_websocket(bytes(100_001))
    yield "stream_seconds", over_websocket(*[bytes(100_000)] * 5)
    yield "list of strings", config(phrase_list=[1])
    yield "grammar_bytes", config(phrase_list=["word"] * 2000)
    # The deadline or the limit on expansion comes first, as the machine is slow or fast.
    huge = config(grammar=f"<r0> = c; {doubling} public <p> = <r40>;")
    yield "too large", huge.replace("expands past the limit", "too large")
    with websocket(server.http) as ws:
        ws.send(speech[:20_000])
        ws.socket.sendall(b"\x8f\xff not a frame at all")
        with pytest.raises(ConnectionClosed):
            while ws.recv(WAIT):
                pass
    for address, data in (server.http, post % 99), (server.wyoming, chunk % 50):
        with raw(address) as vanishing:
            vanishing.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            vanishing.sendall(data)


def test_bad_clients_are_told_or_dropped_and_change_nothing_for_others(start, pcm, caplog):
    limits = {
        "idle_seconds": 2,
        "hold_seconds": 2,
        "message_bytes": 100_000,
        "upload_bytes": 200_000,
    }
    limits |= {"audio_seconds": 10, "stream_seconds": 10, "grammar_bytes": 5000}
    speech, heard, done = pcm("door.flac", then=0.5) + pcm("lights.wav"), [], threading.Event()
    caplog.set_level(logging.INFO)
    with start(compile_seconds=1, compile_megabytes=200, **limits) as server:
        alone = vosk(server.http, speech)

        def behave():
            while not done.wait(0.3):
                heard.append(None)
                heard[-1] = vosk(server.http, speech)

        (good := threading.Thread(target=behave)).start()
        try:
            for expected, told in bad_clients(server, speech):
                assert expected in told
        finally:
            done.set()
            good.join()

    assert len(texts(alone)) == 2
    assert heard == [alone] * max(len(heard), 1)
    assert "door" not in caplog.text
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_sigterm_finishes_the_utterances_in_flight_and_logs_no_words(start, pcm):
    command = [sys.executable, "-m", "wfst_asr", "serve", "-g", "home", "--http", "0"]
    command += ["--wyoming", "tcp://127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            listening = (line.split()[-1] for line in process.stderr if "Listening" in line)
            http, wyoming = (Address.parse(next(listening), name) for name in ("http", "tcp"))
            door = pieces(pcm("door.flac", then=0.6))
            with websocket(http) as ws, websocket(http) as idle, raw(wyoming) as voice:
                events = voice.makefile("rwb")
                write_event(AudioChunk(16000, 2, 1, b"".join(door[:5])).event(), events)
                exchange(ws, *door[:5])
                process.send_signal(signal.SIGTERM)
                with pytest.raises(ConnectionClosed, match="1001"):
                    idle.recv(WAIT)
                assert web.get(f"{http}/health").status_code == 503
                assert texts(exchange(ws, b"".join(door[5:]))) == [DOOR]
                write_event(AudioChunk(16000, 2, 1, b"".join(door[5:])).event(), events)
                write_event(AudioStop().event(), events)
                assert read_event(events).data["text"] == DOOR
            assert process.wait(WAIT) == 0
            assert process.stderr.read() == ""
        finally:
            process.kill()


def test_an_utterance_that_outlasts_the_grace_is_decoded_as_far_as_it_got(start, pcm):
    with start(grace_seconds=1) as server:
        ws = websocket(server.http).__enter__()
        assert texts(exchange(ws, pcm("lights.wav"))) == []

    assert json.loads(ws.recv(WAIT))["text"] == "turn on the kitchen lights"
    ws.close()
