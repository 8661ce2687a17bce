"""Licks that answer the melody wherever it holds or rests."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from numpy.random import Generator

from descant.models.arranger.melody.search import LineStyle, Slot, search_melody
from descant.models.arranger.passage import Note, Passage, select_sounding
from descant.models.arranger.style_data import choose_item
from descant.models.arranger.voicing import Performer
from descant.models.representation.grid import Cell, Grid
from descant.models.representation.quantized_score import MAX_MEASURE_STEPS, STEPS_PER_BEAT
from descant.score.graph import PHRASE_BARS

ANSWER_PROBABILITY = 0.75  # after the first in a section
ECHO_PROBABILITY = 0.35
MIN_ECHO_MOVES = 3
#: Where there is no melody, a lick ends each span of this many steps.
SILENT_PERIOD_STEPS = 2 * MAX_MEASURE_STEPS
#: A lick is left out if it would start sooner than this after the last one.
MIN_SPACING_STEPS = 2 * MAX_MEASURE_STEPS - STEPS_PER_BEAT
MAX_STEP_SEMITONES, MAX_SKIP_SEMITONES = 2, 5
LICK_ACCENT = 1
MIN_LICK_PITCH, MAX_LICK_PITCH = 55, 86
LICK_SPAN_SEMITONES = 9
#: Where in its range an instrument prefers to answer.
LINE_POSITION, KEYBOARD_POSITION = 0.45, 0.68


def write_answers(
    licks: Sequence[Grid],
    passage: Passage,
    performer: Performer,
    line: Sequence[Note],
    rng: Generator,
) -> list[list[Note]]:
    """Write one of `licks`, or an echo of the melody's opening, in some gaps that hold one.

    A lick that interrupts the single `line` of its part leads into that line's next note.
    """
    onsets = sorted({note.start for note in passage.melody})
    onsets = onsets or list(range(0, passage.step_count, SILENT_PERIOD_STEPS))
    answers: list[list[Note]] = []
    for onset, next_onset in pairwise([*onsets, passage.step_count]):
        end = next_onset // STEPS_PER_BEAT * STEPS_PER_BEAT
        beat_count = (end - onset - 1) // STEPS_PER_BEAT
        fitting = [lick for lick in licks if len(lick.beats) <= beat_count]
        if not fitting or (answers and end - answers[-1][-1].end < MIN_SPACING_STEPS):
            continue
        if answers and rng.random() > ANSWER_PROBABILITY:
            continue
        longest = max(len(lick.beats) for lick in fitting)
        lick = choose_item([item for item in fitting if len(item.beats) >= longest - 1], rng)
        step_count = len(lick.beats) * STEPS_PER_BEAT
        cells = lick.list_cells([step_count], passage.feel)
        echo = _trace_opening(passage.melody, step_count)
        if (
            rng.random() < ECHO_PROBABILITY
            and sum(cell.symbol != "r" for cell in echo) >= MIN_ECHO_MOVES
        ):
            cells = echo
        start = end - step_count
        slots = [Slot(start + cell.start, start + cell.end, cell.symbol) for cell in cells]
        if len(targets := [note for note in line if note.start == end]) == 1:
            target = targets[0]
            slots.append(Slot(*target[:2], goal="link", guide=target.pitch, is_pinned=True))
            style = _surround_pitch(target.pitch - LICK_SPAN_SEMITONES // 2, performer)
            notes = search_melody(slots, passage, style, rng)[:-1]
        else:
            slots[-1] = slots[-1]._replace(goal="rest")
            held_pitch = max(
                (note.pitch for note in passage.melody if note.start == onset), default=0
            )
            chord = select_sounding(line, start, end) if performer.kind == "chords" else []
            floor = max((note.pitch + 2 for note in chord), default=0)
            notes = search_melody(slots, passage, _choose_style(performer, held_pitch, floor), rng)
        answers.append([note._replace(accent=LICK_ACCENT) for note in notes])
    return answers


def write_imitations(
    passage: Passage, performer: Performer, line: Sequence[Note], rng: Generator
) -> list[list[Note]]:
    """Restate the first bar of each phrase of the melody a bar later, around the part's `line`."""
    bounds = [0, *accumulate(passage.measure_steps)]
    center = round(fmean(note.pitch for note in line))
    imitations = []
    for start, middle, end in zip(
        bounds[::PHRASE_BARS], bounds[1::PHRASE_BARS], bounds[2::PHRASE_BARS], strict=False
    ):
        cells = _trace_opening(
            [note for note in passage.melody if start <= note.start < middle], end - middle
        )
        slots = [Slot(middle + cell.start, middle + cell.end, cell.symbol) for cell in cells]
        if len(slots) >= MIN_ECHO_MOVES:
            notes = search_melody(slots, passage, _surround_pitch(center, performer), rng)
            imitations.append([note._replace(accent=LICK_ACCENT) for note in notes])
    return imitations


def _surround_pitch(pitch: int, performer: Performer) -> LineStyle:
    low = max(pitch - LICK_SPAN_SEMITONES, performer.instrument.min_pitch)
    high = min(pitch + LICK_SPAN_SEMITONES, performer.instrument.max_pitch)
    return LineStyle(pitch, range(low, high + 1), noise=2)


def _choose_style(performer: Performer, held_pitch: int, floor: int) -> LineStyle:
    """Choose a register that lies to one side of the melody's `held_pitch`, and above `floor`."""
    low, high = performer.instrument.min_pitch, min(performer.instrument.max_pitch, MAX_LICK_PITCH)
    low = max(
        low,
        min(MIN_LICK_PITCH, high - 2 * LICK_SPAN_SEMITONES),
        min(floor, high - LICK_SPAN_SEMITONES),
    )
    usual = low + (KEYBOARD_POSITION if performer.kind == "chords" else LINE_POSITION) * (
        high - low
    )
    sides = range(low, min(held_pitch - 1, high + 1)), range(max(held_pitch + 2, low), high + 1)
    roomy = [side for side in sides if len(side) >= LICK_SPAN_SEMITONES] or [range(low, high + 1)]
    side = min(roomy, key=lambda side: min(abs(pitch - usual) for pitch in side))
    margin = min(LICK_SPAN_SEMITONES, len(side)) / 2
    return LineStyle(min(max(usual, side[0] + margin), side[-1] - margin), side, noise=2)


def _trace_opening(melody: Sequence[Note], step_count: int) -> list[Cell]:
    """Trace the rhythm and gestures of the first `step_count` steps of `melody`."""
    origin = melody[0].start // STEPS_PER_BEAT * STEPS_PER_BEAT if melody else 0
    cells = []
    for previous, note in zip([*melody[:1], *melody], melody, strict=False):
        if note.start - origin >= step_count:
            break
        interval = note.pitch - previous.pitch
        size = (abs(interval) > MAX_STEP_SEMITONES) + (abs(interval) > MAX_SKIP_SEMITONES)
        gesture = "r" if interval == 0 else ("uUL" if interval > 0 else "dDF")[size]
        cells.append(Cell(note.start - origin, min(note.end - origin, step_count), gesture))
    return cells
