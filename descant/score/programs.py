"""Which program, or drum kit, each channel plays over time under GM, GM2, GS and XG."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.piece import DRUM_CHANNEL, IntArray

GM2_DRUM_BANK, _XG_DRUM_BANK = 120, 127
#: A sound is a program number, plus this for a drum kit.
DRUM_SOUND_OFFSET = 128


class SoundChange(NamedTuple):
    tick: int
    track: int
    program: int
    is_drum: bool


def collect_sound_changes(
    events: list[Event], ports: dict[int, int]
) -> dict[tuple[int, int], list[SoundChange]]:
    """Collect the sound changes in `events` by port and channel. `ports` is keyed by track."""
    changes: dict[tuple[int, int], list[SoundChange]] = defaultdict(list)
    is_drum: dict[tuple[int, int], bool] = {}
    drum_banks = {GM2_DRUM_BANK}
    for tick, track, data in events:
        status, channel, port = data[0] & 0xF0, data[0] & 0x0F, ports.get(track, 0)
        if status == midi_events.PROGRAM:
            is_kit = is_drum.get((port, channel), channel == DRUM_CHANNEL)
            changes[port, channel].append(SoundChange(tick, track, data[1], is_kit))
        elif status == midi_events.CONTROL:
            if data[1] == midi_events.BANK and channel != DRUM_CHANNEL:
                is_drum[port, channel] = data[2] in drum_banks
        elif _is_xg_system_on(data):
            drum_banks.add(_XG_DRUM_BANK)
        elif _is_gs_rhythm_part(data):
            channel = _convert_gs_block(data[6] & 0x0F)
            is_drum[port, channel] = data[8:9] > b"\0"
            changes[port, channel].append(SoundChange(tick, track, 0, is_drum[port, channel]))
    return changes


def get_active_sounds(
    changes: list[SoundChange], track: int, channel: int, ticks: IntArray
) -> IntArray:
    """Return the sound of a note on `track` at each of `ticks`, from its channel's `changes`."""
    # Tracks that share a channel but select their own sounds mean to keep them.
    track_changes = [change for change in changes if change.track == track]
    default = SoundChange(-1, track, 0, channel == DRUM_CHANNEL)
    change_ticks, _, programs, is_drum = np.array([default, *(track_changes or changes)]).T
    sounds = programs + DRUM_SOUND_OFFSET * is_drum
    return np.asarray(sounds[np.searchsorted(change_ticks, ticks, "right") - 1])


def _is_xg_system_on(data: bytes) -> bool:
    return data[:2] == b"\xf0\x43" and data[3:7] == b"\x4c\0\0\x7e"


def _is_gs_rhythm_part(data: bytes) -> bool:
    """Return whether `data` is the GS message "use for rhythm part"."""
    return data[:2] == b"\xf0\x41" and data[3:6] + data[7:8] == b"\x42\x12\x40\x15"


def _convert_gs_block(block: int) -> int:
    """Convert a GS part block to its channel. Block 0 is the drum channel, and 1-9 precede it."""
    if block == 0:
        return DRUM_CHANNEL
    return block - 1 if block <= DRUM_CHANNEL else block
