"""Adding notes to a piece's drum kit."""

import numpy as np

from descant.score.edits import hits, parts
from descant.score.edits.scope import Scope, edit_notes, get_early_ticks, get_onset_bars
from descant.score.instruments import DRUM_KIT_PROGRAM
from descant.score.lines import DRUM_PITCHES
from descant.score.piece import NoteArray, Piece, build_notes

#: The pitch of a drum whose first General MIDI key is not its usual one.
_USUAL_DRUM_PITCHES = {"kick": 36, "snare": 38}


def add_drum_notes(piece: Piece, notes: NoteArray) -> Piece:
    """Add `notes` to the busiest kit, replacing notes of the same drum and time, or add a kit."""
    kit_indices = [index for index, part in enumerate(piece.parts) if part.is_drum]
    if not kit_indices:
        return parts.add_part(piece, "drums", DRUM_KIT_PROGRAM, "drums", notes, [])

    def merge_notes(_: int, old_notes: NoteArray) -> NoteArray:
        for start, pitch in notes[["start", "pitch"]].tolist():
            is_close = np.abs(old_notes["start"] - start) <= get_early_ticks(piece)
            old_notes = old_notes[~(is_close & (old_notes["pitch"] == pitch))]
        return np.append(old_notes, notes)

    kit_index = max(kit_indices, key=lambda index: len(piece.parts[index].notes))
    scope = Scope.from_bars(get_onset_bars(piece, notes["start"]).tolist(), [kit_index])
    return edit_notes(piece, scope, merge_notes)


def add_drum_hits(piece: Piece, ticks: list[int], drum: str) -> Piece:
    """Strike `drum`, a key of `DRUM_PITCHES`, at each of `ticks`."""
    starts = np.array(ticks)
    ends = (starts + max(piece.ticks_per_quarter // 4, 1)).clip(max=piece.bars.line_ticks[-1])
    pitch = _USUAL_DRUM_PITCHES.get(drum, DRUM_PITCHES[drum][0])
    return add_drum_notes(piece, build_notes(starts, ends, pitch, hits.HIT_VELOCITY))
