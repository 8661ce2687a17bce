"""Provider extensions to the OpenAI protocol, each scripted as its documentation describes it."""

import json

import pytest

from descant.store import Store
from tests.helpers.llm_server import reply_with, reply_with_body, reply_with_call

SIGNATURE = {"google": {"thought_signature": "c2lnbmF0dXJl"}}
REASONING_ITEM = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}


def reply_with_deltas(*deltas, **envelope):
    """Stream `deltas` one by one, or send their concatenation to an unstreamed request."""

    def play(handler):
        if handler.body["stream"]:
            handler.begin_response(content_type="text/event-stream")
            for delta in deltas:
                handler.send_event({"choices": [{"index": 0, "delta": delta}]} | envelope)
            handler.send_delta("stop")
            return
        message = {}
        for delta in deltas:
            message |= {key: message.get(key, value[:0]) + value for key, value in delta.items()}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        reply_with_body(json.dumps({"choices": [choice]} | envelope))(handler)

    return play


def reply_with_items(*items, status="completed"):
    """Send `items` as a Responses API response, streamed or whole."""

    def play(handler):
        assert handler.path == "/v1/responses"
        response = {"status": status, "output": items}
        if not handler.body["stream"]:
            reply_with_body(json.dumps(response))(handler)
            return
        handler.begin_response(content_type="text/event-stream")
        for item in items:
            for part in item.get("content", ()):
                text = part.get("text") or part["refusal"]
                handler.send_event({"type": f"response.{part['type']}.delta", "delta": text})
            handler.send_event({"type": "response.output_item.done", "item": item})
        handler.send_event({"type": f"response.{status}", "response": response})

    return play


def build_call(call_id, tool="ump_lookup", arguments="{}", **extra):
    function = {"name": tool, "arguments": arguments}
    return {"id": call_id, "type": "function", "function": function} | extra


def build_message_item(**part):
    return {"type": "message", "role": "assistant", "content": [part]}


def reject_tools_with_reasoning():
    error = {"message": "Use /v1/responses.", "param": "reasoning_effort", "code": None}
    return reply_with_body(json.dumps({"error": error}), 400)


def test_openai_reasoning_model_moves_to_the_responses_api(llm, send_message):
    call = {"type": "function_call", "call_id": "c1", "name": "ump_lookup", "arguments": "{}"}
    llm.script += [
        reject_tools_with_reasoning(),
        reply_with_items(REASONING_ITEM, call),
        reply_with_items(build_message_item(type="output_text", text="Nothing yet.")),
        reply_with_items(build_message_item(type="refusal", refusal="I cannot.")),
        reply_with_items(call | {"arguments": ""}, status="incomplete"),
    ]
    answer = send_message("what do I like?")
    assert (answer.reply, answer.calls) == ("Nothing yet.", [{"tool": "ump_lookup", "args": {}}])
    request = llm.requests[2]
    assert request["input"][-3:-1] == [REASONING_ITEM, call]
    assert json.loads(request["input"][-1]["output"])["likes"] == []
    assert (request["store"], request["tools"][0]["strict"]) == (False, False)
    refusal = send_message("and now?")
    assert (refusal.reply, refusal.refused) == ("I cannot.", True)
    assert "cut off" in send_message("hello").reply


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_gemini_calls_stay_separate_and_keep_their_thought_signature(llm, send_message, index):
    first_call = build_call("a", extra_content=SIGNATURE)
    second_call = build_call("b", "music_recommend", '{"text": "jazz"}')
    deltas = [{"tool_calls": [call | index]} for call in (first_call, second_call)]
    llm.script += [reply_with_deltas(*deltas), reply_with("Done.")]
    answer = send_message("my taste, and some jazz")
    assert [call["tool"] for call in answer.calls] == ["ump_lookup", "music_recommend"]
    assert llm.requests[1]["messages"][-3]["tool_calls"] == [first_call, second_call]


@pytest.mark.parametrize("reasoning", ["Look it up.", ""])
def test_deepseek_reasoning_is_sent_back_and_never_shown(llm, send_message, monkeypatch, reasoning):
    monkeypatch.setenv("DESCANT_LLM", "deepseek-flash")
    deltas = [{"reasoning_content": reasoning[:4]}, {"reasoning_content": reasoning[4:]}]
    llm.script += [
        reply_with("Hello."),
        reply_with_deltas(*deltas, {"tool_calls": [build_call("a", index=0)]}),
        reply_with("Nothing yet."),
    ]
    send_message("hello")
    assert send_message("what do I like?").reply == "Nothing yet."
    replies = [message for message in llm.requests[2]["messages"] if message["role"] == "assistant"]
    assert [reply["reasoning_content"] for reply in replies] == ["", reasoning]


def test_other_services_get_no_extension_field(llm, send_message):
    llm.script += [reply_with_call("ump_lookup", {}), reply_with("Done.")]
    send_message("what do I like?")
    assert llm.requests[1]["messages"][-2].keys() == {"role", "content", "tool_calls"}


@pytest.mark.parametrize(
    ("running_models", "context_tokens"),
    [
        ([{"name": "scripted:latest", "context_length": 4096}], 4096),
        ([{"name": "scripted:latest"}], 4096),
        ([{"name": "scripted:latest", "context_length": 32768}], 32768),
    ],
)
def test_request_is_refitted_to_ollamas_context(llm, send_message, running_models, context_tokens):
    llm.documents["/api/ps"] = {"models": running_models}

    def reply_as_ollama(handler):
        request_bytes = len(json.dumps(handler.body, separators=(",", ":")))
        text = "Read whole." if request_bytes < 3 * context_tokens else "Truncated."
        reply_with_deltas({"content": text}, system_fingerprint="fp_ollama")(handler)

    llm.script += [reply_as_ollama] * 3
    assert [send_message(text).reply for text in ("hello", "thanks")] == ["Read whole."] * 2
    assert len(llm.requests) == (3 if context_tokens == 4096 else 2)


def test_refusal_is_shown_and_does_not_fall_back_to_the_interpreter(llm, send_message):
    llm.script.append(reply_with_deltas({"refusal": "I cannot "}, {"refusal": "help."}))
    answer = send_message("I love Johnny Cash")
    assert (answer.reply, answer.refused, answer.calls) == ("I cannot help.", True, [])
    assert Store().load_recent_turns("local", "default", 1)[0].outcome == "refused"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\n<think>They greet me.</think>\n\nHello.", "Hello."),
        ("<thought>Greet.</thought>Hello.", "Hello."),
        ("<three> is a number.", "<three> is a number."),
        ("I <think> so.", "I <think> so."),
    ],
)
def test_leading_think_block_is_hidden(llm, send_message, content, expected):
    llm.script.append(reply_with(content))
    assert send_message("hello").reply == expected


@pytest.mark.parametrize("model_name", ["DeepSeek-R1-Distill-Qwen-7B", "qwen3:4b-thinking"])
@pytest.mark.parametrize("content", ["They greet me.\n</think>\n\nHello.", "Hello."])
def test_think_block_that_the_template_opened_is_hidden(
    llm, send_message, monkeypatch, model_name, content
):
    monkeypatch.setenv("DESCANT_LLM", model_name)
    llm.script.append(reply_with(content))
    assert send_message("hello").reply == "Hello."


def test_template_that_opens_a_think_block_is_learned_from_the_first_reply(
    llm, send_message, monkeypatch
):
    monkeypatch.setenv("DESCANT_LLM", "an-unfamiliar-model")
    llm.script += [reply_with("They greet me.</think>Hello.")] * 2
    send_message("hello")
    assert send_message("hello again").reply == "Hello."
