"""Tempo marks: one for each steady tempo, a word for each ramp, and an average for rubato."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from descant.score.events import MICROSECONDS_PER_MINUTE
from descant.score.piece import FloatArray, Piece
from descant.score.viterbi import decode_viterbi

#: Differences of log tempo: within one steady tempo, between marks, and over a ramp.
_STEADY_TOLERANCE, _MIN_MARKED_CHANGE, _MIN_RAMP_CHANGE = 0.004, 0.04, 0.08
#: A tempo is steady if it lasts this many bars, or a whole section.
_MIN_STEADY_BARS = 4
#: Rubato gets a second mark only if it saves this much log tempo error, summed over bars.
_RUBATO_CHANGE_COST = 4.0
_RUBATO_LEVEL_COUNT = 16
_MIN_RUBATO_CHANGE = 0.25
#: One slower bar at a time is a fermata or a breath, and gets no mark.
_MIN_UNSTEADY_BARS = 2


class TempoMark(NamedTuple):
    """Words such as "rit.", a tempo in quarter notes per minute, or both."""

    words: str = ""
    quarters_per_minute: float | None = None
    is_approximate: bool = False


def compute_tempo_marks(piece: Piece, section_starts: Sequence[int]) -> dict[int, TempoMark]:
    """Compute the tempo marks by bar index. Bar 0 always has a tempo."""
    line_ticks = piece.bars.line_ticks
    bar_seconds = np.diff(piece.convert_to_seconds(line_ticks))
    log_tempos = np.log(60 * np.diff(line_ticks) / piece.ticks_per_quarter / bar_seconds)
    if piece.bars.has_pickup:  # it may hold the silence before a recording starts
        log_tempos[0] = log_tempos[1]
    marks: dict[int, TempoMark] = {}
    marked_tempo = -np.inf
    is_in_ramp = False
    for start, end, kind in _split_by_kind(log_tempos, section_starts):
        log_tempo = float(np.median(log_tempos[start:end]))
        tempo = float(np.exp(log_tempo))
        if kind in ("rit.", "accel."):
            marks[start] = TempoMark(kind)
            start_tempo = _get_tempo_at(piece, line_ticks[max(start, piece.bars.has_pickup)])
            if abs(np.log(start_tempo) - marked_tempo) > _MIN_RAMP_CHANGE:
                marks[start] = TempoMark(kind, start_tempo)
                marked_tempo = np.log(start_tempo)
            is_in_ramp = True
            continue
        min_change = _MIN_RUBATO_CHANGE if kind == "rubato" else _MIN_MARKED_CHANGE
        if abs(log_tempo - marked_tempo) > min_change:
            marks[start] = TempoMark("", tempo, kind == "rubato")
            marked_tempo = log_tempo
        elif is_in_ramp:
            marks[start] = TempoMark("a tempo")
        is_in_ramp = False
    return marks


def _get_tempo_at(piece: Piece, tick: int) -> float:
    """Return the tempo at `tick`, in quarter notes per minute."""
    return (
        MICROSECONDS_PER_MINUTE
        / piece.tempos[max(start_tick for start_tick in piece.tempos if start_tick <= tick)]
    )


def _split_by_kind(
    log_tempos: FloatArray, section_starts: Sequence[int]
) -> Iterator[tuple[int, int, str]]:
    """Yield (start bar, end bar, kind), where kind is "steady", "rubato", "rit." or "accel."."""
    bar_count = len(log_tempos)
    changes = np.flatnonzero(np.abs(np.diff(log_tempos)) > _STEADY_TOLERANCE) + 1
    boundaries = {*section_starts, bar_count}

    def is_steady(run: tuple[int, int]) -> bool:
        is_flat = np.ptp(log_tempos[slice(*run)]) < _MIN_MARKED_CHANGE
        return bool(is_flat) and (run[1] - run[0] >= _MIN_STEADY_BARS or set(run) <= boundaries)

    for is_steady_group, group in groupby(pairwise([0, *changes.tolist(), bar_count]), is_steady):
        runs = list(group)
        start, end = runs[0][0], runs[-1][1]
        if is_steady_group:
            yield from ((run_start, run_end, "steady") for run_start, run_end in runs)
        elif start == 0 or end - start >= _MIN_UNSTEADY_BARS:
            yield from _split_unsteady(log_tempos, start, end, section_starts)


def _split_unsteady(
    log_tempos: FloatArray, start: int, end: int, section_starts: Sequence[int]
) -> Iterator[tuple[int, int, str]]:
    """Split the bars from `start` to `end` into ramps or, if they are not all ramps, rubato."""
    inner_starts = [bar_index for bar_index in section_starts if start < bar_index < end]
    for spans in [(start, end)], list(pairwise([start, *inner_starts, end])):
        kinds = [_classify_ramp(log_tempos, *span) for span in spans]
        if all(kinds):
            yield from ((*span, kind) for span, kind in zip(spans, kinds, strict=True))
            return
    values = log_tempos[start:end]
    levels = np.linspace(values.min(), values.max(), _RUBATO_LEVEL_COUNT)
    transitions = -_RUBATO_CHANGE_COST * (1 - np.eye(len(levels)))
    path = decode_viterbi(-np.abs(values[:, None] - levels), transitions)
    changes = (np.flatnonzero(np.diff(path)) + start + 1).tolist()
    yield from ((*span, "rubato") for span in pairwise([start, *changes, end]))


def _classify_ramp(log_tempos: FloatArray, start: int, end: int) -> str:
    """Return "rit." or "accel." if the tempo moves one way from `start` to `end`, or else ""."""
    for first in max(start - 1, 0), start:  # a ramp may also begin with a jump
        steps = np.diff(log_tempos[first:end])
        for kind, sign in ("accel.", 1), ("rit.", -1):
            if (sign * steps > -_STEADY_TOLERANCE).all() and sign * steps.sum() > _MIN_RAMP_CHANGE:
                return kind
    return ""
