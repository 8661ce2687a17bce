"""Steps that compose: a new piece, further takes, and a piece in the style of another."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from descant.agent.interpreter.amending import plan_amendment
from descant.agent.interpreter.coreference import list_takes
from descant.agent.interpreter.exporting import build_export_calls
from descant.agent.interpreter.interpretation import Step, ToolCall
from descant.agent.interpreter.requests import Request
from descant.agent.interpreter.state import DialogueState
from descant.nlu.exports import ExportRequest, parse_extra_files
from descant.nlu.timeline import PieceRequest, count_takes, parse_piece_request
from descant.tools.generate.command import COMMAND
from descant.tools.generate.parsed_text import ParsedText
from descant.tools.generate.request import (
    CONFLICTING_CONTROLS,
    build_generate_arguments,
    load_resolved_request,
)

_DEFAULT_EXTRA_TAKE_COUNT = 2
#: The tempo ratio of "another one, but faster".
_PACE_RATIO = 1.15


def override_controls(arguments: dict[str, Any], controls: dict[str, Any]) -> dict[str, Any]:
    """Apply `controls` to `arguments`, less those that conflict, as bars do with seconds."""
    overridden = {other for name in controls for other in CONFLICTING_CONTROLS.get(name, ())}
    return {name: value for name, value in arguments.items() if name not in overridden} | controls


def plan_new_piece(request: Request, state: DialogueState, piece_id: str | None) -> Iterator[Step]:
    parsed = parse_piece_request(request.clauses)
    arguments = build_generate_arguments(parsed)
    if request.kind == "like_this" and (reference := piece_id or state.open_piece_id):
        arguments["like"] = reference
        arguments.pop("artist", None)
    count = 1 if "seed" in arguments else count_takes(parsed.text) or 1
    first_take_number = 1 if count > 1 else None
    yield from _plan_takes(request, state, parsed, [arguments] * count, first_take_number)


def plan_further_takes(
    request: Request, state: DialogueState, piece_id: str | None
) -> Iterator[Step]:
    """Repeat the request that made a piece, with a new seed and whatever else is stated."""
    piece = state.find_piece(piece_id)
    if piece is None or piece.request is None:
        yield from plan_new_piece(replace(request, kind="like_this"), state, piece_id)
        return
    parsed = parse_piece_request(request.clauses)
    description, arguments = parsed.description, load_resolved_request(piece.entry.origin)
    arguments.pop("seed", None)
    parsed_text = ParsedText.model_validate(arguments["parsed_text"])
    texts = [re.sub(r"(?i),? ?\bseed\D{0,9}\d+", "", arguments.get("text", ""))]
    if re.search(r"(?i)\b(?:like|similar|same)\b", parsed.text) and not parsed_text.tags:
        tags = dict.fromkeys(piece.entry.origin.get("tags", {}), 1.0)  # Sampled then, stated now.
        texts += tags
        parsed_text = ParsedText(tags=tags, presets=list(tags)).merge_over(parsed_text)
    if description.has_content:
        texts.append(parsed.text)
        new_text = ParsedText.from_description(description, parsed.step_tempo)
        parsed_text = new_text.merge_over(parsed_text)
    if text := ", ".join(filter(None, texts)):
        arguments["text"] = text
    if arguments.get("artist") in description.negated_artists:
        del arguments["artist"]
    arguments["parsed_text"] = parsed_text.model_dump(exclude_defaults=True)
    controls = description.controls
    arguments = override_controls(arguments, controls | _merge_lineups(arguments, controls))
    pace = ("fast" in description.presets) - ("slow" in description.presets)
    if pace and "tempo" in arguments and "tempo" not in controls:
        arguments["tempo"] = round(arguments["tempo"] * _PACE_RATIO**pace)
    is_plural = re.search(
        r"(?i)\b(?:takes|options|versions|alternatives|variations|attempts|ideas)\b", parsed.text
    )
    count = count_takes(parsed.text) or (_DEFAULT_EXTRA_TAKE_COUNT if is_plural else 1)
    is_take = text == piece.entry.description or not text
    first_take_number = len(list_takes(state, piece)) + 1 if is_take else None
    yield from _plan_takes(request, state, parsed, [arguments] * count, first_take_number)


def _merge_lineups(arguments: dict[str, Any], controls: dict[str, Any]) -> dict[str, Any]:
    """Combine the lineup of an earlier request's `arguments` with that of the new `controls`.

    "With a flute" adds to it, "on guitar" replaces it, and "without drums" takes from it.
    """
    added, removed = controls.get("instruments", []), controls.get("without", [])
    if not (added or removed):
        return {}
    is_replaced = bool(added) and not controls.get("fill_lineup")
    earlier = [] if is_replaced else arguments.get("instruments", [])
    instruments = [name for name in dict.fromkeys([*earlier, *added]) if name not in removed]
    still_removed = [name for name in arguments.get("without", ()) if name not in added]
    lead = controls.get("lead") or arguments.get("lead")
    return {
        "instruments": instruments,
        "fill_lineup": not is_replaced and (not earlier or arguments.get("fill_lineup", False)),
        "without": list(dict.fromkeys([*still_removed, *removed])),
        "lead": lead if lead in instruments or not (is_replaced or lead in removed) else None,
    }


def _plan_takes(
    request: Request,
    state: DialogueState,
    parsed: PieceRequest,
    takes: list[dict[str, Any]],
    first_take_number: int | None,
) -> Iterator[Step]:
    calls = tuple(ToolCall(COMMAND, arguments) for arguments in takes)
    step = Step("generate", tuple(request.clauses), unmet=parsed.unmet)
    # Later edits apply to the open piece, so each take is then composed and edited in turn.
    for index, batch in enumerate([(call,) for call in calls] if parsed.edits else [calls]):
        number = first_take_number and first_take_number + index
        yield replace(
            step, calls=batch, unmet=() if index else step.unmet, first_take_number=number
        )
        if parsed.edits:
            edit_request = Request("amend", list(parsed.edits))
            for edit_step in plan_amendment(
                edit_request, replace(state, has_initial_piece=True), None
            ):
                yield replace(edit_step, intent="generate")
    if files := parse_extra_files(parsed.text):
        yield replace(step, calls=build_export_calls(ExportRequest(files), {}), unmet=())
