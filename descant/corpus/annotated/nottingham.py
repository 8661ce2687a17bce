"""The Nottingham Music Database: folk tunes as `MIDI/SETn.mid`, with a track of block chords."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

from descant.corpus.annotated.pieces import AnalyzedPiece, AnnotatedSong
from descant.score import events as midi_events
from descant.score.analysis.parser import analyze_piece
from descant.score.events import MICROSECONDS_PER_MINUTE
from descant.score.midi import read_midi
from descant.score.piece import Piece
from descant.score.theory import Meter

_TAGS = {"folk": 1.0, "acoustic": 0.7, "instrumental": 0.9}
_FIDDLE_PROGRAM = 40
#: The files have no tempo. These are usual for dancing, in felt beats per minute by beats per bar.
_TEMPO_BY_BEAT_COUNT = {2: 112, 3: 132, 4: 184}


def find_songs(directory: Path) -> list[AnnotatedSong]:
    """List the tunes. They are traditional, so each is its own artist."""
    return [
        AnnotatedSong(
            path, f"nottingham {path.stem}", path.stem, partial(_read_tune, path), _TAGS, True
        )
        for path in sorted(directory.glob("MIDI/*.mid"))
    ]


def _read_tune(path: Path) -> list[AnalyzedPiece]:
    """Read a tune's melody. The block chords serve only for the analysis."""
    piece = read_midi(path)
    if len(piece.parts) != 2:
        return []
    tempo = _TEMPO_BY_BEAT_COUNT.get(round(piece.meter.beats_per_bar), _TEMPO_BY_BEAT_COUNT[2])
    # A reel is counted in eighths or in sixteenths, so half of them are read each way.
    if set(piece.meters.values()) == {Meter(4, 4)} and zlib.crc32(path.stem.encode()) % 2:
        piece = _halve_note_values(piece)
        tempo //= 2
    microseconds = round(MICROSECONDS_PER_MINUTE / (tempo * piece.meter.quarters_per_beat))
    piece = replace(piece, events=[midi_events.build_tempo_event(microseconds), *piece.events])
    graph = analyze_piece(piece, ("melody", "harmony"))
    melody = replace(piece.parts[0], program=_FIDDLE_PROGRAM)
    return [(replace(piece, parts=[melody]), replace(graph, roles=("melody",)))]


def _halve_note_values(piece: Piece) -> Piece:
    """Join each two bars of a 4/4 `piece`. A pickup bar, which has no chord, stays a whole bar."""
    bar_ticks = 4 * piece.ticks_per_quarter
    has_pickup = piece.parts[1].notes["start"][0] >= bar_ticks
    parts = [replace(part, notes=part.notes.copy()) for part in piece.parts]
    if has_pickup:
        for part in parts:
            part.notes["start"] += bar_ticks
            part.notes["end"] += bar_ticks
    events = [event for event in piece.events if event.tick == 0]
    return Piece(2 * piece.ticks_per_quarter, parts, events)
