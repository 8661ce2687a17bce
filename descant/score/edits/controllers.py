"""Edits of a channel's controllers and pitch bends within a scope."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from descant.score import events as midi_events
from descant.score.edits.channel_state import (
    BEND_CENTER,
    CONTROLLER_DEFAULTS,
    DEFAULT_VOLUME,
    is_reset,
    replace_events,
    select_channel_events,
)
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.events import Event
from descant.score.piece import IntArray, NoteArray, Part, Piece

PEDAL_DOWN = 64  # the lowest value at which a pedal is down
_PEDAL_LAG_DIVISOR = 16  # the pedal goes down this fraction of a quarter note after its chord


def is_bend(event: Event) -> bool:
    return event.data[0] & 0xF0 == midi_events.BEND


def is_controller(event: Event, controller: int) -> bool:
    return event.data[0] & 0xF0 == midi_events.CONTROL and event.data[1] == controller


def list_channel_parts(piece: Piece, scope: Scope) -> list[Part]:
    """List one single-channel part for each channel of the scope's parts."""
    parts = (part for index in scope.parts for part in piece.parts[index].split_by_channel())
    return list({(part.port, part.channel): part for part in parts}.values())


def _get_channel_onsets(piece: Piece, part: Part) -> np.ndarray:
    return np.concatenate(
        [
            other.notes["start"]
            for whole_part in piece.parts
            for other in whole_part.split_by_channel()
            if (other.port, other.channel) == (part.port, part.channel)
        ]
    )


def _list_event_ranges(piece: Piece, scope: Scope, part: Part) -> list[tuple[int, float]]:
    """List the scope's tick ranges, each edge moved up to any note of `part` that precedes it."""
    onsets = _get_channel_onsets(piece, part)
    ranges: list[tuple[int, float]] = []
    for edges, earliest in zip(
        scope.get_tick_ranges(piece), scope.get_onset_ranges(piece), strict=True
    ):
        start, end = (
            int(onsets[onsets >= earliest[side]].min(initial=edges[side])) for side in (0, 1)
        )
        ranges.append((start, end if end < piece.bars.line_ticks[-1] else np.inf))
    return ranges


def _override_value(
    piece: Piece, events: list[Event], default: Event, value: Event, start: int, end: float
) -> Piece:
    """Replace `events`, one setting's changes, with `value` from `start` up to `end`."""
    removed = [event for event in events if start <= event.tick < end]
    reset_ticks = [
        event.tick for event in piece.events if start < event.tick < end and is_reset(event)
    ]
    added = [value._replace(tick=tick) for tick in (start, *reset_ticks)]
    restored = [default, *(event for event in events if event.tick < end)][-1]
    if end < np.inf and restored.data != value.data and all(event.tick != end for event in events):
        added.append(restored._replace(tick=int(end)))
    return replace_events(piece, removed, added)


def set_controller(piece: Piece, scope: Scope, controller: int, value: int) -> Piece:
    """Hold `controller` at `value` on the scope's channels, and restore it after the scope."""
    for part in list_channel_parts(piece, scope):
        default_event, override_event = (
            midi_events.build_control_event(part.track, part.channel, controller, level)
            for level in (CONTROLLER_DEFAULTS.get(controller, 0), value)
        )
        for start, end in _list_event_ranges(piece, scope, part):
            events = [
                event
                for event in select_channel_events(piece, part)
                if is_controller(event, controller)
            ]
            piece = _override_value(piece, events, default_event, override_event, start, end)
    return piece


def mute_parts(piece: Piece, scope: Scope) -> Piece:
    """Follow each volume in `scope` with a volume of 0, which `unmute_parts` removes."""
    for part in list_channel_parts(piece, scope):
        for start, end in _list_event_ranges(piece, scope, part):
            events = _select_volumes(piece, part)
            silence = _build_volume(part, 0, start)
            added = [silence, *(
                silence._replace(tick=event.tick, track=event.track)
                for event in piece.events
                if start <= event.tick < end and is_reset(event)
            ), *(
                silence._replace(tick=event.tick, track=event.track)
                for event in events
                if start <= event.tick < end and event.data[2]
            )]  # fmt: skip
            piece = replace_events(
                piece, (), [*dict.fromkeys(added), *_build_volume_restore(piece, part, end)]
            )
    return piece


def unmute_parts(piece: Piece, scope: Scope) -> Piece:
    """Remove each volume of 0 in `scope`, so that the volume before it applies."""
    for part in list_channel_parts(piece, scope):
        for start, end in _list_event_ranges(piece, scope, part):
            events = _select_volumes(piece, part)
            removed = [event for event in events if start <= event.tick < end and not event.data[2]]
            earlier = [event.data[2] for event in events if event.tick < start]
            is_muted_at_start = earlier[-1:] == [0]
            added = _build_volume_restore(piece, part, end) if removed or is_muted_at_start else []
            if is_muted_at_start and not any(
                event.tick == start and event.data[2] for event in events
            ):
                added.append(
                    _build_volume(part, [DEFAULT_VOLUME, *filter(None, earlier)][-1], start)
                )
            piece = replace_events(piece, removed, added)
    return piece


def _select_volumes(piece: Piece, part: Part) -> list[Event]:
    return [
        event
        for event in select_channel_events(piece, part)
        if is_controller(event, midi_events.VOLUME)
    ]


def _build_volume(part: Part, volume: int, tick: int) -> Event:
    return midi_events.build_control_event(
        part.track, part.channel, midi_events.VOLUME, volume, tick
    )


def _build_volume_restore(piece: Piece, part: Part, tick: float) -> list[Event]:
    """Build an event that restates the volume of `part` at `tick`, unless that is the end."""
    if tick == np.inf:
        return []
    volume = piece.get_control_values(part, midi_events.VOLUME, tick, DEFAULT_VOLUME)
    return [_build_volume(part, int(volume), int(tick))]


def remove_bends(piece: Piece, scope: Scope) -> Piece:
    """Center the pitch wheel of the scope's channels, and restore it after the scope."""
    for part in list_channel_parts(piece, scope):
        for start, end in _list_event_ranges(piece, scope, part):
            piece = _center_bend(piece, part, start, end)
    return piece


def remove_orphaned_bends(piece: Piece, scope: Scope) -> Piece:
    """Remove the bends that belong to the notes in `scope`, which are about to be replaced.

    Bends stay where other notes on the channel use them, and a constant bend is a tuning.
    """
    for part in list_channel_parts(piece, scope):
        bends = [event for event in select_channel_events(piece, part) if is_bend(event)]
        if len({event.data for event in bends}) < 2:
            continue
        other_onsets = np.concatenate(
            [
                other.notes["start"][~(scope.get_note_mask(piece, index) & (index in scope.parts))]
                for index, other in enumerate(piece.parts)
                if other.port == part.port and part.channel in other.channels
            ]
        )
        for start, end in _list_event_ranges(piece, scope, part):
            if not ((other_onsets >= start) & (other_onsets < end)).any():
                piece = _center_bend(piece, part, start, end)
    return piece


def _center_bend(piece: Piece, part: Part, start: int, end: float) -> Piece:
    bends = [event for event in select_channel_events(piece, part) if is_bend(event)]
    center = Event(0, part.track, bytes([midi_events.BEND | part.channel]) + BEND_CENTER)
    active = [center, *(event for event in bends if event.tick < start)][-1]
    if all(
        event.data == center.data
        for event in (active, *(event for event in bends if start <= event.tick < end))
    ):
        return piece
    piece = _override_value(piece, bends, center, center, start, end)
    return replace_events(
        piece, [center._replace(tick=start)] if active.data == center.data else [], ()
    )


def release_pedals(piece: Piece, scope: Scope) -> Piece:
    """Lift the sustain pedal of the scope's channels wherever it is down in the scope."""
    for index in scope.parts:
        ticks = scope.get_tick_ranges(piece)[:, 0]
        pedal = piece.get_control_values(piece.parts[index], midi_events.PEDAL, ticks, 0)
        if (pedal >= PEDAL_DOWN).any():
            piece = set_controller(piece, scope.replace_parts([index]), midi_events.PEDAL, 0)
    return piece


def retake_pedals(piece: Piece, scope: Scope, ticks: Sequence[int]) -> Piece:
    """Lift the sustain pedal and press it again at each of `ticks` that it is held through."""
    lag_ticks = piece.ticks_per_quarter // _PEDAL_LAG_DIVISOR
    added = []
    for part in list_channel_parts(piece, scope):
        events = select_channel_events(piece, part)
        pedal_ticks = np.array(
            [event.tick for event in events if is_controller(event, midi_events.PEDAL)]
        )
        values = piece.get_control_values(part, midi_events.PEDAL, ticks, 0).tolist()
        for tick, value in zip(ticks, values, strict=True):
            if value >= PEDAL_DOWN and np.abs(pedal_ticks - tick).min() > 2 * lag_ticks:
                added += [
                    midi_events.build_control_event(
                        part.track, part.channel, midi_events.PEDAL, *change
                    )
                    for change in ((0, tick), (value, tick + lag_ticks))
                ]
    return replace_events(piece, (), added)


def advance_bends(piece: Piece, part: Part, old_notes: NoteArray, new_starts: IntArray) -> Piece:
    """Move each bend that prepares one of `old_notes` to its entry of `new_starts`, if earlier."""
    moved = {}
    for single in part.split_by_channel():
        bends = list(filter(is_bend, select_channel_events(piece, single)))
        ticks = [event.tick for event in bends]
        is_on_channel = (old_notes["channel"] == single.channel) | (not part.other_channels)
        for old, new in zip(
            old_notes["start"][is_on_channel], new_starts[is_on_channel], strict=True
        ):
            for event in bends[bisect_right(ticks, new) : bisect_right(ticks, old)]:
                moved[event] = int(new)
    events = [
        event._replace(tick=moved[event]) if event in moved else event for event in piece.events
    ]
    return replace(piece, events=sorted(events, key=lambda event: event.tick))


def continue_pedaling(piece: Piece, start_tick: int) -> Piece:
    """From `start_tick`, pedal each chord on the channels that were mostly pedaled before."""
    lag_ticks = piece.ticks_per_quarter // _PEDAL_LAG_DIVISOR
    spans = [span for span in get_parse_graph(piece).chords if span.end_tick > start_tick]
    events = {}
    for part in piece.parts:
        is_earlier = part.notes["start"] < start_tick
        ends = part.notes["end"][is_earlier]
        is_pedaled = piece.get_control_values(part, midi_events.PEDAL, ends - 1, 0) >= PEDAL_DOWN
        if not is_earlier.all() and 2 * is_pedaled.sum() > len(ends):
            events[part.port, part.channel] = [
                midi_events.build_control_event(
                    part.track, part.channel, midi_events.PEDAL, *change
                )
                for span in spans
                for change in (
                    (127, max(span.start_tick, start_tick) + lag_ticks),
                    (0, span.end_tick),
                )
            ]
    return replace_events(piece, (), chain.from_iterable(events.values()))


def copy_gestures(
    source: Piece, piece: Piece, scope: Scope, bar_pairs: Sequence[tuple[int, int]]
) -> Piece:
    """Give each target bar of `bar_pairs` the bends and pedaling of its source bar in `source`.

    A channel that also plays outside the parts of `scope` keeps its own.
    """
    line_ticks = source.bars.line_ticks.tolist()
    shared_channels = {
        (part.port, channel)
        for index, part in enumerate(source.parts)
        if not scope.has_whole_part(index)
        for channel in part.channels
    }
    for part in list_channel_parts(source, scope):
        channel_events = select_channel_events(source, part)
        neutral_values = (
            bytes([midi_events.BEND | part.channel]) + BEND_CENTER,
            bytes([midi_events.CONTROL | part.channel, midi_events.PEDAL, 0]),
        )
        for neutral, is_gesture in zip(neutral_values, (is_bend, _is_pedal), strict=True):
            events = [Event(-1, part.track, neutral), *filter(is_gesture, channel_events)]
            if len(events) == 1 or (part.port, part.channel) in shared_channels:
                continue
            ticks = [event.tick for event in events]
            added = []
            for source_bar, bar in bar_pairs:
                first = bisect_right(ticks, line_ticks[source_bar]) - 1
                last = bisect_left(ticks, line_ticks[source_bar + 1])
                shift = line_ticks[bar] - line_ticks[source_bar]
                added += [
                    event._replace(tick=max(event.tick + shift, line_ticks[bar]))
                    for event in events[first:last]
                ]
            for _, end_bar in scope.spans:
                tick = line_ticks[end_bar]
                added.append(events[bisect_right(ticks, tick) - 1]._replace(tick=tick))
            removed = [
                event
                for event in select_channel_events(piece, part)
                if is_gesture(event) and scope.contains_ticks(source, event.tick)
            ]
            piece = replace_events(piece, removed, added)
    return piece


def _is_pedal(event: Event) -> bool:
    return is_controller(event, midi_events.PEDAL)
