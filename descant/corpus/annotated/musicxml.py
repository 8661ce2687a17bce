"""Read the notes, meters, tempos and chord symbols of partwise MusicXML. Repeats are not expanded.

`descant.score.importing` reads far more, through Verovio in a subprocess. This reader is for whole
collections: it takes under a second for a string quartet, and finds the movements.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

import numpy as np

from descant.corpus.annotated.pieces import DEFAULT_VELOCITY, TICKS_PER_QUARTER, build_chord_spans
from descant.score import events as midi_events
from descant.score.events import MICROSECONDS_PER_MINUTE
from descant.score.graph import ChordSpan
from descant.score.piece import Part, Piece, build_notes
from descant.score.theory import Chord, Meter

_PITCH_CLASSES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
#: Descant's chord quality for each MusicXML `kind`. Any other but "none" is a major triad.
_QUALITY_BY_KIND = {
    "minor": "m", "min": "m", "augmented": "aug", "diminished": "dim", "dominant": "7", "7": "7",
    "dominant-seventh": "7", "major-seventh": "maj7", "minor-seventh": "m7", "min7": "m7",
    "diminished-seventh": "dim7", "augmented-seventh": "aug", "half-diminished": "m7b5",
    "major-minor": "mmaj7", "major-sixth": "6", "minor-sixth": "m6", "dominant-ninth": "9",
    "major-ninth": "maj9", "minor-ninth": "m9", "dominant-11th": "11", "minor-11th": "m11",
    "dominant-13th": "13", "suspended-second": "sus2", "suspended-fourth": "sus4", "power": "5",
}  # fmt: skip
#: A tied note may start this many ticks from its predecessor's end, as tuplets are rounded.
_TIE_TOLERANCE_TICKS = 10


@dataclass
class _Measure:
    """One part's measure. Ticks count from its start; a note is (start, end, pitch, is_tied)."""

    meter: Meter
    length_ticks: int = 0
    notes: list[tuple[int, int, int, bool]] = field(default_factory=list)
    chords: list[tuple[int, Chord | None]] = field(default_factory=list)
    quarters_per_minute: float | None = None
    has_final_barline: bool = False


@dataclass(frozen=True)
class Movement:
    """A piece with one part for each MusicXML part that has notes, and its chord symbols."""

    piece: Piece
    chords: tuple[ChordSpan, ...]


def read_movements(path: Path, should_split: bool) -> list[Movement]:
    """Read the .musicxml or .mxl file at `path`. If `should_split`, cut it at final barlines."""
    parts = [list(_parse_measures(part)) for part in _read_root(path).findall("part")]
    measure_count = min(map(len, parts), default=0)
    cuts = {0, measure_count}
    if should_split:
        cuts |= {index + 1 for index in range(measure_count) if parts[0][index].has_final_barline}
    movements = (
        _build_movement([measures[start:end] for measures in parts])
        for start, end in pairwise(sorted(cuts))
    )
    return [movement for movement in movements if movement.piece.parts]


def _read_root(path: Path) -> Element:
    if path.suffix != ".mxl":
        return ElementTree.parse(path).getroot()
    with ZipFile(path) as archive:
        # The manifest is not read: it is malformed in real files whose title has an apostrophe.
        names = [name for name in archive.namelist() if name.endswith((".xml", ".musicxml"))]
        score_names = [name for name in names if not name.startswith("META-INF/")]
        return ElementTree.fromstring(archive.read(score_names[0]))


def _parse_pitch_class(element: Element, prefix: str = "") -> int:
    """Parse the `step` and `alter` children of `element`. Cb is -1 and B# is 12."""
    alter = round(float(element.findtext(f"{prefix}alter") or 0))
    return _PITCH_CLASSES[element.findtext(f"{prefix}step", "").strip()] + alter


def _parse_chord(harmony: Element) -> Chord | None:
    root, kind = harmony.find("root"), harmony.findtext("kind", "").strip()
    if root is None or kind == "none":
        return None
    return Chord(_parse_pitch_class(root, "root-") % 12, _QUALITY_BY_KIND.get(kind, ""))


def _parse_measures(part: Element) -> Iterator[_Measure]:
    divisions = 1.0
    meter = Meter()
    for measure_element in part.findall("measure"):
        measure = _Measure(meter)
        position = onset = 0.0
        for element in measure_element:
            duration = float(element.findtext("duration") or 0) * TICKS_PER_QUARTER / divisions
            match element.tag:
                case "note" if duration:  # a grace note has none
                    if element.find("chord") is None:
                        onset = position
                        position += duration
                    _append_note(measure, element, round(onset), round(onset + duration))
                case "backup":
                    position -= duration
                case "forward":
                    position += duration
                case "harmony":
                    measure.chords.append((round(position), _parse_chord(element)))
                case "attributes":
                    divisions = float(element.findtext("divisions") or divisions)
                    if beats := element.findtext("time/beats"):
                        beat_type = int(element.findtext("time/beat-type", "4"))
                        measure.meter = meter = Meter(sum(map(int, beats.split("+"))), beat_type)
                case "direction" if (sound := element.find("sound[@tempo]")) is not None:
                    measure.quarters_per_minute = float(sound.attrib["tempo"])
                case "barline" if element.find("repeat") is None:
                    measure.has_final_barline |= element.findtext("bar-style") == "light-heavy"
            measure.length_ticks = max(measure.length_ticks, round(position))
        yield measure


def _append_note(measure: _Measure, note: Element, start: int, end: int) -> None:
    pitch = note.find("pitch")
    if pitch is None or note.find("cue") is not None:
        return
    midi_pitch = 12 * (int(pitch.findtext("octave", "4")) + 1) + _parse_pitch_class(pitch)
    is_tied = any(tie.get("type") == "stop" for tie in note.findall("tie"))
    measure.notes.append((start, end, midi_pitch, is_tied))


def _compute_measure_starts(parts: list[list[_Measure]]) -> list[int]:
    """Compute each measure's first tick, and then the end.

    A pickup is padded to a full bar. Two short measures may share a bar, as at a repeat sign, but
    a full measure or a new meter always starts on a bar line.
    """
    starts: list[int] = []
    position = meter_start = 0
    meter = parts[0][0].meter
    for measures in zip(*parts, strict=True):
        length = max(measure.length_ticks for measure in measures)
        bar_ticks = round(meter.quarters_per_bar * TICKS_PER_QUARTER)
        if not starts:
            position = max(bar_ticks - length, 0)
        elif length >= bar_ticks or measures[0].meter != meter:
            position = meter_start + ceil((position - meter_start) / bar_ticks) * bar_ticks
        if measures[0].meter != meter:
            meter = measures[0].meter
            meter_start = position
        starts.append(position)
        position += length
    return [*starts, position]


def _join_tied_notes(measures: list[_Measure], starts: list[int]) -> list[list[int]]:
    """Return the rows [start, end, pitch] of `measures`, which begin at the ticks `starts`."""
    rows: list[list[int]] = []
    last_row_by_pitch: dict[int, list[int]] = {}
    for measure, offset in zip(measures, starts, strict=False):
        for start, end, pitch, is_tied in measure.notes:
            last_row = last_row_by_pitch.get(pitch)
            if is_tied and last_row and abs(last_row[1] - offset - start) <= _TIE_TOLERANCE_TICKS:
                last_row[1] = offset + end
            else:
                last_row_by_pitch[pitch] = [offset + start, offset + end, pitch]
                rows.append(last_row_by_pitch[pitch])
    return rows


def _build_movement(measures_by_part: list[list[_Measure]]) -> Movement:
    starts = _compute_measure_starts(measures_by_part)
    top_measures = measures_by_part[0]
    events = [midi_events.build_meter_event(top_measures[0].meter)]
    chord_changes = []
    for index, measure in enumerate(top_measures):
        if index and measure.meter != top_measures[index - 1].meter:
            events.append(midi_events.build_meter_event(measure.meter, starts[index]))
        if measure.quarters_per_minute:
            microseconds = round(MICROSECONDS_PER_MINUTE / measure.quarters_per_minute)
            events.append(midi_events.build_tempo_event(microseconds, starts[index]))
        chord_changes += [(starts[index] + tick, chord) for tick, chord in measure.chords]
    parts = []
    for index, measures in enumerate(measures_by_part):
        if rows := _join_tied_notes(measures, starts):
            note_starts, note_ends, pitches = np.array(rows).T
            notes = build_notes(note_starts, note_ends, pitches, DEFAULT_VELOCITY)
            parts.append(Part("", 0, notes, index + 1, index))
    piece = Piece(TICKS_PER_QUARTER, parts, events)
    return Movement(piece, build_chord_spans(chord_changes, starts[-1]))
