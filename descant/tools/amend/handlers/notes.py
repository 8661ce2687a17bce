"""Operations that write, move, copy or delete notes."""

from dataclasses import replace
from math import ceil

import numpy as np

from descant.errors import DescantError
from descant.score.edits import operations, parts, pitch
from descant.score.edits.harmony import shift_diatonically
from descant.score.edits.scope import Scope, edit_notes, get_early_ticks, get_onset_bars
from descant.score.instruments import build_part_instrument, format_part_names, resolve_instruments
from descant.score.keys import get_key_at_tick
from descant.score.notation.abc import parse_fragment
from descant.score.notation.fragment import DEFAULT_VELOCITY
from descant.score.notation.note_names import format_pitch, parse_pitch
from descant.score.piece import NoteArray, Piece, build_notes
from descant.tools.amend.edit_state import (
    EditState,
    check_postcondition,
    count_missing_notes,
    list_onsets,
)
from descant.tools.amend.lengths import resolve_spans
from descant.tools.amend.scope_resolution import (
    convert_position,
    find_instant,
    format_position,
    format_scope,
    get_beat_ticks,
    parse_bars,
)
from descant.utils.text import format_count

_DOUBLING_VELOCITY_RATIO = 0.85
_INTERVAL_NAMES = {
    1: "in unison", 2: "a second", 3: "a third", 4: "a fourth", 5: "a fifth", 6: "a sixth",
    7: "a seventh", 8: "an octave", 10: "a tenth", 15: "two octaves",
}  # fmt: skip


def resolve_one_part(state: EditState, operation: operations.BaseOperation) -> Scope:
    """Resolve a scope of one part, by default the melody. Of several, take the first that plays."""
    scope = state.resolve_scope(operation, "melody")
    if len(operation.parts) > 1 and len(scope.parts) > 1:
        raise DescantError(
            f"{operation.op} applies to one part, not to {format_scope(state.piece, scope)}."
        )
    return scope.replace_parts((scope.list_sounding_parts(state.piece) or scope.parts)[:1])


def resolve_instants(state: EditState, operation: operations.BaseOperation) -> list[int]:
    """Resolve the ticks at which `operation` acts: an instant, or the start of each range."""
    piece = state.piece
    if operation.time and (seconds := find_instant(operation.time)) is not None:
        if seconds >= piece.seconds:
            raise DescantError(
                f"The time {operation.time} is past the end; the piece lasts {piece.seconds:.1f} "
                "seconds."
            )
        return [int(piece.convert_to_ticks(seconds))]
    return list(state.resolve_scope(operation).get_tick_ranges(piece)[:, 0].tolist())


def _resolve_one_note(state: EditState, operation: operations.BaseOperation) -> Scope:
    """Resolve a scope of one note. Of a chord, it is the highest."""
    piece, scope = state.piece, state.require_notes(resolve_one_part(state, operation))
    notes = scope.select_notes(piece, scope.parts[0])
    if np.diff(notes["start"]).max(initial=0) > get_early_ticks(piece):
        raise DescantError(
            f"{operation.op} applies to one note, but {format_scope(piece, scope)} has "
            f"{len(notes)}; choose one with note, like 1, 'last' or 'E4', or with beats."
        )
    note = notes[notes["pitch"].argmax()]
    return replace(
        scope, note_ids=frozenset({(scope.parts[0], int(note["start"]), int(note["pitch"]))})
    )


def _format_note(piece: Piece, note: np.void) -> str:
    return format_pitch(int(note["pitch"]), get_key_at_tick(piece, note["start"]))


def _get_nearby_value(piece: Piece, part_index: int, tick: int, field: str) -> int:
    notes = piece.parts[part_index].notes
    return int(notes[field][np.abs(notes["start"] - tick).argmin()])


def set_notes(operation: operations.SetNotes, state: EditState) -> str:
    piece, scope = state.piece, resolve_one_part(state, operation)
    part_index = scope.parts[0]
    ranges = scope.get_tick_ranges(piece).tolist()
    if operation.section and scope.has_whole_bars and not operation.time:
        ranges = piece.bars.line_ticks[resolve_spans(piece, operation)].tolist()
    if isinstance(operation.notes, str):
        arrays = [_place_fragment(piece, part_index, operation.notes, *edges) for edges in ranges]
    else:
        has_bars = any(item.bar is not None for item in operation.notes)
        starts = [start for start, _ in (ranges[:1] if has_bars else ranges)]
        arrays = [_place_note_values(piece, part_index, operation.notes, tick) for tick in starts]
    notes = np.concatenate(arrays)
    if len(notes) and not (
        operation.bars or operation.section or operation.time or operation.beats
    ):
        first_bar, last_bar = piece.bars.get_index_at([notes["start"].min(), notes["start"].max()])
        scope = replace(scope, spans=((int(first_bar), int(last_bar) + 1),))
    scope = _include_pickups(piece, scope, notes)
    if not (is_inside := scope.contains_onsets(piece, notes["start"])).all():
        raise DescantError(
            f"Only {is_inside.sum()} of the {len(notes)} notes fit in "
            f"{format_scope(piece, scope, False)}; name more bars, or give shorter notes."
        )
    _copy_velocities(piece, part_index, notes)
    piece = _end_ringing_notes(piece, part_index, notes)
    change = state.commit(parts.replace_notes(piece, scope, {part_index: notes}), scope)
    missing_count = count_missing_notes(piece, notes, change.get_part_notes(part_index))
    check_postcondition(
        not missing_count, f"{missing_count} of the notes cannot sound in that part"
    )
    return f"wrote {format_count(len(list_onsets(notes)), 'note')} for {change.format_scope()}"


def _place_fragment(
    piece: Piece, part_index: int, text: str, start_tick: int, end_tick: int
) -> NoteArray:
    """Parse `text` into notes from `start_tick`. A pickup leads into a bar line."""
    bar = int(piece.bars.get_index_at(start_tick))
    center_pitch = int(np.median(piece.parts[part_index].notes["pitch"]))
    key, meter = get_key_at_tick(piece, start_tick), piece.bars.meters[bar]
    fragment = parse_fragment(text, key, meter, center_pitch)
    if pickup_ticks := round(fragment.pickup * piece.ticks_per_quarter):
        later_start = int(piece.bars.line_ticks[bar + 1]) - pickup_ticks
        fits_scope = later_start + fragment.length * piece.ticks_per_quarter <= end_tick
        if fits_scope or start_tick < pickup_ticks:
            start_tick = max(start_tick, later_start)
        elif start_tick == piece.bars.line_ticks[bar]:
            start_tick -= pickup_ticks
    return fragment.build_notes(piece.ticks_per_quarter, start_tick, velocity=0)


def _include_pickups(piece: Piece, scope: Scope, notes: NoteArray) -> Scope:
    """Extend each range of `scope` back over the notes, less than a bar, that lead into it."""
    windows = []
    outside_onsets = notes["start"][~scope.contains_onsets(piece, notes["start"])]
    for start, end in scope.get_tick_ranges(piece).tolist():
        earliest = piece.bars.line_ticks[max(int(piece.bars.get_index_at(start)) - 1, 0)]
        windows.append((int(outside_onsets[outside_onsets > earliest].min(initial=start)), end))
    if windows == list(map(tuple, scope.get_tick_ranges(piece).tolist())):
        return scope
    bars = {*scope.bars, *piece.bars.get_index_at([start for start, _ in windows]).tolist()}
    return replace(scope, spans=Scope.from_bars(bars, ()).spans, windows=tuple(windows))


def _place_note_values(
    piece: Piece, part_index: int, values: tuple[operations.NoteValue, ...], tick: int
) -> NoteArray:
    rows = []
    previous_pitch = _get_nearby_value(piece, part_index, tick, "pitch")
    for value in values:
        bar = int(piece.bars.get_index_at(tick))
        if value.bar is not None:
            bar = parse_bars(piece, str(value.bar))[0]
        if value.bar is not None or value.beat is not None:
            tick = convert_position(piece, bar, value.beat or 1)
        end_tick = tick + ceil(value.duration * get_beat_ticks(piece, bar))
        if value.pitch not in ("r", "z", "rest"):
            previous_pitch = parse_pitch(value.pitch, previous_pitch)
            rows.append((tick, end_tick, previous_pitch, value.velocity or 0))
        tick = end_tick
    return build_notes(*np.array(rows, np.int64).reshape(-1, 4).T)


def _copy_velocities(piece: Piece, part_index: int, notes: NoteArray) -> None:
    """Give, in place, each of `notes` that has no velocity that of the part's nearest note."""
    for index in np.flatnonzero(notes["velocity"] == 0):
        velocity = _get_nearby_value(piece, part_index, notes["start"][index], "velocity")
        notes["velocity"][index] = velocity or DEFAULT_VELOCITY


def _end_ringing_notes(piece: Piece, part_index: int, new_notes: NoteArray) -> Piece:
    """End each note of the part where one of `new_notes` strikes its pitch again."""
    notes = piece.parts[part_index].notes.copy()
    for start, new_pitch in list_onsets(new_notes):
        is_ringing = (
            (notes["pitch"] == new_pitch) & (notes["start"] < start) & (notes["end"] > start)
        )
        notes["end"][is_ringing] = start
    new_parts = list(piece.parts)
    new_parts[part_index] = replace(new_parts[part_index], notes=notes)
    return replace(piece, parts=new_parts)


def _insert_note(state: EditState, part_index: int, note: NoteArray, old_note: NoteArray) -> None:
    """Add `note` to a part, replacing `old_note` and any note with the same start and pitch."""
    onsets = list_onsets(np.append(note, old_note))
    bars = get_onset_bars(state.piece, [tick for tick, _ in onsets]).tolist()
    note_ids = frozenset((part_index, *onset) for onset in onsets)
    scope = replace(Scope.from_bars(bars, [part_index]), note_ids=note_ids)
    piece = _end_ringing_notes(state.piece, part_index, note)
    change = state.commit(edit_notes(piece, scope, lambda *_: note), scope)
    is_present = not count_missing_notes(piece, note, change.get_part_notes(part_index))
    check_postcondition(is_present, "that part cannot sound there, as its channel plays another")


def set_pitch(operation: operations.SetPitch, state: EditState) -> str:
    piece, scope = state.piece, _resolve_one_note(state, operation)
    old_note = scope.select_notes(piece, scope.parts[0])[:1]
    new_note = old_note.copy()
    new_note["pitch"] = parse_pitch(operation.pitch, int(old_note["pitch"][0]))
    _insert_note(state, scope.parts[0], new_note, old_note)
    return (
        f"changed the {format_part_names(piece)[scope.parts[0]]}'s "
        f"{_format_note(piece, old_note[0])} at {format_position(piece, old_note['start'][0])} "
        f"to {_format_note(piece, new_note[0])}"
    )


def add_note(operation: operations.AddNote, state: EditState) -> str:
    piece, ticks = state.piece, resolve_instants(state, operation)
    if len(ticks) > 1 or not (operation.bars or operation.section or operation.time):
        raise DescantError(
            "add_note needs one position: bars and beats, like 5 and 2.5, or a time."
        )
    part_index = resolve_one_part(state, operation.model_copy(update={"time": None})).parts[0]
    value = operations.NoteValue(
        pitch=operation.pitch, duration=operation.duration, velocity=operation.velocity
    )
    note = _place_note_values(piece, part_index, (value,), ticks[0])
    if not len(note):
        raise DescantError(f"add_note needs a pitch like F#4, not {operation.pitch!r}.")
    _copy_velocities(piece, part_index, note)
    _insert_note(state, part_index, note, note)
    return (
        f"added {_format_note(piece, note[0])} to the {format_part_names(piece)[part_index]} at "
        f"{format_position(piece, ticks[0])}"
    )


def move_note(operation: operations.MoveNote, state: EditState) -> str:
    piece, scope = state.piece, _resolve_one_note(state, operation)
    old_note = scope.select_notes(piece, scope.parts[0])[:1]
    start, end, old_pitch = old_note[["start", "end", "pitch"]].tolist()[0]
    old_bar = bar = int(get_onset_bars(piece, start))
    new_start = start
    if operation.to_bar is not None:
        bar = parse_bars(piece, str(operation.to_bar))[0]
    if operation.to_bar is not None or operation.to_beat is not None:
        offset_ticks = max(start - piece.bars.line_ticks[old_bar], 0)
        old_beat = 1 + offset_ticks / get_beat_ticks(piece, old_bar)
        new_start = convert_position(piece, bar, operation.to_beat or old_beat)
    length = (
        ceil(operation.duration * get_beat_ticks(piece, bar)) if operation.duration else end - start
    )
    new_note = old_note.copy()
    new_note["start"], new_note["end"] = new_start, new_start + length
    if operation.pitch:
        new_note["pitch"] = parse_pitch(operation.pitch, old_pitch)
    _insert_note(state, scope.parts[0], new_note, old_note)
    return (
        f"moved the {format_part_names(piece)[scope.parts[0]]}'s "
        f"{_format_note(piece, old_note[0])} at {format_position(piece, start)} to "
        f"{_format_note(piece, new_note[0])} at {format_position(piece, new_start)}"
    )


def reverse_notes(operation: operations.ReverseNotes, state: EditState) -> str:
    scope = state.require_notes(state.resolve_scope(operation, "melody"))
    reversed_piece = pitch.edit_pitches(state.piece, scope, lambda _, notes: notes["pitch"][::-1])
    change = state.commit(reversed_piece, scope)
    has_same_pitches = set(change.old_notes["pitch"]) == set(change.new_notes["pitch"])
    check_postcondition(has_same_pitches, "the reversed notes collide with others of the part")
    return f"reversed the order of the pitches of {change.format_scope()}"


def silence_notes(operation: operations.Silence, state: EditState) -> str:
    piece = state.piece
    scope = state.require_notes(state.resolve_scope(operation))
    is_rest = bool(scope.windows) or scope.has_every_part(piece)
    edited = parts.silence_scope(piece, scope) if is_rest else parts.remove_notes(piece, scope)
    change = state.commit(edited, scope)
    check_postcondition(not len(change.new_notes), f"{len(change.new_notes)} notes remain")
    if len(scope.windows) == 1 and not scope.note_ids:
        start_tick, end_tick = scope.windows[0]
        start_bar = int(piece.bars.get_index_at(start_tick))
        beat_count = round((end_tick - start_tick) / get_beat_ticks(piece, start_bar), 2)
        subject = format_scope(piece, replace(scope, spans=((0, len(piece.bars)),), windows=()))
        return (
            f"silenced {'every part' if scope.has_every_part(piece) else subject} for "
            f"{format_count(beat_count, 'beat')} from {format_position(piece, start_tick)}"
        )
    return f"{'silenced' if scope.has_every_part(piece) else 'removed'} {change.format_scope()}"


def double_line(operation: operations.Double, state: EditState) -> str:
    piece, scope = state.piece, state.require_notes(resolve_one_part(state, operation))
    part = piece.parts[scope.parts[0]]
    if part.is_drum or not operation.interval:
        raise DescantError("double needs a pitched part and an interval such as 3, 8 or -8.")
    instrument = build_part_instrument(part)
    if operation.instruments:
        instrument = resolve_instruments(operation.instruments[0])[0]
    if instrument.kind == "drums":
        raise DescantError(f"double needs a pitched instrument, not {operation.instruments[0]!r}.")
    mask = scope.get_note_mask(piece, scope.parts[0])
    notes = part.notes[mask]
    if instrument.max_polyphony == 1 or abs(operation.interval) % 7 != 1:
        notes = parts.reduce_to_line(piece, notes)
    step_count = operation.interval - 1 if operation.interval > 0 else operation.interval + 1
    notes["pitch"] = shift_diatonically(piece, notes, step_count)
    if notes["pitch"].min() < 0 or notes["pitch"].max() > 127:
        raise DescantError(f"An interval of {operation.interval} takes notes out of MIDI's range.")
    notes["velocity"] = np.ceil(notes["velocity"] * _DOUBLING_VELOCITY_RATIO)
    controllers = parts.select_transferable_events(piece, part, instrument)
    doubled = parts.add_part(
        piece, instrument.name, instrument.programs[0], "counter", notes, controllers
    )
    change = state.commit(doubled, scope)
    actual = [onset for added in change.added_parts for onset in list_onsets(added.notes)]
    check_postcondition(sorted(actual) == list_onsets(notes), "the new part lacks some notes")
    size = abs(operation.interval)
    interval = _INTERVAL_NAMES.get(size, f"a {size}th")
    if size > 1:
        interval += " above" if operation.interval > 0 else " below"
    return f"doubled {change.format_scope()} {interval} on the {instrument.name}"


def limit_range(operation: operations.LimitRange, state: EditState) -> str:
    piece, scope = state.piece, state.resolve_scope(operation, "melody")
    scope = state.require_notes(
        scope.replace_parts(
            part_index for part_index in scope.parts if not piece.parts[part_index].is_drum
        )
    )
    low = parse_pitch(operation.low) if operation.low else 0
    high = parse_pitch(operation.high) if operation.high else 127
    if low > high:
        raise DescantError(f"low ({operation.low}) must not be above high ({operation.high}).")
    change = state.commit(pitch.fold_into_limits(piece, scope, low, high), scope)
    pitches = change.new_notes["pitch"]
    check_postcondition(((low <= pitches) & (pitches <= high)).all(), "notes lie outside the range")
    key = get_key_at_tick(piece, int(scope.get_tick_ranges(piece)[0, 0]))
    lowest, highest = (
        format_pitch(int(pitch), key)
        for pitch in (pitches.min(initial=high), pitches.max(initial=low))
    )
    return f"brought {change.format_scope()} within {lowest} to {highest}"
