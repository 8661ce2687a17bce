"""The Weimar Jazz Database: solos as `mcsv_melody/*.csv`, with beats and chords in `mcsv_beat`."""

import csv
import re
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from descant.corpus.annotated.pieces import (
    DEFAULT_VELOCITY,
    STRAIGHT_OFFBEAT,
    SWUNG_OFFBEAT,
    TICKS_PER_QUARTER,
    AnalyzedPiece,
    AnnotatedSong,
    analyze_with_chords,
    build_chord_spans,
    find_offbeat_eighths,
)
from descant.score import events as midi_events
from descant.score.graph import Section, format_letter
from descant.score.piece import FloatArray, NoteArray, Part, Piece, build_notes
from descant.score.theory import Chord, Meter
from descant.utils.text import normalize_name

type Row = dict[str, str]

_TAGS = {"jazz": 1.0, "swing": 0.75, "instrumental": 0.9}
#: Descant's chord quality by the first of these prefixes that the database's quality has.
_QUALITY_BY_PREFIX = {
    "-j7": "mmaj7", "-79": "m9", "-7": "m7", "-6": "m6", "-": "m", "m7b5": "m7b5", "o7": "dim7",
    "o": "dim", "+": "aug", "j79": "maj9", "j7": "maj7", "6": "6", "sus7": "7sus4", "sus": "sus4",
    "79b": "7b9", "79#": "7#9", "7913": "13", "79": "9", "7": "7", "": "",
}  # fmt: skip
#: The files name no instrument: a solo below this mean pitch gets a tenor sax, any other a trumpet.
_MAX_TENOR_MEAN_PITCH = 64
_TENOR_SAX_PROGRAM, _TRUMPET_PROGRAM = 66, 56
#: Soloists play fast swing almost evenly, so a solo is swung by its tempo or by its timing.
_MIN_SWING_TEMPO, _MIN_SWING_FRACTION = 180, 0.54
_VELOCITY_PER_DECIBEL = 2.0
_MAX_SECTION_BARS = 16
_SOLO_SECTION_NAME = "bridge"


def find_songs(directory: Path) -> list[AnnotatedSong]:
    """List the solos. The artist is the soloist."""
    songs = []
    for path in sorted(directory.glob("mcsv_melody/*.csv")):
        soloist = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem.partition("_")[0])
        read = partial(_read_solo, path, directory / "mcsv_beat" / f"{path.stem}_beattrack.csv")
        songs.append(AnnotatedSong(path, normalize_name(soloist), path.stem, read, _TAGS, True))
    return songs


def _read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _get_column(rows: list[Row], name: str) -> FloatArray:
    """Return the column `name` of `rows`, with NaN where a value or the column is absent."""
    return np.array([row.get(name) or "nan" for row in rows], float)


def _parse_chord(symbol: str) -> Chord | None:
    if not (match := re.match(r"([A-G][b#]?)([^/]*)", symbol)):
        return None  # "NC"
    prefix = next(prefix for prefix in _QUALITY_BY_PREFIX if match[2].startswith(prefix))
    return Chord(Chord.parse(match[1]).root, _QUALITY_BY_PREFIX[prefix])


def _read_solo(melody_path: Path, beat_path: Path) -> list[AnalyzedPiece]:
    """Read a solo, from its first downbeat. One that changes meter gives no piece."""
    beat_rows = _read_rows(beat_path)
    beat_rows = beat_rows[[row["beat"] for row in beat_rows].index("1") :]
    if len({row["period"] for row in beat_rows[:-1]}) != 1:
        return []
    meter = Meter(int(beat_rows[0]["period"]), 4)
    beat_seconds = float(np.median(np.diff(_get_column(beat_rows, "onset"))))
    notes = _build_solo_notes(_read_rows(melody_path), beat_rows, 60 / beat_seconds)
    is_low = notes["pitch"].mean() < _MAX_TENOR_MEAN_PITCH
    part = Part("melody", _TENOR_SAX_PROGRAM if is_low else _TRUMPET_PROGRAM, notes, 1, 0)
    events = [
        midi_events.build_meter_event(meter),
        midi_events.build_tempo_event(round(1e6 * beat_seconds)),
    ]
    changes = [
        (index * TICKS_PER_QUARTER, _parse_chord(row["chord"]))
        for index, row in enumerate(beat_rows)
    ]
    chords = build_chord_spans(changes, len(beat_rows) * TICKS_PER_QUARTER)
    piece, graph = analyze_with_chords(Piece(TICKS_PER_QUARTER, [part], events), "melody", chords)
    sections = _build_sections(beat_rows[:: meter.numerator], len(piece.bars))
    return [(piece, replace(graph, sections=sections))]


def _build_solo_notes(note_rows: list[Row], beat_rows: list[Row], tempo: float) -> NoteArray:
    """Build notes at their annotated metrical positions, with one position for every offbeat."""
    beat_indices = {(row["bar"], row["beat"]): index for index, row in enumerate(beat_rows)}
    note_rows = [row for row in note_rows if (row["bar"], row["beat"]) in beat_indices]
    beats = np.array([beat_indices[row["bar"], row["beat"]] for row in note_rows])
    onsets = beats + (_get_column(note_rows, "tatum") - 1) / _get_column(note_rows, "division")
    beat_seconds = _get_column(note_rows, "beat_duration")
    is_offbeat = find_offbeat_eighths(onsets)
    follows_beat = np.append(False, onsets[:-1] == beats[1:])
    played_fractions = np.diff(_get_column(note_rows, "onset"), prepend=0) / beat_seconds
    eighth_fractions = played_fractions[is_offbeat & follows_beat]
    is_swung = tempo >= _MIN_SWING_TEMPO or (
        len(eighth_fractions) > 0 and np.median(eighth_fractions) >= _MIN_SWING_FRACTION
    )
    onsets[is_offbeat] = beats[is_offbeat] + (SWUNG_OFFBEAT if is_swung else STRAIGHT_OFFBEAT)
    ends = onsets + _get_column(note_rows, "duration") / beat_seconds
    decibels = np.ma.masked_invalid(_get_column(note_rows, "loud_median"))
    accents = np.ma.filled(decibels - np.ma.median(decibels), 0)
    return build_notes(
        np.rint(onsets * TICKS_PER_QUARTER),
        np.ceil(ends * TICKS_PER_QUARTER) + 1,
        _get_column(note_rows, "pitch"),
        np.clip(DEFAULT_VELOCITY + _VELOCITY_PER_DECIBEL * accents, 1, 127),
    )


def _build_sections(downbeat_rows: list[Row], bar_count: int) -> tuple[Section, ...]:
    """Build a section for each part of the form. Each is improvised, so each has its own letter."""
    labels = [(row["chorus_id"], row["form"]) for row in downbeat_rows[:bar_count]]
    starts = [0]
    for bar in range(1, len(labels)):
        if labels[bar] != labels[bar - 1] or bar - starts[-1] == _MAX_SECTION_BARS:
            starts.append(bar)
    return tuple(
        Section(_SOLO_SECTION_NAME, format_letter(index), start, end)
        for index, (start, end) in enumerate(pairwise([*starts, bar_count]))
    )
