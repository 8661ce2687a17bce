"""Finish a composed melody: its register, note lengths, held clashes and pickups."""

from collections.abc import Sequence

import numpy as np

from descant.models.arranger.grooves import GUITAR_PROGRAMS
from descant.models.arranger.lines import choose_octave_shift
from descant.models.arranger.lineup import TWO_HANDED_INSTRUMENTS
from descant.models.arranger.melody.phrasing import select_figure_table
from descant.models.arranger.melody.registers import KEYBOARD_PITCH, choose_melody_pitch
from descant.models.arranger.passage import (
    MAX_ANTICIPATION_STEPS,
    Note,
    Passage,
    is_rub,
    move_by_degrees,
)
from descant.models.arranger.score_rows import build_passage
from descant.models.arranger.sections import is_climax
from descant.models.arranger.selection import get_groove
from descant.models.arranger.voicing import Performer
from descant.models.plan import Plan, Player
from descant.models.representation.quantized_score import STEPS_PER_BEAT
from descant.score.instruments import Instrument

MAX_RELEASE_STEPS = 2 * STEPS_PER_BEAT  # A longer note is shortened only as much as this one.
MIN_HELD_STEPS = 3 * STEPS_PER_BEAT // 4
#: The share of its length that a note sounds, drawn for each piece.
GATES, SUNG_GATES = (0.86, 1.0), (0.74, 1.0)
SECOND_KEYBOARD_LIFT = 3
LOW_LEAD_DROP = 2
MAX_LOW_LEAD_FLOOR = 48
SECOND_LEAD_ACCENT = 2
MAX_LIFTED_PITCH = 89
MIN_HARMONIZED_ENERGY = 0.58
MIN_OCTAVE_STEPS = 5
HARMONY_INTERVALS = 3, 4, 8, 9
MIN_RIGHT_HAND_PITCH = 62
_ARTICULATION_STREAM = 19


def shape_melody(plan: Plan, section_index: int, notes: Sequence[Note]) -> list[Note]:
    """Articulate and accent `notes`, and end each at a chord change that it would rub on."""
    rng = np.random.default_rng([plan.spec.seed, _ARTICULATION_STREAM])
    gate = rng.uniform(*SUNG_GATES if select_figure_table(plan, section_index).is_sung else GATES)
    gate = 1 if get_groove(plan.spec).rubato else gate
    passage = build_passage(plan, section_index)
    shaped = []
    for start, end, pitch, _ in notes:
        is_stressed = start % (2 * STEPS_PER_BEAT) == 0 or end - start > STEPS_PER_BEAT
        own_chord = passage.get_note_chord(start, end)
        for change, chord in zip(passage.chord_starts, passage.chords, strict=True):
            is_clash = chord != own_chord and is_rub(pitch % 12, chord)
            if start < change < end and is_clash and passage.melody_scale != "blues":
                end = change
        end -= round(min(end - start, MAX_RELEASE_STEPS) * (1 - gate))
        shaped.append(Note(start, end, pitch, 1 if is_stressed else -(start % 6 != 0)))
    return shaped


def hand_over_melody(notes: Sequence[Note], player: Player, is_in_range: bool) -> list[Note]:
    """Bring `notes` forward on a second lead, in its register unless each `is_in_range`."""
    performer = Performer(player.instrument, player.program)
    pitches = np.array([note.pitch for note in notes])
    center = choose_melody_pitch(player, "verse", is_first_theme=True)
    if player.instrument.name in TWO_HANDED_INSTRUMENTS:
        center = KEYBOARD_PITCH + SECOND_KEYBOARD_LIFT
    elif player.instrument.kind != "chords" and player.instrument.min_pitch <= MAX_LOW_LEAD_FLOOR:
        center -= LOW_LEAD_DROP
    octave = 12 * round((center - pitches.mean()) / 12)
    octave += choose_octave_shift((pitches + octave).tolist(), performer)
    octave = 0 if is_in_range else octave
    return [
        note._replace(
            pitch=performer.fold(note.pitch + octave), accent=note.accent + SECOND_LEAD_ACCENT
        )
        for note in notes
    ]


def lift_last_statement(plan: Plan, section_index: int, notes: list[Note]) -> list[Note]:
    """Play a theme's last statement an octave higher, where the style and the lead allow it."""
    lead = plan.get_player(0)
    is_last_return = is_climax(plan, section_index) and not plan.spec.sections
    is_self_accompanied = lead.program in GUITAR_PROGRAMS and len(lead.roles) > 1
    has_room = max(note.pitch for note in notes) + 12 <= min(
        lead.instrument.max_pitch, MAX_LIFTED_PITCH
    )
    is_free = not (plan.spec.is_gentle or select_figure_table(plan, section_index).is_strophic)
    is_suited = (
        get_groove(plan.spec).rubato and is_free and not (is_self_accompanied or plan.spec.theme)
    )
    if is_last_return and is_suited and has_room:
        return [note._replace(pitch=note.pitch + 12) for note in notes]
    return notes


def add_pickup(
    notes: Sequence[Note], target: Note, passage: Passage, instrument: Instrument
) -> list[Note]:
    """Lead by step into `target` on the beat before it, if `notes` have come to rest by then."""
    start = target.start - STEPS_PER_BEAT
    earlier = [note for note in notes if note.start < target.start]
    if earlier and earlier[-1].start > start - STEPS_PER_BEAT * 3 // 2:
        return list(notes)
    scale = passage.get_chord_scale(passage.get_chord(start))
    direction = 1 if earlier and earlier[-1].pitch > target.pitch + 2 else -1
    middle = start + (8 if passage.feel in ("swing", "compound") else 6)
    pickup = [
        Note(start, middle, move_by_degrees(target.pitch, 2 * direction, scale), -1),
        Note(middle, target.start, move_by_degrees(target.pitch, direction, scale)),
    ]
    if is_rub(pickup[0].pitch % 12, passage.get_chord(start)):
        pickup = pickup[1:]
    if not all(instrument.min_pitch <= note.pitch <= instrument.max_pitch for note in pickup):
        return list(notes)
    shortened = [note._replace(end=min(note.end, start)) for note in earlier]
    return [*shortened, *pickup, *notes[len(earlier) :]]


def harmonize_right_hand(
    notes: Sequence[Note], passage: Passage, energy: float, is_climactic: bool
) -> list[Note]:
    """Add a third or sixth under a keyboard melody's long notes and, at a climax, the octave."""
    added = []
    for note in notes if energy >= MIN_HARMONIZED_ENERGY or is_climactic else []:
        chord = passage.get_note_chord(note.start, note.end)
        has_octave = is_climactic and note.end - note.start >= MIN_OCTAVE_STEPS
        pitches = [note.pitch - 12] if has_octave else []
        if note.end - note.start >= MIN_HELD_STEPS or passage.melody_scale == "blues":
            below = (note.pitch - interval for interval in HARMONY_INTERVALS)
            pitches += [pitch for pitch in below if pitch % 12 in chord.pitch_classes][:1]
        chord_index = passage.get_chord_index(
            min(note.start + MAX_ANTICIPATION_STEPS, note.end - 1)
        )
        end = min(note.end, max(passage.get_chord_end(chord_index), note.start + 1))
        added += [
            Note(note.start, end, pitch, note.accent - 2)
            for pitch in pitches
            if pitch >= MIN_RIGHT_HAND_PITCH
        ]
    return [*notes, *added]
