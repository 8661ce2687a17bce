"""Adding, removing and swapping parts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.edits.channel_state import is_reset, replace_events, select_channel_events
from descant.score.edits.controllers import (
    is_bend,
    is_controller,
    release_pedals,
    remove_orphaned_bends,
)
from descant.score.edits.scope import Scope, edit_notes, get_early_ticks, get_parse_graph
from descant.score.events import Event
from descant.score.instruments import DRUM_KIT_PROGRAM, Instrument
from descant.score.midi import decode_midi, encode_midi, is_program_active
from descant.score.part_identity import map_roles
from descant.score.piece import DRUM_CHANNEL, IntArray, NoteArray, Part, Piece
from descant.score.programs import GM2_DRUM_BANK, collect_sound_changes

_CHANNEL_COUNT = 16
_PARAMETER_CONTROLLERS = (101, 100, 6, 38)  # RPN selection and data entry
_MAX_OCTAVE_SHIFT = 4
#: Pianos, mallets, organs, accordions, the harp and the kalimba cannot bend a note.
_FIXED_PITCH_PROGRAMS = frozenset((*range(22), 23, 46, 108))


def add_part(
    piece: Piece, name: str, program: int, role: str, notes: NoteArray, controllers: list[Event]
) -> Piece:
    """Add a track on a channel that has no notes. `controllers` are copied to it from any channel.

    A second port is the last resort, as most players fold it onto the first.
    """
    track = 1 + max(
        [*(event.track for event in piece.events), *(part.track for part in piece.parts)]
    )
    used_names = {part.name for part in piece.parts if len(part.notes)}
    numbered_names = (f"{name} {number}" if number > 1 else name for number in count(1))
    name = next(candidate for candidate in numbered_names if candidate not in used_names)
    is_drum = program == DRUM_KIT_PROGRAM
    port, channel = _choose_channel(piece, is_drum)
    notes = notes.copy()
    notes["is_overlapped"] = False
    part = Part(name, program % DRUM_KIT_PROGRAM, notes, track, channel, port, is_drum)
    events = [midi_events.build_meta_event(midi_events.TRACK_NAME, name.encode(), track=track)]
    if port:
        events.append(midi_events.build_meta_event(midi_events.PORT, bytes([port]), track=track))
    stale_events: list[Event] = []
    if kits := [other for other in piece.parts if _is_playing_on(other, port, channel)]:
        part = replace(part, program=kits[0].program)  # it shares that kit's settings
    else:
        stale_events = _select_stale_events(piece, part)
        events += _build_channel_setup(piece, part, controllers)
    graph = get_parse_graph(piece)
    return replace(
        replace_events(piece, stale_events, events),
        parts=[*piece.parts, part],
        graph=replace(graph, roles=(*graph.roles, role)),
    )


def _select_stale_events(piece: Piece, part: Part) -> list[Event]:
    """Select the events on the channel that `part` takes, except those that set up an MPE zone."""
    zone_tracks = {other.track for other in piece.parts if other.other_channels}
    return [
        event
        for event in select_channel_events(piece, part)
        if event.track not in zone_tracks
        or not any(is_controller(event, controller) for controller in _PARAMETER_CONTROLLERS)
    ]


def move_to_free_channel(piece: Piece, part_index: int) -> Piece:
    """Give a part a channel of its own, with the same settings, if its port has one free."""
    part = piece.parts[part_index]
    port, channel = _choose_channel(piece, part.is_drum)
    if port != part.port or any(_is_playing_on(other, port, channel) for other in piece.parts):
        return piece
    moved = replace(part, channel=channel)
    settings = [
        event
        for event in select_channel_events(piece, part)
        if event.data[0] & 0xF0 != midi_events.PROGRAM
    ]
    events = _build_channel_setup(piece, moved, settings)
    return replace(
        replace_events(piece, _select_stale_events(piece, moved), events),
        parts=[moved if other is part else other for other in piece.parts],
    )


def _is_playing_on(part: Part, port: int, channel: int) -> bool:
    return part.port == port and channel in part.channels and bool(len(part.notes))


def _choose_channel(piece: Piece, is_drum: bool) -> tuple[int, int]:
    """Choose a port and a channel: unused if possible, else one with events but no notes."""
    ports = midi_events.get_track_ports(piece.events)
    configured = {(ports.get(event.track, 0), event.channel) for event in piece.events}
    configured |= {(part.port, part.channel) for part in piece.parts}
    sysex_events = [event for event in piece.events if event.channel is None]
    sysex_changes = collect_sound_changes(sysex_events, ports)  # GS can make any channel a kit
    for port in count():
        if is_drum:
            if all(
                part.is_drum for part in piece.parts if _is_playing_on(part, port, DRUM_CHANNEL)
            ):
                return port, DRUM_CHANNEL
            continue
        free_channels = [
            channel
            for channel in range(_CHANNEL_COUNT)
            if channel != DRUM_CHANNEL
            and not any(_is_playing_on(part, port, channel) for part in piece.parts)
            and not any(change.is_drum for change in sysex_changes[port, channel])
        ]
        if free_channels:
            return port, min(free_channels, key=lambda channel: (port, channel) in configured)
    raise AssertionError("unreachable")


def _build_channel_setup(piece: Piece, part: Part, controllers: list[Event]) -> list[Event]:
    """Build the program and `controllers` of `part`. Its initial ones follow each system reset."""
    events = [
        midi_events.build_program_event(part.track, part.channel, part.program),
        *(
            Event(tick, part.track, bytes([data[0] & 0xF0 | part.channel]) + data[1:])
            for tick, _, data in controllers
        ),
    ]
    initial_events = [event for event in events if not event.tick]
    reset_ticks = sorted({event.tick for event in piece.events if event.tick and is_reset(event)})
    return [event._replace(tick=tick) for tick in reset_ticks for event in initial_events] + events


def restore_programs(piece: Piece, part_indices: Sequence[int], tick: int) -> Piece:
    """From `tick`, select on each channel of `part_indices` the program of one of those parts."""
    parts_by_channel: dict[tuple[int, int], list[Part]] = defaultdict(list)
    for part in (piece.parts[index] for index in part_indices):
        parts_by_channel[part.track, part.channel].append(part)
    extra_drum_channels = {part.channel for part in piece.parts if part.is_drum} - {DRUM_CHANNEL}
    events = []
    for (track, channel), parts in parts_by_channel.items():
        if any(is_program_active(piece, part, np.array([tick]))[0] for part in parts):
            continue
        if channel in extra_drum_channels:
            bank = GM2_DRUM_BANK if parts[0].is_drum else 0
            events.append(
                midi_events.build_control_event(track, channel, midi_events.BANK, bank, tick)
            )
        program_event = midi_events.build_program_event(track, channel, parts[0].program)
        events.append(program_event._replace(tick=tick))
    return replace_events(piece, (), events)


def remove_notes(piece: Piece, scope: Scope) -> Piece:
    return edit_notes(piece, scope, lambda _, notes: notes[:0])


def silence_scope(piece: Piece, scope: Scope) -> Piece:
    """Remove the notes in `scope`, and end the notes and the pedal that would ring into it."""
    piece = remove_notes(piece, scope)
    whole_scope = scope.replace_parts(filter(scope.has_whole_part, scope.parts))
    parts = list(piece.parts)
    for index in whole_scope.parts:
        notes = parts[index].notes.copy()
        range_starts = np.append(scope.get_tick_ranges(piece)[:, 0], notes["end"].max(initial=0))
        next_starts = range_starts[np.searchsorted(range_starts[:-1], notes["start"], "right")]
        notes["end"] = np.minimum(notes["end"], next_starts)
        parts[index] = replace(parts[index], notes=notes)
    return release_pedals(replace(piece, parts=parts), whole_scope)


def replace_notes(piece: Piece, scope: Scope, notes_by_part: dict[int, NoteArray]) -> Piece:
    """Replace the scope's notes of each part in `notes_by_part`. Their bends go with them."""
    scope = scope.replace_parts(notes_by_part)
    piece = remove_orphaned_bends(piece, scope)
    return edit_notes(piece, scope, lambda index, _: notes_by_part[index])


def drop_lead_in_notes(piece: Piece, notes: NoteArray) -> NoteArray:
    """Drop those of `notes` that start in a pickup bar before the piece's own first note."""
    if not piece.bars.has_pickup:
        return notes
    earliest_tick = min(piece.first_onset_tick, piece.bars.line_ticks[1]) - get_early_ticks(piece)
    return np.compress(notes["start"] >= earliest_tick, notes)


def fit_to_range(pitches: IntArray, instrument: Instrument) -> IntArray:
    """Shift `pitches` by the octaves that best fit `instrument`, and fold in the remainder."""
    octaves = sorted(range(-_MAX_OCTAVE_SHIFT, _MAX_OCTAVE_SHIFT + 1), key=abs)
    candidates = (pitches + 12 * octave for octave in octaves)
    fitted = max(
        candidates,
        key=lambda moved: np.sum((instrument.min_pitch <= moved) & (moved <= instrument.max_pitch)),
    )
    instrument.fold_into_range(fitted)
    return fitted


def reduce_to_line(piece: Piece, notes: NoteArray, keeps_lowest: bool = False) -> NoteArray:
    """Keep the highest or lowest note of each chord, and end each note at the next."""
    is_new_chord = np.diff(notes["start"], prepend=-piece.ticks_per_quarter) > get_early_ticks(
        piece
    )
    order = np.lexsort((notes["pitch"] if keeps_lowest else -notes["pitch"], is_new_chord.cumsum()))
    line = notes[order][is_new_chord]
    line["end"][:-1] = np.minimum(line["end"][:-1], line["start"][1:])
    return line


def select_transferable_events(piece: Piece, part: Part, instrument: Instrument) -> list[Event]:
    """Select the controllers and bends of `part` that suit `instrument`."""
    excluded_controllers = {midi_events.BANK, midi_events.BANK_FINE}
    if instrument.kind != "chords":
        excluded_controllers.add(midi_events.PEDAL)
    can_bend = instrument.programs[0] not in _FIXED_PITCH_PROGRAMS and len(part.channels) == 1
    return [
        event
        for event in select_channel_events(piece, part)
        if (is_bend(event) and can_bend)
        or (
            event.data[0] & 0xF0 == midi_events.CONTROL
            and event.data[1] not in excluded_controllers
        )
    ]


def swap_instrument(piece: Piece, scope: Scope, instrument: Instrument) -> Piece:
    """Give the scope's notes to `instrument`, moved by octaves into its range."""
    result = remove_notes(piece, scope)
    for index in scope.list_sounding_parts(piece):
        part, notes = piece.parts[index], scope.select_notes(piece, index)
        if part.is_drum != (instrument.kind == "drums"):
            raise DescantError(
                "Drums and pitched instruments cannot play each other's parts; remove "
                "one and add the other."
            )
        if not part.is_drum:
            notes["pitch"] = fit_to_range(notes["pitch"], instrument)
        if instrument.max_polyphony == 1:
            notes = reduce_to_line(piece, notes, keeps_lowest=instrument.kind == "bass")
        roles = list(get_parse_graph(result).roles)
        role = "harmony" if scope.has_only_lower_line(index) else roles[index]
        if scope.has_only_upper_line(index) and scope.has_every_bar(piece):
            roles[index] = "harmony"
            result = replace(result, graph=replace(get_parse_graph(result), roles=tuple(roles)))
        controllers = select_transferable_events(piece, part, instrument)
        result = add_part(result, instrument.name, instrument.programs[0], role, notes, controllers)
    return result


def canonicalize_piece(piece: Piece) -> Piece:
    """Return `piece` as it will be read back from MIDI. A track without notes loses its name."""
    graph = get_parse_graph(piece)
    nonempty_parts = [part for part in piece.parts if len(part.notes)]
    if not nonempty_parts:
        raise DescantError("That would leave no notes at all.")
    empty_tracks = {part.track for part in piece.parts} - {part.track for part in nonempty_parts}
    ports = midi_events.get_track_ports(piece.events)
    used_channels = {(part.port, channel) for part in nonempty_parts for channel in part.channels}

    def is_needed(event: Event) -> bool:
        if not event.track or event.track not in empty_tracks:
            return True
        if event.channel is None:
            return not event.is_meta(midi_events.TRACK_NAME)
        return (ports.get(event.track, 0), event.channel) in used_channels

    events = list(filter(is_needed, piece.events))
    result = decode_midi(encode_midi(replace(piece, parts=nonempty_parts, events=events)))
    bar_count, end_tick = len(result.bars), int(result.bars.line_ticks[-1])
    sections = [section for section in graph.sections if section.start_bar < bar_count]
    sections[-1] = replace(sections[-1], end_bar=bar_count)
    chords = tuple(
        replace(span, end_tick=min(span.end_tick, end_tick))
        for span in graph.chords
        if span.start_tick < end_tick
    )
    roles = map_roles(piece.parts, graph.roles, result.parts)
    return replace(
        result, graph=replace(graph, roles=roles, sections=tuple(sections), chords=chords)
    )
