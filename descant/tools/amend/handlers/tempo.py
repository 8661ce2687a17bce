"""Operations on tempo, meter and bar lines."""

from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.models.generation_spec import MAX_TEMPO, MIN_TEMPO
from descant.score.beats import barring
from descant.score.edits import meter as meter_edits
from descant.score.edits import operations, resizing, tempo_map, tempo_scaling
from descant.score.edits.scope import Scope
from descant.score.edits.vocabulary import RUBATO
from descant.score.piece import Piece
from descant.score.theory import Meter
from descant.tools.amend.edit_state import EditState, check_postcondition
from descant.tools.amend.lengths import check_duration_limit
from descant.tools.amend.scope_resolution import find_instant, format_scope, format_seconds

_TEMPO_TOLERANCE = 0.002  # relative; a tempo is stored in whole microseconds
_LENGTH_TOLERANCE_SECONDS = 0.05


def check_tempo(tempo: float) -> None:
    if not MIN_TEMPO <= tempo <= MAX_TEMPO:
        raise DescantError(
            f"A tempo of {tempo:g} is outside the range of {MIN_TEMPO} to {MAX_TEMPO} bpm."
        )


def set_tempo(operation: operations.SetTempo, state: EditState) -> str:
    piece = state.piece
    scope = state.resolve_scope(operation) if operation.beats else state.resolve_bars(operation)
    old_tempo = tempo_scaling.compute_scope_tempo(piece, scope)
    first_tempo = float(tempo_map.get_tempos_at(piece, scope.get_tick_ranges(piece)[:1, 0])[0])
    for stated_tempo in (operation.tempo, operation.end_tempo):
        if stated_tempo is not None:
            check_tempo(stated_tempo)
    tempo, end_tempo = operation.tempo or first_tempo, operation.end_tempo
    if "length" in operation.keep and scope.has_whole_bars:
        piece, scope = _resize_to_tempo(state, scope, tempo, end_tempo or tempo)
    keeps_rubato = RUBATO in operation.keep and end_tempo is None
    if keeps_rubato:
        edited = tempo_scaling.scale_tempo(piece, scope, tempo / old_tempo)
    else:
        edited = piece
        for start_tick, end_tick in scope.get_tick_ranges(piece).tolist():
            edited = tempo_map.set_tempo(edited, start_tick, end_tick, tempo, end_tempo)
    after = state.commit(edited, scope).after
    ranges = scope.get_tick_ranges(after)
    actual_first, actual_last = tempo_map.get_tempos_at(after, ranges[0] - [0, 1]).tolist()
    if not keeps_rubato:
        is_reached = np.isclose(actual_last, end_tempo or tempo, _TEMPO_TOLERANCE)
        check_postcondition(is_reached, f"the tempo ends at {actual_last:.1f} bpm")
    location = format_scope(after, scope, include_parts=False)
    if operation.time:
        start_seconds, end_seconds = after.convert_to_seconds(ranges[0]).clip(max=after.seconds)
        location += f" ({format_seconds(start_seconds)}–{format_seconds(end_seconds)})"
    if end_tempo is not None:
        return f"took {location} from {round(actual_first, 1):g} to {round(actual_last, 1):g} bpm"
    return f"set {location} to {round(tempo_scaling.compute_scope_tempo(after, scope), 2):g} bpm"


def _resize_to_tempo(
    state: EditState, scope: Scope, tempo: float, end_tempo: float
) -> tuple[Piece, Scope]:
    """Repeat or cut bars so that each span lasts as long at the new tempo as it did before."""
    piece = state.piece
    seconds_per_beat = float(np.mean(60 / np.linspace(tempo, end_tempo)))
    spans: list[tuple[int, int]] = []
    shift = 0
    for start_bar, end_bar in scope.spans:
        seconds = np.ptp(
            state.piece.convert_to_seconds(state.piece.bars.line_ticks[[start_bar, end_bar]])
        )
        bar_seconds = seconds_per_beat * float(state.piece.bars.meters[end_bar - 1].beats_per_bar)
        bar_count = max(round(seconds / bar_seconds), 1)
        check_duration_limit(piece, bar_count - (end_bar - start_bar))
        start_bar, end_bar = start_bar + shift, end_bar + shift
        piece = resizing.resize_span(piece, start_bar, end_bar, bar_count, state.has_ending)
        spans.append((start_bar, start_bar + bar_count))
        shift += bar_count - (end_bar - start_bar)
    return piece, replace(scope, spans=tuple(spans))


def set_meter(operation: operations.SetMeter, state: EditState) -> str:
    """Stretch the melody to the new bars, and compose the backing for them."""
    piece, scope, meter = state.piece, state.resolve_bars(operation), Meter.parse(operation.meter)
    if not scope.has_every_bar(piece):
        raise DescantError("A new metre applies to the whole piece, not to some of its bars.")
    edited = piece
    if meter != piece.meter:
        edited = meter_edits.change_meter(piece, meter)
        edited = tempo_scaling.scale_tempo(edited, scope, piece.tempo / edited.tempo)
        if backing := [index for index in scope.parts if state.roles[index] != "melody"]:
            edited = state.build_arranger().rewrite_scope(edited, scope.replace_parts(backing))
    actual_meter = state.commit(edited, scope).after.meter
    check_postcondition(actual_meter == meter, f"the meter is {actual_meter}")
    return f"recast it in {actual_meter}"


def set_bar_lines(operation: operations.SetBarLines, state: EditState) -> str:
    piece = state.piece
    seconds = find_instant(operation.time) if operation.time else None
    if operation.bars or operation.section or (operation.time and seconds is None):
        raise DescantError(
            "set_bar_lines applies to the whole piece; time is the first downbeat, like '1.5'."
        )
    meter = Meter.parse(operation.meter) if operation.meter else None
    requested_factor = operation.tempo_factor or (operation.tempo or piece.tempo) / piece.tempo
    tempo_factor = barring.select_tempo_factor(piece, requested_factor)
    edited = barring.set_bar_lines(piece, meter, seconds, tempo_factor)
    after = state.commit(edited, Scope.from_piece(edited)).after
    is_same_length = abs(after.seconds - piece.seconds) < _LENGTH_TOLERANCE_SECONDS
    check_postcondition(is_same_length, f"the piece lasts {after.seconds:.2f} seconds")
    downbeat_seconds = after.convert_to_seconds(after.bars.line_ticks[int(after.bars.has_pickup)])
    return (
        f"barred it in {after.meter} at {after.tempo:.0f} bpm, with the first downbeat at "
        f"{downbeat_seconds:.2f} seconds"
    )
