"""From the network's activations to beats and bars, by dynamic programming.

The weights were tuned on ASAP's tuning half.
"""

from typing import NamedTuple

import numpy as np

from descant.score.beats.features import FRAMES_PER_SECOND
from descant.score.beats.network import BAR_LENGTHS, LEAD_FRAMES, Activations
from descant.score.piece import FloatArray, IntArray
from descant.score.viterbi import decode_viterbi

#: The shortest and longest beat, in frames.
MIN_PERIOD_FRAMES, MAX_PERIOD_FRAMES = 4, 100
#: Added to each beat's logit, as the activations of real beats are often weak.
BEAT_BIAS = 0.5
#: Costs per unit of absolute log ratio: between successive beats, and to the network's period.
TEMPO_CHANGE_COST, PERIOD_ERROR_COST = 4.0, 1.5
#: A beat moves onto an onset this close.
SNAP_SECONDS = 0.05
#: The weight of the network's bar length, and the costs of a new meter and of one irregular bar.
BAR_LENGTH_WEIGHT, METER_CHANGE_COST, IRREGULAR_BAR_COST = 0.25, 12.0, 3.5
#: Added for each beat in a bar of four, which the network often splits in two.
FOUR_BEAT_BONUS = 0.1


class TrackedBeats(NamedTuple):
    """`confidence`, from 0 to 1, is the mean probability that the network gives the beats."""

    beat_seconds: FloatArray
    downbeat_indices: IntArray
    is_compound: bool
    is_steady: bool
    confidence: float


def decode_beats(
    activations: Activations, onsets: FloatArray, steady_beats: FloatArray | None
) -> TrackedBeats:
    """Decode the bars, and the beats over `onsets` unless `steady_beats` gives them."""
    if steady_beats is not None:
        beat_seconds = steady_beats
        frames = _convert_to_frames(beat_seconds).clip(0, len(activations.beat_logits) - 1)
    else:
        first, last = _convert_to_frames(onsets[[0, -1]])
        span = slice(first - 1, last + 2)
        frames = span.start + _decode_beat_frames(
            activations.beat_logits[span].astype(float), activations.log_periods[span].astype(float)
        )
        beat_seconds = _snap_to_onsets((frames - LEAD_FRAMES) / FRAMES_PER_SECOND, onsets)
    downbeat_indices = _decode_downbeats(
        (activations.downbeat_logits[frames]).astype(float),
        activations.bar_length_logits[frames].astype(float),
    )
    probabilities = 1 / (1 + np.exp(-activations.beat_logits[frames]))
    return TrackedBeats(
        beat_seconds,
        downbeat_indices,
        bool(activations.compound_logits[frames].mean() > 0),
        steady_beats is not None,
        float(probabilities.mean()),
    )


def _convert_to_frames(seconds: FloatArray) -> IntArray:
    return np.rint(seconds * FRAMES_PER_SECOND).astype(np.int64) + LEAD_FRAMES


def _decode_beat_frames(logits: FloatArray, log_periods: FloatArray) -> IntArray:
    """Find the best path through states (frame of a beat, frames since the previous beat)."""
    periods = np.arange(MIN_PERIOD_FRAMES, MAX_PERIOD_FRAMES + 1)
    log_lengths = np.log(periods / FRAMES_PER_SECOND)
    # A difference of one frame may be only rounding.
    ratios = 1 + (np.abs(periods[:, None] - periods) - 0.5).clip(0) / np.minimum.outer(
        periods, periods
    )
    change_costs = (TEMPO_CHANGE_COST * np.log(ratios)).astype(np.float32)
    period_sums = np.append(0, np.cumsum(log_periods))
    frame_count, columns = len(logits), np.arange(len(periods))
    # exits[frame, period]: the best score of a beat at `frame` that the next follows by `period`.
    exits = np.zeros((MAX_PERIOD_FRAMES + frame_count, len(periods)), np.float32)
    scores = np.empty((frame_count, len(periods)), np.float32)
    for frame in range(frame_count):
        starts = (frame - periods).clip(0)
        expected = (period_sums[frame + 1] - period_sums[starts]) / (frame + 1 - starts)
        scores[frame] = exits[MAX_PERIOD_FRAMES + frame - periods, columns] + logits[frame]
        scores[frame] += BEAT_BIAS - PERIOD_ERROR_COST * np.abs(log_lengths - expected)
        exits[MAX_PERIOD_FRAMES + frame] = (scores[frame] - change_costs).max(axis=1)
    is_last_beat = np.arange(frame_count)[:, None] + periods >= frame_count
    frame, column = divmod(int(np.where(is_last_beat, scores, -np.inf).argmax()), len(periods))
    frames = [frame]
    while (frame := frame - int(periods[column])) >= 0:
        frames.append(frame)
        column = int((scores[frame] - change_costs[column]).argmax())
    return np.array(frames[::-1])


def _decode_downbeats(downbeat_logits: FloatArray, bar_length_logits: FloatArray) -> IntArray:
    """Find the best path through states (beats per bar, beat within the bar).

    Each bar length has one further state, for a bar that runs a beat over.
    """
    states = [(length, beat) for length in BAR_LENGTHS for beat in range(length + 1)]
    lengths, beats = np.array(states).T
    is_same_length, is_downbeat = lengths[:, None] == lengths, beats == 0
    transitions = np.where(is_same_length & (beats[:, None] + 1 == beats), 0.0, -np.inf)
    transitions[:, beats == lengths] -= IRREGULAR_BAR_COST
    transitions[:, is_downbeat] = np.where(is_same_length[:, is_downbeat], 0, -METER_CHANGE_COST)
    transitions[np.ix_(beats < lengths - 1, is_downbeat)] -= IRREGULAR_BAR_COST
    transitions[np.ix_(is_downbeat, is_downbeat)] = -np.inf  # no bar has a single beat
    scores = BAR_LENGTH_WEIGHT * bar_length_logits[:, np.searchsorted(BAR_LENGTHS, lengths)]
    scores[:, lengths == 4] += FOUR_BEAT_BONUS
    scores[:, is_downbeat] += downbeat_logits[:, None]
    scores[0, beats == lengths] = -np.inf
    downbeat_indices = np.flatnonzero(is_downbeat[decode_viterbi(scores, transitions)])
    return downbeat_indices if len(downbeat_indices) else np.zeros(1, np.int64)


def _snap_to_onsets(beat_seconds: FloatArray, onsets: FloatArray) -> FloatArray:
    """Move each beat to the median of the `onsets` within `SNAP_SECONDS` of it, if any."""
    starts = np.searchsorted(onsets, beat_seconds - SNAP_SECONDS)
    ends = np.searchsorted(onsets, beat_seconds + SNAP_SECONDS)
    middles = ((starts + ends) // 2).clip(max=len(onsets) - 1)
    return np.where(ends > starts, onsets[middles], beat_seconds)
