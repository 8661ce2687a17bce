"""Keyswitches: notes below an instrument's range that select a sampler's articulation."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from descant.score.instruments import INSTRUMENT_BY_PROGRAM
from descant.score.piece import NoteArray, Part

#: Keyswitches are a minority of a part's notes, below its range and a gap below the others.
_MAX_KEYSWITCH_PITCH, _MAX_KEYSWITCH_SHARE = 47, 0.5
_KEYSWITCH_GAP, _LOW_KEYSWITCH_GAP = 13, 7  # the second applies an octave below the range
#: A keyswitch that latches is at most this long, relative to the part's other notes.
_MAX_LATCHING_LENGTH = 0.5


def compute_keyswitch_mask(part: Part) -> NDArray[np.bool_]:
    """Return a mask of the notes of `part` that select a sampler's articulation."""
    pitches = [] if part.is_drum else np.unique(part.notes["pitch"]).tolist()
    instrument = INSTRUMENT_BY_PROGRAM.get(part.program)
    min_pitch = min(instrument.min_pitch if instrument else 0, _MAX_KEYSWITCH_PITCH + 1)
    for lower, upper in reversed(list(pairwise(pitches))):
        min_gap = _LOW_KEYSWITCH_GAP if lower <= min_pitch - 12 else _KEYSWITCH_GAP
        if lower < min_pitch <= upper and upper - lower >= min_gap:
            mask = np.asarray(part.notes["pitch"] <= lower)
            return mask & (mask.mean() <= _MAX_KEYSWITCH_SHARE)
    return np.zeros(len(part.notes), bool)


def select_latching_keyswitches(part: Part) -> NoteArray:
    """Select the keyswitches of `part` if they are short, so that each applies until the next."""
    mask, lengths = compute_keyswitch_mask(part), part.notes["end"] - part.notes["start"]
    if mask.any() and np.median(lengths[mask]) > _MAX_LATCHING_LENGTH * np.median(lengths[~mask]):
        return part.notes[:0]
    return part.notes[mask]
