"""Choose a piece's length and its sections."""

from dataclasses import replace
from itertools import accumulate
from math import ceil

import numpy as np

from descant.errors import DescantError
from descant.limits import MAX_SECONDS
from descant.models.arranger.forms import DEFAULT_SECONDS, FormSection, choose_form
from descant.models.arranger.selection import get_groove
from descant.models.arranger.style_data import choose_item
from descant.models.generation_spec import MAX_TEMPO, GenerationSpec
from descant.models.planner.decoder import PlannerDecoder
from descant.models.planner.tokens import END_OF_SECTIONS, PlannerQuery
from descant.score.graph import (
    FRAMING_KINDS,
    PHRASE_BARS,
    SECTION_KINDS,
    Section,
    infer_section_kind,
)
from descant.score.theory import Meter

THEME_BARS = 8
_SECONDS_AFTER_HIT = 20
_GENTLE_ENERGY_RANGE = 0.0, 0.68
_VOICEOVER_ENERGY_RANGE = 0.44, 0.5
_MAX_CONDITIONING_SECTIONS = 12
_FORM_STREAM = 14

#: A section's start and end energy, or None where its kind decides.
type SectionEnergy = tuple[float, float] | None


def choose_bar_count(
    spec: GenerationSpec, meter: Meter, tempo: float, cycle_bars: int
) -> tuple[int, float]:
    """Choose the bars of a piece without `seconds`, and a tempo that meets the time limit."""
    bar_beats = float(meter.beats_per_bar)
    section_bars = round_to_cycle(THEME_BARS, cycle_bars)
    form_bars = sum(
        PHRASE_BARS if infer_section_kind(name) in FRAMING_KINDS else section_bars
        for name, _ in spec.form
    )
    bar_seconds = bar_beats * 120 / (tempo + (spec.end_tempo or tempo))
    bar_count = spec.bar_count or form_bars
    if not bar_count and spec.hit_seconds:
        seconds = max(DEFAULT_SECONDS, max(spec.hit_seconds) + _SECONDS_AFTER_HIT)
        bar_count = section_bars * ceil(seconds / bar_seconds / section_bars)
    elif not bar_count:
        sections = _choose_style_form(spec, None, bar_seconds, cycle_bars)
        bar_count = max(sum(section.bar_count for section in sections), len(spec.chart))
    min_tempo = ceil(bar_count * bar_beats * 60 / MAX_SECONDS)
    return bar_count, min(max(tempo, min_tempo), MAX_TEMPO)


def check_form_fits(spec: GenerationSpec, bar_count: int) -> None:
    """Raise unless `bar_count` has a bar for each section of the form and each bar of the chart."""
    for noun, count in (("sections", len(spec.form)), ("bars of chords", len(spec.chart))):
        if count > bar_count:
            raise DescantError(f"{count} {noun} do not fit in a bar count of {bar_count}.")


def round_to_cycle(bar_count: int, cycle_bars: int) -> int:
    """Round `bar_count` to a whole number of chord cycles of `cycle_bars`."""
    return cycle_bars * max(round(bar_count / cycle_bars), 1) if cycle_bars else bar_count


def force_sections(decoder: PlannerDecoder, kinds: list[str], minor: int) -> None:
    """Feed stated sections to `decoder`, so that later choices are conditioned on them."""
    values = [SECTION_KINDS.index(kind) for kind in kinds[:_MAX_CONDITIONING_SECTIONS]]
    for value in (*values, END_OF_SECTIONS):
        decoder.sample_value(PlannerQuery("section", minor), [value])


def choose_sections(
    spec: GenerationSpec, bar_count: int, bar_seconds: float, cycle_bars: int
) -> tuple[tuple[Section, ...], list[SectionEnergy]]:
    """Choose sections that fill `bar_count` bars, and the energy of each.

    An intro or outro has the letter of the theme that it borrows.
    """
    if spec.primer and bar_count < 2:
        raise DescantError("One bar leaves no room for both the primer and what follows it.")
    primer_bars = min(spec.primer.bar_count, bar_count // 2) if spec.primer else 0
    if spec.form:
        names = [infer_section_kind(name) for name, _ in spec.form]
        if not primer_bars:
            lengths = _distribute_bars(bar_count, names)
        elif len(names) < 2:
            raise DescantError(
                f"The primer is the form's first section, so a form needs two; it has {len(names)}."
            )
        else:
            primer_bars = min(primer_bars, bar_count - len(names) + 1)
            lengths = [primer_bars, *_distribute_bars(bar_count - primer_bars, names[1:])]
        return _build_sections(list(spec.form), lengths), [None] * len(names)
    sections = _choose_style_form(spec, bar_count - primer_bars, bar_seconds, cycle_bars)
    if primer_bars:
        sections.insert(0, replace(sections[0], bar_count=primer_bars))
    limits = _GENTLE_ENERGY_RANGE if spec.is_gentle else (0.0, 1.0)
    limits = _VOICEOVER_ENERGY_RANGE if spec.has_voiceover else limits
    energies = np.clip([(item.energy, item.end_energy) for item in sections], *limits)
    form = [(section.name, section.letter) for section in sections]
    return (
        _build_sections(form, [section.bar_count for section in sections]),
        [(start, end) for start, end in energies.tolist()],
    )


def _choose_style_form(
    spec: GenerationSpec, bar_count: int | None, bar_seconds: float, cycle_bars: int
) -> list[FormSection]:
    rng = np.random.default_rng([spec.seed, _FORM_STREAM])
    name = choose_item(get_groove(spec).form, rng)
    if spec.theme or spec.primer:  # They are given to a verse or a chorus.
        name = "song"
    is_unframed = spec.is_loop or spec.primer is not None
    return choose_form(name, bar_count, bar_seconds, cycle_bars, is_unframed, rng)


def _distribute_bars(bar_count: int, names: list[str]) -> list[int]:
    """Divide `bar_count` equally among the sections, with half a share for an intro or outro."""
    weights = [1 if name in FRAMING_KINDS else 2 for name in names]
    lengths = [max(bar_count * weight // sum(weights), 1) for weight in weights]
    if sum(lengths) > bar_count:
        lengths = [1] * len(names)
    for spare in range(bar_count - sum(lengths)):
        lengths[-1 - spare % len(names)] += 1
    return lengths


def _build_sections(form: list[tuple[str, str]], lengths: list[int]) -> tuple[Section, ...]:
    ends = accumulate(lengths)
    return tuple(
        Section(name, theme, end - length, end)
        for (name, theme), length, end in zip(form, lengths, ends, strict=True)
    )
