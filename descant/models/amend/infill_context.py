"""A piece represented as a plan, so that the composer can infill it with the rest as context."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from descant.errors import DescantError
from descant.models.composer.batching import BatchDecoder
from descant.models.composer.generation import NoteGenerator
from descant.models.generation_spec import GenerationSpec
from descant.models.performance.performer import (
    build_chord_spans,
    build_mix_events,
    perform_voice,
    remove_note_overlaps,
)
from descant.models.plan import Plan, Player
from descant.models.representation.quantize import StepGrid, quantize_piece, split_voices
from descant.models.representation.quantized_score import DENSITY, MEASURE, Voice, fill_chord_gaps
from descant.score.edits.parts import add_part, drop_lead_in_notes, replace_notes
from descant.score.edits.scope import (
    Scope,
    edit_chords,
    get_early_ticks,
    get_onset_bars,
    get_parse_graph,
)
from descant.score.graph import ChordSpan, Section
from descant.score.instruments import build_part_instrument
from descant.score.lines import LEFT_HAND, MELODY, RIGHT_HAND, compute_line_mask
from descant.score.piece import ROLES, IntArray, NoteArray, Part, Piece, build_notes, sort_notes

#: A section of more bars than the maximum is split into segments, of which none is too short.
_MAX_SEGMENT_BARS, _SEGMENT_BARS, _MIN_SEGMENT_BARS = 12, 8, 4
_TICKS_PER_STEP = 40  # of the intermediate time base in which voices are performed
_END_TOLERANCE_FACTOR = 3  # note ends are played less exactly than onsets
_FOUNDATION_ROLES = ("bass", "harmony", "pad")  # the first that is present carries the bass line


class InfillContext:
    """The scope's bars become separate sections, whose letters match none outside the scope.

    With `is_linked` they keep their letters, and so reuse the themes that have those letters.
    The composer sees every bar transposed to `key`, the key at the start of the scope.
    """

    def __init__(
        self, piece: Piece, scope: Scope, spec: GenerationSpec, is_linked: bool = False
    ) -> None:
        graph = get_parse_graph(piece)
        source_voices = split_voices(piece, graph.roles)
        if not source_voices:
            raise DescantError("The piece has only sound effects, which I cannot write for.")
        self.piece = piece
        self.scope = scope
        self.spec = spec
        self.key = graph.get_key_at_bar(scope.spans[0][0])
        self.meter = piece.bars.meters[scope.spans[0][1] - 1]
        self.sections = _split_sections(graph.sections, scope, is_linked)
        self.section_mask = np.isin([section.start_bar for section in self.sections], scope.bars)
        #: Whether a note that is composed as it was keeps its played timing and velocity.
        self.keeps_performance = True
        shifts = np.array([graph.get_key_at_bar(bar).shift for bar in range(len(piece.bars))])
        self._bar_shifts = (shifts - self.key.shift + 5) % 12 - 5
        self._grid = StepGrid(piece)
        view_graph = replace(
            graph,
            key=self.key,
            sections=self.sections,
            chords=tuple(self._transpose_chords(graph.chords, -1)),
            roles=tuple(role for _, _, role in source_voices),
        )
        view_parts = [self._transpose_part(part) for _, part, _ in source_voices]
        self.score = quantize_piece(replace(piece, parts=view_parts), view_graph, self._grid)
        self.score.chords = fill_chord_gaps(self.score.chords, self.key.is_minor)
        self.players = []
        for index, part in enumerate(piece.parts):
            instrument = build_part_instrument(part)
            roles = tuple(role for owner, _, role in source_voices if owner == index)
            player = Player(instrument, instrument.programs[0], roles or (graph.roles[index],))
            self.players.append(player)
        #: Each voice's index in `players`.
        self.owners: dict[Voice, int] = {}
        self._source_notes: dict[Voice, NoteArray] = {}
        for voice, (owner, part, _) in zip(self.score.voices, source_voices, strict=True):
            self.owners[voice] = owner
            self._source_notes[voice] = part.notes
        self._source_chords = self.score.chords.copy()

    @property
    def measures(self) -> IntArray:
        """The indices of the measures in the scope."""
        return np.flatnonzero(self.section_mask[self.score.section_indices])

    def get_voices(self, part_indices: Sequence[int]) -> list[Voice]:
        """Return the voices of `part_indices`, except those that are a line outside the scope."""
        voice_counts = Counter(self.owners.values())

        def is_selected(voice: Voice, owner: int) -> bool:
            if voice_counts[owner] == 1:
                return True
            if ROLES[voice.role] == "melody":
                return not self.scope.has_only_lower_line(owner)
            return self.scope.get_lines(owner) != [MELODY]

        return [
            voice
            for voice, owner in self.owners.items()
            if owner in part_indices and is_selected(voice, owner)
        ]

    def clear_voices(self, voices: Sequence[Voice]) -> None:
        """Remove the scope's notes from `voices`. Their textures stay, to be composed anew."""
        for voice in voices:
            section_indices = self.score.section_indices[voice.notes[:, MEASURE]]
            voice.notes = voice.notes[~self.section_mask[section_indices]]

    def add_voice(self, player: Player, voice: Voice) -> None:
        self.players.append(player)
        self.owners[voice] = len(self.players) - 1
        self.score.voices = sorted([*self.score.voices, voice], key=lambda other: other.role)

    def compose_notes(self, composer: BatchDecoder, rng: Generator) -> Piece:
        """Compose the voices that were cleared or added, and return the piece with them."""
        empty_sections = self._find_empty_sections()
        plan = self._build_plan()
        NoteGenerator(composer, plan, rng).generate_notes()
        composed_notes: dict[int, NoteArray] = {}
        for voice, section_indices in empty_sections.items():
            notes = self._perform_voice(plan, voice, section_indices)
            earlier_notes = composed_notes.get(self.owners[voice], notes[:0])
            composed_notes[self.owners[voice]] = sort_notes(np.append(earlier_notes, notes))
        part_count = len(self.piece.parts)
        replacements = {
            index: self._merge_notes(index, notes, list(empty_sections))
            for index, notes in composed_notes.items()
            if index < part_count
        }
        result = self.piece
        if (self.score.chords != self._source_chords).any():
            result = edit_chords(result, self.scope, lambda _: self._build_chord_spans(plan))
        result = replace_notes(result, self.scope, replacements)
        for index, notes in sorted(composed_notes.items()):
            if index >= part_count and len(notes):
                player = self.players[index]
                controllers = build_mix_events(self.players, index, 0, 0)
                name, role = player.instrument.name, player.roles[0]
                result = add_part(result, name, player.program, role, notes, controllers)
        return result

    def _find_empty_sections(self) -> dict[Voice, list[int]]:
        """Find, for each voice, the scope's sections in which it has a texture but no notes."""
        bounds = self.score.section_bounds
        empty_sections: dict[Voice, list[int]] = {}
        for voice in self.score.voices:
            for index in np.flatnonzero(self.section_mask & (voice.texture[:, DENSITY] > 0)):
                if not len(voice.select_measures(*bounds[index : index + 2])):
                    empty_sections.setdefault(voice, []).append(int(index))
        return empty_sections

    def _build_plan(self) -> Plan:
        roles = [ROLES[voice.role] for voice in self.score.voices]
        foundation = next((roles.index(role) for role in _FOUNDATION_ROLES if role in roles), None)
        return Plan(
            self.spec,
            self.score,
            self.key,
            self.meter,
            self.sections,
            tuple(self.players),
            tuple(self.owners[voice] for voice in self.score.voices),
            foundation,
            np.full(self.score.chords.shape, -1),
        )

    def _merge_notes(
        self, part_index: int, new_notes: NoteArray, composed_voices: list[Voice]
    ) -> NoteArray:
        """Return `new_notes` at the part's velocity, with the notes of its other voice."""
        piece, scope = self.piece, self.scope
        old_notes = scope.select_notes(piece, part_index)
        reference_notes = old_notes if len(old_notes) else piece.parts[part_index].notes
        if len(new_notes) and len(reference_notes):
            gain = np.median(reference_notes["velocity"]) / np.median(new_notes["velocity"])
            new_notes["velocity"] = np.rint(new_notes["velocity"] * gain).clip(1, 127)
        new_notes = remove_note_overlaps(new_notes)
        tolerance_ticks = get_early_ticks(piece)
        if self.keeps_performance:
            for index, note in enumerate(new_notes):
                matches = old_notes[
                    (old_notes["pitch"] == note["pitch"])
                    & (abs(old_notes["start"] - note["start"]) <= tolerance_ticks)
                    & (
                        abs(old_notes["end"] - note["end"])
                        <= _END_TOLERANCE_FACTOR * tolerance_ticks
                    )
                ]
                if len(matches):
                    new_notes[index] = matches[0]
        other_voices = [
            self._source_notes[voice]
            for voice, owner in self.owners.items()
            if owner == part_index and voice not in composed_voices
        ]
        other_notes = np.concatenate([old_notes[:0], *other_voices])
        if (lines := scope.get_lines(part_index)) in ([LEFT_HAND], [RIGHT_HAND]):
            # A voice may span both hands, and the other hand keeps its notes.
            all_notes = sort_notes(np.append(new_notes, other_notes))
            is_in_hand = compute_line_mask(all_notes, lines[0], piece.ticks_per_quarter)
            new_notes = np.intersect1d(new_notes, all_notes[is_in_hand])
        return np.union1d(new_notes, np.intersect1d(other_notes, old_notes))

    def _transpose_part(self, part: Part) -> Part:
        if part.is_drum:
            return part
        notes = part.notes.copy()
        notes["pitch"] -= self._bar_shifts[get_onset_bars(self.piece, notes["start"])]
        return replace(part, notes=notes)

    def _transpose_chords(self, spans: Sequence[ChordSpan], sign: int) -> list[ChordSpan]:
        """Transpose `spans` from `key` to each bar's key or, with a `sign` of -1, back."""
        bars = self.piece.bars
        change_ticks = bars.line_ticks[np.flatnonzero(np.diff(self._bar_shifts)) + 1].tolist()
        result = []
        for span in spans:
            cuts = [tick for tick in change_ticks if span.start_tick < tick < span.end_tick]
            for start_tick, end_tick in pairwise([span.start_tick, *cuts, span.end_tick]):
                semitones = sign * int(self._bar_shifts[bars.get_index_at(start_tick)])
                result.append(ChordSpan(start_tick, end_tick, span.chord.transpose(semitones)))
        return result

    def _convert_to_piece_ticks(self, times: IntArray) -> IntArray:
        ticks = np.interp(times / _TICKS_PER_STEP, self._grid.bar_times, self._grid.lines)
        return np.asarray(np.rint(ticks), np.int64)

    def _perform_voice(self, plan: Plan, voice: Voice, section_indices: list[int]) -> NoteArray:
        line_times = self.score.measure_times * _TICKS_PER_STEP
        notes = perform_voice(plan, voice, line_times, _TICKS_PER_STEP)
        measures = np.searchsorted(line_times, notes["start"], "right") - 1
        notes = notes[np.isin(self.score.section_indices[measures], section_indices)]
        starts = self._convert_to_piece_ticks(notes["start"])
        range_ends = self.scope.get_range_ends(self.piece, starts)
        ends = np.minimum(self._convert_to_piece_ticks(notes["end"]), range_ends).clip(starts + 1)
        pitches = notes["pitch"].copy()
        if ROLES[voice.role] != "drums" and self._bar_shifts.any():
            pitches += self._bar_shifts[get_onset_bars(self.piece, starts)]
            self.players[self.owners[voice]].instrument.fold_into_range(pitches)
        performed = build_notes(starts, ends, pitches.clip(0, 127), notes["velocity"])
        if self.scope.has_every_bar(self.piece):  # a file may open with silent bars of set-up
            first_bar = get_onset_bars(self.piece, self.piece.first_onset_tick)
            performed = performed[performed["start"] >= self.piece.bars.line_ticks[first_bar]]
        return drop_lead_in_notes(self.piece, performed)

    def _build_chord_spans(self, plan: Plan) -> list[ChordSpan]:
        line_times = self.score.measure_times * _TICKS_PER_STEP
        spans = []
        for span in build_chord_spans(plan, line_times, _TICKS_PER_STEP):
            edges = self._convert_to_piece_ticks(np.array([span.start_tick, span.end_tick]))
            ranges = self.scope.get_tick_ranges(self.piece).clip(*edges).tolist()
            spans += [ChordSpan(start, end, span.chord) for start, end in ranges if start < end]
        return self._transpose_chords(spans, 1)


def _split_sections(
    sections: Sequence[Section], scope: Scope, is_linked: bool
) -> tuple[Section, ...]:
    """Split `sections` at the scope's edges, and into segments that the composer can hold."""
    edges = sorted({edge for span in scope.spans for edge in span})
    scope_bars = set(scope.bars)
    segments = []
    for section in sections:
        cuts = [edge for edge in edges if section.start_bar < edge < section.end_bar]
        for start, end in pairwise([section.start_bar, *cuts, section.end_bar]):
            starts = [start]
            if end - start > _MAX_SEGMENT_BARS:
                starts = list(range(start, end - _MIN_SEGMENT_BARS + 1, _SEGMENT_BARS))
            for start_bar, end_bar in pairwise([*starts, end]):
                suffix = "*" if start_bar in scope_bars and not is_linked else ""
                letter = f"{section.letter}{suffix}{start_bar - section.start_bar}"
                segments.append(Section(section.kind, letter, start_bar, end_bar))
    return tuple(segments)
