"""Put a performance on its timeline: meters, tempos, keys, hits, lyrics and the ending."""

from dataclasses import replace
from math import ceil

import numpy as np

from descant.errors import DescantError
from descant.models.plan import Plan, SectionPlan
from descant.models.representation.quantized_score import STEPS_PER_BEAT
from descant.score import events as midi_events
from descant.score.edits.endings import (
    RITARDANDO_CUE,
    add_button,
    add_fade,
    build_cue_event,
    count_ritardando_bars,
    truncate_piece,
)
from descant.score.edits.hits import add_hit
from descant.score.edits.tempo_map import build_tempo_events
from descant.score.events import Event
from descant.score.lyrics.setting import set_lyrics
from descant.score.piece import IntArray, Piece

#: Notes within `_HIT_HEADROOM_SECONDS` of a hit are no louder than this, so that it stands out.
_MAX_VELOCITY_NEAR_HIT, _HIT_HEADROOM_SECONDS = 98, 2.0


def compute_measure_ticks(plan: Plan, ticks_per_quarter: int) -> IntArray:
    """Return the tick of each measure, then the end. A compound beat is a dotted quarter."""
    quarters_per_beat = np.array(
        [float(item.meter.quarters_per_beat) for item in plan.section_plans]
    )
    step_ticks = quarters_per_beat[plan.score.section_indices] * ticks_per_quarter / STEPS_PER_BEAT
    return np.append(0, np.cumsum(plan.score.measure_steps * step_ticks)).astype(np.int64)


def build_conductor_events(plan: Plan, ticks_per_quarter: int) -> list[Event]:
    """Build the tempo, meter, key and marker events."""
    assert plan.timing is not None
    bar_ticks = compute_measure_ticks(plan, ticks_per_quarter)[plan.bar_measures].tolist()
    events, beat_meters = [], []
    previous = None
    for block, section in zip(plan.sections, plan.section_plans, strict=True):
        tick = bar_ticks[block.start_bar]
        if previous is None or section.meter != previous.meter:
            events.append(midi_events.build_meter_event(section.meter, tick))
        if previous is None or section.key != previous.key:
            events.append(midi_events.build_key_event(section.key, tick))
        if block.start_bar == section.graph_section.start_bar:
            name = section.graph_section.name.encode()
            events.append(midi_events.build_meta_event(midi_events.MARKER, name, tick))
        beat_meters += [section.meter] * (block.bar_count * ceil(section.meter.beats_per_bar))
        previous = section
    if plan.spec.ending == "ritardando":
        slowed_bars = count_ritardando_bars(plan.timing.bar_counts[-1])
        events.append(build_cue_event(RITARDANDO_CUE, bar_ticks[-1 - slowed_bars]))
    quarters = plan.timing.beat_lengths * [float(meter.quarters_per_beat) for meter in beat_meters]
    beat_ticks = np.rint((np.cumsum(quarters) - quarters) * ticks_per_quarter).astype(np.int64)
    return [*build_tempo_events(beat_ticks, plan.timing.beat_tempos, beat_meters), *events]


def add_hits(plan: Plan, piece: Piece, part_players: list[int]) -> Piece:
    """Strike the spec's hits with everyone whom the section allows.

    `part_players` has each part's index in the plan's players.
    """
    bar_ticks = compute_measure_ticks(plan, piece.ticks_per_quarter)[plan.bar_measures]
    section_ticks = bar_ticks[[section.start_bar for section in plan.sections]]
    hit_ticks = piece.convert_to_ticks(plan.spec.hit_seconds)
    if len(hit_ticks):
        piece = _reserve_headroom(piece, plan.spec.hit_seconds)
    for tick in hit_ticks[hit_ticks < piece.end_tick].tolist():
        section = plan.section_plans[np.searchsorted(section_ticks, tick, "right") - 1]
        players = _list_allowed_players(plan, section)
        lead = (section.player_indices or plan.player_indices)[0]
        if (section.stated.melody or section.stated.lyrics) and lead in part_players:
            lead_notes = piece.parts[part_players.index(lead)].notes
            if len(players) > 1 and not (abs(lead_notes["start"] - tick) <= 1).any():
                players.discard(lead)  # a given melody gains no note
        part_indices = [index for index, player in enumerate(part_players) if player in players]
        piece = add_hit(piece, tick, part_indices)
    return piece


def add_ending(plan: Plan, piece: Piece, part_players: list[int]) -> Piece:
    """Make `piece` last to its final bar line or its stated length, and give it its ending."""
    assert plan.timing is not None and piece.graph is not None
    bar_ticks = compute_measure_ticks(plan, piece.ticks_per_quarter)[plan.bar_measures].tolist()
    last_chord = piece.graph.chords[-1].chord
    piece = _extend_last_notes(piece, bar_ticks[-1])
    if plan.spec.ending == "button":
        players = _list_allowed_players(plan, plan.section_plans[-1])
        part_indices = [index for index, player in enumerate(part_players) if player in players]
        piece = add_button(piece, bar_ticks[-2], last_chord, part_indices)
    if (max_seconds := plan.timing.max_seconds) and piece.seconds > max_seconds:
        end_tick = int(piece.convert_to_ticks(max_seconds))
        if piece.convert_to_seconds(end_tick) > max_seconds:
            end_tick -= 1
        piece = _extend_last_notes(truncate_piece(piece, end_tick), end_tick)
    return add_fade(piece) if plan.spec.ending == "fade" else piece


def add_lyrics(plan: Plan, piece: Piece, part_players: list[int], melody_ticks: IntArray) -> Piece:
    """Set each section's lyrics to its melody, whose notes start at `melody_ticks`."""
    measure_ticks = compute_measure_ticks(plan, piece.ticks_per_quarter)
    for section, section_plan in {item.graph_section: item for item in plan.section_plans}.items():
        stated = section_plan.stated
        if not stated.lyrics:
            continue
        measures = range(*plan.bar_measures[[section.start_bar, section.end_bar]])
        sung_measures = [index for index in measures if index in plan.melody_onsets] or measures
        start_tick, end_tick = measure_ticks[[sung_measures[0], sung_measures[-1] + 1]].tolist()
        if stated.melody:  # its pickup is sung, and that of the next section's is not
            start_tick -= round(stated.melody.pickup * piece.ticks_per_quarter)
        part_index = part_players.index((section_plan.player_indices or plan.player_indices)[0])
        try:
            piece = set_lyrics(piece, part_index, start_tick, end_tick, stated.lyrics, melody_ticks)
        except DescantError as error:
            raise DescantError(f"In {section.name!r}: {error}") from None
    return piece


def _list_allowed_players(plan: Plan, section: SectionPlan) -> set[int]:
    player_indices = section.player_indices or plan.player_indices
    voices = range(len(player_indices)) if section.voices is None else section.voices
    return {player_indices[voice] for voice in voices}


def _reserve_headroom(piece: Piece, hit_seconds: tuple[float, ...]) -> Piece:
    parts = [replace(part, notes=part.notes.copy()) for part in piece.parts]
    for part in parts:
        start_seconds = piece.convert_to_seconds(part.notes["start"])
        distances = np.abs(start_seconds[:, None] - hit_seconds).min(axis=1)
        is_near = distances < _HIT_HEADROOM_SECONDS
        velocities = part.notes["velocity"]
        velocities[is_near] = velocities[is_near].clip(max=_MAX_VELOCITY_NEAR_HIT)
    return replace(piece, parts=parts)


def _extend_last_notes(piece: Piece, end_tick: int) -> Piece:
    """Hold the notes that end last, so that the piece lasts until `end_tick`."""
    parts = [replace(part, notes=part.notes.copy()) for part in piece.parts]
    for part in parts:
        part.notes["end"][part.notes["end"] == piece.end_tick] = end_tick
    return replace(piece, parts=parts)
