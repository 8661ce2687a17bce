"""Plan a piece whose accompaniment comes from its groove: entries, melody registers and rubato."""

from dataclasses import replace
from math import ceil

import numpy as np

from descant.models.arranger.energy import (
    list_phrase_energies,
    list_playing_voices,
    list_section_energies,
)
from descant.models.arranger.melody.registers import choose_theme_pitch
from descant.models.arranger.sections import list_statements
from descant.models.plan import Plan
from descant.models.representation.quantized_score import (
    REGISTER,
    TEXTURE_EDGES,
    bucketize,
)
from descant.score.piece import ROLES, IntArray

#: A melody's texture classes but for its density and register. Other voices only need a density.
_BASE_TEXTURE = {"density": 5, "thickness": 1, "register": 11, "span": 5, "cover": 5, "variety": 4}
RITARDANDO_DEPTH = 0.6  # An unstated ritardando has a stated one's tempo ratios to this power.
#: The tempo of a section's last beats in a rubato, as a share of the piece's.
RUBATO_TEMPO_RATIOS = (0.96, 0.92, 0.86)


def choose_theme_textures(plan: Plan, section_index: int) -> IntArray:
    """Choose textures [voices, fields] for a theme, of which only the melody's register varies."""
    base = [_BASE_TEXTURE.get(name, 0) for name in TEXTURE_EDGES]
    textures = np.tile(base, (len(plan.score.voices), 1))
    if ROLES[plan.score.voices[0].role] == "melody":
        pitch = choose_theme_pitch(plan, section_index) - plan.section_plans[section_index].shift
        textures[0, REGISTER] = bucketize(pitch, TEXTURE_EDGES["register"])
    return textures


def lay_out_by_energy(plan: Plan, themes: dict[str, IntArray]) -> IntArray:
    """Return textures [voices, sections, fields], which are zero where a voice rests."""
    textures = np.stack([themes[section.letter] for section in plan.sections], axis=1)
    for index, energy in enumerate(list_section_energies(plan)):
        energies = list_phrase_energies(*energy, len(plan.sections[index].phrases))
        playing = list_playing_voices(plan, index, energies)
        textures[[voice for voice in range(len(textures)) if voice not in playing], index] = 0
    return textures


def add_rubato(plan: Plan) -> Plan:
    """Soften the closing ritardando and, without drums, ease into each reprise of a main theme."""
    assert plan.timing is not None
    has_drums = any("drums" in player.roles for player in plan.players)
    beat_counts = [
        section.bar_count * ceil(section_plan.meter.beats_per_bar)
        for section, section_plan in zip(plan.sections, plan.section_plans, strict=True)
    ]
    tempo = plan.timing.beat_tempos[0]
    tempos = tempo * (plan.timing.beat_tempos / tempo) ** RITARDANDO_DEPTH
    for index, end in enumerate(np.cumsum(beat_counts[:-1])):
        statements = list_statements(plan, index + 1)
        is_reprise = index + 1 in statements[1:] and index not in statements
        is_main = plan.sections[index + 1].letter == "A" or plan.sections[index].kind == "bridge"
        if (
            is_reprise
            and is_main
            and not has_drums
            and beat_counts[index] > len(RUBATO_TEMPO_RATIOS)
        ):
            tempos[end - len(RUBATO_TEMPO_RATIOS) : end] *= RUBATO_TEMPO_RATIOS
    return replace(plan, timing=replace(plan.timing, beat_tempos=tempos))
