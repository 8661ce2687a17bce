"""Scores and lead sheets as MusicXML 4.0 (https://www.w3.org/2021/06/musicxml40/)."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean

import numpy as np

from descant.progress import check_cancellation
from descant.score.instruments import get_program_name
from descant.score.notation.clefs import Clef
from descant.score.notation.directions import (
    format_dynamic,
    format_harmony,
    format_pedal_mark,
    format_rehearsal_mark,
    format_tempo_mark,
)
from descant.score.notation.elements import (
    Accidentals,
    escape_text,
    format_bar_rest,
    format_notes,
    format_optional,
    format_rest,
)
from descant.score.notation.grid import DIVISIONS_PER_QUARTER, WrittenBar
from descant.score.notation.layout import ScoreLayout
from descant.score.notation.players import ScorePlayer, build_lead_player, build_players
from descant.score.notation.rhythm import WrittenNote, split_into_values
from descant.score.notation.spelling import get_drum_notation, get_signature_alter, spell_pitch
from descant.score.notation.voices import Voice
from descant.score.piece import DRUM_CHANNEL, Piece
from descant.score.theory import Key

_HEADER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE score-partwise PUBLIC '
    '"-//Recordare//DTD MusicXML 4.0 Partwise//EN" "http://www.musicxml.org/dtds/partwise.dtd">\n'
    '<score-partwise version="4.0">'
)
_ACCIDENTAL_NAMES = {-2: "flat-flat", -1: "flat", 0: "natural", 1: "sharp", 2: "double-sharp"}
#: Notation programs number the voices of staff n from 4n - 3.
_VOICES_PER_STAFF = 4
_ABBREVIATIONS = {
    "violin": "Vln.", "violoncello": "Vc.", "trumpet": "Tpt.", "trombone": "Tbn.", "guitar": "Gtr.",
    "clarinet": "Cl.", "bassoon": "Bsn.", "electric": "El.", "acoustic": "Ac.", "french": "Fr.",
    "distorted": "Dist.", "clavinet": "Clav.", "whistle": "Whis.", "backing": "Bk.",
}  # fmt: skip
_LOW_REST_SEMITONES = 7  # below the middle line
_MAX_UNABBREVIATED_LENGTH, _ABBREVIATED_LENGTH = 5, 3

#: A time, and a function from the offset after the current position to the element.
type TimedElement = tuple[int, Callable[[int], str]]


def format_musicxml(
    piece: Piece, title: str = "", part_indices: Sequence[int] = (), bar_range: range | None = None
) -> str:
    """Format the score of `piece`, or the parts at `part_indices` and the bars in `bar_range`."""
    layout = ScoreLayout(piece, bar_range)
    players = build_players(piece, layout.graph, layout.syllables, part_indices)
    return _format_score(layout, players, title)


def format_lead_sheet(piece: Piece, title: str = "", bar_range: range | None = None) -> str:
    """Format the melody of `piece` at concert pitch, with its chord symbols and lyrics."""
    layout = ScoreLayout(piece, bar_range)
    return _format_score(layout, [build_lead_player(piece, layout.graph, layout.syllables)], title)


def _format_score(layout: ScoreLayout, players: list[ScorePlayer], title: str) -> str:
    layout.check_size(players)
    pitched_players = [player for player in players if not player.part.is_drum]
    # Chord symbols go above the top part or, if that transposes, above one that plays chords.
    chord_player = min(
        pitched_players,
        key=lambda player: (
            bool(player.config.semitones),
            player is not players[0] and layout.graph.roles[player.part_index] != "harmony",
        ),
        default=None,
    )
    lines = [
        _HEADER,
        format_optional("work", format_optional("work-title", escape_text(title))),
        "<identification><encoding><software>Descant</software></encoding></identification>",
        "<part-list>",
        *(_format_score_part(player, is_solo=len(players) == 1) for player in players),
        "</part-list>",
    ]
    for player in players:
        writer = _PartWriter(layout, player, player is players[0], player is chord_player)
        lines += [f'<part id="{_get_part_id(player)}">', *writer.format_measures(), "</part>"]
    return "\n".join([*lines, "</score-partwise>\n"])


def _get_part_id(player: ScorePlayer) -> str:
    return f"P{player.part_index + 1}"


def _format_score_part(player: ScorePlayer, is_solo: bool) -> str:
    part, part_id = player.part, _get_part_id(player)
    if part.is_drum:
        channel = DRUM_CHANNEL
        instruments = {
            f"{part_id}-{pitch}": (get_drum_notation(pitch).name, "midi-unpitched", pitch)
            for pitch in np.unique(part.notes["pitch"]).tolist()
        }
    else:
        channel = 0 if part.channel == DRUM_CHANNEL else part.channel
        name = get_program_name(part.program, False)
        instruments = {f"{part_id}-I": (name, "midi-program", part.program)}
    abbreviation = "" if is_solo else _abbreviate_name(player.name)
    return "".join([
        f'<score-part id="{part_id}"><part-name>{escape_text(player.name)}</part-name>',
        format_optional("part-abbreviation", escape_text(abbreviation)),
        *(
            f'<score-instrument id="{instrument_id}"><instrument-name>{name}</instrument-name>'
            "</score-instrument>"
            for instrument_id, (name, _, _) in instruments.items()
        ),
        *(
            f'<midi-instrument id="{instrument_id}"><midi-channel>{channel + 1}</midi-channel>'
            f"<{tag}>{number + 1}</{tag}></midi-instrument>"
            for instrument_id, (_, tag, number) in instruments.items()
        ),
        "</score-part>",
    ])  # fmt: skip


def _abbreviate_name(name: str) -> str:
    words = name.partition(" in ")[0].partition(" (")[0].split()
    numbers = [word for word in words[2:] if word.isdigit()]
    return " ".join(map(_abbreviate_word, words[:2] + numbers[-1:]))


def _abbreviate_word(word: str) -> str:
    if len(word) <= _MAX_UNABBREVIATED_LENGTH:
        return word
    return _ABBREVIATIONS.get(word.lower(), f"{word[:_ABBREVIATED_LENGTH]}.")


class _PartWriter:
    """The top part carries the tempo and rehearsal marks, and one part the chord symbols."""

    def __init__(
        self, layout: ScoreLayout, player: ScorePlayer, is_top: bool, has_chords: bool
    ) -> None:
        self.layout = layout
        self.player = player
        self.is_top = is_top
        self.written_part = layout.build_part(player)
        timed_elements: list[TimedElement] = []
        if has_chords:
            for time, chord in layout.chords.items():
                key = layout.get_written_key(time, player.config)
                written_chord = chord.transpose(-player.config.semitones)
                timed_elements.append((time, partial(format_harmony, written_chord, key)))
        is_sung = player.has_lyrics and bool(layout.syllables)
        for time, name in self.written_part.dynamics.items():
            placement = "above" if is_sung else "below"
            timed_elements.append((time, partial(format_dynamic, name, placement)))
        if player.name:  # a lead sheet's one staff is no instrument's
            # A change is a stop and a start, since Verovio draws nothing after a "change".
            timed_elements += [
                (time, partial(format_pedal_mark, pedal_type, len(player.staff_notes)))
                for span in self.written_part.pedal_spans
                for time, pedal_type in zip(span, ("start", "stop"), strict=True)
            ]
        self.elements_by_bar: dict[int, list[TimedElement]] = defaultdict(list)
        for element in timed_elements:
            self.elements_by_bar[layout.grid.get_bar_index(element[0])].append(element)

    def format_measures(self) -> Iterator[str]:
        layout = self.layout
        bar_styles = {section.end_bar - 1: "light-light" for section in layout.graph.sections}
        bar_styles[len(layout.grid.bars) - 1] = "light-heavy"
        for index in layout.bar_range:
            check_cancellation()
            bar, number = layout.grid.bars[index], layout.piece.bars.get_number(index)
            voices = [
                voice
                for staff_index in range(len(self.written_part.staves))
                for voice in self._format_staff(staff_index, index)
            ]
            yield "".join([
                f'<measure number="{number}">' if number else '<measure number="0" implicit="yes">',
                self._format_attributes(index),
                self._format_marks(index) if self.is_top else "",
                f"<backup><duration>{bar.end - bar.start}</duration></backup>".join(voices),
                format_optional("barline", format_optional("bar-style", bar_styles.get(index))),
                "</measure>",
            ])  # fmt: skip

    def _format_marks(self, bar_index: int) -> str:
        marks = ""
        if text := self.layout.rehearsal_marks.get(bar_index):
            marks += format_rehearsal_mark(text)
        if tempo_mark := self.layout.tempo_marks.get(bar_index):
            marks += format_tempo_mark(tempo_mark, self.layout.grid.bars[bar_index].meter)
        return marks

    def _format_attributes(self, bar_index: int) -> str:
        bars, signatures = self.layout.grid.bars, self.written_part.signatures
        key, meter, config = signatures[bar_index], bars[bar_index].meter, self.player.config
        is_first = bar_index == self.layout.bar_range.start
        content = f"<divisions>{DIVISIONS_PER_QUARTER}</divisions>" if is_first else ""
        is_new_key = is_first or key.sharps != signatures[bar_index - 1].sharps
        if is_new_key and not self.player.part.is_drum:
            content += f"<key><fifths>{key.sharps}</fifths><mode>{key.mode}</mode></key>"
        if is_first or meter != bars[bar_index - 1].meter:
            content += (
                f"<time><beats>{meter.numerator}</beats>"
                f"<beat-type>{meter.denominator}</beat-type></time>"
            )
        if is_first:
            content += f"<staves>{len(self.written_part.staves)}</staves>"
        for number, staff in enumerate(self.written_part.staves, 1):
            if clef := staff.clefs.get(bar_index):
                content += _format_clef(clef, number)
        if is_first and config.semitones:
            octaves = int(config.steps / 7)
            content += (
                f"<transpose><diatonic>{config.steps - 7 * octaves}</diatonic>"
                f"<chromatic>{config.semitones - 12 * octaves}</chromatic>"
                f"{format_optional('octave-change', octaves)}</transpose>"
            )
        return format_optional("attributes", content)

    def _format_staff(self, staff_index: int, bar_index: int) -> Iterator[str]:
        """Format each voice that sounds in a bar. The part's first also carries its symbols."""
        bar, staff_number = self.layout.grid.bars[bar_index], staff_index + 1
        first_voice = _VOICES_PER_STAFF * staff_index + 1
        voices = [
            voice.get(bar_index, []) for voice in self.written_part.staves[staff_index].voices
        ]
        elements = [] if staff_index else self.elements_by_bar.get(bar_index, [])
        if not any(voices) and self.layout.piece.bars.get_number(bar_index):
            rest = format_bar_rest(bar.end - bar.start, first_voice, staff_number)
            yield _format_timed_elements(elements, bar.start, bar.end) + rest
            return
        stems = self._select_stems(voices)
        accidentals = self._select_accidentals(voices, bar_index)
        part_id = _get_part_id(self.player)
        position = None
        if stems[0] == "down":  # engravers would put the first voice's rests above the second
            clef = self.written_part.staves[staff_index].get_clef(bar_index)
            position = spell_pitch(clef.middle_pitch - _LOW_REST_SEMITONES, Key(0, False), None)
        for index in [index for index, chords in enumerate(voices) if chords] or [0]:
            text = ""
            for value in split_into_values(voices[index], bar):
                text += _format_timed_elements(elements, value.start, value.end)
                if value.chord:
                    text += format_notes(
                        value, accidentals, part_id, first_voice + index, staff_number, stems[index]
                    )
                else:
                    is_hidden = _is_redundant_rest(value, voices[1 - index], index > 0, bar)
                    text += format_rest(
                        value, first_voice + index, staff_number, is_hidden, position
                    )
            elements = []
            yield text

    def _select_stems(self, voices: list[Voice]) -> tuple[str, str]:
        if self.player.part.is_drum:
            return "up", "down"
        if not all(voices):
            return "", ""
        first, second = (
            fmean(pitch for chord in voice for pitch in chord.pitches) for voice in voices
        )
        return ("up", "down") if first > second else ("down", "up")

    def _select_accidentals(self, voices: list[Voice], bar_index: int) -> Accidentals:
        """Print an accidental where a note differs from the signature or an earlier accidental."""
        signature, bar = self.written_part.signatures[bar_index], self.layout.grid.bars[bar_index]
        accidentals: Accidentals = {}
        alters: dict[tuple[str, int], int] = {}
        chords = (chord for voice in voices for chord in voice if chord.start >= bar.start)
        for chord in sorted(chords, key=lambda chord: chord.start):
            for pitch, (step, alter, octave) in zip(chord.pitches, chord.spellings, strict=False):
                if alter != alters.get((step, octave), get_signature_alter(step, signature)):
                    alters[step, octave] = alter
                    accidentals[chord.start, pitch] = _ACCIDENTAL_NAMES[alter]
        return accidentals


def _format_clef(clef: Clef, staff_number: int) -> str:
    return (
        f'<clef number="{staff_number}"><sign>{clef.sign}</sign><line>{clef.line}</line>'
        f"{format_optional('clef-octave-change', clef.octave_change)}</clef>"
    )


def _format_timed_elements(elements: list[TimedElement], start: int, end: int) -> str:
    """Format the `elements` from `start` up to `end`, to be placed at `start`."""
    return "".join(format_at(time - start) for time, format_at in elements if start <= time < end)


def _is_redundant_rest(rest: WrittenNote, other: Voice, is_second: bool, bar: WrittenBar) -> bool:
    """Return whether the `other` voice fills the whole beats of `rest`, or prints its own rests."""
    if is_second and other:
        return True
    is_filled = any(chord.start <= rest.start and rest.end <= chord.end for chord in other)
    return is_filled and rest.start in bar.beat_times and rest.end in bar.beat_times
