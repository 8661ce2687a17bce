"""A LangChain chat model for any OpenAI-compatible service, with timeouts and cancellation."""

import re
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import openai
from anyio.from_thread import start_blocking_portal
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable

from descant.agent.integrations import parse_json_arguments
from descant.agent.llm.chat_completions_api import read_chat_completion
from descant.agent.llm.completion import Completion
from descant.agent.llm.responses_api import read_response
from descant.agent.llm.settings import LanguageModelError, ServiceError
from descant.agent.redaction import redact_api_key
from descant.config import LlmConfig, LlmLimitsConfig, load_config
from descant.errors import DescantError
from descant.progress import Cancelled, get_current_watcher

_DEFAULT_CONTEXT_TOKENS = 16_384
_OLLAMA_DEFAULT_CONTEXT_TOKENS = 4096  # With less than 24 GiB of GPU memory.
_OPENAI_BASE_URL = "https://api.openai.com/v1"
_MAX_RETRIES = 2
#: A response that keeps arriving may take this many times `DESCANT_LLM_TIMEOUT`.
_TOTAL_TIMEOUT_FACTOR = 5
_POLL_INTERVAL_SECONDS = 0.02
#: Models whose chat templates end the prompt with `<think>`.
_THINKING_MODEL_NAME = re.compile(r"(?i)\br1\b|qwq|think")
_STATUS_HINTS = {
    400: "check that the model takes tools, and that DESCANT_LLM_CONTEXT is within its context",
    401: "check OPENAI_API_KEY",
    403: "check OPENAI_API_KEY",
    404: "check DESCANT_LLM and OPENAI_BASE_URL",
    429: "too many requests, or no credit",
}


class ContextShrankError(LanguageModelError):
    """The server's context is smaller than the request assumed, so it truncated the prompt."""


@dataclass
class _ServiceProfile:
    """What this process has learned about one model at one service."""

    uses_responses_api: bool
    starts_in_reasoning: bool
    context_tokens: int | None = None


@cache
def _get_service_profile(config: LlmConfig) -> _ServiceProfile:
    return _ServiceProfile(
        uses_responses_api=config.base_url.rstrip("/") in ("", _OPENAI_BASE_URL),
        starts_in_reasoning=bool(_THINKING_MODEL_NAME.search(config.llm)),
    )


def get_context_tokens() -> int:
    """Return `DESCANT_LLM_CONTEXT`, or the server's own context length if that is smaller."""
    configured_tokens = load_config(LlmLimitsConfig).llm_context or _DEFAULT_CONTEXT_TOKENS
    server_tokens = _get_service_profile(load_config(LlmConfig)).context_tokens
    return min(configured_tokens, server_tokens or configured_tokens)


class ServiceChatModel(BaseChatModel):
    """Passes visible text to `on_text` as it arrives.

    A response's `additional_kwargs` hold its `completion`, and `argument_errors` by call id.
    """

    on_text: Callable[[str], None] = lambda _: None
    is_streamed: bool = False

    @property
    def _llm_type(self) -> str:
        return "openai-compatible"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=tools)

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        config = load_config(LlmConfig)
        if not config.api_key and not config.base_url:
            raise LanguageModelError(
                "DESCANT_LLM is set, but neither OPENAI_API_KEY nor OPENAI_BASE_URL is."
            )
        request = {
            "model": config.llm,
            "messages": messages,
            "tools": options["tools"],
            "stream": self.is_streamed,
        }
        completion = _wait_for_completion(request, self.on_text)
        if not completion.is_finished:
            raise ServiceError("its reply broke off")
        if completion.tool_calls and completion.is_truncated:
            raise ServiceError("its tool call was cut off")
        return ChatResult(generations=[ChatGeneration(message=_build_message(completion))])


def _build_message(completion: Completion) -> AIMessage:
    """Malformed arguments become `{}`, since servers parse the calls that are sent back."""
    calls, argument_errors = {}, {}
    for call in completion.tool_calls:
        call_id = call.id if call.id and call.id not in calls else secrets.token_hex(5)
        try:
            arguments = parse_json_arguments(redact_api_key(call.arguments))
        except DescantError as error:
            arguments = {}
            argument_errors[call_id] = str(error)
        calls[call_id] = tool_call(name=redact_api_key(call.name), args=arguments, id=call_id)
    return AIMessage(
        redact_api_key(completion.text),
        tool_calls=list(calls.values()),
        additional_kwargs={"completion": completion, "argument_errors": argument_errors},
    )


def _wait_for_completion(request: dict[str, Any], on_text: Callable[[str], None]) -> Completion:
    """Read the response on another thread, so that this one can cancel it or time out.

    A socket timeout is not enough: a stalled service may keep sending keep-alive comments.
    """
    timeout_seconds = load_config(LlmLimitsConfig).llm_timeout
    total_timeout_seconds = _TOTAL_TIMEOUT_FACTOR * timeout_seconds
    cancelled = get_current_watcher().cancelled
    fragments = SimpleQueue[str]()
    completion = Completion(fragments.put)
    with start_blocking_portal() as portal:
        reader = portal.start_task_soon(_read_or_report, request, completion)
        start_time = last_event_time = time.monotonic()
        while not (reader.done() and fragments.empty()):
            if cancelled.is_set():
                raise Cancelled("Stopped.")
            if time.monotonic() - last_event_time > timeout_seconds:
                raise ServiceError(
                    f"nothing came for {timeout_seconds:g} s; see DESCANT_LLM_TIMEOUT"
                )
            if time.monotonic() - start_time > total_timeout_seconds:
                raise ServiceError(f"its reply took over {total_timeout_seconds:g} s")
            with suppress(Empty):
                on_text(fragments.get(timeout=_POLL_INTERVAL_SECONDS))
                last_event_time = time.monotonic()
    if error := reader.result():
        raise error
    return completion


async def _read_or_report(
    request: dict[str, Any], completion: Completion
) -> LanguageModelError | None:
    """Return a new error on failure. The original is dropped, as it may quote the API key."""
    try:
        await _read_completion(request, completion)
    except LanguageModelError as error:
        error.__context__ = None
        return error
    except openai.APIStatusError as error:
        status = f"HTTP status {error.status_code}"
        hint = _STATUS_HINTS.get(error.status_code)
        return ServiceError(f"{status}; {hint}" if hint else status)
    except openai.APIConnectionError:
        return ServiceError("the connection failed; check OPENAI_BASE_URL")
    except Exception as error:  # A body that is not a completion fails in many ways.
        return ServiceError(f"its reply could not be read: {type(error).__name__}")
    return None


async def _read_completion(request: dict[str, Any], completion: Completion) -> None:
    config = load_config(LlmConfig)
    profile = _get_service_profile(config)
    async with openai.AsyncOpenAI(
        api_key=config.api_key or "none",  # Local servers accept any key.
        base_url=config.base_url or _OPENAI_BASE_URL,
        max_retries=_MAX_RETRIES,
        timeout=None,
    ) as client:

        async def check_ollama_context() -> None:
            assumed_tokens = get_context_tokens()
            profile.context_tokens = await _fetch_ollama_context_tokens(client, config.llm)
            if get_context_tokens() < assumed_tokens:
                raise ContextShrankError("The language model's context length keeps changing.")

        if not profile.uses_responses_api:
            try:
                completion.starts_in_reasoning = profile.starts_in_reasoning
                await read_chat_completion(client, request, completion, check_ollama_context)
                profile.starts_in_reasoning |= completion.has_unopened_reasoning
                return None
            except openai.BadRequestError as error:
                # Behind Azure or a gateway, OpenAI's models reject tools here while they reason.
                if error.param != "reasoning_effort":
                    raise
                profile.uses_responses_api = True
                completion.starts_in_reasoning = False
        return await read_response(client, request, completion)


async def _fetch_ollama_context_tokens(client: openai.AsyncOpenAI, model_name: str) -> int:
    """Ask Ollama for the loaded model's context length, to which it silently truncates."""
    with suppress(openai.APIError, KeyError, TypeError):
        url = str(client.base_url.join("../api/ps"))
        running: Any = await client.get(url, cast_to=object, options={"max_retries": 0})
        for model in running["models"]:
            if model["name"].lower() in (model_name.lower(), f"{model_name.lower()}:latest"):
                return int(model["context_length"])
    return load_config(LlmLimitsConfig).llm_context or _OLLAMA_DEFAULT_CONTEXT_TOKENS
