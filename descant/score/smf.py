"""The Standard MIDI File container: bytes to timed messages and back.

The usual libraries each refuse or misread ordinary files (RIFF wrappers, SMPTE time, running
status after SysEx, unknown chunks) or drop events on saving, so Descant parses the format itself.
A message has the layout of `Event.data`.
"""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from descant.errors import DescantError
from descant.limits import MAX_EVENTS, MAX_MIDI_BYTES, MAX_NOTES, MAX_TRACKS, MB, check_count
from descant.score.events import BEND, END_OF_TRACK, META, NOTE_ON, PROGRAM, SYSEX

Track = list[tuple[int, bytes]]
#: Variable-length quantities are read in up to five bytes, one more than the standard allows.
_MAX_VARINT_BYTES = 5
MAX_TICK = (1 << 7 * _MAX_VARINT_BYTES) - 1
_MAX_WRAPPER_BYTES = 256
_HEADER_BYTES, _CHUNK_HEADER_BYTES = 14, 8
_END_OF_TRACK_MESSAGE = bytes([META, END_OF_TRACK])
_SYSEX_ESCAPE = 0xF7


class MidiFile(NamedTuple):
    """`division` is ticks per quarter note or, if negative, SMPTE frames and ticks per frame."""

    format: int
    division: int
    tracks: list[Track]


def find_header(data: bytes) -> int | None:
    """Find the offset of the MIDI header in `data`, which may have a RIFF or MacBinary wrapper."""
    offset = data.find(b"MThd", 0, _MAX_WRAPPER_BYTES)
    return offset if 0 <= offset <= len(data) - _HEADER_BYTES else None


def decode_file(data: bytes) -> MidiFile:
    if (offset := find_header(data)) is None:
        raise DescantError("it is not a MIDI file")
    check_count(len(data) / MB, MAX_MIDI_BYTES // MB, "MB")
    size, file_format, track_count, division = struct.unpack_from(">IHHh", data, offset + 4)
    if division == 0 or (division < 0 and not division & 0xFF):
        raise DescantError(f"its header has the invalid time division {division}")
    offset += _CHUNK_HEADER_BYTES + size
    tracks: list[Track] = []
    note_count = message_count = 0
    while offset + _CHUNK_HEADER_BYTES <= len(data):
        chunk_type, size = struct.unpack_from(">4sI", data, offset)
        start = offset + _CHUNK_HEADER_BYTES
        offset = start + size
        if chunk_type != b"MTrk":
            continue
        check_count(len(tracks) + 1, MAX_TRACKS, "tracks")
        try:
            track = _decode_track(data[start:offset], MAX_EVENTS + 1 - message_count)
        except IndexError:
            raise DescantError(f"track {len(tracks) + 1} is damaged or truncated") from None
        tracks.append(track)
        note_count += sum(1 for _, message in track if message[0] & 0xF0 == NOTE_ON and message[2])
        message_count += len(track)
        check_count(note_count, MAX_NOTES, "notes")
        check_count(message_count, MAX_EVENTS, "events")
        if offset > len(data) and not _has_end_of_track(track):
            raise DescantError(f"track {len(tracks)} is truncated")
    # A header that only overcounts its tracks is harmless; bytes outside any chunk are not.
    if len(tracks) < track_count and offset != len(data):
        raise DescantError(f"only {len(tracks)} of its {track_count} tracks can be found")
    return MidiFile(file_format, division, tracks)


def _has_end_of_track(track: Track) -> bool:
    return bool(track) and track[-1][1] == _END_OF_TRACK_MESSAGE


def _decode_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the variable-length quantity at `offset`, and the offset after it."""
    value = 0
    for index in range(offset, offset + _MAX_VARINT_BYTES):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    raise IndexError


def _decode_track(data: bytes, max_message_count: int) -> Track:
    """Decode up to `max_message_count` messages. Raise IndexError at bytes that form none."""
    track: Track = []
    offset = tick = running_status = 0
    while offset < len(data) and len(track) < max_message_count:
        delta = data[offset]
        if delta < 0x80:
            offset += 1
        else:
            delta, offset = _decode_varint(data, offset)
        tick += delta
        status = data[offset]
        if status >= SYSEX:
            if _SYSEX_ESCAPE < status < META:  # a recorded real-time byte, which players skip
                offset += 1
                continue
            if status not in (SYSEX, _SYSEX_ESCAPE, META):
                raise IndexError
            prefix = data[offset : offset + (2 if status == META else 1)]
            if prefix == _END_OF_TRACK_MESSAGE:
                track.append((tick, prefix))
                break
            size, offset = _decode_varint(data, offset + len(prefix))
            if offset + size > len(data):
                raise IndexError
            track.append((tick, prefix + data[offset : offset + size]))
            offset += size
            continue
        if status >= 0x80:
            running_status = status
            offset += 1
        elif not running_status:
            raise IndexError
        # Some sequencers overflow a data byte; players clip it.
        first_byte = min(data[offset], 0x7F)
        if PROGRAM <= running_status < BEND:
            track.append((tick, bytes((running_status, first_byte))))
            offset += 1
        else:
            track.append((tick, bytes((running_status, first_byte, min(data[offset + 1], 0x7F)))))
            offset += 2
    return track


def _encode_varint(value: int) -> bytes:
    encoded = bytes([value & 0x7F])
    while value := value >> 7:
        encoded = bytes([value & 0x7F | 0x80]) + encoded
    return encoded


def encode_file(ticks_per_quarter: int, tracks: Iterable[Track]) -> bytes:
    """Encode `tracks`, each in tick order, as a type 1 file. A track ends at its last message."""
    chunks = []
    for track in tracks:
        body = bytearray()
        previous_tick = 0
        for tick, message in track:
            if message == _END_OF_TRACK_MESSAGE:
                continue
            body += _encode_varint(tick - previous_tick)
            previous_tick = tick
            if message[0] < SYSEX:
                body += message
            else:
                prefix_length = 2 if message[0] == META else 1
                payload = message[prefix_length:]
                body += message[:prefix_length] + _encode_varint(len(payload)) + payload
        end_delta = track[-1][0] - previous_tick if track else 0
        body += _encode_varint(end_delta) + _END_OF_TRACK_MESSAGE + b"\0"
        chunks.append(struct.pack(">4sI", b"MTrk", len(body)) + body)
    return struct.pack(">4sIHHH", b"MThd", 6, 1, len(chunks), ticks_per_quarter) + b"".join(chunks)
