"""ASAP: classical piano scores, listed in `metadata.csv`. Its performances are not read."""

import csv
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from descant.corpus.annotated.pieces import AnalyzedPiece, AnnotatedSong
from descant.score.analysis.parser import analyze_piece
from descant.score.lines import compute_accompaniment_mask
from descant.score.midi import read_midi
from descant.score.piece import sort_notes
from descant.utils.text import normalize_name

_TAGS = {"classical": 1.0, "piano": 1.0, "instrumental": 1.0}


def find_songs(directory: Path) -> list[AnnotatedSong]:
    """List one score of each title; some are there with and without their repeats."""
    with (directory / "metadata.csv").open(encoding="utf-8-sig", newline="") as file:
        paths = {
            (row["composer"], row["title"]): directory / row["midi_score"]
            for row in csv.DictReader(file)
        }
    return [
        AnnotatedSong(
            path, normalize_name(composer), title, partial(_read_score, path), _TAGS, False
        )
        for (composer, title), path in paths.items()
    ]


def _read_score(path: Path) -> list[AnalyzedPiece]:
    """Read a score as the top line of its upper staff, and all other notes as one harmony."""
    piece = read_midi(path)
    upper_staff, *lower_staves = piece.parts
    is_inner = compute_accompaniment_mask(upper_staff.notes, piece.ticks_per_quarter)
    harmony_notes = np.concatenate(
        [upper_staff.notes[is_inner], *(staff.notes for staff in lower_staves)]
    )
    parts = [replace(upper_staff, program=0, notes=upper_staff.notes[~is_inner])]
    if len(harmony_notes):
        parts.append(replace(upper_staff, program=0, notes=sort_notes(harmony_notes)))
    piece = replace(piece, parts=parts)
    return [(piece, analyze_piece(piece, ("melody", "harmony")[: len(parts)]))]
