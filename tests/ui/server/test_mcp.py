"""The official client, over both transports and both generations of the protocol."""

import asyncio
import base64
import io
import json
import os
import sys

import pretty_midi
import pytest
from mcp import Client, StdioServerParameters

from descant.tools import TOOLS
from tests.helpers.serving import OWNERS, TINY, BlockingTool, run_server

MODES = ("auto", "legacy")


@pytest.fixture(scope="module")
def server():
    with run_server(owners=OWNERS) as running:
        yield running


async def download(client, result):
    (link,) = (block for block in result.content if block.type == "resource_link")
    return base64.b64decode((await client.read_resource(link.uri)).contents[0].blob)


async def generate_amend_and_download(client):
    assert set(TOOLS) <= {tool.name for tool in (await client.list_tools()).tools}
    generated = await client.call_tool("music_generate", TINY | {"instruments": '["piano"]'})
    piece = generated.structured_content
    assert json.loads(generated.content[0].text) == piece
    changed = await client.call_tool(
        "music_amend", {"piece": piece["id"], "transpose": "3", "audio": "false"}
    )
    first, second = [
        pretty_midi.PrettyMIDI(io.BytesIO(await download(client, item))).instruments[0].notes
        for item in (generated, changed)
    ]
    assert [note.pitch + 3 for note in first] == [note.pitch for note in second] != []
    audio = await client.call_tool("music_export", {"piece": piece["id"], "format": "ogg"})
    assert (await download(client, audio)).startswith(b"OggS")
    (listed,) = (await client.list_resources()).resources
    assert listed.uri == f"descant://files/{piece['id']}-v2.mid"
    refused = await client.call_tool("music_generate", {"bars": "lots"})
    assert refused.is_error and "valid integer" in refused.content[0].text
    return changed.structured_content["files"]["midi"]


def test_piece_is_generated_amended_and_downloaded_over_stdio(home):
    command = StdioServerParameters(
        command=sys.executable,
        args=["-c", "from descant.ui.cli.main import main; main()", "mcp"],
        env=dict(os.environ),
    )

    async def run_session():
        async with Client(command) as client:
            return await generate_amend_and_download(client)

    assert asyncio.run(run_session()).startswith(str(home))


@pytest.mark.parametrize("mode", MODES)
def test_piece_is_generated_amended_and_downloaded_over_http(server, mode):
    async def run_session():
        async with server.connect_mcp("ada", mode) as client:
            return await generate_amend_and_download(client)

    with server.create_client("ada") as http:
        assert http.get(asyncio.run(run_session())).content.startswith(b"MThd")


def test_remote_client_uploads_a_piece_and_a_history(server):
    async def run_session():
        async with server.connect_mcp("ada") as client:

            async def upload(name, data):
                encoded = base64.encodebytes(data).decode()
                return await client.call_tool("file_upload", {"name": name, "data": encoded})

            generated = await client.call_tool("music_generate", TINY)
            sent = await upload("song.mid", await download(client, generated))
            assert sent.structured_content["notes"] == generated.structured_content["notes"]
            assert sent.structured_content["id"] != generated.structured_content["id"]
            taste = await upload("plays.csv", b"artist,title\nPortishead,Roads\n")
            assert taste.structured_content["import"]["used"] == 1
            refused = await client.call_tool("file_upload", {"name": "a.mid", "data": "/tmp/a.mid"})
            assert "base64" in refused.content[0].text

    asyncio.run(run_session())


@pytest.mark.parametrize("mode", MODES)
def test_job_reports_progress_and_stops_when_cancelled(server, mode, monkeypatch):
    blocking_tool = BlockingTool(monkeypatch)

    async def run_session():
        async with server.connect_mcp("ada", mode) as client:
            reports = asyncio.Queue()

            async def on_progress(*report):
                await reports.put(report)

            job = asyncio.create_task(client.call_tool("ump_lookup", progress_callback=on_progress))
            while await asyncio.wait_for(reports.get(), 60) != (0.5, 1, "composing"):
                pass
            assert not blocking_tool.stopped.is_set()
            job.cancel()
            assert await blocking_tool.has_stopped()

    asyncio.run(run_session())
