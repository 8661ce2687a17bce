"""The Chat Completions API, with the extensions that compatible services require.

`ChatOpenAI` drops every non-standard field, so Gemini and DeepSeek reject its second request.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import openai
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages

from descant.agent.llm.completion import Completion, RawToolCall
from descant.agent.llm.settings import ServiceError

_TRUNCATING_REASONS = ("length", "content_filter")
_OLLAMA_FINGERPRINT = "fp_ollama"


async def read_chat_completion(
    client: openai.AsyncOpenAI,
    request: dict[str, Any],
    completion: Completion,
    on_ollama: Callable[[], Awaitable[None]],
) -> None:
    """Send `request` and fill `completion`. `on_ollama` runs first if Ollama is responding."""
    is_deepseek = "deepseek" in f"{request['model']} {client.base_url.host}".lower()
    messages = [_convert_message(message, is_deepseek) for message in request["messages"]]
    parameters: dict[str, Any] = request | {"messages": messages}
    response = await client.chat.completions.create(**parameters)
    calls_by_index: dict[int | None, RawToolCall] = {}
    is_first_chunk = True
    async for chunk in response if request["stream"] else _yield_once(response):
        if is_first_chunk and chunk.system_fingerprint == _OLLAMA_FINGERPRINT:
            await on_ollama()
        is_first_chunk = False
        for choice in chunk.model_dump(warnings=False)["choices"][:1]:
            delta = choice.get("delta") or choice.get("message") or {}
            _add_delta(completion, delta)
            for call_delta in delta.get("tool_calls") or ():
                if not request["stream"]:
                    calls_by_index.clear()
                _add_call_delta(completion, call_delta, calls_by_index)
            completion.is_finished |= bool(choice["finish_reason"]) or not request["stream"]
            completion.is_truncated |= choice["finish_reason"] in _TRUNCATING_REASONS
        completion.check_size()
    if is_first_chunk:
        raise ServiceError("its reply could not be read: it has no events")
    if completion.is_finished:
        completion.finish()


async def _yield_once[T](value: T) -> AsyncIterator[T]:
    yield value


def _convert_message(message: BaseMessage, is_deepseek: bool) -> dict[str, Any]:
    converted: dict[str, Any] = convert_to_openai_messages(message)
    if not isinstance(message, AIMessage):
        return converted
    source: Completion | None = message.additional_kwargs.get("completion")
    if source and source.reasoning_content is not None:
        converted["reasoning_content"] = source.reasoning_content
    elif is_deepseek:
        # With tools, DeepSeek requires the field even on earlier turns, whose reasoning is gone.
        converted["reasoning_content"] = ""
    if source:
        for call, raw_call in zip(converted.get("tool_calls", ()), source.tool_calls, strict=True):
            if raw_call.extra_content:
                call["extra_content"] = raw_call.extra_content
    return converted


def _add_delta(completion: Completion, delta: dict[str, Any]) -> None:
    if (reasoning := delta.get("reasoning_content")) is not None:
        completion.reasoning_content = (completion.reasoning_content or "") + reasoning
    if reasoning or delta.get("reasoning"):  # The server separates it from the content.
        completion.starts_in_reasoning = False
    if delta.get("refusal"):
        completion.add_refusal(delta["refusal"])
    content = delta.get("content") or ""
    if isinstance(content, list):  # Mistral's reasoning models send typed blocks.
        content = "".join(block["text"] for block in content if block["type"] == "text")
    completion.add_text(content)


def _add_call_delta(
    completion: Completion, delta: dict[str, Any], calls_by_index: dict[int | None, RawToolCall]
) -> None:
    """Gemini omits `index`, or repeats it for parallel calls, so a new `id` also starts a call."""
    function = delta.get("function") or {}
    call = calls_by_index.get(delta.get("index"))
    has_new_id = call and function.get("name") and delta.get("id") not in (None, call.id)
    if call is None or has_new_id:
        call = calls_by_index[delta.get("index")] = RawToolCall(delta.get("id") or "")
        completion.tool_calls.append(call)
    call.name = call.name or function.get("name") or ""
    call.arguments += function.get("arguments") or ""
    call.extra_content = delta.get("extra_content") or call.extra_content
