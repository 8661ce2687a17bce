"""A decoding batch as arrays on the backend's device, and the step that advances all its rows."""

from typing import NamedTuple

import numpy as np

from descant.models.backends.base import InferenceBackend
from descant.models.backends.kv_cache import KVCache
from descant.models.composer.event_encoder import (
    END,
    EVENT_FIELD_COUNT,
    MAX_MEASURE_NOTES,
    NULL_NOTE,
    EncoderTables,
    EventEncoder,
    Positions,
)
from descant.models.composer.logits_processor import PITCH_BITS, BatchRules
from descant.models.composer.rule_tables import RuleTables, allocate_rule_tables
from descant.models.composer.segment_encoding import SegmentEncoding, compute_spans
from descant.models.nn.arrays import Array
from descant.models.representation.quantized_score import PEDAL, TASTE_SIZE
from descant.score.piece import FloatArray, IntArray

#: The columns of `BatchState.counters` after those of `Positions`.
_PITCH_CLASSES, _MEASURES_LEFT, _EVENT_COUNT = range(4, 7)
_NOTE_INDEX = Positions._fields.index("note_indices")
#: An unused row has no measures left, and stays in slot 0, which no candidate gets.
_IDLE_COUNTERS = np.array([0, compute_spans(0), 2, END, 0, 0, 0])
_SHARED_TABLES = ("step_inputs", "score_measures", "beats", "timelines", "source_offsets")


class PreparedSegment(NamedTuple):
    """All that the candidates of a segment share."""

    encoding: SegmentEncoding
    rules: RuleTables
    given_measure_count: int
    tags: FloatArray
    taste: FloatArray

    @property
    def measure_count(self) -> int:
        return len(self.encoding.closing_actions)


class RowResult(NamedTuple):
    notes: IntArray
    mean_log_prob: float


class BatchState:
    """Up to `backend.max_batch_size` rows, in segments of up to `measure_capacity` measures.

    The tables are divided into slots. A segment's slot has what its rows share, and a row's slot
    has its notes. `example` only gives the tables' shapes.
    """

    def __init__(
        self, backend: InferenceBackend, measure_capacity: int, example: EncoderTables
    ) -> None:
        self._backend, self._xp = backend, backend.array_ops
        xp, batch_size = backend.array_ops, backend.max_batch_size
        self.measure_capacity = measure_capacity
        self._span_capacity = compute_spans(measure_capacity) + 1
        self._note_capacity = (2 * measure_capacity + 2) * MAX_MEASURE_NOTES

        def allocate_slots(table: np.ndarray, capacity: int = measure_capacity) -> Array:
            shape = (batch_size + 1) * capacity, *table.shape[1:]
            return xp.allocate_zeros(shape, table.dtype.type)

        self._tables = EncoderTables(
            **{name: allocate_slots(getattr(example, name)) for name in _SHARED_TABLES},
            note_starts=allocate_slots(example.note_starts, self._span_capacity),
            notes=allocate_slots(example.notes, self._note_capacity),
        )
        self._tables.notes[0] = xp.upload(NULL_NOTE)
        self._rules = RuleTables(*map(allocate_slots, allocate_rule_tables(1)))
        self.cache = KVCache(backend, batch_size)
        self._counters = xp.upload(np.tile(_IDLE_COUNTERS, (batch_size, 1)))
        self._temperatures = xp.upload(np.ones((batch_size, 1), np.float32))
        self._log_probs = xp.allocate_zeros((batch_size,), np.float64)
        self._tags = xp.allocate_zeros((batch_size, len(backend.tags)), np.float32)
        self._taste = xp.allocate_zeros((batch_size, TASTE_SIZE), np.float32)
        noise = xp.allocate_zeros((batch_size, EVENT_FIELD_COUNT), np.float32)
        self._run_step = backend.compile_step(self._decode_step, noise)

    def load_segment(self, slot: int, segment: PreparedSegment) -> None:
        """Copy the shared tables of `segment` to `slot`, from 1."""
        rows = slice(slot * self.measure_capacity, None)
        sources = (*segment.encoding.tables[: len(_SHARED_TABLES)], *segment.rules)
        targets = (*self._tables[: len(_SHARED_TABLES)], *self._rules)
        for target, source in zip(targets, sources, strict=True):
            target[rows][: len(source)] = self._xp.upload(source)

    def start_row(
        self, row: int, slot: int, segment_slot: int, segment: PreparedSegment, temperature: float
    ) -> None:
        """Start `row`, with its notes in `slot`, at the first measure of `segment` to sample."""
        upload, tables = self._xp.upload, segment.encoding.tables
        first_span, first_note = slot * self._span_capacity, slot * self._note_capacity
        note_starts = tables.note_starts + first_note
        self._tables.note_starts[first_span:][: len(note_starts)] = upload(note_starts)
        self._tables.notes[first_note:][: len(tables.notes)] = upload(tables.notes)
        position = segment.encoding.get_start_position(segment.given_measure_count)
        offsets = segment_slot * self.measure_capacity, first_span, first_note, 0
        measures_left = segment.measure_count - segment.given_measure_count
        self._counters[row] = upload(np.array([*np.add(position, offsets), 0, measures_left, 0]))
        self._temperatures[row] = temperature
        self._log_probs[row] = 0
        self._tags[row], self._taste[row] = upload(segment.tags), upload(segment.taste)

    def read_result(self, row: int, slot: int, segment: PreparedSegment) -> RowResult:
        """Read what the finished `row` sampled."""
        download = self._xp.download
        counters = download(self._counters[row])
        position = segment.encoding.get_start_position(segment.given_measure_count)
        first_note = slot * self._note_capacity + position.note_indices
        notes = download(self._tables.notes[first_note : counters[_NOTE_INDEX], : PEDAL + 1])
        return RowResult(notes.copy(), float(self._log_probs[row]) / int(counters[_EVENT_COUNT]))

    def remove_row(self, row: int, last_row: int) -> None:
        """Overwrite `row` with `last_row`, which becomes unused."""
        if row != last_row:
            for array in (
                self._counters,
                self._temperatures,
                self._log_probs,
                self._tags,
                self._taste,
            ):
                array[row] = array[last_row]
            self.cache.copy_row(row, self.cache, last_row)
        self._counters[last_row] = self._xp.get_constant(_IDLE_COUNTERS)

    def run_steps(self, uniform_noise: np.ndarray) -> list[int]:
        """Run a step for each of `uniform_noise` [steps, rows, `EVENT_FIELD_COUNT`].

        Return the rows that are finished.
        """
        row_count = uniform_noise.shape[1]
        if self._backend.is_batch_padded:
            padding = self._backend.max_batch_size - row_count
            uniform_noise = np.pad(uniform_noise, ((0, 0), (0, padding), (0, 0)))
        for step_noise in self._xp.upload(uniform_noise):
            self._run_step(step_noise)
        measures_left = self._xp.download(self._counters[:row_count, _MEASURES_LEFT])
        return np.flatnonzero(measures_left == 0).tolist()

    def _decode_step(self, uniform_noise: Array) -> None:
        """Sample one event for each row: its action and, for a note, the other fields."""
        xp, rows = self._xp, slice(len(uniform_noise))
        counters, temperatures = self._counters[rows], self._temperatures[rows]
        measures, spans, note_indices, last_actions, pitch_classes, measures_left, event_counts = (
            counters.T
        )
        encoder = EventEncoder(
            xp, self._tables, Positions(measures, spans, note_indices, last_actions)
        )
        rules = BatchRules(encoder, self._rules, pitch_classes)

        x, bias = encoder.compute_action_features(), rules.compute_action_bias()
        actions, log_probs, states = self.cache.decode_step(
            "next_action",
            x[:, None],
            self._tags[rows],
            self._taste[rows],
            xp.convert_to_float(bias),
            temperatures,
            uniform_noise[:, :1],
        )
        actions, log_probs, is_active = actions[:, 0], log_probs[:, 0], measures_left > 0
        is_note = (actions < END) & is_active
        note_fields = xp.allocate_zeros((len(x), EVENT_FIELD_COUNT - 1), np.int64)
        if xp.may_be_nonzero(is_note):
            x = encoder.compute_features(x, actions * is_note)
            bias = rules.compute_pitch_bias(x)
            inputs = x, states, xp.convert_to_float(bias), temperatures, uniform_noise[:, 1:]
            note_fields, pitch_log_probs = self._backend.run("next_note", inputs)
            log_probs = log_probs + xp.where(is_note, pitch_log_probs[:, 0], 0.0)

        self._log_probs[rows] += xp.where(is_active, log_probs, 0.0)
        note_indices += encoder.append_events(actions, note_fields, is_active)
        pitch_classes |= xp.get_constant(PITCH_BITS)[note_fields[:, 0]]
        pitch_classes *= is_note
        last_actions[:] = actions
        event_counts += xp.convert_to_int(is_active)
        closed_counts = xp.convert_to_int(is_active & ~is_note)
        measures_left -= closed_counts
        opened_counts = closed_counts * (measures_left > 0)
        measures += opened_counts
        spans += compute_spans(opened_counts) - compute_spans(0)
        note_starts = self._tables.note_starts
        note_starts[spans] = xp.where(
            opened_counts[:, None] > 0, note_indices[:, None], note_starts[spans]
        )
