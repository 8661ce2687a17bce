"""What the readers of annotated collections share: their song type, and building pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from descant.corpus.songs import Song
from descant.score.analysis.parser import analyze_piece
from descant.score.graph import ChordSpan, ParseGraph
from descant.score.piece import FloatArray, Part, Piece, build_notes
from descant.score.theory import Chord

TICKS_PER_QUARTER = 480
DEFAULT_VELOCITY = 80
STRAIGHT_OFFBEAT, SWUNG_OFFBEAT = 1 / 2, 2 / 3
#: A beat's only note after its start is an offbeat eighth if it falls in this range of the beat.
_OFFBEAT_RANGE = 0.45, 0.8
_BASS_OCTAVE_PITCH, _CHORD_OCTAVE_PITCH = 36, 48

type AnalyzedPiece = tuple[Piece, ParseGraph]


@dataclass(frozen=True)
class AnnotatedSong(Song):
    """A file of an annotated collection.

    `read_movements` returns its pieces, and must be picklable. `tags` are weights from 0 to 1.
    `is_fragment` marks a lead sheet or a clip, as opposed to a complete arrangement.
    """

    read_movements: Callable[[], list[AnalyzedPiece]]
    tags: dict[str, float]
    is_fragment: bool


def build_chord_spans(
    changes: Sequence[tuple[int, Chord | None]], end_tick: int
) -> tuple[ChordSpan, ...]:
    """Build spans from `changes` of (tick, chord or None for no chord), merging repeated chords."""
    distinct_changes = [
        change
        for index, change in enumerate(changes)
        if index == 0 or change[1] != changes[index - 1][1]
    ]
    ticks = [*(tick for tick, _ in distinct_changes), end_tick]
    return tuple(
        ChordSpan(tick, next_tick, chord)
        for (tick, chord), next_tick in zip(distinct_changes, ticks[1:], strict=True)
        if chord is not None and tick < next_tick
    )


def analyze_with_chords(piece: Piece, role: str, chords: Sequence[ChordSpan]) -> AnalyzedPiece:
    """Estimate the key and form of a one-part `piece` as if its `chords` were played."""
    if not chords:
        return piece, analyze_piece(piece, (role,))
    rows = [
        (span.start_tick, span.end_tick, pitch)
        for span in chords
        for pitch in (
            _BASS_OCTAVE_PITCH + span.chord.root,
            *(_CHORD_OCTAVE_PITCH + pitch_class for pitch_class in span.chord.pitch_classes),
        )
        if span.start_tick < piece.end_tick
    ]
    starts, ends, pitches = np.array(rows, np.int64).reshape(-1, 3).T
    notes = build_notes(starts, ends.clip(max=piece.end_tick), pitches, DEFAULT_VELOCITY)
    accompanied = replace(piece, parts=[*piece.parts, Part("chords", 0, notes, 15, 15)])
    graph = analyze_piece(accompanied, (role, "harmony"))
    return piece, replace(graph, chords=tuple(chords), roles=(role,))


def find_offbeat_eighths(onset_beats: FloatArray) -> np.ndarray:
    """Return a mask of the `onset_beats` that are alone after their beat, and about halfway in."""
    beat_indices, fractions = np.divmod(onset_beats, 1)
    beat_indices = beat_indices.astype(np.int64)
    offbeat_counts = np.bincount(beat_indices, fractions > 0)
    is_in_range = (fractions >= _OFFBEAT_RANGE[0]) & (fractions <= _OFFBEAT_RANGE[1])
    return np.asarray(is_in_range & (offbeat_counts[beat_indices] == 1))
