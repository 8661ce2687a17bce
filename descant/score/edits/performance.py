"""Edits of velocity, articulation and timing."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from descant.errors import DescantError
from descant.score.analysis.frames import compute_beat_positions
from descant.score.edits.controllers import advance_bends, release_pedals
from descant.score.edits.scope import Scope, edit_notes, get_early_ticks
from descant.score.piece import FloatArray, IntArray, NoteArray, Piece

#: Positions in a beat: its start, its second eighth note and its end.
_STRAIGHT_PHASES, _SWUNG_PHASES = (0, 1 / 2, 1), (0, 2 / 3, 1)
_MAX_SWUNG_PHASE = 3 / 4
_PHASE_TOLERANCE, _ON_BEAT_TOLERANCE = 0.07, 0.1  # in beats
_MIN_RETIMED_LENGTH_DIVISOR = 8  # of a quarter note
_JITTER_SECONDS, _JITTER_VELOCITY = 0.009, 6  # standard deviations
_STACCATO_SHARE = 0.4  # of the time to the next onset, up to a quarter note
_TENUTO_SHARE = 0.95
_MAX_LEGATO_GAP_QUARTERS = 2  # a longer rest separates phrases
_ACCENT_VELOCITY = 20


def interpolate_ramp(
    piece: Piece, scope: Scope, onset_ticks: IntArray, start_value: float, end_value: float
) -> FloatArray:
    """Return the value at each onset of a linear ramp over each tick range of `scope`."""
    starts, ends = scope.get_tick_ranges(piece)[scope.get_range_indices(piece, onset_ticks)].T
    progress = ((onset_ticks - starts) / (ends - starts)).clip(0, 1)
    return np.asarray(start_value + (end_value - start_value) * progress)


def scale_velocity(
    piece: Piece, scope: Scope, start_factor: float, end_factor: float | None = None
) -> Piece:
    """Multiply velocities by `start_factor`, or by a ramp to `end_factor` over each span."""
    final_factor = start_factor if end_factor is None else end_factor

    def scale_notes(_: int, notes: NoteArray) -> NoteArray:
        factors = interpolate_ramp(piece, scope, notes["start"], start_factor, final_factor)
        notes["velocity"] = np.rint(notes["velocity"] * factors).clip(1, 127)
        return notes

    return edit_notes(piece, scope, scale_notes)


def set_velocity(piece: Piece, scope: Scope, velocity: int, end_velocity: int | None) -> Piece:
    """Set each velocity, or ramp from a part's first onset in each span to its last."""

    def set_notes(_: int, notes: NoteArray) -> NoteArray:
        range_indices = scope.get_range_indices(piece, notes["start"])
        for range_index in np.unique(range_indices):
            onsets = notes["start"][range_indices == range_index]
            edges = onsets[0], max(onsets[-1], onsets[0] + 1)
            ramp = np.interp(onsets, edges, (velocity, end_velocity or velocity))
            notes["velocity"][range_indices == range_index] = np.rint(ramp)
        return notes

    return edit_notes(piece, scope, set_notes)


def set_articulation(piece: Piece, scope: Scope, articulation: str) -> Piece:
    """Apply "staccato", "legato" or "tenuto" to the lengths, or "accent" to the velocities."""

    def articulate_notes(index: int, notes: NoteArray) -> NoteArray:
        if articulation == "accent":
            notes["velocity"] = (notes["velocity"] + _ACCENT_VELOCITY).clip(1, 127)
        if articulation == "accent" or piece.parts[index].is_drum:
            return notes
        starts, ends = notes["start"], notes["end"]
        onsets = piece.parts[index].notes["start"]
        next_indices = np.searchsorted(onsets, starts + get_early_ticks(piece), "right")
        has_next = next_indices < len(onsets)
        next_onsets = np.where(has_next, onsets[next_indices.clip(max=len(onsets) - 1)], ends)
        if articulation == "staccato":
            slots = np.minimum(next_onsets - starts, piece.ticks_per_quarter)
            notes["end"] = np.minimum(ends, starts + np.ceil(_STACCATO_SHARE * slots))
        else:
            share = _TENUTO_SHARE if articulation == "tenuto" else 1
            is_joined = next_onsets - ends <= _MAX_LEGATO_GAP_QUARTERS * piece.ticks_per_quarter
            held_ends = np.maximum(ends, starts + share * (next_onsets - starts))
            notes["end"] = np.where(is_joined, held_ends, ends)
        return notes

    edited = edit_notes(piece, scope, articulate_notes)
    if articulation != "staccato":
        return edited
    return release_pedals(edited, scope.replace_parts(filter(scope.has_whole_part, scope.parts)))


def convert_beats_to_ticks(piece: Piece, beats: FloatArray) -> IntArray:
    beat_ticks = piece.bars.beat_ticks
    return np.asarray(np.rint(np.interp(beats, np.arange(len(beat_ticks)), beat_ticks)), np.int64)


def _retime_notes(
    piece: Piece, scope: Scope, notes: NoteArray, starts: IntArray, ends: IntArray
) -> NoteArray:
    """Set `starts` and `ends`, but keep each onset in the scope and each length above zero."""
    range_indices = scope.get_range_indices(piece, notes["start"])
    earliest = np.minimum(scope.get_tick_ranges(piece)[range_indices, 0], notes["start"])
    latest = scope.get_onset_ranges(piece)[range_indices, 1] - 1
    min_length_ticks = piece.ticks_per_quarter // _MIN_RETIMED_LENGTH_DIVISOR
    min_lengths = np.minimum(notes["end"] - starts, min_length_ticks).clip(1)
    notes["start"] = starts.clip(earliest, latest)
    notes["end"] = np.maximum(ends, notes["start"] + min_lengths)
    return notes


def _edit_timing(piece: Piece, scope: Scope, edit: Callable[[int, NoteArray], NoteArray]) -> Piece:
    """Apply `edit`, which only retimes notes, so that each still starts with the bend it had."""
    new_notes = {}
    for index in scope.parts:
        old_notes = scope.select_notes(piece, index)
        new_notes[index] = edit(index, old_notes.copy())
        piece = advance_bends(piece, piece.parts[index], old_notes, new_notes[index]["start"])
    return edit_notes(piece, scope, lambda index, _: new_notes[index])


def count_swung_onsets(beats: FloatArray) -> int:
    """Count the onsets on a swung second eighth, less those on a straight one."""
    swung_count, straight_count = (
        np.sum(np.abs(beats % 1 - phases[1]) < _PHASE_TOLERANCE)
        for phases in (_SWUNG_PHASES, _STRAIGHT_PHASES)
    )
    return int(swung_count - straight_count)


def is_swung(piece: Piece, notes: NoteArray) -> bool:
    return count_swung_onsets(compute_beat_positions(piece, notes["start"])) > 0


def _is_compound_at(piece: Piece, ticks: IntArray) -> np.ndarray:
    is_compound = np.array([meter.is_compound for meter in piece.bars.meters])
    return np.asarray(is_compound[piece.bars.get_index_at(ticks)])


def apply_swing(piece: Piece, scope: Scope, should_swing: bool, amount: float = 1) -> Piece:
    """Move each beat's second eighth to its last third or, if not `should_swing`, back.

    `amount` scales the delay, up to a dotted eighth.
    """
    meters = [piece.bars.meters[bar] for bar in scope.bars]
    if all(meter.is_compound for meter in meters):
        raise DescantError(f"The beats of {meters[0]} are in threes, so swing does not apply.")
    old_phases = _STRAIGHT_PHASES if should_swing else _SWUNG_PHASES
    new_phases = (
        (0, min(1 / 2 + amount / 6, _MAX_SWUNG_PHASE), 1) if should_swing else _STRAIGHT_PHASES
    )

    def warp_ticks(ticks: IntArray) -> IntArray:
        beats, phases = np.divmod(compute_beat_positions(piece, ticks), 1)
        warped = convert_beats_to_ticks(piece, beats + np.interp(phases, old_phases, new_phases))
        is_fixed = (ticks > piece.bars.line_ticks[-1]) | _is_compound_at(piece, ticks)
        return np.where(is_fixed, ticks, warped)

    def warp_notes(_: int, notes: NoteArray) -> NoteArray:
        beats = compute_beat_positions(piece, notes["start"])
        is_on_beats = (abs(beats - beats.round()) < _ON_BEAT_TOLERANCE).all()
        if is_on_beats or is_swung(piece, notes) == should_swing:
            return notes
        starts, ends = warp_ticks(notes["start"]), warp_ticks(notes["end"])
        return _retime_notes(piece, scope, notes, starts, ends)

    return _edit_timing(piece, scope, warp_notes)


def quantize_onsets(piece: Piece, scope: Scope) -> Piece:
    """Snap onsets to sixteenths or, under swing or a compound meter, to sixths of a beat."""

    def snap_notes(_: int, notes: NoteArray) -> NoteArray:
        beats = compute_beat_positions(piece, notes["start"])
        is_triple = _is_compound_at(piece, notes["start"]) | is_swung(piece, notes)
        divisions = np.where(is_triple, 6, 4)
        starts = convert_beats_to_ticks(piece, np.rint(beats * divisions) / divisions)
        # An onset that would snap out of the scope stays where it is.
        starts = np.where(scope.contains_onsets(piece, starts), starts, notes["start"])
        return _retime_notes(piece, scope, notes, starts, notes["end"] + starts - notes["start"])

    return _edit_timing(piece, scope, snap_notes)


def humanize_notes(piece: Piece, scope: Scope, rng: Generator) -> Piece:
    """Add Gaussian noise to onsets and velocities."""

    def jitter_notes(_: int, notes: NoteArray) -> NoteArray:
        seconds = piece.convert_to_seconds(notes["start"])
        starts = piece.convert_to_ticks(seconds + rng.normal(0, _JITTER_SECONDS, len(notes)))
        max_shift_ticks = max(get_early_ticks(piece), 1)
        starts = starts.clip(notes["start"] - max_shift_ticks, notes["start"] + max_shift_ticks)
        velocities = notes["velocity"] + rng.normal(0, _JITTER_VELOCITY, len(notes))
        notes["velocity"] = velocities.round().clip(1, 127)
        return _retime_notes(piece, scope, notes, starts, notes["end"])

    return _edit_timing(piece, scope, jitter_notes)
