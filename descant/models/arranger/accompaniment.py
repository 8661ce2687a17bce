"""Write the accompaniment of one section: each part in turn, around those before it."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from descant.models.arranger.drum_part import arrange_drums, write_entry_fill
from descant.models.arranger.energy import assign_parts
from descant.models.arranger.grooves import GroovePart
from descant.models.arranger.leads import is_ensemble
from descant.models.arranger.passage import Note
from descant.models.arranger.patterns import find_pattern
from descant.models.arranger.pitched_part import PitchedPartWriter
from descant.models.arranger.section_frame import SectionFrame
from descant.models.arranger.sections import is_derived
from descant.models.arranger.selection import get_groove
from descant.models.arranger.voicing import Performer
from descant.models.plan import Plan

MIDDLE_REGISTER = range(55, 71)
MAX_MIDDLE_PARTS = 2
ANSWERING_KEYBOARDS = ("piano", "electric piano", "accordion", "harp")
_COLOR_STREAM = 18


class SectionArranger:
    """Arranges one section around the `melody` that the voice `lead_voice` has.

    The result depends on no other section's notes.
    """

    def __init__(
        self, plan: Plan, section_index: int, melody: Sequence[Note], lead_voice: int
    ) -> None:
        self.frame = SectionFrame(plan, section_index)
        self.plan, self.lead_voice = self.frame.plan, lead_voice
        self.groove = get_groove(plan.spec)
        self.passage = replace(self.frame.passage, melody=melody)
        self.parts = assign_parts(plan, section_index)
        is_relieved = lead_voice and is_ensemble(plan) and len(plan.get_player(0).roles) == 1
        if is_relieved and not is_derived(plan, section_index):
            self.parts[0] = GroovePart("counter", main=(find_pattern("descant", "counter"),))
        is_line = plan.get_player(lead_voice).instrument.max_polyphony == 1
        has_melody = self.frame.roles[0] == "melody"
        self._bass_voice = plan.select_section(section_index).bass_voice_index
        if lead_voice and lead_voice == self._bass_voice:  # The lowest inner voice stands in.
            self._bass_voice = len(self.parts) - 1
            self.parts[-1] = self.parts[lead_voice]
        if has_melody and (is_line or self.frame.roles[lead_voice] == "counter"):
            self.parts[lead_voice] = None

    def arrange_voices(self) -> dict[int, tuple[list[Note], bool]]:
        """Return each accompanying voice's notes, and whether they call for the sustain pedal."""
        frame, answering_voice = self.frame, self._choose_answering_voice()
        arranged: dict[int, tuple[list[Note], bool]] = {}
        lines: list[list[Note]] = []
        chord_notes: list[Note] = []
        bass: list[Note] = []
        layer = middle_count = 0
        for index, part in enumerate(self.parts):
            if part is None:
                continue
            if part.role == "drums":
                if frame.is_playing(index):
                    arranged[index] = arrange_drums(frame, index, part), False
                elif frame.is_playing(index, 1):
                    arranged[index] = write_entry_fill(frame, index, part, frame.end_step), False
                continue
            performer = self._build_performer(index, layer, is_first=not chord_notes)
            passage = replace(
                self.passage, others=tuple(lines), chord_notes=tuple(chord_notes), bass=bass
            )
            is_crowded = middle_count >= MAX_MIDDLE_PARTS
            writer = PitchedPartWriter(
                frame, index, part, passage, performer, index == answering_voice, is_crowded
            )
            if not frame.is_playing(index):
                if self._joins_ending(index):
                    pattern = replace((part.full or part.main)[0], doubles=None)
                    arranged[index] = writer.add_hits_and_ending([], pattern), False
                continue
            notes, _ = arranged[index] = writer.write_notes()
            bass = bass or notes * (part.role == "bass")
            if performer.kind == "line":
                lines.append(notes)
            elif notes:
                chord_notes += notes
                middle_count += int(median(note.pitch for note in notes)) in MIDDLE_REGISTER
            layer += part.role == "harmony"
        return arranged

    def _build_performer(self, index: int, layer: int, is_first: bool) -> Performer:
        """Only the first chord part adds color, as a second would blur it."""
        player = self.plan.get_player(index)
        has_melody = "melody" in player.roles if self.lead_voice == 0 else index == self.lead_voice
        has_color = self.frame.build_rng(_COLOR_STREAM, index).random() < self.groove.color
        return Performer(
            player.instrument,
            player.program,
            carries_bass=index == self._bass_voice,
            has_melody=has_melody,
            layer=layer,
            has_color=has_color and is_first,
        )

    def _choose_answering_voice(self) -> int | None:
        """Choose the one voice that fills the melody's gaps.

        It is one that has nothing else to play, or else one with licks, or else a keyboard.
        """
        frame, ranks = self.frame, {}
        for index, part in enumerate(self.parts):
            if part is None or part.role in ("drums", "bass") or not frame.is_playing(index):
                continue
            pattern = frame.choose_pattern(part.get_patterns(frame.energy[0]), index)
            is_keyboard = self.plan.get_player(index).instrument.name in ANSWERING_KEYBOARDS
            if pattern.licks or pattern.answers:
                ranks[index] = int(bool(pattern.grids) and not pattern.answers)
            elif is_keyboard and self.groove.licks and not self.plan.spec.has_voiceover:
                ranks[index] = 2
        return min(ranks, key=ranks.__getitem__, default=None)

    def _joins_ending(self, index: int) -> bool:
        """Return whether a voice that has just dropped out comes back for the final chord."""
        section_plan = self.plan.section_plans[self.frame.index]
        is_free = not self.plan.spec.sections and section_plan.voices is None
        return self.frame.has_final_chord and is_free and self.frame.is_playing(index, -1)
