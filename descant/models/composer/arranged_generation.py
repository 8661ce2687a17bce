"""Generate a piece whose melody is the composer's and whose accompaniment is the arranger's."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from descant.models.arranger.accompaniment import SectionArranger
from descant.models.arranger.clashes import keep_below
from descant.models.arranger.energy import list_section_energies
from descant.models.arranger.leads import choose_lead_voice
from descant.models.arranger.lineup import TWO_HANDED_INSTRUMENTS
from descant.models.arranger.melody.phrasing import MIN_PICKUP_PACE
from descant.models.arranger.melody.shaping import (
    add_pickup,
    hand_over_melody,
    harmonize_right_hand,
    lift_last_statement,
    shape_melody,
)
from descant.models.arranger.passage import Note
from descant.models.arranger.score_rows import build_passage, encode_notes
from descant.models.arranger.sections import is_climax, is_solo
from descant.models.arranger.selection import get_groove
from descant.models.composer.batching import BatchDecoder
from descant.models.composer.theme_writer import ThemeWriter
from descant.models.plan import Plan
from descant.models.representation.quantized_score import DENSITY
from descant.progress import check_cancellation
from descant.score.piece import ROLES, IntArray

SECTION_PICKUP_PROBABILITY = 0.7
#: Harmonic idioms in which a keyboard's right hand has the melody alone.
_PLAIN_IDIOMS = ("classical", "baroque", "hymn")
_PICKUP_STREAM = 12


class ArrangedGenerator:
    """Generates notes into a plan's score. The result is independent of the order of calls."""

    def __init__(self, decoder: BatchDecoder, plan: Plan, rng: Generator) -> None:
        self._plan, self._themes = plan, ThemeWriter(decoder, plan, rng)
        self._given_melody = replace(plan.score.voices[0])
        self._lead_voices = [self._find_lead_voice(index) for index in range(len(plan.sections))]

    def _find_lead_voice(self, section_index: int) -> int:
        lead = choose_lead_voice(self._plan, section_index) or 0
        return lead if self._plan.score.voices[lead].texture[section_index, DENSITY] else 0

    def generate_notes(self, section_count: int | None = None) -> None:
        """Generate every section, or the first `section_count`."""
        plan = self._plan
        section_count = min(section_count or len(plan.sections), len(plan.sections))
        self._themes.draft_themes(section_count + 1)  # A pickup leads into the next section.
        melodies = [
            self._shape_section(index) for index in range(len(plan.sections))[: section_count + 1]
        ]
        rows: list[list[IntArray]] = [[voice.notes[:0]] for voice in plan.score.voices]
        for index, lead in enumerate(self._lead_voices[:section_count]):
            check_cancellation()
            melody = self._add_pickup(index, melodies)
            arranger = SectionArranger(plan, index, melody if melodies[index] else [], lead)
            arranged = arranger.arrange_voices()
            if plan.section_plans[index].stated.melody:
                bounds = plan.score.section_bounds[index : index + 2]
                rows[0].append(self._given_melody.select_measures(*bounds))
            elif melody:
                self._add_melody(arranged, index, self._thicken(index, melody))
            for voice_index, (notes, is_pedaled) in arranged.items():
                is_drums = ROLES[plan.score.voices[voice_index].role] == "drums"
                rows[voice_index].append(encode_notes(plan, index, notes, is_drums, is_pedaled))
        for voice, voice_rows in zip(plan.score.voices, rows, strict=True):
            voice.notes = np.concatenate(voice_rows)

    def _add_melody(
        self, arranged: dict[int, tuple[list[Note], bool]], section_index: int, melody: list[Note]
    ) -> None:
        """Add `melody` to its voice, clear of whatever else its player has."""
        lead = self._lead_voices[section_index]
        players = self._plan.select_section(section_index).player_indices
        for index, (notes, is_pedaled) in arranged.items():
            if players[index] == players[lead]:
                arranged[index] = keep_below(notes, melody), is_pedaled
        notes, is_pedaled = arranged.get(lead, ([], False))
        arranged[lead] = notes + melody, is_pedaled

    def _thicken(self, section_index: int, melody: list[Note]) -> list[Note]:
        plan = self._plan
        lead = plan.select_section(section_index).get_player(self._lead_voices[section_index])
        is_keyboard = lead.instrument.name in TWO_HANDED_INSTRUMENTS and "harmony" in lead.roles
        has_lyrics = plan.section_plans[section_index].stated.lyrics
        if not is_keyboard or has_lyrics or get_groove(plan.spec).harmony in _PLAIN_IDIOMS:
            return melody
        energy = max(list_section_energies(plan)[section_index])
        is_climactic = is_climax(plan, section_index)
        return harmonize_right_hand(
            melody, build_passage(plan, section_index), energy, is_climactic
        )

    def _shape_section(self, section_index: int) -> list[Note]:
        plan, lead = self._plan, self._lead_voices[section_index]
        notes = self._themes.write_melody(section_index, lead)
        if not notes or plan.section_plans[section_index].stated.melody:
            return notes
        notes = shape_melody(plan, section_index, notes)
        if lead:
            return hand_over_melody(notes, plan.get_player(lead), is_solo(plan, section_index))
        return lift_last_statement(plan, section_index, notes)

    def _add_pickup(self, section_index: int, melodies: list[list[Note]]) -> list[Note]:
        """Lead into the next section, in some themes."""
        plan, notes, lead = self._plan, melodies[section_index], self._lead_voices[section_index]
        is_fixed = any(
            item.stated.melody or item.stated.lyrics or item.voices is not None
            for item in plan.section_plans[section_index : section_index + 2]
        )
        is_continued = self._lead_voices[section_index + 1 : section_index + 2] == [lead]
        if is_fixed or not is_continued or plan.spec.style.pace < MIN_PICKUP_PACE:
            return notes
        letter = plan.score.section_letters[section_index + 1]
        draw = np.random.default_rng([plan.spec.seed, _PICKUP_STREAM, letter]).random()
        targets = [note for note in melodies[section_index + 1][:1] if note.start == 0]
        if not targets or draw >= SECTION_PICKUP_PROBABILITY:
            return notes
        passage = build_passage(plan, section_index)
        instrument = plan.select_section(section_index).get_player(lead).instrument
        return add_pickup(notes, targets[0]._replace(start=passage.step_count), passage, instrument)
