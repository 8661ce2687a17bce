"""Expression within notes: swells on CC 11, and a lead's bends and vibrato."""

from collections.abc import Iterator

import numpy as np

from descant.models.arranger.selection import get_groove
from descant.models.plan import Plan, Player
from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.instruments import INSTRUMENTS
from descant.score.piece import Part

#: Bowed, blown and sung programs, and pads: those whose level can change within a note.
SUSTAINED_PROGRAMS = frozenset((*range(40, 45), *range(48, 55), *range(56, 80), *range(88, 96)))
BENDING_PROGRAMS = frozenset((22, 40, 56, 59, 77, 104, *range(64, 68), 71, *range(80, 88))).union(
    INSTRUMENTS["electric guitar"].programs
)
MIN_SWELL_BEATS = 1.9
MAX_LEVEL = 127
#: A swell's level at each fraction of its note. It ends at `MAX_LEVEL`, for the notes that follow.
SWELL = ((0, 100), (0.15, 109), (0.3, 118), (0.45, 125), (0.6, 127), (0.75, 120), (0.88, 110))
MIN_VIBRATO_BEATS = 1.4
#: The modulation depth at each fraction of a long note.
VIBRATO = ((0.35, 20), (0.5, 40), (0.65, 56))
MIN_SCOOP_BEATS = 0.9
SCOOP_BEATS = 0.2
#: A scoop rises through these semitones from its note, at the default bend range of two.
SCOOP_SEMITONES = (-1.0, -0.6, -0.3, -0.1, 0.0)
_MODULATION = 1
_BEND_CENTER, _BEND_PER_SEMITONE = 8192, 4096


def build_expression_events(plan: Plan, player: Player, part: Part, beat_ticks: int) -> list[Event]:
    """Build the swells, bends and vibrato of `part`. Each ends with its note."""
    if part.is_drum:
        return []
    is_bending = player.roles in (("melody",), ("counter",)) and player.program in BENDING_PROGRAMS
    is_bending = is_bending and get_groove(plan.spec).bends
    events: list[Event] = []
    previous_pitch = 127
    for start, end, pitch in _iterate_onsets(part, beat_ticks // 8):
        beats = (end - start) / beat_ticks
        if player.program in SUSTAINED_PROGRAMS and beats >= MIN_SWELL_BEATS:
            events += _build_curve(part, midi_events.EXPRESSION, start, end, SWELL, MAX_LEVEL)
        if is_bending and beats >= MIN_VIBRATO_BEATS:
            events += _build_curve(part, _MODULATION, start, end, VIBRATO, 0)
        if is_bending and beats >= MIN_SCOOP_BEATS and pitch > previous_pitch:
            ticks = np.linspace(start, start + SCOOP_BEATS * beat_ticks, len(SCOOP_SEMITONES))
            events += map(_build_bend, [part] * len(ticks), ticks, SCOOP_SEMITONES, strict=True)
        previous_pitch = pitch
    return events


def _iterate_onsets(part: Part, chord_ticks: int) -> Iterator[tuple[int, int, int]]:
    """Yield the start, end and pitch of each note or chord, cut off at the next one."""
    notes = part.notes[np.diff(part.notes["start"], prepend=-2 * chord_ticks) > chord_ticks]
    ends = np.minimum(notes["end"], np.append(notes["start"][1:], notes["end"][-1]))
    yield from zip(notes["start"].tolist(), ends.tolist(), notes["pitch"].tolist(), strict=True)


def _build_curve(
    part: Part,
    controller: int,
    start: int,
    end: int,
    points: tuple[tuple[float, int], ...],
    rest: int,
) -> list[Event]:
    """Build `points` of `controller` between two ticks, and return it to `rest` at the end."""
    values = [(start + round(fraction * (end - start)), value) for fraction, value in points]
    return [
        midi_events.build_control_event(part.track, part.channel, controller, value, tick)
        for tick, value in (*values, (end - 1, rest))
    ]


def _build_bend(part: Part, tick: float, semitones: float) -> Event:
    high, low = divmod(round(_BEND_CENTER + _BEND_PER_SEMITONE * semitones), 128)
    return Event(round(tick), part.track, bytes([midi_events.BEND | part.channel, low, high]))
