"""The `add_hit` operation: an accent of the band, of one drum or of a new instrument."""

from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score.drum_names import find_kit_piece
from descant.score.edits import hits, operations, parts
from descant.score.edits.drums import add_drum_hits
from descant.score.edits.harmony import find_chords_at
from descant.score.edits.scope import Scope, get_early_ticks, get_onset_bars
from descant.score.instruments import Instrument, resolve_instruments
from descant.score.keys import get_key_at_tick
from descant.score.piece import Piece
from descant.tools.amend.edit_state import EditState, check_postcondition
from descant.tools.amend.handlers.notes import resolve_instants
from descant.tools.amend.scope_resolution import find_instant, format_position, format_seconds
from descant.utils.text import format_list

_ADDED_VELOCITY = 105
_RING_QUARTERS = 2  # of a new instrument's hit
_NEARBY_BARS = 4
_MAX_LISTED_HITS = 4
_MAX_HIT_COUNT = 1000


def add_hit(operation: operations.AddHit, state: EditState) -> str:
    piece, ticks = state.piece, _resolve_ticks(operation, state)
    names = (*operation.parts, *operation.instruments)
    drums = [drum for name in names if (drum := find_kit_piece(name))]
    instruments = [
        instrument
        for name in operation.instruments
        if not find_kit_piece(name)
        for instrument in resolve_instruments(name)
    ]
    part_names = tuple(name for name in operation.parts if not find_kit_piece(name))
    selection = operations.AddHit(parts=part_names, keep=operation.keep)
    band_scope = state.resolve_scope(selection)
    edited = piece
    for tick in ticks:
        seconds = float(piece.convert_to_seconds(tick))
        gap_ticks = tick - int(piece.convert_to_ticks(max(seconds - (operation.gap or 0), 0)))
        if gap_ticks:
            gap_bars = piece.bars.get_index_at([tick - gap_ticks, tick - 1]).tolist()
            span, window = (gap_bars[0], gap_bars[1] + 1), (tick - gap_ticks, tick)
            edited = parts.silence_scope(
                edited, replace(band_scope, spans=(span,), windows=(window,))
            )
        if part_names or not names:
            edited = hits.add_hit(edited, tick, _choose_players(piece, band_scope, tick), gap_ticks)
    for drum in drums:
        edited = add_drum_hits(edited, ticks, "crash" if drum == "cymbals" else drum)
    for instrument in instruments:
        edited = _add_instrument_hits(edited, ticks, instrument)
    scope = Scope.from_bars(get_onset_bars(piece, ticks).tolist(), ())
    after = state.commit(edited, scope).after
    notes = np.concatenate([part.notes for part in after.parts])
    accent_ticks = notes["start"][notes["velocity"] >= _ADDED_VELOCITY]
    check_postcondition(np.isin(ticks, accent_ticks).all(), "no part can sound at that time")
    times = [format_seconds(seconds) for seconds in after.convert_to_seconds(ticks).tolist()]
    if len(times) > _MAX_LISTED_HITS:
        times[_MAX_LISTED_HITS - 1 :] = [f"{len(times) - _MAX_LISTED_HITS + 1} more times"]
    location = format_list(times) + (
        f" ({format_position(after, ticks[0])})" if len(ticks) == 1 else ""
    )
    players = [*part_names, *drums, *(instrument.name for instrument in instruments)]
    summary = f"added a hit{f' on the {format_list(players)}' if players else ''} at {location}"
    return f"{summary}, after {operation.gap:g} seconds of silence" if operation.gap else summary


def _resolve_ticks(operation: operations.AddHit, state: EditState) -> list[int]:
    piece = state.piece
    position = operation.model_copy(update={"parts": ()})
    has_position = operation.time or operation.bars or operation.section or operation.beats
    if not has_position and not operation.every:
        raise DescantError("add_hit needs a time like '0:31', bars and beats, a section, or every.")
    if operation.every and operation.gap and operation.gap >= operation.every:
        raise DescantError(
            f"gap ({operation.gap:g}) must be less than every ({operation.every:g})."
        )
    ticks = resolve_instants(state, position)
    if operation.every:
        ranges = np.array([[ticks[0], piece.end_tick]])
        if find_instant(operation.time or "") is None:
            ranges = state.resolve_scope(position).get_tick_ranges(piece).clip(max=piece.end_tick)
        delay = 0 if has_position else operation.every
        times = [
            np.arange(start + delay, end, operation.every)
            for start, end in piece.convert_to_seconds(ranges)
        ]
        ticks = [
            tick
            for tick in piece.convert_to_ticks(np.concatenate(times)).tolist()
            if tick < piece.end_tick
        ]
    if not 0 < len(ticks) <= _MAX_HIT_COUNT:
        raise DescantError(
            f"That gives {len(ticks):,} hits in a piece of {piece.seconds:.0f} seconds; expected 1 "
            f"to {_MAX_HIT_COUNT:,}."
        )
    return ticks


def _choose_players(piece: Piece, scope: Scope, tick: int) -> list[int]:
    """Choose the parts that strike a hit: those named, or else those that play around `tick`."""
    if not scope.has_every_part(piece):
        return list(scope.parts)
    bar = int(piece.bars.get_index_at(tick))
    nearby = replace(
        scope, spans=((max(bar - _NEARBY_BARS, 0), min(bar + _NEARBY_BARS + 1, len(piece.bars))),)
    )
    drum_indices = [index for index, part in enumerate(piece.parts) if part.is_drum]
    return sorted({*nearby.list_sounding_parts(piece), *drum_indices[:1]}) or list(scope.parts)


def _add_instrument_hits(piece: Piece, ticks: list[int], instrument: Instrument) -> Piece:
    """Add a part that strikes the chord's root, or the chord, at each of `ticks`."""
    if instrument.kind == "drums":
        return add_drum_hits(add_drum_hits(piece, ticks, "kick"), ticks, "crash")
    center_pitch = (instrument.min_pitch + instrument.max_pitch) // 2
    chords = find_chords_at(piece, np.array(ticks) + get_early_ticks(piece))
    chunks = []
    for tick, next_tick, chord in zip(ticks, [*ticks[1:], piece.end_tick], chords, strict=True):
        chord = chord or get_key_at_tick(piece, tick).build_triad(0)
        pitch_classes = np.array(chord.pitch_classes[: instrument.max_polyphony])
        pitches = center_pitch + (pitch_classes - center_pitch + 6) % 12 - 6
        end_tick = max(min(tick + _RING_QUARTERS * piece.ticks_per_quarter, next_tick), tick + 1)
        chunks.append(hits.build_chord_notes(pitches, tick, end_tick, _ADDED_VELOCITY))
    notes = np.concatenate(chunks)
    return parts.add_part(piece, instrument.name, instrument.programs[0], "counter", notes, [])
