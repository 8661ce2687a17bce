"""Detect runs of consecutive bars that two melodies share, in any key."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from descant.models.composer.segment import MELODY
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import QuantizedScore


def _hash_melody_bars(score: QuantizedScore) -> list[int]:
    """Hash the onsets and intervals of each non-empty measure of the melody."""
    notes = next(
        (voice.notes for voice in score.voices if voice.role == MELODY), np.zeros((0, 3), int)
    )
    first_indices = np.flatnonzero(np.diff(notes[:, score_layout.MEASURE], prepend=-1))
    rows = np.column_stack(
        [notes[:, score_layout.ONSET], np.diff(notes[:, score_layout.PITCH], prepend=0)]
    ).astype(np.int64)
    rows[first_indices[:1], 1] = 0
    note_hashes = (rows[:, 0] * 257 + rows[:, 1] + 1009) ** 3
    return np.add.reduceat(note_hashes, first_indices).tolist() if len(notes) else []


class MelodyIndex:
    """An index of melodies' bars."""

    def __init__(self, scores: Iterable[QuantizedScore] = ()) -> None:
        self._positions: dict[int, set[int]] = defaultdict(set)
        self._size = 0
        for score in scores:
            self.add_melody(score)

    def add_melody(self, score: QuantizedScore) -> None:
        for bar in _hash_melody_bars(score):
            self._positions[bar].add(self._size)
            self._size += 1
        self._size += 1  # so that no run goes on into the next melody

    def find_longest_match(self, score: QuantizedScore) -> int:
        runs: dict[int, int] = {}
        longest = 0
        for bar in _hash_melody_bars(score):
            runs = {
                position: runs.get(position - 1, 0) + 1 for position in self._positions.get(bar, ())
            }
            longest = max(longest, *runs.values(), 0)
        return longest
