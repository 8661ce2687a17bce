"""Render a bass or chord pattern over a passage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, cycle, groupby

import numpy as np

from descant.models.arranger.guitar import fit_under_melody
from descant.models.arranger.lines import (
    add_block_chords,
    choose_line_center,
    double_melody,
    write_inner_line,
    write_walking_line,
)
from descant.models.arranger.melody.answers import write_answers, write_imitations
from descant.models.arranger.passage import (
    ACCENTS,
    MAX_ANTICIPATION_STEPS,
    Note,
    Passage,
    cut_span,
    is_rub,
    move_by_degrees,
    select_sounding,
)
from descant.models.arranger.patterns import RIFFS, find_pattern
from descant.models.arranger.voicing import (
    Performer,
    build_power_chord,
    choose_register,
    choose_top_pitch,
    raise_bass_floor,
    voice_chords,
)
from descant.models.representation.grid import Cell
from descant.models.representation.pattern import OPTIONAL, Pattern
from descant.models.representation.quantized_score import MAX_MEASURE_STEPS, STEPS_PER_BEAT
from descant.score.theory import CHORD_QUALITIES, Chord

CHORD_SYMBOLS = "Xxou?sS"
RIFF_SYMBOLS = "rR"
VOICING_SYMBOLS = "abcdef"
APPROACH_SYMBOLS = "<>"
OPTIONAL_PROBABILITY = 0.5
MIN_ANSWER_GAP_STEPS = 2 * STEPS_PER_BEAT
UPSTROKE_NOTE_COUNT = 3
CYCLE_STEPS = 4 * MAX_MEASURE_STEPS  # Optional notes repeat after this many steps.
RIFF_STEPS = 2 * MAX_MEASURE_STEPS
CHORALE_TOP_PITCH, CHORALE_SPACING, MIN_CHORALE_PITCH = 70, 6, 55
OSTINATO_TONICS = range(52, 77)
OSTINATO_REGISTER_COST = 0.5  # a semitone, in melody notes
_KEY_DEGREES = {"W": -3, "I": 0, "Z": 1, "E": 2, "V": 4, "O": 7}
#: The intervals that each degree can have, the chord's or the scale's first.
_DEGREE_INTERVALS = {
    "1": (0,), "g": (0,), "n": (0,), "2": (2, 1), "3": (4, 3, 5, 2), "4": (5, 6), "5": (7, 6, 8),
    "6": (9, 8), "7": (10, 11), "8": (12,), "9": (14, 13), "t": (16, 15, 17, 14), "v": (-5, -6, -4),
}  # fmt: skip


def render_pitched(
    pattern: Pattern, passage: Passage, performer: Performer, seed: int
) -> list[Note]:
    """Render `pattern` over `passage`. Parts with one `seed` agree on their riff notes."""
    if pattern.doubles is not None and passage.melody:
        line = double_melody(passage, pattern.doubles, performer, pattern.lines)
        return add_block_chords(line, passage, pattern.lines) if performer.kind != "line" else line
    if pattern.doubles is not None:
        pattern = find_pattern("guide tones", "counter")
    renderer = _PatternRenderer(pattern, passage, performer, seed)
    notes: list[Note] = []
    if pattern.lines and performer.kind in ("chords", "pad"):
        return _write_chorale(pattern, passage, performer, seed)
    for grid in pattern.grids[:1] if performer.kind == "line" else pattern.grids:
        cells = grid.list_cells(passage.measure_steps, passage.feel)
        notes += renderer.render_cells(renderer.select_cells(cells))
    notes = sorted({(note.start, note.pitch): note for note in notes}.values())
    if pattern.ties:
        notes = _tie_common_tones(notes)
    if performer.kind == "guitar" and performer.has_melody:
        return fit_under_melody(notes, passage.melody)
    if performer.has_melody and passage.melody:
        return notes
    licks = write_answers(pattern.licks, passage, performer, notes, renderer.rng)
    if pattern.imitates:
        licks = write_imitations(passage, performer, notes, renderer.rng)
    for lick in licks:
        if performer.kind in ("line", "guitar", "pad"):  # A keyboard has a hand for each.
            notes = cut_span(notes, lick[0].start, lick[-1].end)
        notes += lick
    if not notes and (pattern.licks or pattern.answers):  # The melody left no gap to answer in.
        return render_pitched(find_pattern("guide tones", "counter"), passage, performer, seed)
    return sorted(notes)


def _write_chorale(
    pattern: Pattern, passage: Passage, performer: Performer, seed: int
) -> list[Note]:
    """Write `pattern.lines` independent inner voices and, if the performer has it, the bass."""
    voices = []
    if performer.carries_bass:
        voices.append(
            render_pitched(find_pattern("chorale bass", "bass"), passage, performer, seed)
        )
    renderer = _PatternRenderer(pattern, passage, performer, seed)
    cells = renderer.select_cells(pattern.grids[0].list_cells(passage.measure_steps, passage.feel))
    top = round(np.mean([note.pitch for note in passage.melody] or [CHORALE_TOP_PITCH]))
    for rank in range(pattern.lines):
        center = max(top - CHORALE_SPACING * (rank + 1), MIN_CHORALE_PITCH)
        around = replace(passage, others=(*passage.others, *voices), chord_notes=())
        voices.append(write_inner_line(cells, around, performer, center, renderer.rng))
    return sorted(note for voice in voices for note in voice)


def _tie_common_tones(notes: list[Note]) -> list[Note]:
    """Join each note to one of the same pitch that ends where it starts, within two measures."""
    by_end: dict[tuple[int, int], Note] = {}
    for note in notes:
        if note.start % RIFF_STEPS and (earlier := by_end.pop((note.start, note.pitch), None)):
            note = earlier._replace(end=note.end)
        by_end[note.end, note.pitch] = note
    return sorted(by_end.values())


class _PatternRenderer:
    def __init__(self, pattern: Pattern, passage: Passage, performer: Performer, seed: int) -> None:
        if pattern.is_bass:
            performer = replace(performer, carries_bass=True)
        if (pattern.is_bass or pattern.voicing == "open") and not pattern.riff:
            performer = raise_bass_floor(performer, passage)
        self.pattern, self.passage, self.performer = pattern, passage, performer
        self.rng = np.random.default_rng(seed)
        is_color = pattern.answers or pattern.register == "high" or len(pattern.grids) > 1
        self._spells_chords = not is_color and (passage.is_strict or performer.layer == 0)
        self._measure_starts = set(accumulate(passage.measure_steps))
        self.noise = self.rng.random(CYCLE_STEPS)
        has_bass_grid = len(pattern.grids) > 1 and pattern.grids[0].beats[0][0] in "1w"
        is_keyboard = performer.kind == "chords" and not passage.is_strict
        hand = (
            replace(performer, carries_bass=False) if has_bass_grid and is_keyboard else performer
        )
        self.voicings = [] if pattern.is_bass else voice_chords(passage, pattern, hand)

    def select_cells(self, cells: list[Cell]) -> list[Cell]:
        """Drop the optional cells that lose their draw, and answers that the melody covers."""
        cells = [
            cell
            for cell in cells
            if cell.symbol != OPTIONAL
            or self.noise[cell.start % CYCLE_STEPS] < OPTIONAL_PROBABILITY
        ]
        if self.pattern.answers:
            cells = [cell for cell in cells if self._is_in_melody_gap(cell)]
        if (
            self.pattern.grids[0].beats[0].startswith("-") and cells and cells[0].start
        ):  # Nothing is held into it.
            cells.insert(0, Cell(0, cells[0].start, "1" if self.pattern.is_bass else "x"))
        cells = [part for cell in cells for part in self._split_at_chord_changes(cell)]
        return self._add_missing_chords(cells) if self._spells_chords else cells

    def _add_missing_chords(self, cells: list[Cell]) -> list[Cell]:
        """Strike each chord that falls between the pattern's onsets."""
        played = {self._get_chord_index(cell) for cell in cells}
        added = [
            Cell(
                start,
                min(start + STEPS_PER_BEAT, self.passage.get_chord_end(index)),
                "1" if self.pattern.is_bass else "x",
            )
            for index, start in enumerate(self.passage.chord_starts)
            if index not in played and start < self.passage.step_count
        ]
        return sorted(cells + added)

    def _is_in_melody_gap(self, cell: Cell) -> bool:
        onsets = [note.start for note in self.passage.melody]
        before = max((onset for onset in onsets if onset <= cell.start), default=-CYCLE_STEPS)
        after = min((onset for onset in onsets if onset > cell.start), default=np.inf)
        return before < cell.start and after - before >= MIN_ANSWER_GAP_STEPS

    def _split_at_chord_changes(self, cell: Cell) -> Iterator[Cell]:
        """Strike a held note again at each chord change that it does not anticipate."""
        start = cell.start
        reach = 0 if self.passage.is_strict else MAX_ANTICIPATION_STEPS
        reach = STEPS_PER_BEAT if cell.symbol == "n" else reach
        # The syncopated styles anticipate any chord.
        is_syncopated = self.pattern.voicing == "rootless" or self.passage.feel == "swing"
        for change in self.passage.chord_starts:
            is_pushed = is_syncopated or cell.symbol == "n" or self._can_push(change)
            if cell.start + reach * is_pushed < change < cell.end:
                yield Cell(start, change, cell.symbol)
                start = change
        yield cell._replace(start=start)

    def _can_push(self, step: int) -> bool:
        """Return whether the chord at `step` may come early: at a bar line, and with the bass."""
        bass = self.passage.bass
        is_held = any(note.start < step < note.end for note in bass)
        return step in self._measure_starts and (is_held or not bass)

    def _get_chord_index(self, cell: Cell) -> int:
        return self.passage.get_chord_index(cell.end if cell.symbol == "n" else cell.end - 1)

    def render_cells(self, cells: list[Cell]) -> list[Note]:
        symbols = {cell.symbol for cell in cells}
        is_line = self.performer.kind == "line" or "p" in symbols
        if symbols == {"w"}:
            notes = write_walking_line(cells, self.passage, self.performer, self.rng)
        elif is_line and symbols & set(CHORD_SYMBOLS):
            register = choose_register(self.passage, self.pattern, self.performer)
            center = choose_line_center(self.passage, register, self.performer)
            notes = write_inner_line(cells, self.passage, self.performer, center, self.rng)
        else:
            notes = [
                Note(
                    cell.start,
                    self._get_end(cell),
                    self.performer.fold(pitch),
                    self._get_accent(cell),
                )
                for cell, pitches in zip(cells, self._choose_pitches(cells), strict=True)
                for pitch in pitches
            ]
        gate = self.pattern.gate
        return [
            Note(
                note.start,
                note.start + max(round((note.end - note.start) * gate), 1),
                note.pitch,
                note.accent + self.pattern.accent,
            )
            for note in notes
        ]

    def _get_accent(self, cell: Cell) -> int:
        metrical_accent = 1 if cell.start % (2 * STEPS_PER_BEAT) == 0 else 0
        is_sixteenth = cell.start % STEPS_PER_BEAT not in (0, 6, 8)
        return ACCENTS.get(cell.symbol, -1 if is_sixteenth else metrical_accent)

    def _get_end(self, cell: Cell) -> int:
        if not self.pattern.ring or self.performer.kind == "line":
            return cell.end
        chord_end = self.passage.get_chord_end(self._get_chord_index(cell))
        return max(cell.end, min(chord_end, cell.start + 2 * STEPS_PER_BEAT))

    def _choose_pitches(self, cells: list[Cell]) -> list[Sequence[int]]:
        chosen: list[Sequence[int]] = []
        previous_index = -1
        is_bass_line = bool(cells) and cells[0].symbol == "1"
        riff_intervals = self._choose_riff_intervals(cells)
        for cell in cells:
            index, symbol = self._get_chord_index(cell), cell.symbol
            is_change = index != previous_index
            previous_index = index
            if symbol in CHORD_SYMBOLS + VOICING_SYMBOLS:
                voicing = self.voicings[index]
                pitches = self._select_from_voicing(symbol, voicing)
                if symbol in "sS":
                    pitches = self._suspend(cell, self.passage.chords[index], voicing)
                is_new_symbol = symbol != cells[len(chosen) - 1].symbol and not is_change
                if is_new_symbol and [list(pitches)] == chosen[-1:] and len(pitches) == 1:
                    # The voicing has too few notes to tell the two letters apart.
                    pitches = [max((p for p in voicing if p < pitches[0]), default=voicing[-1])]
                if is_change and self.performer.carries_bass and cells[0].symbol == "a" != symbol:
                    # The chord changes in mid-figure, and needs its bass and, if held, the rest.
                    is_held = cell.end - cell.start > STEPS_PER_BEAT
                    pitches = voicing if is_held else voicing[:1]
                chosen.append(pitches)
                continue
            if symbol in _KEY_DEGREES:
                chosen.append([self._choose_key_degree(symbol, self.passage.chords[index])])
                continue
            is_invertible = symbol == "i" and not self.passage.is_strict
            if is_change and is_bass_line and not is_invertible:
                symbol = "1"
            previous, chord = chosen[-1][0] if chosen else 0, self.passage.chords[index]
            pitch = self._choose_degree(symbol, chord, previous)
            if symbol in RIFF_SYMBOLS:
                pitch = self.performer.fold(pitch + riff_intervals[cell])
            chosen.append(build_power_chord(pitch) if symbol == "R" else [pitch])
        self._write_approaches(cells, chosen)
        max_count = self.performer.instrument.max_polyphony
        return [pitches[:max_count] for pitches in chosen]

    def _select_from_voicing(self, symbol: str, voicing: tuple[int, ...]) -> Sequence[int]:
        if symbol == "u":
            return voicing[1:][-UPSTROKE_NOTE_COUNT:] or voicing
        if symbol in CHORD_SYMBOLS:
            return voicing
        position, size = VOICING_SYMBOLS.index(symbol), len(voicing)
        if self.performer.kind == "guitar" and self.pattern.voicing != "triad":
            # The upper letters count down from the top string of shapes that have fewer than six.
            string_count = 5 if self.performer.has_melody else 6  # The melody has the top one.
            index = (
                max(position - string_count + size, min(position, 2)) if position > 1 else position
            )
            return [voicing[min(index, size - 1)]]
        if self.pattern.voicing == "open" or self.performer.has_melody:
            return [voicing[position if position < size else max(2 * size - 2 - position, 0)]]
        return [voicing[position % size] + 12 * (position // size)]

    def _suspend(self, cell: Cell, chord: Chord, voicing: tuple[int, ...]) -> Sequence[int]:
        """Raise the third of `voicing` to the fourth and, for "S", its fifth to the sixth."""
        scale = self.passage.get_chord_scale(chord)
        moves = {3: 5, 4: 5} | ({7: 9} if cell.symbol == "S" and not chord.is_minor else {})
        if (chord.root + 5) % 12 not in scale:
            moves = {3: 2, 4: 2}
        melody = select_sounding(self.passage.melody, cell.start, cell.end)
        has_third = any((note.pitch - chord.root) % 12 == 4 for note in melody)
        if self.passage.is_strict or has_third or chord.bass is not None:
            return voicing
        intervals = [(pitch - chord.root) % 12 for pitch in voicing]
        moved = (
            p + moves.get(step, step) - step for p, step in zip(voicing, intervals, strict=True)
        )
        return sorted(
            {new if new % 12 in scale else old for new, old in zip(moved, voicing, strict=True)}
        )

    @cached_property
    def _ostinato_tonic(self) -> int:
        """Choose the octave of an ostinato that has the fewest of the melody's notes in it."""
        passage, performer = self.passage, self.performer
        top = choose_top_pitch(passage, self.pattern.register, performer)
        tonics = [pitch for pitch in OSTINATO_TONICS if pitch % 12 == passage.tonic]
        return min(
            tonics,
            key=lambda tonic: (
                sum(tonic <= note.pitch <= tonic + 12 for note in passage.melody)
                + OSTINATO_REGISTER_COST * abs(tonic + 12 - top)
            ),
        )

    def _choose_key_degree(self, symbol: str, chord: Chord) -> int:
        """Choose a note of an ostinato, or the nearest chord tone in a bass or if it would rub."""
        passage = self.passage
        pitch = move_by_degrees(self._ostinato_tonic, _KEY_DEGREES[symbol], passage.scale)
        is_in_scale = pitch % 12 in passage.get_chord_scale(chord)
        is_adjacent = not {(pitch - 1) % 12, (pitch + 1) % 12}.isdisjoint(chord.pitch_classes)
        if passage.is_strict or self.pattern.is_bass or is_adjacent or not is_in_scale:
            near = sorted(range(pitch - 4, pitch + 5), key=lambda other: abs(other - pitch))
            pitch = next(other for other in near if other % 12 in chord.pitch_classes)
        return pitch

    def _choose_riff_intervals(self, cells: list[Cell]) -> dict[Cell, int]:
        """Give each run of riff cells the end of one of `RIFFS`, in semitones from the root.

        Away from the tonic, a note that is not in the chord's scale becomes the root, as does any
        that the melody has a semitone above.
        """
        passage, name = self.passage, self.pattern.riff or "blues"
        if (passage.tonic + 3) % 12 not in passage.scale:
            is_bluesy = passage.melody_scale == "blues" or (
                self.pattern.riff and not passage.melody
            )
            name = "blues" if is_bluesy else "major"
        intervals: dict[Cell, int] = {}
        for is_riff, group in groupby(cells, lambda cell: cell.symbol in RIFF_SYMBOLS):
            run = list(group)
            if not is_riff:
                continue
            riff = RIFFS[name][int(self.noise[run[0].start % RIFF_STEPS] * len(RIFFS[name]))]
            for cell, interval in zip(reversed(run), cycle(reversed(riff))):
                chord = passage.chords[self._get_chord_index(cell)]
                tones = {(chord.root + interval + step) % 12 for step in (0, 7)}
                is_allowed = (
                    chord.root == passage.tonic
                    or (name == "metal" and not passage.melody)
                    or tones <= passage.get_chord_scale(chord)
                )
                is_clear = all(
                    (note.pitch - chord.root - interval) % 12 != 1
                    for note in select_sounding(passage.melody, cell.start, cell.end)
                )
                intervals[cell] = interval * (is_allowed and is_clear and not passage.is_strict)
        return intervals

    def _choose_degree(self, symbol: str, chord: Chord, previous: int) -> int:
        root = self.performer.get_root(chord)
        scale = self.passage.get_chord_scale(chord)
        if chord.bass is not None and self.performer.carries_bass:
            bass = self.performer.get_root(Chord(chord.bass))
            is_inversion = chord.bass in chord.pitch_classes and chord.bass != self.passage.tonic
            if symbol in "5v" and is_inversion and not self.passage.is_strict:
                return bass + (chord.root - bass + 6) % 12 - 6  # The nearest root alternates.
            return bass + 12 if symbol == "8" else bass
        if symbol == "i":
            third = self._choose_degree("3", chord, previous)
            return min((root, third), key=lambda pitch: abs(pitch - previous) or 12)
        steps = _DEGREE_INTERVALS.get(symbol, (0,))
        tones = CHORD_QUALITIES[chord.quality]
        options = [step for step in steps if step % 12 in tones]
        is_major_key = (self.passage.tonic + 3) % 12 not in self.passage.scale
        if symbol == "6" and {4, 10} <= set(tones) and is_major_key:  # as in a blues
            options.append(9)
        options += [step for step in steps if (root + step) % 12 in scale]
        step = options[0] if options else steps[0]
        if self.passage.is_strict and step % 12 not in tones and self.passage.feel != "swing":
            return root + min((*tones, 12), key=lambda tone: abs(tone - step))
        is_rub = step % 12 not in tones and step % 12 in (8, 11)
        return root + ({8: 10, 11: 12}[step] if is_rub else step)

    def _write_approaches(self, cells: list[Cell], chosen: list[Sequence[int]]) -> None:
        """Replace each run of approach cells in `chosen` by steps that lead to the next note."""
        runs = groupby(range(len(cells)), lambda index: cells[index].symbol in APPROACH_SYMBOLS)
        for positions in [list(group) for is_approach, group in runs if is_approach]:
            del positions[: -1 if self.passage.is_strict else 0]  # More would blur a stated chord.
            first, last = cells[positions[0]], cells[positions[-1]]
            chord, next_chord = (self.passage.get_chord(step) for step in (first.start, last.end))
            before, during = (
                self.passage.chords[self._get_chord_index(cell)]
                for cell in (cells[positions[0] - 1], last)
            )
            is_same_bass = (before.root, before.bass) == (during.root, during.bass)
            is_pedal = chord.bass is not None and (
                self.passage.is_strict or next_chord.bass == chord.bass
            )
            if not (positions[0] and is_same_bass) or is_pedal:
                continue
            following = chosen[positions[-1] + 1 :]
            target = following[0][0] if following else self._choose_degree("1", next_chord, 0)
            is_chromatic = last.symbol == "<" and next_chord != chord and not self.passage.is_strict
            scale = frozenset(range(12)) if is_chromatic else self.passage.get_chord_scale(chord)
            lines = [
                [
                    move_by_degrees(target, sign * count, scale)
                    for count in range(len(positions), 0, -1)
                ]
                for sign in (-1, 1)
            ]
            previous = chosen[positions[0] - 1][0]
            line = min(
                lines,
                key=lambda line: (
                    any(self.performer.fold(pitch) != pitch for pitch in line),
                    is_rub(line[0] % 12, chord) and len(line) == 1 and not is_chromatic,
                    abs(line[0] - previous) or 12,
                ),
            )
            for position, pitch in zip(positions, line, strict=True):
                chosen[position] = [pitch]
