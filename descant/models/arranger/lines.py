"""Single lines found by beam search: walking basses, inner voices and counter-melodies."""

from collections.abc import Callable, Sequence
from heapq import nsmallest

from numpy.random import Generator

from descant.models.arranger.passage import (
    ACCENTS,
    Note,
    Passage,
    is_rub,
    move_by_degrees,
    select_sounding,
)
from descant.models.arranger.voicing import Performer, choose_top_pitch
from descant.models.representation.grid import Cell
from descant.models.representation.quantized_score import STEPS_PER_BEAT

BEAM_WIDTH = 10
#: The cost of each melodic interval in semitones, up to an octave.
INTERVAL_COSTS = (1.2, 0, 0, 0.7, 0.8, 1.4, 5, 2, 4, 4, 7, 8, 4)
MAX_STEP_SEMITONES = 2
UNRESOLVED_COST = 7.0  # A non-chord tone that is not approached and left by step.
ALTERNATION_COST = 1.5
NOISE_COST = 1.2

WALK_RANGE_SEMITONES = 19
WALK_REPEAT_COST = 4.0
WALK_APPROACH_COST = 2.0
WALK_CHROMATIC_COST = 0.6
WALK_RUB_COST = 1.0

LINE_RANGE_SEMITONES = 9
REGISTER_COST = 0.18
PARALLEL_COST = 9.0
CROSSING_COST = 9.0
CLASH_COST = 10.0
DOUBLING_COST = 1.3
UNISON_COST = 5.0
THIRD_BONUS = 0.5
MISSING_TONE_BONUS = 3.0  # a root, third or seventh that no other part has
SECOND_COST = 2.5
STATIC_PASSING_COST = 2.5
TENDENCY_COST = 2.5  # a leading tone or a seventh that does not resolve
#: The cost of each number of scale degrees under the melody, besides the pattern's own.
HARMONY_DEGREE_COSTS = {-2: 1.5, -5: 1.5, -3: 4.0, -7: 7.0}

MIN_DOUBLING_PITCH, MAX_DOUBLING_PITCH = 51, 93
STRAINED_NOTE_COST = 0.25  # where an unplayable note costs 1, and so does an octave, nearly
MIN_RUN_PITCH = 52
RUN_ACCENT_SPAN = 5

type PitchCosts = dict[int, float]
type MotionCost = Callable[[int, int, int], float]


def search_line(options: Sequence[PitchCosts], compute_motion_cost: MotionCost) -> list[int]:
    """Choose a pitch from each of `options`. `compute_motion_cost` takes (index, from, to)."""
    beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for index, pitch_costs in enumerate(options):
        extended: dict[tuple[int, ...], tuple[float, tuple[int, ...]]] = {}
        for total, line in beam:
            for pitch, cost in pitch_costs.items():
                if line:
                    cost += INTERVAL_COSTS[min(abs(pitch - line[-1]), 12)]
                    cost += compute_motion_cost(index, line[-1], pitch)
                if line[-2:-1] == (pitch,):
                    cost += ALTERNATION_COST
                key, path = (*line[-1:], pitch), (total + cost, (*line, pitch))
                extended[key] = min(extended.get(key, path), path)
        beam = nsmallest(BEAM_WIDTH, extended.values())
    return list(beam[0][1])


def write_walking_line(
    cells: Sequence[Cell], passage: Passage, performer: Performer, rng: Generator
) -> list[Note]:
    """Write a bass line that takes each chord's root and approaches the next one."""
    indices = [passage.get_chord_index(cell.start) for cell in cells]
    chords = [passage.chords[index] for index in indices]
    floor = performer.bass_floor
    ceiling = min(floor + WALK_RANGE_SEMITONES, performer.instrument.max_pitch)
    is_change = [index == 0 or indices[index - 1] != indices[index] for index in range(len(cells))]
    options = []
    for index, (cell, chord) in enumerate(zip(cells, chords, strict=True)):
        costs = dict.fromkeys(chord.pitch_classes, 0.0)
        if is_change[index]:
            costs = {chord.root if chord.bass is None else chord.bass: 0.0}
        elif cell.start % (2 * (cell.end - cell.start)) and not passage.is_strict:
            scale = passage.get_chord_scale(chord)
            costs = {tone: WALK_RUB_COST * is_rub(tone, chord) for tone in scale} | costs
            if any(is_change[index + 1 : index + 2]) and passage.feel == "swing":
                costs = dict.fromkeys(range(12), WALK_CHROMATIC_COST) | costs
        options.append(
            {
                pitch: costs[pitch % 12] + NOISE_COST * rng.random()
                for pitch in range(floor, ceiling + 1)
                if pitch % 12 in costs
            }
        )

    def compute_motion_cost(index: int, previous: int, pitch: int) -> float:
        distance, chord = abs(pitch - previous), chords[index - 1]
        if distance == 0:
            return WALK_REPEAT_COST
        if previous % 12 not in passage.get_chord_scale(chord):
            return 0 if distance == 1 else UNRESOLVED_COST
        if distance <= MAX_STEP_SEMITONES:
            return 0
        if previous % 12 not in chord.pitch_classes:
            return UNRESOLVED_COST
        return WALK_APPROACH_COST if is_change[index] else 0

    pitches = search_line(options, compute_motion_cost)
    return [Note(cell.start, cell.end, pitch) for cell, pitch in zip(cells, pitches, strict=True)]


def choose_line_center(passage: Passage, register: str, performer: Performer) -> int:
    """Choose the pitch around which a single line in `register` lies."""
    instrument = performer.instrument
    center = choose_top_pitch(passage, register, performer) - 2
    if register != "high":
        center = min(center, (instrument.min_pitch + instrument.max_pitch) // 2 + 2)
    return max(center, instrument.min_pitch + LINE_RANGE_SEMITONES)


def write_inner_line(
    cells: Sequence[Cell], passage: Passage, performer: Performer, center: int, rng: Generator
) -> list[Note]:
    """Write a line that completes the chords, without parallel fifths, octaves or clashes."""
    instrument = performer.instrument
    low = max(center - LINE_RANGE_SEMITONES, instrument.min_pitch)
    pitch_range = range(low, min(center + LINE_RANGE_SEMITONES, instrument.max_pitch) + 1)
    voices = [passage.melody, *passage.others]
    chords = [passage.get_chord((cell.start + cell.end - 1) // 2) for cell in cells]
    options = []
    for cell, chord in zip(cells, chords, strict=True):
        allowed = passage.get_chord_scale(chord) if cell.symbol == "p" else chord.pitch_classes
        sounding = [select_sounding(voice, cell.start, cell.end) for voice in voices]
        sounding_classes = {
            note.pitch % 12 for notes in sounding for note in notes if note.start <= cell.start
        }
        essential = {*chord.pitch_classes[:2], *chord.pitch_classes[3:4]}
        missing = set() if passage.chord_notes else essential - sounding_classes
        doubled = sounding_classes & {
            (passage.tonic - 1) % 12
        }  # The leading tone is never doubled.
        options.append(
            {
                pitch: REGISTER_COST * abs(pitch - center)
                + NOISE_COST * rng.random()
                - THIRD_BONUS * ((pitch - chord.root) % 12 in (3, 4, 10))
                - MISSING_TONE_BONUS * (pitch % 12 in missing and cell.symbol != "p")
                + UNISON_COST * (pitch % 12 in doubled)
                + _compute_vertical_cost(pitch, cell, sounding, center)
                for pitch in pitch_range
                if pitch % 12 in allowed
            }
        )
    # Each other voice's pitch just before and at each cell.
    motions = [
        [
            (before[-1].pitch, after[0].pitch)
            for voice in voices
            if (before := select_sounding(voice, cell.start - STEPS_PER_BEAT, cell.start))
            and (after := select_sounding(voice, cell.start, cell.start + 1))
        ]
        for cell in cells
    ]

    def compute_motion_cost(index: int, previous: int, pitch: int) -> float:
        cost = 0.0
        is_step = 0 < abs(pitch - previous) <= MAX_STEP_SEMITONES
        are_chord_tones = (
            previous % 12 in chords[index - 1].pitch_classes
            and pitch % 12 in chords[index].pitch_classes
        )
        if not (is_step or are_chord_tones):
            cost += UNRESOLVED_COST
        if cells[index].symbol == "p" and pitch == previous:
            cost += STATIC_PASSING_COST
        before = chords[index - 1]
        if (chords[index].root - before.root) % 12 == 5 and not before.is_minor:
            resolutions = {4: (1,), 10: (-1, -2)}.get((previous - before.root) % 12)
            cost += TENDENCY_COST * bool(resolutions and pitch - previous not in resolutions)
        for other_before, other_after in motions[index]:
            interval = abs(other_after - pitch) % 12
            is_parallel = (other_after - other_before - pitch + previous) % 12 == 0
            if pitch != previous and is_parallel and interval in (0, 7):
                cost += PARALLEL_COST
        return cost

    pitches = search_line(options, compute_motion_cost)
    notes: list[Note] = []
    for cell, pitch in zip(cells, pitches, strict=True):
        if cell.symbol == "p" and notes and (notes[-1].pitch, notes[-1].end) == (pitch, cell.start):
            notes[-1] = notes[-1]._replace(end=cell.end)  # There was no note to pass through.
        else:
            notes.append(Note(cell.start, cell.end, pitch, ACCENTS.get(cell.symbol, 0)))
    return notes


def _compute_vertical_cost(
    pitch: int, cell: Cell, sounding: Sequence[Sequence[Note]], center: int
) -> float:
    """Compute the cost of `pitch` against the `sounding` notes of each voice, melody first."""
    cost = 0.0
    for notes in sounding:
        for note in notes:
            overlap = min(note.end, cell.end) - max(note.start, cell.start)
            share = overlap / (cell.end - cell.start)
            distance = abs(note.pitch - pitch)
            if distance % 12 == 0:
                cost += share * (DOUBLING_COST if distance else UNISON_COST)
            elif distance % 12 == 1:
                cost += share * CLASH_COST
            elif distance == 2:
                cost += share * SECOND_COST
            if (note.pitch - pitch) * (note.pitch - center) < 0:
                cost += share * CROSSING_COST
    return cost


def double_melody(
    passage: Passage, degree_count: int, performer: Performer, lower_count: int = 0
) -> list[Note]:
    """Play the melody `degree_count` scale degrees away, with room for `lower_count` below."""
    melody = passage.melody
    pitches = [note.pitch + 12 * (degree_count // 7) for note in melody]
    if degree_count % 7:
        options = [_list_harmony_notes(note, degree_count, passage) for note in melody]

        def compute_motion_cost(index: int, previous: int, pitch: int) -> float:
            is_oblique = (pitch == previous) != (melody[index].pitch == melody[index - 1].pitch)
            change = abs(melody[index].pitch - pitch - melody[index - 1].pitch + previous)
            return STATIC_PASSING_COST * (is_oblique or change > MAX_STEP_SEMITONES)

        pitches = search_line(options, compute_motion_cost)
    octave = choose_octave_shift(pitches, performer, MIN_DOUBLING_PITCH + 4 * lower_count)
    return [
        note._replace(pitch=performer.fold(pitch + octave))
        for note, pitch in zip(passage.melody, pitches, strict=True)
    ]


def add_block_chords(line: Sequence[Note], passage: Passage, count: int) -> list[Note]:
    """Add `count` notes under each of `line`: the nearest chord tones, a third apart."""
    notes = []
    for note in line:
        chord = passage.get_note_chord(note.start, note.end)
        tones, pitches = chord.pitch_classes, [note.pitch]
        for _ in range(count):
            pitches.append(
                next(pitch for pitch in range(pitches[-1] - 3, 0, -1) if pitch % 12 in tones)
            )
        notes += [note._replace(pitch=pitch) for pitch in pitches]
    return sorted(notes)


def _list_harmony_notes(note: Note, degree_count: int, passage: Passage) -> PitchCosts:
    chord = passage.get_note_chord(note.start, note.end)
    is_exposed = note.end - note.start > STEPS_PER_BEAT // 2 or note.start % STEPS_PER_BEAT == 0
    taken = {other.pitch for line in passage.others for other in line if other.start == note.start}
    costs = {}
    for count, cost in (HARMONY_DEGREE_COSTS | {degree_count: 0.0}).items():
        pitch = move_by_degrees(note.pitch, count, passage.get_chord_scale(chord))
        is_loose = pitch % 12 not in chord.pitch_classes
        is_dissonant = (note.pitch - pitch) % 12 in (1, 2, 6, 10, 11)
        costs[pitch] = cost + CLASH_COST * (is_dissonant + (is_loose and is_exposed))
        costs[pitch] += UNISON_COST * (pitch in taken)
    return costs


def write_rising_run(passage: Passage, start: int, performer: Performer) -> list[Note]:
    """Write sixteenth-note arpeggios that climb by a chord tone on each beat from step `start`."""
    notes: list[Note] = []
    first_pitch = max(performer.instrument.min_pitch, MIN_RUN_PITCH)
    for beat_step in range(start, passage.step_count - STEPS_PER_BEAT + 1, STEPS_PER_BEAT):
        tones = frozenset(passage.get_chord(beat_step).pitch_classes)
        first_pitch = move_by_degrees(first_pitch, 1, tones)
        accent = (
            round(RUN_ACCENT_SPAN * (beat_step - passage.step_count) / (passage.step_count - start))
            + 2
        )
        for index, step in enumerate(range(beat_step, beat_step + STEPS_PER_BEAT, 3)):
            pitch = performer.fold(move_by_degrees(first_pitch, index, tones))
            notes.append(Note(step, step + 3, pitch, accent))
    return notes


def choose_octave_shift(pitches: Sequence[int], performer: Performer, floor: int = 0) -> int:
    """Choose the smallest shift that puts the most `pitches` in range, and from `floor` up."""
    instrument = performer.instrument
    ceiling = min(max(MAX_DOUBLING_PITCH, instrument.min_pitch + 24), instrument.max_pitch - 3)

    def compute_cost(shift: int) -> float:
        moved = [pitch + shift for pitch in pitches]
        unplayable_count = sum(performer.fold(pitch) != pitch for pitch in moved)
        strained_count = sum(not floor <= pitch <= ceiling for pitch in moved)
        return unplayable_count + STRAINED_NOTE_COST * strained_count + abs(shift) / 13

    return min((0, -12, 12, -24, 24), key=compute_cost)
