"""Convert between a plan's rows of notes and the arranger's passages and notes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.models.arranger.passage import Note, Passage
from descant.models.arranger.selection import get_groove
from descant.models.plan import NO_SLASH_BASS, Plan
from descant.models.representation.quantized_score import (
    CHORDS,
    FEELS,
    LENGTH,
    LENGTH_CLASS_STEPS,
    MEASURE,
    MEDIAN_VELOCITY_CLASS,
    ONSET,
    PEDAL,
    PITCH,
    STEPS_PER_BEAT,
    VELOCITY,
    VELOCITY_CLASS_COUNT,
)
from descant.score.piece import IntArray
from descant.score.theory import Chord, Key

#: By mode, semitones above the tonic: the sixth or seventh degree, and its altered form.
_ALTERED_DEGREES = {"major": ((11, 10),), "minor": ((10, 11), (8, 9))}
_FLAT_DEGREES = frozenset((3, 10))
_BLUES_DEGREES = _FLAT_DEGREES | {0, 5, 7}


def build_passage(plan: Plan, section_index: int) -> Passage:
    """Build the passage of a section, with the chord that follows it and without a melody."""
    view, score = plan.select_section(section_index), plan.score
    first, end = score.section_bounds[section_index : section_index + 2].tolist()
    times, shifts = score.measure_times - score.measure_times[first], plan.measure_shifts
    beats = [
        (int(times[measure]) + step, measure, step // STEPS_PER_BEAT)
        for measure in range(first, end)
        for step in range(0, score.measure_steps[measure], STEPS_PER_BEAT)
    ]
    if end < len(score.measure_steps) or score.is_loop:
        beats.append((int(times[end]), end % len(score.measure_steps), 0))
    chords: dict[int, Chord] = {}
    previous = None
    for step, measure, beat in beats:
        bass = int(plan.slash_basses[measure, beat])
        chord = CHORDS[score.chords[measure, beat]]
        chord = replace(chord, bass=None if bass == NO_SLASH_BASS else bass)
        if (chord := chord.transpose(int(shifts[measure]))) != previous:
            chords[step] = previous = chord
    own_chords = [chord for step, chord in chords.items() if step < times[end]]
    return Passage(
        score.measure_steps[first:end].tolist(),
        FEELS[view.score.feel],
        list(chords),
        list(chords.values()),
        _choose_scale(view.key, own_chords),
        is_strict=bool(view.spec.chords),
        tonic=view.key.tonic,
        melody_scale=_choose_melody_scale(view, own_chords),
    )


def _choose_scale(key: Key, chords: Sequence[Chord]) -> frozenset[int]:
    """Return the key's scale, with a degree altered if `chords` have only its altered form."""
    scale = frozenset(filter(key.contains, range(12)))
    tones = {tone for chord in chords for tone in chord.pitch_classes}
    for degrees in _ALTERED_DEGREES.get(key.mode, ()):
        natural, altered = ((key.tonic + degree) % 12 for degree in degrees)
        if altered in tones and natural not in tones:
            scale = scale - {natural} | {altered}
    return scale


def _choose_melody_scale(plan: Plan, chords: Sequence[Chord]) -> str:
    """Resolve the groove's "rock" scale: blues over the chords of a blues, or else pentatonic."""
    name = "" if plan.key.church_mode or plan.spec.chords else get_groove(plan.spec).scale
    if name != "rock":
        return name
    degrees = {(chord.root - plan.key.tonic) % 12 for chord in chords}
    has_flats = (
        degrees == {0} or degrees & _FLAT_DEGREES or any(chord.quality == "7" for chord in chords)
    )
    return "blues" if has_flats and degrees <= _BLUES_DEGREES else "pentatonic"


def decode_rows(plan: Plan, section_index: int, rows: IntArray) -> list[Note]:
    """Decode the `rows` of a pitched voice in one section."""
    times = plan.score.measure_times
    starts = times[rows[:, MEASURE]] + rows[:, ONSET]
    starts -= times[plan.score.section_bounds[section_index]]
    columns = (
        starts,
        starts + LENGTH_CLASS_STEPS[rows[:, LENGTH]],
        rows[:, PITCH] + plan.section_plans[section_index].shift,
        rows[:, VELOCITY] - MEDIAN_VELOCITY_CLASS,
    )
    return [Note(*row) for row in np.column_stack(columns).tolist()]


def encode_notes(
    plan: Plan,
    section_index: int,
    notes: Sequence[Note],
    is_drums: bool = False,
    is_pedaled: bool = False,
) -> IntArray:
    """Encode the `notes` of one section as sorted rows of `Voice.notes`."""
    unique = {(note.start, note.pitch): note for note in notes}
    start, end, pitch, accent = (
        np.array([unique[key] for key in sorted(unique)], int).reshape(-1, 4).T
    )
    times = plan.score.measure_times
    steps = start + times[plan.score.section_bounds[section_index]]
    rows = np.zeros((len(steps), PEDAL + 1), np.int64)
    rows[:, MEASURE] = np.searchsorted(times, steps, "right") - 1
    rows[:, ONSET] = steps - times[rows[:, MEASURE]]
    rows[:, PITCH] = pitch if is_drums else pitch - plan.section_plans[section_index].shift
    rows[:, LENGTH] = (np.searchsorted(LENGTH_CLASS_STEPS, end - start, "right") - 1).clip(0)
    rows[:, VELOCITY] = (MEDIAN_VELOCITY_CLASS + accent).clip(0, VELOCITY_CLASS_COUNT - 1)
    rows[:, PEDAL] = is_pedaled
    return rows
