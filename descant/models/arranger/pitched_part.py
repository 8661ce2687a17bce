"""Write one pitched part of a section: its patterns, turns, hits and ending."""

from bisect import bisect_right
from dataclasses import replace

from descant.models.arranger.clashes import follow_pushes, remove_clashes
from descant.models.arranger.grooves import (
    MAX_SOFT_ENERGY,
    MIN_FULL_ENERGY,
    GroovePart,
    load_groove,
)
from descant.models.arranger.leads import find_second_lead
from descant.models.arranger.lines import write_rising_run
from descant.models.arranger.passage import MAX_ANTICIPATION_STEPS, Note, Passage, cut_span
from descant.models.arranger.patterns import find_pattern
from descant.models.arranger.pitched import render_pitched
from descant.models.arranger.section_frame import SectionFrame, cut_notes
from descant.models.arranger.sections import is_build, is_solo
from descant.models.arranger.selection import get_groove
from descant.models.arranger.style_data import choose_item
from descant.models.arranger.voicing import Performer
from descant.models.representation.grid import Grid
from descant.models.representation.pattern import Pattern
from descant.models.representation.quantized_score import STEPS_PER_BEAT
from descant.score.theory import Chord

LEFT_HAND_FLOOR, MIN_HAND_GAP_SEMITONES = 38, 5
RUN_BARS = 2  # at the end of a build
MIN_BREATHING_BARS = 8
HIT_ACCENT = 2
TURN_PROBABILITY = 0.45  # at an energy of 0
_HELD_CHORD, _HELD_ROOT = Grid.parse("X - - -"), Grid.parse("1 - - -")
_TURN_STREAM = 22


class PitchedPartWriter:
    """Writes the voice `voice_index` around the melody and the parts already in `passage`.

    It plays licks only if it `is_answering`, and a pad is one line if the middle `is_crowded`.
    """

    def __init__(
        self,
        frame: SectionFrame,
        voice_index: int,
        part: GroovePart,
        passage: Passage,
        performer: Performer,
        is_answering: bool = False,
        is_crowded: bool = False,
    ) -> None:
        self.frame, self.plan, self.groove = frame, frame.plan, get_groove(frame.plan.spec)
        self.voice_index, self.part, self.passage = voice_index, part, passage
        self.performer, self.is_answering, self.is_crowded = performer, is_answering, is_crowded

    def write_notes(self) -> tuple[list[Note], bool]:
        """Return the part's notes, and whether they call for the sustain pedal."""
        frame, passage, performer = self.frame, self.passage, self.performer
        rendered: dict[Pattern, list[Note]] = {}
        notes: list[Note] = []
        patterns: list[Pattern] = []
        for start, end, energy in frame.list_phrases(self.part):
            patterns = self._choose_patterns(energy)
            if patterns[0].doubles is not None and self._can_leave_solo():
                continue
            hand = replace(performer, carries_bass=performer.carries_bass and len(patterns) == 1)
            for pattern in patterns:
                if pattern not in rendered:
                    seed = frame.riff_seed if pattern.riff else frame.seed
                    rendered[pattern] = render_pitched(pattern, passage, hand, seed)
                notes += [note for note in rendered[pattern] if start <= note.start < end]
        pattern = patterns[0]
        if len(patterns) == 1 and not (pattern.riff or self.plan.spec.style.steady):
            notes = self._add_close(self._add_turns(notes))
        is_second_lead = self.voice_index == find_second_lead(self.plan)
        has_riser = self.groove.drops and is_build(self.plan, frame.index)
        if is_second_lead and self.part.role == "counter" and has_riser:
            start = frame.bar_steps[max(len(frame.bar_steps) - 1 - RUN_BARS, 0)]
            notes = write_rising_run(passage, start, performer)
        if not notes and not self._can_leave_solo():
            notes = self._render(find_pattern("guide tones", "counter"))
        is_figure = bool(pattern.grids) and pattern.grids[0].beats[0][0] == "1"
        if self.part.role != "bass" and performer.kind != "distorted" and not is_figure:
            notes = remove_clashes(notes, passage)
        if pattern.doubles is None and pattern.voicing != "rootless" and passage.feel != "swing":
            notes = follow_pushes(notes, passage)
        if self.plan.spec.style.steady and self.voice_index == self.plan.pulse_voice_index:
            notes += self._render(find_pattern("root quarters", "bass"))
        if frame.has_final_chord or frame.hits:
            notes = self.add_hits_and_ending(notes, pattern)
        elif frame.stop_step is not None:
            notes = cut_notes(notes, frame.stop_step)
        elif self._has_breath():
            notes = self._hold_last_bar(notes)
        if self._needs_left_hand(pattern) and not is_figure:
            notes = self._add_left_hand(notes)
        return notes, pattern.ring

    def _can_leave_solo(self) -> bool:
        """Return whether the section is a solo, which nobody doubles unless the request says so."""
        is_required = self.voice_index in self.plan.section_plans[self.frame.index].required_voices
        return is_solo(self.plan, self.frame.index) and not is_required

    def _render(self, pattern: Pattern, start: int = 0, end: int | None = None) -> list[Note]:
        notes = render_pitched(pattern, self.passage, self.performer, self.frame.seed)
        return [note for note in notes if start <= note.start < (end or self.frame.end_step)]

    def _choose_patterns(self, energy: float) -> list[Pattern]:
        """Choose the part's pattern, with a bass pattern too if it stands in for the bass."""
        frame, part, performer = self.frame, self.part, self.performer
        if part.role == "bass" and self.plan.spec.style.walk and not part.soft:
            return [find_pattern("walking", "bass")]
        pattern = self._adapt_pattern(
            frame.choose_pattern(part.get_patterns(energy), self.voice_index)
        )
        has_own_bass = pattern.is_bass or (not part.alone and pattern.voicing == "open")
        if not performer.carries_bass or has_own_bass or performer.kind in ("line", "distorted"):
            return [pattern]
        if part.alone:
            ranked = sorted(part.alone, key=lambda item: item.onsets_per_beat)
            half = (len(ranked) + 1) // 2
            if energy < MAX_SOFT_ENERGY:
                ranked = ranked[:half]
            else:
                ranked = ranked[-half:] if energy >= MIN_FULL_ENERGY else ranked[-half - 1 :]
            return [self._adapt_pattern(frame.choose_pattern(ranked, self.voice_index))]
        bass_parts = (
            groove.adapt_to_meter(self.plan.meter).get_first_part("bass")
            for groove in (self.groove, load_groove("ballad"))
        )
        bass_patterns = next(filter(None, bass_parts)).get_patterns(energy)
        return [pattern, frame.choose_pattern(bass_patterns, self.voice_index)]

    def _adapt_pattern(self, pattern: Pattern) -> Pattern:
        performer, passage = self.performer, self.passage
        if pattern.doubles is not None and performer.has_melody:
            return find_pattern("pad", "harmony")
        if not self.is_answering and pattern.grids and pattern.register != "high":
            pattern = replace(pattern, licks=())
        elif self.is_answering and self.groove.licks and not (pattern.licks or pattern.answers):
            pattern = replace(pattern, licks=find_pattern(self.groove.licks, "counter").licks)
        if (
            passage.is_strict
            or performer.kind not in ("chords", "pad")
            or pattern.voicing == "open"
        ):
            return pattern
        if self.is_crowded and self.part.role == "pad" and pattern.ties:
            return find_pattern("guide tones", "counter")
        is_second_pad = pattern.name == "pad" and performer.layer > 0
        return replace(pattern, voicing="triad") if is_second_pad else pattern

    def _add_turns(self, notes: list[Note]) -> list[Note]:
        """End some phrases with the last two beats of one of the part's `turns`."""
        frame = self.frame
        is_busy = self.performer.has_melody and self.performer.kind != "guitar"
        if not self.part.turns or self.passage.is_strict or is_busy:
            return notes
        rng = frame.build_rng(_TURN_STREAM, self.voice_index, frame.index)
        for _, end, energy in frame.list_phrases(self.part):
            bar_start = frame.bar_steps[frame.bar_steps.index(end) - 1]
            pattern, start = choose_item(self.part.turns, rng), end - 2 * STEPS_PER_BEAT
            bar_steps = pattern.grids[0].beats_per_bar * STEPS_PER_BEAT
            if end - bar_start == bar_steps and rng.random() < TURN_PROBABILITY + energy / 4:
                notes = cut_span(notes, start, end) + self._render(pattern, start, end)
        return notes

    def _add_close(self, notes: list[Note]) -> list[Note]:
        """Play one of the part's `close` patterns in the last two bars of a theme."""
        frame = self.frame
        if not self.part.close or len(frame.bar_steps) <= MIN_BREATHING_BARS:
            return notes
        start, pattern = (
            frame.bar_steps[-3],
            frame.choose_pattern(self.part.close, self.voice_index),
        )
        return cut_notes(notes, start) + self._render(pattern, start)

    def _needs_left_hand(self, pattern: Pattern) -> bool:
        """Return whether `pattern` is for one hand of the main piano, or has no bass under it."""
        performer = self.performer
        is_first = performer.kind == "chords" and performer.layer == 0 and bool(pattern.grids)
        is_free = not (performer.carries_bass or performer.has_melody or self.passage.is_strict)
        if not self.passage.bass:
            return is_first and is_free and pattern.voicing in ("close", "rootless")
        is_piano = performer.instrument.name == "piano"
        return is_first and is_free and is_piano and pattern.voicing == "close"

    def _add_left_hand(self, notes: list[Note]) -> list[Note]:
        """Add the bass note under the first chord of each bar and of each change."""
        starts: dict[tuple[int, Chord], Note] = {}
        for note in sorted(notes):
            step = min(note.start + MAX_ANTICIPATION_STEPS, note.end - 1)
            bar_index = bisect_right(self.frame.bar_steps, step)
            starts.setdefault((bar_index, self.passage.get_note_chord(note.start, note.end)), note)
        ends = [*(note.start for note in starts.values()), self.frame.end_step][1:]
        left = []
        for ((_, chord), note), end in zip(starts.items(), ends, strict=False):
            pitch = (
                LEFT_HAND_FLOOR
                + ((chord.root if chord.bass is None else chord.bass) - LEFT_HAND_FLOOR) % 12
            )
            last_end = max(
                other.end for other in notes if note.start <= other.start < max(end, note.start + 1)
            )
            if self.performer.instrument.min_pitch <= pitch <= note.pitch - MIN_HAND_GAP_SEMITONES:
                left.append(Note(note.start, max(min(end, last_end), note.start + 1), pitch))
        return notes + left

    def _has_breath(self) -> bool:
        """Return whether the accompaniment comes to rest with the melody at the section's end."""
        spec = self.plan.spec
        is_free = not (
            spec.style.steady or spec.is_loop or self.passage.is_strict or self.part.close
        )
        is_long = len(self.frame.bar_steps) > MIN_BREATHING_BARS
        return self.groove.rubato and "drums" not in self.frame.roles and is_free and is_long

    def _hold_last_bar(self, notes: list[Note]) -> list[Note]:
        """Stop the pattern in the middle of the last bar, and hold its last notes."""
        start, end = self.frame.bar_steps[-2:]
        middle = start + (end - start) // 2 // STEPS_PER_BEAT * STEPS_PER_BEAT
        if any(middle < step < end for step in self.passage.chord_starts):
            return notes
        notes = [note for note in notes if note.start <= middle]
        last_start = max((note.start for note in notes), default=0)
        return [
            note._replace(end=end) if note.start == last_start >= start else note for note in notes
        ]

    def add_hits_and_ending(self, notes: list[Note], pattern: Pattern) -> list[Note]:
        """End `notes` with any hits of the band and any final chord, voiced as `pattern` is."""
        frame, performer = self.frame, self.performer
        grids: tuple[Grid, ...] = (_HELD_ROOT,) if pattern.is_bass else (_HELD_CHORD,)
        if performer.carries_bass:
            grids = (_HELD_ROOT, *grids)
        sustained = replace(
            pattern, grids=grids, gate=1, answers=False, ties=False, licks=(), imitates=False
        )
        sustained = sustained if pattern.doubles is not None else replace(sustained, lines=0)
        is_strict = self.passage.is_strict or (performer.carries_bass and not pattern.is_bass)
        chords = render_pitched(
            sustained, replace(self.passage, is_strict=is_strict), performer, frame.seed
        )
        if pattern.doubles is None and not pattern.is_bass:
            chords = remove_clashes(chords, self.passage)
        hits = frame.hits if pattern.doubles is None else []
        final_step = frame.bar_steps[-2] if frame.has_final_chord else frame.end_step
        notes = cut_notes(notes, hits[0].start if hits else final_step)
        for hit in hits:
            step = min(hit.start + MAX_ANTICIPATION_STEPS, hit.end - 1)
            pitches = [note.pitch for note in chords if note.start <= step < note.end]
            notes += [Note(hit.start, hit.end, pitch, HIT_ACCENT) for pitch in pitches]
        return notes + [note for note in chords if note.start == final_step]
