"""What a section's name and position imply for its arrangement."""

from functools import lru_cache

import numpy as np

from descant.models.plan import Plan
from descant.score.graph import FRAMING_KINDS, split_section_name

TAIL_INTRO_PROBABILITY = 0.5
_INTRO_STREAM = 26
_RHYTHM_BREAK_WORDS = {"bass"}
_REST_WORDS = {"intro", "introduction", "interlude", "break", "dub", "riff"}
_BUILD_WORDS = {"build", "buildup", "riser"}
_split_name = lru_cache(split_section_name)


def has_name_word(plan: Plan, section_index: int, words: set[str]) -> bool:
    return not words.isdisjoint(_split_name(plan.sections[section_index].name))


def has_melody_rest(plan: Plan, section_index: int) -> bool:
    return has_name_word(plan, section_index, _REST_WORDS)


def is_rhythm_break(plan: Plan, section_index: int) -> bool:
    """Return whether a section is for the bass and drums alone, as a "bass break" is."""
    is_named = has_name_word(plan, section_index, _RHYTHM_BREAK_WORDS)
    return is_named and has_melody_rest(plan, section_index)


def is_build(plan: Plan, section_index: int) -> bool:
    return has_name_word(plan, section_index, _BUILD_WORDS)


def is_solo(plan: Plan, section_index: int) -> bool:
    """Return whether a section's melody is improvised instead of being its theme's."""
    stated = plan.section_plans[section_index].stated
    return has_name_word(plan, section_index, {"solo"}) and not (stated.melody or stated.lyrics)


def is_derived(plan: Plan, section_index: int) -> bool:
    """Return whether a section takes its material from any other that has its letter."""
    is_framing = plan.sections[section_index].kind in FRAMING_KINDS
    return is_framing or has_name_word(plan, section_index, _REST_WORDS | _BUILD_WORDS)


def list_statements(plan: Plan, section_index: int) -> list[int]:
    """List the sections that state a section's theme in full."""
    letter = plan.sections[section_index].letter
    return [
        index
        for index, section in enumerate(plan.sections)
        if section.letter == letter and not (is_derived(plan, index) or is_solo(plan, index))
    ]


def is_climax(plan: Plan, section_index: int) -> bool:
    """Return whether a section is the last of several choruses or, without any, of a main theme."""
    statements = list_statements(plan, section_index)
    choruses = [index for index, section in enumerate(plan.sections) if section.kind == "chorus"]
    is_main = section_index in choruses[-1:] if choruses else statements[:1] <= [1]
    return is_main and section_index in statements[1:][-1:]


def count_skipped_bars(plan: Plan, section_index: int) -> int:
    """Count the bars of its theme that a section skips: an outro, or some intros, quote its end."""
    section, statements = plan.sections[section_index], list_statements(plan, section_index)
    if not statements or plan.section_plans[section_index].has_stated_chords:
        return 0
    draw = np.random.default_rng([plan.spec.seed, _INTRO_STREAM]).random()
    is_tail = draw < TAIL_INTRO_PROBABILITY or plan.sections[statements[0]].kind != "chorus"
    if not (section.kind == "outro" or (section.kind == "intro" and is_tail)):
        return 0
    return max(plan.sections[statements[0]].bar_count - section.bar_count, 0)
