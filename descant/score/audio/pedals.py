"""The sostenuto pedal, which midirenderer lacks and which a chunk boundary would otherwise cut."""

from dataclasses import replace

import numpy as np

from descant.score import events as midi_events
from descant.score.piece import Part, Piece

SOSTENUTO = 66
_PEDAL_DOWN_THRESHOLD = 64


def apply_sostenuto(piece: Piece, part: Part) -> Part:
    """Extend each note of `part` whose key is down when the pedal goes down, until it lifts."""
    prefix = bytes([midi_events.CONTROL | part.channel, SOSTENUTO])
    ticks = np.unique([event.tick for event in piece.events if event.data[:2] == prefix])
    if not len(ticks):
        return part
    is_down = piece.get_control_values(part, SOSTENUTO, ticks, 0) >= _PEDAL_DOWN_THRESHOLD
    edge_ticks = [*ticks[np.diff(is_down, prepend=False)].tolist(), piece.end_tick]
    notes = part.notes.copy()
    for press_tick, lift_tick in zip(edge_ticks[::2], edge_ticks[1::2], strict=False):
        is_held = (part.notes["start"] <= press_tick) & (press_tick < part.notes["end"])
        notes["end"][is_held] = notes["end"][is_held].clip(lift_tick)
    return replace(part, notes=notes)
