"""Adjust the free tempos of a timeline so that its hits fall on beats."""

from collections.abc import Sequence
from itertools import accumulate
from math import ceil, inf, log

import numpy as np

from descant.models.generation_spec import GenerationSpec
from descant.models.planner.span_fitting import SolvedSpan, TimedSpan
from descant.score.lyrics.alignment import compute_metrical_strength
from descant.score.piece import FloatArray, IntArray

_HIT_TOLERANCE_SECONDS = 0.008
_MAX_TEMPO_ADJUSTMENT = log(1.08)
#: The cost of a difference between free tempos, per unit of log ratio, and of any change at all.
VARIATION_COST, _TEMPO_CHANGE_COST = 20.0, 0.8
_WEAK_BEAT_COST, _OFFBEAT_HIT_COST = 2.0, 4.0


def align_hits(
    spans: Sequence[TimedSpan],
    solved: Sequence[SolvedSpan],
    spec: GenerationSpec,
    end_seconds: float | None,
) -> tuple[FloatArray, float]:
    """Adjust free tempos so that the hits fall on beats. Return each beat's tempo, and the cost."""
    tempos = np.concatenate([result.tempos for result in solved])
    if not spec.hit_seconds:
        return tempos, 0.0
    beat_seconds = np.concatenate([result.beat_seconds for result in solved])
    times = np.append(0, beat_seconds.cumsum())
    span_starts = [0, *accumulate(len(result.tempos) for result in solved)]
    is_free = np.repeat([span.is_free for span in spans], np.diff(span_starts))
    strengths = np.concatenate([_list_strengths(*pair) for pair in zip(spans, solved, strict=True)])
    # The times of these beats are fixed, and the free tempos between them are scaled to keep them.
    anchors = {0: 0.0}
    for index, span in enumerate(spans):
        if span.seconds or not span.is_free:
            anchors |= {beat: times[beat] for beat in span_starts[index : index + 2]}
    if end_seconds:
        last_beat = int(np.flatnonzero(beat_seconds)[-1]) + (spec.ending != "button")
        anchors[last_beat] = times[last_beat]
    cost = 0.0
    for hit in spec.hit_seconds:
        hit_cost, beat = _choose_hit_beat(hit, times, anchors, strengths, is_free)
        cost += hit_cost
        if beat is not None:
            is_on_beat = abs(_warp_times(times, anchors)[beat] - hit) <= _HIT_TOLERANCE_SECONDS
            anchors[beat] = _warp_times(times, anchors)[beat] if is_on_beat else hit
    warped_seconds = np.diff(_warp_times(times, anchors))
    ratios = np.divide(beat_seconds, warped_seconds, np.ones(len(tempos)), where=beat_seconds > 0)
    if spec.ending == "button":  # the stab keeps the tempo that leads to it
        stab_beat = int(np.flatnonzero(beat_seconds)[-1])
        ratios[stab_beat:] = ratios[max(stab_beat - 1, 0)] if is_free[stab_beat - 1] else 1
    return tempos * np.where(is_free, ratios, 1), cost


def _list_strengths(span: TimedSpan, solved: SolvedSpan) -> FloatArray:
    beat_count = ceil(span.meter.beats_per_bar)
    bar = compute_metrical_strength(
        np.arange(beat_count, dtype=np.float64), np.full(beat_count, float(beat_count))
    )
    return np.tile(bar, solved.bar_count)


def _warp_times(times: FloatArray, anchors: dict[int, float]) -> FloatArray:
    """Move `times` through `anchors`. After the last anchor, its tempo ratio continues."""
    beats: IntArray = np.array(sorted(anchors))
    old, new = times[beats], np.array([anchors[beat] for beat in beats.tolist()])
    ratio = (new[-1] - new[-2]) / (old[-1] - old[-2]) if len(old) > 1 and old[-1] > old[-2] else 1
    extrapolated = new[-1] + ratio * (times - old[-1])
    return np.asarray(np.where(times > old[-1], extrapolated, np.interp(times, old, new)))


def _choose_hit_beat(
    hit: float,
    times: FloatArray,
    anchors: dict[int, float],
    strengths: FloatArray,
    is_free: np.ndarray,
) -> tuple[float, int | None]:
    """Return the cost of the best beat for a hit, and that beat, or None to leave it offbeat."""
    warped = _warp_times(times, anchors)
    nearest = int(np.abs(warped[:-1] - hit).argmin())
    options: list[tuple[float, int | None]] = [(_OFFBEAT_HIT_COST, None)]
    for beat in range(max(nearest - 2, 0), min(nearest + 3, len(strengths))):
        cost = _WEAK_BEAT_COST * (1 - strengths[beat])
        if abs(warped[beat] - hit) > _HIT_TOLERANCE_SECONDS:
            before = max(anchor for anchor in anchors if anchor <= beat)
            after = min((anchor for anchor in anchors if anchor > beat), default=None)
            adjustment = max(
                _measure_adjustment(times[beat] - times[other], hit - anchors[other])
                for other in (before, after)
                if other is not None
            )
            if not is_free[beat] or adjustment > _MAX_TEMPO_ADJUSTMENT:
                continue
            cost += _TEMPO_CHANGE_COST + VARIATION_COST * adjustment
        options.append((cost, beat))
    return min(options, key=lambda option: option[0])


def _measure_adjustment(old_seconds: float, new_seconds: float) -> float:
    return abs(log(new_seconds / old_seconds)) if old_seconds * new_seconds > 0 else inf
