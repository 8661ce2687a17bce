"""Write the chorales and string quartets that come with music21 as MIDI files to train on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from music21 import corpus

from descant.corpus.annotated.musicxml import read_movements
from descant.score import events as midi_events
from descant.score.events import MICROSECONDS_PER_MINUTE
from descant.score.midi import encode_midi
from descant.score.piece import Piece
from descant.utils.atomic_write import write_atomically

_COMPOSERS = ("bach", "haydn", "mozart")
_NAMES_AND_PROGRAMS = (("melody", 40), ("violin", 40), ("viola", 41), ("cello", 42))
_CHORALE_TEMPO, _MIN_TEMPO, _MAX_TEMPO = 76, 60, 168
_ONSETS_PER_MINUTE = 280


def write_scores(output_directory: Path) -> int:
    """Write each four-part score to `output_directory/classical/COMPOSER/`; return the count."""
    file_count = 0
    for composer in _COMPOSERS:
        for path in corpus.getComposer(composer, fileExtensions=("mxl",)):
            if piece := read_quartet(path, _CHORALE_TEMPO if composer == "bach" else None):
                title = f"{path.parent.name}-{path.stem}".replace(".", "-")
                midi_path = output_directory / "classical" / composer / f"{title}.mid"
                write_atomically(midi_path, encode_midi(piece))
                file_count += 1
    return file_count


def read_quartet(path: Path, tempo: float | None) -> Piece | None:
    """Read a MusicXML score for strings, or return None unless it has four parts.

    `tempo`, in quarters per minute, defaults to one that suits its note values.
    """
    for movement in read_movements(path, should_split=False):
        if len(movement.piece.parts) == len(_NAMES_AND_PROGRAMS):
            return _arrange_for_strings(movement.piece, tempo or _estimate_tempo(movement.piece))
    return None


def _estimate_tempo(piece: Piece) -> float:
    """Estimate the quarters per minute that suit `piece`'s note values."""
    onsets = np.unique(np.concatenate([part.notes["start"] for part in piece.parts]))
    tempo = _ONSETS_PER_MINUTE * np.diff(onsets).mean() / piece.ticks_per_quarter
    return float(np.clip(tempo, _MIN_TEMPO, _MAX_TEMPO))


def _arrange_for_strings(piece: Piece, tempo: float) -> Piece:
    events = [event for event in piece.events if not event.is_meta(midi_events.TEMPO)]
    events.append(midi_events.build_tempo_event(round(MICROSECONDS_PER_MINUTE / tempo)))
    parts = []
    for part, (name, program) in zip(piece.parts, _NAMES_AND_PROGRAMS, strict=True):
        parts.append(replace(part, name=name, program=program))
        events += [
            midi_events.build_meta_event(midi_events.TRACK_NAME, name.encode(), track=part.track),
            midi_events.build_program_event(part.track, part.channel, program),
        ]
    return Piece(piece.ticks_per_quarter, parts, sorted(events, key=lambda event: event.tick))
