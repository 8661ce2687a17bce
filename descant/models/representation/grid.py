"""Rhythm grids, the notation of `data/patterns`, and their layout on measures of any meter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

from descant.models.representation.quantized_score import STEPS_PER_BEAT

REST = "."
HOLD = "-"
_TRIPLE_OFFSETS: dict[int, Sequence[int]] = {2: (0, 8), 4: (0, 4, 8, 8)}
#: The steps of a beat's cells, by feel and cell count, where they are not evenly spaced.
_SWUNG_OFFSETS: dict[str, dict[int, Sequence[int]]] = {
    "swung sixteenths": {4: (0, 4, 6, 10)},
    "swing": _TRIPLE_OFFSETS,
    "compound": _TRIPLE_OFFSETS,
}


class Cell(NamedTuple):
    """A `symbol` that sounds from step `start` up to step `end`."""

    start: int
    end: int
    symbol: str


def join_marks(marks: dict[int, str], end_step: int) -> list[Cell]:
    """Hold each note of `marks` until the next mark, and the last until `end_step`."""
    cells = map(Cell, marks, [*marks, end_step][1:], marks.values(), strict=True)
    return [cell for cell in cells if cell.symbol != REST]


@dataclass(frozen=True)
class Grid:
    """`beats` has one string of cells for each beat of each bar."""

    beats: tuple[str, ...]
    beats_per_bar: int

    @classmethod
    def parse(cls, text: str) -> Self:
        bars = [bar.split() for bar in text.split("|")]
        beats = tuple(beat for bar in bars for beat in bar)
        if len({len(bar) for bar in bars}) > 1 or any(STEPS_PER_BEAT % len(beat) for beat in beats):
            raise ValueError(
                f"The grid {text!r} needs bars of equal length and 1, 2, 3, 4 or 6 cells a beat."
            )
        return cls(beats, len(bars[0]))

    def list_cells(self, measure_steps: Sequence[int], feel: str) -> list[Cell]:
        """Repeat the grid over measures of the lengths `measure_steps`, and list its notes."""
        return join_marks(self.list_marks(measure_steps, feel), sum(measure_steps))

    def list_marks(self, measure_steps: Sequence[int], feel: str) -> dict[int, str]:
        """List the symbol of each note and rest by its step."""
        marks: dict[int, str] = {}
        for step, symbol in self._iterate_marks(measure_steps, feel):
            if symbol != HOLD and marks.get(step, REST) == REST:
                marks[step] = symbol
        return marks

    def _iterate_marks(self, measure_steps: Sequence[int], feel: str) -> Iterator[tuple[int, str]]:
        measure_start = cursor = 0
        for steps in measure_steps:
            indices, cursor = self._select_beats(ceil(steps / STEPS_PER_BEAT), cursor)
            for position, index in enumerate(indices):
                beat = self.beats[index % len(self.beats)]
                even_offsets = range(0, STEPS_PER_BEAT, STEPS_PER_BEAT // len(beat))
                offsets = _SWUNG_OFFSETS.get(feel, {}).get(len(beat), even_offsets)
                for offset, symbol in zip(offsets, beat, strict=True):
                    if (step := position * STEPS_PER_BEAT + offset) < steps:
                        yield measure_start + step, symbol
            measure_start += steps

    def _select_beats(self, beat_count: int, cursor: int) -> tuple[Sequence[int], int]:
        """Select the beats of the next measure from `cursor` on, and return the new cursor too.

        In a meter that the grid's bars do not divide, a bar keeps its first beat and its last ones.
        """
        size = self.beats_per_bar
        if size % beat_count == 0 or beat_count % size == 0:
            return range(cursor, cursor + beat_count), cursor + beat_count
        start = ceil(cursor / size) * size
        later_beats = (max(index, 1) for index in range(size - beat_count + 1, size))
        return [start, *(start + index for index in later_beats)], start + size
