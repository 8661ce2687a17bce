"""A whole piece as an ABC 2.1 file at concert pitch, with a voice for each voice of each staff."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import batched

from descant.score.notation.abc import format_key
from descant.score.notation.grid import EIGHTH
from descant.score.notation.layout import ScoreLayout, Staff, WrittenPart
from descant.score.notation.players import build_players
from descant.score.notation.rhythm import WrittenNote, split_into_values
from descant.score.notation.spelling import SpelledPitch, get_signature_alter, spell_pitch
from descant.score.notation.tempo_marks import TempoMark
from descant.score.notation.voices import Voice
from descant.score.piece import Piece
from descant.score.theory import Key, Meter

_BARS_PER_LINE = 4
_ACCIDENTAL_SIGNS = {2: "^^", 1: "^", 0: "=", -1: "_", -2: "__"}
_DRUM_KEY = Key(0, False)
_MIDDLE_C = 60


def format_abc(
    piece: Piece, title: str = "", part_indices: Sequence[int] = (), bar_range: range | None = None
) -> str:
    """Format `piece`, or the parts at `part_indices` and the bars in `bar_range`, as one tune."""
    layout = ScoreLayout(piece, bar_range)
    players = build_players(piece, layout.graph, layout.syllables, part_indices, True)
    layout.check_size(players)
    writers: list[_VoiceWriter] = []
    groups = []
    for player in players:
        written_part = layout.build_part(player)
        staff_groups = []
        for staff in written_part.staves:
            first = len(writers)
            for voice in [voice for voice in staff.voices if voice] or [{}]:
                writers.append(_VoiceWriter(layout, written_part, staff, voice, len(writers) + 1))
            numbers = " ".join(str(writer.number) for writer in writers[first:])
            staff_groups.append(f"({numbers})" if " " in numbers else numbers)
        groups.append(f"{{{' | '.join(staff_groups)}}}" if staff_groups[1:] else staff_groups[0])
    first_bar = layout.bar_range.start
    meter = layout.grid.bars[first_bar].meter
    lines = [
        "X:1",
        f"T:{_sanitize_text(title) or 'Untitled'}",
        f"M:{meter}",
        "L:1/8",
        f"Q:{_format_tempo(layout.tempo_marks[first_bar], meter)}",
        *([f"%%score {' '.join(groups)}"] if writers[1:] else []),
        f"K:{format_key(layout.bar_keys[first_bar].signature)}",
    ]
    for writer in writers:
        lines += writer.format_lines()
    return "\n".join(lines) + "\n"


class _VoiceWriter:
    """Voice 1 carries the chord symbols, tempo changes and rehearsal marks."""

    def __init__(
        self,
        layout: ScoreLayout,
        written_part: WrittenPart,
        staff: Staff,
        chords_by_bar: dict[int, Voice],
        number: int,
    ) -> None:
        self.layout = layout
        self.written_part = written_part
        self.staff = staff
        self.chords_by_bar = chords_by_bar
        self.number = number
        self.is_drum = written_part.player.part.is_drum
        self.is_first_in_part = staff is written_part.staves[0] and (
            not chords_by_bar or chords_by_bar is next(filter(None, staff.voices))
        )

    def format_lines(self) -> Iterator[str]:
        player = self.written_part.player
        name = f' name="{_sanitize_text(player.name)}"' if self.is_first_in_part else ""
        if self.is_drum:
            yield from (f"V:{self.number}{name} clef=perc", "K:C", "%%MIDI channel 10")
        else:
            is_low = self.staff.clefs[self.layout.bar_range.start].middle_pitch < _MIDDLE_C
            yield f"V:{self.number}{name} clef={'bass' if is_low else 'treble'}"
            yield f"%%MIDI program {player.part.program}"
        first_bar = self.layout.bar_range.start
        if self.number > 1:  # some readers carry the last voice's final signatures into the next
            yield f"M:{self.layout.grid.bars[first_bar].meter}"
            if not self.is_drum:
                yield f"K:{format_key(self.written_part.signatures[first_bar])}"
        else:
            yield "%%MIDI gchordoff"  # the chord symbols describe the notes, and add none
        for bar_indices in batched(self.layout.bar_range, _BARS_PER_LINE, strict=False):
            bars = [self.layout.grid.bars[index] for index in bar_indices]
            values = [
                split_into_values(self.chords_by_bar.get(index, []), bar)
                if index in self.chords_by_bar or self.number == 1
                else [WrittenNote(bar.start, bar.end - bar.start, None, False)]
                for index, bar in zip(bar_indices, bars, strict=True)
            ]
            yield " ".join(map(self._format_bar, bar_indices, values, strict=True))
            if lyrics := _format_lyrics([value for bar_values in values for value in bar_values]):
                yield f"w: {lyrics}"

    def _format_bar(self, bar_index: int, values: list[WrittenNote]) -> str:
        key = _DRUM_KEY if self.is_drum else self.written_part.signatures[bar_index]
        alters: dict[str, set[int]] = {}
        text = self._format_fields(bar_index)
        for index, value in enumerate(values):
            if value.tuplet == "start":
                count = next(
                    number
                    for number, other in enumerate(values[index:], 1)
                    if other.tuplet == "stop"
                )
                text += "(3" if count == 3 else f"(3:2:{count}"
            text += self._format_symbols(value) + self._format_value(value, key, alters)
            if not value.beams or value.beams[0] == "end":
                text += " "
        return text + ("|]" if bar_index == self.layout.bar_range[-1] else "|")

    def _format_fields(self, bar_index: int) -> str:
        layout, signatures = self.layout, self.written_part.signatures
        meter = layout.grid.bars[bar_index].meter
        text = ""
        if bar_index > layout.bar_range.start:
            if meter != layout.grid.bars[bar_index - 1].meter:
                text += f"[M:{meter}] "
            if (
                signatures[bar_index].sharps != signatures[bar_index - 1].sharps
                and not self.is_drum
            ):
                text += f"[K:{format_key(signatures[bar_index])}] "
            if self.number == 1 and (mark := layout.tempo_marks.get(bar_index)):
                has_tempo = mark.quarters_per_minute is not None
                text += f"[Q:{_format_tempo(mark, meter)}] " if has_tempo else f'"^{mark.words}"'
        if self.number == 1 and (label := layout.rehearsal_marks.get(bar_index)):
            text += f'"^{_sanitize_text(label)}"'
        return text

    def _format_symbols(self, value: WrittenNote) -> str:
        """Format the chord symbols and the dynamic that start during `value`."""
        text = ""
        for time in range(value.start, value.end):
            if self.number == 1 and (chord := self.layout.chords.get(time)):
                key = self.layout.get_written_key(time, self.written_part.player.config)
                text += f'"{chord.format_symbol(key)}"'
            if self.is_first_in_part and (dynamic := self.written_part.dynamics.get(time)):
                text += f"!{dynamic}!"
        return text

    def _format_value(self, value: WrittenNote, key: Key, alters: dict[str, set[int]]) -> str:
        length = Fraction(value.written_length, EIGHTH)
        suffix = str(length).removeprefix("1") if length.numerator == 1 else str(length)
        if value.chord is None:
            is_hidden = self.chords_by_bar is self.staff.voices[1] and self.staff.voices[0]
            return ("x" if is_hidden else "z") + suffix
        spellings = value.chord.spellings or [
            spell_pitch(pitch, _DRUM_KEY, None) for pitch in value.chord.pitches
        ]
        heads = "".join(_format_head(spelling, key, alters) for spelling in spellings)
        is_tied = (
            value.is_tied_to_next
            and value.end < self.layout.grid.line_times[self.layout.bar_range.stop]
        )
        return (f"[{heads}]" if spellings[1:] else heads) + suffix + ("-" if is_tied else "")


def _format_head(spelling: SpelledPitch, key: Key, alters: dict[str, set[int]]) -> str:
    """Readers disagree on whether an accidental reaches other octaves, so it is restated."""
    step, alter, octave = spelling
    seen_alters = alters.setdefault(step, {get_signature_alter(step, key)})
    seen_alters.add(alter)
    letter = step.lower() + "'" * (octave - 5) if octave > 4 else step + "," * (4 - octave)
    return letter if len(seen_alters) == 1 else _ACCIDENTAL_SIGNS[alter] + letter


def _format_tempo(mark: TempoMark, meter: Meter) -> str:
    assert mark.quarters_per_minute is not None
    tempo = mark.quarters_per_minute / float(meter.quarters_per_beat)
    words = f'"{mark.words}" ' if mark.words else ""
    return f"{words}{meter.quarters_per_beat / 4}={tempo:.0f}"


def _format_lyrics(values: list[WrittenNote]) -> str:
    """Format a w: line for `values`, or nothing if none has a syllable. "*" skips a note."""
    words = []
    for value in values:
        if value.chord is None:
            continue
        syllable = None if value.is_tied_from_previous else value.chord.syllable
        if syllable is None:
            words.append("* ")
        else:
            text = re.sub(r"[-_*|~ ]+", "~", _sanitize_text(syllable.text))
            words.append(text + (" " if syllable.ends_word else "-"))
    return "".join(words).rstrip("* ")


def _sanitize_text(text: str) -> str:
    """Keep `text` on one line, without the characters that end a string or start a comment."""
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    return printable.replace("\\", "/").replace('"', "'").replace("%", r"\%")
