"""Write each section's melody: the composer drafts a theme, and a search fits it to its phrases."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from descant.models.arranger.melody.contour import bend_slots, score_shape
from descant.models.arranger.melody.phrasing import plan_slots, select_figure_table
from descant.models.arranger.melody.registers import (
    choose_melody_pitch,
    choose_melody_range,
    choose_theme_pitch,
)
from descant.models.arranger.melody.search import LineStyle, Slot, search_melody
from descant.models.arranger.passage import Note, Passage
from descant.models.arranger.score_rows import build_passage, decode_rows, encode_notes
from descant.models.arranger.sections import count_skipped_bars, is_derived, is_solo
from descant.models.composer.batching import BatchDecoder
from descant.models.composer.copy_screen import is_corpus_copy
from descant.models.composer.generation import NoteGenerator
from descant.models.plan import Plan
from descant.models.representation.quantized_score import DENSITY, MEASURE, ONSET
from descant.score.piece import ROLES

#: The cost of a repeated note in a sung idiom, drawn for each piece.
SUNG_REPEAT_COSTS = -0.3, 0.6
#: The search's noise at each attempt to write a melody that is no copy.
ATTEMPT_NOISES = 1.0, 3.0, 6.0, 12.0
CONTOUR_COUNT = 3
#: Semitones, by section, so that solos over the same chords take different notes.
SOLO_OFFSETS = 0, 3, -3, 2, -2
MAX_REGISTER_ERROR, REGISTER_GAIN = 1.0, 1.5  # semitones, and the correction for each
_SEARCH_STREAM, _REPEAT_STREAM = 24, 20


class ThemeWriter:
    """Writes melodies on demand. The result is independent of the order of calls."""

    def __init__(self, decoder: BatchDecoder, plan: Plan, rng: Generator) -> None:
        self._plan, score = plan, plan.score
        lead = score.voices[0]
        has_melody = ROLES[lead.role] == "melody"
        indices = np.flatnonzero(lead.texture[:, DENSITY] * has_melody).tolist()
        self._slots = {
            index: plan_slots(plan, index)
            for index in indices
            if not plan.section_plans[index].stated.melody
        }
        themes: dict[str, int] = {}
        self._theme_indices = {
            index: themes.setdefault(plan.sections[index].letter, index)
            for index in sorted(indices, key=lambda index: is_derived(plan, index))
            if not is_solo(plan, index)
        }
        self._melodies: dict[int, list[Note]] = {}
        # The composer sees a copy in which only the melody plays, and only in its themes.
        voices = [replace(voice, texture=np.zeros_like(voice.texture)) for voice in score.voices]
        onsets: dict[int, tuple[int, ...]] = {}
        for index in set(themes.values()) & self._slots.keys():
            voices[0].texture[index] = lead.texture[index]
            rows = encode_notes(plan, index, [Note(s.start, s.end, 0) for s in self._slots[index]])
            for measure in range(*score.section_bounds[index : index + 2]):
                onsets[measure] = tuple(rows[rows[:, MEASURE] == measure, ONSET].tolist())
        self._draft_voice = voices[0]
        draft_plan = replace(plan, score=replace(score, voices=voices), melody_onsets=onsets)
        self._generator = NoteGenerator(decoder, draft_plan, rng)

    def draft_themes(self, section_count: int) -> None:
        """Draft the themes of the first `section_count` sections, as one batch."""
        themes = [theme for index, theme in self._theme_indices.items() if index < section_count]
        self._generator.generate_notes(max(themes, default=0) + 1)

    def write_melody(self, section_index: int, lead_voice: int = 0) -> list[Note]:
        """Write a section's melody, after `draft_themes`. A solo is for the voice `lead_voice`."""
        if section_index not in self._slots:
            return self._decode_draft(section_index)
        if section_index not in self._melodies:
            self._melodies[section_index] = self._search_section(section_index, lead_voice)
        return self._melodies[section_index]

    def _decode_draft(self, section_index: int) -> list[Note]:
        bounds = self._plan.score.section_bounds[section_index : section_index + 2]
        rows = self._draft_voice.select_measures(*bounds)
        return decode_rows(self._plan, section_index, rows)

    def _search_section(self, index: int, lead_voice: int) -> list[Note]:
        plan, passage = self._plan, build_passage(self._plan, index)
        style = self._choose_style(index, lead_voice)
        slots = self._slots[index]
        if (theme_index := self._theme_indices.get(index)) == index:
            draft = {note.start: note.pitch for note in self._decode_draft(index)}
            slots = [slot._replace(guide=draft.get(slot.start), is_pinned=False) for slot in slots]
        elif theme_index is not None:
            slots = self._follow_theme(index, theme_index, passage, style)
        rng = np.random.default_rng([plan.spec.seed, _SEARCH_STREAM, index])
        if theme_index == index:
            drafts = [
                bend_slots(slots, passage.measure_steps[0], rng) for _ in range(CONTOUR_COUNT)
            ]
            slots = max(
                drafts, key=lambda item: score_shape(search_melody(item, passage, style, rng))
            )
        for noise in ATTEMPT_NOISES:
            notes = search_melody(slots, passage, replace(style, noise=noise), rng)
            error = float(np.mean([note.pitch for note in notes])) - style.center
            if theme_index == index and abs(error) > MAX_REGISTER_ERROR:  # A chorus must lift.
                corrected = replace(style, noise=noise, center=style.center - REGISTER_GAIN * error)
                notes = search_melody(slots, passage, corrected, rng)
            if not is_corpus_copy(encode_notes(plan, index, notes)):
                break
        return notes

    def _choose_style(self, index: int, lead_voice: int) -> LineStyle:
        plan, view = self._plan, self._plan.select_section(index)
        if is_solo(plan, index):
            player = view.get_player(lead_voice)
            center = choose_melody_pitch(player, "solo", is_first_theme=True)
            pitches = choose_melody_range(player, center)
            center += SOLO_OFFSETS[index % len(SOLO_OFFSETS)]
            return LineStyle(center, pitches, is_improvised=True)
        center = choose_theme_pitch(plan, self._theme_indices[index])
        pitches = choose_melody_range(view.get_player(0), center)
        table, center = select_figure_table(plan, index), min(max(center, pitches[0]), pitches[-1])
        style = LineStyle(center, pitches, strictness=table.strictness)
        if table.is_sung:
            rng = np.random.default_rng([plan.spec.seed, _REPEAT_STREAM])
            return replace(style, repeat_cost=rng.uniform(*SUNG_REPEAT_COSTS), is_sung=True)
        return style

    def _follow_theme(
        self, index: int, theme_index: int, passage: Passage, style: LineStyle
    ) -> list[Slot]:
        """Guide a return's slots by its theme, and pin those that have its onset and chord."""
        plan = self._plan
        theme, theme_passage = self.write_melody(theme_index), build_passage(plan, theme_index)
        key_shift = plan.section_plans[index].shift - plan.section_plans[theme_index].shift
        mean_pitch = np.mean([note.pitch for note in theme]) + key_shift if theme else style.center
        shift = key_shift + 12 * round((style.center - mean_pitch) / 12)
        first_bar = plan.sections[theme_index].start_bar
        measures = plan.bar_measures[[first_bar, first_bar + count_skipped_bars(plan, index)]]
        offset = int(np.ptp(plan.score.measure_times[measures]))
        slots = []
        for slot in self._slots[index]:
            step = (slot.start + offset) % theme_passage.step_count
            earlier = [note for note in theme if note.start <= step][-1:]
            is_added = slot.goal == "pickup" and [note.start for note in earlier] != [step]
            if is_added or not (earlier and slot.is_pinned):
                slots.append(slot._replace(is_pinned=False))
                continue
            chord = theme_passage.get_note_chord(step, step + slot.end - slot.start)
            own_chord = passage.get_note_chord(slot.start, slot.end)
            is_same = own_chord.pitch_classes == chord.transpose(key_shift).pitch_classes
            is_pinned = is_same and earlier[0].start == step
            slots.append(slot._replace(guide=earlier[0].pitch + shift, is_pinned=is_pinned))
        return slots
