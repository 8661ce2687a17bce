"""OpenEWLD: lead sheets, mostly of Tin Pan Alley songs, as `dataset/COMPOSERS/TITLE/*.mxl`."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from descant.corpus.annotated.musicxml import read_movements
from descant.corpus.annotated.pieces import (
    STRAIGHT_OFFBEAT,
    SWUNG_OFFBEAT,
    TICKS_PER_QUARTER,
    AnalyzedPiece,
    AnnotatedSong,
    analyze_with_chords,
    find_offbeat_eighths,
)
from descant.score.piece import NoteArray
from descant.utils.text import normalize_name

_TAGS = {"jazz": 0.9, "easy listening": 0.9, "oldies": 0.8}
_VOICE_PROGRAM = 53


def find_songs(directory: Path) -> list[AnnotatedSong]:
    """List the lead sheets. They notate swing as even eighths, so half are read swung."""
    songs = []
    for path in sorted(directory.glob("dataset/*/*/*.mxl")):
        artist, title = (normalize_name(name.replace("_", " ")) for name in path.parts[-3:-1])
        is_swung = zlib.crc32(title.encode()) % 2 == 0
        tags = _TAGS | {"swing": float(is_swung)}
        read = partial(_read_lead_sheet, path, is_swung)
        songs.append(AnnotatedSong(path, artist, title, read, tags, is_fragment=True))
    return songs


def _read_lead_sheet(path: Path, is_swung: bool) -> list[AnalyzedPiece]:
    pieces = []
    for movement in read_movements(path, should_split=False):
        melody = replace(movement.piece.parts[0], program=_VOICE_PROGRAM)
        if is_swung and not movement.piece.meter.is_compound:
            melody.notes = _swing_eighths(melody.notes)
        piece = replace(movement.piece, parts=[melody])
        pieces.append(analyze_with_chords(piece, "melody", movement.chords))
    return pieces


def _swing_eighths(notes: NoteArray) -> NoteArray:
    swung = notes.copy()
    offbeat_ticks = round(SWUNG_OFFBEAT * TICKS_PER_QUARTER)
    is_offbeat = find_offbeat_eighths(notes["start"] / TICKS_PER_QUARTER)
    ends_on_offbeat = notes["end"] % TICKS_PER_QUARTER == STRAIGHT_OFFBEAT * TICKS_PER_QUARTER
    for column, is_moved in (("start", is_offbeat), ("end", ends_on_offbeat)):
        beat_starts = notes[column] // TICKS_PER_QUARTER * TICKS_PER_QUARTER
        swung[column] = np.where(is_moved, beat_starts + offbeat_ticks, notes[column])
    swung["end"] = np.maximum(swung["end"], swung["start"] + 1)
    return swung
