"""The generation pipeline: plan, compose, perform."""

from collections.abc import Callable

import numpy as np

from descant.models.composer.arranged_generation import ArrangedGenerator
from descant.models.composer.generation import NoteGenerator
from descant.models.generation_spec import GenerationSpec
from descant.models.loading import load_model
from descant.models.performance.performer import perform_plan
from descant.models.plan import Plan
from descant.models.planner.planning import build_plan
from descant.models.representation.quantized_score import STEPS_PER_BEAT
from descant.score.audio.chunks import CHUNK_SECONDS
from descant.score.piece import Piece


def generate_piece(
    spec: GenerationSpec, model: str = "default", on_opening: Callable[[Piece], None] | None = None
) -> Piece:
    """Generate a piece.

    `on_opening` is called with it as soon as its first audio chunk is composed.
    """
    planner, composer, _ = load_model(model)
    rng = np.random.default_rng(spec.seed)
    # A primer or a taught style brings its own accompaniment, which only the composer can follow.
    is_arranged = spec.primer is None and spec.energy_model is None
    plan = build_plan(planner, spec, rng, is_arranged)
    generator = (ArrangedGenerator if is_arranged else NoteGenerator)(composer, plan, rng)
    if on_opening:
        section_count = _count_opening_sections(plan)
        generator.generate_notes(section_count)
        on_opening(perform_plan(plan, is_complete=section_count == len(plan.sections)))
    generator.generate_notes()
    return perform_plan(plan)


def _count_opening_sections(plan: Plan) -> int:
    """Count the sections that start within the first audio chunk, or all if a fade may."""
    assert plan.timing is not None
    beat_lengths = plan.timing.beat_lengths
    beats = np.append(0, beat_lengths.cumsum())
    seconds = np.append(0, np.cumsum(beat_lengths * 60 / plan.timing.beat_tempos))
    if plan.spec.ending == "fade" and seconds[-1] < 2 * CHUNK_SECONDS:
        return len(plan.sections)
    start_beats = plan.score.measure_times[plan.score.section_bounds[:-1]] / STEPS_PER_BEAT
    return int(np.count_nonzero(np.interp(start_beats, beats, seconds) < CHUNK_SECONDS))
