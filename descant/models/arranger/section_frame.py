"""The bars, phrases, energy and breaks of one section, which all its parts share."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from descant.models.arranger.energy import list_phrase_energies, list_section_energies
from descant.models.arranger.grooves import GroovePart
from descant.models.arranger.passage import Note
from descant.models.arranger.patterns import BAND_HITS
from descant.models.arranger.score_rows import build_passage
from descant.models.arranger.sections import has_name_word, is_build, list_statements
from descant.models.arranger.selection import get_groove
from descant.models.arranger.style_data import choose_item
from descant.models.plan import Plan
from descant.models.representation.grid import Cell, Grid
from descant.models.representation.pattern import Pattern
from descant.models.representation.quantized_score import DENSITY, STEPS_PER_BEAT
from descant.models.roles import ROLE_CONFIGS
from descant.score.piece import ROLES

VARIANT_COUNT = 840  # A multiple of every pattern list's length.
MAX_ONSETS_PER_SECOND = 10.0
STOP_PROBABILITY = 0.3
PUSH_PROBABILITY = 0.6  # of band hits before a louder section, in a piece that has any
MIN_STOP_RISE = 0.15  # in energy, from the section before the stop to the one after
MIN_BAND_VOICES = 4
MIN_STOP_BARS = 4
MIN_HITS_ENERGY = 0.5
_PATTERN_STREAM, _STOP_STREAM, _ENDING_STREAM = 8, 3, 17


class SectionFrame:
    """`plan` is the section's view of the plan. Steps count from the section's start."""

    def __init__(self, plan: Plan, section_index: int) -> None:
        self.plan, self.index = plan.select_section(section_index), section_index
        self.passage = build_passage(plan, section_index)
        self.roles = [ROLES[voice.role] for voice in plan.score.voices]
        section, times = plan.sections[section_index], plan.score.measure_times
        bar_steps = times[plan.bar_measures] - times[plan.score.section_bounds[section_index]]
        self.bar_steps: list[int] = bar_steps[section.start_bar : section.end_bar + 1].tolist()
        self.phrase_steps = [int(bar_steps[phrase.start_bar]) for phrase in section.phrases]
        self.end_step = self.bar_steps[-1]
        energies = list_section_energies(plan)
        self.energy = energies[section_index]
        self.rise = energies[(section_index + 1) % len(energies)][0] - self.energy[0]
        self.is_last = section_index == len(plan.sections) - 1
        self.has_final_chord = self.is_last and plan.final_measure < len(plan.score.measure_steps)
        self.earlier_statement_count = sum(
            index < section_index for index in list_statements(plan, section_index)
        )
        material = int(plan.score.section_letters[section_index])
        material = section_index if get_groove(plan.spec).improvises else material
        self.seed = int(self.build_rng(_PATTERN_STREAM, 0, material).integers(1 << 32))
        self.stop_step = self._find_stop_step()
        self.riff_seed = int(self.build_rng(_PATTERN_STREAM, 2).integers(1 << 32))
        self.hits = self._list_hits()

    def build_rng(self, *keys: int) -> Generator:
        return np.random.default_rng([self.plan.spec.seed, *keys])

    def is_playing(self, voice_index: int, offset: int = 0) -> bool:
        """Return whether a voice plays in this section, or in the one `offset` sections later."""
        texture, index = self.plan.score.voices[voice_index].texture, self.index + offset
        return 0 <= index < len(texture) and bool(texture[index, DENSITY])

    def list_phrases(self, part: GroovePart) -> list[tuple[int, int, float]]:
        """List the first step, end step and pattern energy of each phrase in which `part` plays."""
        spans = list(pairwise([*self.phrase_steps, self.end_step]))
        energies = list_phrase_energies(*self.energy, len(spans))
        is_flat = self.energy[0] == self.energy[1]
        phrases = [
            (start, end, self.energy[0] if is_flat else energy)
            for (start, end), energy in zip(spans, energies, strict=True)
        ]
        playing = [
            phrase
            for phrase, energy in zip(phrases, energies, strict=True)
            if part.enters <= energy < part.leaves or (self.is_last and phrase is phrases[-1])
        ]
        is_stated = bool(self.plan.section_plans[self.index].required_voices - {0})
        return playing if playing and not is_stated else phrases

    def choose_pattern(self, patterns: Sequence[Pattern], voice_index: int) -> Pattern:
        """Choose among `patterns`. All parts take the same position in their lists.

        A bridge takes the next one. So does each return of a theme, unless it holds a groove.
        """
        role, spec, tempo = self.roles[voice_index], self.plan.spec, self.plan.score.tempo
        max_rate = MAX_ONSETS_PER_SECOND
        if spec.is_gentle:
            max_rate = min(max_rate, spec.style.pace * max(ROLE_CONFIGS[role].pace, 1))
        max_per_beat = max_rate * 60 / tempo
        variant = int(self.build_rng(_PATTERN_STREAM, 1).integers(VARIANT_COUNT))
        groove, kind = get_groove(spec), self.plan.sections[self.index].kind
        holds_groove = role in ("drums", "bass") and not groove.improvises
        if "drums" not in self.roles:
            variant += self.earlier_statement_count + (kind == "chorus")
        elif (groove.improvises or groove.varies) and not holds_groove:
            variant += self.earlier_statement_count
        if kind == "bridge" and not has_name_word(self.plan, self.index, {"solo", "prechorus"}):
            variant += 1
        ordered = [patterns[(variant + offset) % len(patterns)] for offset in range(len(patterns))]
        suited = [item for item in ordered if item.tempo[0] <= tempo <= item.tempo[1]] or ordered
        return next((item for item in suited if item.onsets_per_beat <= max_per_beat), suited[0])

    def _can_break(self) -> bool:
        """Return whether the band may leave its patterns for a stop or for hits."""
        spec = self.plan.spec
        is_band = "drums" in self.roles and len(self.roles) >= MIN_BAND_VOICES
        is_band = is_band or (self.is_last and get_groove(spec).hits >= 1)
        is_even = spec.style.steady or spec.is_gentle or spec.has_voiceover
        is_long = len(self.bar_steps) > MIN_STOP_BARS
        return is_band and is_long and not (is_even or self.passage.is_strict)

    def _find_stop_step(self) -> int | None:
        """Find the step from which the band is silent until the next section, if it stops."""
        if self.is_last or self.rise < MIN_STOP_RISE or not self._can_break():
            return None
        last_bar_beats = (self.end_step - self.bar_steps[-2]) // STEPS_PER_BEAT
        if is_build(self.plan, self.index):
            return self.bar_steps[-2] + max(last_bar_beats - 1, 1) * STEPS_PER_BEAT
        precedes_chorus = self.plan.sections[self.index + 1].kind == "chorus"
        if precedes_chorus and self.build_rng(_STOP_STREAM).random() < STOP_PROBABILITY:
            return self.bar_steps[-2] + max(last_bar_beats // 2, 1) * STEPS_PER_BEAT
        return None

    def _list_hits(self) -> list[Cell]:
        """List the band's hits in the bar before a louder section, or before the final chord."""
        spec = self.plan.spec
        has_hits = self.build_rng(_ENDING_STREAM).random() < get_groove(spec).hits
        if (
            not (has_hits and self._can_break())
            or self.stop_step
            or is_build(self.plan, self.index)
        ):
            return []
        rng = self.build_rng(_ENDING_STREAM, int(self.plan.score.section_letters[self.index]))
        if self.has_final_chord and self.energy[1] >= MIN_HITS_ENERGY and spec.ending == "cadence":
            start, end = self.bar_steps[-3:-1]
        elif not self.is_last and self.rise >= MIN_STOP_RISE and rng.random() < PUSH_PROBABILITY:
            start, end = self.bar_steps[-2:]
        else:
            return []
        cells = Grid.parse(get_groove(spec).hit or choose_item(BAND_HITS, rng)).list_cells(
            [end - start], self.passage.feel
        )
        return [Cell(start + cell.start, start + cell.end, cell.symbol) for cell in cells]


def cut_notes(notes: Sequence[Note], step: int) -> list[Note]:
    """Silence `notes` from `step` on."""
    return [note._replace(end=min(note.end, step)) for note in notes if note.start < step]
