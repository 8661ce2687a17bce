"""The bars that a pattern is played over, in steps from their start and at sounding pitch."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from descant.models.representation.quantized_score import STEPS_PER_BEAT
from descant.score.theory import Chord

#: Velocity classes above or below a part's median, by grid symbol.
ACCENTS = {"X": 2, "R": 2, "o": -3, "g": -4, "u": -1, "?": -1}
MAX_ANTICIPATION_STEPS = STEPS_PER_BEAT // 2
_MAJOR_SCALE, _MELODIC_MINOR = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 9, 11)
_HARMONIC_MINOR = 0, 2, 3, 5, 7, 8, 11


class Note(NamedTuple):
    """`accent` is in velocity classes from the part's median."""

    start: int
    end: int
    pitch: int
    accent: int = 0


@dataclass(frozen=True)
class Passage:
    """`chords` start at `chord_starts`. The last may start at the end, to be led into.

    `scale` has the key's pitch classes. `others` are the single lines already written, the `bass`
    among them, and `chord_notes` are the chord parts'.
    With `is_strict`, no tone is added to a chord and none is inverted. `melody_scale` narrows the
    notes of melodic lines to "pentatonic" or "blues" on the pitch class `tonic`; "harmonic" lets
    them move by the harmonic minor's augmented second.
    """

    measure_steps: Sequence[int]
    feel: str
    chord_starts: Sequence[int]
    chords: Sequence[Chord]
    scale: frozenset[int]
    melody: Sequence[Note] = ()
    others: Sequence[Sequence[Note]] = ()
    chord_notes: Sequence[Note] = ()
    bass: Sequence[Note] = ()
    is_strict: bool = False
    tonic: int = 0
    melody_scale: str = ""

    @property
    def step_count(self) -> int:
        return sum(self.measure_steps)

    def get_chord_index(self, step: int) -> int:
        return max(bisect_right(self.chord_starts, step) - 1, 0)

    def get_chord(self, step: int) -> Chord:
        return self.chords[self.get_chord_index(step)]

    def get_note_chord(self, start: int, end: int) -> Chord:
        """Return the chord of a note: the next one, if it anticipates that and is held into it."""
        is_syncopated = start % STEPS_PER_BEAT != 0
        return self.get_chord(min(start + MAX_ANTICIPATION_STEPS * is_syncopated, end - 1))

    def get_chord_end(self, index: int) -> int:
        is_last = index + 1 == len(self.chords)
        return self.step_count if is_last else self.chord_starts[index + 1]

    def get_chord_scale(self, chord: Chord) -> frozenset[int]:
        """A minor key's leading tone gives way to the flat seventh over iv and VI."""
        scale, leading_tone = self.scale, (self.tonic - 1) % 12
        is_harmonic_minor = {leading_tone, (self.tonic + 3) % 12} <= scale
        is_subdominant = (chord.root - self.tonic) % 12 in (5, 8)
        if is_harmonic_minor and is_subdominant and self.melody_scale != "harmonic":
            scale = scale - {leading_tone} | {(leading_tone - 1) % 12}
        return build_chord_scale(chord, scale)


@cache
def build_chord_scale(chord: Chord, scale: frozenset[int]) -> frozenset[int]:
    """Find the scale nearest to `scale` that has the tones of `chord`.

    Of equally near ones, a major scale comes first, then a melodic minor, then the harmonic minor
    in which `chord` is a dominant.
    """
    tones = frozenset(chord.pitch_classes)
    shapes = [(shape, tonic) for shape in (_MAJOR_SCALE, _MELODIC_MINOR) for tonic in range(12)]
    if not chord.is_minor or chord.quality.startswith("dim"):
        shapes.append((_HARMONIC_MINOR, chord.root + (1 if chord.is_minor else 5)))
    scales = [scale, *(frozenset((tonic + step) % 12 for step in shape) for shape, tonic in shapes)]
    candidates = [other for other in scales if tones <= other]
    return min(candidates, key=lambda other: len(other - scale), default=scale | tones)


def select_sounding(notes: Sequence[Note], start: int, end: int) -> list[Note]:
    """Select the `notes` that sound between steps `start` and `end`."""
    return [note for note in notes if note.start < end and note.end > start]


def cut_span(notes: Sequence[Note], start: int, end: int) -> list[Note]:
    """Silence `notes` from step `start`, until the first that begins at step `end` or later."""
    return [
        note if note.start >= end else note._replace(end=min(note.end, start))
        for note in notes
        if not start <= note.start < end
    ]


def move_by_degrees(pitch: int, degree_count: int, scale: frozenset[int]) -> int:
    """Move `pitch` up by `degree_count` notes of `scale`, or down if it is negative."""
    direction = 1 if degree_count > 0 else -1
    for _ in range(abs(degree_count)):
        pitch += direction
        while pitch % 12 not in scale:
            pitch += direction
    return pitch


def fold_pitch(pitch: int, low: int, high: int) -> int:
    """Move `pitch` by the fewest octaves into the range from `low` to `high`."""
    if pitch < low:
        return low + (pitch - low) % 12
    return high - (high - pitch) % 12 if pitch > high else pitch


def is_rub(pitch_class: int, chord: Chord) -> bool:
    """Return whether a held `pitch_class` clashes with `chord` by a semitone.

    The major seventh of a major triad and the ninth of a minor chord do not.
    """
    tones, interval = chord.pitch_classes, (pitch_class - chord.root) % 12
    is_tension = interval == 2 or (interval == 11 and chord.quality in ("", "add9", "6"))
    is_tension = is_tension or (interval == 9 and chord.quality == "7")
    is_adjacent = (pitch_class - 1) % 12 in tones or (
        (pitch_class + 1) % 12 in tones and not is_tension
    )
    return pitch_class not in tones and is_adjacent
