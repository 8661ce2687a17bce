"""Who has the melody in each section: the lead, a second lead, or nobody."""

import numpy as np

from descant.models.arranger.lineup import TWO_HANDED_INSTRUMENTS
from descant.models.arranger.sections import (
    has_melody_rest,
    has_name_word,
    is_solo,
    list_statements,
)
from descant.models.arranger.selection import get_groove
from descant.models.plan import Plan
from descant.score.piece import ROLES

SUPPORTING_ROLES = ("harmony", "pad")
EXCHANGE_PROBABILITY = 0.35
CLOSING_LEAD_PROBABILITY = 0.2
MAX_ENSEMBLE_SIZE = 4
MIN_PIERCING_PITCH = 72  # An instrument with no lower note only decorates.
_HOOK_KINDS = ("intro", "interlude", "outro")
_HOOK_STREAM, _EXCHANGE_STREAM, _CLOSING_STREAM = 15, 16, 27


def is_ensemble(plan: Plan) -> bool:
    """Return whether the line-up is a small one that the request names in full."""
    return not plan.spec.fill_lineup and len(plan.players) <= MAX_ENSEMBLE_SIZE


def find_second_lead(plan: Plan) -> int:
    """Find the voice that can take over the melody, or return 0."""
    candidates = []
    for index, voice in enumerate(plan.score.voices):
        player, role = plan.get_player(index), ROLES[voice.role]
        is_piercing = player.instrument.min_pitch >= MIN_PIERCING_PITCH
        if role == "counter" and player.instrument.kind != "pad" and not is_piercing:
            return index
        is_line = player.instrument.max_polyphony == 1 and index != plan.bass_voice_index
        is_keyboard = player.instrument.name in (*TWO_HANDED_INSTRUMENTS, "electric piano")
        is_peer = is_ensemble(plan) or get_groove(plan.spec).improvises
        if player.roles == ("harmony",) and is_peer and (is_line or is_keyboard):
            candidates.append(index)
    return max(candidates, default=0)


def choose_lead_voice(plan: Plan, section_index: int) -> int | None:
    """Choose the voice that has a section's melody, or None if the melody rests."""
    roles = [ROLES[voice.role] for voice in plan.score.voices]
    if roles[0] != "melody":
        return None
    spec, section = plan.spec, plan.sections[section_index]
    section_plan = plan.section_plans[section_index]
    is_last = section_index == len(plan.sections) - 1
    can_rest = any(role in SUPPORTING_ROLES for role in roles) and not is_last
    is_resting = can_rest and has_melody_rest(plan, section_index)
    if spec.sections or spec.theme or section_plan.voices is not None:
        return None if is_resting else 0
    second, is_lead_named = find_second_lead(plan), _is_lead_named(plan)
    if section.kind in _HOOK_KINDS and _has_hook(plan, section_index):
        counter = get_groove(spec).get_first_part("counter")
        is_follower = counter is not None and counter.main[0].doubles is not None
        return 0 if is_follower or (is_last and not _has_closing_lead(plan)) else second
    is_riff = section.letter == plan.sections[0].letter and not list_statements(plan, section_index)
    if section.kind == "outro" and is_riff and "drums" in roles and not is_lead_named:
        return None
    if is_resting:
        return None
    if is_solo(plan, section_index):
        solos = [index for index in range(len(plan.sections)) if is_solo(plan, index)]
        is_early = section_index in solos[: (len(solos) + 1) // 2]
        is_soloist = roles[second] == "counter" or get_groove(spec).improvises
        return (
            second
            if is_soloist and is_early == (roles[second] == "counter" and not is_lead_named)
            else 0
        )
    if is_last or spec.lead or not _is_exchanged(plan, section_index):
        return 0
    bass = plan.bass_voice_index
    if bass and section.letter == "A" and plan.get_player(bass).instrument.kind == "low line":
        return bass if is_ensemble(plan) and len(plan.players) == MAX_ENSEMBLE_SIZE else second
    return second


def _is_lead_named(plan: Plan) -> bool:
    return plan.get_player(0).instrument.name in {item.name for item in plan.spec.instruments}


def _has_closing_lead(plan: Plan) -> bool:
    """Return whether the second lead, who opened the piece, also plays its outro."""
    draw = np.random.default_rng([plan.spec.seed, _CLOSING_STREAM]).random()
    is_song = any(section.kind == "chorus" for section in plan.sections)
    return draw < CLOSING_LEAD_PROBABILITY and is_song and not _is_lead_named(plan)


def _has_hook(plan: Plan, section_index: int) -> bool:
    """Return whether a section without a theme of its own quotes one."""
    draw = np.random.default_rng([plan.spec.seed, _HOOK_STREAM]).random()
    is_break = has_name_word(plan, section_index, {"break", "dub"})
    has_theme = bool(list_statements(plan, section_index)) and not plan.spec.form
    return has_theme and draw < get_groove(plan.spec).hook and not is_break


def _is_exchanged(plan: Plan, section_index: int) -> bool:
    """Return whether another lead takes a section: the first theme's repeat, or a third theme."""
    section, statements = plan.sections[section_index], list_statements(plan, section_index)
    draw = np.random.default_rng([plan.spec.seed, _EXCHANGE_STREAM]).random()
    is_usual = is_ensemble(plan) or get_groove(plan.spec).exchanges
    is_chosen = is_usual or (draw < EXCHANGE_PROBABILITY and not _is_lead_named(plan))
    if section.letter == "C":
        return is_usual and section.kind == "verse" and statements[:1] == [section_index]
    is_first_theme = section.letter == "A" and section.kind == "verse"
    return is_chosen and is_first_theme and statements[1:2] == [section_index]
