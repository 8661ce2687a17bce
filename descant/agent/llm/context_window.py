"""Fit one request to the language model's context length.

The system prompt and the user's message are sent whole. The tool definitions shrink in steps, the
current turn's results are truncated, and earlier turns fill the remainder, newest first.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from descant.agent.dialogue_state import Conversation
from descant.agent.integrations import openai_tools
from descant.agent.llm.settings import LanguageModelError
from descant.prompts.loader import load_prompt
from descant.store.records import Turn
from descant.tools.base import LOCAL_ARGUMENTS

#: Tokenizers differ, but few need more than one token for three bytes of this JSON.
_BYTES_PER_TOKEN = 3
_REPLY_TOKENS = 400
_MESSAGE_OVERHEAD_BYTES = 100  # The role, ids and delimiters.
_MAX_TOOLS_FRACTION = 0.8
_MAX_PIECES_FRACTION = 0.25  # Of what the prompt, the tools and the message leave.
_MIN_RESULT_BYTES = 200
_MAX_RESULT_BYTES = 8000
_MAX_TURN_BYTES = 1500
_MAX_REPLAYED_CALLS = 4  # For each earlier turn.
_MAX_PIECE_LABEL_BYTES = 100
_MAX_LIST_ITEMS = 128
_CHARACTERS_PER_ITEM = 20
_SHRINK_FACTOR = 0.7
#: File paths reveal the user's machine, and an embedding means nothing to a language model.
_WITHHELD_RESULT_KEYS = ("files", "embedding")


class FittedRequest(NamedTuple):
    system_message: SystemMessage
    messages: list[AnyMessage]
    tools: list[dict[str, Any]]


def fit_request(
    current_turn: Sequence[AnyMessage], conversation: Conversation, context_tokens: int
) -> FittedRequest:
    """Build the request for `current_turn`: the user's message, then this turn's tool rounds."""
    max_bytes = (context_tokens - _REPLY_TOKENS) * _BYTES_PER_TOKEN
    for tools in _shrink_tools(conversation.caller.local):
        is_small_enough = _measure_json_bytes(tools) <= max_bytes * _MAX_TOOLS_FRACTION
        if is_small_enough and (
            request := _fit_messages(current_turn, conversation, tools, max_bytes)
        ):
            return request
    raise LanguageModelError(
        "The message and its results do not fit the language model's context of "
        f"{context_tokens:,} tokens; raise DESCANT_LLM_CONTEXT and the server's own context length."
    )


def _fit_messages(
    current_turn: Sequence[AnyMessage],
    conversation: Conversation,
    tools: list[dict[str, Any]],
    max_bytes: int,
) -> FittedRequest | None:
    prompt = load_prompt("system")
    free_bytes = max_bytes - _measure_json_bytes([tools, prompt])
    pieces_bytes = (free_bytes - _measure_messages(current_turn[:1])) * _MAX_PIECES_FRACTION
    pieces = _format_pieces(conversation, pieces_bytes)
    free_bytes -= _measure_json_bytes(pieces)
    if not (messages := _fit_results(current_turn, free_bytes)):
        return None
    free_bytes -= _measure_messages(messages)
    for turn_index, turn in reversed(list(enumerate(conversation.turns))):
        if not turn.message:
            continue
        exchange: list[AnyMessage] = [
            HumanMessage(_truncate_to_fit(turn.message, _MAX_TURN_BYTES)),
            *_replay_tool_calls(turn, turn_index),
            AIMessage(_truncate_to_fit(turn.reply, _MAX_TURN_BYTES)),
        ]
        free_bytes -= _measure_messages(exchange)
        if free_bytes < 0:
            break
        messages[:0] = exchange
    return FittedRequest(SystemMessage(f"{prompt}\n\n{pieces}"), messages, tools)


def _replay_tool_calls(turn: Turn, turn_index: int) -> list[AnyMessage]:
    """Return an earlier turn's last completed calls, each with a summary of its result.

    A model imitates its history: shown replies without their calls, it claims changes and calls
    nothing.
    """
    records = [record for record in turn.tool_calls if record.result is not None]
    calls, results = [], []
    for call_index, record in enumerate(records[-_MAX_REPLAYED_CALLS:]):
        call_id = f"t{turn_index:07}{call_index}"  # Mistral accepts only nine letters and digits.
        arguments = {key: value for key, value in record.arguments.items() if key != "parsed_text"}
        calls.append(
            tool_call(
                name=record.tool, args=_truncate_to_fit(arguments, _MAX_TURN_BYTES), id=call_id
            )
        )
        result = record.result or {}
        summary = {key: result[key] for key in ("id", "version") if key in result}
        results.append(ToolMessage(_format_json(summary), tool_call_id=call_id))
    return [AIMessage("", tool_calls=calls), *results] if calls else []


def _shrink_tools(is_local: bool) -> Iterator[list[dict[str, Any]]]:
    """Yield the tools whole, then without argument descriptions, then without nested arguments.

    A small model fills in what it is offered, so `audio`, which would silence the chat, is left
    out, and so are the arguments that the caller would be refused.
    """
    tools = openai_tools()
    schemas = [tool["function"]["parameters"] for tool in tools]
    omitted_names = ("audio",) if is_local else ("audio", *LOCAL_ARGUMENTS)
    for schema, name in product(schemas, omitted_names):
        schema["properties"].pop(name, None)
    yield tools
    for schema in schemas:
        _remove_descriptions(schema)
    yield tools
    for schema in schemas:
        schema["properties"] = {
            name: argument
            for name, argument in schema["properties"].items()
            if "properties" not in argument.get("items", {})
        }
    yield tools


def _remove_descriptions(schema: dict[str, Any]) -> None:
    schema.pop("description", None)
    for argument in schema.get("items", schema).get("properties", {}).values():
        _remove_descriptions(argument)


def _fit_results(current_turn: Sequence[AnyMessage], max_bytes: int) -> list[AnyMessage] | None:
    result_bytes: float = _MAX_RESULT_BYTES
    while result_bytes >= _MIN_RESULT_BYTES:
        messages = [_truncate_result(message, result_bytes) for message in current_turn]
        if _measure_messages(messages) <= max_bytes:
            return messages
        result_bytes *= _SHRINK_FACTOR
    return None


def _truncate_result(message: AnyMessage, max_bytes: float) -> AnyMessage:
    if not isinstance(message, ToolMessage):
        return message
    result = {
        key: value for key, value in message.artifact.items() if key not in _WITHHELD_RESULT_KEYS
    }
    content = _format_json(_truncate_to_fit(result, max_bytes))
    return ToolMessage(content, tool_call_id=message.tool_call_id)


def _format_pieces(conversation: Conversation, max_bytes: float) -> str:
    """If not all fit, list the first and the latest, which are the ones that users refer to."""
    if not conversation.pieces:
        return "There is no piece yet."
    lines = [
        _format_json([number, piece_id, _truncate_to_fit(message, _MAX_PIECE_LABEL_BYTES)])
        for number, (piece_id, message) in enumerate(conversation.pieces.items(), 1)
    ]
    while len(lines) > 2 and _measure_json_bytes(lines) > max_bytes:
        del lines[1]
    heading = load_prompt("pieces").format(open=conversation.open_piece or "none")
    return "\n".join([heading, *lines])


def _truncate_to_fit(value: Any, max_bytes: float) -> Any:
    """Shorten the lists and strings in `value` until its JSON fits, or they are at the minimum."""
    truncated, max_items = value, _MAX_LIST_ITEMS
    while _measure_json_bytes(truncated) > max_bytes and max_items:
        truncated = _truncate(value, max_items)
        max_items = int(max_items * _SHRINK_FACTOR)
    return truncated


def _truncate(value: Any, max_items: int) -> Any:
    if isinstance(value, dict):
        return {key: _truncate(item, max_items) for key, item in value.items()}
    if isinstance(value, list):
        items = [_truncate(item, max_items) for item in value[:max_items]]
        if len(value) > max_items:
            items.append(f"… and {len(value) - max_items} more")
        return items
    max_length = _CHARACTERS_PER_ITEM * (max_items + 1)
    if isinstance(value, str) and len(value) > max_length:
        return f"{value[:max_length]}…"
    return value


def _measure_messages(messages: Sequence[AnyMessage]) -> int:
    """Reasoning that is sent back is not counted, since it cannot be shortened."""
    return sum(
        _MESSAGE_OVERHEAD_BYTES
        + _measure_json_bytes([message.content, getattr(message, "tool_calls", [])])
        for message in messages
    )


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _measure_json_bytes(value: Any) -> int:
    return len(_format_json(value).encode(errors="replace"))
