"""Steps that hand over the music: exports, and commands for the page's player."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from descant.agent.interpreter.interpretation import Step, ToolCall
from descant.agent.interpreter.requests import Request
from descant.agent.interpreter.state import DialogueState
from descant.agent.response import PlayerCommand
from descant.nlu.edits.edit import Edit, build_operation
from descant.nlu.edits.scoping import Antecedent, resolve_edit
from descant.nlu.errors import UnmetError
from descant.nlu.exports import ExportRequest, parse_export
from descant.nlu.outline import PieceOutline
from descant.nlu.position_parser import parse_position
from descant.nlu.positions import Position, format_bar_spans, resolve_bar_spans
from descant.nlu.references import find_version_number
from descant.score.instruments import format_part_names
from descant.score.piece import Piece
from descant.tools.amend.part_selection import resolve_parts
from descant.unmet import Unmet
from descant.utils.text import format_list

_UNKNOWN_FORMAT = (
    "I cannot make that kind of file. I can make MIDI, WAV, MP3, FLAC, Ogg, stems, MusicXML, ABC, "
    "a lead sheet or a picture."
)
_PLAYER_ACTIONS = {"loop_playback": "loop", "listen_to_part": "solo"}


def build_export_calls(export: ExportRequest, scope: dict[str, Any]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            "music_export", {name: value for name, value in vars(file).items() if value} | scope
        )
        for file in export.files
    )


def _build_excerpt(position: Position, outline: PieceOutline) -> dict[str, str]:
    if position.section and not position.bars:
        return {"section": position.section}
    return {"bars": format_bar_spans(resolve_bar_spans(position, outline))} if position else {}


def plan_export(request: Request, state: DialogueState, piece_id: str | None) -> Iterator[Step]:
    calls: tuple[ToolCall, ...] = ()
    unmet = []
    if (number := find_version_number(request.text)) and (
        source := piece_id or state.open_piece_id
    ):
        piece_id = f"{source}@{number}"
    for clause in request.instructions:
        if clause is not request.instructions[-1] and clause.text.lower().startswith("not "):
            continue  # "Not the MIDI, the actual sound"
        export = parse_export(clause.text, clause.intent == "export_layers")
        if export.has_unknown_format:
            unmet.append(Unmet(text=clause.text, reason=_UNKNOWN_FORMAT))
            continue
        scope: dict[str, Any] = {"piece": piece_id} if piece_id else {}
        if (position_text := clause.get_slot("place")) and find_version_number(
            position_text
        ) is None:
            outline = state.load_outline(piece_id)
            scope |= _build_excerpt(parse_position(position_text, outline), outline)
        if parts := _select_parts(export, state.load_piece(piece_id)):
            scope["parts"] = parts
        calls += tuple(call for call in build_export_calls(export, scope) if call not in calls)
        if export.asks_for_delivery:
            unmet.append(
                Unmet(text=clause.text, reason="I can make the file, but not send it anywhere.")
            )
        if export.names_several_pieces:
            unmet.append(Unmet(text=clause.text, reason="I export one piece at a time."))
    yield Step("export", tuple(request.clauses), calls, unmet=tuple(unmet))


def _select_parts(export: ExportRequest, piece: Piece | None) -> list[str]:
    if export.excluded_parts == ("melody",):
        return ["backing"]
    if not export.excluded_parts or piece is None:
        return list(export.parts)
    excluded = resolve_parts(piece, export.excluded_parts)
    return [name for index, name in enumerate(format_part_names(piece)) if index not in excluded]


def plan_playback(request: Request, state: DialogueState, piece_id: str | None) -> Iterator[Step]:
    """Plan a player command. Where there is no player, an export or an edit stands in for it."""
    clause = request.instructions[0]
    outline, piece = state.load_outline(piece_id), state.load_piece(piece_id)
    # "Play it" is for the whole piece, whereas "play that bit" is for the last change.
    edit = resolve_edit(clause, outline, replace(state.focus, is_position_in_focus=False))
    if clause.intent in ("play", "loop_playback") and not edit.clause.get_slot("part"):
        edit.parts = []
    action = _PLAYER_ACTIONS.get(clause.intent, clause.intent)
    if (
        action in ("mute", "solo") and edit.keep and not (edit.position or edit.parts)
    ):  # "Mute everything but the drums"
        action, edit.parts = "solo", edit.keep
    focus = Antecedent(edit.position, tuple(edit.parts), bool(edit.parts), intent=clause.intent)
    step = Step(
        "amend" if "mute" in action else "export",
        tuple(request.clauses),
        focus=focus if edit.position or edit.parts else None,
    )
    piece_argument = {"piece": piece_id} if piece_id else {}
    if action == "mute" and edit.position:  # A player cannot mute only some bars.
        operations = [edit.build("silence").dump()]
        yield replace(
            step, calls=(ToolCall("music_amend", {"operations": operations} | piece_argument),)
        )
        return
    if action in ("mute", "solo") and not edit.parts:
        raise UnmetError("Name the instrument.")
    commands = _build_commands(action, edit, piece)
    if state.has_player or action == "pause":
        calls = (ToolCall("music_inspect", piece_argument),) if piece_id else ()
        reply = _format_commands(commands, clause.get_slot("place"))
        yield replace(
            step,
            intent="other",
            calls=calls,
            player=commands,
            reply=reply if state.has_player else "Nothing is playing here.",
        )
    elif "mute" in action:
        operations = [build_operation({"op": action, "parts": edit.parts}).dump()]
        call = ToolCall("music_amend", {"operations": operations} | piece_argument)
        yield replace(step, calls=(call,), player=commands)
    else:
        scope = _build_excerpt(_extend_instant(edit), outline) | piece_argument
        parts = {"parts": edit.parts} if edit.parts else {}
        call = ToolCall("music_export", {"format": "wav", **scope, **parts})
        yield replace(step, calls=(call,), player=commands)


def _extend_instant(edit: Edit) -> Position:
    """Playback from an instant or a single bar goes on to the end."""
    is_point = edit.position.instants or (edit.position.bars or "").isdigit()
    return Position(bars=f"{edit.bar_span[0]}-end") if is_point else edit.position


def _build_commands(action: str, edit: Edit, piece: Piece | None) -> tuple[PlayerCommand, ...]:
    parts = edit.parts
    if piece and parts:
        names = format_part_names(piece)
        parts = [names[index] for index in resolve_parts(piece, parts)]
    commands: list[PlayerCommand] = []
    if action in ("mute", "unmute"):
        return ({"action": "mute" if action == "mute" else "unmute", "parts": parts},)
    if action == "pause":
        return ({"action": "pause"},)
    if parts:
        commands.append({"action": "solo", "parts": parts})
    playback: PlayerCommand = {"action": "loop" if action == "loop" else "play"}
    if edit.position:
        first, last = edit.bar_span
        lines = edit.outline.bar_line_seconds
        if not 1 <= first <= edit.outline.bar_count:
            raise UnmetError(
                f"There is no bar {first}; the piece has {edit.outline.bar_count} bars."
            )
        stated = re.match(r"[\d.]+(?=-)", edit.position.time or "")
        default_seconds = float(stated[0]) if stated else lines[first - 1]
        start_seconds = next(iter(edit.position.instants), default_seconds)
        playback["start_seconds"] = round(start_seconds, 2)
        if action == "loop":
            playback["end_seconds"] = round(lines[min(last, edit.outline.bar_count)], 2)
    return (*commands, playback)


def _format_commands(commands: tuple[PlayerCommand, ...], place: str) -> str:
    sentences = []
    for command in commands:
        parts = f"the {format_list(names)}" if (names := command.get("parts")) else "everything"
        sentences.append({
            "play": f"Playing {place}." if place else "Playing.",
            "loop": f"Looping {place}." if place else "Looping.",
            "pause": "Paused.",
            "mute": f"I muted {parts}.",
            "unmute": f"You can hear {parts} again.",
            "solo": f"You hear only {parts}.",
        }[command["action"]])  # fmt: skip
    return " ".join(sentences)
