"""Failures of the service, the fallback to the interpreter, and cancellation."""

import json
import logging
import threading

import pytest

from descant.progress import Watcher, get_current_watcher, watched_by
from descant.store.store import Store
from descant.tools.base import Caller
from tests.helpers.llm_server import (
    KEY,
    hang,
    reply_with,
    reply_with_body,
    reply_with_call,
    reply_with_error,
    send_keep_alives,
    stream_forever,
    stream_unfinished,
)
from tests.helpers.llm_turns import (
    FALLBACK_NOTICE,
    TINY,
    send_streamed,
)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([reply_with_error(401)], "HTTP status 401; check OPENAI_API_KEY"),
        ([reply_with_error(429)] * 3, "HTTP status 429"),
        ([reply_with_error(500)] * 3, "(HTTP status 500)"),
        ([reply_with_error(400)], "DESCANT_LLM_CONTEXT is within its context"),
        ([lambda handler: None] * 3, "the connection failed"),
        ([reply_with_body(f"<html>{KEY}</html>", content_type="text/html")], "could not be read"),
        ([reply_with_body(json.dumps({"error": KEY}))], "could not be read"),
        ([reply_with(" ")], "an empty reply"),
        (
            [reply_with_call("music_inspect", {"bars": bar}) for bar in range(1, 9)],
            "did not finish in 8 rounds",
        ),
        ([reply_with("", *[("music_generate", {})] * 17)], "more than 16 tool calls"),
    ],
)
def test_service_failure_falls_back_to_the_interpreter(
    llm, send_message, caplog, home, script, cause
):
    caplog.set_level(logging.DEBUG)
    llm.script += script
    answer = send_message("I love Johnny Cash")
    assert cause in answer.reply
    assert f"{FALLBACK_NOTICE}\n\nNoted: you like Johnny Cash" in answer.reply
    assert (len(llm.requests), answer.refused) == (len(script), False)
    assert KEY not in answer.reply + caplog.text
    assert not any(KEY.encode() in file.read_bytes() for file in home.glob("descant.sqlite*"))


@pytest.mark.parametrize(
    ("play", "timeout", "cause"),
    [
        (hang, "0.5", "nothing came for 0.5 s"),
        (stream_unfinished("Well", send_keep_alives), "1", "nothing came for 1 s"),
        (stream_unfinished("Well"), "", "broke off"),
        (
            stream_unfinished(
                "Well", lambda handler: handler.send_event({"error": {"message": KEY}})
            ),
            "",
            "could not be read",
        ),
        (stream_unfinished("", stream_forever), "", "over 20,000 characters"),
    ],
)
def test_unfinished_reply_is_abandoned(llm, monkeypatch, play, timeout, cause):
    monkeypatch.setenv("DESCANT_LLM_TIMEOUT", timeout)
    llm.script.append(play)
    answer = send_streamed("show my taste")
    assert cause in answer.reply
    assert answer.calls == [{"tool": "ump_lookup", "args": {}}]
    assert not [thread for thread in threading.enumerate() if "portal" in thread.name]


def test_transient_failure_is_retried(llm, send_message):
    llm.script += [reply_with_error(429), reply_with_error(500), reply_with("Hello.")]
    assert send_message("hi").reply == "Hello."


@pytest.mark.parametrize(
    "settings",
    [
        {"DESCANT_LLM_CONTEXT": "8k"},
        {"DESCANT_LLM_CONTEXT": "2048"},
        {"DESCANT_LLM_TIMEOUT": "0"},
        {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""},
    ],
)
def test_invalid_setting_is_named(llm, monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    reply = send_streamed("show my taste").reply
    assert name in reply
    assert FALLBACK_NOTICE in reply
    assert llm.requests == []


def test_fallback_skips_calls_that_the_model_completed(llm):
    llm.script += [reply_with_call("music_generate", TINY), reply_with_error(401)]
    answer = send_streamed("2 bars of solo piano, as a flac")
    assert [call["tool"] for call in answer.calls] == ["music_generate", "music_export"]
    assert answer.reply.count(answer.piece["id"]) == len(Store().library("local")) == 1

    llm.script += [
        reply_with_call("music_amend", {"tempo": 61, "audio": False}),
        reply_with_error(401),
    ]
    answer = send_streamed("a new piece of 2 bars")
    assert [call["tool"] for call in answer.calls] == ["music_amend"]
    assert "61 bpm" in answer.reply
    assert answer.reply.endswith("please ask again.")


def test_cancellation_ends_a_wait_and_reports_completed_calls(llm):
    watcher = Watcher()
    llm.script += [
        reply_with_call("music_generate", TINY),
        lambda handler: (watcher.cancelled.set(), hang(handler)),
    ]
    with watched_by(watcher):
        answer = send_streamed("two bars")
    assert answer.piece["id"] in answer.reply
    assert answer.reply.endswith("Stopped.")
    assert answer.refused
    assert FALLBACK_NOTICE not in answer.reply


def test_cancellation_skips_the_remaining_calls(llm):
    def runner(tool, arguments, caller):
        get_current_watcher().cancelled.set()
        return tool.function(arguments, caller)

    llm.script.append(reply_with("", ("ump_lookup", {}), ("music_generate", TINY)))
    with watched_by(Watcher()):
        answer = send_streamed("my taste, and a piece", Caller(runner=runner))
    assert answer.reply.endswith("Stopped.")
    assert (len(answer.calls), len(llm.requests)) == (1, 1)


@pytest.mark.parametrize("finish_reason", ["length", "content_filter"])
def test_truncated_tool_call_is_not_run(llm, send_message, finish_reason):
    llm.script += [reply_with_call("music_generate", TINY), reply_with("Done.")]
    piece_id = send_message("two bars").piece["id"]
    llm.script += [
        reply_with("", ("music_amend", ""), finish_reason=finish_reason),
        reply_with("Done."),
    ]
    answer = send_message("what key is it in?")
    assert list(Store().load_origins(piece_id)) == [1]
    assert "cut off" in answer.reply


def test_repeating_a_refused_call_falls_back_at_once(llm):
    llm.script += [reply_with_call("music_generate", {"tempo": 0})] * 3
    answer = send_streamed("show my taste")
    assert (len(llm.requests), answer.calls[-1]["tool"]) == (2, "ump_lookup")
    assert f"repeated a call that was just refused. {FALLBACK_NOTICE}" in answer.reply
