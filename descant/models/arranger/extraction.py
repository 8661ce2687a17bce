"""Extract the recurring rhythms of a piece's drums, bass and chords as patterns."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import ceil

import numpy as np

from descant.models.representation.grid import HOLD, REST, Grid
from descant.models.representation.pattern import Pattern
from descant.models.representation.quantized_score import (
    LENGTH,
    LENGTH_CLASS_STEPS,
    MEASURE,
    ONSET,
    PITCH,
    STEPS_PER_BEAT,
    QuantizedScore,
)
from descant.score.piece import ROLES, IntArray

MIN_RECURRENCE = 0.45  # the share of a part's measures that must have a note for it to count
MIN_CHORD_SIZE = 2
_ARPEGGIO = "abcb"
_BASS_SYMBOLS = {7: "5", 3: "3", 4: "3"}


def extract_patterns(score: QuantizedScore) -> dict[str, Pattern]:
    """Extract a one-measure pattern from the busiest drum, bass and harmony voice of `score`."""
    steps = Counter(score.measure_steps.tolist()).most_common(1)[0][0]
    patterns: dict[str, Pattern] = {}
    for role in ("drums", "bass", "harmony"):
        voices = [voice.notes for voice in score.voices if ROLES[voice.role] == role]
        notes = max(voices, key=len, default=np.zeros((0, LENGTH + 1), np.int64))
        notes = notes[score.measure_steps[notes[:, MEASURE]] == steps]
        min_count = MIN_RECURRENCE * len(np.unique(notes[:, MEASURE]))
        if role == "drums":
            keys = np.unique(notes[:, PITCH]).tolist()
            lanes = {key: _group_by_onset(notes[notes[:, PITCH] == key], min_count) for key in keys}
            grids = {
                key: _build_grid(dict.fromkeys(lane, ("x", 1)), steps)
                for key, lane in lanes.items()
                if lane
            }
            if grids:
                patterns[role] = Pattern("reference", tuple(grids.values()), tuple(grids))
        elif groups := _group_by_onset(notes, min_count):
            cells = {
                onset: (
                    _choose_symbol(score, rows, role, index),
                    int(np.median(LENGTH_CLASS_STEPS[rows[:, LENGTH]])),
                )
                for index, (onset, rows) in enumerate(groups.items())
            }
            grid = _build_grid(cells, steps)
            patterns[role] = Pattern("reference", (grid,), is_bass=role == "bass")
    return patterns


def _group_by_onset(notes: IntArray, min_measure_count: float) -> dict[int, IntArray]:
    """Group `notes` by onset, for the onsets that at least `min_measure_count` measures have."""
    groups = {onset: notes[notes[:, ONSET] == onset] for onset in np.unique(notes[:, ONSET])}
    return {
        int(onset): rows
        for onset, rows in groups.items()
        if len(np.unique(rows[:, MEASURE])) >= min_measure_count
    }


def _choose_symbol(score: QuantizedScore, rows: IntArray, role: str, index: int) -> str:
    if role == "bass":
        roots = score.chords[rows[:, MEASURE], rows[:, ONSET] // STEPS_PER_BEAT] % 12
        return _BASS_SYMBOLS.get(int(np.bincount((rows[:, PITCH] - roots) % 12).argmax()), "1")
    is_chord = len(rows) >= MIN_CHORD_SIZE * len(np.unique(rows[:, MEASURE]))
    return "x" if is_chord else _ARPEGGIO[index % len(_ARPEGGIO)]


def _build_grid(cells: Mapping[int, tuple[str, int]], measure_steps: int) -> Grid:
    """Build a grid with a cell for each step, from each onset's symbol and length."""
    marks: dict[int, str] = defaultdict(lambda: REST)
    for onset, (symbol, length) in cells.items():
        marks |= dict.fromkeys(range(onset + 1, onset + length), HOLD) | {onset: symbol}
    beat_count = ceil(measure_steps / STEPS_PER_BEAT)
    text = "".join(marks[step] for step in range(beat_count * STEPS_PER_BEAT))
    starts = range(0, len(text), STEPS_PER_BEAT)
    return Grid(tuple(text[start : start + STEPS_PER_BEAT] for start in starts), beat_count)
