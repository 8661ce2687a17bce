"""MIDI events other than notes, kept as their raw bytes so that none is lost or altered."""

from collections.abc import Sequence
from typing import NamedTuple

from descant.score.theory import Key, Meter
from descant.utils.tabular import decode_text

# Status bytes
NOTE_OFF, NOTE_ON, KEY_PRESSURE = 0x80, 0x90, 0xA0
CONTROL, PROGRAM, BEND, SYSEX, META = 0xB0, 0xC0, 0xE0, 0xF0, 0xFF
# Meta event types
TEXT, TRACK_NAME, LYRIC, MARKER, PORT = 0x01, 0x03, 0x05, 0x06, 0x21
END_OF_TRACK, TEMPO, METER, KEY, SEQUENCER_SPECIFIC = 0x2F, 0x51, 0x58, 0x59, 0x7F
# Controllers
BANK, VOLUME, PAN, EXPRESSION, BANK_FINE, PEDAL, REVERB = 0, 7, 10, 11, 32, 64, 91
#: A pedal is down from this controller value.
PEDAL_THRESHOLD = 64
MAX_TEXT_BYTES = 512
_CONTROL_TO_SPACE = bytes.maketrans(bytes([*range(32), 127]), b" " * 33)
_CLOCKS_PER_QUARTER, _32NDS_PER_QUARTER = 24, 8
MICROSECONDS_PER_MINUTE = 60_000_000


class Event(NamedTuple):
    """`data` is the status byte, a meta event's type, and the payload without its length."""

    tick: int
    track: int
    data: bytes

    @property
    def channel(self) -> int | None:
        return self.data[0] & 0x0F if self.data[0] < SYSEX else None

    def is_meta(self, meta_type: int) -> bool:
        return self.data[0] == META and self.data[1] == meta_type

    @property
    def text(self) -> str:
        """A name or marker as one line. MIDI does not specify a text encoding."""
        payload = self.data[2 : 2 + MAX_TEXT_BYTES].translate(_CONTROL_TO_SPACE).strip()
        return payload.decode() if payload.isascii() else decode_text(payload)


def get_track_ports(events: Sequence[Event]) -> dict[int, int]:
    """Return the port of each track that names one. The other tracks are on port 0."""
    return {
        event.track: event.data[2]
        for event in reversed(events)
        if event.is_meta(PORT) and len(event.data) > 2
    }


def build_meta_event(meta_type: int, payload: bytes, tick: int = 0, track: int = 0) -> Event:
    return Event(tick, track, bytes([META, meta_type]) + payload)


def build_tempo_event(microseconds: int, tick: int = 0) -> Event:
    """Build a tempo change to `microseconds` per quarter note."""
    return build_meta_event(TEMPO, microseconds.to_bytes(3), tick)


def build_meter_event(meter: Meter, tick: int = 0) -> Event:
    denominator_power = meter.denominator.bit_length() - 1
    clocks_per_beat = int(_CLOCKS_PER_QUARTER * meter.quarters_per_beat)
    payload = bytes([meter.numerator, denominator_power, clocks_per_beat, _32NDS_PER_QUARTER])
    return build_meta_event(METER, payload, tick)


def build_key_event(key: Key, tick: int = 0) -> Event:
    return build_meta_event(KEY, bytes([key.sharps & 0xFF, key.is_minor]), tick)


def build_control_event(
    track: int, channel: int, controller: int, value: int, tick: int = 0
) -> Event:
    return Event(tick, track, bytes([CONTROL | channel, controller, value]))


def build_program_event(track: int, channel: int, program: int) -> Event:
    return Event(0, track, bytes([PROGRAM | channel, program]))
