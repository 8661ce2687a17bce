"""Choose the bars and tempos that give each span of a timeline its length."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from descant.errors import DescantError
from descant.limits import MAX_BARS_READ
from descant.models.generation_spec import GenerationSpec
from descant.score.edits.endings import BUTTON_SECONDS, FINAL_TEMPO_RATIO, count_ritardando_bars
from descant.score.edits.tempo_map import compute_ramp
from descant.score.piece import FloatArray
from descant.score.theory import Meter

_MIN_FINAL_BEATS = 1.0  # of a last bar that is cut short
_MAX_ROUNDING_SECONDS = 0.04  # by which a whole number as the tempo may shorten a span
_CURVATURE_RANGE, _BISECTION_STEPS = (0.35, 2.8), 24
_RAMP_SAMPLE_COUNT = 64
_EPSILON = 1e-6


@dataclass(frozen=True)
class TimedSpan:
    """Bars of one meter, with either `bar_count` or `seconds`. A `tempo` of None is free.

    `field` is how an error names it. A free tempo stays near `tempo_hint`, if there is one.
    """

    field: str
    meter: Meter
    bar_count: int | None
    seconds: float | None
    tempo: float | None
    end_tempo: float | None
    tempo_hint: float | None = None
    min_bar_count: int = 1

    @property
    def is_free(self) -> bool:
        return self.tempo is None and self.end_tempo is None


@dataclass(frozen=True)
class SolvedSpan:
    """`beat_seconds` is how long each beat sounds: after a button, the last bar's are 0."""

    bar_count: int
    tempos: FloatArray
    beat_lengths: FloatArray
    beat_seconds: FloatArray

    @property
    def seconds(self) -> float:
        return float(self.beat_seconds.sum())


def estimate_bar_seconds(span: TimedSpan, free_tempo: float) -> float:
    """Return the mean length of a bar of `span`."""
    tempo = span.tempo or free_tempo
    mean_beat_seconds = np.mean(
        60 / compute_ramp(tempo, span.end_tempo or tempo, _RAMP_SAMPLE_COUNT)
    )
    return float(span.meter.beats_per_bar) * float(mean_beat_seconds)


def solve_spans(
    spans: Sequence[TimedSpan], spec: GenerationSpec, free_tempos: Sequence[float]
) -> list[SolvedSpan]:
    solved: list[SolvedSpan] = []
    drift_seconds = 0.0  # by which whole bars have passed the stated lengths so far
    for index, (span, free_tempo) in enumerate(zip(spans, free_tempos, strict=True)):
        ending = spec.ending if index == len(spans) - 1 else None
        if span.seconds is None:
            assert span.bar_count is not None
            solved.append(_build_span(span, span.bar_count, free_tempo, ending))
        else:
            seconds = max(span.seconds - drift_seconds, BUTTON_SECONDS * 2)
            solved.append(_fit_seconds(span, seconds, free_tempo, ending, spec))
            drift_seconds += solved[-1].seconds - span.seconds
    # The piece's own length is met by the free tempo of the sections that are counted in bars.
    scalable = [index for index, span in enumerate(spans) if span.is_free and span.bar_count]
    if spec.seconds and scalable:
        stab_seconds = BUTTON_SECONDS * (spec.ending == "button" and len(spans) - 1 in scalable)
        scalable_seconds = sum(solved[index].seconds for index in scalable) - stab_seconds
        remaining = spec.seconds - sum(result.seconds for result in solved) + scalable_seconds
        if remaining > 0 and scalable_seconds > 0:
            for index in scalable:
                ending = spec.ending if index == len(spans) - 1 else None
                tempo = free_tempos[index] * scalable_seconds / remaining
                solved[index] = _build_span(spans[index], solved[index].bar_count, tempo, ending)
    return solved


def _build_span(
    span: TimedSpan, bar_count: int, free_tempo: float, ending: str | None, curvature: float = 1.0
) -> SolvedSpan:
    beats_per_bar = float(span.meter.beats_per_bar)
    bar_beats = np.diff([*range(ceil(beats_per_bar)), beats_per_bar])
    beat_lengths = np.tile(bar_beats, bar_count)
    tempo = span.tempo or free_tempo
    # A ramp into a button arrives on the stab.
    silent_count = len(bar_beats) - 1 if ending == "button" else 0
    tempos = compute_ramp(
        tempo, span.end_tempo or tempo, len(beat_lengths) - silent_count, curvature
    )
    tempos = np.pad(tempos, (0, silent_count), "edge")
    if ending == "ritardando":
        slowed_count = count_ritardando_bars(bar_count) * len(bar_beats)
        tempos[-slowed_count:] *= compute_ramp(1, FINAL_TEMPO_RATIO, slowed_count)
    beat_seconds = beat_lengths * 60 / tempos
    if ending == "button":
        beat_seconds[-len(bar_beats) :] = 0
        beat_seconds[-len(bar_beats)] = BUTTON_SECONDS
    return SolvedSpan(bar_count, tempos, beat_lengths, beat_seconds)


def _fit_seconds(
    span: TimedSpan, seconds: float, free_tempo: float, ending: str | None, spec: GenerationSpec
) -> SolvedSpan:
    """Choose the bars of a span of `seconds`. `ending` is None unless it is the last span."""
    is_button = ending == "button"
    estimate = round(seconds / estimate_bar_seconds(span, free_tempo)) + is_button
    if estimate > MAX_BARS_READ:
        raise DescantError(f"That makes {estimate:,} bars, and the most is {MAX_BARS_READ:,}.")
    min_count = max(span.min_bar_count, 1 + is_button)
    counts = sorted({max(estimate + offset, min_count) for offset in (-2, -1, 0, 1)})
    options = [_build_span(span, count, free_tempo, ending) for count in counts]
    nearest = min(options, key=lambda option: abs(option.seconds - seconds))
    can_cut_last_bar = ending is not None and not is_button and not spec.is_loop
    cut_options = [
        option
        for option in options
        if can_cut_last_bar and _can_cut_last_bar(option, span.meter, seconds)
    ]
    if span.is_free:
        if spec.hit_seconds and cut_options:  # which leaves the tempo free to meet the hits
            return cut_options[0]
        stab_seconds = BUTTON_SECONDS if is_button else 0.0
        tempo = free_tempo * (nearest.seconds - stab_seconds) / (seconds - stab_seconds)
        whole_tempo = ceil(tempo - _EPSILON)
        if (1 - tempo / whole_tempo) * seconds < _MAX_ROUNDING_SECONDS and not spec.is_loop:
            tempo = whole_tempo
        return _build_span(span, nearest.bar_count, tempo, ending)
    if span.end_tempo and (
        bent := _bend_ramp(span, nearest.bar_count, seconds, free_tempo, ending)
    ):
        return bent
    if ending is None:
        return nearest
    shorter = [option for option in options if option.seconds <= seconds + _EPSILON]
    return (cut_options or shorter[-1:] or options)[0]


def _can_cut_last_bar(option: SolvedSpan, meter: Meter, seconds: float) -> bool:
    beat_seconds = option.beat_seconds[-ceil(meter.beats_per_bar) :]
    min_seconds = option.seconds - beat_seconds.sum() + _MIN_FINAL_BEATS * beat_seconds[0]
    return bool(min_seconds - _EPSILON <= seconds <= option.seconds + _EPSILON)


def _bend_ramp(
    span: TimedSpan, bar_count: int, seconds: float, free_tempo: float, ending: str | None
) -> SolvedSpan | None:
    """Find the curvature at which a ramp between fixed tempos lasts `seconds`, if there is one."""

    def is_too_long(curvature: float) -> bool:
        return _build_span(span, bar_count, free_tempo, ending, curvature).seconds > seconds

    short, long = _CURVATURE_RANGE
    if is_too_long(short):
        short, long = long, short
    if is_too_long(short) or not is_too_long(long):
        return None
    for _ in range(_BISECTION_STEPS):
        middle = (short * long) ** 0.5
        short, long = (short, middle) if is_too_long(middle) else (middle, long)
    return _build_span(span, bar_count, free_tempo, ending, short)
