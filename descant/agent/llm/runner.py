"""Run one turn through the language model that `DESCANT_LLM` names.

Importing this module loads LangChain and the OpenAI client, so import it only for such a turn.
"""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelCallLimitMiddleware,
    ToolCallLimitMiddleware,
)
from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from langchain_core.messages import HumanMessage
from langsmith import tracing_context

from descant.agent.dialogue_state import Conversation
from descant.agent.interpreter.interpretation import ToolCall
from descant.agent.llm.client import ServiceChatModel, get_context_tokens
from descant.agent.llm.middleware import ContextWindowMiddleware, TurnMiddleware
from descant.agent.llm.settings import LanguageModelError
from descant.agent.redaction import redact_api_key
from descant.agent.response import ResponseBuilder
from descant.errors import ConfigError, DescantError
from descant.tools.base import Caller
from descant.tools.registry import get_tool

_MAX_MODEL_CALLS = 8
_MAX_TOOL_CALLS = 16
_PLACEHOLDER_PIECE_ID = "5e1d04a7c3b9"


def run_llm_turn(message: str, conversation: Conversation, response: ResponseBuilder) -> None:
    """Let the model call tools until it replies. The calls run one at a time, in its order."""
    try:
        get_context_tokens()
    except ConfigError as error:
        raise LanguageModelError(str(error)) from None
    middleware: list[AgentMiddleware[Any, Any, Any]] = [
        ModelCallLimitMiddleware(run_limit=_MAX_MODEL_CALLS, exit_behavior="error"),
        ToolCallLimitMiddleware(run_limit=_MAX_TOOL_CALLS, exit_behavior="error"),
        TurnMiddleware(message, conversation, response),
        ContextWindowMiddleware(conversation, response),
    ]
    model = ServiceChatModel(on_text=response.write_fragment, is_streamed=bool(response.on_text))
    agent = create_agent(model, middleware=middleware)
    try:
        # LANGSMITH_TRACING, set for another program, would send the messages to a third party.
        with tracing_context(enabled=False):
            agent.invoke({"messages": [HumanMessage(message)]}, {"max_concurrency": 1})
    except ModelCallLimitExceededError:
        raise LanguageModelError(
            f"The language model did not finish in {_MAX_MODEL_CALLS} rounds of tool calls."
        ) from None
    except ToolCallLimitExceededError:
        raise LanguageModelError(
            f"The language model asked for more than {_MAX_TOOL_CALLS} tool calls."
        ) from None


def predict_tool_calls(text: str, has_piece: bool) -> list[ToolCall] | str:
    """Return the model's first tool calls, or its reply if it makes none. No tool is run."""
    conversation = Conversation(Caller(), [], _PLACEHOLDER_PIECE_ID if has_piece else None)
    middleware = ContextWindowMiddleware(conversation, ResponseBuilder(conversation.caller, None))
    agent = create_agent(ServiceChatModel(), middleware=[middleware])
    with tracing_context(enabled=False):
        reply = agent.invoke({"messages": [HumanMessage(redact_api_key(text))]})["messages"][-1]
    for error_message in reply.additional_kwargs["argument_errors"].values():
        raise DescantError(error_message)
    calls = [ToolCall(get_tool(call["name"]).name, call["args"]) for call in reply.tool_calls]
    return calls or str(reply.text)
