"""The examples in docs/agents.md, as they are written, and the real `descant serve`."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pretty_midi
import pytest
from mcp import Client, StdioServerParameters

from descant.tools import TOOLS
from tests.helpers.llm_server import reply_with, reply_with_call, serve_llm
from tests.helpers.serving import TIMEOUT_SECONDS, TINY, wait_until

MANUAL = (Path(__file__).parents[2] / "docs" / "agents.md").read_text()
EXAMPLES = {
    (section.split("\n")[0], language): code
    for section in MANUAL.split("\n## ")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", section, re.M | re.S)
}
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
llm = pytest.fixture(serve_llm)


class ServerProcess:
    def __init__(self, directory):
        self.log = directory / "log"
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("DESCANT_", "OPENAI_"))
        }
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["descant", "serve", "--port", "0", "--json"],
                env=environment | {"DESCANT_HOME": str(directory / "home"), "PATH": PATH},
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.http = httpx.Client(base_url=self.url, timeout=TIMEOUT_SECONDS)

    def get_example(self, section, language):
        return EXAMPLES[section, language].replace("http://127.0.0.1:7860", self.url)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    serving = ServerProcess(tmp_path_factory.mktemp("served"))
    with serving.process:
        yield serving
        serving.process.kill()


def test_manual_lists_every_tool_and_every_example_is_run():
    assert set(re.findall(r"^\| `(\w+)` \|", MANUAL, re.M)) == set(TOOLS)
    assert len(EXAMPLES) == MANUAL.count("```") / 2 == 7


def test_mcp_configuration_starts_a_server():
    entry = json.loads(EXAMPLES["MCP", "json"])["mcpServers"]["descant"]

    async def tools():
        async with Client(
            StdioServerParameters(**entry, env=os.environ | {"PATH": PATH})
        ) as client:
            return (await client.list_tools()).tools

    assert {tool.name for tool in asyncio.run(tools())} == set(TOOLS)


@pytest.mark.parametrize("section", ["MCP", "HTTP", "Python"])
def test_example_writes_its_piece(server, section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(server.get_example(section, "python"), {})
    assert pretty_midi.PrettyMIDI(f"from-{section.lower()}.mid").instruments[0].notes


def test_curl_example_links_to_audio(server):
    piece = json.loads(subprocess.check_output(["sh", "-c", server.get_example("HTTP", "bash")]))
    assert server.http.get(piece["files"]["audio"]).content.startswith(b"RIFF")


@pytest.mark.parametrize("section", ["LangChain", "OpenAI functions"])
def test_agent_example_composes_a_piece(section, llm, capsys):
    llm.script += [reply_with_call("music_generate", TINY), reply_with("Here it is.")]
    exec(EXAMPLES[section, "python"], {})
    assert capsys.readouterr().out == "Here it is.\n"
    result = json.loads(llm.requests[1]["messages"][-1]["content"])
    assert pretty_midi.PrettyMIDI(result["files"]["midi"]).instruments[0].notes


def test_gradio_file_routes_are_blocked(server):
    own_id = f"{server.url}/health"
    assert server.http.get("/").is_success
    assert server.http.get(f"/gradio_api/file={own_id}").status_code == 404
    assert server.http.post("/gradio_api/upload", files={"files": b"kept"}).status_code == 404
    event = {"data": [{"path": own_id, "meta": {"_type": "gradio.FileData"}}], "fn_index": 0}
    assert "cannot be named" in server.http.post("/gradio_api/queue/join", json=event).text


def test_sigterm_stops_a_busy_server_cleanly(server):
    wait_until(lambda: server.http.get("/health").json()["warm"])
    arguments = {"text": "marmalade rock", "bars": 1500, "tempo": 200}
    job = server.http.post("/api/tools/music_generate?wait=false", json=arguments).headers[
        "location"
    ]
    wait_until(lambda: server.http.get(job).json()["progress"])
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: server.http.get("/health").status_code == 503)
    assert "stopping" in server.http.post("/api/tools/ump_lookup").json()["error"]
    assert server.process.wait(TIMEOUT_SECONDS) == 0
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert lines[-1]["event"] == "stopped"
    assert "marmalade" not in str(lines)
    assert "error" not in {line["level"] for line in lines}
