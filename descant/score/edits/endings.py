"""Endings: a held tonic chord, one short stab, a fade or a ritardando."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from descant.score import events as midi_events
from descant.score.edits.hits import HIT_VELOCITY, build_chord_notes, choose_hit_pitches
from descant.score.edits.tempo_map import (
    compute_ramp,
    get_tempos_at,
    list_beat_ticks,
    set_tempo,
    write_tempos,
)
from descant.score.events import Event
from descant.score.graph import ChordSpan
from descant.score.keys import get_key_at_tick
from descant.score.piece import FloatArray, IntArray, Piece, sort_notes
from descant.score.theory import Chord

#: Cue points that mark where a fade or a ritardando starts, so that it can be removed again.
FADE_CUE, RITARDANDO_CUE = b"fade out", b"ritardando"
_CUE_POINT = 0x07
BUTTON_SECONDS = 0.25
FINAL_TEMPO_RATIO = 0.6
_RITARDANDO_BARS, _HOLD_BARS = 3, 2
_FADE_SECONDS, _MAX_FADE_SHARE = 10, 1 / 3
_FINAL_VELOCITY_RATIO = 0.2
_FADE_EVENT_COUNT = 48  # expression values on each channel
_ACTIVE_BARS = 4  # a part joins the last chord if it plays within so many bars of it
_EARLY_QUARTERS = 0.125  # a note that starts so little before a bar line belongs to that bar


def set_ending(piece: Piece, ending: str, bar_count: int | None = None) -> Piece:
    """Replace the ending with "cadence", "hold", "button", "fade" or "ritardando".

    `bar_count` is the length of the held chord, the fade or the ritardando. `piece` must have a
    parse graph.
    """
    piece = remove_gradual_ending(piece)
    line_ticks = piece.bars.line_ticks
    if ending == "fade":
        return add_fade(piece, bar_count)
    if ending == "ritardando":
        start_bar = len(piece.bars) - (bar_count or count_ritardando_bars(len(piece.bars)))
        return _add_ritardando(piece, int(line_ticks[max(start_bar, 0)]))
    last_onset = max(int(part.notes["start"].max(initial=0)) for part in piece.parts)
    final_bar = int(piece.bars.get_index_at(last_onset + _EARLY_QUARTERS * piece.ticks_per_quarter))
    start_tick = int(line_ticks[final_bar])
    tonic = get_key_at_tick(piece, start_tick).build_triad(0)
    if ending == "button":
        return add_button(piece, start_tick, tonic)
    bar_ticks = round(piece.bars.meters[final_bar].quarters_per_bar * piece.ticks_per_quarter)
    held_bars = bar_count or (_HOLD_BARS if ending == "hold" else 1)
    return _end_on_chord(piece, start_tick, start_tick + held_bars * bar_ticks, tonic, None)


def count_ritardando_bars(bar_count: int) -> int:
    """Return the default length of the ritardando of a piece of `bar_count` bars."""
    return min(_RITARDANDO_BARS, (bar_count + 1) // 2)


def build_cue_event(cue: bytes, tick: int) -> Event:
    return midi_events.build_meta_event(_CUE_POINT, cue, tick)


def add_button(
    piece: Piece, tick: int, chord: Chord, part_indices: Collection[int] | None = None
) -> Piece:
    """Replace everything from `tick` on with one short, loud `chord`.

    It is struck by those of `part_indices` (by default all) that play in the last few bars.
    """
    end_tick = int(piece.convert_to_ticks(piece.convert_to_seconds(tick) + BUTTON_SECONDS))
    end_tick = min(end_tick, int(piece.bars.line_ticks[piece.bars.get_index_at(tick) + 1]))
    return _end_on_chord(piece, tick, max(end_tick, tick + 1), chord, HIT_VELOCITY, part_indices)


def add_fade(piece: Piece, bar_count: int | None = None) -> Piece:
    """Fade the last `bar_count` bars by velocity, and by expression for sustained notes."""
    if bar_count:
        start_tick = int(piece.bars.line_ticks[max(len(piece.bars) - bar_count, 0)])
    else:
        fade_seconds = min(_FADE_SECONDS, _MAX_FADE_SHARE * piece.seconds)
        start_tick = int(piece.convert_to_ticks(piece.seconds - fade_seconds))
    ticks = np.unique(np.linspace(start_tick, piece.end_tick - 1, _FADE_EVENT_COUNT).astype(int))
    gains = np.sqrt(compute_ramp(1, 0, len(ticks)))
    events = [
        event for event in piece.events if not (_is_expression(event) and event.tick >= start_tick)
    ]
    events.append(build_cue_event(FADE_CUE, start_tick))
    for part in {(part.port, part.channel): part for part in piece.parts}.values():
        levels = piece.get_control_values(part, midi_events.EXPRESSION, ticks, 127) * gains
        events += [
            midi_events.build_control_event(
                part.track, part.channel, midi_events.EXPRESSION, round(level), tick
            )
            for tick, level in zip(ticks.tolist(), levels.tolist(), strict=True)
        ]
    faded = _scale_by_fade(piece, start_tick, 1)
    return replace(faded, events=sorted(events, key=lambda event: event.tick))


def remove_gradual_ending(piece: Piece) -> Piece:
    """Undo a fade or a ritardando that this module added, to within rounding of the velocities."""
    for cue in piece.get_meta_events(_CUE_POINT):
        if cue.data[2:] == FADE_CUE:
            piece = _scale_by_fade(piece, cue.tick, -1)
            events = [
                event
                for event in piece.events
                if not (_is_expression(event) and event.tick > cue.tick)
            ]
        elif cue.data[2:] == RITARDANDO_CUE:
            tempo = float(get_tempos_at(piece, np.array([cue.tick]))[0])
            events = set_tempo(piece, cue.tick, int(piece.bars.line_ticks[-1]), tempo).events
        else:
            continue
        piece = replace(piece, events=[event for event in events if event != cue])
    return piece


def truncate_piece(piece: Piece, end_tick: int) -> Piece:
    """Cut the notes, events and parse graph at `end_tick`, and release the sustain pedal there."""
    assert piece.graph is not None
    parts, events = [], [event for event in piece.events if event.tick < end_tick]
    for part in piece.parts:
        notes = part.notes[part.notes["start"] < end_tick]
        notes["end"] = notes["end"].clip(max=end_tick)
        parts.append(replace(part, notes=notes))
        if piece.get_control_values(part, midi_events.PEDAL, end_tick - 1, 0):
            events.append(
                midi_events.build_control_event(
                    part.track, part.channel, midi_events.PEDAL, 0, end_tick
                )
            )
    chords = tuple(
        replace(span, end_tick=min(span.end_tick, end_tick))
        for span in piece.graph.chords
        if span.start_tick < end_tick
    )
    return replace(piece, parts=parts, events=events, graph=replace(piece.graph, chords=chords))


def _end_on_chord(
    piece: Piece,
    start_tick: int,
    end_tick: int,
    chord: Chord,
    velocity: int | None,
    part_indices: Collection[int] | None = None,
) -> Piece:
    """Replace everything from `start_tick` on with `chord`, by default at each part's velocity."""
    assert piece.graph is not None
    final_bar = int(piece.bars.get_index_at(start_tick))
    active_tick = piece.bars.line_ticks[max(final_bar - _ACTIVE_BARS, 0)]
    early_tick = start_tick - _EARLY_QUARTERS * piece.ticks_per_quarter
    for span in piece.graph.chords:  # a tonic seventh or sixth keeps its quality
        if span.start_tick <= start_tick < span.end_tick and span.chord.root == chord.root:
            chord = replace(span.chord, bass=chord.bass)
    body = truncate_piece(piece, start_tick)
    assert body.graph is not None
    parts = []
    for index, (part, body_part) in enumerate(zip(piece.parts, body.parts, strict=True)):
        notes = body_part.notes[body_part.notes["start"] < early_tick]
        recent = part.notes[part.notes["end"] > active_tick]
        if len(recent) and (part_indices is None or index in part_indices):
            pitches = choose_hit_pitches(piece, index, start_tick, chord, is_final=True)
            level = velocity or int(np.median(recent["velocity"]))
            notes = np.append(notes, build_chord_notes(pitches, start_tick, end_tick, level))
        parts.append(replace(part, notes=sort_notes(notes)))
    # What is set on the last downbeat, such as a tempo or a marker, still applies to the chord.
    events = body.events + [
        event
        for event in piece.events
        if event.tick == start_tick and event.data[0] & 0xF0 != midi_events.CONTROL
    ]
    if not start_tick:
        events = [event for event in piece.events if not event.tick]
    ended = replace(piece, parts=parts, events=events)
    sections = [section for section in body.graph.sections if section.start_bar <= final_bar]
    sections[-1] = replace(sections[-1], end_bar=len(ended.bars))
    chords = [*body.graph.chords, ChordSpan(start_tick, int(ended.bars.line_ticks[-1]), chord)]
    if len(chords) > 1 and chords[-2].chord == chord and chords[-2].end_tick == start_tick:
        chords[-2:] = [replace(chords[-2], end_tick=chords[-1].end_tick)]
    return replace(ended, graph=replace(body.graph, sections=tuple(sections), chords=tuple(chords)))


def _add_ritardando(piece: Piece, start_tick: int) -> Piece:
    end_tick = int(piece.bars.line_ticks[-1])
    ticks = list_beat_ticks(piece, start_tick, end_tick)
    tempos = get_tempos_at(piece, ticks) * compute_ramp(1, FINAL_TEMPO_RATIO, len(ticks))
    slowed = write_tempos(piece, ticks, tempos, end_tick)
    events = [*slowed.events, build_cue_event(RITARDANDO_CUE, start_tick)]
    return replace(slowed, events=sorted(events, key=lambda event: event.tick))


def _scale_by_fade(piece: Piece, start_tick: int, exponent: int) -> Piece:
    """Multiply velocities by the fade's curve or, with an `exponent` of -1, divide them by it."""

    def compute_factors(ticks: IntArray) -> FloatArray:
        edges = (start_tick, max(piece.end_tick, start_tick + 1))
        return np.asarray(np.interp(ticks, edges, (1, _FINAL_VELOCITY_RATIO)) ** exponent)

    parts = [replace(part, notes=part.notes.copy()) for part in piece.parts]
    for part in parts:
        velocities = part.notes["velocity"] * compute_factors(part.notes["start"])
        part.notes["velocity"] = np.rint(velocities).clip(1, 127)
    return replace(piece, parts=parts)


def _is_expression(event: Event) -> bool:
    return event.data[0] & 0xF0 == midi_events.CONTROL and event.data[1] == midi_events.EXPRESSION
