"""The lines within one part: a pianist's melody, accompaniment and hands, or a kit's drums."""

import numpy as np
from numpy.typing import NDArray

from descant.score.piece import NoteArray
from descant.score.viterbi import decode_viterbi

MELODY, ACCOMPANIMENT = "melody", "accompaniment"
LEFT_HAND, RIGHT_HAND = "left hand", "right hand"
#: The General MIDI pitches of each drum.
DRUM_PITCHES = {
    "kick": (35, 36), "snare": (37, 38, 40), "hi-hat": (42, 44, 46),
    "toms": (41, 43, 45, 47, 48, 50), "crash": (49, 52, 55, 57), "ride": (51, 53, 59),
    "claps": (39,), "cowbell": (56,), "tambourine": (54,), "shaker": (69, 70, 82),
}  # fmt: skip
_DRUM_LINE_BY_PITCH = np.array(
    [
        next((name for name, pitches in DRUM_PITCHES.items() if pitch in pitches), "percussion")
        for pitch in range(128)
    ]
)
KIT_LINES = (*DRUM_PITCHES, "percussion")
#: A melody part has an accompaniment only if more than this share of its notes lie under others.
MIN_ACCOMPANIMENT_SHARE = 0.2
#: Each note is compared with this many of the notes that follow it.
_MAX_NOTE_DISTANCE = 23
_MIDDLE_C = 60
#: The candidates for the right hand's lowest pitch.
_SPLIT_PITCHES = np.arange(48, 73)
_HAND_WINDOW_QUARTERS = 2
_MAX_REACH, _MAX_CLOSE_INTERVAL = 12, 5  # semitones
#: The costs of a semitone on the wrong side of middle C, a note out of reach, close neighbors in
#: different hands, and a semitone's change of the split pitch.
_REGISTER_COST, _REACH_COST, _SEPARATION_COST, _SPLIT_CHANGE_COST = 0.08, 2.0, 1.0, 0.04


def get_drum_lines(notes: NoteArray) -> NDArray[np.str_]:
    """Return the entry of `KIT_LINES` that each of `notes` belongs to."""
    return np.asarray(_DRUM_LINE_BY_PITCH[notes["pitch"]])


def compute_overlap_share(notes: NoteArray) -> float:
    """Compute the share of `notes` that start in the first half of the previous note."""
    midpoints = (notes["start"] + notes["end"]) / 2
    return int(np.count_nonzero(notes["start"][1:] < midpoints[:-1])) / max(len(notes), 1)


def compute_accompaniment_mask(notes: NoteArray, ticks_per_quarter: int) -> NDArray[np.bool_]:
    """Mark the `notes` of a melody part that start under a higher note, unless only a few do."""
    is_under = np.zeros(len(notes), bool)
    tolerance_ticks = ticks_per_quarter // 8
    for distance in range(1, min(len(notes), _MAX_NOTE_DISTANCE + 1)):
        earlier, later = notes[:-distance], notes[distance:]
        is_simultaneous = later["start"] - earlier["start"] <= tolerance_ticks
        is_overlapping = earlier["end"] > later["start"] + tolerance_ticks * ~is_simultaneous
        is_under[:-distance] |= is_simultaneous & (later["pitch"] > earlier["pitch"])
        is_under[distance:] |= is_overlapping & (earlier["pitch"] > later["pitch"])
    return np.asarray(is_under & (is_under.sum() > MIN_ACCOMPANIMENT_SHARE * len(notes)))


def compute_left_hand_mask(notes: NoteArray, ticks_per_quarter: int) -> NDArray[np.bool_]:
    """Mark the `notes` of a keyboard part that the left hand plays.

    Each window of `_HAND_WINDOW_QUARTERS` is split at one pitch, chosen by dynamic programming to
    keep each hand's chords within reach and its close chords and stepwise lines whole.
    """
    if not len(notes):
        return np.zeros(0, bool)
    tolerance_ticks = ticks_per_quarter // 8
    is_first = np.diff(notes["start"], prepend=-ticks_per_quarter) > tolerance_ticks
    onset_indices, first_notes = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    onset_ticks = notes["start"][first_notes][onset_indices] + tolerance_ticks
    window_ticks = _HAND_WINDOW_QUARTERS * ticks_per_quarter
    _, windows = np.unique(onset_ticks // window_ticks, return_inverse=True)
    order = np.lexsort((notes["pitch"], onset_indices))
    pitches = notes["pitch"][order]
    above_lowest = pitches - np.minimum.reduceat(pitches, first_notes)[onset_indices]
    below_highest = np.maximum.reduceat(pitches, first_notes)[onset_indices] - pitches
    # Each note's cost in the left hand less its cost in the right.
    left_costs = _REGISTER_COST * (pitches - _MIDDLE_C + 0.5)
    left_costs += _REACH_COST * ((above_lowest > _MAX_REACH) * 1.0 - (below_highest > _MAX_REACH))
    costs = np.zeros((windows[-1] + 1, 129))  # as differences between adjacent split pitches
    np.add.at(costs, (windows, pitches + 1), left_costs)
    is_close = np.abs(np.diff(pitches)) <= _MAX_CLOSE_INTERVAL
    pairs = np.sort(np.stack([pitches[:-1], pitches[1:]])[:, is_close], axis=0)
    np.add.at(costs, (windows[1:][is_close], pairs[0] + 1), _SEPARATION_COST)
    np.add.at(costs, (windows[1:][is_close], pairs[1] + 1), -_SEPARATION_COST)
    change_costs = _SPLIT_CHANGE_COST * np.abs(_SPLIT_PITCHES[:, None] - _SPLIT_PITCHES)
    path = decode_viterbi(-np.cumsum(costs, axis=1)[:, _SPLIT_PITCHES], -change_costs)
    return np.asarray(notes["pitch"] < _SPLIT_PITCHES[path][windows])


def compute_line_mask(notes: NoteArray, line: str, ticks_per_quarter: int) -> NDArray[np.bool_]:
    """Mark the `notes` of a pitched part that are in `line`: a hand, melody or accompaniment."""
    is_hand = line in (LEFT_HAND, RIGHT_HAND)
    compute_lower_mask = compute_left_hand_mask if is_hand else compute_accompaniment_mask
    is_lower = compute_lower_mask(notes, ticks_per_quarter)
    return is_lower if line in (LEFT_HAND, ACCOMPANIMENT) else ~is_lower
