"""Empty bars after a piece's last, ready to be composed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.score import events as midi_events
from descant.score.edits.channel_state import (
    CONTROLLER_DEFAULTS,
    MODULATION,
    SOSTENUTO,
    TEMPO_KEY,
    State,
    build_transition,
    compute_states,
    replace_events,
)
from descant.score.edits.controllers import is_bend, is_controller
from descant.score.edits.scope import get_parse_graph
from descant.score.edits.tempo_map import get_tempos_at, list_beat_ticks
from descant.score.events import MICROSECONDS_PER_MINUTE
from descant.score.graph import PHRASE_BARS, Section
from descant.score.piece import Part, Piece, build_notes

_TEMPO_WINDOW_BARS = 16  # over which a changing tempo is averaged
_FADED_RATIO = 0.85  # a level below this fraction of a part's median is part of a fade
_PLACEHOLDER_PROGRAM = 127  # unpitched, so that the composer ignores it


def append_empty_sections(piece: Piece, sections: Sequence[Section], reference_bar: int) -> Piece:
    """Append `sections` in the key, meter, tempo and mix of `reference_bar`.

    A piece ends with its notes, so a placeholder part is appended too; the caller removes it.
    """
    graph = get_parse_graph(piece)
    key, meter = graph.get_key_at_bar(reference_bar), piece.bars.meters[reference_bar]
    bar_ticks = round(meter.quarters_per_bar * piece.ticks_per_quarter)
    seam_tick = int(piece.bars.line_ticks[-1])
    end_tick = seam_tick + sum(section.bar_count for section in sections) * bar_ticks
    # Events after the last bar, such as a closing reset, stay after the last bar.
    tail_events = [event for event in piece.events if event.tick >= seam_tick]
    added_events = [
        event._replace(tick=event.tick + end_tick - seam_tick)
        for event in tail_events
        if not event.is_meta(midi_events.METER)
    ]
    current_state = compute_states(piece, [seam_tick])[seam_tick]
    target_state = _compute_steady_state(piece, reference_bar)
    added_events += build_transition(piece, current_state, target_state, seam_tick)
    if piece.bars.meters[-1] != meter or seam_tick - piece.bars.line_ticks[-2] != bar_ticks:
        added_events.append(midi_events.build_meter_event(meter, seam_tick))
    if piece.get_meta_events(midi_events.MARKER):
        for section in sections:
            tick = seam_tick + (section.start_bar - len(piece.bars)) * bar_ticks
            marker = midi_events.build_meta_event(midi_events.MARKER, section.name.encode(), tick)
            added_events.append(marker)
    placeholder_notes = build_notes([end_tick - bar_ticks], [end_tick], 0, 1)
    added_sections = [
        replace(section, key=None if key == graph.key else key) for section in sections
    ]
    return replace(
        replace_events(piece, tail_events, added_events),
        parts=[*piece.parts, Part("", _PLACEHOLDER_PROGRAM, placeholder_notes, -1, 0)],
        graph=replace(
            graph, sections=(*graph.sections, *added_sections), roles=(*graph.roles, "counter")
        ),
    )


def compute_steady_tempo(piece: Piece, reference_bar: int) -> float:
    """Return the tempo at `reference_bar` if it has held for a phrase, else the recent median."""
    line_ticks = piece.bars.line_ticks
    start_tick = line_ticks[max(reference_bar + 1 - _TEMPO_WINDOW_BARS, 0)]
    ticks = list_beat_ticks(piece, start_tick, line_ticks[reference_bar + 1])
    tempos = get_tempos_at(piece, ticks)
    recent_tempos = tempos[ticks >= line_ticks[max(reference_bar + 1 - PHRASE_BARS, 0)]]
    return float(tempos[-1] if np.ptp(recent_tempos) == 0 else np.median(tempos))


def _compute_steady_state(piece: Piece, reference_bar: int) -> State:
    """Compute the state at the last onset up to `reference_bar`, less any fade or gesture."""
    line_ticks = piece.bars.line_ticks
    onsets = np.concatenate([part.notes["start"] for part in piece.parts])
    earlier_onsets = onsets[onsets < line_ticks[reference_bar + 1]]
    reference_tick = int(earlier_onsets.max(initial=onsets.min())) + 1
    middle_tick = int(np.median(onsets)) + 1
    states = compute_states(piece, [reference_tick, middle_tick])
    # SysEx comes from the middle of the piece, as it may fade the master volume at the end.
    state = {
        key: value for key, value in states[reference_tick].items() if key[1] != midi_events.SYSEX
    }
    state |= {
        key: value for key, value in states[middle_tick].items() if key[1] == midi_events.SYSEX
    }
    quarters_per_beat = float(piece.bars.meters[reference_bar].quarters_per_beat)
    microseconds = round(
        MICROSECONDS_PER_MINUTE / compute_steady_tempo(piece, reference_bar) / quarters_per_beat
    )
    state[TEMPO_KEY] = (midi_events.build_tempo_event(microseconds),)
    bend_values = {event.data for event in piece.events if is_bend(event)}
    for key, (event, *_) in list(state.items()):
        is_moving_bend = is_bend(event) and sum(value[0] == key[1] for value in bend_values) > 1
        gestures = (midi_events.PEDAL, SOSTENUTO, MODULATION)
        if is_moving_bend or any(is_controller(event, controller) for controller in gestures):
            del state[key]
    for part in piece.parts:
        for controller in (midi_events.VOLUME, midi_events.EXPRESSION):
            key = (part.port, midi_events.CONTROL | part.channel, controller)
            default = CONTROLLER_DEFAULTS[controller]
            levels = piece.get_control_values(part, controller, part.notes["start"], default)
            if key in state and len(levels):
                event, median = state[key][0], round(np.median(levels))
                if event.data[2] < _FADED_RATIO * median:
                    state[key] = (event._replace(data=event.data[:2] + bytes([median])),)
    return state
