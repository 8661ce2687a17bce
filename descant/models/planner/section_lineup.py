"""Decide which voices may and must play in the sections that state their own line-up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.models.generation_spec import GenerationSpec, SectionSpec
from descant.models.plan import Plan, Player, SectionPlan
from descant.models.planner.texture import VoiceAssignment
from descant.models.representation.quantized_score import DENSITY
from descant.score.instruments import Instrument
from descant.score.piece import IntArray

_KINDS_WITHOUT_MELODY = ("intro", "interlude")


def assign_section_voices(
    section: SectionPlan,
    spec: GenerationSpec,
    players: Sequence[Player],
    voices: Sequence[VoiceAssignment],
) -> SectionPlan:
    """Fill in the voices of `section`. A melody or chords whose player is out go to another."""
    stated = section.stated
    is_sung = bool(stated.melody or stated.lyrics)
    present = _select_players(stated, spec, players)
    player_indices = [voice.player_index for voice in voices]
    allowed = {index for index, voice in enumerate(voices) if voice.player_index in present}
    roles = [voice.role for voice in voices]
    if not stated.has_melody:
        allowed -= {index for index in allowed if roles[index] == "melody"}
    if spec.has_voiceover:
        named = {instrument.name for instrument in spec.instruments}
        allowed -= {
            index
            for index in allowed
            if roles[index] == "counter" and voices[index].player.instrument.name not in named
        }
    needs_melody = is_sung or section.graph_section.kind not in _KINDS_WITHOUT_MELODY
    if roles[0] == "melody" and 0 not in allowed and stated.has_melody and needs_melody:
        excluded_kinds = ("drums",) if is_sung else ("drums", "bass")
        candidates = [
            index
            for index in sorted(present)
            if players[index].instrument.kind not in excluded_kinds
        ]
        if candidates:
            lead = max(candidates, key=lambda index: players[index].instrument.melody_priority)
            if players[lead].instrument.max_polyphony == 1:
                allowed -= {index for index in allowed if player_indices[index] == lead}
            player_indices[0] = lead
            allowed.add(0)
    supports = [index for index, role in enumerate(roles) if role in ("harmony", "pad")]
    chordal = [
        index for index in sorted(present) if players[index].instrument.kind in ("chords", "pad")
    ]
    if supports and chordal and not allowed.intersection(supports):
        player_indices[supports[0]] = chordal[0]
        allowed.add(supports[0])
    if not allowed or (is_sung and not (roles[0] == "melody" and 0 in allowed)):
        missing = "its melody" if allowed else "it"
        names = ", ".join(player.instrument.name for player in players)
        raise DescantError(
            f"The instruments and without of {stated.name!r} leave nobody to play {missing}; the "
            f"line-up is {names}."
        )
    required = set(allowed) if stated.instruments else set()
    if not needs_melody and player_indices.count(player_indices[0]) > 1:
        required.discard(0)
    if is_sung:
        required.add(0)
    if stated.chart:  # so that the chords are heard from the first bar
        required.update([index for index in supports if index in allowed][:1])
    if len(allowed) == len(voices):
        return replace(section, required_voices=frozenset(required))
    return replace(
        section,
        voices=frozenset(allowed),
        required_voices=frozenset(required),
        player_indices=tuple(player_indices),
    )


def enforce_section_voices(plan: Plan, theme_textures: Mapping[str, IntArray]) -> None:
    """Silence the voices that a section excludes, and give a texture to those that it requires.

    `theme_textures` are [voices, fields] by letter, and each voice plays in at least one.
    """
    for section_index, section in enumerate(plan.section_plans):
        voices = plan.score.voices
        allowed = range(len(voices)) if section.voices is None else section.voices
        is_silent = not any(voices[index].texture[section_index, DENSITY] for index in allowed)
        for index, voice in enumerate(voices):
            if index not in allowed:
                voice.texture[section_index] = 0
            elif (is_silent or index in section.required_voices) and not voice.texture[
                section_index, DENSITY
            ]:
                own_theme = theme_textures[plan.sections[section_index].letter]
                textures = np.array(
                    [theme[index] for theme in (own_theme, *theme_textures.values())]
                )
                voice.texture[section_index] = textures[(textures[:, DENSITY] > 0).argmax()]


def _select_players(
    stated: SectionSpec, spec: GenerationSpec, players: Sequence[Player]
) -> set[int]:
    if stated.instruments:
        present = _match_players(stated.instruments, players)
    else:
        present = set(range(len(players))) - _match_players(spec.section_instruments, players)
    return {index for index in present if players[index].program not in stated.banned_programs}


def _match_players(instruments: Sequence[Instrument], players: Sequence[Player]) -> set[int]:
    """Match each instrument to the players of its name, or else to those with one of its sounds."""
    matches: set[int] = set()
    for instrument in instruments:
        by_name = {
            index
            for index, player in enumerate(players)
            if player.instrument.name == instrument.name
        }
        by_program = {
            index for index, player in enumerate(players) if player.program in instrument.programs
        }
        matches |= by_name or by_program
    return matches
