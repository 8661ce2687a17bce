"""Continuing a piece: composing new sections after its last bar."""

from collections import Counter
from dataclasses import replace
from itertools import count, pairwise

import numpy as np

from descant.models.amend.infill import Arranger
from descant.models.amend.infill_context import InfillContext
from descant.models.planner import harmony
from descant.models.representation.quantized_score import (
    DENSITY,
    MAX_MEASURE_BEATS,
    STEPS_PER_BEAT,
    split_bar,
)
from descant.score.edits.controllers import continue_pedaling
from descant.score.edits.extension import append_empty_sections
from descant.score.edits.parts import restore_programs
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.graph import FRAMING_KINDS, PHRASE_BARS, Section, format_letter
from descant.score.piece import Piece

_SECTION_BARS = 8
_MELODY_WEIGHT = 9  # in voices, when the fullest section is chosen as a template


def extend_piece(
    piece: Piece,
    bar_count: int,
    section_name: str | None,
    arranger: Arranger,
    reference_bar: int | None = None,
) -> Piece:
    """Append `bar_count` bars, as one section `section_name` or as the form's next ones.

    They take the key, meter, tempo and mix of `reference_bar`, by default the last, and end on a
    cadence unless the arranger's piece is a loop.
    """
    old_bar_count = len(piece.bars)
    sections = _plan_sections(get_parse_graph(piece).sections, bar_count, section_name)
    reference_bar = old_bar_count - 1 if reference_bar is None else reference_bar
    extended = append_empty_sections(piece, sections, reference_bar)
    scope = Scope(((old_bar_count, old_bar_count + bar_count),), tuple(range(len(piece.parts))))
    arranger = replace(arranger, has_ending=not arranger.spec.is_loop)
    context = arranger.build_context(extended, scope, is_linked=True)
    _plan_textures_and_chords(context, arranger)
    continuing_indices = [
        owner
        for voice, owner in context.owners.items()
        if voice.texture[context.section_mask, DENSITY].any()
    ]
    seam_tick = int(piece.bars.line_ticks[-1])
    context.piece = restore_programs(context.piece, continuing_indices, seam_tick)
    result = continue_pedaling(arranger.compose_context(context), seam_tick)
    graph = get_parse_graph(result)  # the last part is the placeholder
    return replace(result, parts=result.parts[:-1], graph=replace(graph, roles=graph.roles[:-1]))


def _plan_textures_and_chords(context: InfillContext, arranger: Arranger) -> None:
    """Give each new section those of its theme, or else the fullest textures and new chords."""
    score, bounds = context.score, context.score.section_bounds
    voice_counts = np.sum([voice.texture[:, DENSITY] > 0 for voice in score.voices], axis=0)
    has_melody = score.voices[0].texture[:, DENSITY] > 0
    fullness = (voice_counts + _MELODY_WEIGHT * has_melody) * np.diff(bounds).clip(0, PHRASE_BARS)
    for index in np.flatnonzero(context.section_mask).tolist():
        theme_indices = [
            other
            for other in np.flatnonzero(
                score.section_letters[:index] == score.section_letters[index]
            )
            if context.sections[other].kind not in FRAMING_KINDS and voice_counts[other]
        ]
        source = max(theme_indices, key=fullness.__getitem__, default=int(np.argmax(fullness)))
        for voice in score.voices:
            voice.texture[index] = voice.texture[source]
        voice_counts[index] = voice_counts[source]
        if theme_indices:
            start, end = bounds[index : index + 2]
            theme_chords = score.chords[bounds[source] : bounds[source + 1]]
            score.chords[start:end] = np.resize(theme_chords, (end - start, MAX_MEASURE_BEATS))
        else:
            arranger.choose_progression(context, index)
    half_measure_chords = score.chords[context.measures][:, ::2]
    measure_steps = split_bar(round(context.meter.beats_per_bar * STEPS_PER_BEAT))
    harmony.add_final_cadence(half_measure_chords, measure_steps, int(score.is_minor), context.spec)
    score.chords[context.measures] = half_measure_chords.repeat(2, axis=1)


def _plan_sections(
    sections: tuple[Section, ...], bar_count: int, section_name: str | None
) -> list[Section]:
    """Cycle through the piece's two main themes. A piece with one theme gains a second."""
    inner_sections = [
        section for section in sections if section.kind not in (*FRAMING_KINDS, "interlude")
    ]
    # A lead-in of a bar or two is not a theme.
    theme_sections = [
        section for section in inner_sections if section.bar_count >= PHRASE_BARS
    ] or inner_sections
    themes = {section.letter: section for section in theme_sections} or {
        "A": Section("verse", "A", 0, 0)
    }
    used_letters = {section.letter for section in sections}
    new_letter = next(x for x in map(format_letter, count()) if x not in used_letters)
    start_bar = sections[-1].end_bar
    end_bar = start_bar + bar_count
    if section_name:
        section = Section(section_name, new_letter, start_bar, end_bar)
        for letter, theme in themes.items():
            if section.kind in (theme.kind, *FRAMING_KINDS):
                return [replace(section, letter=letter)]
        return [section]
    bar_counts = Counter[str]()
    for section in theme_sections:
        if section.kind != "bridge":
            bar_counts[section.letter] += section.bar_count
    longest = dict(bar_counts.most_common(2))
    main_letters = [letter for letter in themes if letter in longest] or list(themes)
    if len(main_letters) == 1 and bar_count >= _SECTION_BARS:
        name = "verse" if themes[main_letters[0]].kind == "chorus" else "chorus"
        themes[new_letter] = Section(name, new_letter, 0, 0)
        main_letters.append(new_letter)
    recent_letters = (
        section.letter for section in reversed(sections) if section.kind not in FRAMING_KINDS
    )
    last_letter = next(recent_letters, main_letters[-1])
    first_index = main_letters.index(last_letter) + 1 if last_letter in main_letters else 0
    starts = range(start_bar, max(end_bar - PHRASE_BARS, start_bar) + 1, _SECTION_BARS)
    return [
        replace(themes[main_letters[index % len(main_letters)]], start_bar=start, end_bar=end)
        for index, (start, end) in enumerate(pairwise([*starts, end_bar]), first_index)
    ]
