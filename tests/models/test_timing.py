"""The timing solver alone, on seeded random timelines."""

from math import ceil

import numpy as np
import pytest

from descant.models.generation_spec import GenerationSpec, SectionSpec
from descant.models.planner.section_lengths import build_timed_spans
from descant.models.planner.timing import solve_timing
from descant.score.edits.endings import BUTTON_SECONDS
from descant.score.theory import Meter

ENDINGS = ("cadence", "button", "fade", "ritardando")
METERS = [Meter.parse(text) for text in ("4/4", "3/4", "6/8", "7/8", "5/4")]


def solve_timeline(sections, preferred_tempo=110, **fields):
    """Return the time of each beat, that of each section's start and of the end, and the timing."""
    spec = GenerationSpec(0, sections=tuple(sections), **fields)
    spans = build_timed_spans(spec, Meter(), preferred_tempo, 0)
    timing = solve_timing(spans, spec, preferred_tempo)
    beat_seconds = np.append(0, np.cumsum(timing.beat_lengths * 60 / timing.beat_tempos))
    bar_beats = [ceil(span.meter.beats_per_bar) for span in spans]
    bounds = beat_seconds[np.cumsum([0, *np.multiply(timing.bar_counts, bar_beats)])]
    if spec.ending == "button":
        bounds[-1] = beat_seconds[-1 - bar_beats[-1]] + BUTTON_SECONDS
    bounds[-1] = min(bounds[-1], timing.max_seconds or np.inf)
    return beat_seconds, bounds, timing


@pytest.mark.parametrize("seed", range(16))
def test_free_tempos_meet_every_length_and_put_a_hit_on_a_beat(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.uniform(12, 60, rng.integers(1, 4)).round(1)
    sections = [SectionSpec("a", seconds=value, meter=rng.choice(METERS)) for value in lengths]
    hit = float(rng.uniform(5, lengths[0] - 5))
    beat_seconds, bounds, _ = solve_timeline(
        sections, rng.uniform(70, 160), hit_seconds=(hit,), ending=ENDINGS[seed % 4]
    )
    assert np.diff(bounds) == pytest.approx(lengths, abs=0.06)
    assert np.abs(beat_seconds - hit).min() < 0.01


@pytest.mark.parametrize("seed", range(16))
def test_piece_length_is_shared_among_open_sections(seed):
    rng = np.random.default_rng(seed)
    sections = [
        SectionSpec("intro", seconds=10, tempo=rng.choice([None, 96])),
        SectionSpec("verse", tempo=rng.choice([None, 120])),
        SectionSpec("chorus", meter=rng.choice(METERS)),
    ]
    seconds = float(rng.uniform(30, 200))
    hits = (17.0,) if seed % 3 == 0 else ()
    _, bounds, _ = solve_timeline(
        sections, seconds=seconds, ending=ENDINGS[seed % 4], hit_seconds=hits
    )
    assert seconds - 0.1 <= bounds[-1] <= seconds


def test_one_tempo_is_preferred_when_it_meets_every_hit():
    _, _, timing = solve_timeline([SectionSpec("a", seconds=47)], hit_seconds=(10, 20, 31))
    assert np.ptp(timing.beat_tempos) < 1e-6


def test_whole_bars_at_stated_tempos_do_not_drift():
    interval = [
        SectionSpec("sprint", seconds=30, tempo=175),
        SectionSpec("rest", seconds=30, tempo=125),
    ]
    _, bounds, timing = solve_timeline(interval * 10)
    assert set(timing.beat_tempos) == {175, 125}
    assert bounds == pytest.approx(np.arange(21) * 30, abs=1)
