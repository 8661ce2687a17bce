"""One model response as it accumulates, independent of the API that delivers it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from descant.agent.llm.settings import ServiceError

_MAX_OUTPUT_CHARACTERS = 20_000
_MAX_REASONING_CHARACTERS = 400_000
_OPENING_TAGS = ("<think>", "<thought>")
_CLOSING_TAG = re.compile("</(?:think|thought)>")


@dataclass
class RawToolCall:
    """`arguments` stays text, since LangChain would complete a truncated `{"tempo": 12`."""

    id: str = ""
    name: str = ""
    arguments: str = ""
    #: Gemini's thought signature, which must be sent back unchanged.
    extra_content: dict[str, Any] | None = None


@dataclass
class Completion:
    """`on_event` receives each fragment of visible text, and "" for any other activity."""

    on_event: Callable[[str], None]
    text: str = ""
    tool_calls: list[RawToolCall] = field(default_factory=list)
    #: DeepSeek's chain of thought, which must be sent back with the tool calls.
    reasoning_content: str | None = None
    #: The Responses API's encrypted reasoning, which is sent back likewise.
    reasoning_items: list[dict[str, Any]] = field(default_factory=list)
    is_refusal: bool = False
    is_finished: bool = False
    is_truncated: bool = False
    #: Whether the chat template is known to put the opening `<think>` tag in the prompt.
    starts_in_reasoning: bool = False
    _hidden_text: str = ""

    def add_text(self, fragment: str) -> None:
        """Append `fragment`, leaving out a `<think>` block at the start of the response."""
        if not self.text:
            self._hidden_text += fragment
            fragment = self._find_visible_text()
        self.text += fragment
        self.on_event(fragment)

    def finish(self) -> None:
        """Release text that was withheld as reasoning, if the response ended with no `</think>`."""
        if self.starts_in_reasoning and not self.is_truncated:
            self.starts_in_reasoning = False
            self.add_text("")

    @property
    def has_unopened_reasoning(self) -> bool:
        """Whether a closing tag arrived without its opening tag."""
        is_opened = self._hidden_text.lstrip().startswith(_OPENING_TAGS)
        return not is_opened and bool(_CLOSING_TAG.search(self._hidden_text + self.text))

    def add_refusal(self, fragment: str) -> None:
        self.is_refusal = True
        self.add_text(fragment)

    def check_size(self) -> None:
        output_length = len(self.text) + sum(len(call.arguments) for call in self.tool_calls)
        if output_length > _MAX_OUTPUT_CHARACTERS:
            raise ServiceError(f"a reply of over {_MAX_OUTPUT_CHARACTERS:,} characters")
        if len(self._hidden_text) + len(self.reasoning_content or "") > _MAX_REASONING_CHARACTERS:
            raise ServiceError(f"reasoning of over {_MAX_REASONING_CHARACTERS:,} characters")

    def _find_visible_text(self) -> str:
        # A chat template may put the opening tag in the prompt, so a closing tag alone counts.
        if closing_tag := _CLOSING_TAG.search(self._hidden_text):
            return self._hidden_text[closing_tag.end() :]
        start = self._hidden_text.lstrip()
        is_reasoning = any(tag.startswith(start) or start.startswith(tag) for tag in _OPENING_TAGS)
        return "" if is_reasoning or self.starts_in_reasoning else self._hidden_text
