"""OpenScore String Quartets: whole works, as `scores/COMPOSER/WORK/sq*.musicxml`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from descant.corpus.annotated.musicxml import read_movements
from descant.corpus.annotated.pieces import AnalyzedPiece, AnnotatedSong
from descant.score.analysis.parser import analyze_piece
from descant.utils.text import normalize_name

_TAGS = {"classical": 1.0, "instrumental": 1.0}
_ROLES = "melody", "harmony", "harmony", "bass"
_PROGRAMS = 40, 40, 41, 42


def find_songs(directory: Path) -> list[AnnotatedSong]:
    """List the works. The artist is the composer's surname, as in other collections."""
    songs = []
    for path in sorted(directory.glob("scores/*/*/*.musicxml")):
        surname = normalize_name(path.parts[-3].partition(",")[0])
        read = partial(_read_quartet, path)
        songs.append(AnnotatedSong(path, surname, path.stem, read, _TAGS, is_fragment=False))
    return songs


def _read_quartet(path: Path) -> list[AnalyzedPiece]:
    pieces = []
    for movement in read_movements(path, should_split=True):
        if len(movement.piece.parts) == len(_ROLES):
            parts = [
                replace(part, program=program)
                for part, program in zip(movement.piece.parts, _PROGRAMS, strict=True)
            ]
            piece = replace(movement.piece, parts=parts)
            pieces.append((piece, analyze_piece(piece, _ROLES)))
    return pieces
