"""Solve a timeline's bar counts and tempo map, so that lengths in seconds and hits are met.

A stated tempo is never changed. A free one is searched for near the planner's choice, and then
varies by a few percent between fixed points only if no single tempo meets them all.
"""

from collections.abc import Sequence
from math import ceil, inf, log

import numpy as np

from descant.errors import DescantError
from descant.limits import MAX_BARS_READ, MAX_SECONDS
from descant.models.generation_spec import MAX_TEMPO, MIN_TEMPO, GenerationSpec
from descant.models.plan import Timing
from descant.models.planner.hit_alignment import VARIATION_COST, align_hits
from descant.models.planner.span_fitting import SolvedSpan, TimedSpan, solve_spans
from descant.progress import check_cancellation
from descant.score.edits.endings import BUTTON_SECONDS
from descant.score.graph import PHRASE_BARS

#: A length is met if it is no more than this short.
LENGTH_TOLERANCE_SECONDS = 0.1
_MAX_CONFLICT_SECONDS = 1.0  # between the piece's length and that of its sections
#: Candidate tempos lie within this ratio of the planner's. A loop needs whole phrases more.
_SEARCH_RATIO, _LOOP_SEARCH_RATIO = 1.2, 1.45
_MAX_CANDIDATES, _MAX_EVALUATIONS = 60, 1200
#: Costs of a candidate tempo. That of its distance from the planner's is per unit of log ratio.
_DISTANCE_COST, _OUT_OF_STYLE_COST, _INVALID_TEMPO_COST = 3.0, 1.0, 1000.0
_UNEVEN_BARS_COST, _UNEVEN_LOOP_COST = 0.1, 0.7
_ROUNDING_TOLERANCE_SECONDS = 1e-3


def solve_timing(
    spans: Sequence[TimedSpan], spec: GenerationSpec, preferred_tempo: float
) -> Timing:
    """Solve `spans` for the spec's length and hits, with free tempos near `preferred_tempo`."""
    candidates = _list_candidate_tempos(spans, spec, preferred_tempo)
    solutions = (_solve_at_tempo(spans, spec, tempo, preferred_tempo) for tempo in candidates)
    timing = min(solutions, key=lambda solution: solution[1])[0]
    _check_timing(timing, spans, spec)
    return timing


def _list_candidate_tempos(
    spans: Sequence[TimedSpan], spec: GenerationSpec, preferred_tempo: float
) -> list[float]:
    has_constraint = spec.hit_seconds or any(span.seconds for span in spans)
    if not (has_constraint and any(span.is_free for span in spans)):
        return [preferred_tempo]
    ratio = _LOOP_SEARCH_RATIO if spec.is_loop else _SEARCH_RATIO
    low = max(preferred_tempo / ratio, MIN_TEMPO)
    high = min(preferred_tempo * ratio, MAX_TEMPO)
    count = min(_MAX_CANDIDATES, _MAX_EVALUATIONS // (len(spans) + len(spec.hit_seconds)))
    tempos = np.unique(np.geomspace(low, high, count).round())
    if first_hit := next((seconds for seconds in spec.hit_seconds if seconds > 1), None):
        beat_counts = np.unique(np.rint(tempos * first_hit / 60).clip(1))
        tempos = np.append(tempos, (60 * beat_counts / first_hit).clip(MIN_TEMPO, MAX_TEMPO))
    return [preferred_tempo, *tempos.tolist()]


def _solve_at_tempo(
    spans: Sequence[TimedSpan], spec: GenerationSpec, free_tempo: float, preferred_tempo: float
) -> tuple[Timing, float]:
    """Return the timing that results from `free_tempo`, and its cost."""
    check_cancellation()
    base_tempos = [span.tempo_hint or preferred_tempo for span in spans]
    free_tempos = [
        tempo * free_tempo / preferred_tempo if span.is_free else tempo
        for span, tempo in zip(spans, base_tempos, strict=True)
    ]
    solved = solve_spans(spans, spec, free_tempos)
    end_seconds = _get_end_seconds(spans, solved, spec)
    tempos, cost = align_hits(spans, solved, spec, end_seconds)
    ratios = [
        float(result.tempos[0]) / tempo
        for span, result, tempo in zip(spans, solved, base_tempos, strict=True)
        if span.is_free
    ]
    if not all(
        _is_tempo_valid(span, result.tempos[0]) for span, result in zip(spans, solved, strict=True)
    ):
        cost += _INVALID_TEMPO_COST
    if ratios:
        middle = float(np.median(ratios)) * preferred_tempo
        cost += _DISTANCE_COST * abs(log(middle / preferred_tempo))
        cost += VARIATION_COST * log(max(ratios) / min(ratios))
        if not spec.style.tempo[0] <= middle <= spec.style.tempo[1]:
            cost += _OUT_OF_STYLE_COST
    for index, (span, result) in enumerate(zip(spans, solved, strict=True)):
        full_bars = result.bar_count - (spec.ending == "button" and index == len(spans) - 1)
        if span.seconds:
            unevenness = sum(full_bars % unit > 0 for unit in (2, PHRASE_BARS))
            cost += (_UNEVEN_LOOP_COST if spec.is_loop else _UNEVEN_BARS_COST) * unevenness
    timing = Timing(
        bar_counts=tuple(result.bar_count for result in solved),
        beat_lengths=np.concatenate([result.beat_lengths for result in solved]),
        beat_tempos=tempos,
        max_seconds=end_seconds,
    )
    return timing, cost


def _get_end_seconds(
    spans: Sequence[TimedSpan], solved: Sequence[SolvedSpan], spec: GenerationSpec
) -> float | None:
    """Return the time that the piece may not pass, if its length is stated in seconds."""
    if spec.seconds or not spans[-1].seconds:
        return spec.seconds
    return sum(span.seconds or result.seconds for span, result in zip(spans, solved, strict=True))


def _is_tempo_valid(span: TimedSpan, tempo: float) -> bool:
    return not span.is_free or MIN_TEMPO - 1 < tempo < MAX_TEMPO + 1


def _check_timing(timing: Timing, spans: Sequence[TimedSpan], spec: GenerationSpec) -> None:
    first_beat = 0
    for span, bar_count in zip(spans, timing.bar_counts, strict=True):
        tempo = timing.beat_tempos[first_beat]
        first_beat += bar_count * ceil(span.meter.beats_per_bar)
        if not _is_tempo_valid(span, tempo):
            limit = f"most is {MAX_TEMPO}" if tempo > MAX_TEMPO else f"least is {MIN_TEMPO}"
            raise DescantError(
                f"{span.field}: Fitting {bar_count} bars of {span.meter} to the length would "
                f"take a tempo of {tempo:.0f}, and the {limit}."
            )
    beat_seconds = timing.beat_lengths * 60 / timing.beat_tempos
    seconds = float(beat_seconds.sum())
    last_bar_seconds = float(beat_seconds[-ceil(spans[-1].meter.beats_per_bar) :].sum())
    if sum(timing.bar_counts) > MAX_BARS_READ:
        raise DescantError(
            f"That makes {sum(timing.bar_counts):,} bars, and the most is {MAX_BARS_READ:,}."
        )
    if timing.max_seconds:
        is_button = spec.ending == "button"
        can_cut = is_button or not spec.is_loop
        shortest = seconds - can_cut * (last_bar_seconds - BUTTON_SECONDS)
        max_shortfall = _MAX_CONFLICT_SECONDS if spans[-1].bar_count else last_bar_seconds * 2
        is_too_short = seconds < timing.max_seconds - max_shortfall
        if shortest > timing.max_seconds + _ROUNDING_TOLERANCE_SECONDS or is_too_short:
            raise DescantError(
                f"seconds is {timing.max_seconds:g}, but at the stated tempos the bars last "
                f"{seconds:.1f} seconds; change the length, or leave a tempo or a length open."
            )
    if min(seconds, timing.max_seconds or inf) > MAX_SECONDS + _MAX_CONFLICT_SECONDS:
        raise DescantError(
            f"{sum(timing.bar_counts):,} bars at that tempo pass the limit of "
            f"{MAX_SECONDS // 60} minutes."
        )
    if spec.ending == "button":
        seconds += BUTTON_SECONDS - last_bar_seconds
    seconds = min(seconds, timing.max_seconds or inf)
    if spec.hit_seconds and spec.hit_seconds[-1] > seconds - LENGTH_TOLERANCE_SECONDS:
        raise DescantError(
            f"hits has {spec.hit_seconds[-1]:g} seconds, but the piece lasts {seconds:.1f}; "
            f"expected 0 to {seconds - LENGTH_TOLERANCE_SECONDS:.1f}."
        )
