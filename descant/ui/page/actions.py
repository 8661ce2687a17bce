"""The actions that compose or edit. Each runs as a job."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from descant.agent.response import record_tool_call
from descant.errors import DescantError
from descant.store.records import ToolCallRecord, Turn, TurnOutcome
from descant.tools import formatting
from descant.tools.amend.tool import music_amend, music_continue
from descant.tools.base import Caller, Tool
from descant.tools.export import format_part_number
from descant.tools.generate.request import load_resolved_request
from descant.tools.generate.tool import music_generate
from descant.tools.inspect import music_inspect
from descant.tools.piece_loader import load_piece
from descant.tools.versions import music_versions
from descant.ui.page.protocol import SESSION, JobOutcome, ScreenState, ViewRequest
from descant.ui.page.selection import ScreenRunner
from descant.unmet import Unmet
from descant.utils.text import format_list

type TextCallback = Callable[[str], None]
#: Takes the caller, whose piece is open, and a callback that streams the reply.
type PageAction = Callable[[Caller, TextCallback], JobOutcome]

_EXTRA_TAKE_COUNT = 2
_AUTOPLAY_TOOLS = {
    tool.name for tool in (music_generate, music_amend, music_continue, music_versions)
}


def record_turn(
    caller: Caller,
    message: str,
    reply: str,
    tool_calls: Sequence[ToolCallRecord] = (),
    unmet: Sequence[Unmet] = (),
) -> None:
    """Store a button's action as a turn, so that later messages can refer to it."""
    piece_ids = [call.result["id"] for call in tool_calls if call.result and "id" in call.result]
    turn = Turn(
        message,
        reply,
        caller.open_piece,
        pieces=tuple(piece_ids),
        tool_calls=tuple(tool_calls),
        outcome=TurnOutcome.COMPLETED,
        unmet=tuple(unmet),
    )
    caller.store.add_turn(caller.owner, SESSION, turn)


def build_chat_action(message: str, screen: ScreenState) -> PageAction:
    def run_action(caller: Caller, on_text: TextCallback) -> JobOutcome:
        from descant.agent.chat import chat

        known_ids = {entry.piece_id for entry in caller.store.library(caller.owner)}
        runner = ScreenRunner(caller, screen, message)
        scoped_caller = replace(caller, runner=runner)
        answer = chat(message, scoped_caller, SESSION, on_text, has_player=True)
        library = caller.store.library(caller.owner)
        new_ids = [entry.piece_id for entry in library if entry.piece_id not in known_ids]
        tool_names = {call["tool"] for call in answer.calls}
        has_files = bool(answer.piece and answer.piece["files"])
        # Of several new pieces, the oldest is the one whose opening is playing.
        view = ViewRequest(
            piece=new_ids[-1] if new_ids else scoped_caller.open_piece or "",
            play=has_files and bool(tool_names & _AUTOPLAY_TOOLS),
        )
        return JobOutcome(
            view=view,
            is_selection_used=runner.has_amended,
            player_commands=list(map(dict, answer.player)),
            choices=answer.choices,
        )

    return run_action


def build_tool_action(
    message: str, tool: Tool[Any], arguments: Mapping[str, Any], screen: ScreenState
) -> PageAction:
    def run_action(caller: Caller, _: TextCallback) -> JobOutcome:
        runner = ScreenRunner(caller, screen, arguments.get("text", ""))
        result = tool.run(arguments, replace(caller, runner=runner))
        reply = formatting.RESULT_FORMATTERS[tool.name](result)
        call = record_tool_call(tool.name, dict(arguments), result)
        record_turn(caller, message, reply, [call], result.get("unmet", ()))
        view = ViewRequest(piece=result["id"], play=True)
        return JobOutcome(view=view, is_selection_used=runner.has_amended)

    return run_action


def build_roles_action(message: str, roles: Mapping[str, Any]) -> PageAction:
    """Build the action that applies `roles`, keyed by part number."""

    def run_action(caller: Caller, _: TextCallback) -> JobOutcome:
        changed_roles = [
            f"{format_part_number(number)}={roles[str(number)]}"
            for number, part in enumerate(music_inspect.run({}, caller)["parts"], 1)
            if roles.get(str(number), part["role"]) != part["role"]
        ]
        if not changed_roles:
            raise DescantError("Those are the roles already.")
        arguments = {"roles": changed_roles, "audio": False}
        result = music_amend.run(arguments, caller)
        part_list = format_list([f"{part['name']} ({part['role']})" for part in result["parts"]])
        call = record_tool_call(music_amend.name, arguments, result)
        record_turn(caller, message, f"The parts are now {part_list}.", [call])
        return JobOutcome(view=ViewRequest(piece=result["id"]))

    return run_action


def build_takes_action(message: str) -> PageAction:
    def run_action(caller: Caller, _: TextCallback) -> JobOutcome:
        request = load_resolved_request(load_piece(None, caller).origin) | {"seed": None}
        takes = [music_generate.run(request, caller)]
        with suppress(DescantError):  # the first take stays if the others are stopped
            while len(takes) < _EXTRA_TAKE_COUNT:
                takes.append(music_generate.run(request, caller))
        caller.open_piece = takes[0]["id"]
        summaries = (f"A new take: {formatting.format_piece_summary(take)}." for take in takes)
        calls = [record_tool_call(music_generate.name, request, take) for take in takes]
        record_turn(caller, message, "\n".join(summaries), calls)
        return JobOutcome(view=ViewRequest(piece=takes[0]["id"], play=True))

    return run_action
