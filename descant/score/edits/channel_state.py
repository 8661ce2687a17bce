"""The MIDI state in force at a tick, and the events that turn one state into another.

A state maps each setting (tempo, a channel's program or controller, a registered parameter, a
SysEx address) to the events that establish it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.piece import DEFAULT_MICROSECONDS_PER_QUARTER, Part, Piece

#: (port, status byte, *detail). The port of a conductor event is -1.
type StateKey = tuple[int, ...]
type State = dict[StateKey, tuple[Event, ...]]

MODULATION, SOSTENUTO, SOFT_PEDAL, CHORUS, RESET_CONTROLLERS = 1, 66, 67, 93, 121
CHANNEL_PRESSURE, POLY_PRESSURE = 0xD0, 0xA0
BEND_CENTER = b"\x00\x40"
DEFAULT_VOLUME = 100
TEMPO_KEY: StateKey = (-1, midi_events.META, midi_events.TEMPO)
_DATA_ENTRY, _DATA_ENTRY_FINE = 6, 38
_NRPN, _RPN = (99, 98), (101, 100)  # the controllers that select a parameter: MSB, LSB
_FIRST_MODE_MESSAGE, _FIRST_MONO_POLY = 120, 126
_PORTAMENTO_CONTROL, _DATA_STEPS = 84, (96, 97)
_SELECTION, _PARAMETER, _RESET = -1, -2, -3  # key details that are not controller numbers
#: What "reset all controllers" restores, by General MIDI's recommended practice RP-015.
_RESETTABLE = {
    MODULATION: 0, midi_events.EXPRESSION: 127, midi_events.PEDAL: 0, 65: 0, SOSTENUTO: 0,
    SOFT_PEDAL: 0,
}  # fmt: skip
#: Controllers that are not listed start at 0.
CONTROLLER_DEFAULTS = _RESETTABLE | {
    midi_events.VOLUME: DEFAULT_VOLUME, 8: 64, midi_events.PAN: 64, midi_events.REVERB: 40,
    **dict.fromkeys(range(70, 80), 64),
}  # fmt: skip
#: Bend range, fine tuning and coarse tuning, by their LSB.
_RPN_DEFAULTS = {0: 2, 1: 64, 2: 64}
_ROLAND, _YAMAHA = 0x41, 0x43


def is_reset(event: Event) -> bool:
    """Return whether `event` is a GM, GM2, GS or XG system reset."""
    data = event.data
    return (
        (data[:2] == b"\xf0\x7e" and data[3:5] in (b"\x09\x01", b"\x09\x03"))
        or (data[:2] == b"\xf0\x41" and data[3:8] in (b"\x42\x12\x40\0\x7f", b"\x42\x12\0\0\x7f"))
        or (data[:2] == b"\xf0\x43" and data[3:7] == b"\x4c\0\0\x7e")
    )


def is_stateful(event: Event) -> bool:
    """Return whether the effect of `event` is part of a `State`."""
    if event.data[0] == midi_events.META:
        return event.data[1] in (midi_events.TEMPO, midi_events.KEY)
    if event.channel is None:
        return event.data[0] == midi_events.SYSEX
    return event.data[0] & 0xF0 != POLY_PRESSURE


def compute_states(piece: Piece, ticks: Iterable[int]) -> dict[int, State]:
    """Compute the state that the events before each of `ticks` leave, in one pass."""
    ports = midi_events.get_track_ports(piece.events)
    state: State = {TEMPO_KEY: (midi_events.build_tempo_event(DEFAULT_MICROSECONDS_PER_QUARTER),)}
    states, index = {}, 0
    for tick in sorted(set(ticks)):
        while index < len(piece.events) and (event := piece.events[index]).tick < tick:
            if is_stateful(event):
                _apply_event(state, event, ports.get(event.track, 0))
            index += 1
        states[tick] = dict(state)
    return states


def _set_value(state: State, key: StateKey, events: tuple[Event, ...]) -> None:
    """Keep the settings in the order in which they last changed."""
    state.pop(key, None)
    state[key] = events


def _apply_event(state: State, event: Event, port: int) -> None:
    status, data = event.data[0], event.data
    if status == midi_events.META:
        state[-1, status, data[1]] = (event,)
    elif is_reset(event):
        # Programs survive, as they do when a file is split into parts.
        for key in [key for key in state if key[0] == port]:
            if key[1] == midi_events.SYSEX or key[1] & 0xF0 != midi_events.PROGRAM:
                del state[key]
        state[port, status, _RESET] = (event,)
    elif status == midi_events.SYSEX:
        manufacturer = data[1] if len(data) > 1 else 0
        address_length = {_ROLAND: 8, _YAMAHA: 7, 0x7F: 5}.get(manufacturer, len(data))
        _set_value(state, (port, status, len(data), *data[:address_length]), (event,))
    elif status & 0xF0 == midi_events.PROGRAM:
        # Tracks that share a channel each keep their program, with the bank that it selected.
        control = midi_events.CONTROL | status & 0x0F
        banks = [
            bank._replace(track=event.track)
            for controller in (midi_events.BANK, midi_events.BANK_FINE)
            for bank in state.get((port, control, controller), ())
        ]
        others = [other for other in state.get((port, status), ()) if other.track != event.track]
        _set_value(state, (port, status), (*others, *banks, event))
    elif status & 0xF0 == midi_events.CONTROL:
        _apply_controller(state, event, port)
    else:
        state[port, status] = (event,)


def _apply_controller(state: State, event: Event, port: int) -> None:
    status, controller, _ = event.data
    selection = state.get((port, status, _SELECTION), ())
    if controller in (*_RPN, *_NRPN):
        pair = _RPN if controller in _RPN else _NRPN
        partner = [
            event for event in selection if event.data[1] in pair and event.data[1] != controller
        ]
        selection = tuple(sorted([*partner, event], key=lambda event: -event.data[1]))
        state[port, status, _SELECTION] = selection
    elif controller in (_DATA_ENTRY, _DATA_ENTRY_FINE):
        address = [byte for selector in selection for byte in selector.data[1:]]
        if selection and address[1::2] != [127, 127]:
            selectors = [selector._replace(track=event.track) for selector in selection]
            _set_value(state, (port, status, _PARAMETER, *address, controller), (*selectors, event))
    elif controller == RESET_CONTROLLERS:
        for detail in (*_RESETTABLE, _SELECTION):
            state.pop((port, status, detail), None)
        for kind in (midi_events.BEND, CHANNEL_PRESSURE):
            state.pop((port, kind | status & 0x0F), None)
    elif controller >= _FIRST_MONO_POLY:
        state[port, status, _FIRST_MONO_POLY] = (event,)
    elif controller < _FIRST_MODE_MESSAGE and controller not in (_PORTAMENTO_CONTROL, *_DATA_STEPS):
        state[port, status, controller] = (event,)


def _build_default(key: StateKey, events: tuple[Event, ...]) -> tuple[Event, ...]:
    """Build the events that undo the setting `key`; none if its default is unknown."""
    last, status = events[-1], key[1]
    values = None
    if status >= midi_events.SYSEX:
        return ()
    if status & 0xF0 == midi_events.BEND:
        values = BEND_CENTER
    elif status & 0xF0 != midi_events.CONTROL:
        values = b"\0"
    elif key[2:6] == (_PARAMETER, _RPN[0], 0, _RPN[1]) and key[6] in _RPN_DEFAULTS:
        value = _RPN_DEFAULTS[key[6]] if key[7] == _DATA_ENTRY else 0
        return (*events[:-1], last._replace(data=last.data[:2] + bytes([value])))
    elif key[2] == _FIRST_MONO_POLY:
        values = bytes([_FIRST_MONO_POLY + 1, 0])
    elif key[2] >= 0:
        values = bytes([key[2], CONTROLLER_DEFAULTS.get(key[2], 0)])
    return (last._replace(data=last.data[:1] + values),) if values else ()


def _get_data(events: Sequence[Event]) -> list[bytes]:
    return [event.data for event in events]


def build_transition(piece: Piece, current: State, target: State, tick: int) -> list[Event]:
    """Build the events at `tick` that turn the state `current` into `target`."""
    # A reset is sent if it is new, or if nothing else can undo a SysEx setting.
    reset_ports = {
        key[0]
        for key, events in target.items()
        if key[1:] == (midi_events.SYSEX, _RESET)
        and (
            _get_data(events) != _get_data(current.get(key, ()))
            or any(other[:2] == key[:2] and other not in target for other in current)
        )
    }
    current = {key: events for key, events in current.items() if key[0] not in reset_ports}
    defaults = {
        key: _build_default(key, events) for key, events in current.items() if key not in target
    }
    changes = {
        key: events
        for key, events in (defaults | target).items()
        if _get_data(events) != _get_data(current.get(key, ()))
    }
    for port, status, *detail in list(changes):
        # Sending a parameter changes the selection, and a drum-part SysEx changes the program.
        if detail[:1] == [_PARAMETER] and (key := (port, status, _SELECTION)) in target:
            changes[key] = target[key]
        if status == midi_events.SYSEX and detail[2:3] == [_ROLAND]:
            changes |= {
                key: events
                for key, events in target.items()
                if key[0] == port and key[1] & 0xF0 == midi_events.PROGRAM
            }

    def get_order(key: StateKey) -> int:
        if key[1] == midi_events.SYSEX:
            return 0
        return 1 if key[1] & 0xF0 == midi_events.PROGRAM else 3 if key[2:] == (_SELECTION,) else 2

    # Events of one tick play in track order, so SysEx goes on the first track of its port.
    ports = midi_events.get_track_ports(piece.events)
    first_tracks = {port: track for track, port in sorted(({0: 0} | ports).items(), reverse=True)}
    return [
        Event(tick, first_tracks.get(key[0], track) if key[1] == midi_events.SYSEX else track, data)
        for key in sorted(changes, key=get_order)
        for _, track, data in changes[key]
    ]


def build_pedal_releases(state: State, tick: int) -> list[Event]:
    """Build events that lift each pedal that is down in `state`, and update `state`."""
    releases = []
    for key, (event, *_) in state.items():
        is_pedal = key[2:] in ((midi_events.PEDAL,), (SOSTENUTO,))
        if key[1] & 0xF0 == midi_events.CONTROL and is_pedal and event.data[2] >= 64:
            releases.append(Event(tick, event.track, event.data[:2] + b"\0"))
            state[key] = (releases[-1],)
    return releases


def select_channel_events(piece: Piece, part: Part) -> list[Event]:
    """Return the channel messages of any track on the port and channel of `part`."""
    ports = midi_events.get_track_ports(piece.events)
    return [
        event
        for event in piece.events
        if event.channel == part.channel and ports.get(event.track, 0) == part.port
    ]


def replace_events(piece: Piece, removed: Iterable[Event], added: Iterable[Event]) -> Piece:
    """Return `piece` without `removed`, and with `added` after the other events of their tick."""
    removed = set(removed)
    events = [event for event in piece.events if event not in removed]
    return replace(piece, events=sorted([*events, *added], key=attrgetter("tick")))
