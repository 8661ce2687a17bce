"""A range of one voice to compose, and the names of its measures' context features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import (
    MAX_MEASURE_STEPS,
    MEASURE,
    PITCH,
    QuantizedScore,
    Voice,
)
from descant.score.graph import SECTION_KINDS
from descant.score.piece import ROLES, IntArray

MELODY, BASS, DRUMS = (ROLES.index(role) for role in ("melody", "bass", "drums"))
CLOSENESS_EDGES = (0.15, 0.4, 0.65, 0.9)  # share of notes in common with the reference
CONTOUR_EDGES = (-3.5, -1.2, 1.2, 3.5)  # a measure's mean pitch less its section's
REST_CONTOUR = len(CONTOUR_EDGES) + 2  # the contour of a measure without notes
NO_PITCH_CLASS = 12
ONSET_MASKS = ("kick", "snare", "bass notes", "melody notes", "other notes", "chord changes")
KICKS, SNARES, CYMBALS = (35, 36), (37, 38, 39, 40), (42, 44, 46, 51, 53, 54, 59, 69, 70)
DRUM_PROGRAM = 128

#: The inputs that hold for a whole measure, and how many values each has. A larger value is
#: clipped. For the textures, the closeness and the contour, 0 is "not stated".
MEASURE_INPUTS = {
    "role": len(ROLES),
    "program": DRUM_PROGRAM + 1,
    "family": 18,
    "velocity spread": len(score_layout.VELOCITY_SPREAD_EDGES) + 2,
    "minor": 2,
    "feel": len(score_layout.FEELS),
    "tempo": len(score_layout.TEMPO_EDGES) + 2,
    "lineup": 8,  # bits: the score has a melody, a bass, drums
    "other voices": 8,
    "context roles": 16,  # bits: the context has a melody, a bass, drums, any other role
    **{name: len(edges) + 2 for name, edges in score_layout.TEXTURE_EDGES.items()},
    "half beats": 9,
    "later beat group": 2,
    "section": len(SECTION_KINDS),
    "next section": len(SECTION_KINDS) + 1,
    "index in section": 16,
    "measures left in section": 9,
    "measures left in score": 5,
    "closeness": len(CLOSENESS_EDGES) + 2,
    "contour": REST_CONTOUR + 1,
    "measures to suffix": 6,
    "root 1": NO_PITCH_CLASS + 1,
    "root 3": NO_PITCH_CLASS + 1,
    "next root": NO_PITCH_CLASS + 1,
}


@dataclass
class Segment:
    """Measures of a score, in time order.

    `measures` need not be adjacent in the score. The last `suffix_count` of them are encoded first,
    so that a gap can be filled between given measures. `context_voices` are the voices known so
    far. `reference`, `closeness` and `contour` have a value for each measure: the measure of this
    voice that it varies (-1 for none), its similarity class, and its relative pitch class.
    """

    score: QuantizedScore
    voice: Voice
    measures: IntArray
    context_voices: Sequence[Voice]
    reference: IntArray
    closeness: IntArray
    contour: IntArray
    suffix_count: int = 0

    @property
    def encoding_order(self) -> list[int]:
        """Indices into `measures`, in the order in which they are encoded."""
        suffix_start = len(self.measures) - self.suffix_count
        return [*range(suffix_start, len(self.measures)), *range(suffix_start)]


def compute_note_overlap(notes: IntArray, voice: Voice, offset: int) -> float:
    """Compute the fraction of `notes` that `voice` also has, `offset` measures away."""
    key_weights = np.array([MAX_MEASURE_STEPS * 128, 128, 1])
    voice_notes = voice.select_measures(notes[0, MEASURE] + offset, notes[-1, MEASURE] + offset + 1)
    voice_keys = set((voice_notes[:, : PITCH + 1] @ key_weights - offset * key_weights[0]).tolist())
    keys = (notes[:, : PITCH + 1] @ key_weights).tolist()
    return sum(map(voice_keys.__contains__, keys)) / len(keys)
