"""Operations on velocity, articulation, energy, the mix, bends and lyrics."""

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.analysis.energy import convert_energy_to_velocity
from descant.score.edits import controllers, density, operations, performance
from descant.score.edits.channel_state import (
    BEND_CENTER,
    CONTROLLER_DEFAULTS,
    select_channel_events,
)
from descant.score.edits.parts import move_to_free_channel
from descant.score.edits.scope import Scope, edit_notes
from descant.score.lyrics.setting import set_lyrics as set_lyrics_to_notes
from descant.score.lyrics.syllables import parse_lyrics
from descant.score.piece import IntArray, NoteArray, Piece
from descant.tools.amend.edit_state import EditState, PieceChange, check_postcondition
from descant.tools.amend.handlers.composing import add_density, select_backing
from descant.tools.amend.handlers.notes import resolve_one_part
from descant.tools.amend.lengths import resolve_spans
from descant.tools.amend.scope_resolution import format_scope
from descant.utils.text import format_count, format_list

_SCALING_PASS_COUNT = 3  # Each pass makes up for the velocities that the last clipped at 127.
#: Below each of these energies, the backing is thinned once more; above the last, it is denser.
_THINNING_ENERGIES, _DENSE_ENERGY = (0.35, 0.15), 0.75
_VELOCITY_TOLERANCE = 12  # of a mean, as velocities clip at 127
_PAN_CENTER = 64


def set_velocity(operation: operations.SetVelocity, state: EditState) -> str:
    scope = state.require_notes(state.resolve_scope(operation))
    edited = performance.set_velocity(
        state.piece, scope, operation.velocity, operation.end_velocity
    )
    change = state.commit(edited, scope)
    velocities = change.new_notes["velocity"]
    low, high = sorted((operation.velocity, operation.end_velocity or operation.velocity))
    check_postcondition(
        ((low <= velocities) & (velocities <= high)).all(), "some notes kept theirs"
    )
    if operation.end_velocity:
        return (
            f"took the velocity of {change.format_scope()} from {velocities[0]} to {velocities[-1]}"
        )
    return f"set the velocity of {change.format_scope()} to {velocities[0]}"


def set_articulation(operation: operations.SetArticulation, state: EditState) -> str:
    scope, articulation = (
        state.require_notes(state.resolve_scope(operation)),
        operation.articulation,
    )
    change = state.commit(performance.set_articulation(state.piece, scope, articulation), scope)
    old_length, new_length = (
        np.sum(notes["end"] - notes["start"]) for notes in (change.old_notes, change.new_notes)
    )
    if articulation == "accent":
        is_louder = change.new_notes["velocity"].sum() >= change.old_notes["velocity"].sum()
        check_postcondition(is_louder, "the notes are softer")
        return f"accented {change.format_scope()}"
    check_postcondition(articulation != "staccato" or new_length <= old_length, "notes grew longer")
    ratio = new_length / max(old_length, 1)
    return f"made {change.format_scope()} {articulation}, with notes {ratio:.0%} as long"


def set_energy(operation: operations.SetEnergy, state: EditState) -> str:
    scope = state.require_notes(state.resolve_bars(operation))
    start_energy = operation.energy
    end_energy = start_energy if operation.end_energy is None else operation.end_energy
    energies = np.concatenate(
        [np.linspace(start_energy, end_energy, end - start) for start, end in scope.spans]
    )
    bars, edited = np.array(scope.bars), state.piece

    def select_bars(mask: np.ndarray) -> Scope:
        spans = Scope.from_bars(bars[mask].tolist(), ()).spans
        return Scope(spans, scope.parts, scope.lines)

    for threshold in _THINNING_ENERGIES:
        if (energies < threshold).any():
            edited = density.thin_notes(
                edited, select_backing(edited, select_bars(energies < threshold))
            )
    if (energies > _DENSE_ENERGY).any():
        edited = add_density(state, edited, select_bars(energies > _DENSE_ENERGY), 1)
    for _ in range(_SCALING_PASS_COUNT):
        edited = _set_mean_velocity(edited, scope, start_energy, end_energy)
    change = state.commit(edited, scope)
    velocity = change.new_notes["velocity"].mean()
    low, high = sorted(map(convert_energy_to_velocity, (start_energy, end_energy)))
    is_reached = low - _VELOCITY_TOLERANCE <= velocity <= high + _VELOCITY_TOLERANCE
    check_postcondition(is_reached, f"the mean velocity is {velocity:.0f}")
    level = (
        f"{start_energy:g}" if start_energy == end_energy else f"{start_energy:g} to {end_energy:g}"
    )
    return (
        f"gave {change.format_scope()} an energy of {level} (mean velocity "
        f"{change.old_notes['velocity'].mean():.0f} to {velocity:.0f}, "
        f"{len(change.old_notes):,} to {len(change.new_notes):,} notes)"
    )


def _set_mean_velocity(piece: Piece, scope: Scope, start_energy: float, end_energy: float) -> Piece:
    """Shift each bar's velocities to the mean of its energy, keeping accents and the balance."""
    notes = np.concatenate([scope.select_notes(piece, index) for index in scope.parts])
    bars = piece.bars.get_index_at(notes["start"])
    counts = np.bincount(bars, minlength=len(piece.bars))
    bar_means = np.bincount(bars, notes["velocity"], len(piece.bars)) / counts.clip(1)
    levels = convert_energy_to_velocity(start_energy), convert_energy_to_velocity(end_energy)

    def scale_notes(_: int, part_notes: NoteArray) -> NoteArray:
        targets = performance.interpolate_ramp(piece, scope, part_notes["start"], *levels)
        factors = targets / bar_means[piece.bars.get_index_at(part_notes["start"])]
        part_notes["velocity"] = np.rint(part_notes["velocity"] * factors).clip(1, 127)
        return part_notes

    return edit_notes(piece, scope, scale_notes)


def _find_channel_mates(piece: Piece, scope: Scope) -> Scope:
    """Return `scope` for the other parts on the channels of its parts."""
    channels = {(part.port, part.channel) for part in controllers.list_channel_parts(piece, scope)}
    return scope.replace_parts(
        index
        for index, part in enumerate(piece.parts)
        if index not in scope.parts and (part.port, part.channel) in channels
    )


def _resolve_channels(operation: operations.BaseOperation, state: EditState) -> Scope:
    """Resolve a scope of whole parts. One that shares a channel gets its own, or a notice."""
    piece, scope = state.piece, state.resolve_scope(operation)
    if scope.lines or scope.note_ids:
        raise DescantError(
            f"{operation.op} applies to a part's whole MIDI channel, not to "
            f"{format_scope(piece, scope)}; use set_velocity or silence for that."
        )
    for index in scope.parts:
        others = _find_channel_mates(piece, scope.replace_parts([index]))
        part = piece.parts[index]
        tracks = {piece.parts[other].track for other in others.parts}
        if (
            set(others.parts) - set(scope.parts)
            and part.track not in tracks
            and not part.other_channels
        ):
            piece = state.piece = move_to_free_channel(piece, index)
    sharing = _find_channel_mates(piece, scope)
    if indices := sharing.list_sounding_parts(piece):
        sharing_text = format_scope(piece, sharing.replace_parts(indices))
        state.notices.append(f"That also applies to {sharing_text}, on the same MIDI channel.")
    return scope


def _read_controller(change: PieceChange, controller: int) -> IntArray:
    """Return the value of `controller` at each new note of the scope."""
    default = CONTROLLER_DEFAULTS[controller]
    values = [
        change.after.get_control_values(
            part, controller, change.select_new_notes(index)["start"], default
        )
        for index in change.scope.parts
        if (part := change.find_part(index))
    ]
    return np.concatenate(values)


def set_mix(operation: operations.SetMix, state: EditState) -> str:
    scope = _resolve_channels(operation, state)
    edited = state.piece
    values, phrases = {}, []
    if operation.volume is not None:
        values[midi_events.VOLUME] = round(127 * operation.volume)
        phrases.append(f"volume {operation.volume:.0%}")
    if operation.pan is not None:
        values[midi_events.PAN] = min(round(_PAN_CENTER * (1 + operation.pan)), 127)
        side = "left" if operation.pan < 0 else "right"
        phrases.append(f"pan {abs(operation.pan):.0%} {side}" if operation.pan else "center pan")
    if operation.reverb is not None:
        values[midi_events.REVERB] = round(127 * operation.reverb)
        phrases.append(f"reverb {operation.reverb:.0%}")
    for controller, value in values.items():
        edited = controllers.set_controller(edited, scope, controller, value)
    change = state.commit(edited, scope)
    for controller, value in values.items():
        is_set = (_read_controller(change, controller) == value).all()
        check_postcondition(is_set, f"controller {controller} is not {value} at every note")
    return f"gave {change.format_scope()} {format_list(phrases)}"


def set_mute(operation: operations.Mute, state: EditState) -> str:
    scope, is_muted = _resolve_channels(operation, state), operation.op == "mute"
    edit = controllers.mute_parts if is_muted else controllers.unmute_parts
    change = state.commit(edit(state.piece, scope), scope)
    is_silent = _read_controller(change, midi_events.VOLUME) == 0
    check_postcondition((is_silent == is_muted).all(), "some notes kept their volume")
    return f"{operation.op}d {change.format_scope()}"


def remove_bends(operation: operations.RemoveBends, state: EditState) -> str:
    scope = _resolve_channels(operation, state)
    change = state.commit(controllers.remove_bends(state.piece, scope), scope)
    old_count, new_count = (_count_bends(change, piece) for piece in (change.before, change.after))
    check_postcondition(not new_count, f"{new_count} bends remain")
    return f"removed {format_count(old_count, 'pitch bend')} from {change.format_scope()}"


def _count_bends(change: PieceChange, piece: Piece) -> int:
    ticks = np.array(
        [
            event.tick
            for part in controllers.list_channel_parts(change.before, change.scope)
            for event in select_channel_events(piece, part)
            if controllers.is_bend(event) and event.data[1:] != BEND_CENTER
        ]
    )
    scope, before = change.scope, change.before
    return int(np.sum(scope.contains_ticks(before, ticks) & scope.contains_onsets(before, ticks)))


def set_lyrics(operation: operations.SetLyrics, state: EditState) -> str:
    piece, scope = state.piece, state.require_notes(resolve_one_part(state, operation))
    lines = parse_lyrics(operation.lyrics)
    ranges = scope.get_onset_ranges(piece)
    if operation.section and scope.has_whole_bars and not operation.time:
        spans = resolve_spans(piece, operation)
        ranges = np.concatenate([Scope((span,), ()).get_onset_ranges(piece) for span in spans])
    onsets = scope.select_notes(piece, scope.parts[0])["start"]
    sung_ranges = [
        edges for edges in ranges.tolist() if ((onsets >= edges[0]) & (onsets < edges[1])).any()
    ]
    edited = piece
    for start_tick, end_tick in sung_ranges:
        edited = set_lyrics_to_notes(edited, scope.parts[0], max(start_tick, 0), end_tick, lines)
    change = state.commit(edited, scope)
    ticks = np.array([event.tick for event in change.after.get_meta_events(midi_events.LYRIC)])
    ticks = ticks[scope.contains_onsets(piece, ticks)]
    syllable_count = sum(map(len, lines))
    is_set = len(ticks) >= syllable_count and np.isin(ticks, change.new_notes["start"]).all()
    check_postcondition(is_set, "some syllables have no note")
    return f"set {format_count(syllable_count, 'syllable')} to {change.format_scope()}"
