"""Place syllables on notes, or on a metrical grid, so that stresses fall on strong beats.

Both are one dynamic program over increasing positions. Times are in felt beats.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from descant.score.lyrics.syllables import SECONDARY_STRESS, LyricLine, Syllable
from descant.score.piece import FloatArray, IntArray

#: Metrical strength of a downbeat, the middle of a bar, another beat and a beat's subdivisions.
_DOWNBEAT, _MID_BAR, ON_BEAT_STRENGTH, _EIGHTH, _SIXTEENTH = 1.0, 0.85, 0.6, 0.2, 0.0
_BEAT_TOLERANCE = 0.1
_STRESS_COST, _OFFBEAT_STRESS_COST, _UNSTRESSED_COST = 2.0, 2.0, 1.2
_MELISMA_COST, _UNSUNG_NOTE_COST = 0.7, 0.25  # for each note without a syllable of its own
_REST_IN_LINE_COST, _REST_IN_WORD_COST, _LINE_WITHOUT_BREATH_COST = 0.8, 3.0, 1.0
_BREATH_BEATS = 1.4  # between two onsets
_MAX_NOTES_PER_SYLLABLE = 64
_SYNCOPATION_BEATS = 0.9  # an offbeat note this long anticipates the next beat
_LINE_FILL = 0.75  # the share of its span in which a line's syllables start
_MAX_SYLLABLE_BEATS = 1.5
_PACE_COST, _SIXTEENTH_COST, _LATE_START_COST, _RHYTHM_NOISE = 0.5, 0.5, 0.4, 0.45
_MIN_EIGHTH_OFFSET = 0.3  # in beats from the nearest beat


def compute_metrical_strength(beat_in_bar: FloatArray, beats_per_bar: FloatArray) -> FloatArray:
    """Return the strength, from 0 to 1, of positions that count beats from their bar line."""
    nearest = np.rint(beat_in_bar)
    offset = np.abs(beat_in_bar - nearest)
    is_on_beat = offset < _BEAT_TOLERANCE
    conditions = [
        is_on_beat & ((nearest == 0) | (nearest == beats_per_bar)),
        is_on_beat & (2 * nearest == beats_per_bar),
        is_on_beat,
        offset > _MIN_EIGHTH_OFFSET,
    ]
    return np.select(conditions, [_DOWNBEAT, _MID_BAR, ON_BEAT_STRENGTH, _EIGHTH], _SIXTEENTH)


def align_to_notes(
    lines: Sequence[LyricLine], onset_beats: FloatArray, strengths: FloatArray
) -> IntArray:
    """Return each syllable's note index. There must be at least as many notes as syllables.

    A note between two syllables continues the first. Lines start after a breath where they can.
    """
    syllables = [syllable for line in lines for syllable in line]
    gaps = np.diff(onset_beats, append=onset_beats[-1] + _BREATH_BEATS)
    strengths = np.where(gaps >= _SYNCOPATION_BEATS, strengths.clip(ON_BEAT_STRENGTH), strengths)
    follows_breath = np.append(True, gaps[:-1] >= _BREATH_BEATS)
    costs = _compute_stress_costs(syllables, strengths)
    skip_counts = np.arange(min(len(onset_beats), _MAX_NOTES_PER_SYLLABLE), dtype=np.float64)
    step_costs: FloatArray = np.tile(_MELISMA_COST * skip_counts, (len(syllables), 1))
    line_starts = set(np.cumsum([0, *map(len, lines)]).tolist())
    for index in range(len(syllables)):
        if index in line_starts:
            costs[index] += _LINE_WITHOUT_BREATH_COST * ~follows_breath
            step_costs[index] = _UNSUNG_NOTE_COST * skip_counts
        else:
            starts_word = syllables[index - 1].ends_word
            rest_cost = _REST_IN_LINE_COST if starts_word else _REST_IN_WORD_COST
            costs[index] += rest_cost * follows_breath
    costs[0] += _MELISMA_COST * np.arange(len(onset_beats))
    costs[-1] += _UNSUNG_NOTE_COST * np.arange(len(onset_beats))[::-1]
    return _find_cheapest_path(costs, step_costs)


def compose_line_rhythm(
    line: LyricLine, slot_beats: FloatArray, strengths: FloatArray, rng: Generator
) -> IntArray:
    """Return each syllable's index in `slot_beats`, the grid of the span in which `line` is sung.

    There must be at least as many slots as syllables. The line ends early enough for a breath.
    """
    slot_length = float(np.diff(slot_beats).mean()) if len(slot_beats) > 1 else 1.0
    span_beats = len(slot_beats) * slot_length
    pace = min(_LINE_FILL * span_beats / len(line), _MAX_SYLLABLE_BEATS)
    offsets = slot_beats - slot_beats[0]
    costs = _compute_stress_costs(line, strengths) + _SIXTEENTH_COST * (strengths == _SIXTEENTH)
    costs += rng.normal(0, _RHYTHM_NOISE, len(slot_beats))
    costs[0] += _LATE_START_COST * offsets
    costs[-1] += _REST_IN_WORD_COST * (offsets - _LINE_FILL * span_beats).clip(0)
    lengths = slot_length * np.arange(1, len(slot_beats) + 1)
    step_costs = np.tile(_PACE_COST * np.log2(lengths / pace) ** 2, (len(line), 1))
    return _find_cheapest_path(costs, step_costs)


def _compute_stress_costs(syllables: Sequence[Syllable], strengths: FloatArray) -> FloatArray:
    """Return the cost [syllables, positions] of a stress on a weak position, or the reverse."""
    stress = np.array([[syllable.stress] for syllable in syllables])
    weakness = _STRESS_COST * (1 - strengths)
    weakness += _OFFBEAT_STRESS_COST * (strengths < ON_BEAT_STRENGTH)
    costs = np.where(stress > SECONDARY_STRESS, weakness, 0.0)
    return costs + np.where(stress < SECONDARY_STRESS, _UNSTRESSED_COST * strengths**2, 0.0)


def _find_cheapest_path(costs: FloatArray, step_costs: FloatArray) -> IntArray:
    """Choose increasing positions by `costs` [items, positions].

    `step_costs` [items, n] is the cost of skipping n positions on the way to each item.
    """
    item_count, position_count = costs.shape
    sources = np.arange(position_count)[:, None] - 1 - np.arange(step_costs.shape[1])
    totals, previous = costs[0], np.zeros(costs.shape, np.int64)
    for item in range(1, item_count):
        options = np.where(sources >= 0, totals[sources.clip(0)] + step_costs[item], np.inf)
        previous[item] = np.arange(position_count) - 1 - options.argmin(axis=1)
        totals = options.min(axis=1) + costs[item]
    path = [int(totals.argmin())]
    for item in range(item_count - 1, 0, -1):
        path.append(int(previous[item, path[-1]]))
    return np.array(path[::-1])
