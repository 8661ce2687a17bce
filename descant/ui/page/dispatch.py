"""Dispatching an `ActionRequest`: to a job if it composes or edits, or else at once."""

import asyncio
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from descant.errors import DescantError
from descant.limits import MAX_PARTS, check_text_length
from descant.score.analysis.parser import ensure_parse_graph
from descant.tools import formatting
from descant.tools.amend.tool import music_amend, music_continue
from descant.tools.piece_loader import load_piece
from descant.tools.taste.update import ump_update
from descant.tools.versions import music_versions
from descant.ui.page import actions
from descant.ui.page.hand_edits import compile_gesture
from descant.ui.page.layout import SHORTCUTS
from descant.ui.page.protocol import (
    SESSION,
    ActionRequest,
    ActionResponse,
    ScreenState,
    ShortText,
    ViewRequest,
)
from descant.ui.page.selection import format_selection
from descant.ui.page.tasks import PageTasks
from descant.ui.server.visitors import RemoteCaller, admit_job

_CONTINUED_BAR_COUNT = 8
_MAX_MIXER_VOLUME = 1.5
_TASTE_ACTIONS = ("like", "dislike", "follow", "forget", "forget_all", "describe")


class _MixerChannel(BaseModel):
    muted: bool = False
    soloed: bool = False
    volume: float = Field(1, ge=0, le=_MAX_MIXER_VOLUME)


_MIXER_ADAPTER = TypeAdapter(dict[ShortText, _MixerChannel])


async def dispatch_action(
    request: ActionRequest, caller: RemoteCaller, tasks: PageTasks
) -> ActionResponse:
    """Start or run the action of `request`. Raises DescantError if it is refused at once."""
    piece_id = request.screen.piece
    caller.open_piece = piece_id or None
    match request.action:
        case "ping":
            return ActionResponse()
        case "stop":
            tasks.stop(caller)
            return ActionResponse()
        case "clear":
            tasks.forget_turns(caller)
        case "erase":
            await tasks.erase_owner(caller)
            notice = "Your pieces, conversation and taste are erased."
            return ActionResponse(view=ViewRequest(), notice=notice)
    with caller.admission.downloads.acquire_slot(caller.network, caller.owner):
        job = await asyncio.to_thread(build_job, request, caller)
        if job is None:
            return await asyncio.to_thread(_run_immediate_action, request, caller)
    job_id = await tasks.start(caller, *job)
    return ActionResponse(view=ViewRequest(piece=piece_id, job=job_id))


def build_job(
    request: ActionRequest, caller: RemoteCaller
) -> tuple[str, actions.PageAction] | None:
    """Return the chat message and the action for `request`, or None if it needs no job."""
    value = request.value.strip()
    check_text_length(value)
    screen = request.screen
    unselected = ScreenState(piece=screen.piece, version=screen.version)
    arguments: dict[str, Any]
    match request.action:
        case "say":
            if not value:
                raise DescantError("The message is empty.")
            return value, actions.build_chat_action(value, screen)
        case "amend":
            shortcut = str(request.fields.get("shortcut", ""))
            label = ": ".join(filter(None, [shortcut, value])) or "New notes"
            message = f"{label} {format_selection(screen)}".strip()
            arguments = {
                "text": value,
                "temperature": request.fields.get("temperature"),
                "direction": SHORTCUTS.get(shortcut),
            }
            return message, actions.build_tool_action(message, music_amend, arguments, screen)
        case "edit":
            name = f"{screen.piece}@{screen.version}" if screen.version else None
            piece = ensure_parse_graph(load_piece(name, caller).piece)[0]
            message, operations = compile_gesture(request.fields, piece)
            arguments = {"operations": operations}
            return message, actions.build_tool_action(message, music_amend, arguments, unselected)
        case "continue":
            message = f"Continue for {_CONTINUED_BAR_COUNT} bars"
            arguments = {"bars": _CONTINUED_BAR_COUNT}
            return message, actions.build_tool_action(
                message, music_continue, arguments, unselected
            )
        case "undo" | "redo" | "restore":
            is_restore = request.action == "restore"
            message = f"Restore version {value}" if is_restore else request.action.title()
            arguments = {"version": value} if is_restore else {"action": request.action}
            return message, actions.build_tool_action(
                message, music_versions, arguments, unselected
            )
        case "takes":
            return "More takes", actions.build_takes_action("More takes")
        case "roles":
            message = "Correct the roles"
            return message, actions.build_roles_action(message, request.fields)
    return None


def _run_immediate_action(request: ActionRequest, caller: RemoteCaller) -> ActionResponse:
    store = caller.store
    response = ActionResponse(view=ViewRequest(piece=request.screen.piece))
    match request.action:
        case "clear":
            store.clear_conversation(caller.owner, SESSION)
        case "delete":
            store.delete_piece(request.value, caller.owner)
        case "rename":
            store.rename_piece(str(request.fields.get("piece")), caller.owner, request.value)
        case "save_mixer":
            store.save_mixer(request.value, caller.owner, _validate_mixer(request.fields))
            response.view = None
        case action if action in _TASTE_ACTIONS:
            unknown = _update_taste(request, caller)
            response.notice = formatting.format_unknown_names(unknown)
            response.keeps_input = any(not entry["kept"] for entry in unknown)
        case action:
            raise DescantError(f"The page has no action {action!r}.")
    return response


def _validate_mixer(fields: dict[str, Any]) -> dict[str, Any]:
    if len(fields) > MAX_PARTS:
        raise DescantError(f"The mixer has {len(fields)} parts; the maximum is {MAX_PARTS}.")
    try:
        channels = _MIXER_ADAPTER.validate_python(fields)
    except ValidationError as error:
        raise DescantError(f"The mixer state is invalid: {error.errors()[0]['msg']}.") from None
    return {name: channel.model_dump() for name, channel in channels.items()}


def _update_taste(request: ActionRequest, caller: RemoteCaller) -> list[dict[str, Any]]:
    """Apply a taste action, and return the names that were not recognized."""
    value: Any = request.value
    if request.action == "forget_all":
        value = True
    elif request.action == "describe":
        value = {str(request.fields.get("artist", "")): request.value}
    with admit_job(caller, adds_data=not request.action.startswith("forget")):
        return list(ump_update.run({request.action: value}, caller)["unknown"])
