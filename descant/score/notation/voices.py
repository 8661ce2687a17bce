"""Quantized notes as the voices of one staff.

A staff has a moving voice and a voice of held notes. Every note keeps its pitch and its start, but
one that neither voice can hold ends where the next begins, as a copyist would write it.
"""

from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

import numpy as np

from descant.score.notation.grid import EIGHTH, QUARTER, SIXTEENTH, NotationGrid
from descant.score.notation.lyrics import TimedSyllable
from descant.score.notation.spelling import SpelledPitch
from descant.score.piece import IntArray

#: Kicks and the pedal hi-hat, which are written with their stems down.
_FOOT_PITCHES = (35, 36, 44)


@dataclass
class WrittenChord:
    """A note, or notes on one stem. `pitches` ascend, and drums have no `spellings`."""

    start: int
    end: int
    pitches: list[int]
    spellings: list[SpelledPitch] = field(default_factory=list)
    syllable: TimedSyllable | None = None


type Voice = list[WrittenChord]


def separate_voices(rows: IntArray) -> tuple[Voice, Voice]:
    """Separate `rows` of (start, pitch, end) into a moving voice and a voice of held notes."""
    moving_voice: Voice = []
    held_voice: Voice = []
    onsets = _group_by_onset(rows)
    next_starts = [*list(onsets)[1:], int(rows[:, 2].max(initial=0))]
    for (start, ends), next_start in zip(onsets.items(), next_starts, strict=False):
        is_held_voice_free = not held_voice or held_voice[-1].end <= start + SIXTEENTH
        min_held_end = max(next_start + EIGHTH, start + QUARTER)
        held_pitches = [
            pitch for pitch, end in ends.items() if is_held_voice_free and end > min_held_end
        ]
        moving_pitches = [pitch for pitch in ends if pitch not in held_pitches]
        for voice, pitches in (held_voice, held_pitches), (moving_voice, moving_pitches):
            if not pitches:
                continue
            end = max(ends[pitch] for pitch in pitches)
            if start % EIGHTH == 0 and start + EIGHTH <= next_start and next_start % SIXTEENTH == 0:
                end = max(end, start + EIGHTH)  # a staccato note needs no sixteenth rest
            if voice is moving_voice and next_start - end <= SIXTEENTH:
                end = next_start  # so short a gap is articulation, not a rest
            if voice:
                voice[-1].end = min(voice[-1].end, start)
            voice.append(WrittenChord(start, end, pitches))
    return moving_voice, held_voice


def separate_drum_voices(rows: IntArray, grid: NotationGrid) -> tuple[Voice, Voice]:
    """Separate `rows` of (start, pitch, end) into the hands' voice and the feet's."""
    is_foot = np.isin(rows[:, 1], _FOOT_PITCHES)
    return _build_drum_voice(rows[~is_foot], grid), _build_drum_voice(rows[is_foot], grid)


def _build_drum_voice(rows: IntArray, grid: NotationGrid) -> Voice:
    """Write each stroke to last until the next, or to the end of its beat."""
    onsets = _group_by_onset(rows)
    boundaries = np.union1d(rows[:, 0], grid.beat_times)
    ends = boundaries[np.searchsorted(boundaries, list(onsets), "right")].tolist()
    return [
        WrittenChord(start, end, list(pitches))
        for (start, pitches), end in zip(onsets.items(), ends, strict=True)
    ]


def _group_by_onset(rows: IntArray) -> dict[int, dict[int, int]]:
    """Map each start to its pitches and their ends. A doubled pitch keeps its longest note."""
    return {
        start: {pitch: end for _, pitch, end in onset_rows}
        for start, onset_rows in groupby(sorted(rows.tolist()), itemgetter(0))
    }
