"""Running the language model's tool calls, and streaming its reply."""

import json
import threading
import traceback
from pathlib import Path

import pytest

import descant
from descant.agent.chat import chat
from descant.agent.llm.runner import predict_tool_calls
from descant.errors import DescantError
from descant.tools.base import Caller
from tests.helpers.llm_server import (
    KEY,
    reply_with,
    reply_with_call,
    reply_with_error,
    stream_unfinished,
)
from tests.helpers.llm_turns import (
    TINY,
    get_tool_results,
    send_streamed,
)


def test_llm_and_interpreter_produce_the_same_piece(llm, monkeypatch, home):
    request = "2 bars of solo piano in E minor, seed 3"
    with monkeypatch.context() as patch:
        patch.delenv("DESCANT_LLM")
        by_interpreter = chat(request, Caller())
    llm.script += [
        reply_with_call("music_generate", by_interpreter.calls[0]["args"]),
        reply_with("Done."),
    ]
    by_model = send_streamed(request)
    assert (by_model.reply, by_model.calls) == ("Done.", by_interpreter.calls)
    assert (
        len(
            {
                Path(answer.piece["files"]["midi"]).read_bytes()
                for answer in (by_model, by_interpreter)
            }
        )
        == 1
    )
    expected_tools = descant.openai_tools()
    for tool in expected_tools:
        tool["function"]["parameters"]["properties"].pop("audio", None)
    assert llm.requests[0]["tools"] == expected_tools
    assert get_tool_results(llm.requests[1])[0]["key"] == "E minor"
    assert str(home) not in json.dumps(llm.requests)


def test_text_is_streamed_before_the_reply_ends(llm):
    received = threading.Event()

    def finish(handler):
        handler.send_delta(content=" there." if received.wait(30) else " late.")
        handler.send_delta("stop")

    llm.script.append(stream_unfinished("Hello", finish))
    assert chat("hi", Caller(), on_text=lambda _: received.set()).reply == "Hello there."


def test_parallel_calls_run_in_order(llm, send_message):
    slower = {"direction": ["slower"], "audio": False}
    requested_calls = [("music_generate", TINY), ("music_amend", slower), ("music_export", "")]
    llm.script += [reply_with("\nOn it. ", *requested_calls), reply_with("Done.\n")]
    answer = send_message("a piece, then slower, as MIDI")
    assert (answer.reply, answer.piece["version"]) == ("On it.\n\nDone.", 2)
    generated, slowed, exported = get_tool_results(llm.requests[1])
    assert slowed["tempo"] < generated["tempo"]
    assert exported["id"] == generated["id"]
    assert [item["tool_call_id"] for item in llm.requests[1]["messages"][-3:]] == ["c0", "c1", "c2"]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("music_generate", '{"audio": false, "bars": 1', "not valid JSON"),
        ("music_generate", "bars: 2", "not valid JSON"),
        ("music_generate", '{"text": "\\ud83d"}', "not valid JSON"),
        ("music_generate", "[2]", "one JSON object"),
        ("music_generate", {"key": "H"}, "is not a key"),
        ("music_generate", {"speed": 90}, "it takes text, tempo"),
        ("compose", {}, "the tools are music_generate"),
    ],
)
def test_invalid_call_returns_an_error_to_the_model(llm, send_message, tool, arguments, expected):
    llm.script += [
        reply_with_call(tool, arguments),
        reply_with_call("ump_lookup", {}),
        reply_with("Mended."),
    ]
    answer = send_message("two bars")
    assert expected in get_tool_results(llm.requests[1])[0]["error"]
    # Servers parse the calls that they are sent back, and fail on malformed ones.
    json.loads(llm.requests[1]["messages"][-2]["tool_calls"][0]["function"]["arguments"])
    assert (answer.reply, answer.refused, answer.piece) == ("Mended.", False, None)


def test_calls_after_a_refused_call_are_skipped(llm, send_message):
    llm.script += [
        reply_with("", ("music_generate", "{oops"), ("ump_lookup", {})),
        reply_with("I cannot."),
    ]
    answer = send_message("a piece, and my taste")
    assert "Not run" in get_tool_results(llm.requests[1])[1]["error"]
    assert (answer.calls, answer.refused) == ([], True)


def test_paper_command_bypasses_the_llm(llm):
    answer = send_streamed("music_generate -instruments [piano] -attributes tempo: 0")
    assert answer.reply.startswith("A tempo of 0")
    assert llm.requests == []


def test_predict_tool_calls_runs_no_tool(llm, home):
    llm.script += [
        reply_with_call("music_amend", {"bars": "1-2"}),
        reply_with("Which one?"),
        reply_with_error(401),
    ]
    assert predict_tool_calls("redo bars 1-2", True) == [("music_amend", {"bars": "1-2"})]
    assert predict_tool_calls("that", False) == "Which one?"
    with_piece, without = (item["messages"][0]["content"] for item in llm.requests)
    assert "The open piece is" in with_piece
    assert without.endswith("There is no piece yet.")
    with pytest.raises(DescantError, match="401") as raised:
        predict_tool_calls("hello", False)
    assert raised.value.__context__ is None
    assert KEY not in "".join(traceback.format_exception(raised.value))
    assert not home.exists()


@pytest.mark.parametrize(
    ("message", "reply", "expected_unmet"),
    [
        ("make it slower", "Here is your piece, slower.", ["make it slower"]),
        ("write a new one, a waltz", "Here is your waltz.", ["write a new one, a waltz"]),
        ("make it slower", "By how much?", []),
        ("what key is it in?", "C major.", []),
        ("thanks!", "You are welcome.", []),
    ],
)
def test_instruction_that_gets_no_tool_call_is_reported(
    llm, send_message, message, reply, expected_unmet
):
    llm.script += [reply_with_call("music_generate", TINY), reply_with("Made."), reply_with(reply)]
    send_message("two bars of piano")
    answer = send_message(message)
    assert [item["text"] for item in answer.unmet] == expected_unmet
    assert ("called no tool" in answer.reply) == bool(expected_unmet)
