"""The tools as OpenAI function schemas and as LangChain tools."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import from_json

from descant.errors import DescantError
from descant.progress import Cancelled
from descant.tools.base import Caller, Tool
from descant.tools.registry import TOOLS, get_tool

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

_COMPOSING_TOOLS = ("music_generate", "music_amend", "music_continue")


def openai_tools() -> list[dict[str, Any]]:
    """Return the `tools` parameter of a Chat Completions request."""
    return [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.build_json_schema(),
            },
        }
        for tool in TOOLS.values()
    ]


def run_openai_tool_call(
    call: BaseModel | Mapping[str, Any], caller: Caller | None = None
) -> dict[str, str]:
    """Run one of a reply's `tool_calls`, and return the message that answers it.

    Its content is the result as JSON or, for the model to repair its call, `{"error": ...}`.
    """
    call = call.model_dump() if isinstance(call, BaseModel) else call
    arguments_json = call["function"]["arguments"]
    try:
        tool = get_tool(call["function"]["name"])
        # The reply's `finish_reason` is not available here, and this is how truncation looks.
        if not arguments_json.strip() and tool.name in _COMPOSING_TOOLS:
            raise DescantError("The arguments are blank, as in a call that was cut off; resend it.")
        result = tool.run(parse_json_arguments(arguments_json), caller or Caller())
    except Cancelled:
        raise
    except DescantError as error:
        result = {"error": str(error)}
    content = json.dumps(result, ensure_ascii=False)
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


def langchain_tools(caller: Caller | None = None) -> list[BaseTool]:
    """Return LangChain tools that share one `caller`, and therefore its open piece."""
    from langchain_core.tools import StructuredTool, ToolException

    caller = caller or Caller()

    def bind_tool(tool: Tool[Any]) -> StructuredTool:
        def run_tool(**arguments: Any) -> str:
            try:
                return json.dumps(tool.run(arguments, caller), ensure_ascii=False)
            except Cancelled:
                raise
            except DescantError as error:
                raise ToolException(str(error)) from None

        # With a plain JSON schema, LangChain leaves validation and its errors to the tool.
        return StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.build_json_schema(),
            func=run_tool,
            handle_tool_error=True,
        )

    return [bind_tool(tool) for tool in TOOLS.values()]


def parse_json_arguments(text: str) -> dict[str, Any]:
    """Parse a call's arguments from JSON `text`. Blank text means no arguments."""
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise DescantError(
            f"The arguments are not valid JSON ({error}); send them again as one JSON object."
        ) from None
    if not isinstance(arguments, dict):
        raise DescantError(
            f"The arguments must be one JSON object, with a key for each, not "
            f"a value of type {type(arguments).__name__}."
        )
    return arguments
