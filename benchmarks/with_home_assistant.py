"""Speak to a real Home Assistant, on loopback, through its own Wyoming integration.

Home Assistant pins its own Python and libraries, so this runs in an environment of its own:

    python3.13 -m venv ha
    ha/bin/pip install homeassistant==2025.4.4 wyoming==1.5.4 hassil==2.2.3 numpy av mutagen \
        home-assistant-intents==2025.3.28 pymicro-vad==1.0.1 pyspeex-noise==1.0.2 ha-ffmpeg
    ha/bin/python benchmarks/with_home_assistant.py wfst-asr

The arguments are the command that runs wfst-asr. No discovery component is started.
"""

import asyncio
import os
import socket
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import av
from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import assist_pipeline, stt
from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.helpers import area_registry, entity_registry
from homeassistant.setup import async_setup_component

ROOT = Path(__file__).resolve().parents[1]
CHUNK = 320  # 10 ms
WAKE = "how are you"
FORMAT = stt.SpeechMetadata("en", "wav", "pcm", 16, 16000, 1)


async def start_home_assistant(folder, port):
    """Return a running Home Assistant with just the voice components, and a token for it."""
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    config = {"http": {"server_host": "127.0.0.1", "server_port": port}}
    for component in "homeassistant", "http", "websocket_api", "config", "wyoming":
        assert await async_setup_component(hass, component, config), component
    await hass.async_start()
    user = await hass.auth.async_create_user("owner", group_ids=["system-admin"])
    refresh = await hass.auth.async_create_refresh_token(
        user, None, "wfst-asr", None, "long_lived_access_token", timedelta(days=1)
    )
    return hass, hass.auth.async_create_access_token(refresh)


def add_device(hass, domain, name, **changes):
    entities = entity_registry.async_get(hass)
    entity = entities.async_get_or_create(domain, "test", name).entity_id
    entities.async_update_entity(entity, **changes)
    hass.states.async_set(entity, "off", {"friendly_name": name})
    async_expose_entity(hass, "conversation", entity, True)


async def microphone(*clips):
    """Yield the clips at the pace of speech, each followed by a second of silence."""
    for clip in clips:
        with av.open(ROOT / clip) as file:
            resampler = av.AudioResampler("s16", "mono", 16000)
            frames = [out for frame in file.decode(audio=0) for out in resampler.resample(frame)]
        audio = b"".join(frame.to_ndarray().tobytes() for frame in frames) + bytes(32000)
        for at in range(0, len(audio) - CHUNK, CHUNK):
            yield audio[at : at + CHUNK]
            await asyncio.sleep(0.01)


async def say(hass, *clips, expect, start="stt"):
    """Run the voice pipeline, and check which services it calls."""
    events, calls = [], []
    for domain, service in ("light", "turn_on"), ("lock", "unlock"), ("lock", "lock"):
        note = core.callback(lambda call: calls.append(f"{call.domain}.{call.service}"))
        hass.services.async_register(domain, service, note)
    await assist_pipeline.async_pipeline_from_audio_stream(
        hass, context=core.Context(), event_callback=events.append, stt_metadata=FORMAT,
        stt_stream=microphone(*clips), start_stage=assist_pipeline.PipelineStage(start),
        end_stage=assist_pipeline.PipelineStage.INTENT,
    )  # fmt: skip
    told = [event.data for event in events if event.type in ("wake_word-end", "stt-end", "error")]
    print(*clips, told, calls)
    assert calls == expect
    assert expect or not any(event.type == "stt-end" for event in events), "text from other speech"


async def wait_for(server, text):
    while text not in (line := (await server.stderr.readline()).decode()):
        assert line, "the server has exited"
        print("  server:", line.strip())
    print("  server:", line.strip())
    return line


async def main(folder):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    hass, token = await start_home_assistant(folder, port)
    kitchen = area_registry.async_get(hass).async_create("Kitchen")
    add_device(hass, "light", "Ceiling", area_id=kitchen.id)
    server = await asyncio.create_subprocess_exec(
        *sys.argv[1:], "serve", "--home-assistant", f"http://127.0.0.1:{port}", "--wyoming", "0",
        "--wake", WAKE, env=os.environ | {"HASS_TOKEN": token}, stderr=asyncio.subprocess.PIPE,
    )  # fmt: skip
    try:
        wyoming = int((await wait_for(server, "Listening")).rpartition(":")[2])
        await hass.config_entries.flow.async_init(
            "wyoming", context={"source": "user"}, data={"host": "127.0.0.1", "port": wyoming}
        )
        await hass.async_block_till_done()
        await assist_pipeline.async_update_pipeline(
            hass, assist_pipeline.async_get_pipeline(hass), stt_engine="stt.wfst_asr",
            stt_language="en", wake_word_entity="wake_word.wfst_asr", wake_word_id=WAKE,
        )  # fmt: skip
        await say(hass, "examples/lights.wav", expect=["light.turn_on"])
        await say(hass, "examples/story.flac", expect=[])
        await say(hass, "examples/door.flac", expect=[])
        add_device(hass, "lock", "Yale", aliases={"front door"})
        await wait_for(server, "name 3")
        await say(hass, "examples/door.flac", expect=["lock.unlock"])
        await say(hass, "examples/not-door.flac", expect=[])
        woken = "tests/speech/how-are-you.flac", "examples/lights.wav"
        await say(hass, *woken, start="wake_word", expect=["light.turn_on"])
    finally:
        if server.returncode is None:
            server.terminate()
        await server.wait()
        await hass.async_stop()


if __name__ == "__main__":
    own_address = "homeassistant.components.network.util.async_get_source_ip"
    with tempfile.TemporaryDirectory() as config, patch(own_address, return_value="127.0.0.1"):
        asyncio.run(main(config))
