"""A plan: the quantized score that the composer fills in, and what its performance needs.

A plan's sections are the blocks that are composed at once. A long section of the parse graph has
several. Each is normalized to the white keys on its own, so a theme that returns in another key has
the same notes in the score.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from descant.models.generation_spec import GenerationSpec, SectionSpec
from descant.models.representation.quantized_score import QuantizedScore
from descant.score.graph import Section
from descant.score.instruments import Instrument
from descant.score.piece import ROLES, FloatArray, IntArray
from descant.score.theory import Key, Meter

NO_SLASH_BASS = -1


@dataclass(frozen=True)
class Player:
    """One part of the piece. It plays a voice for each role: a pianist may have two."""

    instrument: Instrument
    program: int
    roles: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Timing:
    """The bars of each stated section, and each felt beat's tempo and length in beats.

    The last beat of an odd meter is shorter than 1. The piece may not pass `max_seconds`.
    """

    bar_counts: tuple[int, ...]
    beat_lengths: FloatArray
    beat_tempos: FloatArray
    max_seconds: float | None


@dataclass(frozen=True)
class SectionPlan:
    """What holds in one section of a plan. An energy or a groove of None is left to the style.

    `stated` is the request for `graph_section`, of which this is one block. `shift` is the
    semitones from the score to sounding pitch. `voices` may play (None means all) and
    `required_voices` must. `player_indices`, if not empty, replaces the plan's.
    """

    stated: SectionSpec
    graph_section: Section
    key: Key
    shift: int
    meter: Meter
    feel: int
    tempo: float
    energy: float | None = None
    end_energy: float | None = None
    groove: str | None = None
    voices: frozenset[int] | None = None
    required_voices: frozenset[int] = frozenset()
    player_indices: tuple[int, ...] = ()

    @property
    def has_stated_chords(self) -> bool:
        return bool(self.stated.chart)


@dataclass(frozen=True)
class Plan:
    """`section_plans` is parallel to `sections`. A plan that only infills a piece has none.

    `player_indices` has each voice's index in `players`. `bass_voice_index` is the voice that
    carries the bass line, whatever its role. `slash_basses` is parallel to the score's chords.
    `melody_onsets` has the exact onsets of the melody in the measures that have lyrics.
    """

    spec: GenerationSpec
    score: QuantizedScore
    key: Key
    meter: Meter
    sections: tuple[Section, ...]
    players: tuple[Player, ...]
    player_indices: tuple[int, ...]
    bass_voice_index: int | None
    slash_basses: IntArray
    section_plans: tuple[SectionPlan, ...] = ()
    timing: Timing | None = None
    has_final_chord: bool = True
    melody_onsets: dict[int, tuple[int, ...]] = field(default_factory=dict)
    selected_section: int | None = None

    def get_player(self, voice_index: int) -> Player:
        return self.players[self.player_indices[voice_index]]

    def select_section(self, section_index: int) -> Plan:
        """Return a view of the plan with one section's key, meter, tempo, chords and players.

        It shares the score's arrays and voices.
        """
        if not self.section_plans:
            return self
        section = self.section_plans[section_index]
        chords = tuple(chord for bar in section.stated.chart for chord in bar)
        player_indices = section.player_indices or self.player_indices
        voice_roles = [ROLES[voice.role] for voice in self.score.voices]
        players = list(self.players)
        for role, default_role, index in zip(
            voice_roles, self.player_indices, player_indices, strict=True
        ):
            if index != default_role:
                players[index] = replace(players[index], roles=(*players[index].roles, role))
        bass_voice_index = self.bass_voice_index
        if section.voices is not None and bass_voice_index not in section.voices:
            supports = (
                index
                for index in sorted(section.voices)
                if voice_roles[index] in ("harmony", "pad")
            )
            bass_voice_index = next(supports, None)
        return replace(
            self,
            spec=replace(self.spec, chords=chords, key=section.stated.key or self.spec.key),
            score=replace(
                self.score, tempo=section.tempo, is_minor=section.key.is_minor, feel=section.feel
            ),
            key=section.key,
            meter=section.meter,
            players=tuple(players),
            player_indices=player_indices,
            bass_voice_index=bass_voice_index,
            selected_section=section_index,
        )

    @property
    def shift(self) -> int:
        """Semitones from the score to sounding pitch, in the selected section or the main key."""
        if self.selected_section is None:
            return self.key.shift
        return self.section_plans[self.selected_section].shift

    @property
    def measure_shifts(self) -> IntArray:
        """Semitones from the score to sounding pitch in each measure."""
        shifts = [section.shift for section in self.section_plans]
        return np.array(shifts or [self.key.shift] * len(self.sections))[self.score.section_indices]

    @property
    def bar_measures(self) -> IntArray:
        """The first measure of each bar, then the number of measures."""
        beat_groups = self.score.beat_groups
        return np.append(np.flatnonzero(beat_groups == 0), len(beat_groups))

    @property
    def graph_sections(self) -> dict[Section, SectionSpec]:
        """The sections of the parse graph in order, and the request for each."""
        return {section.graph_section: section.stated for section in self.section_plans}

    @property
    def pulse_voice_index(self) -> int:
        """The voice that marks each beat of a steady pulse."""
        roles = [ROLES[voice.role] for voice in self.score.voices]
        voices = None
        if self.selected_section is not None:
            voices = self.section_plans[self.selected_section].voices
        if "drums" in roles and (voices is None or roles.index("drums") in voices):
            return roles.index("drums")
        return self.bass_voice_index or 0

    @property
    def final_measure(self) -> int:
        """Where the closing chord is struck. In a loop or a fade, it lies past the end."""
        measure_count = len(self.score.measure_steps)
        if self.spec.is_loop or not self.has_final_chord:
            return measure_count
        return measure_count - 1 - int(self.score.beat_groups[-1])
