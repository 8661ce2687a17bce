"""The energy curve of a plan, from 0 to 1, and the parts that it brings in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.models.arranger.forms import DEFAULT_ENERGIES, MAX_RISES
from descant.models.arranger.grooves import Groove, GroovePart, find_groove, load_groove
from descant.models.arranger.leads import (
    SUPPORTING_ROLES,
    choose_lead_voice,
    find_second_lead,
    is_ensemble,
)
from descant.models.arranger.sections import has_name_word, is_build, is_climax, is_rhythm_break
from descant.models.arranger.selection import get_groove
from descant.models.plan import Plan
from descant.score.piece import ROLES

RETURN_RISE = 0.08
SECOND_HALF_RISE = 0.05  # It lets a part enter halfway through a section.
ENTRY_JITTER = 0.07
MAX_NAMED_ENTRY = 0.52  # An instrument that the request names enters at this energy at the latest.
MAX_ENSEMBLE_ENTRY = 0.34  # The same in a small line-up that is all named.
FALLBACK_GROOVE = "pop"
_BUILD_ENERGIES = 0.55, 0.72
_ENTRY_STREAM = 7


def list_section_energies(plan: Plan) -> list[tuple[float, float]]:
    """List each section's start and end energy. An open one depends on kind and returns."""
    energies, counts = [], Counter[str]()
    for index, section in enumerate(plan.sections):
        default = DEFAULT_ENERGIES[section.kind] + RETURN_RISE * min(
            counts[section.name], MAX_RISES
        )
        counts[section.name] += 1
        start, end = _BUILD_ENERGIES if is_build(plan, index) else (default, default)
        stated = plan.section_plans[index] if plan.section_plans else None
        if stated and stated.energy is not None:
            start = end = stated.energy
        if stated and stated.end_energy is not None:
            end = stated.end_energy
        energies.append((start, end))
    return energies


def list_phrase_energies(start: float, end: float, phrase_count: int) -> list[float]:
    """List the energy of each phrase of a section that goes from `start` to `end`."""
    if phrase_count == 1:
        return [(start + end) / 2]
    if start == end:
        return [
            start + SECOND_HALF_RISE * (2 * index >= phrase_count) for index in range(phrase_count)
        ]
    return list(np.linspace(start, end, phrase_count).tolist())


def assign_parts(plan: Plan, section_index: int) -> list[GroovePart | None]:
    """Assign each voice the groove part that it plays in a section. The melody has none."""
    view = plan.select_section(section_index)
    style = get_groove(plan.spec)
    own_parts = _match_parts(view, [style, load_groove(FALLBACK_GROOVE)])
    grooves = [style, load_groove(FALLBACK_GROOVE)]
    if name := plan.section_plans[section_index].groove:
        grooves.insert(0, find_groove(name))
    parts = _match_parts(view, [groove.adapt_to_meter(view.meter) for groove in grooves])
    roles = [ROLES[voice.role] for voice in plan.score.voices]
    for role, pattern in plan.spec.reference_patterns.items():
        if role in roles and not name and (part := parts[roles.index(role)]):
            parts[roles.index(role)] = replace(part.fix_patterns((pattern,)), sections={})
    # Patterns follow the section's groove and meter; entries follow the piece's style.
    parts = [
        part and own_part and _set_entries(part, own_part, plan, index)
        for index, (part, own_part) in enumerate(zip(parts, own_parts, strict=True))
    ]
    return [part and _adapt_to_section(part, plan, section_index) for part in parts]


def _adapt_to_section(part: GroovePart, plan: Plan, section_index: int) -> GroovePart:
    """Give `part` its patterns for a section of this name, or for the climax, if it has any."""
    for word, patterns in part.sections.items():
        if has_name_word(plan, section_index, {word}):
            if patterns:
                return part.fix_patterns(patterns)
            return part if plan.spec.sections else replace(part, enters=np.inf)
    if part.peak and is_climax(plan, section_index):
        return replace(part, main=part.peak, full=part.peak)
    return part


def _match_parts(plan: Plan, grooves: Sequence[Groove]) -> list[GroovePart | None]:
    """Match each voice to a part of the first of `grooves` that has one for its role."""
    parts: list[GroovePart | None] = []
    for index, voice in enumerate(plan.score.voices):
        player, assigned_parts = plan.get_player(index), list(filter(None, parts))
        matches = (
            groove.find_part(ROLES[voice.role], player.instrument, player.program, assigned_parts)
            for groove in grooves
        )
        part = next(filter(None, matches), None)
        if part and index == plan.bass_voice_index and not part.alone and part.role == "harmony":
            first = next(filter(None, (groove.get_first_part("harmony") for groove in grooves)))
            if first.alone or first.score_instrument(player.instrument, player.program):
                part = first
        parts.append(part)
    return parts


def _set_entries(part: GroovePart, source: GroovePart, plan: Plan, voice_index: int) -> GroovePart:
    """Give `part` the entry and exit of `source`. A named instrument enters early and stays."""
    spec, leaves = plan.spec, source.leaves
    jitter = np.random.default_rng([spec.seed, _ENTRY_STREAM, voice_index]).uniform(-1, 1)
    entry = source.enters and source.enters + ENTRY_JITTER * jitter
    if plan.get_player(voice_index).instrument.name in {item.name for item in spec.instruments}:
        peak = max(map(max, list_section_energies(plan)))
        entry = min(entry, peak, MAX_ENSEMBLE_ENTRY if is_ensemble(plan) else MAX_NAMED_ENTRY)
        leaves = np.inf
    is_pulse = spec.style.steady and voice_index == plan.pulse_voice_index
    return replace(part, enters=0 if is_pulse else entry, leaves=leaves)


def list_playing_voices(plan: Plan, section_index: int, energies: Sequence[float]) -> set[int]:
    """List the voices that play in a section whose phrases have `energies`."""
    roles = [ROLES[voice.role] for voice in plan.score.voices]
    parts = assign_parts(plan, section_index)
    playing = {
        index
        for index, part in enumerate(parts)
        if part and any(part.enters <= energy < part.leaves for energy in energies)
    }
    supports = [index for index, role in enumerate(roles) if role in SUPPORTING_ROLES]
    is_break = has_name_word(plan, section_index, {"break"}) and {"bass", "drums"} <= set(roles)
    if playing.isdisjoint(supports) and not (is_break and playing):
        playing.update(supports[:1])
    is_last = section_index == len(plan.sections) - 1
    if plan.bass_voice_index is not None and (is_last or plan.bass_voice_index in supports):
        playing.add(plan.bass_voice_index)
    if "drums" in roles and "bass" in roles and not is_last:
        if is_rhythm_break(plan, section_index):
            return {roles.index("drums"), roles.index("bass")}
        if is_build(plan, section_index) and get_groove(plan.spec).drops:
            playing.discard(roles.index("bass"))
            playing.update(filter(None, [find_second_lead(plan)]))
    if (lead := choose_lead_voice(plan, section_index)) is not None:
        playing.update((0, lead))
    return playing or set(range(len(roles)))
