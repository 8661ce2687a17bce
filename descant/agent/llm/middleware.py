"""Descant's rules for a LangChain agent: what the model is sent, and which calls are run."""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from descant.agent.dialogue_state import Conversation
from descant.agent.llm.client import ContextShrankError, get_context_tokens
from descant.agent.llm.context_window import fit_request
from descant.agent.llm.guardrails import check_consent
from descant.agent.llm.settings import LanguageModelError
from descant.agent.response import ResponseBuilder
from descant.errors import DescantError
from descant.progress import Cancelled
from descant.tools.base import Result
from descant.tools.registry import get_tool

type ModelHandler = Callable[[ModelRequest[None]], ModelResponse[Any]]


def _get_signature(call: ToolCall) -> tuple[str, dict[str, Any]]:
    return call["name"], call["args"]


class ContextWindowMiddleware(AgentMiddleware):
    """Adds the prompt, the tools and the earlier turns to each request, as far as they fit."""

    def __init__(self, conversation: Conversation, response: ResponseBuilder) -> None:
        self._conversation = conversation
        self._response = response

    def wrap_model_call(
        self, request: ModelRequest[None], handler: ModelHandler
    ) -> ModelResponse[Any]:
        try:
            return handler(self._fit_request(request))
        except ContextShrankError:
            return handler(self._fit_request(request))

    def _fit_request(self, request: ModelRequest[None]) -> ModelRequest[None]:
        conversation = self._conversation.redact_turns(self._response.has_forgotten_taste)
        fitted = fit_request(request.messages, conversation, get_context_tokens())
        return request.override(**fitted._asdict())


class TurnMiddleware(AgentMiddleware):
    """Runs the model's tool calls behind the guardrails, and records the turn in `response`."""

    def __init__(self, message: str, conversation: Conversation, response: ResponseBuilder) -> None:
        self._message = message
        self._conversation = conversation
        self._response = response
        self._argument_errors: dict[str | None, str] = {}
        self._has_round_failed = False
        self._refused_calls: list[tuple[str, dict[str, Any]]] = []

    def wrap_model_call(
        self, request: ModelRequest[None], handler: ModelHandler
    ) -> ModelResponse[Any]:
        model_response = handler(request)
        reply = model_response.result[0]
        assert isinstance(reply, AIMessage)
        self._response.end_paragraph()
        if not reply.tool_calls and not reply.text.strip():
            raise LanguageModelError("The language model gave an empty reply.")
        if reply.tool_calls and _get_signature(reply.tool_calls[0]) in self._refused_calls:
            raise LanguageModelError("The language model repeated a call that was just refused.")
        self._response.answer.refused |= reply.additional_kwargs["completion"].is_refusal
        self._argument_errors = reply.additional_kwargs["argument_errors"]
        self._has_round_failed = False
        return model_response

    def wrap_tool_call(self, request: ToolCallRequest, handler: object) -> ToolMessage:
        """A refusal becomes the call's result, for the model to repair or to pass on."""
        call = request.tool_call
        has_earlier_call_failed = self._has_round_failed
        self._has_round_failed = self._response.answer.refused = True
        try:
            if has_earlier_call_failed:
                # "Make a waltz and export it" must not export an older piece.
                raise DescantError("Not run, as an earlier call failed.")
            result = self._run_call(call["id"], call["name"], call["args"])
            self._has_round_failed = False
            self._refused_calls.clear()  # The state has changed, so they may now succeed.
        except Cancelled:
            raise
        except DescantError as error:
            result = {"error": str(error)}
            # Malformed arguments all read as {}, so two such calls need not be the same.
            if not has_earlier_call_failed and call["id"] not in self._argument_errors:
                self._refused_calls.append(_get_signature(call))
        return ToolMessage("", artifact=result, tool_call_id=call["id"])

    def _run_call(self, call_id: str | None, tool_name: str, arguments: dict[str, Any]) -> Result:
        tool = get_tool(tool_name)
        if call_id in self._argument_errors:
            raise DescantError(self._argument_errors[call_id])
        check_consent(tool, arguments, self._message, self._conversation)
        return self._response.run_tool(tool.name, arguments)
