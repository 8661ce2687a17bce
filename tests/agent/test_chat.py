"""Conversations, whoever answers them, and the tools as other agents take them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import descant
from descant.agent.chat import chat
from descant.errors import DescantError
from descant.progress import Watcher, get_current_watcher, watched_by
from descant.store.store import Store
from descant.tools import TOOLS
from descant.tools.base import Caller
from tests.helpers.llm_server import reply_with, reply_with_call, serve_llm

REQUEST = "4 bars of solo piano in E minor, seed 3"

llm = pytest.fixture(serve_llm)


def load_stored_turns():
    return [
        (turn.message, turn.reply) for turn in Store().load_recent_turns("local", "default", 99)
    ]


def test_conversation_keeps_its_open_piece():
    fragments = []
    generated = chat(REQUEST, Caller(), on_text=fragments.append)
    assert "E minor" in generated.reply
    assert "".join(fragments) == generated.reply
    assert {"midi", "audio"} <= set(generated.piece["files"])
    assert "E minor" in chat("what key is it in?", Caller()).reply
    exported = chat("as a flac please", Caller()).piece
    assert exported["id"] == generated.piece["id"]
    assert Path(exported["files"]["audio"]).read_bytes().startswith(b"fLaC")
    for caller, session in ((Caller(), "other"), (Caller("bob"), "default")):
        assert "no piece yet" in chat("what key is it in?", caller, session).reply


def test_refusal_ends_the_turn_and_is_stored():
    answer = chat("a song at 0 bpm, as an mp3", Caller())
    assert (answer.refused, answer.piece, len(answer.calls)) == (True, None, 1)
    assert answer.reply.startswith("A tempo of 0")
    assert load_stored_turns() == [("a song at 0 bpm, as an mp3", answer.reply)]


@pytest.mark.parametrize("message", [" ", "\0", "la " * 2000])
def test_empty_or_overlong_message_stores_no_turn(message):
    with pytest.raises(DescantError, match="The message is"):
        chat(message, Caller())
    assert load_stored_turns() == []


def test_nul_and_surrogate_are_sanitized():
    chat("hello \ud83d\0", Caller())
    assert load_stored_turns()[0][0] == "hello ?"


def test_crashed_turn_is_stored():
    def crash(*_):
        raise OSError

    with pytest.raises(OSError):
        chat(REQUEST, Caller(runner=crash))
    assert load_stored_turns() == [(REQUEST, "I did not finish that.")]


def test_cancelled_turn_runs_no_tool():
    watcher = Watcher()
    watcher.cancelled.set()
    with watched_by(watcher):
        answer = chat(REQUEST, Caller())
    assert (answer.reply, answer.refused, answer.calls) == ("Stopped.", True, [])
    assert load_stored_turns() == [(REQUEST, "Stopped.")]


def test_interpreter_imports_no_llm_client():
    script = (
        "import sys; from descant.agent.chat import chat; from descant import Caller\n"
        "assert chat('show my taste', Caller()).calls\n"
        "print(*[name for name in sys.modules if name.startswith(('lang', 'openai'))])"
    )
    env = os.environ | {"PYTHONPATH": str(Path(descant.__file__).parents[1])}
    assert subprocess.check_output([sys.executable, "-c", script], env=env).split() == []


def test_every_tool_has_an_openai_and_a_langchain_form():
    functions = [tool["function"] for tool in descant.openai_tools()]
    assert [item["name"] for item in functions] == list(TOOLS)
    assert [getattr(descant, name) for name in TOOLS] == list(TOOLS.values())
    for function, bound in zip(functions, descant.langchain_tools(), strict=True):
        assert (bound.name, bound.description) == (function["name"], function["description"])
        assert bound.args == function["parameters"]["properties"]
    assert "anyOf" not in json.dumps(functions)


def test_openai_client_runs_the_tools(llm):
    from openai import OpenAI

    requested_calls = [
        ("music_generate", {"bars": "2", "audio": "false"}),
        ("music_inspect", "{oops"),
    ]
    llm.script.append(reply_with("", *requested_calls, ("sing", {}), ("music_amend", "")))
    with OpenAI() as client:
        reply = client.chat.completions.create(model="m", messages=[], tools=descant.openai_tools())
    answers = [descant.run_openai_tool_call(call) for call in reply.choices[0].message.tool_calls]
    assert [item["tool_call_id"] for item in answers] == ["c0", "c1", "c2", "c3"]
    generated, malformed, unknown, truncated = (json.loads(item["content"]) for item in answers)
    assert Path(generated["files"]["midi"]).read_bytes().startswith(b"MThd")
    assert "not valid JSON" in malformed["error"]
    assert "the tools are music_generate" in unknown["error"]
    assert "cut off" in truncated["error"]


def test_langchain_agent_runs_the_tools_under_the_watcher(llm):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    watchers = []

    def runner(tool, arguments, caller):
        watchers.append(get_current_watcher())
        return tool.function(arguments, caller)

    llm.script += [
        reply_with_call("music_generate", {"bars": 2, "key": kind, "audio": False}) for kind in "HB"
    ]
    llm.script += [reply_with_call("music_inspect", {}), reply_with("Done.")]
    tools = descant.langchain_tools(descant.Caller(runner=runner))
    agent = create_agent(ChatOpenAI(model="m", use_responses_api=False), tools)
    with watched_by(watcher := Watcher()):
        refused, generated, inspected = agent.invoke({"messages": "two bars"})["messages"][2::2]
    assert (refused.status, "is not a key" in refused.text) == ("error", True)
    assert json.loads(generated.text)["id"] == json.loads(inspected.text)["id"]
    assert watchers == [watcher] * 3
