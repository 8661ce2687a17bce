"""A MIDI file as a synthesizer would play it, read with mido and none of Descant's own code."""

import io
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import Any

import mido

#: What mido raises for a file that it cannot read.
MIDO_ERRORS = (OSError, EOFError, ValueError, LookupError, mido.KeySignatureError)
_DEFAULT_TEMPO = 500_000
_VOLUME, _PAN, _EXPRESSION, _REVERB, _RESET_CONTROLLERS = 7, 10, 11, 91, 121
_DATA_ENTRY, _RPN_LSB, _RPN_MSB, _NRPN_CONTROLLERS = 6, 100, 101, (98, 99)
_CONTROLLER_FIELDS = {
    _VOLUME: "volume", _PAN: "pan", _EXPRESSION: "expression", _REVERB: "reverb",
}  # fmt: skip
#: GM on, GS reset and XG on, as (manufacturer, the bytes after the device number).
_RESETS = ((0x7E, (9, 1)), (0x41, (0x42, 0x12, 0x40, 0, 0x7F)), (0x43, (0x4C, 0, 0, 0x7E)))
_GS_BLOCK_CHANNELS = (9, *range(9), *range(10, 16))


@dataclass(frozen=True, order=True)
class Sound:
    """The state of a channel that decides how a note sounds."""

    program: int = 0
    volume: int = 100
    expression: int = 127
    pan: int = 64
    reverb: int = 40
    bend: int = 0
    bend_range: int = 2
    is_gs_kit: bool = False


@dataclass(order=True)
class PlayedNote:
    track: int
    channel: int
    start: int
    pitch: int
    velocity: int
    sound: Sound
    microseconds_per_quarter: int
    end: int


@dataclass
class Playback:
    notes: list[PlayedNote] = field(default_factory=list)
    #: (tick, message) of each meta message.
    metas: list[tuple[int, Any]] = field(default_factory=list)
    seconds_by_tick: dict[int, float] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return self.seconds_by_tick[max(note.end for note in self.notes)]

    def select_metas(self, meta_type: str) -> list[tuple[int, Any]]:
        return [(tick, message) for tick, message in self.metas if message.type == meta_type]


def list_messages(file: mido.MidiFile) -> list[tuple[int, int, Any]]:
    """List (tick, track index, message) in playing order."""
    messages = []
    for track_index, track in enumerate(file.tracks):
        tick = 0
        for message in track:
            tick += message.time
            messages.append((tick, track_index, message))
    return sorted(messages, key=lambda item: item[0])


def read_playback(data: bytes) -> Playback:
    """Read each note with the state of its channel once all the events of its tick have played."""
    file = mido.MidiFile(file=io.BytesIO(data), clip=True)
    playback = Playback()
    sounds: dict[tuple[int, int], Sound] = defaultdict(Sound)
    parameters: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    ports: dict[int, int] = defaultdict(int)
    open_notes: dict[tuple[int, int, int], deque[PlayedNote]] = defaultdict(deque)
    struck: list[PlayedNote] = []
    tempo, seconds, now = _DEFAULT_TEMPO, 0.0, 0

    def finish_tick() -> None:
        for note in struck:
            note.sound, note.microseconds_per_quarter = (
                sounds[ports[note.track], note.channel],
                tempo,
            )
        struck.clear()

    for tick, track, message in list_messages(file):
        if tick > now:
            finish_tick()
            seconds += mido.tick2second(tick - now, file.ticks_per_beat, tempo)
            now = tick
        playback.seconds_by_tick[tick] = seconds
        if message.type == "note_on" and message.velocity:
            note = PlayedNote(
                track, message.channel, tick, message.note, message.velocity, Sound(), 0, tick
            )
            open_notes[track, message.channel, message.note].append(note)
            struck.append(note)
            playback.notes.append(note)
        elif message.type in ("note_on", "note_off"):
            if queue := open_notes[track, message.channel, message.note]:
                queue.popleft().end = tick
        elif message.type == "sysex":
            _apply_sysex(sounds, ports[track], message.data)
        elif not message.is_meta and hasattr(message, "channel"):
            key = ports[track], message.channel
            sounds[key] = _apply_channel_message(sounds[key], parameters[key], message)
        else:
            playback.metas.append((tick, message))
            tempo = getattr(message, "tempo", tempo)
            if message.type == "midi_port":
                ports[track] = message.port
    finish_tick()
    return playback


def _apply_sysex(sounds: dict[tuple[int, int], Sound], port: int, data: tuple[int, ...]) -> None:
    if any(
        data[:1] == (manufacturer,) and data[2 : 2 + len(body)] == body
        for manufacturer, body in _RESETS
    ):
        for channel in range(16):
            sounds[port, channel] = Sound()
    elif data[:1] + data[2:5] + data[6:7] == (0x41, 0x42, 0x12, 0x40, 0x15) and len(data) > 7:
        key = port, _GS_BLOCK_CHANNELS[data[5] & 0x0F]
        sounds[key] = replace(sounds[key], is_gs_kit=bool(data[7]) and key[1] != 9)


def _apply_channel_message(sound: Sound, parameter: dict[int, int], message: Any) -> Sound:
    if message.type == "program_change":
        return replace(sound, program=message.program)
    if message.type == "pitchwheel":
        return replace(sound, bend=message.pitch)
    if message.type != "control_change":
        return sound
    if message.control in _CONTROLLER_FIELDS:
        return replace(sound, **{_CONTROLLER_FIELDS[message.control]: message.value})
    if message.control in (_RPN_LSB, _RPN_MSB):
        parameter[message.control] = message.value
    elif message.control in (*_NRPN_CONTROLLERS, _RESET_CONTROLLERS):
        parameter.clear()
    elif message.control == _DATA_ENTRY and parameter == {_RPN_LSB: 0, _RPN_MSB: 0}:
        return replace(sound, bend_range=message.value)
    return (
        replace(sound, expression=127, bend=0) if message.control == _RESET_CONTROLLERS else sound
    )
