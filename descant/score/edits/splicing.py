"""Reordering bars. Each run of bars takes its notes, chords, key and MIDI state with it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from descant.score import events as midi_events
from descant.score.edits.channel_state import (
    State,
    build_pedal_releases,
    build_transition,
    compute_states,
    is_stateful,
)
from descant.score.edits.meter import write_time_signatures
from descant.score.edits.scope import Scope, get_early_ticks, get_parse_graph, merge_chord_spans
from descant.score.edits.sections import find_section_marker
from descant.score.events import Event
from descant.score.graph import ChordSpan, Section
from descant.score.keyswitches import select_latching_keyswitches
from descant.score.piece import NoteArray, Part, Piece, sort_notes

#: A restored keyswitch precedes its first note by this fraction of a quarter note.
_KEYSWITCH_LEAD_DIVISOR = 32


@dataclass(frozen=True)
class EmptyBars:
    """`count` bars of rest, in the meter and section of the bar before them."""

    count: int


@dataclass(frozen=True)
class _Run:
    """The source bars `start_bar` to `end_bar`, or as many empty bars like `start_bar`.

    The first note starts `lead_ticks` before the bar line, and `shift_ticks` maps source ticks to
    those of the result.
    """

    start_bar: int
    end_bar: int
    start_tick: int
    end_tick: int
    shift_ticks: int
    lead_ticks: int = 0
    is_empty: bool = False


def splice_bars(piece: Piece, spans: Sequence[tuple[int, int] | EmptyBars]) -> Piece:
    """Build a piece from the half-open bar ranges `spans` of `piece`, in their order."""
    runs = _plan_runs(piece, spans)
    graph = get_parse_graph(piece)
    sections, markers = _splice_sections(piece, runs)
    chords = (
        ChordSpan(
            max(span.start_tick, run.start_tick) + run.shift_ticks,
            min(span.end_tick, run.end_tick) + run.shift_ticks,
            span.chord,
        )
        for run in runs
        for span in graph.chords
        if not run.is_empty and span.start_tick < run.end_tick and span.end_tick > run.start_tick
    )
    spliced = replace(
        piece,
        parts=[replace(part, notes=_splice_notes(piece, part, runs)) for part in piece.parts],
        events=[*_splice_events(piece, runs), *markers],
        graph=replace(graph, sections=sections, chords=merge_chord_spans(chords)),
    )
    bar_lengths = np.diff(piece.bars.line_ticks).tolist()
    source_bars = [
        run.start_bar if run.is_empty else bar
        for run in runs
        for bar in range(run.start_bar, run.end_bar)
    ]
    return write_time_signatures(
        spliced, [(piece.bars.meters[bar], bar_lengths[bar]) for bar in source_bars]
    )


def _plan_runs(piece: Piece, spans: Sequence[tuple[int, int] | EmptyBars]) -> list[_Run]:
    merged: list[tuple[int, int] | EmptyBars] = []
    for span in spans:
        previous = merged[-1] if merged else None
        if isinstance(span, tuple) and isinstance(previous, tuple) and previous[1] == span[0]:
            merged[-1] = (previous[0], span[1])
        elif isinstance(span, EmptyBars) and isinstance(previous, EmptyBars):
            merged[-1] = EmptyBars(previous.count + span.count)
        elif isinstance(span, EmptyBars) or span[0] < span[1]:
            merged.append(span)
    line_ticks = piece.bars.line_ticks.tolist()
    onsets = np.sort(np.concatenate([part.notes["start"] for part in piece.parts]))
    runs: list[_Run] = []
    tick = 0
    for span in merged:
        if isinstance(span, EmptyBars):
            bar = max(runs[-1].end_bar - 1 if runs else 0, int(piece.bars.has_pickup))
            start_tick = line_ticks[bar]
            end_tick = start_tick + span.count * (line_ticks[bar + 1] - start_tick)
            run = _Run(bar, bar + span.count, start_tick, end_tick, tick - start_tick, 0, True)
        else:
            start_tick, end_tick = line_ticks[span[0]], line_ticks[span[1]]
            earliest_tick = Scope((span,), ()).get_onset_ranges(piece)[0, 0]
            early_onsets = onsets[(onsets >= earliest_tick) & (onsets < start_tick)]
            lead_ticks = start_tick - int(early_onsets.min(initial=start_tick)) if tick else 0
            run = _Run(*span, start_tick, end_tick, tick - start_tick, lead_ticks)
        runs.append(run)
        tick = run.end_tick + run.shift_ticks
    return runs


def _is_final(piece: Piece, runs: list[_Run], run: _Run) -> bool:
    """Return whether `run` ends both the source and the result, and so keeps its tail."""
    return run is runs[-1] and run.end_bar == len(piece.bars) and not run.is_empty


def _splice_notes(piece: Piece, part: Part, runs: list[_Run]) -> NoteArray:
    chunks = [part.notes[:0]]
    keyswitches = select_latching_keyswitches(part)
    for run in runs:
        if run.is_empty:
            continue
        scope = Scope(((run.start_bar, run.end_bar),), ())
        notes = part.notes[scope.contains_onsets(piece, part.notes["start"])]
        if not _is_final(piece, runs, run):
            notes["end"] = notes["end"].clip(max=run.end_tick)
        notes["start"] = (notes["start"] + run.shift_ticks).clip(0)
        notes["end"] = (notes["end"] + run.shift_ticks).clip(notes["start"])
        # A note that starts early must not be cut by the end of the same pitch before the seam.
        seam_tick = run.start_tick + run.shift_ticks
        for start, pitch in notes[notes["start"] < seam_tick][["start", "pitch"]].tolist():
            previous = chunks[-1]
            previous["end"][(previous["pitch"] == pitch) & (previous["end"] > start)] = start
        chunks.append(notes)
        if len(keyswitches):
            chunks.insert(-1, _restore_keyswitch(piece, keyswitches, chunks, run))
    return sort_notes(np.concatenate(chunks))


def _restore_keyswitch(
    piece: Piece, keyswitches: NoteArray, chunks: list[NoteArray], run: _Run
) -> NoteArray:
    """Return the keyswitch that `run`, the last of `chunks`, had, unless it is still in force."""
    played = chunks[-1][~np.isin(chunks[-1]["pitch"], keyswitches["pitch"])]
    if not len(played):
        return played
    first_tick, notes = played["start"][0], sort_notes(np.concatenate(chunks))
    expected = keyswitches[keyswitches["start"] + run.shift_ticks <= first_tick][-1:].copy()
    actual = notes[np.isin(notes["pitch"], keyswitches["pitch"]) & (notes["start"] <= first_tick)]
    expected["start"] = max(first_tick - piece.ticks_per_quarter // _KEYSWITCH_LEAD_DIVISOR, 0)
    expected["end"] = expected["start"] + piece.ticks_per_quarter // _KEYSWITCH_LEAD_DIVISOR
    return np.compress(~np.isin(expected["pitch"], actual["pitch"][-1:]), expected)


def _is_header_event(event: Event) -> bool:
    """Return whether `event` describes its track or the file, and so stays at tick 0."""
    if event.is_meta(midi_events.TRACK_NAME) or event.is_meta(midi_events.PORT):
        return True
    is_timed = event.is_meta(midi_events.MARKER) or event.is_meta(midi_events.LYRIC)
    is_meta = event.data[0] == midi_events.META
    return not event.tick and is_meta and not is_timed and not is_stateful(event)


def _is_conductor_event(event: Event) -> bool:
    return event.data[0] == midi_events.META and not event.is_meta(midi_events.LYRIC)


def _splice_events(piece: Piece, runs: list[_Run]) -> list[Event]:
    """Conductor events switch runs on the bar line; the rest, before the run's earliest note."""
    events = [event._replace(tick=0) for event in piece.events if _is_header_event(event)]
    section_markers = set(_find_section_markers(piece).values())
    movable = [
        event
        for event in piece.events
        if not _is_header_event(event)
        and not event.is_meta(midi_events.METER)
        and event not in section_markers
    ]
    for is_conductor in (True, False):
        stream = [event for event in movable if _is_conductor_event(event) == is_conductor]
        leads = [0 if is_conductor else run.lead_ticks for run in runs]
        ranges = [
            (run.start_tick - lead, run.end_tick - next_lead)
            for run, lead, next_lead in zip(runs, leads, [*leads[1:], 0], strict=True)
        ]
        states = compute_states(piece, (tick for start, end in ranges for tick in (start + 1, end)))
        for tick, state in states.items():
            states[tick] = {key: state[key] for key in state if (key[0] < 0) == is_conductor}
        ticks = [event.tick for event in stream]
        current: State = {}
        for run, (start, end) in zip(runs, ranges, strict=True):
            seam_tick = start + run.shift_ticks
            events += build_pedal_releases(current, seam_tick)
            if run.is_empty and run is not runs[0]:
                continue
            stop = len(stream) if _is_final(piece, runs, run) else bisect_left(ticks, end)
            copied = [] if run.is_empty else stream[bisect_left(ticks, start) : stop]
            if start or seam_tick or run.is_empty:
                events += build_transition(piece, current, states[start + 1], seam_tick)
                copied = [event for event in copied if event.tick > start or not is_stateful(event)]
            events += [event._replace(tick=event.tick + run.shift_ticks) for event in copied]
            current = dict(states[start + 1 if run.is_empty else end])
        if not _is_final(piece, runs, runs[-1]):
            events += build_pedal_releases(current, runs[-1].end_tick + runs[-1].shift_ticks)
    return events


def _find_section_markers(piece: Piece) -> dict[int, Event]:
    """Find the marker that names each section, keyed by the section's first bar."""
    return {
        section.start_bar: marker
        for section in get_parse_graph(piece).sections
        if (marker := find_section_marker(piece, section))
    }


def _splice_sections(piece: Piece, runs: list[_Run]) -> tuple[tuple[Section, ...], list[Event]]:
    """Return the sections and their markers. Pieces of one section that meet are joined."""
    source_markers = _find_section_markers(piece)
    sections: list[Section] = []
    markers: list[Event] = []
    previous_source, is_previous_complete = None, False
    for run in runs:
        source_end_bar = run.start_bar + 1 if run.is_empty else run.end_bar
        for source in get_parse_graph(piece).sections:
            start_bar = max(source.start_bar, run.start_bar)
            end_bar = min(source.end_bar, source_end_bar)
            if start_bar >= end_bar:
                continue
            bar_count = run.end_bar - run.start_bar if run.is_empty else end_bar - start_bar
            position = sections[-1].end_bar if sections else 0
            is_restart = is_previous_complete and start_bar == source.start_bar and not run.is_empty
            if source is previous_source and not is_restart:
                sections[-1] = replace(sections[-1], end_bar=position + bar_count)
            else:
                sections.append(replace(source, start_bar=position, end_bar=position + bar_count))
                if marker := source_markers.get(source.start_bar):
                    tick = int(piece.bars.line_ticks[start_bar]) + run.shift_ticks
                    markers.append(marker._replace(tick=tick))
            previous_source = source
            is_previous_complete = end_bar == source.end_bar and (
                bool(position) or not run.is_empty
            )
    return tuple(sections), markers


def trim_leading_ticks(piece: Piece, first_onset: int) -> Piece:
    """Remove the whole eighth notes before `first_onset`, making the first bar a pickup."""
    eighth_ticks = max(piece.ticks_per_quarter // 2, 1)
    cut_ticks = (first_onset + get_early_ticks(piece)) // eighth_ticks * eighth_ticks
    bar_lengths = np.diff(piece.bars.line_ticks).tolist()
    if not 0 < cut_ticks < bar_lengths[0]:
        return piece
    parts = [replace(part, notes=part.notes.copy()) for part in piece.parts]
    for part in parts:
        for name in ("start", "end"):
            part.notes[name] = (part.notes[name] - cut_ticks).clip(0)
    states = compute_states(piece, [cut_ticks + 1])
    events = build_transition(piece, {}, states[cut_ticks + 1], 0) + [
        event._replace(tick=max(event.tick - cut_ticks, 0))
        for event in piece.events
        if event.tick > cut_ticks or not is_stateful(event)
    ]
    graph = get_parse_graph(piece)
    chords = tuple(
        ChordSpan(max(span.start_tick - cut_ticks, 0), span.end_tick - cut_ticks, span.chord)
        for span in graph.chords
        if span.end_tick > cut_ticks
    )
    bar_lengths[0] -= cut_ticks
    trimmed = replace(piece, parts=parts, events=events, graph=replace(graph, chords=chords))
    return write_time_signatures(trimmed, list(zip(piece.bars.meters, bar_lengths, strict=True)))
