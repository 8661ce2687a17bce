"""Choose the pitches of a line whose rhythm is planned, by dynamic programming.

The costs hold it to its chords, its gestures, its cadences and singable motion, and keep it close
to a guide: the composer's draft, or the theme that it repeats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from descant.models.arranger.passage import Note, Passage, is_rub, select_sounding
from descant.models.representation.quantized_score import STEPS_PER_BEAT
from descant.score.piece import FloatArray, IntArray
from descant.score.theory import Chord

FORBIDDEN_COST = 200.0

# Harmony. A note's exposure, from 0 to 1, scales the first four.
TENSION_COST = 2.6  # a scale note over a triad
SEVENTH_TENSION_COST = 1.2  # the same over a seventh chord
MAJOR_SEVENTH_COST = 7.0  # over a triad
RUB_COST = 12.0  # a semitone from a chord tone
CHROMATIC_COST = 16.0
OFF_SCALE_COST = 3.0  # outside a pentatonic or blues scale
BLUE_NOTE_BONUS = 0.9
GUIDE_TONE_BONUS = 1.2  # a third or seventh at a chord change, in a solo
STATED_CHORD_COST = 1.5
BASS_DOUBLING_COST = 4.0  # at a chord change, where it would make parallel octaves
COUNTERPOINT_COST = 6.0  # a unison, second or major seventh against the passage's melody
OPENING_COST = 6.0  # a first note outside its chord
LONG_NOTE_EXPOSURE = 2.0
EXPOSURES = {"long": 1.0, "strong": 0.8, "beat": 0.45, "weak": 0.05}

# Register
REGISTER_REACH_SEMITONES = 2.5
REGISTER_COST = 0.45
PEAK_SEMITONES = 3  # above its bar's height
PEAK_COST = 0.8
ABOVE_PEAK_COST = 1.5

# Motion
#: By melodic interval in semitones. A repeated note's cost is the line's own.
INTERVAL_COSTS = np.array((0, 0, 0, 0.2, 0.4, 0.6, 8, 1.4, 4.5, 4.5, 12, 15, 9, 30))
BREATH_SCALE = 0.3  # of those costs, after a rest or a long note
UNRESOLVED_COST = 5.0
UNPREPARED_COST = 1.5
LEADING_TONE_COST = 4.0  # for leaping away from a dominant's third as it resolves
AUGMENTED_SECOND_COST = 7.0
LEAP_SEMITONES = 5
SECOND_LEAP_COST = 2.5
THIRD_REPEAT_COST = 2.0
ALTERNATION_COST = 0.9
GESTURE_COST = 11.0
CADENCE_COST = 8.0
TONIC_COST = 3.0

# Guides
DRAFT_INTERVAL_COST = 0.55  # per semitone, up to `MAX_DRAFT_ERROR`
MAX_DRAFT_ERROR = 4
DRAFT_PITCH_BONUS = 0.5
PIN_BONUS = 40.0
SAME_PITCH_BONUS = 1.6
SEQUENCE_BONUS = 2.6
DIRECTION_BONUS = 1.2
RESTATEMENT_FIT_SHARE = 0.5  # of a restatement's harmonic cost, which its motif bears

_MINOR_PENTATONIC = (0, 3, 5, 7, 10)
_MINOR_THIRD, _FLAT_FIFTH = 3, 6
#: The least and most semitones of each gesture's interval from the previous note.
_GESTURE_INTERVALS = {
    "u": (1, 2), "d": (-2, -1), "U": (3, 5), "D": (-5, -3), "L": (5, 12), "F": (-12, -5),
    "r": (0, 0),
}  # fmt: skip

type Goal = Literal["", "pickup", "link", "peak", "half", "rest", "close", "final"]


class Slot(NamedTuple):
    """A planned note. `gesture` is its grid symbol, and `height` its aim above the line's center.

    `source` is the index of the slot that it restates. `guide` is a pitch to stay near or, if it
    `is_pinned`, to keep.
    """

    start: int
    end: int
    gesture: str = "x"
    height: float = 0.0
    source: int | None = None
    goal: Goal = ""
    guide: int | None = None
    is_pinned: bool = False


@dataclass(frozen=True)
class LineStyle:
    """A line's register, in sounding pitches. `noise` is the scale of its random preferences.

    A line that `is_sung` repeats a motif's pitches over other chords; any other transposes it.
    `strictness` scales the cost of exposed notes outside the chord.
    """

    center: float
    pitches: range
    repeat_cost: float = 3.0
    is_sung: bool = False
    strictness: float = 1.0
    noise: float = 1.0
    is_improvised: bool = False


def search_melody(
    slots: Sequence[Slot], passage: Passage, style: LineStyle, rng: Generator
) -> list[Note]:
    """Choose a pitch for each of `slots`. Motifs are settled first, then their restatements."""
    if not slots:
        return []
    line = _LineCosts(slots, passage, style)
    note_costs = line.compute_note_costs() + style.noise * rng.random(line.fits.shape)
    motion_costs = line.compute_motion_costs()
    restatements = [(index, s.source) for index, s in enumerate(slots) if s.source is not None]
    motif_costs = note_costs.copy()
    for index, source in restatements:
        if line.is_literal(index, source):
            motif_costs[source] += RESTATEMENT_FIT_SHARE * line.fits[index].clip(max=RUB_COST)
    path = _find_path(motif_costs, motion_costs, line)
    for index, source in restatements:
        note_costs[source, path[source]] -= PIN_BONUS
        if line.is_literal(index, source):
            note_costs[index, path[source]] -= SAME_PITCH_BONUS
        if slots[index - 1].source == source - 1:
            motion_costs[index] -= line.compute_sequence_bonus(index, source, path)
    if restatements:
        path = _find_path(note_costs, motion_costs, line)
    pitches = line.pitches[path].tolist()
    return [Note(slot.start, slot.end, pitch) for slot, pitch in zip(slots, pitches, strict=True)]


def _find_path(note_costs: FloatArray, motion_costs: FloatArray, line: _LineCosts) -> IntArray:
    """Minimize the costs of single notes, of pairs [slot, previous, pitch] and of triples."""
    totals = np.tile(note_costs[0], (len(line.pitches), 1))
    back_pointers = []
    for index in range(1, len(note_costs)):
        is_free = index > 1 and line.slots[index].gesture == "x" and not line.is_breath[index]
        paths = totals[:, :, None] + (line.triple_costs if is_free else np.zeros(len(line.pitches)))
        back_pointers.append(paths.argmin(0))
        totals = paths.min(0) + motion_costs[index] + note_costs[index]
    path = [*np.unravel_index(totals.argmin(), totals.shape)[::-1]]
    for pointers in reversed(back_pointers):
        path.append(pointers[path[-1], path[-2]])
    return np.array(path[-2::-1])


@cache
def _build_triple_costs(size: int) -> FloatArray:
    """Build the costs [first, second, third] of leaps in a row, repeats and alternations."""
    first, second, third = np.ogrid[:size, :size, :size]
    before, after = second - first, third - second
    return np.asarray(
        SECOND_LEAP_COST * ((abs(before) >= LEAP_SEMITONES) & (before * after > 0))
        + SECOND_LEAP_COST * ((abs(before) >= LEAP_SEMITONES) & (abs(after) >= LEAP_SEMITONES))
        + THIRD_REPEAT_COST * ((before == 0) & (after == 0))
        + ALTERNATION_COST * ((first == third) & (before != 0))
    )


class _ChordPalette(NamedTuple):
    """By pitch class: the costs over a chord, and the notes that need no resolution."""

    fixed_costs: FloatArray
    exposed_costs: FloatArray
    is_stable: np.ndarray
    in_scale: np.ndarray


@cache
def _build_palette(
    chord: Chord, scale: frozenset[int], preferred: frozenset[int], blues_tonic: int | None
) -> _ChordPalette:
    tones = set(chord.pitch_classes)
    stable, allowed = set(tones), scale
    fixed, exposed = np.full(12, CHROMATIC_COST), np.zeros(12)
    if blues_tonic is not None:
        allowed = scale | preferred | {(blues_tonic + _FLAT_FIFTH) % 12}
    for pitch_class in allowed:
        fixed[pitch_class] = 0 if pitch_class in preferred | tones else OFF_SCALE_COST
        if pitch_class not in tones:
            tension = SEVENTH_TENSION_COST if len(tones) > 3 else TENSION_COST
            if (pitch_class + 1) % 12 == chord.root and len(tones) == 3:
                tension = MAJOR_SEVENTH_COST
            exposed[pitch_class] = RUB_COST if is_rub(pitch_class, chord) else tension
    if blues_tonic is not None:
        blue_third = (blues_tonic + _MINOR_THIRD) % 12
        fixed[list(tones - preferred)] = OFF_SCALE_COST / 2
        fixed[[blue_third, (blues_tonic + _FLAT_FIFTH) % 12]] -= BLUE_NOTE_BONUS
        if chord.root == blues_tonic:
            stable |= {blue_third, (blues_tonic + _MINOR_PENTATONIC[-1]) % 12}
            exposed[list(stable - tones)] = SEVENTH_TENSION_COST
    steps = preferred | tones if blues_tonic is not None else allowed & (preferred | tones)
    return _ChordPalette(
        fixed, exposed, np.isin(range(12), list(stable)), np.isin(range(12), list(steps))
    )


class _LineCosts:
    """The cost tables of one line, over the pitches of its style."""

    def __init__(self, slots: Sequence[Slot], passage: Passage, style: LineStyle) -> None:
        self.slots, self.passage, self.style = slots, passage, style
        self.pitches = np.array(style.pitches)
        self.classes = self.pitches % 12
        self.intervals = self.pitches - self.pitches[:, None]
        self.triple_costs = _build_triple_costs(len(self.pitches))
        self.chords = [passage.get_note_chord(slot.start, slot.end) for slot in slots]
        self.palettes = [self._get_palette(chord) for chord in self.chords]
        #: Each pitch's position in the scale of each slot.
        self.degrees = [np.cumsum(palette.in_scale[self.classes]) for palette in self.palettes]
        self.is_breath = [
            slot.start - previous.end >= STEPS_PER_BEAT
            or slot.start - previous.start >= 2 * STEPS_PER_BEAT + 1
            for previous, slot in zip([slots[0], *slots], slots, strict=False)
        ]
        self.fits = np.array([self._compute_fit(index) for index in range(len(slots))])

    def _get_palette(self, chord: Chord) -> _ChordPalette:
        passage, scale = self.passage, self.passage.get_chord_scale(chord)
        preferred, blues_tonic = scale, None
        if passage.melody_scale == "blues":
            blues_tonic = passage.tonic
            preferred = frozenset((blues_tonic + step) % 12 for step in _MINOR_PENTATONIC)
        elif passage.melody_scale == "pentatonic":
            is_minor = (passage.tonic + _MINOR_THIRD) % 12 in passage.scale
            minor_tonic = passage.tonic - (0 if is_minor else _MINOR_THIRD)
            preferred = frozenset((minor_tonic + step) % 12 for step in _MINOR_PENTATONIC)
        return _build_palette(chord, scale, preferred, blues_tonic)

    def _compute_fit(self, index: int) -> FloatArray:
        """Compute the harmonic cost of each pitch, with any chord that the note is held into."""
        slot, palette = self.slots[index], self.palettes[index]
        chord = self.chords[index]
        bass = chord.root if chord.bass is None else chord.bass
        if slot.gesture == "c":
            return (
                GESTURE_COST
                * np.isin((self.classes - bass) % 12, (1, 11))
                * (chord.bass is not None)
            )
        if slot.gesture == "a":
            costs = palette.fixed_costs + GESTURE_COST * palette.is_stable
            return np.asarray(costs[self.classes])
        costs = (
            palette.fixed_costs
            + self.style.strictness * _get_exposure(slot) * palette.exposed_costs
        )
        later_chord = self.passage.get_chord(slot.end - STEPS_PER_BEAT)
        if slot.end - slot.start > STEPS_PER_BEAT and later_chord != self.chords[index]:
            costs = costs + self._get_palette(later_chord).exposed_costs / 4
        if slot.start in self.passage.chord_starts[1:] and not slot.goal and not self.style.is_sung:
            costs = costs + self.style.strictness * BASS_DOUBLING_COST * (np.arange(12) == bass)
        if index == 0 and slot.start % STEPS_PER_BEAT == 0:
            costs = costs + OPENING_COST * ~palette.is_stable
        if self.passage.is_strict:
            costs = costs + STATED_CHORD_COST * ~palette.is_stable
        if self.style.is_improvised and self.chords[index] != self.chords[index - 1]:
            is_guide_tone = np.isin((np.arange(12) - self.chords[index].root) % 12, (3, 4, 10))
            costs = costs - GUIDE_TONE_BONUS * (is_guide_tone & palette.is_stable)
        return np.asarray(costs[self.classes])

    def is_literal(self, index: int, source: int) -> bool:
        """Return whether the slot `index` should repeat the very pitch of the slot `source`."""
        is_same_chord = self.chords[index].root == self.chords[source].root
        is_level = self.slots[index].height == self.slots[source].height
        return is_level and (is_same_chord or self.style.is_sung)

    def compute_note_costs(self) -> FloatArray:
        """Compute the costs [slots, pitches] of harmony, register, goals and guides."""
        costs = self.fits.copy()
        peaks = [slot.height + PEAK_SEMITONES for slot in self.slots if slot.goal == "peak"]
        heights = self.pitches - self.style.center
        for index, (slot, row) in enumerate(zip(self.slots, costs, strict=True)):
            row += REGISTER_COST * (abs(heights - slot.height) - REGISTER_REACH_SEMITONES).clip(0)
            if slot.goal == "peak":
                row += PEAK_COST * (slot.height + PEAK_SEMITONES - heights).clip(0)
            elif peaks:
                row += ABOVE_PEAK_COST * (heights >= max(peaks))
            if slot.goal in ("half", "rest", "close", "final"):
                row += self._compute_cadence_costs(slot.goal, self.chords[index])
            for note in select_sounding(self.passage.melody, slot.start, slot.end):
                intervals = abs(self.pitches - note.pitch)
                is_clash = np.isin(intervals % 12, (1, 11)) | (intervals <= 2)
                row += COUNTERPOINT_COST * (_get_exposure(slot) + EXPOSURES["beat"]) * is_clash
            if slot.guide is not None:
                bonus = PIN_BONUS if slot.is_pinned else DRAFT_PITCH_BONUS
                row -= bonus * (self.pitches == slot.guide)
        return costs

    def _compute_cadence_costs(self, goal: Goal, chord: Chord) -> FloatArray:
        """A close rests on the tonic if its chord has it; a half close avoids it."""
        is_tonic = self.classes == self.passage.tonic
        triad = [tone for tone in chord.pitch_classes if (tone - chord.root) % 12 in (0, 3, 4, 7)]
        is_open = ~np.isin(self.classes, triad)
        is_home = chord.root == self.passage.tonic
        misses_tonic = is_home & ~is_tonic
        if goal == "final":
            costs = FORBIDDEN_COST * (misses_tonic | is_open)
        elif goal == "close":
            costs = 2 * CADENCE_COST * is_open + 2 * CADENCE_COST * misses_tonic
        else:
            costs = CADENCE_COST / 2 * is_open + TONIC_COST * is_tonic * (goal == "half")
        return np.asarray(costs, float)

    def compute_motion_costs(self) -> FloatArray:
        """Compute the costs [slots, previous pitch, pitch]."""
        costs = np.zeros((len(self.slots), *self.intervals.shape))
        for index in range(1, len(self.slots)):
            costs[index] = self._compute_motion(index)
        return costs

    def _compute_motion(self, index: int) -> FloatArray:
        previous, slot = self.slots[index - 1 : index + 1]
        intervals, sizes = self.intervals, abs(self.intervals)
        degree_steps = abs(self.degrees[index] - self.degrees[index][:, None])
        is_gapped = bool(self.passage.melody_scale)
        is_step = (sizes > 0) & ((sizes <= 2) | (is_gapped & (sizes == 3) & (degree_steps <= 1)))
        was_stable = self.palettes[index - 1].is_stable[self.classes][:, None]
        is_stable = self.palettes[index].is_stable[self.classes]
        costs = INTERVAL_COSTS[sizes.clip(max=len(INTERVAL_COSTS) - 1)]
        if slot.gesture in "LF":
            costs = np.where(np.isin(sizes, (7, 8, 9)), costs / 3, costs)
        costs = costs + (0 if slot.gesture == "r" else self.style.repeat_cost) * (sizes == 0)
        if not is_gapped:
            costs += AUGMENTED_SECOND_COST * ((sizes == 3) & (degree_steps == 1))
        if slot.gesture not in "ac":
            costs += UNPREPARED_COST * ((sizes > 0) & ~is_step & ~is_stable)
        if self.is_breath[index]:
            costs *= BREATH_SCALE
        costs += UNRESOLVED_COST * ~was_stable * np.where(sizes == 0, 0.3, ~is_step)
        if previous.gesture == "c":
            costs += FORBIDDEN_COST * (intervals != 1) + GESTURE_COST * ~is_stable
        elif previous.gesture == "a":
            costs += 2 * GESTURE_COST * ~(is_step & (intervals < 0) & is_stable)
        elif slot.gesture in _GESTURE_INTERVALS:
            costs += self._compute_gesture_costs(slot.gesture, is_step)
        elif slot.guide is not None and previous.guide is not None and not self.is_breath[index]:
            errors = abs(intervals - (slot.guide - previous.guide)).clip(max=MAX_DRAFT_ERROR)
            costs += DRAFT_INTERVAL_COST * errors
        before, after = self.chords[index - 1 : index + 1]
        if (after.root - before.root) % 12 == 5 and before.is_minor is False:
            is_leading = (self.classes == (before.root + 4) % 12)[:, None]
            costs += LEADING_TONE_COST * (is_leading & (sizes > 2))
        if previous.goal == "pickup":
            costs += UNRESOLVED_COST * ~is_step
        if slot.goal in ("link", "close", "final") and slot.gesture != "r":
            weight = FORBIDDEN_COST / 4 if slot.goal == "final" else CADENCE_COST
            costs += weight * ~is_step
        return np.asarray(costs)

    def _compute_gesture_costs(self, gesture: str, is_step: np.ndarray) -> FloatArray:
        """Part of the cost for an interval of the wrong size, and all for the wrong direction."""
        low, high = _GESTURE_INTERVALS[gesture]
        is_same_direction = np.sign(self.intervals) == np.sign(low)
        is_exact = (low <= self.intervals) & (self.intervals <= high)
        if gesture in "ud":
            is_exact = is_step & is_same_direction
        return np.asarray(GESTURE_COST * (1 - 0.4 * is_exact - 0.6 * is_same_direction))

    def compute_sequence_bonus(self, index: int, source: int, path: IntArray) -> FloatArray:
        """Compute the bonus [previous pitch, pitch] for moving as the slot `source` does."""
        before, after = path[source - 1 : source + 1]
        source_step = self.degrees[source][after] - self.degrees[source][before]
        steps = self.degrees[index] - self.degrees[index][:, None]
        is_same_direction = np.sign(self.intervals) == np.sign(after - before)
        is_same_step = (steps == source_step) | (self.intervals == after - before)
        return np.asarray(is_same_direction * (DIRECTION_BONUS + SEQUENCE_BONUS * is_same_step))


def _get_exposure(slot: Slot) -> float:
    length = slot.end - slot.start
    if length >= 2 * STEPS_PER_BEAT:
        return LONG_NOTE_EXPOSURE
    is_on_beat = slot.start % STEPS_PER_BEAT == 0
    is_weak_beat = slot.start % (2 * STEPS_PER_BEAT) == STEPS_PER_BEAT
    if length > STEPS_PER_BEAT or (length == STEPS_PER_BEAT and not is_weak_beat):
        return EXPOSURES["long"]
    if slot.start % (2 * STEPS_PER_BEAT) == 0 or length == STEPS_PER_BEAT:
        return EXPOSURES["strong"]
    return EXPOSURES["beat" if is_on_beat else "weak"]
