"""Build a turn's answer: run its tool calls, record them, and stream the reply."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from descant.agent.redaction import find_safe_prefix_length, redact_api_key
from descant.errors import DescantError
from descant.progress import Cancelled, report_progress
from descant.store.records import ToolCallRecord, TurnOutcome
from descant.tools import TOOLS
from descant.tools.base import Caller, Result
from descant.tools.formatting import RESULT_FORMATTERS
from descant.unmet import Unmet

#: What a turn stores of a result. The rest is large, or describes a taste that may be erased.
_RECORDED_RESULT_KEYS = (
    "id", "version", "format", "done", "operations", "moved", "seed", "tags", "tempo", "key",
    "meter", "bars", "seconds", "parts",
)  # fmt: skip


class PlayerCommand(TypedDict):
    """An action for the page's player. Without times, it is for the whole piece."""

    action: Literal["play", "pause", "loop", "mute", "unmute", "solo"]
    parts: NotRequired[list[str]]
    start_seconds: NotRequired[float]
    end_seconds: NotRequired[float]


@dataclass
class Answer:
    """`piece` is the open piece, with the files made this turn.

    `refused`: the last call failed, or the turn was stopped.
    `unmet`: the parts of the request that were not carried out.
    `player`: commands for the front end's player.
    `choices`: messages that answer the reply's question, if it asks one.
    """

    reply: str = ""
    calls: list[dict[str, Any]] = field(default_factory=list)
    piece: Result | None = None
    refused: bool = False
    unmet: list[Unmet] = field(default_factory=list)
    player: list[PlayerCommand] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)


class ResponseBuilder:
    """`results` has (tool, result) for each completed call, and `tool_calls` records every call.

    `question` is the pending question to store with the turn, and `focus` what the turn was about.
    """

    def __init__(self, caller: Caller, on_text: Callable[[str], None] | None) -> None:
        self.caller = caller
        self.on_text = on_text
        self.answer = Answer()
        self.results: list[tuple[str, Result]] = []
        self.tool_calls: list[ToolCallRecord] = []
        self.question: dict[str, Any] | None = None
        self.focus: dict[str, Any] | None = None
        self._is_cancelled = False
        self._pending_text = ""

    @property
    def outcome(self) -> TurnOutcome:
        if self._is_cancelled:
            return TurnOutcome.CANCELLED
        if self.answer.refused:
            return TurnOutcome.REFUSED
        return TurnOutcome.ASKED if self.question else TurnOutcome.COMPLETED

    @property
    def has_forgotten_taste(self) -> bool:
        return any(result.get("erased") or result.get("forgotten") for _, result in self.results)

    def run_tool(self, tool: str, arguments: dict[str, Any]) -> Result:
        report_progress(0, "Starting")
        self.answer.calls.append({"tool": tool, "args": arguments})
        try:
            result = TOOLS[tool].run(arguments, self.caller)
        except DescantError as error:
            self.tool_calls.append(ToolCallRecord(tool, arguments, error=str(error)))
            raise
        self.tool_calls.append(record_tool_call(tool, arguments, result))
        self.answer.unmet += result.get("unmet", ())
        self.answer.refused = False
        self.results.append((tool, result))
        if "id" in result:
            identity = {"id": result["id"], "version": result["version"]}
            previous_piece = self.answer.piece or {}
            files = previous_piece["files"] if identity.items() <= previous_piece.items() else {}
            self.answer.piece = identity | {"files": _merge_files(files, result.get("files", {}))}
        return result

    def write_fragment(self, fragment: str) -> None:
        self._pending_text = redact_api_key(self._pending_text + fragment)
        self._flush_text(
            len(self._pending_text[: find_safe_prefix_length(self._pending_text)].rstrip())
        )

    def end_paragraph(self) -> None:
        self._flush_text(len(self._pending_text.rstrip()))
        self._pending_text = "\n\n"

    def write_paragraph(self, paragraph: str) -> None:
        if not paragraph:
            return
        self.end_paragraph()
        self.write_fragment(paragraph)
        self.end_paragraph()

    def write_result(self, tool: str, result: Result) -> None:
        self.write_paragraph(RESULT_FORMATTERS[tool](result))

    def write_results(self) -> None:
        for tool, result in self.results:
            self.write_result(tool, result)

    def write_refusal(self, error: DescantError) -> None:
        self.answer.refused = True
        self._is_cancelled = isinstance(error, Cancelled)
        self.write_paragraph(str(error))

    def _flush_text(self, character_count: int) -> None:
        text = self._pending_text[:character_count]
        self._pending_text = self._pending_text[character_count:]
        if text := sanitize_text(text if self.answer.reply else text.lstrip()):
            self.answer.reply += text
            if self.on_text:
                self.on_text(text)


def record_tool_call(tool: str, arguments: dict[str, Any], result: Result) -> ToolCallRecord:
    """Summarize a completed call for storage. `files` holds names instead of paths."""
    if "id" not in result:
        return ToolCallRecord(tool, arguments, {})
    summary = {key: result[key] for key in _RECORDED_RESULT_KEYS if key in result}
    summary["files"] = {kind: Path(path).name for kind, path in result.get("files", {}).items()}
    return ToolCallRecord(tool, arguments, summary)


def _merge_files(files: dict[str, str], new_files: dict[str, str]) -> dict[str, str]:
    """Merge by kind. A WAV and an MP3 are both "audio", so the earlier is keyed by extension."""
    displaced = (path for kind, path in files.items() if new_files.get(kind, path) != path)
    return files | new_files | {Path(path).name.partition(".")[2]: path for path in displaced}


def sanitize_text(text: str) -> str:
    """Remove NULs and replace lone surrogates, which JSON can carry but databases reject."""
    return text.encode(errors="replace").decode().replace("\0", "")
