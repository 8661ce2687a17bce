"""Applying what is on screen, the version and the selected bars and parts, to tool calls."""

import re
from typing import Any

from descant.score.edits.operations import Operation
from descant.score.instruments import format_part_names
from descant.score.piece import Piece
from descant.tools.amend.arguments import AmendArguments
from descant.tools.amend.compilation import compile_operations
from descant.tools.amend.text_steps import parse_steps
from descant.tools.amend.tool import music_amend, music_continue
from descant.tools.base import Caller, Result, Tool
from descant.tools.export import format_part_number, music_export
from descant.tools.inspect import music_inspect
from descant.tools.piece_loader import load_piece
from descant.ui.page.protocol import ScreenState

_WHOLE_PIECE = re.compile(r"\b(whole|entire|everything|everywhere|throughout|overall)\b", re.I)
_EDITING_TOOLS = (music_amend, music_continue)
_READING_TOOLS = (music_inspect, music_export)
_LOCATION_FIELDS = ("bars", "section", "time", "before")
#: Operations on the piece as a whole, which take neither the selected bars nor the selected parts.
_WHOLE_PIECE_OPERATIONS = {
    "set_meter", "set_bar_lines", "cut_down", "make_sting", "set_ending", "trim_silence",
    "insert_bars",
}  # fmt: skip
#: Operations on all parts at once, or that name their own.
_PARTLESS_OPERATIONS = {
    "set_tempo", "faster", "slower", "accelerando", "ritardando", "modulate", "set_key", "resize",
    "longer", "shorter", "move", "repeat", "drop", "swap", "rename_section", "add_part", "back",
    "accompany", "add_fill", "set_role",
}  # fmt: skip


def format_selection(screen: ScreenState) -> str:
    """Format the selection like "(bars 3-4, piano)", or as "" if there is none."""
    names = [f"bars {screen.bars}", *screen.parts] if screen.bars else screen.parts
    return f"({', '.join(names)})" if names else ""


class ScreenRunner:
    """A `Caller.runner` that directs the calls of one `message` to what is on `screen`."""

    def __init__(self, caller: Caller, screen: ScreenState, message: str = "") -> None:
        self._runner = caller.runner
        self._screen = screen
        self._uses_selection = bool(format_selection(screen)) and not _WHOLE_PIECE.search(message)
        self._version = screen.version
        self.has_amended = False

    def __call__(self, tool: Tool[Any], arguments: Any, caller: Caller) -> Result:
        is_on_screen = (
            tool in (*_EDITING_TOOLS, *_READING_TOOLS)
            and (arguments.piece or caller.open_piece) == self._screen.piece
        )
        if is_on_screen and self._version:
            piece = f"{self._screen.piece}@{self._version}"
            arguments = arguments.model_copy(update={"piece": piece})
        if is_on_screen and tool is music_amend and self._uses_selection:
            arguments = self._apply_selection(arguments, load_piece(arguments.piece, caller).piece)
        if self._runner:
            result = self._runner(tool, arguments, caller)
        else:
            result = tool.function(arguments, caller)
        if is_on_screen and tool in _EDITING_TOOLS:
            self._version = None  # later calls of the same message apply to the new version
            self.has_amended |= tool is music_amend
        return result

    def _apply_selection(self, arguments: AmendArguments, piece: Piece) -> AmendArguments:
        """Make the selection the default scope, unless the operations name their own."""
        operations = _list_operations(arguments, piece)
        if any(operation.op in _WHOLE_PIECE_OPERATIONS for operation in operations):
            return arguments
        scope: dict[str, Any] = {}
        has_location = any(
            getattr(operation, name, None) for operation in operations for name in _LOCATION_FIELDS
        )
        if self._screen.bars and not has_location:
            scope["bars"] = self._screen.bars
        has_parts = any(
            operation.parts or operation.keep or operation.op in _PARTLESS_OPERATIONS
            for operation in operations
        )
        part_numbers = [
            format_part_number(number)
            for number, name in enumerate(format_part_names(piece), 1)
            if name in self._screen.parts
        ]
        if part_numbers and not has_parts:
            scope["parts"] = part_numbers
        return arguments.model_copy(update=scope)


def _list_operations(arguments: AmendArguments, piece: Piece) -> list[Operation]:
    steps = parse_steps(arguments, piece, [])
    return [operation for step in steps for operation in compile_operations(step, piece)]
