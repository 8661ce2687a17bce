"""Steps that change a piece: amendments, follow-ups, continuations and moves between versions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from descant.agent.interpreter.choices import build_complaint_question, build_guess_question
from descant.agent.interpreter.coreference import resolve_reference
from descant.agent.interpreter.exporting import build_export_calls
from descant.agent.interpreter.interpretation import Step, ToolCall, build_arguments
from descant.agent.interpreter.requests import Request
from descant.agent.interpreter.state import Change, DialogueState
from descant.nlu.clauses import Clause
from descant.nlu.continuation import parse_continuation
from descant.nlu.edits.compiler import compile_amendment
from descant.nlu.edits.edit import SourcePiece, build_operation
from descant.nlu.edits.follow_ups import compile_follow_up
from descant.nlu.edits.scoping import Antecedent, advance_antecedent, resolve_edit
from descant.nlu.edits.structure import parse_cut_down_seconds
from descant.nlu.errors import UnmetError
from descant.nlu.exports import ExportRequest, parse_extra_files
from descant.nlu.lineup import INSTRUMENT
from descant.nlu.outline import PieceOutline
from descant.nlu.references import count_undo_steps, find_version_number, parse_piece_reference
from descant.nlu.short_answers import is_correction
from descant.score.edits.operations import Operation
from descant.unmet import Unmet

#: The operations that each word of "undo the fade" may name.
_OPERATIONS_BY_WORD = {
    "fade": {"fade_in", "fade_out", "set_ending"}, "key": {"modulate", "set_key", "transpose"},
    "tempo": {"set_tempo", "faster", "slower"}, "transpos": {"transpose", "higher", "lower"},
    "swing": {"swung"}, "reverb": {"set_mix"}, "fill": {"add_fill"}, "hit": {"add_hit"},
    "ritard": {"ritardando", "set_ending"}, "crescendo": {"crescendo"},
}  # fmt: skip
#: What removes the effect of an operation, where the piece had it from the start.
_REMOVALS: dict[str, dict[str, Any]] = {
    "set_ending": {"op": "set_ending", "ending": "cadence"},
    "set_mix": {"op": "set_mix", "reverb": 0},
    "swung": {"op": "straight"},
}
#: With only one piece, these words mean its previous version.
_EARLIER_VERSION = r"(?i)\b(?:previous|earlier|old\w*|other|before|last|first|back|prefer\w*|was)\b"
#: Operations that give the same notes each time.
_EXACT_OPERATIONS = {
    "louder", "softer", "faster", "slower", "higher", "lower", "set_tempo", "silence", "set_mix",
    "set_instrument", "set_articulation", "set_velocity", "transpose", "set_key", "swung", "drop",
    "repeat", "move", "swap", "fade_in", "fade_out", "rename_section",
}  # fmt: skip


def build_amend_call(operations: Sequence[Operation], piece: str | None = None) -> ToolCall:
    arguments: dict[str, Any] = {"operations": [operation.dump() for operation in operations]}
    return ToolCall("music_amend", arguments | ({"piece": piece} if piece else {}))


def plan_amendment(request: Request, state: DialogueState, piece_id: str | None) -> Iterator[Step]:
    step = Step("amend", tuple(request.clauses))
    first = request.instructions[0]
    if (
        first.intent == "cut_down"
        and len(lengths := parse_cut_down_seconds(first.get_slot("value"))) > 1
    ):
        yield replace(step, calls=_build_cut_down_calls(lengths, state, piece_id))
        return
    outline = state.load_outline(piece_id)
    changes = list(state.iterate_changes(piece_id))
    if first.intent == "bring_back" and (call := _find_restoration(first, changes, outline)):
        yield replace(step, clauses=(first,), calls=(call,))
        if len(request.instructions) > 1:
            others = [clause for clause in request.clauses if clause is not first]
            yield from plan_amendment(Request("amend", others), state, piece_id)
        return

    def resolve_source(text: str) -> SourcePiece | None:
        matches = resolve_reference(parse_piece_reference(text), state)
        if len(matches) != 1:
            return None
        return SourcePiece(matches[0].piece_id, state.load_outline(matches[0].piece_id))

    antecedent = Antecedent() if piece_id else _build_antecedent(state, outline)
    if changes and state.last_tool == "music_amend" and is_correction(request.text):
        # "Wait, I meant faster" replaces the last change, in the same scope.
        piece_id, outline = changes[0].parent, state.load_outline(changes[0].parent)
        antecedent = replace(antecedent, is_part_in_focus=True, is_topic=True)
    amendment = compile_amendment(request.clauses, outline, antecedent, resolve_source)
    calls: tuple[ToolCall, ...] = (
        (build_amend_call(amendment.operations, piece_id),) if amendment.operations else ()
    )
    if calls and (files := parse_extra_files(request.text)):
        calls += build_export_calls(ExportRequest(files), {})
    question = None
    if amendment.guesses:
        operations = [operation for _, guess in amendment.guesses for operation in guess]
        clauses = tuple(clause for clause, _ in amendment.guesses)
        question = build_guess_question(clauses, operations, build_amend_call(operations, piece_id))
    elif amendment.complaints:
        question = build_complaint_question(amendment.complaints[0], state.load_piece(piece_id))
    yield replace(step, calls=calls, unmet=amendment.unmet, question=question)


def _build_antecedent(state: DialogueState, outline: PieceOutline) -> Antecedent:
    """Take the scope of a complaint that was just asked about, or else of the last change."""
    question = state.pending_question
    if question and question.kind == "choice" and question.clauses:
        edit = resolve_edit(question.clauses[0], outline, Antecedent())
        return replace(advance_antecedent(edit, Antecedent()), is_topic=False)
    return state.focus


def _build_cut_down_calls(
    lengths: Sequence[float], state: DialogueState, piece_id: str | None
) -> tuple[ToolCall, ...]:
    """Cut each length from the same version, so that none is a cut of another."""
    version = state.find_version(piece_id)
    source = f"{version.piece_id}@{version.number}" if version else None
    operations = [build_operation({"op": "cut_down", "seconds": seconds}) for seconds in lengths]
    return tuple(build_amend_call([operation], source) for operation in operations)


def _find_restoration(
    clause: Clause, changes: Sequence[Change], outline: PieceOutline
) -> ToolCall | None:
    """Find the call that restores the very notes that an earlier change removed.

    It goes back to before the removal and repeats the later operations, if those are exact.
    """
    edit = resolve_edit(clause, outline, Antecedent())
    if edit.position and edit.parts:
        return None
    replayed: list[Operation] = []
    for change in changes:
        if not change.operations:
            return None
        for index, operation in reversed(list(enumerate(change.operations))):
            is_named = not edit.parts or set(edit.parts) <= set(operation.parts)
            if edit.position:  # "Put the bridge back"
                is_named = operation.op == "drop" and operation.section == edit.position.section
            if operation.op == "mute" and is_named:
                return build_amend_call([build_operation({"op": "unmute", "parts": edit.parts})])
            if operation.op in ("silence", "drop") and (is_named or operation.keep):
                replayed[:0] = [*change.operations[:index], *_spare_parts(operation, edit.parts)]
                if not all(item.op in _EXACT_OPERATIONS for item in replayed):
                    return None
                if replayed:
                    return build_amend_call(replayed, change.parent)
                piece_id = change.parent.partition("@")[0]
                return ToolCall(
                    "music_versions", {"piece": piece_id, "version": change.parent_number}
                )
            replayed.insert(0, operation)
    return None


def _spare_parts(removal: Operation, parts: Sequence[str]) -> list[Operation]:
    """Return what is left of `removal` if it spares `parts`, or else all that it removed."""
    if parts and not removal.parts:
        return [removal.model_copy(update={"keep": (*removal.keep, *parts)})]
    remaining = tuple(name for name in removal.parts if parts and name not in parts)
    return [removal.model_copy(update={"parts": remaining})] if remaining else []


def plan_follow_up(request: Request, state: DialogueState, piece_id: str | None) -> Iterator[Step]:
    clause = request.instructions[0]
    step = Step("amend", tuple(request.clauses))
    if not state.caller:
        yield replace(step, remark="That follows up the last change.")
        return
    change = next(state.iterate_changes(piece_id), None)
    if change and state.last_tool == "music_continue" and clause.intent in ("more", "retry"):
        *_, last_call = (
            call for call in state.turns[-1].tool_calls if call.tool == state.last_tool
        )
        is_replaced = re.search(r"(?i)\b(?:try|attempt|go|different\w*)\b", request.text)
        arguments = last_call.arguments | {"piece": change.parent if is_replaced else piece_id}
        arguments = {name: value for name, value in arguments.items() if value is not None}
        yield replace(step, intent="continue", calls=(ToolCall("music_continue", arguments),))
        return
    if change is None or not change.operations:
        raise UnmetError("There is no change of mine to follow up; say what should change.")
    revision = compile_follow_up(clause, change.operations, state.load_outline(change.parent))
    call = build_amend_call(
        revision.operations, change.parent if revision.replaces_last else piece_id
    )
    yield replace(step, calls=(call,))


def plan_continuation(
    request: Request, state: DialogueState, piece_id: str | None
) -> Iterator[Step]:
    continuation = parse_continuation(request.clauses, state.load_outline(piece_id))
    arguments = build_arguments(continuation) | ({"piece": piece_id} if piece_id else {})
    calls = (ToolCall("music_continue", arguments),)
    export_calls = build_export_calls(ExportRequest(parse_extra_files(request.text)), {})
    yield Step("continue", tuple(request.clauses), calls + export_calls)


def plan_navigation(request: Request, state: DialogueState, piece_id: str | None) -> Iterator[Step]:
    clause = request.instructions[0]
    step = Step("undo", tuple(request.clauses))
    piece = {"piece": piece_id} if piece_id else {}
    if (number := find_version_number(clause.text)) is not None:
        yield replace(step, calls=(ToolCall("music_versions", piece | {"version": number}),))
        return
    if clause.intent == "reopen" and not re.search(_EARLIER_VERSION, clause.source):
        yield replace(step, intent="other", remark="That one is open; I have changed nothing.")
        return
    name = clause.get_slot("name").lower()
    if (number := _find_version_with_instrument(clause, state, piece_id)) is not None:
        yield replace(step, calls=(ToolCall("music_versions", piece | {"version": number}),))
        return
    if name and state.caller:
        change = next(state.iterate_changes(piece_id), None)
        names = {
            op for word, ops in _OPERATIONS_BY_WORD.items() if re.search(word, name) for op in ops
        }
        if (
            not change
            or not change.operations
            or any(item.op not in names for item in change.operations)
        ):
            yield _plan_selective_undo(step, clause, names, state, piece_id)
            return
    action = "redo" if clause.intent == "redo" else "undo"
    call = ToolCall("music_versions", piece | {"action": action})
    yield replace(step, calls=(call,) * count_undo_steps(clause.text))


def _find_version_with_instrument(
    clause: Clause, state: DialogueState, piece_id: str | None
) -> int | None:
    """Find the latest earlier version that "the flute version" can mean."""
    match = re.search(rf"(?i)({INSTRUMENT}) (?:version|one)\b", clause.source)
    if not match:
        return None
    numbers = (
        change.parent_number
        for change in state.iterate_changes(piece_id)
        if state.load_outline(change.parent).find_played_bars([match[1].lower()])
    )
    return next(numbers, None)


def _plan_selective_undo(
    step: Step, clause: Clause, names: set[str], state: DialogueState, piece_id: str | None
) -> Step:
    """Take back an earlier change, by making the later ones again without it."""
    replayed: list[Operation] = []
    for change in state.iterate_changes(piece_id):
        if not change.operations:
            break
        replayed[:0] = [item for item in change.operations if item.op not in names]
        if any(item.op in names for item in change.operations):
            return replace(step, calls=(build_amend_call(replayed, change.parent),))
    if values := next((_REMOVALS[name] for name in _REMOVALS if name in names), None):
        call = build_amend_call([build_operation(values)], piece_id)
        return replace(step, intent="amend", calls=(call,))
    return replace(step, unmet=(Unmet(text=clause.text, reason="I have made no such change."),))
