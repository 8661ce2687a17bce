"""A piece laid out as a score, independent of the format that it is written in."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from descant.errors import DescantError
from descant.limits import MAX_SCORE_BARS
from descant.progress import check_cancellation
from descant.score import events as midi_events
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.graph import format_letter
from descant.score.notation.clefs import PERCUSSION, Clef, StaffConfig, select_clefs
from descant.score.notation.dynamics import compute_dynamics
from descant.score.notation.grid import EIGHTH, QUARTER, NotationGrid
from descant.score.notation.lyrics import TimedSyllable, read_syllables
from descant.score.notation.pedaling import compute_pedal_spans
from descant.score.notation.players import ScorePlayer
from descant.score.notation.signatures import compute_bar_keys
from descant.score.notation.spelling import spell_pitch
from descant.score.notation.tempo_marks import TempoMark, compute_tempo_marks
from descant.score.notation.voices import (
    Voice,
    WrittenChord,
    separate_drum_voices,
    separate_voices,
)
from descant.score.piece import IntArray, NoteArray, Piece
from descant.score.theory import Chord, Key

#: A voice's resolution is sought this many chords ahead, past repeats of the same pitch.
_MAX_LOOKAHEAD_CHORDS = 4
#: Chords are estimated even for a bare melody; they guide spelling only above this polyphony.
_MIN_HARMONY_POLYPHONY = 1.3


class Staff(NamedTuple):
    clefs: dict[int, Clef]  # by the index of the bar where each starts
    voices: list[dict[int, Voice]]  # each voice's chords, by the index of each bar they sound in

    def get_clef(self, bar_index: int) -> Clef:
        return self.clefs[max(index for index in self.clefs if index <= bar_index)]


@dataclass(frozen=True)
class WrittenPart:
    """`signatures` has the written key signature of every bar, and `dynamics` is keyed by time."""

    player: ScorePlayer
    staves: list[Staff]
    signatures: list[Key]
    dynamics: dict[int, str]
    pedal_spans: list[tuple[int, int]]


class ScoreLayout:
    """What all parts share: the bars in `bar_range`, their keys, and the marks above them."""

    def __init__(self, piece: Piece, bar_range: range | None = None) -> None:
        self.piece, self.graph = ensure_parse_graph(piece)
        self.bar_range = bar_range or range(len(piece.bars))
        if not self.bar_range.start and len(self.bar_range) > 1 and _has_silent_pickup(piece):
            self.bar_range = self.bar_range[1:]
        self.grid = NotationGrid(piece)
        self.bar_keys = compute_bar_keys(piece, self.graph)
        self.syllables = read_syllables(piece)
        self.chords = self._quantize_chords()
        self.tempo_marks = self._select_tempo_marks()
        self.rehearsal_marks = self._name_sections()
        self._chord_times = list(self.chords)
        pitched_notes = [part.notes for part in piece.parts if not part.is_drum and len(part.notes)]
        total_ticks = sum(int((notes["end"] - notes["start"]).sum()) for notes in pitched_notes)
        self._has_harmony = len(pitched_notes) > 1 or (
            total_ticks > _MIN_HARMONY_POLYPHONY * piece.end_tick
        )

    def _quantize_chords(self) -> dict[int, Chord]:
        """Return the chords by written time. The first bar and each section restate theirs."""
        edge_ticks = [(span.start_tick, span.end_tick) for span in self.graph.chords]
        edges = self.grid.convert_ticks(np.array(edge_ticks)).reshape(-1, 2).tolist()
        first, last = (
            self.grid.line_times[index] for index in (self.bar_range.start, self.bar_range.stop)
        )
        start_times = [self.grid.line_times[section.start_bar] for section in self.graph.sections]
        chords = {}
        for span, (start, end) in zip(self.graph.chords, edges, strict=True):
            if end > first and start < last:
                bar_start = self.grid.line_times[self.grid.get_bar_index(round(start))]
                time = bar_start + EIGHTH * round((start - bar_start) / EIGHTH)
                chords[max(time, first)] = span.chord
                section_times = (
                    onset for onset in start_times if max(time, first) < onset <= end - QUARTER
                )
                chords |= dict.fromkeys(section_times, span.chord)
        return {time: chord for time, chord in chords.items() if time < last}

    def _select_tempo_marks(self) -> dict[int, TempoMark]:
        """Return the tempo marks by bar index. The first bar restates the tempo in force."""
        marks = compute_tempo_marks(self.piece, [item.start_bar for item in self.graph.sections])
        first = self.bar_range.start
        *_, current = (
            mark for index, mark in marks.items() if index <= first and mark.quarters_per_minute
        )
        words = marks[first].words if first in marks else ""
        if self.grid.is_swung:
            words = f"Swing, {words}" if words else "Swing"
        return marks | {first: current._replace(words=words)}

    def _name_sections(self) -> dict[int, str]:
        """Return rehearsal marks by bar index: names for a band or from markers, else letters."""
        sections = self.graph.sections
        if len(sections) < 2:
            return {}
        markers = [
            event.text.casefold() for event in self.piece.get_meta_events(midi_events.MARKER)
        ]
        is_marked = any(
            marker.startswith(section.name.casefold())
            for marker in set(markers)
            for section in sections
        )
        if is_marked or any(part.is_drum for part in self.piece.parts):
            return {item.start_bar: item.name[:1].upper() + item.name[1:] for item in sections}
        return {item.start_bar: format_letter(index) for index, item in enumerate(sections[1:])}

    def check_size(self, players: Sequence[ScorePlayer]) -> None:
        """Refuse a score that is mostly empty bars and ties, whose size the file does not bound."""
        first, last = self.piece.bars.line_ticks[[self.bar_range.start, self.bar_range.stop]]
        bar_ticks = min((last - first) / len(self.bar_range), 4 * self.piece.ticks_per_quarter)
        staff_notes = [notes for player in players for notes in player.staff_notes]
        bar_count = len(staff_notes) * len(self.bar_range)
        for notes in staff_notes:
            lengths = notes["end"].clip(first, last) - notes["start"].clip(first, last)
            bar_count += int((lengths // bar_ticks - 1).clip(0).sum())
        if bar_count > MAX_SCORE_BARS:
            raise DescantError(
                f"The score has {bar_count:,} bars over all its staves and tied notes; the limit "
                f"is {MAX_SCORE_BARS:,}. Export fewer parts or bars."
            )

    def build_part(self, player: ScorePlayer) -> WrittenPart:
        """Quantize, spell and annotate the notes of `player`."""
        check_cancellation()
        staff_notes = [self._select_notes(notes) for notes in player.staff_notes]
        notes = np.concatenate(staff_notes)
        pitches = notes["pitch"] - player.config.semitones
        starts, ends = self.grid.quantize_notes(notes["start"], notes["end"], pitches)
        bar_indices = np.searchsorted(self.grid.line_times, starts, "right") - 1
        staff_indices = np.repeat(np.arange(len(staff_notes)), list(map(len, staff_notes)))
        rows = np.stack([starts, pitches, ends], axis=1)
        staves = [
            self._build_staff(player, index, rows[staff_indices == index])
            for index in range(len(staff_notes))
        ]
        is_shown = (bar_indices >= self.bar_range.start) & (bar_indices < self.bar_range.stop)
        dynamics = compute_dynamics(
            starts[is_shown], notes["velocity"][is_shown], bar_indices[is_shown]
        )
        signatures = {keys.signature for keys in self.bar_keys}
        written_keys = {key: player.config.convert_key(key) for key in signatures}
        written_signatures = [written_keys[keys.signature] for keys in self.bar_keys]
        pedal_spans = compute_pedal_spans(
            self.piece, player.part, self.grid, starts, self.bar_range
        )
        return WrittenPart(player, staves, written_signatures, dynamics, pedal_spans)

    def get_written_key(self, time: int, config: StaffConfig) -> Key:
        """Return the local key at `time` as it is read under the signature for `config`."""
        signature, local = self.bar_keys[self.grid.get_bar_index(time)]
        if not config.semitones:
            return local
        return replace(
            local, sharps=local.sharps + config.convert_key(signature).sharps - signature.sharps
        )

    def _select_notes(self, notes: NoteArray) -> NoteArray:
        """Select the notes of `bar_range`, and of a bar on each side for those played off time."""
        line_ticks = self.piece.bars.line_ticks
        edges = np.clip([self.bar_range.start - 1, self.bar_range.stop + 1], 0, len(line_ticks) - 1)
        first, last = line_ticks[edges]
        return np.asarray(notes[(notes["end"] >= first) & (notes["start"] < last)])

    def _build_staff(self, player: ScorePlayer, staff_index: int, rows: IntArray) -> Staff:
        first_bar = self.bar_range.start
        if player.part.is_drum:
            voices = separate_drum_voices(rows, self.grid)
            return Staff({first_bar: PERCUSSION}, list(map(self._group_by_bar, voices)))
        voices = separate_voices(rows)
        for voice in voices:
            self._spell_voice(voice, player.config)
        if staff_index == 0 and player.has_lyrics:
            self._attach_syllables(voices, player)
        bar_indices = np.searchsorted(self.grid.line_times, rows[:, 0], "right") - 1
        clefs = select_clefs(rows[:, 1], bar_indices, player.get_clefs(staff_index), first_bar)
        return Staff(clefs, list(map(self._group_by_bar, voices)))

    def _spell_voice(self, voice: Voice, config: StaffConfig) -> None:
        for index, written_chord in enumerate(voice):
            key = self.get_written_key(written_chord.start, config)
            for pitch in written_chord.pitches:
                chord, resolution = None, 0
                if not key.contains(pitch):
                    resolution = _find_resolution(voice, index, pitch)
                    is_neighbor_note = (
                        resolution
                        and written_chord.end - written_chord.start <= QUARTER
                        and pitch + resolution in voice[max(index - 1, 0)].pitches
                    )
                    # A note that anticipates a chord is spelled for that chord.
                    time = min(written_chord.start + EIGHTH, written_chord.end - 1)
                    chord = None if is_neighbor_note else self._find_chord(time, config)
                written_chord.spellings.append(spell_pitch(pitch, key, chord, resolution))

    def _find_chord(self, time: int, config: StaffConfig) -> Chord | None:
        started_count = bisect_right(self._chord_times, time)
        if not (self._has_harmony and started_count):
            return None
        return self.chords[self._chord_times[started_count - 1]].transpose(-config.semitones)

    def _attach_syllables(self, voices: Sequence[Voice], player: ScorePlayer) -> None:
        """Put each syllable on the highest chord that starts nearest to it, within an eighth."""
        chords = sorted(
            (chord for voice in voices for chord in voice), key=lambda chord: chord.pitches[-1]
        )
        chords_by_start = {chord.start: chord for chord in chords}
        starts = sorted(chords_by_start)
        syllables = player.select_syllables(self.syllables)
        times = self.grid.convert_ticks(np.array([syllable.tick for syllable in syllables]))
        for syllable, time in zip(syllables, times.tolist(), strict=True):
            index = bisect_left(starts, time)
            nearby = (start for start in starts[max(index - 1, 0) : index + 1])
            start = min(nearby, key=lambda start: abs(start - time), default=None)
            if start is not None and abs(start - time) <= EIGHTH:
                chord = chords_by_start[start]
                chord.syllable = _join_syllables(chord.syllable, syllable)

    def _group_by_bar(self, voice: Voice) -> dict[int, Voice]:
        chords_by_bar: dict[int, Voice] = defaultdict(list)
        for chord in voice:
            first = max(self.grid.get_bar_index(chord.start), self.bar_range.start)
            last = min(self.grid.get_bar_index(chord.end - 1), self.bar_range[-1])
            for index in range(first, last + 1):
                chords_by_bar[index].append(chord)
        return dict(chords_by_bar)


def _has_silent_pickup(piece: Piece) -> bool:
    """Return whether the pickup bar holds only the silence before a recording starts."""
    first_tick = min(int(part.notes["start"][0]) for part in piece.parts if len(part.notes))
    tolerance_ticks = piece.ticks_per_quarter / 16
    return piece.bars.has_pickup and first_tick > int(piece.bars.line_ticks[1]) - tolerance_ticks


def _find_resolution(voice: list[WrittenChord], index: int, pitch: int) -> int:
    """Return 1 or -1 if `pitch`, in the chord at `index`, next moves by a semitone, or else 0."""
    for chord in voice[index + 1 : index + 1 + _MAX_LOOKAHEAD_CHORDS]:
        if pitch not in chord.pitches:
            return next((step for step in (1, -1) if pitch + step in chord.pitches), 0)
    return 0


def _join_syllables(first: TimedSyllable | None, second: TimedSyllable) -> TimedSyllable:
    if first is None:
        return second
    separator = " " if first.ends_word else ""
    return first._replace(text=first.text + separator + second.text, ends_word=second.ends_word)
