"""Give a length to each section of a timeline that states none."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from descant.errors import DescantError
from descant.models.generation_spec import GenerationSpec, SectionSpec
from descant.models.planner.form import THEME_BARS, round_to_cycle
from descant.models.planner.given_melody import count_melody_bars
from descant.models.planner.lyric_rhythm import count_lyric_bars
from descant.models.planner.span_fitting import TimedSpan, estimate_bar_seconds
from descant.models.planner.timing import LENGTH_TOLERANCE_SECONDS
from descant.score.graph import PHRASE_BARS, infer_section_kind
from descant.score.theory import Meter

_SHORT_KINDS = ("intro", "interlude", "outro")
#: By how much a share may change to be whole phrases. Later sections make up for all but the last.
_MAX_ROUNDING_ERROR, _MAX_LAST_ROUNDING_ERROR = 0.4, 0.15


def build_timed_spans(
    spec: GenerationSpec, meter: Meter, tempo: float, style_cycle_bars: int
) -> list[TimedSpan]:
    """Build a span for each of the spec's sections. Those without a length share the piece's."""
    spans = []
    stated_tempos = [section.tempo for section in spec.sections if section.tempo]
    tempo_hint = stated_tempos[0] if stated_tempos else None
    for index, section in enumerate(spec.sections):
        spans.append(
            TimedSpan(
                field=f"sections[{index}]",
                meter=section.meter or meter,
                bar_count=section.bar_count,
                seconds=section.seconds,
                tempo=section.tempo or spec.tempo,
                end_tempo=section.end_tempo,
                tempo_hint=tempo_hint,
            )
        )
        tempo_hint = section.end_tempo or section.tempo or tempo_hint
    stated_seconds = sum(span.seconds or 0 for span in spans)
    is_fully_timed = all(span.seconds for span in spans)
    if (
        spec.seconds
        and is_fully_timed
        and abs(stated_seconds - spec.seconds) > LENGTH_TOLERANCE_SECONDS
    ):
        raise DescantError(
            f"seconds is {spec.seconds:g}, but the sections last {stated_seconds:g}."
        )
    open_indices = [
        index for index, span in enumerate(spans) if not span.bar_count and not span.seconds
    ]
    usual_counts = [
        _count_usual_bars(spec.sections[index], spans[index].meter, style_cycle_bars)
        for index in open_indices
    ]
    if open_indices[-1:] == [len(spans) - 1] and spec.sections[-1].lyrics and not spec.is_loop:
        usual_counts[-1] += 1  # for the closing chord, after the last line
    if spec.bar_count:
        bar_counts = _share_bars(spec.bar_count, spans, usual_counts)
    elif spec.seconds and open_indices:
        bar_counts = _share_seconds(spec.seconds, spans, open_indices, usual_counts, tempo)
    else:
        bar_counts = usual_counts
    for index, bar_count in zip(open_indices, bar_counts, strict=True):
        spans[index] = replace(spans[index], bar_count=bar_count)
    if spec.seconds and open_indices and not any(spans[index].is_free for index in open_indices):
        # No tempo can absorb the rounding, so the last open section takes the remainder.
        others = [span for index, span in enumerate(spans) if index != open_indices[-1]]
        remainder = spec.seconds - sum(_estimate_seconds(span, tempo) for span in others)
        spans[open_indices[-1]] = replace(
            spans[open_indices[-1]], bar_count=None, seconds=remainder
        )
    return spans


def _count_usual_bars(section: SectionSpec, meter: Meter, style_cycle_bars: int) -> int:
    """Return whole turns of the section's chart or melody, with room for its lyrics."""
    is_short = infer_section_kind(section.name) in _SHORT_KINDS
    melody_bars = count_melody_bars(section.melody, meter) if section.melody else 0
    cycle_bars = max(len(section.chart), melody_bars)
    if section.lyrics and not section.melody:
        unit = cycle_bars or 1
        return unit * ceil(count_lyric_bars(section.lyrics, meter) / unit)
    if is_short:
        return round_to_cycle(PHRASE_BARS, cycle_bars)
    return round_to_cycle(THEME_BARS, cycle_bars or style_cycle_bars)


def _share_bars(bar_count: int, spans: Sequence[TimedSpan], weights: list[int]) -> list[int]:
    if timed := next((span for span in spans if span.seconds), None):
        raise DescantError(
            f"bars is {bar_count}, but {timed.field} has seconds; give the piece's length in "
            "seconds, or every section's in bars."
        )
    stated_count = sum(span.bar_count or 0 for span in spans)
    remaining = bar_count - stated_count
    if remaining < len(weights) or (remaining and not weights):
        expected = f"at least {stated_count + len(weights)}" if weights else str(stated_count)
        raise DescantError(f"bars is {bar_count}, but the sections need {expected}.")
    counts = []
    for index, weight in enumerate(weights):
        share = _round_bar_count(remaining * weight / sum(weights[index:]), _MAX_ROUNDING_ERROR)
        later_count = len(weights) - index - 1
        counts.append(min(share, remaining - later_count) if later_count else remaining)
        remaining -= counts[-1]
    return counts


def _share_seconds(
    seconds: float,
    spans: Sequence[TimedSpan],
    open_indices: list[int],
    weights: list[int],
    tempo: float,
) -> list[int]:
    stated_seconds = sum(_estimate_seconds(span, tempo) for span in spans)
    bar_seconds = [estimate_bar_seconds(spans[index], tempo) for index in open_indices]
    remaining = seconds - stated_seconds
    if remaining < sum(bar_seconds) / 2:
        raise DescantError(
            f"seconds is {seconds:g}, but the sections need about "
            f"{stated_seconds + sum(bar_seconds):.0f}."
        )
    usual_seconds = [weight * length for weight, length in zip(weights, bar_seconds, strict=True)]
    counts = []
    for index, weight in enumerate(weights):
        exact_count = remaining * weight / sum(usual_seconds[index:])
        max_error = _MAX_ROUNDING_ERROR if index < len(weights) - 1 else _MAX_LAST_ROUNDING_ERROR
        counts.append(_round_bar_count(exact_count, max_error))
        remaining -= counts[-1] * bar_seconds[index]
    return counts


def _round_bar_count(exact_count: float, max_error: float) -> int:
    """Round to whole phrases, or else to pairs of bars, if that is near enough."""
    for unit in (PHRASE_BARS, 2):
        rounded = unit * round(exact_count / unit)
        if abs(rounded - exact_count) < max_error * exact_count:
            return rounded
    return max(round(exact_count), 1)


def _estimate_seconds(span: TimedSpan, tempo: float) -> float:
    return span.seconds or (span.bar_count or 0) * estimate_bar_seconds(
        span, span.tempo_hint or tempo
    )
