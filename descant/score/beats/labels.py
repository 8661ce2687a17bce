"""A performance with labelled beats, for training and evaluating the beat tracker."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from descant.score.beats.features import CHORD_SECONDS, Performance


@dataclass(frozen=True)
class LabeledPerformance:
    """`is_downbeat` and `is_compound` hold one value for each of `beat_times`, in seconds."""

    performance: Performance
    beat_times: NDArray[np.float64]
    is_downbeat: NDArray[np.bool_]
    is_compound: NDArray[np.bool_]

    def select_span(self, start_seconds: float, end_seconds: float) -> LabeledPerformance:
        """Select what starts from `start_seconds` up to `end_seconds`, keeping its times."""
        edges = np.array([start_seconds, end_seconds]) - CHORD_SECONDS
        performance = self.performance
        pedals = slice(*np.searchsorted(performance.pedal_times, edges))
        beats = slice(*np.searchsorted(self.beat_times, edges))
        excerpt = replace(
            performance.select_notes(slice(*np.searchsorted(performance.onsets, edges))),
            pedal_times=performance.pedal_times[pedals],
            is_pedal_down=performance.is_pedal_down[pedals],
        )
        labels = self.beat_times[beats], self.is_downbeat[beats], self.is_compound[beats]
        return LabeledPerformance(excerpt, *labels)
