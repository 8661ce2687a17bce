"""One sampled candidate for a segment."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from descant.models.composer.logits_processor import LogitsProcessor
from descant.models.composer.segment import Segment
from descant.models.representation import quantized_score as score_layout
from descant.score.piece import IntArray


@dataclass(eq=False)
class Candidate:
    """A sample of the measures of `segment` after the first `given_measure_count` encoded.

    Each candidate has its own `rng`, so its result is independent of its batch. Once it is done,
    `notes` has the sampled notes as rows of `Voice.notes`.
    """

    segment: Segment
    given_measure_count: int
    processor: LogitsProcessor
    temperature: float
    rng: Generator
    notes: IntArray = field(
        default_factory=lambda: np.zeros((0, score_layout.PEDAL + 1), np.int64), init=False
    )
    mean_log_prob: float = field(default=0.0, init=False)
