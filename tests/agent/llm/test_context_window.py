"""What a request to the language model holds, and how it is fitted to the context."""

import json
import re

import pytest

import descant
from descant.agent.chat import chat
from descant.store.records import Turn
from descant.store.store import Store
from descant.tools.base import Caller
from tests.helpers.llm_server import (
    reply_with,
    reply_with_call,
)
from tests.helpers.llm_turns import (
    TINY,
    get_tool_results,
    write_midi,
)


def test_every_piece_of_one_turn_is_listed(llm):
    llm.script += [
        reply_with("", *[("music_generate", TINY)] * 2),
        reply_with("Two."),
        reply_with("Which?"),
    ]
    for message in ("two takes", "that one"):
        chat(message, Caller())
    first, second = (result["id"] for result in get_tool_results(llm.requests[1]))
    assert llm.requests[2]["messages"][0]["content"].endswith(
        f'[1,"{first}","two takes"]\n[2,"{second}","two takes"]'
    )


def test_request_contains_earlier_turns_and_pieces(llm):
    llm.script += [reply_with_call("music_generate", TINY), reply_with("Made.")] * 2
    first, second = (chat(arguments, Caller()).piece["id"] for arguments in ("a waltz", "a jig"))
    llm.script += [
        reply_with_call("music_amend", {"piece": first, "tempo": 61, "audio": False}),
        reply_with("Ok."),
    ]
    assert chat("the first one, but slower", Caller()).piece["id"] == first
    messages = llm.requests[4]["messages"]
    system, *sent = (item["content"] for item in messages if "tool_calls" not in item)
    assert f"The open piece is {second}." in system
    assert system.endswith(f'[1,"{first}","a waltz"]\n[2,"{second}","a jig"]')
    results = [f'{{"id":"{piece_id}","version":1}}' for piece_id in (first, second)]
    assert sent[:-1] == ["a waltz", results[0], "Made.", "a jig", results[1], "Made."]
    (call,) = messages[2]["tool_calls"]
    assert (json.loads(call["function"]["arguments"]), call["id"]) == (
        TINY,
        messages[3]["tool_call_id"],
    )


@pytest.mark.parametrize("tokens", [4096, 8000])
def test_long_history_and_large_result_fit_the_context(llm, monkeypatch, tmp_path, tokens):
    monkeypatch.setenv("DESCANT_LLM_CONTEXT", str(tokens))
    piece = descant.music_generate(**TINY)["id"]
    for index in range(60):
        Store().add_turn("local", "default", Turn(f"{index} " + "ля " * 20, "la " * 40, piece))
    path = write_midi(
        tmp_path / "long.mid", [f"{index} {'name ' * 40}" for index in range(14)], bars=100
    )
    llm.script += [
        reply_with("", *[("music_inspect", {"piece": path})] * 2),
        reply_with("It is long."),
    ]
    assert chat(f"what is in {path}?", Caller()).reply == "It is long."
    for request in llm.requests:
        sent = json.dumps(request, ensure_ascii=False, separators=(",", ":"))
        assert len(sent.encode()) < 3 * tokens
        assert piece in request["messages"][0]["content"]
    assert llm.requests[0]["messages"][-3]["content"].startswith("59 ")
    result = get_tool_results(llm.requests[1])[1]
    assert result["bars"] == 100
    assert re.fullmatch(r"… and \d+ more", result["parts"][-1])


@pytest.mark.parametrize(("is_local", "expected"), [(True, {"listener", "model"}), (False, set())])
def test_model_is_offered_only_arguments_that_the_chat_can_use(llm, is_local, expected):
    llm.script.append(reply_with("Hello."))
    chat("hello", Caller(local=is_local))
    schemas = [tool["function"]["parameters"] for tool in llm.requests[0]["tools"]]
    offered = {name for schema in schemas for name in schema["properties"]}
    assert offered & {"audio", "listener", "model"} == expected
