"""Separate a piece's parts into the monophonic streams of a slot grid."""

import numpy as np

from descant.models.aog.slot_grid import NoteSequence, SeparatedVoices, build_slot_grid
from descant.models.representation import quantized_score as score_layout
from descant.score.analysis.frames import compute_beat_positions, is_pitched
from descant.score.edits.scope import get_parse_graph
from descant.score.piece import Piece

_MAX_EARLY_BEATS = 0.1  # by which a note may precede the range and still count


def separate_voices(
    piece: Piece, start_beat: int, end_beat: int, is_triple: bool
) -> SeparatedVoices:
    """Build the slot grid from `start_beat` up to `end_beat`, with one note sequence per part."""
    graph = get_parse_graph(piece)
    beat_ticks = piece.bars.beat_ticks[start_beat:end_beat]
    sequences = []
    for part, role in zip(piece.parts, graph.roles, strict=True):
        start, end = (
            compute_beat_positions(piece, part.notes[name]) - start_beat
            for name in ("start", "end")
        )
        pitch = part.notes["pitch"] - (0 if part.is_drum else graph.key.shift)
        is_usable = (part.is_drum or is_pitched(part)) & (start > -_MAX_EARLY_BEATS) & (pitch < 128)
        sequences.append(
            NoteSequence(
                "drums" if part.is_drum else role, start.clip(0), end.clip(0), pitch * is_usable
            )
        )
    chord_ids = [
        score_layout.NO_CHORD,
        *(
            score_layout.encode_chord(span.chord.transpose(-graph.key.shift))
            for span in graph.chords
        ),
    ]
    chords = np.array(chord_ids)[
        np.searchsorted([span.start_tick for span in graph.chords], beat_ticks, "right")
    ]
    bar_indices = piece.bars.get_index_at(beat_ticks)
    beat_in_bar = np.arange(len(bar_indices)) - np.searchsorted(bar_indices, bar_indices)
    return build_slot_grid(sequences, beat_in_bar, chords, is_triple)
