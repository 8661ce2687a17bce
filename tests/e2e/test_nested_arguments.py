"""Nested arguments through every front end, output schemas, and the size of the definitions."""

import asyncio
import json
import sys

import jsonschema
import pretty_midi
import pytest

import descant
from descant.agent.chat import chat
from descant.store import Store
from descant.tools.base import Caller
from descant.tools.output_schemas import OUTPUT_SCHEMAS
from descant.tools.registry import TOOLS
from descant.ui.cli.main import main
from tests.helpers.llm_server import reply_with, reply_with_call, serve_llm
from tests.helpers.serving import OWNERS, run_server

SECTIONS = [
    {"name": "verse", "bars": 2, "tempo": 120, "key": None},
    {"name": "chorus", "bars": 1, "tempo": 60},
]
GENERATE = {"instruments": "flute", "meter": "4/4", "sections": SECTIONS}
OPERATIONS = [{"op": "set_notes", "bars": "1", "parts": ["flute"], "notes": "C4 D4 E4 G4"}]
SMALL_CONTEXT_TOKENS = 8000
BYTES_PER_TOKEN = 3

llm = pytest.fixture(serve_llm)


@pytest.fixture(scope="module")
def server():
    with run_server(owners=OWNERS) as running:
        yield running


@pytest.fixture
def front_ends(request, tmp_path, monkeypatch, capsys):
    """Map each front end to a function that calls a tool through it."""

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["descant", *map(str, arguments), "--json"])
        with pytest.raises(SystemExit):
            main()
        return json.loads(capsys.readouterr().out)

    def call_cli(tool, arguments):
        options = [
            f"--{name}={value if isinstance(value, str) else json.dumps(value)}"
            for name, value in arguments.items()
            if name not in ("piece", "audio")
        ]
        piece = [arguments["piece"]] if "piece" in arguments else []
        return run_cli(tool.removeprefix("music_"), *piece, *options, "-o", tmp_path / "out.mid")

    def call_batch(tool, arguments):
        if tool != "music_generate":
            return call_cli(tool, arguments)
        (tmp_path / "batch.jsonl").write_text(json.dumps(arguments))
        return run_cli("generate", "--batch", tmp_path / "batch.jsonl", "-o", tmp_path)[0]

    def call_http(tool, arguments):
        with request.getfixturevalue("server").create_client("ada") as http:
            return http.post(f"/api/tools/{tool}", json=arguments).json()

    async def call_mcp(tool, arguments):
        async with request.getfixturevalue("server").connect_mcp("ada") as client:
            return (await client.call_tool(tool, arguments)).structured_content

    def call_langchain(tool, arguments):
        tools = {candidate.name: candidate for candidate in descant.langchain_tools()}
        return json.loads(tools[tool].invoke(arguments))

    def call_openai(tool, arguments):
        call = {"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        return json.loads(descant.run_openai_tool_call(call)["content"])

    def call_chat(tool, arguments):
        request.getfixturevalue("llm").script += [
            reply_with_call(tool, arguments),
            reply_with("Ok."),
        ]
        return chat("go on", Caller()).piece

    return {
        "cli": call_cli,
        "batch": call_batch,
        "http": call_http,
        "mcp": lambda *arguments: asyncio.run(call_mcp(*arguments)),
        "langchain": call_langchain,
        "openai": call_openai,
        "chat": call_chat,
    }


@pytest.mark.parametrize("name", ["cli", "batch", "http", "mcp", "langchain", "openai", "chat"])
def test_nested_arguments_reach_the_notes(front_ends, name):
    piece_id = front_ends[name]("music_generate", GENERATE | {"audio": False})["id"]
    front_ends[name]("music_amend", {"piece": piece_id, "operations": OPERATIONS, "audio": False})
    midi = pretty_midi.PrettyMIDI(descant.music_export(piece_id)["files"]["midi"])
    times, tempos = midi.get_tempo_changes()
    assert (times.tolist(), tempos.round().tolist()) == ([0, 4], [120, 60])
    assert [note.pitch for note in midi.instruments[0].notes[:4]] == [60, 62, 64, 67]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("music_generate", {"sections": [*SECTIONS, {"name": "x", "tempo": "fast"}]},
         r"sections\[2\]\.tempo cannot be fast: it should be a valid number"),
        ("music_generate", {"sections": [{"name": "x", "bpm": 90}]},
         r"sections\[0\] has no argument 'bpm'; it takes name, bars"),
        ("music_generate", {"sections": {"bars": 4}}, r"needs the argument 'sections\[0\]\.name'"),
        ("music_generate", {"sections": '[{"name": '}, r"sections\[0\] .* should be a JSON object"),
        ("music_generate", {"ending": "bang"}, "ending cannot be bang: it should be 'cadence'"),
        ("music_amend", {"operations": [*OPERATIONS, {"op": "explode"}]},
         r"operations\[1\]\.op cannot be explode: use one of set_notes, "),
        ("music_amend", {"operations": [{"bars": "1"}]},
         r"operations\[0\] needs the argument 'op'"),
        ("music_amend", {"operations": [{"op": "set_mix", "pan": 7}]},
         r"operations\[0\]\.pan cannot be 7: it should be less than or equal to 1"),
        ("music_amend", {"operations": [{"op": "set_mix", "tempo": 7}]},
         r"operations\[0\] has no argument 'tempo'; it takes .*volume, pan"),
        ("music_amend", {"operations": [{"op": "set_mix"}]}, r"operations\[0\] .* needs volume or"),
        ("music_amend",
         {"operations": [{"op": "set_notes", "notes": [{"pitch": "C4", "duration": 0}]}]},
         r"operations\[0\]\.notes\[0\]\.duration cannot be 0"),
    ],
)  # fmt: skip
def test_error_names_the_nested_field_its_value_and_what_is_accepted(tool, arguments, expected):
    with pytest.raises(descant.DescantError, match=expected):
        TOOLS[tool].run(arguments, Caller())
    assert Store().library("local") == []


def test_every_result_matches_its_output_schema_and_has_its_fields():
    caller = Caller()
    calls = {
        "music_generate": GENERATE | {"audio": False},
        "music_amend": {"operations": OPERATIONS, "audio": False},
        "music_continue": {"bars": 1, "audio": False},
        "ump_update": {"like": "jazz"},
        "query_to_graph": {"text": "jazz"},
    }
    for name, tool in TOOLS.items():
        result = json.loads(json.dumps(tool.run(calls.get(name, {}), caller)))
        jsonschema.validate(result, OUTPUT_SCHEMAS[name])
        assert OUTPUT_SCHEMAS[name]["properties"].keys() <= result.keys(), name


def test_mcp_tool_definitions_fit_a_small_context(server):
    async def list_tools():
        async with server.connect_mcp("ada") as client:
            return (await client.list_tools()).tools

    tools = asyncio.run(list_tools())
    assert all(tool.output_schema for tool in tools)
    definitions = [tool.model_dump(exclude_none=True, exclude={"annotations"}) for tool in tools]
    assert (
        len(json.dumps(definitions, separators=(",", ":"))) < BYTES_PER_TOKEN * SMALL_CONTEXT_TOKENS
    )


def test_small_context_keeps_every_argument_and_description(llm, monkeypatch):
    monkeypatch.setenv("DESCANT_LLM_CONTEXT", str(SMALL_CONTEXT_TOKENS))
    llm.script += [
        reply_with_call("music_generate", GENERATE | {"audio": False}),
        reply_with("Ok."),
    ]
    assert chat("three bars", Caller()).reply == "Ok."
    expected = descant.openai_tools()
    for tool in expected:  # The chat always plays audio.
        tool["function"]["parameters"]["properties"].pop("audio", None)
    assert llm.requests[1]["tools"] == expected
