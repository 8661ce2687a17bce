"""Assign voices to players, and sample the textures in which the composer writes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from descant.models.arranger.grooves import GUITAR_PROGRAMS
from descant.models.arranger.leads import SUPPORTING_ROLES
from descant.models.plan import Plan, Player
from descant.models.planner.decoder import PlannerDecoder
from descant.models.planner.tokens import FIELD_SIZES, TEXTURE_COLUMNS, PlannerQuery
from descant.models.representation.quantized_score import (
    REGISTER,
    SPAN,
    TEXTURE_EDGES,
    bucketize,
    get_mean_pitch,
)
from descant.models.roles import ROLE_CONFIGS
from descant.score.graph import SECTION_KINDS
from descant.score.instruments import DISTORTED_PROGRAMS, DRUM_KIT_PROGRAM
from descant.score.piece import ROLES, IntArray

MAX_EXPOSED_VOICES = 3  # With so few voices, none may idle or merely loop.
GUITAR_MIN_PITCH = 40  # Instruments that reach it rank equally as the foundation.

# Registers, as sounding pitches and semitones.
DEFAULT_MELODY_PITCH = 80.0
MAX_FOUNDATION_PITCH = 57
MELODY_RANGE_POSITION = 0.4  # A melody lies above this share of its instrument's range.
MAX_MELODY_LIFT_CLASSES = 1
OWN_MELODY_GAP = 12
LINE_MELODY_GAP = 6
CHORD_MELODY_GAP = 2
TWO_HANDED_MELODY_RAISE = 8
TWO_HANDED_MELODY_DROP = 3
BASS_RANGE_MARGIN = 3
RANGE_MARGIN = 8
MIN_REGISTER_WIDTH = 5

# Onsets a second, and notes an onset.
FINGERSTYLE_MIN_RATE = 2.4
MIN_RATE_SHARE = 0.7
MAX_THICKNESS = 3.9
ONE_HAND_THICKNESS = 2.4
FINGERSTYLE_THICKNESS = 1.3

# Texture classes.
MELODY_SPANS = range(3, 8)
RIFF_SPANS = range(2, 5)
FOUNDATION_SPAN = 8
MELODY_VARIETIES = range(4, 6)
RIFF_VARIETIES = range(2, 4)
EXPOSED_VARIETIES = range(3, 6)
VAMP_VARIETIES = range(1, 3)
FREE_VARIETIES = range(1, 6)
EXPOSED_COVERS = range(5, 6)
COVERS = range(3, 6)
#: Keeps a limit that lies on an edge in the bin below it.
_BIN_EDGE_MARGIN = 0.1


@dataclass(frozen=True)
class VoiceAssignment:
    """A player and one of its roles. The voice with `is_foundation` carries the bass line."""

    player_index: int
    player: Player
    role: str
    is_foundation: bool

    @property
    def accompanies_itself(self) -> bool:
        return self.role != "melody" and "melody" in self.player.roles

    @property
    def is_fingerstyle(self) -> bool:
        return self.accompanies_itself and self.player.program in GUITAR_PROGRAMS


def assign_voices(players: Sequence[Player]) -> list[VoiceAssignment]:
    """List the voices of `players` in role order, with the lowest as the foundation."""
    pairs = [(role, index) for index, player in enumerate(players) for role in player.roles]
    pairs.sort(key=lambda pair: ROLES.index(pair[0]))
    supports = [pair for pair in pairs if pair[0] in SUPPORTING_ROLES]
    supports.sort(key=lambda pair: max(players[pair[1]].instrument.min_pitch, GUITAR_MIN_PITCH))
    foundation = [*(pair for pair in pairs if pair[0] == "bass"), *supports][:1]
    return [
        VoiceAssignment(index, players[index], role, (role, index) in foundation)
        for role, index in pairs
    ]


def sample_theme_textures(
    decoder: PlannerDecoder,
    plan: Plan,
    voices: Sequence[VoiceAssignment],
    theme_indices: Sequence[int],
) -> dict[str, IntArray]:
    """Sample textures [voices, fields] for the letter of each section in `theme_indices`."""
    themes: dict[str, IntArray] = {}
    for index in theme_indices:
        section = plan.sections[index]
        first_textures = next(iter(themes.values()), None)
        themes[section.letter] = _sample_textures(
            decoder, plan.select_section(index), voices, section.kind, first_textures
        )
    return themes


def _sample_textures(
    decoder: PlannerDecoder,
    plan: Plan,
    voices: Sequence[VoiceAssignment],
    kind: str,
    first_textures: IntArray | None,
) -> IntArray:
    textures = np.zeros((len(voices), len(TEXTURE_EDGES)), np.int64)
    melody_pitch = DEFAULT_MELODY_PITCH
    for index, (voice, texture) in enumerate(zip(voices, textures, strict=True)):
        registers: Sequence[int] = _get_register_range(voice, melody_pitch, plan.shift)
        if voice.role == "melody" and first_textures is not None:
            base = int(first_textures[index, REGISTER])
            highest = min(base + MAX_MELODY_LIFT_CLASSES, registers[-1])
            registers = range(highest if kind == "chorus" else min(base, highest), highest + 1)
        elif voice.role not in ("melody", "bass", "drums"):
            is_rival = [other.role in ("melody", voice.role) for other in voices]
            free = [item for item in registers if item not in textures[is_rival, REGISTER]]
            registers = free or registers
        options = _list_shape_options(voice, plan, len(voices) <= MAX_EXPOSED_VOICES) | {
            "density": _get_density_range(voice, plan),
            "thickness": _get_thickness_range(voice),
            "register": registers,
        }
        program = voice.player.program % DRUM_KIT_PROGRAM
        context = (
            int(plan.key.is_minor),
            ROLES.index(voice.role),
            program,
            SECTION_KINDS.index(kind),
        )
        for field, column in TEXTURE_COLUMNS.items():
            texture[column] = decoder.sample_value(PlannerQuery(field, *context), options[field], 1)
        is_chordal = voice.role == "harmony" and voice.player.instrument.max_polyphony > 1
        if voice.role == "melody":
            melody_pitch = get_mean_pitch(texture) + plan.shift
        elif voice.is_foundation and is_chordal:
            texture[SPAN] = FOUNDATION_SPAN
    return textures


def _list_shape_options(
    voice: VoiceAssignment, plan: Plan, is_exposed: bool
) -> dict[str, Sequence[int]]:
    """List the span, cover and variety classes that `voice` may have."""
    style = plan.spec.style
    spans = range(1, FIELD_SIZES["span"])
    varieties = VAMP_VARIETIES if style.vamp else FREE_VARIETIES
    if voice.role == "melody":
        spans = RIFF_SPANS if style.riff else MELODY_SPANS
        varieties = RIFF_VARIETIES if style.riff else MELODY_VARIETIES
    elif is_exposed:
        varieties = EXPOSED_VARIETIES
    return {"span": spans, "cover": EXPOSED_COVERS if is_exposed else COVERS, "variety": varieties}


def _get_class_range(name: str, low: float, high: float) -> range:
    edges = TEXTURE_EDGES[name]
    return range(bucketize(min(low, high), edges), bucketize(high, edges) + 1)


def _get_density_range(voice: VoiceAssignment, plan: Plan) -> range:
    style, config = plan.spec.style, ROLE_CONFIGS[voice.role]
    if voice.role == "bass" and style.walk:
        return _get_class_range("density", 1, 1)
    max_rate = min(config.rate[1], style.pace * config.pace)
    min_rate = FINGERSTYLE_MIN_RATE if voice.is_fingerstyle else config.rate[0]
    min_rate = min(min_rate, MIN_RATE_SHARE * max_rate)
    beat_seconds = 60 / plan.score.tempo
    return _get_class_range("density", min_rate * beat_seconds, max_rate * beat_seconds)


def _get_thickness_range(voice: VoiceAssignment) -> range:
    limit = min(voice.player.instrument.max_polyphony - _BIN_EDGE_MARGIN, MAX_THICKNESS)
    if ROLE_CONFIGS[voice.role].single:
        limit = 1
    elif voice.role == "harmony" and voice.accompanies_itself:
        limit = min(limit, FINGERSTYLE_THICKNESS if voice.is_fingerstyle else ONE_HAND_THICKNESS)
    return _get_class_range("thickness", 2 if voice.role == "pad" else 1, limit)


def _get_register_range(voice: VoiceAssignment, melody_pitch: float, shift: int) -> range:
    """Return the register classes that suit the role and instrument of `voice`."""
    instrument = voice.player.instrument
    low, high = map(float, ROLE_CONFIGS[voice.role].register)
    if voice.role == "drums":
        return _get_class_range("register", low, high)
    width = instrument.max_pitch - instrument.min_pitch
    if voice.role in SUPPORTING_ROLES:
        gap = LINE_MELODY_GAP if instrument.max_polyphony == 1 else CHORD_MELODY_GAP
        high = min(high, melody_pitch - (OWN_MELODY_GAP if voice.accompanies_itself else gap))
    if voice.is_foundation or (
        voice.role == "harmony" and voice.player.program in DISTORTED_PROGRAMS
    ):
        high = min(high, MAX_FOUNDATION_PITCH)
    if voice.role == "melody":
        if len(voice.player.roles) > 1:
            low += TWO_HANDED_MELODY_RAISE
            high -= TWO_HANDED_MELODY_DROP
        low = max(low, instrument.min_pitch + MELODY_RANGE_POSITION * width)
    margin = min(BASS_RANGE_MARGIN if voice.role == "bass" else RANGE_MARGIN, width // 3)
    floor = instrument.min_pitch + margin
    high = min(max(high, floor), instrument.max_pitch - margin - 2)
    low = max(min(low, high - MIN_REGISTER_WIDTH), floor)
    return _get_class_range("register", low - shift, high - shift)
