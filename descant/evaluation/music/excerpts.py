"""Excerpts of real and generated pieces. Both pass through the corpus's cleaning and analysis."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from descant.corpus.cleaning import clean_piece
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantize import quantize_piece
from descant.models.representation.quantized_score import QuantizedScore
from descant.score.midi import decode_midi
from descant.score.piece import IntArray

EXCERPT_MEASURES = 24
#: A sampled excerpt avoids this many measures at the start and at the end.
_INTRO_MEASURES, _ENDING_MEASURES = 4, 2
#: Columns of `Excerpt.notes`. Times and lengths are steps; velocities are classes.
VOICE, ROLE, PROGRAM, MEASURE, ONSET, PITCH, LENGTH, VELOCITY = range(8)


@dataclass(frozen=True)
class Excerpt:
    """`times` has the first step of each measure, then the end."""

    notes: IntArray
    times: IntArray
    tempo: float
    is_minor: bool

    def compute_start_steps(self, notes: IntArray) -> IntArray:
        return np.asarray(self.times[notes[:, MEASURE]] + notes[:, ONSET])


def analyze_midi(midi: bytes) -> QuantizedScore:
    """Quantize the file `midi` by analysis alone, without the plan that it was generated from."""
    return quantize_piece(*clean_piece(decode_midi(midi), Counter()))


def sample_excerpt(
    score: QuantizedScore,
    rng: Generator,
    start_measure: int | None = None,
    measure_count: int = EXCERPT_MEASURES,
) -> Excerpt:
    """Sample an excerpt from `score`'s body, or take it near `start_measure`; or all if short."""
    last_start = max(len(score.measure_steps) - measure_count, 0)
    earliest = min(_INTRO_MEASURES, last_start // 2)
    latest = max(last_start - _ENDING_MEASURES, last_start // 2)
    start = int(rng.integers(earliest, latest + 1))
    if start_measure is not None:
        start = min(max(start_measure, 0), last_start)
    return cut_excerpt(score, start, measure_count)


def cut_excerpt(score: QuantizedScore, start: int, measure_count: int) -> Excerpt:
    """Cut `measure_count` measures from `score`, from the measure `start`."""
    rows = [np.zeros((0, VELOCITY + 1), np.int64)]
    for index, voice in enumerate(score.voices):
        notes = voice.select_measures(start, start + measure_count)
        columns = (
            np.tile([index, voice.role, voice.program], (len(notes), 1)),
            notes[:, : score_layout.PITCH + 1] - [start, 0, 0],
            score_layout.LENGTH_CLASS_STEPS[notes[:, score_layout.LENGTH]],
            notes[:, score_layout.VELOCITY],
        )
        rows.append(np.column_stack(columns))
    times = score.measure_times[start : start + measure_count + 1]
    return Excerpt(np.concatenate(rows), times - times[0], score.tempo, score.is_minor)
