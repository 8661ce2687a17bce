"""MIDI files to pieces and back, keeping the original ticks and every non-note event."""

from collections import defaultdict, deque
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from descant.errors import DescantError
from descant.limits import MAX_MIDI_BYTES, MAX_PARTS, check_count
from descant.score import events as midi_events
from descant.score import smf
from descant.score.events import Event
from descant.score.part_identity import identify_parts
from descant.score.piece import (
    DEFAULT_MICROSECONDS_PER_QUARTER,
    DRUM_CHANNEL,
    NOTE_DTYPE,
    IntArray,
    NoteArray,
    Part,
    Piece,
    sort_notes,
)
from descant.score.programs import DRUM_SOUND_OFFSET, collect_sound_changes, get_active_sounds

MIDI_SUFFIXES = (".mid", ".midi", ".kar", ".rmi", ".smf")
_CONDUCTOR_PREFIXES = {
    bytes([midi_events.META, meta_type])
    for meta_type in (midi_events.TEMPO, midi_events.METER, midi_events.KEY)
}
#: The order of messages at one tick.
_NOTE_OFF_ORDER, EVENT_ORDER, _SUSTAINED_NOTE_OFF_ORDER, _NOTE_ON_ORDER, _LATE_OFF_ORDER = range(5)
_SEQUENTIAL_FORMAT = 2
#: The SMPTE frame rate 29 stands for drop-frame video.
_DROP_FRAME_CODE, _DROP_FRAME_RATE = 29, 30_000 / 1001

KeyEvent = tuple[int, bool, int, bool]  # tick, is a note-on, velocity, is sustained


class NoteRow(NamedTuple):
    """The fields of `NOTE_DTYPE`."""

    start: int
    end: int
    pitch: int
    velocity: int
    release: int = 0
    is_sustained: bool = False
    channel: int = 0
    is_overlapped: bool = False


def read_midi(path: Path) -> Piece:
    try:
        with path.open("rb") as file:
            return decode_midi(file.read(MAX_MIDI_BYTES + 1))
    except OSError as error:
        raise DescantError(f"Cannot read {path}: {error.strerror}.") from None
    except DescantError as error:
        raise DescantError(f"Cannot read {path.name}: {error}.") from None


def decode_midi(data: bytes) -> Piece:
    """Decode a MIDI file. Tempo, meter and key events move to track 0, where players read them."""
    file = smf.decode_file(data)
    ticks_per_quarter, events = _parse_time_base(file.division)
    notes_by_source: dict[tuple[int, int], NoteArray] = {}
    start_tick = 0
    for track_index, track in enumerate(file.tracks):
        end_tick = start_tick + (track[-1][0] if track else 0)
        if end_tick > smf.MAX_TICK:
            raise DescantError(
                f"track {track_index + 1} is damaged: it ends after tick {smf.MAX_TICK:,}"
            )
        key_events, track_events = _split_track(track, track_index, start_tick)
        if file.division < 0:  # SMPTE time ignores tempo
            track_events = [event for event in track_events if not event.is_meta(midi_events.TEMPO)]
        events += track_events
        rows: dict[int, list[NoteRow]] = defaultdict(list)
        for (channel, pitch), pitch_events in key_events.items():
            default_end = 0 if channel == DRUM_CHANNEL else end_tick
            min_length = max(ticks_per_quarter // 4, 1)
            rows[channel] += _pair_key_events(pitch_events, pitch, default_end, min_length)
        for channel, channel_rows in sorted(rows.items()):
            if channel_rows:
                notes = np.array(channel_rows, NOTE_DTYPE)
                notes_by_source[track_index, channel] = sort_notes(notes)
        if file.format == _SEQUENTIAL_FORMAT:
            start_tick = end_tick
    if not notes_by_source:
        raise DescantError("it holds no notes")
    events.sort(key=itemgetter(0))
    parts = identify_parts(_build_parts(notes_by_source, events), events, ticks_per_quarter)
    return Piece(ticks_per_quarter, parts, events)


def _parse_time_base(division: int) -> tuple[int, list[Event]]:
    """Return ticks per quarter note and, for SMPTE time, a tempo that keeps the ticks' length."""
    if division > 0:
        return division, []
    frame_code, ticks_per_frame = -(division >> 8), division & 0xFF
    frame_rate = _DROP_FRAME_RATE if frame_code == _DROP_FRAME_CODE else frame_code
    ticks_per_second = frame_rate * ticks_per_frame
    ticks_per_quarter = max(round(ticks_per_second * DEFAULT_MICROSECONDS_PER_QUARTER / 1e6), 1)
    microseconds = round(1e6 * ticks_per_quarter / ticks_per_second)
    return ticks_per_quarter, [midi_events.build_tempo_event(microseconds)]


def _split_track(
    track: smf.Track, track_index: int, start_tick: int
) -> tuple[dict[tuple[int, int], list[KeyEvent]], list[Event]]:
    """Split `track` into its note messages, by channel and pitch, and its other events."""
    key_events: dict[tuple[int, int], list[KeyEvent]] = defaultdict(list)
    events = []
    pedal_down_ticks: dict[int, int] = {}
    for tick, message in track:
        status, channel = message[0] & 0xF0, message[0] & 0x0F
        if status == midi_events.CONTROL and message[1] == midi_events.PEDAL:
            pedal_down_ticks[channel] = tick if message[2] >= midi_events.PEDAL_THRESHOLD else -1
        if status < midi_events.KEY_PRESSURE:
            is_note_on = status == midi_events.NOTE_ON and message[2] > 0
            is_sustained = pedal_down_ticks.get(channel) == tick
            key_events[channel, message[1]].append(
                (start_tick + tick, is_note_on, message[2], is_sustained)
            )
        else:
            target_track = 0 if message[:2] in _CONDUCTOR_PREFIXES else track_index
            events.append(Event(start_tick + tick, target_track, message))
    return key_events, events


def _pair_key_events(
    key_events: list[KeyEvent], pitch: int, default_end: int, min_length: int
) -> list[NoteRow]:
    """Match the note-offs of one `pitch` to its note-ons, first in, first out.

    If note-offs are missing, one releases every open note, as on a synthesizer. A note that is
    never released ends at the pitch's next note-on, or at `default_end`.
    """
    lacks_note_offs = 2 * sum(is_note_on for _, is_note_on, *_ in key_events) > len(key_events)
    open_notes: deque[tuple[int, int]] = deque()
    overlap_ticks: set[int] = set()
    rows = []
    for tick, is_note_on, velocity, is_sustained in key_events:
        if is_note_on:
            open_notes.append((tick, velocity))
            continue
        if len(open_notes) > 1 and open_notes[0][0] < open_notes[-1][0] == tick:
            overlap_ticks.add(tick)
        while open_notes:
            start, attack = open_notes.popleft()
            is_held = is_sustained and start < tick
            is_overlapped = start in overlap_ticks and start < tick
            rows.append(NoteRow(start, tick, pitch, attack, velocity, is_held, 0, is_overlapped))
            if not (lacks_note_offs and open_notes and open_notes[0][0] < tick):
                break
    while open_notes:
        start, attack = open_notes.popleft()
        end = max(default_end, start + min_length)
        if open_notes:
            end = min(end, open_notes[0][0])
        if rows:  # if it ended inside an earlier note, a round trip would swap their ends
            end = max(end, rows[-1].end)
        rows.append(NoteRow(start, end, pitch, attack))
    return rows


def _build_parts(
    notes_by_source: dict[tuple[int, int], NoteArray], events: list[Event]
) -> list[Part]:
    """Split the notes of each (track, channel) by the active sound, whichever track selected it."""
    ports = midi_events.get_track_ports(events)
    name_events = {
        event.track: event for event in reversed(events) if event.is_meta(midi_events.TRACK_NAME)
    }
    sound_changes = collect_sound_changes(events, ports)
    parts = []
    for (track, channel), notes in notes_by_source.items():
        port = ports.get(track, 0)
        name = name_events[track].text if track in name_events else ""
        sounds = get_active_sounds(sound_changes[port, channel], track, channel, notes["start"])
        for sound in dict.fromkeys(sounds.tolist()):
            is_drum, program = divmod(sound, DRUM_SOUND_OFFSET)
            sound_notes = notes[sounds == sound]
            parts.append(Part(name, program, sound_notes, track, channel, port, bool(is_drum)))
        check_count(len(parts), MAX_PARTS, "parts")
    return parts


def is_program_active(piece: Piece, part: Part, ticks: IntArray) -> NDArray[np.bool_]:
    """Return whether a note at each of `ticks` would have the sound of `part`, and not another."""
    ports = midi_events.get_track_ports(piece.events)
    changes = collect_sound_changes(piece.events, ports)[part.port, part.channel]
    sounds = get_active_sounds(changes, part.track, part.channel, ticks)
    # `part.is_drum` may come from the part's name or content, and not from the channel's state.
    is_drum_states = {part.channel == DRUM_CHANNEL, *(change.is_drum for change in changes)}
    is_drum = part.is_drum if part.is_drum in is_drum_states else not part.is_drum
    return np.asarray(sounds == part.program + (DRUM_SOUND_OFFSET if is_drum else 0))


def iter_note_messages(
    part: Part, channel: int, keeps_overlaps: bool = False
) -> Iterator[tuple[int, int, bytes]]:
    """Yield (tick, order, message) for the notes of `part` on `channel`, to sort among events.

    With `keeps_overlaps`, a note that `is_overlapped` starts before the previous one is released.
    """
    overlapped = part.notes[(part.notes["is_overlapped"] > 0) & keeps_overlaps]
    late_offs = set(overlapped[["start", "pitch"]].tolist())
    for start, end, pitch, velocity, release, is_sustained, _, _ in part.notes.tolist():
        if end == start:
            off_order = _NOTE_ON_ORDER
        elif late_offs and (end, pitch) in late_offs:
            off_order = _LATE_OFF_ORDER
        else:
            off_order = _SUSTAINED_NOTE_OFF_ORDER if is_sustained else _NOTE_OFF_ORDER
        yield start, _NOTE_ON_ORDER, bytes((midi_events.NOTE_ON | channel, pitch, velocity))
        yield end, off_order, bytes((midi_events.NOTE_OFF | channel, pitch, release))


def encode_midi(piece: Piece) -> bytes:
    """Encode `piece` as a type 1 MIDI file."""
    tracks: dict[int, list[tuple[int, int, bytes]]] = defaultdict(list)
    for tick, track, data in piece.events:
        tracks[track].append((tick, EVENT_ORDER, data))
    for part in piece.parts:
        for single in part.split_by_channel():
            tracks[part.track] += iter_note_messages(single, single.channel, keeps_overlaps=True)
    sorted_tracks = (
        [(tick, data) for tick, _, data in sorted(tracks[index], key=itemgetter(0, 1))]
        for index in range(max(tracks) + 1)
    )
    return smf.encode_file(piece.ticks_per_quarter, sorted_tracks)
