"""Convert a composed plan to a piece: sounding pitches, ticks, pedal and a mix.

Voices are performed with `TICKS_PER_QUARTER` ticks to every felt beat. Only the finished notes and
events are stretched to the longer beat of a compound meter.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from descant.models.arranger.selection import get_groove
from descant.models.performance import timeline
from descant.models.performance.controllers import build_expression_events
from descant.models.performance.expression import (
    compute_timing_offsets,
    compute_velocities,
)
from descant.models.plan import NO_SLASH_BASS, Plan, Player
from descant.models.planner.given_melody import iterate_given_melodies
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import (
    MEASURE,
    ONSET,
    PITCH,
    STEPS_PER_BEAT,
    QuantizedScore,
    Voice,
)
from descant.models.roles import ROLE_CONFIGS
from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.graph import ChordSpan, ParseGraph
from descant.score.instruments import DRUM_KIT_PROGRAM
from descant.score.piece import (
    DRUM_CHANNEL,
    NOTE_DTYPE,
    ROLES,
    IntArray,
    NoteArray,
    Part,
    Piece,
    build_notes,
    sort_notes,
)
from descant.score.theory import Chord

TICKS_PER_QUARTER = 480
_STEP_TICKS = TICKS_PER_QUARTER // STEPS_PER_BEAT
_CENTERED_ROLES = ("melody", "bass", "drums")
_CENTER_PAN, _PAN_POSITIONS = 64, (46, 82, 34, 94)
_SHARED_ROLE_VOLUME_EXPONENT = 0.2
_PEDAL_PROGRAMS = range(6)  # pianos
_PEDAL_DELAY_TICKS = 30  # from a chord to the pedal that catches it
_DRUM_NOTE_STEPS = 2
_MIN_BREATH_BEATS = 1.25  # between two onsets of a melody
_MIN_BAND_VOICES = 4


def perform_plan(plan: Plan, is_complete: bool = True) -> Piece:
    """Convert `plan` to a piece. A player that has no notes yet is omitted.

    Unless it `is_complete`, the piece has no ending and no lyrics.
    """
    measure_ticks = plan.score.measure_times * _STEP_TICKS
    real_measure_ticks = timeline.compute_measure_ticks(plan, TICKS_PER_QUARTER)

    def stretch_ticks(ticks: ArrayLike) -> IntArray:
        stretched = np.interp(np.asarray(ticks, float), measure_ticks, real_measure_ticks)
        return np.asarray(np.rint(stretched), np.int64)

    chords = build_chord_spans(plan, measure_ticks, _STEP_TICKS)
    voice_notes = _perform_voices(plan, measure_ticks)
    events = timeline.build_conductor_events(plan, TICKS_PER_QUARTER)
    parts, part_players = [], []
    name_counts = Counter[str]()
    channels = (channel for channel in range(16) if channel != DRUM_CHANNEL)
    for index, player in enumerate(plan.players):
        notes = _collect_player_notes(plan, index, voice_notes, measure_ticks)
        if not len(notes):
            continue
        notes["start"], notes["end"] = stretch_ticks(notes["start"]), stretch_ticks(notes["end"])
        name = player.instrument.name
        name_counts[name] += 1
        if name_counts[name] > 1:
            name = f"{name} {name_counts[name]}"
        is_drum = player.program == DRUM_KIT_PROGRAM
        track = index + 1
        channel = DRUM_CHANNEL if is_drum else next(channels)
        program = get_groove(plan.spec).kit if is_drum else player.program
        part = Part(name, program, notes, track, channel, is_drum=is_drum)
        events += [
            midi_events.build_meta_event(midi_events.TRACK_NAME, name.encode(), track=track),
            midi_events.build_program_event(track, channel, part.program),
            *build_mix_events(plan.players, index, track, channel),
            *build_expression_events(plan, player, part, TICKS_PER_QUARTER),
        ]
        if player.program in _PEDAL_PROGRAMS and "harmony" in player.roles:
            events += [
                event._replace(tick=int(stretch_ticks(event.tick)))
                for event in _build_pedal_events(plan, index, part, measure_ticks, chords)
            ]
        parts.append(part)
        part_players.append(index)
    chord_ticks = stretch_ticks([*(span.start_tick for span in chords), chords[-1].end_tick])
    graph = ParseGraph(
        plan.key,
        tuple(plan.graph_sections),
        tuple(
            ChordSpan(start_tick, end_tick, span.chord)
            for span, (start_tick, end_tick) in zip(
                chords, pairwise(chord_ticks.tolist()), strict=True
            )
        ),
        tuple(plan.players[index].roles[0] for index in part_players),
    )
    piece = Piece(TICKS_PER_QUARTER, parts, sorted(events, key=lambda event: event.tick), graph)
    piece = timeline.add_hits(plan, piece, part_players)
    if not is_complete:
        return piece
    piece = timeline.add_ending(plan, piece, part_players)
    return timeline.add_lyrics(plan, piece, part_players, stretch_ticks(voice_notes[0]["start"]))


def _perform_voices(plan: Plan, measure_ticks: IntArray) -> list[NoteArray]:
    """Perform every voice. A given melody keeps its exact rhythm, which may be off the grid."""
    voice_notes = [
        perform_voice(plan, voice, measure_ticks, _STEP_TICKS)
        if len(voice.notes)
        else np.zeros(0, NOTE_DTYPE)
        for voice in plan.score.voices
    ]
    performed = voice_notes[0]
    for section, start_steps, end_steps, pitches in iterate_given_melodies(plan):
        start_tick, end_tick = measure_ticks[
            plan.bar_measures[[section.start_bar, section.end_bar]]
        ]
        starts, ends = np.rint(start_steps * _STEP_TICKS), np.rint(end_steps * _STEP_TICKS)
        if not len(starts) or not len(performed):
            continue
        velocities = np.interp(starts, performed["start"], performed["velocity"])
        first_tick = min(start_tick, starts.min())
        notes = voice_notes[0]
        others = notes[(notes["start"] < first_tick) | (notes["start"] >= end_tick)]
        is_earlier = others["start"] < first_tick
        others["end"][is_earlier] = others["end"][is_earlier].clip(max=first_tick)
        given_notes = build_notes(starts, ends.clip(starts + 1), pitches, velocities)
        voice_notes[0] = sort_notes(np.append(others, given_notes))
    return voice_notes


def _collect_player_notes(
    plan: Plan, player_index: int, voice_notes: Sequence[NoteArray], measure_ticks: IntArray
) -> NoteArray:
    """Merge the notes of the voices that a player has in each section."""
    player = plan.players[player_index]
    section_ticks = measure_ticks[plan.score.section_bounds[:-1]]
    section_players = np.array(
        [section.player_indices or plan.player_indices for section in plan.section_plans]
    )
    selections = []
    for voice_index, notes in enumerate(voice_notes):
        section_indices = np.searchsorted(section_ticks, notes["start"], "right") - 1
        notes = notes[section_players[section_indices, voice_index] == player_index]
        role = ROLES[plan.score.voices[voice_index].role]
        if role != "drums":  # a repeated measure may have left the range in another key
            player.instrument.fold_into_range(notes["pitch"])
        selections.append(notes)
    return remove_note_overlaps(np.concatenate(selections))


def build_mix_events(
    players: Sequence[Player], index: int, track: int, channel: int
) -> list[Event]:
    """Build the volume, pan and reverb events of `players[index]`."""
    role = players[index].roles[0]
    panned_count = sum(other.roles[0] not in _CENTERED_ROLES for other in players[:index])
    pan = _PAN_POSITIONS[panned_count % len(_PAN_POSITIONS)]
    same_role_count = sum(other.roles[0] == role for other in players)
    volume = ROLE_CONFIGS[role].volume / same_role_count**_SHARED_ROLE_VOLUME_EXPONENT
    controls = {
        midi_events.VOLUME: round(volume),
        midi_events.PAN: _CENTER_PAN if role in _CENTERED_ROLES else pan,
        midi_events.REVERB: ROLE_CONFIGS[role].reverb,
    }
    return [
        midi_events.build_control_event(track, channel, *control) for control in controls.items()
    ]


def _list_beats(score: QuantizedScore) -> tuple[IntArray, IntArray, IntArray]:
    """List each beat's step, its measure and its index in that measure."""
    beat_steps = np.arange(score_layout.MAX_MEASURE_BEATS) * STEPS_PER_BEAT
    measures, beats = np.nonzero(beat_steps < score.measure_steps[:, None])
    return score.measure_times[measures] + beats * STEPS_PER_BEAT, measures, beats


def build_chord_spans(
    plan: Plan, measure_ticks: IntArray, step_ticks: int
) -> tuple[ChordSpan, ...]:
    """Build a span for each run of one sounding chord."""
    beat_steps, measures, beats = _list_beats(plan.score)
    columns = (
        beat_steps * step_ticks,
        plan.score.chords[measures, beats],
        plan.slash_basses[measures, beats],
        plan.measure_shifts[measures],
    )
    start_ticks: list[int] = []
    chords: list[Chord] = []
    for tick, chord_index, bass, shift in np.stack(columns, axis=1).tolist():
        chord = score_layout.CHORDS[chord_index]
        chord = replace(chord, bass=None if bass == NO_SLASH_BASS else bass).transpose(shift)
        if chord not in chords[-1:]:
            start_ticks.append(tick)
            chords.append(chord)
    end_ticks = [*start_ticks[1:], int(measure_ticks[-1])]
    return tuple(map(ChordSpan, start_ticks, end_ticks, chords, strict=True))


def perform_voice(plan: Plan, voice: Voice, measure_ticks: IntArray, step_ticks: int) -> NoteArray:
    """Convert the notes of `voice` to ticks, sounding pitches and velocities."""
    score, rows = plan.score, voice.notes
    role = ROLES[voice.role]
    measures = rows[:, MEASURE]
    start = measure_ticks[measures] + rows[:, ONSET] * step_ticks
    next_start = np.append(start[1:], measure_ticks[-1])
    if role == "drums":
        pitches = rows[:, PITCH]
        end = start + _DRUM_NOTE_STEPS * step_ticks
    else:
        pitches = rows[:, PITCH] + plan.measure_shifts[measures]
        end = start + score_layout.LENGTH_CLASS_STEPS[rows[:, score_layout.LENGTH]] * step_ticks
        clash_ticks = _find_next_clashes(plan, rows) * step_ticks
        if role == "melody":  # the last note before a breath is held a little
            beat_ticks = STEPS_PER_BEAT * step_ticks
            held_beats = 1 if len(score.voices) >= _MIN_BAND_VOICES else 2
            held_end = np.min(
                [next_start - beat_ticks, start + held_beats * beat_ticks, clash_ticks], 0
            )
            precedes_breath = next_start - start > _MIN_BREATH_BEATS * beat_ticks
            end = np.where(precedes_breath, np.maximum(end, held_end), end)
        else:
            end = np.minimum(end, clash_ticks)
    is_monophonic = plan.get_player(score.voices.index(voice)).instrument.max_polyphony == 1
    if is_monophonic or ROLE_CONFIGS[role].single:
        end = np.minimum(
            end, np.append(start, measure_ticks[-1])[np.searchsorted(start, start, "right")]
        )
    # Nothing rings into the closing chord, and the closing chord lasts to the last bar line.
    closing_tick = measure_ticks[plan.final_measure]
    end = np.where(start < closing_tick, np.minimum(end, closing_tick), measure_ticks[-1])
    start = np.minimum(start + compute_timing_offsets(plan, voice, step_ticks), end - 1)
    return build_notes(start, end, pitches, compute_velocities(plan, voice))


def _find_next_clashes(plan: Plan, notes: IntArray) -> IntArray:
    """Find, for each note, the step of the next change to a chord that lacks its pitch class."""
    score, shifts = plan.score, plan.measure_shifts
    beat_steps, measures, beats = _list_beats(score)
    chord_masks = np.array(score_layout.CHORD_BITS)[score.chords[measures, beats]]
    is_change = (np.diff(chord_masks, prepend=chord_masks[0]) != 0) | (
        np.diff(shifts[measures], prepend=shifts[0]) != 0
    )
    onsets = score.measure_times[notes[:, MEASURE]] + notes[:, ONSET]
    sounding_pitches = notes[:, PITCH] + shifts[notes[:, MEASURE]]
    clash_steps = np.empty(len(notes), np.int64)
    for pitch_class in range(12):
        is_clash = chord_masks >> (pitch_class - shifts[measures]) % 12 & 1 == 0
        clashes = np.append(beat_steps[is_change & is_clash], score.measure_times[-1])
        is_selected = sounding_pitches % 12 == pitch_class
        clash_steps[is_selected] = clashes[np.searchsorted(clashes, onsets[is_selected], "right")]
    return clash_steps


def remove_note_overlaps(notes: NoteArray) -> NoteArray:
    """End each note no later than the start of the next note of the same pitch."""
    notes = notes[np.lexsort((notes["end"], notes["start"], notes["pitch"]))]
    repeat_indices = np.flatnonzero(np.diff(notes["pitch"]) == 0)
    notes["end"][repeat_indices] = np.minimum(
        notes["end"][repeat_indices], notes["start"][repeat_indices + 1]
    )
    return sort_notes(notes[notes["end"] > notes["start"]])


def _build_pedal_events(
    plan: Plan,
    player_index: int,
    part: Part,
    measure_ticks: IntArray,
    chords: tuple[ChordSpan, ...],
) -> list[Event]:
    """Pedal soft styles, and sections that the composer mostly pedaled.

    Each chord change and each bar line releases the pedal.
    """
    score = plan.score
    voice_index = max(
        index for index, player in enumerate(plan.player_indices) if player == player_index
    )
    notes = score.voices[voice_index].notes
    section_indices = score.section_indices[notes[:, MEASURE]]
    section_count = len(plan.sections)
    pedaled_counts = np.bincount(section_indices, notes[:, score_layout.PEDAL], section_count)
    is_pedaled = 2 * pedaled_counts > np.bincount(section_indices, minlength=section_count)
    has_drums = any(player.program == DRUM_KIT_PROGRAM for player in plan.players)
    is_pedaled |= plan.spec.is_gentle and not has_drums
    change_ticks = {
        *measure_ticks[: plan.final_measure + 1].tolist(),
        *(span.start_tick for span in chords),
        int(measure_ticks[-1]),
    }
    events = []
    for start_tick, end_tick in pairwise(sorted(change_ticks)):
        measure = np.searchsorted(measure_ticks, start_tick, "right") - 1
        if is_pedaled[score.section_indices[measure]]:
            events += [
                midi_events.build_control_event(
                    part.track, part.channel, midi_events.PEDAL, value, tick
                )
                for value, tick in ((127, start_tick + _PEDAL_DELAY_TICKS), (0, end_tick))
            ]
    return events
