"""Operations on chords and keys."""

from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score.analysis.frames import is_pitched
from descant.score.chord_chart import parse_chart
from descant.score.edits import harmony, operations, pitch
from descant.score.edits.density import is_monophonic
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.graph import ChordSpan
from descant.score.keys import choose_lead_in, compute_key_interval
from descant.score.lines import MELODY, RIGHT_HAND
from descant.score.piece import Piece
from descant.score.theory import Key
from descant.tools.amend.edit_state import (
    EditState,
    PieceChange,
    check_postcondition,
    count_changed_notes,
)
from descant.tools.amend.handlers.lineup import add_instruments
from descant.tools.amend.part_selection import resolve_lines
from descant.tools.amend.scope_resolution import format_scope, resolve_kept_lines
from descant.utils.text import format_count

_DEFAULT_MODULATION_SEMITONES = 2
_MIN_BACKING_CHORD_TONE_SHARE = 0.6
_MAX_LISTED_CHORDS = 8


def _widen_to_harmony[T: operations.BaseOperation](operation: T, state: EditState) -> T:
    """Return `operation` for every part, as chords are shared. Only the melody may be kept."""
    piece = state.piece
    kept_backing = [
        index
        for index, line in resolve_kept_lines(piece, operation)
        if is_pitched(piece.parts[index])
        and (state.roles[index] != "melody" or line not in ("", MELODY, RIGHT_HAND))
    ]
    if kept_backing:
        kept_scope = Scope(((0, len(piece.bars)),), tuple(sorted(set(kept_backing))))
        raise DescantError(
            f"New chords apply to every pitched part, so {format_scope(piece, kept_scope)} cannot "
            "be kept; only the melody can."
        )
    if operation.parts:
        named_indices = {index for index, _ in resolve_lines(piece, operation.parts)}
        if any(
            is_pitched(part) and part_index not in named_indices
            for part_index, part in enumerate(piece.parts)
        ):
            state.notices.append("Chords are shared, so the other pitched parts follow them too.")
    return operation.model_copy(update={"parts": ()})


def _format_chords(piece: Piece, scope: Scope) -> str:
    graph, ranges = get_parse_graph(piece), scope.get_tick_ranges(piece)
    key = graph.get_key_at_bar(scope.spans[0][0])
    symbols = [
        span.chord.format_symbol(key)
        for span in graph.chords
        if span.start_tick < ranges[0, 1] and span.end_tick > ranges[0, 0]
    ]
    if len(symbols) > _MAX_LISTED_CHORDS:
        symbols[_MAX_LISTED_CHORDS:] = ["…"]
    return " ".join(symbols)


def _measure_chord_tone_share(change: PieceChange, roles: tuple[str, ...]) -> float | None:
    """Measure the new notes of the parts with `roles`; None if they have none."""
    old_roles = get_parse_graph(change.before).roles
    arrays = [
        change.select_new_notes(index)
        for index in change.scope.parts
        if old_roles[index] in roles and is_pitched(change.before.parts[index])
    ]
    if not sum(map(len, arrays)):
        return None
    notes = np.concatenate(arrays)
    notes["end"] = notes["end"].clip(max=change.scope.get_range_ends(change.before, notes["start"]))
    return harmony.compute_chord_tone_share(change.after, notes)


def set_chords(operation: operations.SetChords, state: EditState) -> str:
    piece = state.piece
    if operation.note:
        raise DescantError("set_chords applies to bars or beats, not to a note.")
    scope = state.resolve_scope(_widen_to_harmony(operation, state))
    spans: list[ChordSpan] = []
    for key, run in scope.split_by_key(piece):
        chart = parse_chart(operation.chords, key)
        if len(chart) > len(scope.bars):
            raise DescantError(
                f"The chords fill {len(chart)} bars, and do not fit in "
                f"{format_scope(piece, scope, False)}; chords between bar lines share a bar, as in "
                "'| Am F | G |'."
            )
        spans += harmony.build_chart_spans(piece, run, chart)
    change = state.commit(harmony.set_chords(piece, scope, spans), scope)
    state.has_stated_chords = True
    backing_share = _measure_chord_tone_share(change, ("bass", "harmony", "pad"))
    check_postcondition(
        backing_share is None or backing_share >= _MIN_BACKING_CHORD_TONE_SHARE,
        f"the backing is on the new chords only {backing_share or 0:.0%} of the time",
    )
    summary = f"set {change.format_scope(False)} to {_format_chords(change.after, scope)}"
    if (melody_share := _measure_chord_tone_share(change, ("melody",))) is not None:
        summary += f", with the melody on chord tones {melody_share:.0%} of the time"
    return summary


def reharmonize_scope(operation: operations.Reharmonize, state: EditState) -> str:
    piece = state.piece
    if len(piece.parts) == 1 and is_monophonic(piece.parts[0].notes):
        fields = operation.model_dump(exclude={"op"})
        return add_instruments(operations.AddPart(op="accompany", **fields), state)
    scope = state.require_notes(state.resolve_bars(_widen_to_harmony(operation, state)))
    change = state.commit(state.build_arranger().reharmonize_scope(piece, scope), scope)
    check_postcondition(
        count_changed_notes(piece, change.after) > 0,
        "no backing plays the new chords there; accompany adds one",
    )
    return f"reharmonised {change.format_scope(False)} with {_format_chords(change.after, scope)}"


def transpose_scope(operation: operations.Transpose, state: EditState) -> str:
    piece, scope = state.piece, state.resolve_scope(operation)
    change = state.commit(pitch.transpose_scope(piece, scope, operation.semitones), scope)
    for index in scope.parts:
        part = piece.parts[index]
        expected = part.notes["pitch"] + (0 if part.is_drum else operation.semitones)
        actual = change.select_new_notes(index)["pitch"]
        is_moved = np.isin(actual, expected[scope.get_note_mask(piece, index)]).all()
        check_postcondition(is_moved, "some notes did not move by that interval")
    direction = "up" if operation.semitones > 0 else "down"
    interval = format_count(abs(operation.semitones), "semitone")
    return f"moved {change.format_scope()} {direction} {interval}"


def set_key(operation: operations.SetKey, state: EditState) -> str:
    piece, scope, key = state.piece, state.resolve_bars(operation), Key.parse(operation.key)
    change = state.commit(pitch.change_key(piece, scope, key), scope)
    _check_key(change, key)
    return f"put {change.format_scope()} in {key}"


def _check_key(change: PieceChange, key: Key) -> None:
    if change.scope.has_every_pitched_part(change.before):
        graph = get_parse_graph(change.after)
        is_whole_piece = change.scope.has_every_bar(change.before)
        actual = graph.key if is_whole_piece else graph.get_key_at_bar(change.scope.spans[0][0])
        check_postcondition(actual == key, f"the key is {actual}")


def modulate_scope(operation: operations.Modulate, state: EditState) -> str:
    piece = state.piece
    scope = _include_outro(piece, state.resolve_bars(_widen_to_harmony(operation, state)))
    if not scope.has_every_pitched_part(piece):
        raise DescantError("modulate moves every pitched part, so none can be kept.")
    old_key = pitch.detect_scope_key(piece, scope)
    semitones = operation.semitones
    if operation.key:
        key = Key.parse(operation.key)
        if semitones is not None and (semitones - compute_key_interval(old_key, key)) % 12:
            raise DescantError(
                f"{semitones} semitones from {old_key} is not {key}; give key or semitones."
            )
    else:
        semitones = _DEFAULT_MODULATION_SEMITONES if semitones is None else semitones
        key = old_key.transpose(semitones)
    edited = pitch.change_key(piece, scope, key, semitones)
    dominant = choose_lead_in(key)[-1]
    lead_in_bars = [start - 1 for start, _ in scope.spans if start and key != old_key]
    for bar in lead_in_bars:  # the second half of the bar before takes the new dominant
        start_tick, end_tick = piece.bars.line_ticks[bar : bar + 2].tolist()
        beat_ticks = piece.bars.beat_ticks
        beat_ticks = beat_ticks[(beat_ticks >= start_tick) & (beat_ticks < end_tick)]
        window = int(beat_ticks[min((len(beat_ticks) + 1) // 2, len(beat_ticks) - 1)]), end_tick
        lead_in = replace(scope, spans=((bar, bar + 1),), windows=(window,))
        edited = harmony.set_chords(edited, lead_in, [ChordSpan(*window, dominant)])
    change = state.commit(edited, scope)
    _check_key(change, key)
    summary = f"moved {change.format_scope(False)} from {old_key} to {key}"
    return f"{summary}, led into by {dominant.format_symbol(key)}" if lead_in_bars else summary


def _include_outro(piece: Piece, scope: Scope) -> Scope:
    """Extend `scope` to the end of the piece if only an outro follows it."""
    start_bar, end_bar = scope.spans[-1]
    later_sections = [
        section for section in get_parse_graph(piece).sections if section.end_bar > end_bar
    ]
    if all(section.kind == "outro" and section.start_bar >= end_bar for section in later_sections):
        return replace(scope, spans=(*scope.spans[:-1], (start_bar, len(piece.bars))))
    return scope
