"""Operations that add parts, exchange instruments and correct roles."""

from dataclasses import replace

from descant.errors import DescantError
from descant.score.edits import operations, parts
from descant.score.edits.scope import Scope, edit_notes, get_onset_bars, get_parse_graph
from descant.score.instruments import (
    DRUM_KIT_PROGRAM,
    INSTRUMENTS,
    Instrument,
    find_instrument_alias,
    resolve_instruments,
)
from descant.score.part_identity import mark_drums
from descant.score.piece import Piece
from descant.tools.amend.edit_state import EditState, PieceChange, StyleRequest, check_postcondition
from descant.tools.amend.part_selection import (
    resolve_lines,
    resolve_parts,
    restrict_to_lines,
    subtract_lines,
)
from descant.tools.amend.scope_resolution import format_scope, resolve_kept_lines
from descant.utils.text import format_list


def _resolve_all(names: tuple[str, ...]) -> list[Instrument]:
    return [instrument for name in names for instrument in resolve_instruments(name)]


def _resolve_leaving(
    operation: operations.AddPart | operations.SetInstrument, state: EditState, scope: Scope
) -> Scope:
    """Resolve the parts `without`, less those that are kept, in the bars of `scope`."""
    named_lines = resolve_lines(state.piece, operation.without)
    lines = subtract_lines(named_lines, resolve_kept_lines(state.piece, operation))
    if named_lines and not lines:
        raise DescantError(
            f"A part cannot both be kept and removed: {', '.join(operation.without)}."
        )
    return restrict_to_lines(state.piece, scope, lines)


def report_added_parts(
    state: EditState, change: PieceChange, instruments: list[Instrument]
) -> list[str]:
    """Return the names of `instruments` that now have notes; the others are unmet."""
    programs = [DRUM_KIT_PROGRAM if part.is_drum else part.program for part in change.added_parts]
    names = []
    for instrument in instruments:
        if matches := [program for program in programs if program in instrument.family_programs]:
            programs.remove(matches[0])
            names.append(instrument.name)
        else:
            reason = "No notes were composed for it in those bars."
            state.unmet.append({"text": f"add {instrument.name}", "reason": reason})
    check_postcondition(bool(names), "no notes were composed for the new instruments")
    if max(part.port for part in change.added_parts) > max(
        part.port for part in change.before.parts
    ):
        state.notices.append(
            "Every MIDI channel has notes, so a new part is on a second port, which some players "
            "ignore."
        )
    return names


def add_instruments(operation: operations.AddPart, state: EditState) -> str:
    scope = state.resolve_bars(operation)
    style = StyleRequest(operation.text, operation.style)
    if operation.op == "accompany":
        return _add_accompaniment(operation, state, scope, style)
    removed_scope = _resolve_leaving(operation, state, scope)
    instruments = _resolve_all(operation.instruments)
    summaries = _exchange_parts(
        state, state.piece, removed_scope, instruments, style, operation.op == "back"
    )
    return format_list(summaries)


def set_instrument(operation: operations.SetInstrument, state: EditState) -> str:
    piece = state.piece
    scope = state.require_notes(state.resolve_scope(operation, "melody"))
    instrument, *others = _resolve_all(operation.instruments)
    removed_scope = _resolve_leaving(operation, state, scope)
    removed_scope = removed_scope.replace_parts(
        index for index in removed_scope.parts if not scope.has_whole_part(index)
    )
    swapped = parts.swap_instrument(piece, scope, instrument)
    summaries = _exchange_parts(state, swapped, removed_scope, others, StyleRequest(), False)
    change = PieceChange(piece, state.piece, scope)
    check_postcondition(not len(change.new_notes), "the old instrument still has notes there")
    report_added_parts(state, change, [instrument])
    return format_list([f"gave {change.format_scope()} to the {instrument.name}", *summaries])


def _exchange_parts(
    state: EditState,
    piece: Piece,
    leaving: Scope,
    instruments: list[Instrument],
    style: StyleRequest,
    should_fill_rests: bool,
) -> list[str]:
    """Commit `piece` with `instruments` in the bars of `leaving`, in the place of its parts."""
    summaries, added_instruments = [], []
    part_count = len(piece.parts)
    for instrument in instruments:
        # A band has one kit, so drums that are present already fill their rests.
        must_rejoin = should_fill_rests or (instrument.kind == "drums" and not leaving.parts)
        if rests := _find_rests(piece, leaving, instrument, must_rejoin):
            piece = _fill_rests(state, piece, rests, instrument, style)
            summaries.append(f"brought in {format_scope(piece, rests)}")
        else:
            added_instruments.append(instrument)
    if leaving.parts and not leaving.list_sounding_parts(piece) and not instruments:
        leaving = leaving.replace_parts(())
    if added_instruments:
        # Newcomers take the roles of the parts that leave, if any part remains as context.
        remainder = parts.remove_notes(piece, leaving)
        context = remainder if any(len(part.notes) for part in remainder.parts) else piece
        piece = state.build_arranger(style).add_parts(context, leaving, added_instruments)
    old_tracks = {part.track for part in piece.parts[:part_count]}
    change = state.commit(parts.remove_notes(piece, leaving), leaving)
    if added_instruments:
        earlier = replace(
            change.before, parts=[part for part in piece.parts if part.track in old_tracks]
        )
        names = report_added_parts(state, replace(change, before=earlier), added_instruments)
        location = (
            "" if leaving.has_every_bar(change.before) else f" to {change.format_scope(False)}"
        )
        summaries.append(f"added {format_list(names)}{location}")
    if leaving.parts:
        summaries.append(f"removed {change.format_scope()}")
    return summaries


def _find_rests(
    piece: Piece, scope: Scope, instrument: Instrument, must_rejoin: bool
) -> Scope | None:
    """Find the bars of `scope` in which the piece's own `instrument` should come in, if any."""
    programs = [DRUM_KIT_PROGRAM if part.is_drum else part.program for part in piece.parts]
    indices = [
        index for index, program in enumerate(programs) if program in instrument.family_programs
    ]
    if not indices:
        return None
    notes = piece.parts[indices[0]].notes
    first_bars = get_onset_bars(piece, notes["start"])
    last_bars = piece.bars.get_index_at(notes["end"] - 1 - piece.ticks_per_quarter // 4)
    sounding_bars = {
        bar
        for first, last in zip(first_bars, last_bars, strict=True)
        for bar in range(first, max(first, last) + 1)
    }
    rests = Scope.from_bars(set(scope.bars) - sounding_bars, indices[:1])
    if must_rejoin and not rests.spans:
        raise DescantError(
            f"There is no bar without the {instrument.name} in {format_scope(piece, scope, False)}."
        )
    return rests if must_rejoin or rests.spans == scope.spans else None


def _fill_rests(
    state: EditState, piece: Piece, rests: Scope, instrument: Instrument, style: StyleRequest
) -> Piece:
    composed = state.build_arranger(style).add_parts(piece, rests, [instrument])
    new_parts = composed.parts[len(piece.parts) :]
    filled = edit_notes(piece, rests, lambda _, notes: new_parts[0].notes if new_parts else notes)
    is_sounding = bool(rests.list_sounding_parts(filled))
    check_postcondition(is_sounding, f"no notes were composed for the {instrument.name}")
    return filled


def _add_accompaniment(
    operation: operations.AddPart, state: EditState, scope: Scope, style: StyleRequest
) -> str:
    piece, arranger = state.piece, state.build_arranger(style)
    excluded_programs = {
        program for other in _resolve_all(operation.without) for program in other.family_programs
    }
    ensemble = (operation.text,) if operation.text and find_instrument_alias(operation.text) else ()
    instruments = _resolve_all(operation.instruments or ensemble) or [
        instrument
        for instrument in arranger.plan_backing()
        if instrument.kind not in state.roles
        and not excluded_programs.issuperset(instrument.programs)
    ]
    instruments = instruments or [INSTRUMENTS["strings"]]
    change = state.commit(arranger.add_parts(piece, scope, instruments, state.needs_harmony), scope)
    names = report_added_parts(state, change, instruments)
    return f"accompanied {change.format_scope(False)} with {format_list(names)}"


def set_role(operation: operations.SetRole, state: EditState) -> str:
    piece, role = state.piece, operation.role
    if not operation.parts:
        raise DescantError("set_role needs parts, like ['Flute'].")
    indices = resolve_parts(piece, operation.parts)
    for index in indices:
        if piece.parts[index].is_drum != (role == "drums"):
            piece = mark_drums(piece, index, role == "drums")
    # There is one melody, so the old one becomes a countermelody.
    roles = ["counter" if old == role == "melody" else old for old in get_parse_graph(piece).roles]
    for index in indices:
        roles[index] = role
    graph = replace(get_parse_graph(piece), roles=tuple(roles))
    state.commit(replace(piece, graph=graph), Scope.from_piece(piece).replace_parts(indices))
    check_postcondition(role in state.roles, f"no part has the role {role}")
    return f"took {format_list(operation.parts)} as the {role}"
