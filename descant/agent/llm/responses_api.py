"""OpenAI's Responses API, the only one on which its newest models both reason and call tools."""

import json
from typing import Any

import openai
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from descant.agent.llm.completion import Completion, RawToolCall

_FINAL_EVENTS = ("response.completed", "response.incomplete")


async def read_response(
    client: openai.AsyncOpenAI, request: dict[str, Any], completion: Completion
) -> None:
    """Send `request` and fill `completion`. OpenAI is asked not to store the conversation."""
    response: Any = await client.responses.create(
        model=request["model"],
        input=[item for message in request["messages"] for item in _convert_message(message)],
        # In strict mode, the default here, the model would have to fill every optional argument.
        tools=[
            {"type": "function", "strict": False} | tool["function"] for tool in request["tools"]
        ],
        stream=request["stream"],
        store=False,
    )
    if not request["stream"]:
        for item in response.output:
            _add_item(completion, item)
            if item.type != "message":
                continue
            for part in item.content:
                if part.type == "refusal":
                    completion.add_refusal(part.refusal)
                else:
                    completion.add_text(part.text)
        _set_status(completion, response.status)
        completion.check_size()
        return
    async for event in response:
        if event.type == "response.refusal.delta":
            completion.add_refusal(event.delta)
        else:
            completion.add_text(event.delta if event.type == "response.output_text.delta" else "")
        if event.type == "response.output_item.done":
            _add_item(completion, event.item)
        elif event.type in _FINAL_EVENTS:
            _set_status(completion, event.response.status)
        completion.check_size()


def _add_item(completion: Completion, item: Any) -> None:
    if item.type == "function_call":
        completion.tool_calls.append(RawToolCall(item.call_id, item.name, item.arguments))
    elif item.type == "reasoning" and item.encrypted_content:
        completion.reasoning_items.append(item.model_dump(exclude_none=True))


def _set_status(completion: Completion, status: str) -> None:
    completion.is_finished = status in ("completed", "incomplete")
    completion.is_truncated = status == "incomplete"


def _convert_message(message: BaseMessage) -> list[Any]:
    if isinstance(message, ToolMessage):
        call_id = message.tool_call_id
        return [{"type": "function_call_output", "call_id": call_id, "output": message.text}]
    if not isinstance(message, AIMessage):
        role = "system" if isinstance(message, SystemMessage) else "user"
        return [{"role": role, "content": message.text}]
    source: Completion | None = message.additional_kwargs.get("completion")
    items = list(source.reasoning_items) if source else []
    if message.text:
        items.append({"role": "assistant", "content": message.text})
    return items + [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["name"],
            "arguments": json.dumps(call["args"], ensure_ascii=False),
        }
        for call in message.tool_calls
    ]
