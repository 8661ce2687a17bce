"""Choose the melody's onsets for given words: one note per syllable, stresses on strong beats."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from descant.errors import DescantError
from descant.models.plan import Plan
from descant.models.representation.quantized_score import FEEL_STEPS, FEELS, STEPS_PER_BEAT
from descant.score.lyrics.alignment import compose_line_rhythm, compute_metrical_strength
from descant.score.lyrics.syllables import LyricLine
from descant.score.theory import Meter

#: The onsets in a beat that a line uses unless it needs those of its whole feel.
_EIGHTH_STEPS = {
    "straight": (0, 6), "swung sixteenths": (0, 6), "swing": (0, 8), "compound": (0, 4, 8),
}  # fmt: skip
_MAX_SYLLABLES_PER_BEAT = 1.4  # on average over a line's bars, when their number is free
_MIN_LINE_BEATS = 6
_MAX_SLOT_SHARE = 0.72  # of a grid that a line may fill before it takes a finer one
_RNG_STREAM = 7


def count_lyric_bars(lines: Sequence[LyricLine], meter: Meter) -> int:
    """Count the bars that `lines` take at an unhurried pace."""
    return len(lines) * _count_line_bars(lines, meter)


def choose_melody_onsets(plan: Plan) -> dict[int, tuple[int, ...]]:
    """Return the melody's onsets in each measure that has lyrics but no given melody."""
    measure_times, bar_measures = plan.score.measure_times, plan.bar_measures
    section_plans = {section.graph_section: section for section in plan.section_plans}
    onsets: dict[int, tuple[int, ...]] = {}
    for section, section_plan in section_plans.items():
        lines, meter = section_plan.stated.lyrics, section_plan.meter
        if not lines or section_plan.stated.melody:
            continue
        start_step = measure_times[bar_measures[section.start_bar]]
        end_step = measure_times[min(bar_measures[section.end_bar], plan.final_measure)]
        bar_steps = int(meter.beats_per_bar * STEPS_PER_BEAT)
        line_steps = min(
            (end_step - start_step) // len(lines), 2 * _count_line_bars(lines, meter) * bar_steps
        )
        # Lines take whole bars, unless only the closing chord keeps the last from its own.
        whole_bars = min(section.bar_count // len(lines), 2 * _count_line_bars(lines, meter))
        line_steps = whole_bars * bar_steps or line_steps // STEPS_PER_BEAT * STEPS_PER_BEAT
        if (len(lines) - 1) * line_steps >= end_step - start_step:
            line_steps = (end_step - start_step) // len(lines) // STEPS_PER_BEAT * STEPS_PER_BEAT
        steps = []
        for index, line in enumerate(lines):
            span = np.arange(
                index * line_steps, min((index + 1) * line_steps, end_step - start_step)
            )
            in_beat = span % bar_steps % STEPS_PER_BEAT
            slots = span[np.isin(in_beat, _EIGHTH_STEPS[FEELS[section_plan.feel]])]
            if len(line) > _MAX_SLOT_SHARE * len(slots):
                slots = span[np.isin(in_beat, FEEL_STEPS[section_plan.feel])]
            if len(line) > len(slots):
                raise DescantError(
                    f"The lyrics of {section.name!r} have {sum(map(len, lines))} syllables in "
                    f"{len(lines)} lines, which do not fit in {section.bar_count} bars; expected "
                    f"about {count_lyric_bars(lines, meter)} bars."
                )
            beats_per_bar = np.full(len(slots), float(meter.beats_per_bar))
            strengths = compute_metrical_strength(slots % bar_steps / STEPS_PER_BEAT, beats_per_bar)
            # Alternate lines draw the same noise, which gives them parallel rhythms.
            seed = [plan.spec.seed, _RNG_STREAM, index % 2, *section.letter.encode()]
            rng = np.random.default_rng(seed)
            steps.append(slots[compose_line_rhythm(line, slots / STEPS_PER_BEAT, strengths, rng)])
        note_steps = start_step + np.concatenate(steps)
        lyric_end_step = min(start_step + len(lines) * line_steps, end_step)
        measures = np.searchsorted(measure_times, note_steps, "right") - 1
        for measure in range(*np.searchsorted(measure_times, (start_step, lyric_end_step))):
            onsets[measure] = tuple(
                (note_steps[measures == measure] - measure_times[measure]).tolist()
            )
    return onsets


def _count_line_bars(lines: Sequence[LyricLine], meter: Meter) -> int:
    """Count the bars of one line: the least power of two that holds the longest."""
    beat_count = max(max(map(len, lines)) / _MAX_SYLLABLES_PER_BEAT, _MIN_LINE_BEATS)
    return 1 << (ceil(beat_count / meter.beats_per_bar) - 1).bit_length()
