"""Directions: relative changes such as "calmer" or "faster", each checked by its own measure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, log10

import numpy as np

from descant.score.analysis.frames import compute_beat_positions
from descant.score.edits import density, operations, performance, pitch, tempo_scaling
from descant.score.edits.scope import Scope
from descant.score.graph import PHRASE_BARS
from descant.score.piece import NoteArray, Piece
from descant.tools.amend.edit_state import EditState, PieceChange, check_postcondition
from descant.tools.amend.handlers.composing import add_density, select_backing
from descant.tools.amend.handlers.lengths import resize_scope
from descant.tools.amend.handlers.tempo import check_tempo

#: Each factor applies at an `amount` of 1, and is raised to the power of the amount.
_VELOCITY_FACTORS = {"louder": 1.22, "softer": 0.75, "calmer": 0.8}
_VELOCITY_RAMPS = {"crescendo": (0.85, 1.3), "diminuendo": (1, 0.6)}
_TEMPO_FACTORS = {"faster": 1.12, "slower": 1 / 1.12, "accelerando": 1.25, "ritardando": 0.72}
_FADED_VELOCITY_FACTOR = 0.08
_EDGE_BAR_COUNT = 4  # of a fade or a ritardando that names no bars
_MAX_ADDED_BARS = 8
_MOOD_VELOCITY_FACTOR, _MOOD_TEMPO_FACTOR = 1.12, 1.1
_MIN_MOOD_TEMPO, _MAX_MOOD_TEMPO = 40, 240
_WHOLE_PIECE_SEMITONES = 2
_DECIBELS_PER_VELOCITY_DECADE = 40  # General MIDI's velocity curve


@dataclass(frozen=True)
class _Report:
    """How a direction is worded, and a measure of the scope that it must not lower."""

    template: str
    measure: Callable[[PieceChange, Piece, NoteArray], float] | None = None


def _measure_velocity(_: PieceChange, __: Piece, notes: NoteArray) -> float:
    return float(notes["velocity"].sum())


def _measure_mean_velocity(_: PieceChange, __: Piece, notes: NoteArray) -> float:
    return float(notes["velocity"].mean()) if len(notes) else 0


def _measure_count(_: PieceChange, __: Piece, notes: NoteArray) -> float:
    return len(notes)


def _measure_pitch(_: PieceChange, __: Piece, notes: NoteArray) -> float:
    return float(notes["pitch"].mean()) if len(notes) else 0


def _measure_speed(change: PieceChange, piece: Piece, _: NoteArray) -> float:
    edges = piece.convert_to_seconds(change.scope.get_tick_ranges(change.before))
    return -float(np.diff(edges).sum())


def _measure_swing(change: PieceChange, _: Piece, notes: NoteArray) -> float:
    return performance.count_swung_onsets(compute_beat_positions(change.before, notes["start"]))


def _negate(
    measure: Callable[[PieceChange, Piece, NoteArray], float],
) -> Callable[[PieceChange, Piece, NoteArray], float]:
    return lambda change, piece, notes: -measure(change, piece, notes)


_REPORTS = {
    "calmer": _Report("made {} calmer", _negate(_measure_velocity)),
    "simpler": _Report("made {} simpler", _negate(_measure_count)),
    "busier": _Report("made {} busier", _measure_count),
    "happier": _Report("made {} happier", _measure_mean_velocity),
    "sadder": _Report("made {} sadder", _negate(_measure_mean_velocity)),
    "major": _Report("made {} major"),
    "minor": _Report("made {} minor"),
    "higher": _Report("made {} higher", _measure_pitch),
    "lower": _Report("made {} lower", _negate(_measure_pitch)),
    "louder": _Report("made {} louder", _measure_velocity),
    "softer": _Report("made {} softer", _negate(_measure_velocity)),
    "faster": _Report("made {} faster", _measure_speed),
    "slower": _Report("made {} slower", _negate(_measure_speed)),
    "swung": _Report("swung {}", _measure_swing),
    "straight": _Report("straightened {}", _negate(_measure_swing)),
    "quantise": _Report("quantised {}"),
    "humanise": _Report("humanised {}"),
    "fade_in": _Report("faded in {}", _negate(_measure_velocity)),
    "fade_out": _Report("faded out {}", _negate(_measure_velocity)),
    "crescendo": _Report("built up {}"),
    "diminuendo": _Report("let {} die down", _negate(_measure_velocity)),
    "accelerando": _Report("sped {} up by degrees", _measure_speed),
    "ritardando": _Report("slowed {} down by degrees", _negate(_measure_speed)),
}


def apply_direction(operation: operations.Direction, state: EditState) -> str:
    if operation.op in ("longer", "shorter"):
        return resize_scope(operation, state, lambda count: _compute_new_length(operation, count))
    scope = _resolve_scope(operation, state)
    change = state.commit(_edit_piece(operation, state, scope), scope)
    report = _REPORTS[operation.op]
    if report.measure:
        old_value = report.measure(change, change.before, change.old_notes)
        new_value = report.measure(change, change.after, change.new_notes)
        check_postcondition(new_value >= old_value, f"the notes moved against {operation.op}")
    is_whole_piece = scope.has_every_bar(change.before) and scope.has_every_part(change.before)
    if operation.op in ("louder", "softer") and is_whole_piece:
        factor = _VELOCITY_FACTORS[operation.op] ** operation.amount
        state.decibels += round(_DECIBELS_PER_VELOCITY_DECADE * log10(factor), 1)
    return report.template.format(change.format_scope(operation.op not in _TEMPO_FACTORS))


def _resolve_scope(operation: operations.Direction, state: EditState) -> Scope:
    """Resolve the scope. A fade or a ritardando that names no bars takes the first or last few."""
    needs_whole_bars = operation.op in ("accelerando", "ritardando")
    scope = state.resolve_bars(operation) if needs_whole_bars else state.resolve_scope(operation)
    if not scope.has_every_bar(state.piece) or operation.bars or operation.time:
        return scope
    bar_count = len(state.piece.bars)
    if operation.op == "fade_in":
        return replace(scope, spans=((0, min(_EDGE_BAR_COUNT, bar_count)),))
    if operation.op in ("fade_out", "ritardando"):
        return replace(scope, spans=((max(bar_count - _EDGE_BAR_COUNT, 0), bar_count),))
    return scope


def _edit_piece(operation: operations.Direction, state: EditState, scope: Scope) -> Piece:
    piece, name, amount = state.piece, operation.op, operation.amount
    match name:
        case "calmer":
            thinned = density.thin_notes(piece, select_backing(piece, scope))
            return performance.scale_velocity(thinned, scope, _VELOCITY_FACTORS[name] ** amount)
        case "simpler":
            return density.thin_notes(piece, scope)
        case "busier":
            return add_density(state, piece, state.require_notes(scope), amount)
        case "happier" | "sadder":
            return _change_mood(operation, state, scope)
        case "major" | "minor":
            return pitch.change_mode(piece, scope, name == "minor")
        case "higher" | "lower":
            return _shift_register(operation, state, scope, 1 if name == "higher" else -1)
        case "louder" | "softer":
            return performance.scale_velocity(piece, scope, _VELOCITY_FACTORS[name] ** amount)
        case "crescendo" | "diminuendo":
            start_factor, end_factor = (factor**amount for factor in _VELOCITY_RAMPS[name])
            return performance.scale_velocity(piece, scope, start_factor, end_factor)
        case "fade_in":
            return performance.scale_velocity(piece, scope, _FADED_VELOCITY_FACTOR, 1)
        case "fade_out":
            return performance.scale_velocity(piece, scope, 1, _FADED_VELOCITY_FACTOR)
        case "faster" | "slower":
            return _scale_to_whole_tempo(piece, scope, _TEMPO_FACTORS[name] ** amount)
        case "accelerando" | "ritardando":
            return tempo_scaling.ramp_tempo(piece, scope, _TEMPO_FACTORS[name] ** amount)
        case "swung" | "straight":
            return performance.apply_swing(piece, scope, name == "swung", amount)
        case "quantise":
            return performance.quantize_onsets(piece, scope)
        case _:
            return performance.humanize_notes(piece, scope, state.rng)


def _scale_to_whole_tempo(piece: Piece, scope: Scope, factor: float) -> Piece:
    """Scale the tempo by about `factor`, so that the prevailing one is a whole number."""
    old_tempo = tempo_scaling.compute_scope_tempo(piece, scope)
    check_tempo(new_tempo := round(old_tempo * factor))
    return tempo_scaling.scale_tempo(piece, scope, new_tempo / old_tempo)


def _compute_new_length(operation: operations.Direction, bar_count: int) -> int:
    """Double `bar_count`, by a limited number of bars, or halve it."""
    is_longer = operation.op == "longer"
    difference = min(bar_count, _MAX_ADDED_BARS) if is_longer else ceil(bar_count / 2)
    if operation.amount < 1:  # whole phrases, where there are any
        difference = max(round(difference * operation.amount), 1)
        difference = difference // PHRASE_BARS * PHRASE_BARS or difference
    return bar_count + difference if is_longer else max(bar_count - difference, 1)


def _change_mood(operation: operations.Direction, state: EditState, scope: Scope) -> Piece:
    """Change the mode if possible and else the register, then the velocity and the tempo."""
    piece, is_minor = state.piece, operation.op == "sadder"
    sign = -1 if is_minor else 1
    can_change_mode = scope.has_every_pitched_part(piece) and "key" not in operation.keep
    if can_change_mode and pitch.detect_scope_key(piece, scope).is_minor != is_minor:
        edited = pitch.change_mode(piece, scope, is_minor)
    else:
        melody_indices = [
            part_index
            for part_index in scope.list_sounding_parts(piece)
            if state.roles[part_index] == "melody"
        ]
        edited = _shift_octave(state, scope.replace_parts(melody_indices or scope.parts), sign)
    edited = performance.scale_velocity(edited, scope, _MOOD_VELOCITY_FACTOR**sign)
    is_whole_piece = scope.has_every_bar(piece) and scope.has_every_part(piece)
    has_free_tempo = (
        "tempo" not in operation.keep and _MIN_MOOD_TEMPO < piece.tempo < _MAX_MOOD_TEMPO
    )
    if is_whole_piece and has_free_tempo:
        return _scale_to_whole_tempo(edited, scope, _MOOD_TEMPO_FACTOR**sign)
    return edited


def _shift_register(
    operation: operations.Direction, state: EditState, scope: Scope, sign: int
) -> Piece:
    """Move a whole piece by a tone, and anything less by an octave, which keeps its key."""
    piece = state.piece
    is_whole_piece = scope.has_every_bar(piece) and scope.has_every_pitched_part(piece)
    if is_whole_piece and "key" not in operation.keep:
        return pitch.transpose_scope(piece, scope, sign * _WHOLE_PIECE_SEMITONES)
    return _shift_octave(state, scope, sign)


def _shift_octave(state: EditState, scope: Scope, sign: int) -> Piece:
    """Move the scope's pitched parts by an octave. The bass moves only if it is alone."""
    indices = [
        part_index
        for part_index in scope.list_sounding_parts(state.piece)
        if state.roles[part_index] != "drums"
    ]
    upper_indices = [index for index in indices if state.roles[index] != "bass"]
    return pitch.transpose_scope(
        state.piece, scope.replace_parts(upper_indices or indices), 12 * sign
    )
