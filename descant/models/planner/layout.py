"""Lay a piece out in time: its sections and their blocks, each with a key, meter and tempo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import ceil, lcm

import numpy as np

from descant.models.arranger.grooves import find_groove
from descant.models.arranger.modulation import assign_keys
from descant.models.generation_spec import GenerationSpec, SectionSpec
from descant.models.plan import SectionPlan, Timing
from descant.models.planner.decoder import PlannerDecoder
from descant.models.planner.form import (
    THEME_BARS,
    SectionEnergy,
    check_form_fits,
    choose_bar_count,
    choose_sections,
    force_sections,
    round_to_cycle,
)
from descant.models.planner.given_melody import count_melody_bars
from descant.models.planner.lyric_rhythm import count_lyric_bars
from descant.models.planner.section_lengths import build_timed_spans
from descant.models.planner.span_fitting import TimedSpan
from descant.models.planner.timing import solve_timing
from descant.models.representation.quantized_score import FEELS
from descant.score.graph import FRAMING_KINDS, Section, format_letter, infer_section_kind
from descant.score.theory import Key, Meter

_MAX_BLOCK_BARS = 16
#: The themes of a long section's blocks. Those after 0 move on at each turn of the pattern.
_BLOCK_THEMES, _MAX_THEME_SETS = (0, 0, 1, 0, 2, 1), 6
_MAX_STRUCTURAL_HITS = 3  # with more, the form ignores them
_MIN_SECTION_BARS = 2
_BUILD_ENERGY, _PEAK_ENERGY = 0.45, 0.9


@dataclass(frozen=True)
class PieceDefaults:
    """The piece's own settings, stated or chosen, for the sections that state none."""

    key: Key
    meter: Meter
    feel: int
    tempo: float
    style_cycle_bars: int


@dataclass(frozen=True)
class Layout:
    """`sections` are the blocks that are composed, parallel to `section_plans`."""

    sections: tuple[Section, ...]
    section_plans: tuple[SectionPlan, ...]
    timing: Timing


def build_layout(decoder: PlannerDecoder, spec: GenerationSpec, defaults: PieceDefaults) -> Layout:
    """Lay out the spec's timeline or, if it has none, a form of the planner's choice."""
    if spec.sections:
        spans = build_timed_spans(spec, defaults.meter, defaults.tempo, defaults.style_cycle_bars)
        timing = solve_timing(spans, spec, defaults.tempo)
        stated = _place_stated_sections(spec, timing.bar_counts, defaults)
        force_sections(decoder, [section.kind for section in stated], int(defaults.key.is_minor))
    else:
        stated, timing = _choose_form(decoder, spec, defaults)
    blocks = [
        (block, section) for section in stated for block in _split_section(section, stated[section])
    ]
    meters = [stated[section].meter or defaults.meter for _, section in blocks]
    beat_counts = (
        block.bar_count * ceil(meter.beats_per_bar)
        for (block, _), meter in zip(blocks, meters, strict=True)
    )
    beat_spans = pairwise([0, *accumulate(beat_counts)])
    theme_shifts: dict[str, int] = {}
    section_plans = []
    for (block, section), meter, beat_span in zip(blocks, meters, beat_spans, strict=True):
        section_spec = stated[section]
        key = section.key or defaults.key
        # A theme that returns in another key moves by the smallest interval.
        theme_shift = theme_shifts.setdefault(block.letter, key.shift)
        energy, end_energy = _interpolate_energy(section_spec, section, block)
        section_plans.append(
            SectionPlan(
                stated=section_spec,
                graph_section=section,
                key=key,
                shift=theme_shift + (key.shift - theme_shift + 5) % 12 - 5,
                meter=meter,
                feel=_choose_feel(meter, defaults.feel, section_spec.groove),
                tempo=float(np.median(timing.beat_tempos[slice(*beat_span)])),
                energy=energy,
                end_energy=end_energy,
                groove=section_spec.groove or spec.groove,
            )
        )
    return Layout(tuple(block for block, _ in blocks), tuple(section_plans), timing)


def _place_stated_sections(
    spec: GenerationSpec, bar_counts: Sequence[int], defaults: PieceDefaults
) -> dict[Section, SectionSpec]:
    """An intro or outro that states no music of its own borrows the letter of a theme."""
    kinds = [infer_section_kind(section.name) for section in spec.sections]
    themes = [
        (section.material, (section.key or defaults.key).mode, section.meter or defaults.meter)
        for section in spec.sections
    ]
    inner_indices = [index for index, kind in enumerate(kinds) if kind not in FRAMING_KINDS]
    for index, (section, kind) in enumerate(zip(spec.sections, kinds, strict=True)):
        if kind in FRAMING_KINDS and not (section.melody or section.lyrics):
            sources = [
                other
                for other in (inner_indices if kind == "intro" else inner_indices[::-1])
                if themes[other][1:] == themes[index][1:]
                and spec.sections[other].chart == section.chart
            ]
            themes[index] = themes[sources[0]] if sources else themes[index]
    letters = {theme: format_letter(index) for index, theme in enumerate(dict.fromkeys(themes))}
    stated = {}
    bar_spans = pairwise([0, *accumulate(bar_counts)])
    for section, theme, (start_bar, end_bar) in zip(spec.sections, themes, bar_spans, strict=True):
        key = None if section.key == defaults.key else section.key
        stated[Section(section.name, letters[theme], start_bar, end_bar, key=key)] = section
    return stated


def _choose_form(
    decoder: PlannerDecoder, spec: GenerationSpec, defaults: PieceDefaults
) -> tuple[dict[Section, SectionSpec], Timing]:
    """Choose sections for a spec without a timeline, and give each its share of the request."""
    meter = defaults.meter
    theme_bars = _count_theme_bars(spec.theme, meter)
    cycle_bars = len(spec.chart) or (0 if theme_bars else defaults.style_cycle_bars)
    if theme_bars:
        common_bars = lcm(cycle_bars or 1, theme_bars)
        cycle_bars = common_bars if common_bars <= _MAX_BLOCK_BARS else theme_bars
    bar_count, tempo = None, defaults.tempo
    if not spec.seconds:
        bar_count, tempo = choose_bar_count(spec, meter, tempo, cycle_bars)
    min_bar_count = max(len(spec.form), len(spec.chart), 1 + bool(spec.primer))
    span = TimedSpan(
        "seconds", meter, bar_count, spec.seconds, spec.tempo, spec.end_tempo, None, min_bar_count
    )
    timing = solve_timing([span], spec, tempo)
    (bar_count,) = timing.bar_counts
    check_form_fits(spec, bar_count)
    minor = int(defaults.key.is_minor)
    if spec.theme and not spec.form and bar_count < 2 * round_to_cycle(THEME_BARS, cycle_bars) + 2:
        sections = _frame_theme(spec.theme.name, theme_bars, bar_count, spec.is_loop)
        energies: list[SectionEnergy] = [None] * len(sections)
    else:
        bar_seconds = float(meter.beats_per_bar) * 60 / float(np.median(timing.beat_tempos))
        sections, energies = choose_sections(spec, bar_count, bar_seconds, cycle_bars)
    force_sections(decoder, [section.kind for section in sections], minor)
    hit_bars = _list_hit_bars(spec, timing, meter)
    if not (spec.form or spec.primer or cycle_bars):
        sections = _move_boundaries(sections, hit_bars)
    sections = assign_keys(sections, spec, defaults.key)

    theme_sections = _select_theme_sections(sections, spec.theme, theme_bars)
    piece_spec = SectionSpec("", energy=spec.energy, end_energy=spec.end_energy)
    whole_piece = Section("", "", 0, bar_count)
    stated = {}
    for section, form_energy in zip(sections, energies, strict=True):
        energy, end_energy = _interpolate_energy(piece_spec, whole_piece, section)
        if energy is None and not spec.is_gentle:
            if section.start_bar in hit_bars:
                energy = _PEAK_ENERGY
            elif section.end_bar in hit_bars:
                energy, end_energy = _BUILD_ENERGY, _PEAK_ENERGY
        if energy is None and form_energy:
            energy, end_energy = form_energy
        # Without a theme to line up with, the chart runs on from one section to the next.
        offset = section.start_bar % len(spec.chart) if spec.chart and not spec.theme else 0
        theme = spec.theme if spec.theme and section in theme_sections else SectionSpec("")
        stated[section] = replace(
            theme,
            name=section.name,
            chart=theme.chart or spec.chart[offset:] + spec.chart[:offset],
            energy=energy,
            end_energy=end_energy,
        )
    return stated, timing


def _count_theme_bars(theme: SectionSpec | None, meter: Meter) -> int:
    if theme is None:
        return 0
    if theme.melody:
        return count_melody_bars(theme.melody, meter)
    return count_lyric_bars(theme.lyrics, meter)


def _frame_theme(name: str, theme_bars: int, bar_count: int, is_loop: bool) -> tuple[Section, ...]:
    """Fill a short piece with its theme, and an outro for any bars that are left over."""
    available_bars = bar_count if is_loop or bar_count <= theme_bars else bar_count - 1
    end_bar = theme_bars * (available_bars // theme_bars) or bar_count
    if is_loop or bar_count - end_bar < _MIN_SECTION_BARS:
        return (Section(name, "A", 0, bar_count),)
    return Section(name, "A", 0, end_bar), Section("outro", "A", end_bar, bar_count)


def _select_theme_sections(
    sections: Sequence[Section], theme: SectionSpec | None, theme_bars: int
) -> list[Section]:
    """Select the sections of the theme's kind, or else those of the first letter."""
    if theme is None:
        return []
    candidates = [section for section in sections if section.kind == infer_section_kind(theme.name)]
    inner = [section for section in sections if section.kind not in (*FRAMING_KINDS, "interlude")]
    first = (candidates or inner or sections)[0]
    repeats = [
        section
        for section in sections
        if (section.letter, section.kind) == (first.letter, first.kind)
        and section.bar_count >= theme_bars
    ]
    return repeats or [first]


def _list_hit_bars(spec: GenerationSpec, timing: Timing, meter: Meter) -> list[int]:
    """List the bar lines nearest to the hits, if they are few enough to shape the form."""
    if len(spec.hit_seconds) > _MAX_STRUCTURAL_HITS:
        return []
    beat_times = np.append(0, np.cumsum(timing.beat_lengths * 60 / timing.beat_tempos))
    bar_times = beat_times[:: ceil(meter.beats_per_bar)]
    return [int(np.abs(bar_times - seconds).argmin()) for seconds in spec.hit_seconds if seconds]


def _move_boundaries(sections: Sequence[Section], bars: Sequence[int]) -> tuple[Section, ...]:
    """Move the nearest boundary between `sections` to each of `bars`, where there is room."""
    bounds = [0, *(section.end_bar for section in sections)]
    for bar in bars:
        movable = [
            index
            for index in range(1, len(sections))
            if bounds[index] not in bars
            and bounds[index - 1] + _MIN_SECTION_BARS
            <= bar
            <= bounds[index + 1] - _MIN_SECTION_BARS
        ]
        if movable and bar not in bounds:
            bounds[min(movable, key=lambda index: abs(bounds[index] - bar))] = bar
    return tuple(
        replace(section, start_bar=start_bar, end_bar=end_bar)
        for section, (start_bar, end_bar) in zip(sections, pairwise(bounds), strict=True)
    )


def _split_section(section: Section, stated: SectionSpec) -> list[Section]:
    """Split a long section into blocks, with contrasting themes unless its melody is given."""
    if section.bar_count <= _MAX_BLOCK_BARS:
        return [section]
    block_bars = round_to_cycle(THEME_BARS, len(stated.chart))
    block_bars = block_bars if block_bars <= _MAX_BLOCK_BARS else THEME_BARS
    start_bars = range(section.start_bar, section.end_bar - block_bars // 2, block_bars)
    blocks = []
    for index, (start_bar, end_bar) in enumerate(pairwise([*start_bars, section.end_bar])):
        turn, position = divmod(index, len(_BLOCK_THEMES))
        theme = _BLOCK_THEMES[position] if index < len(start_bars) - 1 else 0
        if stated.melody or len(stated.chart) > _MAX_BLOCK_BARS:
            suffix = f".{index % _MAX_BLOCK_BARS}" if index else ""
        else:
            suffix = f".{turn % _MAX_THEME_SETS}.{theme}" if theme else ""
        letter = section.letter + suffix
        blocks.append(replace(section, letter=letter, start_bar=start_bar, end_bar=end_bar))
    return blocks


def _interpolate_energy(
    stated: SectionSpec, section: Section, block: Section
) -> tuple[float | None, float | None]:
    """Return the energy at the start and the end of `block`, which lies within `section`."""
    if stated.energy is None or stated.end_energy is None:
        return stated.energy, stated.energy
    start_energy, end_energy = np.interp(
        (block.start_bar, block.end_bar),
        (section.start_bar, section.end_bar),
        (stated.energy, stated.end_energy),
    ).tolist()
    return start_energy, end_energy


def _choose_feel(meter: Meter, piece_feel: int, groove_name: str | None) -> int:
    if groove_name and (groove := find_groove(groove_name)).is_style:
        piece_feel = FEELS.index(groove.feel[0])
    if meter.is_compound:
        return FEELS.index("compound")
    if meter.denominator == 8 or FEELS[piece_feel] == "compound":
        return FEELS.index("straight")
    return piece_feel
