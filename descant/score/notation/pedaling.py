"""Pedal marks from a keyboard's sustain controller."""

import numpy as np

from descant.score import events as midi_events
from descant.score.notation.grid import EIGHTH, QUARTER, SIXTEENTH, NotationGrid
from descant.score.piece import FloatArray, IntArray, Part, Piece

#: Pianos, electric pianos, the celesta and the vibraphone.
_PEDALED_PROGRAMS = frozenset((*range(6), 8, 11))
#: A pianist presses the pedal up to this long after the chord that it holds, or just before it.
_MAX_PRESS_DELAY, _MAX_PRESS_LEAD = QUARTER, SIXTEENTH / 3


def compute_pedal_spans(
    piece: Piece, part: Part, grid: NotationGrid, onset_times: IntArray, bar_range: range
) -> list[tuple[int, int]]:
    """Compute the written start and end of each pedal that holds one of `onset_times`."""
    changes = piece.get_control_changes(part, midi_events.PEDAL)
    if part.is_drum or part.program not in _PEDALED_PROGRAMS or not (changes and len(onset_times)):
        return []
    ticks, values = np.array([*changes, (piece.bars.line_ticks[-1], 0)]).T
    is_change = np.diff(values >= midi_events.PEDAL_THRESHOLD, prepend=False)
    presses, releases = grid.convert_ticks(ticks[is_change]).reshape(-1, 2).T
    onset_times = np.unique(onset_times)
    first_time, end_time = grid.line_times[bar_range.start], grid.line_times[bar_range.stop]
    starts = _snap_times(presses, onset_times, _MAX_PRESS_DELAY, _MAX_PRESS_LEAD).clip(first_time)
    ends = _snap_times(releases, onset_times, SIXTEENTH, SIXTEENTH).clip(max=end_time - 1)
    spans: list[tuple[int, int]] = []
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        start = max(start, spans[-1][1]) if spans else start
        if end - start >= EIGHTH and np.diff(np.searchsorted(onset_times, [start, end])).any():
            spans.append((start, end))
    return spans


def _snap_times(times: FloatArray, onsets: IntArray, max_delay: float, max_lead: float) -> IntArray:
    """Move each of `times` to the last of `onsets` in its window, or else to the nearest eighth."""
    nearest = onsets[(np.searchsorted(onsets, times + max_lead, "right") - 1).clip(0)]
    is_near = (nearest >= times - max_delay) & (nearest <= times + max_lead)
    return np.where(is_near, nearest, EIGHTH * np.rint(times / EIGHTH)).astype(np.int64)
