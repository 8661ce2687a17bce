"""The composer's events, and its input features at each one. Training and decoding share this code.

An event is a note, the end of a measure, or a repeat of an earlier measure. Besides the segment's
context, each step gets four *lookbacks*: the note that came next at this point of the measures 1, 2
and 4 back and of the reference. They let a small network continue a pattern, transpose it to a new
chord, or vary a theme, without having to learn to attend to it.

The features are a function of `EncoderTables` and of `Positions` in them. Training passes the
position of every event of a batch; decoding passes one for each candidate, in numpy or on a GPU.
"""

from typing import NamedTuple

import numpy as np

from descant.models.composer.segment import MEASURE_INPUTS, NO_PITCH_CLASS, ONSET_MASKS
from descant.models.nn.arrays import Array, ArrayOps
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import (
    LENGTH,
    MAX_MEASURE_STEPS,
    MAX_NOTES_PER_ONSET,
    MEASURE,
    NO_CHORD,
    ONSET,
    PEDAL,
    PITCH,
    STEPS_PER_BEAT,
    VELOCITY,
)

REPEAT_LAGS = (1, 2, 4, 8)
#: A measure's sources, which it may repeat: one for each lag, then the reference.
SOURCE_COUNT = len(REPEAT_LAGS) + 1
#: Actions below `END` are onsets. The repeats follow it, one for each source.
END = MAX_MEASURE_STEPS
REPEAT = END + 1
ACTION_COUNT = REPEAT + SOURCE_COUNT
#: An event is its action and, for a note, its pitch, length class, velocity class and pedal.
EVENT_FIELD_COUNT = 5
MAX_MEASURE_NOTES = MAX_MEASURE_STEPS * MAX_NOTES_PER_ONSET
SOURCE_BITS = 1 << np.arange(SOURCE_COUNT)
_LOOKBACK_SOURCES = np.array([0, 1, 2, 4])
LOOKBACK_COUNT = len(_LOOKBACK_SOURCES)
NO_LENGTH, NO_VELOCITY = len(score_layout.LENGTH_CLASS_STEPS), score_layout.VELOCITY_CLASS_COUNT
_UNKNOWN_ONSET = END + 1
#: Leaps are clipped to this range of semitones, and counted from its bottom.
_MIN_LEAP, _MAX_LEAP, _NO_LEAP = -12, 13, 26
#: The steps since the last onset, and the sixteenths until the next chord, are clipped to this.
_MAX_DISTANCE, _NO_DISTANCE = 24, 25
_STEPS_PER_SIXTEENTH = STEPS_PER_BEAT // 4

#: The columns of `EncoderTables.notes` after those of `Voice.notes`: how many notes of its onset
#: reach up to this one, its chord, and the step from the segment's start at which it ends.
RANK, CHORD, END_TIME = range(PEDAL + 1, PEDAL + 4)
NULL_NOTE = np.array([0, 0, 0, NO_LENGTH, NO_VELOCITY, 0, 0, 0, 0])
#: The columns of `EncoderTables.beats`. The change is the step of the next other chord, or 0.
BEAT_COLUMNS = ("chord", "root", "later root", "chord tones", "later tones", "change")


def _expand_lookback_columns(sizes: dict[str, int]) -> dict[str, int]:
    return {
        f"lookback {index} {name}": size
        for index in range(LOOKBACK_COUNT)
        for name, size in sizes.items()
    }


# The order and the sizes of these columns are part of the checkpoint format; their names are not.
#: Categorical inputs before the action is chosen, and how many values each has.
STEP_INPUTS = {
    **MEASURE_INPUTS,
    "action": ACTION_COUNT,
    "rank": MAX_NOTES_PER_ONSET + 1,
    "pitch": 256,  # drum keys follow the 128 pitches
    "pitch class": NO_PITCH_CLASS + 1,
    "leap": _NO_LEAP + 1,
    "length": NO_LENGTH + 1,
    "velocity": NO_VELOCITY + 1,
    "pedal": 2,
    "release": MAX_MEASURE_STEPS + 2,
    "repeats": 2 ** (len(REPEAT_LAGS) + 1),
    "same chords": 2 ** (len(REPEAT_LAGS) + 1),
    **_expand_lookback_columns({"onset": _UNKNOWN_ONSET + 1, "match": 4}),
}
#: Other numbers before the action: sets as bits, then plain values.
STEP_EXTRAS = (*ONSET_MASKS, "chord 1", "chord 3", "next chord", "cursor", "measure steps", "time")
#: Categorical inputs once the onset is known.
NOTE_INPUTS = {
    "onset": MAX_MEASURE_STEPS,
    "beat step": STEPS_PER_BEAT,
    "gap": _NO_DISTANCE + 1,
    "note rank": MAX_NOTES_PER_ONSET,
    "root": NO_PITCH_CLASS + 1,
    "chord": NO_CHORD + 1,
    "later root": NO_PITCH_CLASS + 1,
    "chord remainder": _NO_DISTANCE + 1,
    "melody": 128,
    "bass": NO_PITCH_CLASS + 1,
    **_expand_lookback_columns(
        {"pitch": 256, "length": NO_LENGTH + 1, "velocity": NO_VELOCITY + 1, "fit": 6}
    ),
}
#: Pitch-class sets as bits, the pitches that others are measured from, and likely pitches.
NOTE_EXTRAS = (
    "chord tones", "later tones", "sounding", "previous", "floor",
    *_expand_lookback_columns({"same": 0, "moved up": 0, "moved down": 0, "same leap": 0}),
)  # fmt: skip
COLUMNS = {
    name: index
    for index, name in enumerate((*STEP_INPUTS, *STEP_EXTRAS, *NOTE_INPUTS, *NOTE_EXTRAS))
}
STEP_COLUMN_COUNT = len(STEP_INPUTS) + len(STEP_EXTRAS)
#: For each feature of a lookback, its column for every lookback.
LOOKBACK_COLUMNS = {
    name.removeprefix("lookback 0 "): slice(
        index,
        COLUMNS[name.replace("0", str(LOOKBACK_COUNT - 1))] + 1,
        COLUMNS[name.replace("0", "1")] - index,
    )
    for name, index in COLUMNS.items()
    if name.startswith("lookback 0 ")
}

_LENGTH_STEPS = np.append(score_layout.LENGTH_CLASS_STEPS, 0)
_PITCHES, _STEP_EDGES = np.arange(128), np.arange(END + 1)
_NOTE_OFFSETS, _ADJACENT_OFFSETS = np.arange(MAX_MEASURE_NOTES), np.array([-2, -1])
#: By the previous pitch and the pitch, each 0 if there is none.
_LEAPS = np.where(
    np.outer(_PITCHES, _PITCHES),
    (_PITCHES - _PITCHES[:, None]).clip(_MIN_LEAP, _MAX_LEAP) - _MIN_LEAP,
    _NO_LEAP,
)
#: By pitch, with the drum keys after the 128 pitches.
_PITCH_CLASSES = np.full(256, NO_PITCH_CLASS)
_PITCH_CLASSES[1:128] = _PITCHES[1:] % 12
#: By the step of a chord change, or 0, and by onset.
_CHORD_REMAINDERS = (np.arange(2 * END)[:, None] - np.arange(END)) // _STEPS_PER_SIXTEENTH
_CHORD_REMAINDERS = _CHORD_REMAINDERS.clip(0, _MAX_DISTANCE)
_CHORD_REMAINDERS[0] = _NO_DISTANCE
#: By the cursor plus 1, and by onset.
_GAPS = (np.arange(END) - np.arange(-1, END)[:, None]).clip(0, _MAX_DISTANCE)
_GAPS[0] = _NO_DISTANCE
#: By action: how much it adds to each of a measure's `note_starts`, besides repeated notes.
_START_INCREMENTS = (np.arange(ACTION_COUNT)[:, None] < _STEP_EDGES).astype(np.int64)


class EncoderTables(NamedTuple):
    """The measures of any number of segments, in encoding order, and their notes.

    A *span* is a row of `note_starts`. Each measure has one, followed by one for its reference.
    Span 0 is empty, and note 0 is `NULL_NOTE`, as is the note before each run of adjacent measures.
    """

    #: [measures, `STEP_COLUMN_COUNT`] at the measure's start, without the last note and the
    #: lookbacks. "pitch" is 128 for drums; "repeats" has the known sources of the same length.
    step_inputs: Array
    score_measures: Array  # [measures]
    beats: Array  # [measures, beats, `BEAT_COLUMNS`]
    timelines: Array  # [measures, steps, 3], as in `SegmentContext`
    source_offsets: Array  # [measures, sources], from the measure's span; 0 if it is not known
    note_starts: Array  # [spans, steps + 1], the index of the first note at or after each step
    notes: Array  # [notes, columns of `NULL_NOTE`], with repeats expanded


class Positions(NamedTuple):
    """For each row: the open measure, its span, the next note's index, and the last action."""

    measures: Array
    spans: Array
    note_indices: Array
    last_actions: Array


class EventEncoder:
    """What is known at `positions`. Each attribute has a row for each of them.

    `cursors` has the latest onset of the open measure, or -1, and `chord_sizes` its note count.
    `releases` has the steps from the measure's start to the last note's end.
    """

    def __init__(self, xp: ArrayOps, tables: EncoderTables, positions: Positions) -> None:
        self.xp, self.tables, self.positions = xp, tables, positions
        measures, spans, note_indices, _ = positions
        self.step_inputs = tables.step_inputs[measures]
        self.measure_steps = self.step_inputs[:, COLUMNS["measure steps"]]
        self.times = self.step_inputs[:, COLUMNS["time"]]
        self.pitch_offsets = self.step_inputs[:, COLUMNS["pitch"]]
        self.first_note_indices = tables.note_starts[spans, 0]
        self.note_counts = note_indices - self.first_note_indices
        self.has_notes = self.note_counts > 0
        recent_notes = tables.notes[note_indices[:, None] + xp.get_constant(_ADJACENT_OFFSETS)]
        self.previous_pitches, self.last_notes = recent_notes[:, 0, PITCH], recent_notes[:, 1]
        self.last_pitches = self.last_notes[:, PITCH]
        self.cursors = xp.where(self.has_notes, self.last_notes[:, ONSET], -1)
        self.chord_sizes = self.last_notes[:, RANK] * self.has_notes
        self.releases = self.last_notes[:, END_TIME] - self.times

        offsets = tables.source_offsets[measures]
        self.source_spans = xp.where(offsets != 0, spans[:, None] + offsets, 0)
        source_ends = tables.note_starts[self.source_spans, END]
        has_source_notes = source_ends > tables.note_starts[self.source_spans, 0]
        source_bits = (has_source_notes * xp.get_constant(SOURCE_BITS)).sum(1)
        self.repeatable_bits = self.step_inputs[:, COLUMNS["repeats"]] & source_bits
        lookback_sources = xp.get_constant(_LOOKBACK_SOURCES)
        self._lookback_spans = self.source_spans[:, lookback_sources]
        self._lookback_ends = source_ends[:, lookback_sources]

    def _find_lookback_notes(self, onsets: Array) -> tuple[Array, Array]:
        """Find the first and the end index [rows, lookbacks] of each one's notes at `onsets`."""
        flat_indices = self._lookback_spans * (END + 1) + onsets[:, None]
        note_starts = self.tables.note_starts.reshape(-1)
        return note_starts[flat_indices], note_starts[flat_indices + 1]

    def compute_action_features(self) -> Array:
        """Compute the values [rows, `STEP_COLUMN_COUNT`] of `STEP_INPUTS` and `STEP_EXTRAS`."""
        xp, notes, last_notes = self.xp, self.tables.notes, self.last_notes
        last_onsets = xp.maximum(self.cursors, 0)
        first_indices, end_indices = self._find_lookback_notes(last_onsets)
        next_indices = first_indices + self.chord_sizes[:, None]
        has_counterpart = (next_indices <= end_indices) & self.has_notes[:, None]
        next_indices = xp.minimum(next_indices, end_indices)
        is_same_pitch = notes[next_indices - 1, PITCH] == self.last_pitches[:, None]
        next_onsets = xp.where(next_indices < self._lookback_ends, notes[next_indices, ONSET], END)
        # The match: 1 if it has no note where the last one was, 2 if another pitch, 3 if equal.
        matches = 1 + has_counterpart * (1 + is_same_pitch)
        is_known = self._lookback_spans > 0
        pitches = self.last_pitches + self.pitch_offsets
        x = self.step_inputs + 0
        for name, values in (
            ("action", self.positions.last_actions),
            ("rank", self.chord_sizes),
            ("pitch", pitches),
            ("pitch class", xp.get_constant(_PITCH_CLASSES)[pitches]),
            ("leap", xp.get_constant(_LEAPS)[self.previous_pitches, self.last_pitches]),
            ("length", last_notes[:, LENGTH]),
            ("velocity", last_notes[:, VELOCITY]),
            ("pedal", last_notes[:, PEDAL]),
            ("release", xp.minimum(xp.maximum(self.releases, -1), MAX_MEASURE_STEPS) + 1),
            ("repeats", self.repeatable_bits),
            ("cursor", self.cursors),
            ("time", self.times + last_onsets),
        ):
            x[:, COLUMNS[name]] = values
        x[:, LOOKBACK_COLUMNS["onset"]] = xp.where(is_known, next_onsets, _UNKNOWN_ONSET)
        x[:, LOOKBACK_COLUMNS["match"]] = matches * is_known
        return x

    def compute_features(self, action_features: Array, onsets: Array) -> Array:
        """Extend `action_features` to all `COLUMNS`, for a note at each row's step in `onsets`."""
        xp, tables, measures = self.xp, self.tables, self.positions.measures
        is_stacked = onsets == self.cursors
        ranks = self.chord_sizes * is_stacked
        beats = tables.beats[measures, onsets // STEPS_PER_BEAT]
        chords, roots, later_roots, chord_tones, later_tones, changes = beats.T
        melody_pitches, bass_pitches, sounding = tables.timelines[measures, onsets].T

        first_indices, end_indices = self._find_lookback_notes(onsets)
        indices = first_indices + ranks[:, None]
        has_counterpart = indices < end_indices
        span_starts = tables.note_starts[self._lookback_spans, 0]
        has_notes = self._lookback_ends > span_starts
        indices = xp.minimum(xp.minimum(indices, end_indices), self._lookback_ends - 1) * has_notes
        notes = tables.notes[indices]
        pitches, chord_shifts = notes[..., PITCH], chords[:, None] - notes[..., CHORD]
        moved_up = pitches + chord_shifts % 12
        same_leap = self.last_pitches[:, None] + pitches - tables.notes[indices - 1, PITCH]

        x = xp.allocate_zeros((len(onsets), len(COLUMNS)), np.int64)
        x[:, :STEP_COLUMN_COUNT] = action_features
        for name, values in (
            ("onset", onsets),
            ("beat step", onsets % STEPS_PER_BEAT),
            ("gap", xp.get_constant(_GAPS)[self.cursors + 1, onsets]),
            ("note rank", ranks % MAX_NOTES_PER_ONSET),
            ("root", roots),
            ("chord", chords),
            ("later root", later_roots),
            ("chord remainder", xp.get_constant(_CHORD_REMAINDERS)[changes, onsets]),
            ("melody", melody_pitches),
            ("bass", xp.get_constant(_PITCH_CLASSES)[xp.convert_to_int(bass_pitches)]),
            ("chord tones", chord_tones),
            ("later tones", later_tones),
            ("sounding", sounding),
            ("previous", self.last_pitches),
            ("floor", self.last_pitches * is_stacked),
        ):
            x[:, COLUMNS[name]] = values
        for name, values in (
            ("pitch", (pitches + self.pitch_offsets[:, None]) * has_notes),
            ("length", notes[..., LENGTH]),
            ("velocity", notes[..., VELOCITY]),
            ("fit", (1 + (chord_shifts == 0) + 2 * has_counterpart) * has_notes),
            ("same", pitches),
            ("moved up", moved_up * has_notes),
            ("moved down", (moved_up - 12) * has_notes),
            ("same leap", same_leap * (indices > span_starts)),
        ):
            x[:, LOOKBACK_COLUMNS[name]] = values
        return x

    def append_events(self, actions: Array, note_fields: Array, is_active: Array) -> Array:
        """Write the events of the rows that are `is_active`, and return each one's new note count.

        `note_fields` [rows, 4] counts only where the action is an onset. No two active rows may
        share a span, and each needs capacity for `MAX_MEASURE_NOTES` after its last note.
        """
        xp, tables = self.xp, self.tables
        measures, spans, note_indices, _ = self.positions
        actions = xp.where(is_active, actions, END)
        is_note = actions < END
        onsets = actions * is_note
        tables.notes[note_indices, ONSET] = onsets
        tables.notes[note_indices, PITCH : PEDAL + 1] = note_fields
        tables.notes[note_indices, RANK] = 1 + self.chord_sizes * (onsets == self.cursors)

        is_repeated = (actions - REPEAT)[:, None] == xp.get_constant(_NOTE_OFFSETS)[:SOURCE_COUNT]
        source_starts = tables.note_starts[(self.source_spans * is_repeated).sum(1)]
        increments = source_starts - source_starts[:, :1]
        increments += xp.get_constant(_START_INCREMENTS)[actions]
        tables.note_starts[spans] += increments
        counts = increments[:, END]
        # Every row copies as many notes as any may need. Those past its count are never read.
        offsets = xp.get_constant(_NOTE_OFFSETS)[: xp.find_upper_bound(counts, MAX_MEASURE_NOTES)]
        first_indices = xp.where(is_note, note_indices, source_starts[:, 0])
        notes = tables.notes[first_indices[:, None] + offsets]
        locate_notes(xp, tables, notes, measures[:, None])
        tables.notes[note_indices[:, None] + offsets] = notes
        return counts


def locate_notes(xp: ArrayOps, tables: EncoderTables, notes: Array, measures: Array) -> None:
    """Set the columns of `notes` [..., columns] that depend on their `measures` in `tables`."""
    onsets = notes[..., ONSET]
    notes[..., MEASURE] = tables.score_measures[measures]
    notes[..., CHORD] = tables.beats[measures, onsets // STEPS_PER_BEAT, 0]
    lengths = xp.get_constant(_LENGTH_STEPS)[notes[..., LENGTH]]
    notes[..., END_TIME] = tables.step_inputs[measures, COLUMNS["time"]] + onsets + lengths
