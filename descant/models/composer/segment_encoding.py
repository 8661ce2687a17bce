"""Encode the given notes of segments: the tables that the features read, and the events."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from descant.models.composer.event_encoder import (
    CHORD,
    COLUMNS,
    END,
    END_TIME,
    NULL_NOTE,
    RANK,
    REPEAT,
    REPEAT_LAGS,
    SOURCE_BITS,
    STEP_COLUMN_COUNT,
    EncoderTables,
    EventEncoder,
    Positions,
    locate_notes,
)
from descant.models.composer.segment import (
    DRUMS,
    MEASURE_INPUTS,
    NO_PITCH_CLASS,
    ONSET_MASKS,
    Segment,
)
from descant.models.composer.segment_context import (
    SegmentContext,
    build_context,
    compute_offsets,
    concatenate_ints,
)
from descant.models.nn.arrays import NUMPY_OPS
from descant.models.representation.quantized_score import (
    CHORD_BITS,
    LENGTH,
    MAX_MEASURE_BEATS,
    MEASURE,
    NO_CHORD,
    ONSET,
    PEDAL,
    PITCH,
    STEPS_PER_BEAT,
)
from descant.score.piece import IntArray

#: A measure repeats another even if its notes' lengths differ by this many classes.
_MAX_REPEAT_LENGTH_DIFFERENCE = 2
_DRUM_PITCH_OFFSET = 128
_CHORD_BITS = np.array(CHORD_BITS)
_ROOTS = np.append(np.arange(NO_CHORD) % 12, NO_PITCH_CLASS)
_IS_LATER_BEAT = np.arange(2 * MAX_MEASURE_BEATS) > np.arange(MAX_MEASURE_BEATS)[:, None]


class SegmentEncoding(NamedTuple):
    """`closing_actions` has, for each measure of `tables`, `END` or the repeat that encodes it."""

    context: SegmentContext
    tables: EncoderTables
    closing_actions: IntArray

    def get_start_position(self, measure: int) -> Positions:
        """Return the position, as integers, at the start of row `measure` of a single segment."""
        span = compute_spans(measure)
        last_action = self.closing_actions[measure - 1] if measure else END
        return Positions(measure, span, self.tables.note_starts[span, 0], last_action)

    def encode_events(
        self, max_events: int | None = None, measure_count: int | None = None
    ) -> tuple[IntArray, IntArray, IntArray]:
        """Return the features [events, `COLUMNS`], the events, and each segment's event count.

        It covers the first `measure_count` measures, and at most `max_events` of each segment.
        """
        tables, closing_actions = self.tables, self.closing_actions[:measure_count]
        measures = np.arange(len(closing_actions))
        first_notes, end_notes = tables.note_starts[compute_spans(measures)][:, [0, END]].T
        counts = np.where(closing_actions == END, end_notes - first_notes, 0) + 1
        first_events = compute_offsets(counts)
        owners = self.context.segment_indices[measures]
        earlier_counts = first_events - first_events[owners.searchsorted(owners)]
        kept_counts = (
            counts if max_events is None else (max_events - earlier_counts).clip(0, counts)
        )
        measures = measures.repeat(kept_counts)
        indices = _count_within_runs(kept_counts)
        note_indices = first_notes[measures] + indices
        is_note = indices < counts[measures] - 1
        events = tables.notes[note_indices * is_note, ONSET : PEDAL + 1]
        onsets = events[:, 0].copy()
        events[:, 0] = np.where(is_note, onsets, closing_actions[measures])
        is_first = earlier_counts[measures] + indices == 0
        last_actions = np.where(is_first, END, np.roll(events[:, 0], 1))
        positions = Positions(measures, compute_spans(measures), note_indices, last_actions)
        encoder = EventEncoder(NUMPY_OPS, tables, positions)
        features = encoder.compute_features(encoder.compute_action_features(), onsets)
        features[~is_note, STEP_COLUMN_COUNT:] = 0
        return features, events, np.bincount(owners[measures])


def compute_spans[T: (int, IntArray)](measures: T) -> T:
    """Compute the spans of the rows `measures` of tables from `encode_segments`."""
    return 1 + 2 * measures


def encode_segments(segments: Sequence[Segment]) -> SegmentEncoding:
    """Encode each segment's own notes. A measure that is yet to be composed is empty."""
    context = build_context(segments)
    rows = np.arange(len(context.steps))
    is_run_start = np.diff(context.indices, prepend=-2) != 1
    is_run_start |= np.diff(context.segment_indices, prepend=-1) != 0
    run_starts = np.maximum.accumulate(rows * is_run_start)
    lag_rows = rows[:, None] - REPEAT_LAGS
    is_lag_known = lag_rows >= run_starts[:, None]
    lag_rows *= is_lag_known
    is_known = np.column_stack([is_lag_known, context.reference_steps > 0])
    source_steps = np.column_stack([context.steps[lag_rows], context.reference_steps])
    is_comparable = is_known & (source_steps == context.steps[:, None])
    chords = context.chords[:, None, :MAX_MEASURE_BEATS]
    source_chords = np.hstack([chords[lag_rows, 0], context.reference_chords[:, None]])
    has_same_chords = is_comparable & (source_chords == chords).all(2)

    voice_notes, own_ranges, reference_ranges = _collect_notes(segments, context)
    comparable_bits = is_comparable @ SOURCE_BITS
    closing_actions = _find_repeats(voice_notes, own_ranges, reference_ranges, comparable_bits)
    ranges = np.array(reference_ranges + own_ranges)
    note_starts, notes, note_indices = _lay_out_notes(voice_notes, ranges, is_run_start)
    tables = EncoderTables(
        step_inputs=_build_step_inputs(context, comparable_bits, has_same_chords @ SOURCE_BITS),
        score_measures=context.measures,
        beats=_build_beats(context),
        timelines=context.timelines,
        source_offsets=is_known * np.array([*(-2 * lag for lag in REPEAT_LAGS), 1]),
        note_starts=note_starts,
        notes=notes,
    )
    note_rows = np.zeros(len(notes), np.int64)
    note_rows[note_indices] = np.tile(rows, 2).repeat(ranges[:, 1] - ranges[:, 0])
    locate_notes(NUMPY_OPS, tables, notes, note_rows)
    references = slice(1, note_starts[-1, END])
    reference_beats = notes[references, ONSET] // STEPS_PER_BEAT
    notes[references, CHORD] = context.reference_chords[note_rows[references], reference_beats]
    null_indices = note_starts[compute_spans(rows[is_run_start]), 0] - 1
    notes[null_indices, END_TIME] = context.times[is_run_start]
    return SegmentEncoding(context, tables, closing_actions)


def _count_within_runs(counts: IntArray) -> IntArray:
    """Concatenate `range(count)` for each of `counts`."""
    return np.arange(counts.sum()) - compute_offsets(counts).repeat(counts)


def _collect_notes(
    segments: Sequence[Segment], context: SegmentContext
) -> tuple[IntArray, list[list[int]], list[list[int]]]:
    """Return the voices' notes, and the ranges in them of each measure and of its reference."""
    groups = [segment.voice.notes for segment in segments]
    notes = concatenate_ints(groups)
    stride = max(len(segment.score.measure_steps) for segment in segments) + 1
    keys = notes[:, MEASURE] + stride * np.arange(len(groups)).repeat(list(map(len, groups)))
    own_ranges, reference_ranges = (
        keys.searchsorted(np.add.outer(measures + stride * context.segment_indices, (0, 1)))
        for measures in (context.measures, context.reference_measures)
    )
    return notes, own_ranges.tolist(), reference_ranges.tolist()


def _find_repeats(
    notes: IntArray,
    own_ranges: list[list[int]],
    reference_ranges: list[list[int]],
    comparable_bits: IntArray,
) -> IntArray:
    """Return each measure's closing action. A repeat's entry in `own_ranges` becomes its source's.

    This is sequential, as a measure is compared with what its source was encoded as.
    """
    onsets, pitches, lengths = (
        notes[:, column].astype(np.uint8).tobytes() for column in (ONSET, PITCH, LENGTH)
    )
    actions = np.full(len(own_ranges), END)
    for row, bits in enumerate(comparable_bits.tolist()):
        first, end = own_ranges[row]
        own_pitches = pitches[first:end]
        for index, lag in enumerate((*REPEAT_LAGS, 0)):
            if first == end or not bits >> index & 1:
                continue
            source_first, source_end = own_ranges[row - lag] if lag else reference_ranges[row]
            source = slice(source_first, source_end)
            if own_pitches != pitches[source] or onsets[first:end] != onsets[source]:
                continue
            differences = map(int.__sub__, lengths[first:end], lengths[source], strict=True)
            if max(map(abs, differences)) <= _MAX_REPEAT_LENGTH_DIFFERENCE:
                own_ranges[row], actions[row] = [source_first, source_end], REPEAT + index
                break
    return actions


def _lay_out_notes(
    voice_notes: IntArray, ranges: IntArray, is_run_start: IntArray
) -> tuple[IntArray, IntArray, IntArray]:
    """Build `note_starts` and `notes`, and return the indices of the notes that are not null.

    `ranges` [2 * measures, 2] in `voice_notes` are those of the references, then of the measures.
    """
    measure_count = len(is_run_start)
    counts = ranges[:, 1] - ranges[:, 0]
    null_counts = np.append(np.zeros(measure_count, np.int64), is_run_start)
    first_indices = 1 + compute_offsets(counts) + null_counts.cumsum()
    groups, indices = np.arange(len(counts)).repeat(counts), _count_within_runs(counts)
    given_notes = voice_notes.take(ranges[groups, 0] + indices, 0)
    step_keys = groups * (END + 1) + given_notes[:, ONSET]
    starts = np.bincount(step_keys + 1, minlength=len(counts) * (END + 1)).reshape(-1, END + 1)
    starts[:, 0] = first_indices
    starts = starts.cumsum(1)
    note_indices = first_indices[groups] + indices
    notes = np.tile(NULL_NOTE, (starts[-1, END] + 1, 1))  # The last one is read, but not used.
    notes[note_indices, : PEDAL + 1] = given_notes
    notes[note_indices, RANK] = note_indices - starts.ravel()[step_keys] + 1
    note_starts = np.zeros((1 + len(counts), END + 1), np.int64)
    note_starts[2::2], note_starts[1::2] = starts[:measure_count], starts[measure_count:]
    return note_starts, notes, note_indices


def _build_step_inputs(
    context: SegmentContext, comparable_bits: IntArray, same_chord_bits: IntArray
) -> IntArray:
    inputs = np.zeros((len(context.steps), STEP_COLUMN_COUNT), np.int64)
    inputs[:, : len(MEASURE_INPUTS)] = context.inputs
    first_mask = COLUMNS[ONSET_MASKS[0]]
    inputs[:, first_mask : first_mask + len(ONSET_MASKS)] = context.onset_masks
    for name, values in (
        ("pitch", _DRUM_PITCH_OFFSET * (inputs[:, COLUMNS["role"]] == DRUMS)),
        ("repeats", comparable_bits),
        ("same chords", same_chord_bits),
        ("chord 1", _CHORD_BITS[context.chords[:, 0]]),
        ("chord 3", _CHORD_BITS[context.chords[:, 2]]),
        ("next chord", _CHORD_BITS[context.chords[:, MAX_MEASURE_BEATS]]),
        ("measure steps", context.steps),
        ("time", context.times),
    ):
        inputs[:, COLUMNS[name]] = values
    return inputs


def _build_beats(context: SegmentContext) -> IntArray:
    """Build `EncoderTables.beats`. A chord that lasts through the next measure has no change."""
    chords = context.chords[:, :MAX_MEASURE_BEATS]
    change_beats = ((context.chords[:, None] != chords[..., None]) & _IS_LATER_BEAT).argmax(2)
    later_chords = np.where(
        change_beats, np.take_along_axis(context.chords, change_beats, 1), chords
    )
    changes = change_beats * STEPS_PER_BEAT
    changes += (change_beats >= MAX_MEASURE_BEATS) * (context.steps[:, None] - END)
    later_roots = np.where(change_beats, later_chords % 12, NO_PITCH_CLASS)
    tones, later_tones = _CHORD_BITS[chords], _CHORD_BITS[later_chords]
    return np.stack([chords, _ROOTS[chords], later_roots, tones, later_tones, changes], 2)
