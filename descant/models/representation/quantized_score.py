"""The networks' representation of a piece: quantized, in C major or A minor, one role per voice.

Time is counted in steps, twelve per felt beat, so 12/8 is a 4/4 of triplets. A *measure* is a bar
or, in a bar longer than four beats, one of its beat groups: 5/4 is a measure of 3 and one of 2. A
plan is a score whose voices have no notes yet.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil

import numpy as np

from descant.score.piece import FloatArray, IntArray
from descant.score.theory import CHORD_QUALITIES, WHITE_KEYS, Chord

STEPS_PER_BEAT = 12
MAX_MEASURE_BEATS = 4
MAX_MEASURE_STEPS = STEPS_PER_BEAT * MAX_MEASURE_BEATS
TASTE_SIZE = 64
MAX_NOTES_PER_ONSET = 8  # in one voice

#: Columns of `Voice.notes`, whose rows are sorted by the first three.
MEASURE, ONSET, PITCH, LENGTH, VELOCITY, PEDAL = range(6)
#: The steps in each class of note length.
LENGTH_CLASS_STEPS = np.array(
    [1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 18, 21, 24, 30, 36, 42, 48, 60, 72, 96]
)
#: Velocity classes lie `VELOCITY_STEP` apart. A voice's median is `MEDIAN_VELOCITY_CLASS`.
VELOCITY_CLASS_COUNT, MEDIAN_VELOCITY_CLASS, VELOCITY_STEP = 14, 8, 7

FEELS = ("straight", "swung sixteenths", "swing", "compound")
#: The onsets within a beat that belong to each feel.
FEEL_STEPS = ((0, 3, 6, 9), (0, 4, 6, 10), (0, 4, 8), (0, 2, 4, 6, 8, 10))

#: A chord's number is its index here.
CHORDS = tuple(Chord(root, quality) for quality in CHORD_QUALITIES for root in range(12))
NO_CHORD = len(CHORDS)
#: Each chord number's pitch classes, as bits.
CHORD_BITS = (
    *(sum(1 << pitch_class for pitch_class in chord.pitch_classes) for chord in CHORDS),
    0,
)

#: How many of each chord's tones lie outside the key.
CHROMATIC_TONE_COUNTS = np.array(
    [*(len(set(chord.pitch_classes) - WHITE_KEYS) for chord in CHORDS), 0]
)

#: What a voice does in a section. Each is a class from 1 by these edges; 0 is silent or unstated.
TEXTURE_EDGES: dict[str, tuple[float, ...]] = {
    "density": (0.2, 0.35, 0.6, 0.85, 1.15, 1.5, 1.85, 2.3, 3.0, 3.7),  # onsets per beat
    "thickness": (1.05, 1.4, 1.9, 2.5, 3.2, 4.0),  # notes per onset
    "register": tuple(range(27, 97, 3)),  # mean pitch
    "span": (3, 6, 8, 10, 13, 17, 22, 30),  # semitones from lowest to highest
    "cover": (0.3, 0.55, 0.8, 0.99),  # share of measures with notes
    "level": (6.3, 7.1, 7.7, 8.3, 8.9, 9.7),  # mean velocity class
    "variety": (0.2, 0.4, 0.6, 0.9),  # share of those measures that are different
}
DENSITY, THICKNESS, REGISTER, SPAN, COVER, LEVEL, VARIETY = range(len(TEXTURE_EDGES))
VELOCITY_SPREAD_EDGES = (0.3, 0.9, 1.6)  # standard deviation of a voice's velocity classes
TEMPO_EDGES = tuple(np.geomspace(48, 200, 23).tolist())


@dataclass(eq=False)
class Voice:
    """One line or layer. `role` indexes `ROLES`; `texture` is [sections, `TEXTURE_EDGES`]."""

    role: int
    program: int
    velocity_spread: int
    texture: IntArray
    notes: IntArray = field(default_factory=lambda: np.zeros((0, PEDAL + 1), np.int64))

    def select_measures(self, start: int, end: int) -> IntArray:
        """Select the rows of `notes` that start in the measures from `start` up to `end`."""
        first_row, end_row = self.notes[:, MEASURE].searchsorted((start, end)).tolist()
        return self.notes[first_row:end_row]


@dataclass(eq=False)
class QuantizedScore:
    """A piece on the step grid.

    Indexed by measure: `measure_steps`, `beat_groups` (0 where it opens a bar), `section_indices`
    and `chords` [measures, `MAX_MEASURE_BEATS`]. Indexed by section: `section_names` (indices of
    `SECTION_KINDS`) and `section_letters`. `feel` indexes `FEELS`. If `is_loop`, the start follows
    the end. A corpus score has its normalized `artist`; `is_fragment` marks a lead sheet or a clip.
    """

    measure_steps: IntArray
    beat_groups: IntArray
    section_indices: IntArray
    chords: IntArray
    section_names: IntArray
    section_letters: IntArray
    voices: list[Voice]
    tempo: float
    is_minor: bool
    feel: int
    tags: FloatArray
    artist: str = ""
    is_loop: bool = False
    is_fragment: bool = False

    @property
    def section_bounds(self) -> IntArray:
        """The first measure of each section, then the number of measures."""
        return np.searchsorted(self.section_indices, np.arange(len(self.section_names) + 1))

    @property
    def measure_times(self) -> IntArray:
        """The first step of each measure, then the end."""
        return np.append(0, np.cumsum(self.measure_steps))

    def compute_textures(self, voice: Voice) -> IntArray:
        """Compute the texture [sections, `TEXTURE_EDGES`] of `voice`'s notes."""
        spans = pairwise(self.section_bounds)
        return np.array(
            [
                compute_texture(voice.select_measures(start, end), self.measure_steps[start:end])
                for start, end in spans
            ]
        )


def bucketize(value: float, edges: tuple[float, ...]) -> int:
    """Return the class, from 1, of `value` among the ascending `edges`."""
    return bisect_right(edges, value) + 1


def split_bar(bar_steps: int) -> list[int]:
    """Split a bar of `bar_steps` into measures, and return the steps of each."""
    beat_count = ceil(bar_steps / STEPS_PER_BEAT)
    measure_count = ceil(beat_count / MAX_MEASURE_BEATS)
    sizes = [
        STEPS_PER_BEAT * (beat_count // measure_count + (index < beat_count % measure_count))
        for index in range(measure_count)
    ]
    sizes[-1] -= sum(sizes) - bar_steps
    return sizes


def encode_chord(chord: Chord) -> int:
    """Return the index of `chord` in `CHORDS`."""
    return list(CHORD_QUALITIES).index(chord.quality) * 12 + chord.root


def compute_texture(notes: IntArray, measure_steps: IntArray) -> list[int]:
    """Compute the texture classes of `notes` in a section whose measures have `measure_steps`."""
    if not len(notes):
        return [0] * len(TEXTURE_EDGES)
    measure, onset, pitch = notes[:, MEASURE], notes[:, ONSET], notes[:, PITCH]
    onset_count = np.count_nonzero(np.diff(measure * MAX_MEASURE_STEPS + onset)) + 1
    first_rows = np.flatnonzero(np.diff(measure, prepend=-1))
    # A hash of each measure's onsets and pitches.
    signatures = set(np.add.reduceat((onset * 131 + pitch) ** 3, first_rows).tolist())
    values: tuple[float, ...] = (
        onset_count / (len(first_rows) * measure_steps.mean() / STEPS_PER_BEAT),
        len(notes) / onset_count,
        pitch.mean(),
        int(np.ptp(pitch)),
        len(first_rows) / len(measure_steps),
        notes[:, VELOCITY].mean(),
        len(signatures) / len(first_rows),
    )
    return [
        bucketize(value, edges) for value, edges in zip(values, TEXTURE_EDGES.values(), strict=True)
    ]


def get_mean_pitch(texture: IntArray) -> float:
    """Return the pitch at the center of `texture`'s register class."""
    return float(TEXTURE_EDGES["register"][0] + 3 * (texture[REGISTER] - 1.5))


def fill_chord_gaps(chords: IntArray, is_minor: bool) -> IntArray:
    """Replace each `NO_CHORD` in `chords` with the previous chord, or else with the tonic."""
    flat_chords = np.append(encode_chord(Chord.parse("Am" if is_minor else "C")), chords)
    latest_indices = np.maximum.accumulate(
        np.where(flat_chords == NO_CHORD, 0, np.arange(len(flat_chords)))
    )
    return np.reshape(flat_chords[latest_indices][1:], chords.shape)
