"""Played times to written ones: bars are cut into beats, and each beat gets its simplest grid."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from descant.score.piece import FloatArray, IntArray, Piece
from descant.score.theory import Meter

DIVISIONS_PER_QUARTER = 24
HALF, DOTTED_QUARTER, QUARTER, EIGHTH, SIXTEENTH, THIRTY_SECOND = 48, 36, 24, 12, 6, 3
TRIPLET_EIGHTH, TRIPLET_SIXTEENTH = 8, 4
#: The steps that a beat can be cut into, and how much better each must fit to be chosen.
_STEP_COSTS = {
    EIGHTH: 0.0, SIXTEENTH: 0.3, TRIPLET_EIGHTH: 0.8, TRIPLET_SIXTEENTH: 2.0, THIRTY_SECOND: 2.4,
}  # fmt: skip
#: Played timing needs more evidence for a fine grid. It is this far from every step, on average.
_PLAYED_COST_FACTOR, _MIN_PLAYED_ERROR = 1.7, 0.15
_TRIPLET_STEPS = (TRIPLET_EIGHTH, TRIPLET_SIXTEENTH)
#: The cost of writing two onsets of one pitch at the same time.
_COLLISION_COST = 3.0
#: A note is played shorter than it is written, by this share of its length and at most this much.
_RELEASE_SHARE, _MAX_RELEASE = 1 / 6, 4
#: Notes longer than these end on a beat and on an eighth, respectively.
_MIN_BEAT_END_LENGTH, _MIN_EIGHTH_END_LENGTH = 1.7 * QUARTER, 0.9 * QUARTER
#: A piece is swung if this share of its off-beat onsets fall in this range of their beat.
_MIN_SWUNG_SHARE, _SWUNG_PHASES = 0.62, (0.58, 0.71)
_OFF_BEAT_PHASES = (0.15, 0.87)
_MIN_SWUNG_COUNT = 8
#: Where quantization puts a swung eighth within its beat.
_SWUNG_OFFSETS = (2 * TRIPLET_EIGHTH, 3 * SIXTEENTH)


@dataclass(frozen=True)
class WrittenBar:
    """`beat_times` holds the time of each beat, then the bar's end. `meter` is the printed one."""

    meter: Meter
    beat_times: tuple[int, ...]

    @property
    def start(self) -> int:
        return self.beat_times[0]

    @property
    def end(self) -> int:
        return self.beat_times[-1]

    def get_beat_index(self, time: int) -> int:
        return bisect_right(self.beat_times, time) - 1


class NotationGrid:
    """The written bars of a piece. If `is_swung`, swung eighths are written as straight ones."""

    def __init__(self, piece: Piece) -> None:
        self._line_ticks = piece.bars.line_ticks
        self.bars: list[WrittenBar] = []
        self.line_times = [0]
        quarter_counts = (np.diff(self._line_ticks) / piece.ticks_per_quarter).tolist()
        for index, quarter_count in enumerate(quarter_counts):
            length = THIRTY_SECOND * max(round(quarter_count * QUARTER / THIRTY_SECOND), 1)
            is_pickup = piece.bars.has_pickup and index == 0
            if is_pickup:
                meter = piece.bars.meters[1]
            else:
                meter = _get_written_meter(length, piece.bars.meters[index])
            beat_lengths = _split_into_beats(length, meter)[:: -1 if is_pickup else 1]
            beat_times = tuple(accumulate(beat_lengths, initial=self.line_times[-1]))
            self.bars.append(WrittenBar(meter, beat_times))
            self.line_times.append(beat_times[-1])
        self.beat_times = np.array([0, *(time for bar in self.bars for time in bar.beat_times[1:])])
        self.is_swung = self._detect_swing(piece)

    def convert_ticks(self, ticks: IntArray) -> FloatArray:
        return np.asarray(np.interp(ticks, self._line_ticks, self.line_times))

    def get_bar_index(self, time: int) -> int:
        return bisect_right(self.line_times, time) - 1

    def quantize_notes(
        self, start_ticks: IntArray, end_ticks: IntArray, pitches: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return written starts and ends. Every note keeps a length and stays in the last bar."""
        played_starts = self.convert_ticks(start_ticks)
        beat_lengths, last_time = np.diff(self.beat_times), self.beat_times[-1]
        steps = self._select_steps(played_starts, pitches)
        starts = self._snap_times(played_starts, steps).clip(max=last_time - steps[-1])
        lengths = self.convert_ticks(end_ticks) - played_starts
        releases = (_RELEASE_SHARE * lengths).clip(max=_MAX_RELEASE)
        exact_ends = (starts + lengths + releases).clip(max=last_time)
        has_eighths = ~np.isin(steps, _TRIPLET_STEPS) & (beat_lengths % EIGHTH == 0)
        ends = np.select(
            [lengths > _MIN_BEAT_END_LENGTH, lengths > _MIN_EIGHTH_END_LENGTH],
            [
                self._snap_times(exact_ends, beat_lengths),
                self._snap_times(exact_ends, np.where(has_eighths, EIGHTH, steps)),
            ],
            self._snap_times(exact_ends, steps),
        )
        ends = np.maximum(ends, starts + steps[self._get_beat_indices(starts)])
        return self._straighten_swing(starts, ends, steps) if self.is_swung else (starts, ends)

    def _select_steps(self, times: FloatArray, pitches: IntArray) -> IntArray:
        """Select the step of each beat that best fits the onsets at `times`."""
        beat_lengths, beat_indices = np.diff(self.beat_times), self._get_beat_indices(times)
        order = np.lexsort((times, pitches))
        is_repeat = (np.diff(pitches[order]) == 0) & (np.diff(times[order]) > 1)
        _, slots, slot_counts = np.unique(
            np.rint(times / 2), return_inverse=True, return_counts=True
        )
        exact_errors = [np.abs((times + step / 2) % step - step / 2) for step in _STEP_COSTS]
        is_played = len(times) and np.min(exact_errors, axis=0).mean() > _MIN_PLAYED_ERROR
        cost_factor = _PLAYED_COST_FACTOR if is_played else 1
        costs = []
        for step, step_cost in _STEP_COSTS.items():
            snapped = self._snap_times(times, np.full(len(beat_lengths), step))
            errors = np.abs(snapped - times) / slot_counts[slots]  # a chord counts as one onset
            errors[order[1:]] += _COLLISION_COST * (is_repeat & (np.diff(snapped[order]) == 0))
            fits = beat_lengths == QUARTER if step in _TRIPLET_STEPS else beat_lengths % step == 0
            beat_costs = (
                np.bincount(beat_indices, errors, len(beat_lengths)) + cost_factor * step_cost
            )
            costs.append(np.where(fits, beat_costs, np.inf))
        return np.asarray(np.array(list(_STEP_COSTS))[np.argmin(costs, axis=0)])

    def _detect_swing(self, piece: Piece) -> bool:
        ticks = np.concatenate([np.unique(part.notes["start"]) for part in piece.parts])
        times = self.convert_ticks(ticks)
        beat_indices = self._get_beat_indices(times)
        phases = (times - self.beat_times[beat_indices]) / QUARTER
        is_off_beat = (phases > _OFF_BEAT_PHASES[0]) & (phases < _OFF_BEAT_PHASES[1])
        is_swung = (phases >= _SWUNG_PHASES[0]) & (phases <= _SWUNG_PHASES[1])
        swung_count = np.count_nonzero(
            is_swung & (np.diff(self.beat_times)[beat_indices] == QUARTER)
        )
        return bool(swung_count >= max(_MIN_SWUNG_SHARE * is_off_beat.sum(), _MIN_SWUNG_COUNT))

    def _straighten_swing(
        self, starts: IntArray, ends: IntArray, steps: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Write each beat whose only off-beat onset is a swung eighth as two straight eighths."""
        start_beats = self._get_beat_indices(starts)
        is_swung_beat = np.isin(steps, (TRIPLET_EIGHTH, SIXTEENTH))
        is_swung_beat &= np.diff(self.beat_times) == QUARTER
        is_straight = ~np.isin(starts - self.beat_times[start_beats], (0, *_SWUNG_OFFSETS))
        is_swung_beat[start_beats[is_straight]] = False

        def straighten_times(times: IntArray) -> IntArray:
            beat_indices = self._get_beat_indices(times)
            offsets = times - self.beat_times[beat_indices]
            is_moved = is_swung_beat[beat_indices] & (offsets % QUARTER > 0)
            return np.where(is_moved, times - offsets + EIGHTH, times)

        return straighten_times(starts), straighten_times(ends)

    def _get_beat_indices(self, times: FloatArray | IntArray) -> IntArray:
        indices = np.searchsorted(self.beat_times, times, "right") - 1
        return indices.clip(max=len(self.beat_times) - 2)

    def _snap_times(self, times: FloatArray, steps: IntArray) -> IntArray:
        """Round each of `times` to the entry of `steps` for its beat."""
        beat_indices = self._get_beat_indices(times)
        beat_starts, step = self.beat_times[beat_indices], steps[beat_indices]
        return np.asarray(beat_starts + np.rint((times - beat_starts) / step) * step, np.int64)


def _split_into_beats(length: int, meter: Meter) -> list[int]:
    is_dotted = meter.denominator == 8 and meter.numerator % 3 == 0
    beat_length = DOTTED_QUARTER if is_dotted else QUARTER
    beat_count, remainder = divmod(length, beat_length)
    return [beat_length] * beat_count + ([remainder] if remainder else [])


def _get_written_meter(length: int, meter: Meter) -> Meter:
    """Return `meter`, or the meter of `length` if the next meter change cut the bar short."""
    if meter.quarters_per_bar * QUARTER == length:
        return meter
    unit = next(unit for unit in (QUARTER, EIGHTH, SIXTEENTH, THIRTY_SECOND) if length % unit == 0)
    return Meter(length // unit, 4 * QUARTER // unit)
