"""Build a piece's parse graph from its notes."""

from dataclasses import replace

import numpy as np

from descant.score.analysis.chords import CHORD_VOCABULARY, NO_CHORD, estimate_chords
from descant.score.analysis.form import estimate_sections
from descant.score.analysis.frames import compute_beat_frames
from descant.score.analysis.markers import read_chord_markers
from descant.score.analysis.modulation import assign_section_keys
from descant.score.analysis.roles import estimate_roles
from descant.score.graph import ChordSpan, ParseGraph
from descant.score.piece import FloatArray, Piece


def analyze_piece(
    piece: Piece, roles: tuple[str, ...] | None = None, chords: tuple[ChordSpan, ...] = ()
) -> ParseGraph:
    """Estimate the parse graph of `piece`. Pass `roles` and `chords` if they are known."""
    roles = roles or estimate_roles(piece)
    chords = chords or read_chord_markers(piece)
    frames = compute_beat_frames(piece, roles)
    if chords:  # a lead sheet's harmony is in its symbols, and counts towards its keys and form
        frames = replace(
            frames, accompaniment=frames.accompaniment + _compute_chroma(piece, chords)
        )
    labels = estimate_chords(frames, piece.bars)
    first_beats = np.flatnonzero(np.diff(labels, prepend=-1))
    ticks = piece.bars.beat_ticks[[*first_beats, -1]].tolist()
    chords = chords or tuple(
        ChordSpan(start, end, CHORD_VOCABULARY[label])
        for start, end, label in zip(ticks[:-1], ticks[1:], labels[first_beats], strict=True)
        if label != NO_CHORD
    )
    key, sections = assign_section_keys(
        piece, frames, labels, estimate_sections(piece, frames, roles)
    )
    return ParseGraph(key, sections, chords, roles)


def _compute_chroma(piece: Piece, chords: tuple[ChordSpan, ...]) -> FloatArray:
    """Compute [beats, 12], with 1 for each tone of the chord at each beat."""
    beat_ticks = piece.bars.beat_ticks[:-1]
    chroma = np.zeros((len(beat_ticks), 12))
    for span in chords:
        beats = slice(*np.searchsorted(beat_ticks, [span.start_tick, span.end_tick]))
        chroma[beats, list(span.chord.pitch_classes)] = 1
    return chroma


def ensure_parse_graph(piece: Piece) -> tuple[Piece, ParseGraph]:
    """Return `piece` and its parse graph, which is estimated and attached if it has none."""
    if piece.graph is not None:
        return piece, piece.graph
    graph = analyze_piece(piece)
    return replace(piece, graph=graph), graph
