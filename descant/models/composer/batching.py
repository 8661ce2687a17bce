"""Continuous batching: decode many segments at once, for any number of requests.

A request joins a running batch as soon as there is capacity, and each candidate leaves when done.
A new melody that copies the corpus is sampled again.
"""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from descant.models.backends.base import InferenceBackend
from descant.models.backends.kv_cache import KVCache
from descant.models.composer.batch_state import BatchState, PreparedSegment
from descant.models.composer.candidate import Candidate
from descant.models.composer.copy_screen import is_corpus_copy
from descant.models.composer.event_encoder import ACTION_COUNT, EVENT_FIELD_COUNT, STEP_COLUMN_COUNT
from descant.models.composer.segment import MELODY
from descant.models.composer.segment_encoding import encode_segments
from descant.progress import check_cancellation
from descant.score.piece import FloatArray

#: A prompt may fill this fraction of the attention window.
_MAX_PROMPT_FRACTION = 1 / 3
#: The copy screen restarts each candidate of a request this many times at most.
MAX_RESTARTS = 5
#: A batch is reallocated for a segment that is longer than this.
_MIN_MEASURE_CAPACITY = 24
#: An idle batch on the CPU is freed after this long. A full one takes about 100 MB.
_IDLE_TIMEOUT_SECONDS = 3.0


@dataclass(eq=False)
class DecodeRequest:
    """Candidates that differ only in their `rng`, and in their `temperature`."""

    candidates: list[Candidate]
    tags: FloatArray
    taste: FloatArray
    future: Future[None] = field(default_factory=Future)
    is_active: bool = True
    #: The requests of one thread are one job, and jobs share a batch equally.
    job_id: int = field(default_factory=threading.get_ident)

    def __post_init__(self) -> None:
        candidate = self.candidates[0]
        encoding, given_count = encode_segments([candidate.segment]), candidate.given_measure_count
        rules = candidate.processor.build_tables(encoding, given_count)
        self.prepared = PreparedSegment(encoding, rules, given_count, self.tags, self.taste)
        #: The features of the given events, if there are any.
        self.prompt = encoding.encode_events(None, given_count)[0] if given_count else None
        self.unfinished_count = len(self.candidates)
        self._restart_counts = Counter[Candidate]()

    def should_restart(self, candidate: Candidate) -> bool:
        """Return whether the finished `candidate` is a corpus melody that has a restart left.

        A variation is exempt: its reference has been screened, or is the user's own music.
        """
        segment = candidate.segment
        is_new_melody = segment.voice.role == MELODY and (segment.reference < 0).all()
        self._restart_counts[candidate] += 1
        can_restart = is_new_melody and self._restart_counts[candidate] <= MAX_RESTARTS
        return bool(can_restart and is_corpus_copy(candidate.notes))


class _Row(NamedTuple):
    """A candidate in a batch, with the slots of `BatchState` for its notes and for its segment."""

    candidate: Candidate
    request: DecodeRequest
    slot: int
    segment_slot: int


class BatchDecoder:
    """Gives each request to the least loaded of `backend.worker_count` batches."""

    def __init__(self, backend: InferenceBackend) -> None:
        self.backend = backend
        self._workers = [_BatchWorker(backend) for _ in range(backend.worker_count)]
        self._thread_state = threading.local()

    @contextmanager
    def submit_request(self, request: DecodeRequest) -> Iterator[DecodeRequest]:
        """Start decoding `request`. It is cancelled if it is unfinished when the context exits."""
        self._wait_for_capacity()
        self._thread_state.requests.append(request)
        try:
            min(self._workers, key=lambda worker: worker.candidate_count).enqueue_request(request)
            yield request
        finally:
            request.is_active = False
            self._thread_state.requests = self._list_unfinished_requests()

    def _list_unfinished_requests(self) -> list[DecodeRequest]:
        requests = getattr(self._thread_state, "requests", [])
        return [request for request in requests if request.is_active and not request.future.done()]

    def _wait_for_capacity(self) -> None:
        """Block while this thread's requests fill every batch, so that its job can be paused."""
        capacity = self.backend.worker_count * self.backend.max_batch_size
        while True:
            self._thread_state.requests = requests = self._list_unfinished_requests()
            if sum(len(request.candidates) for request in requests) < capacity:
                return
            wait([request.future for request in requests], return_when=FIRST_COMPLETED)
            check_cancellation()


class _BatchWorker:
    """One batch, and the thread that steps it for as long as it has work."""

    def __init__(self, backend: InferenceBackend) -> None:
        self._backend = backend
        self._state: BatchState | None = None
        self._prompt_cache = KVCache(backend, 1)
        self._queue: list[DecodeRequest] = []
        self._rows: list[_Row] = []
        self._lock = threading.Lock()
        self._is_running = False
        self._idle_timer: threading.Timer | None = None
        self.candidate_count = 0

    def enqueue_request(self, request: DecodeRequest) -> None:
        with self._lock:
            self._queue.append(request)
            self.candidate_count += len(request.candidates)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run_loop, name="composer").start()

    def _run_loop(self) -> None:
        while self._has_work():
            finished_rows: list[int] = []
            try:
                self._admit_requests()
                if self._state and self._rows:
                    finished_rows = self._run_steps(self._state)
            except Exception as error:  # raised by the threads that wait for these requests
                for request in {row.request for row in self._rows if row.request.is_active}:
                    request.is_active = False
                    request.future.set_exception(error)
            self._remove_rows(finished_rows)

    def _has_work(self) -> bool:
        with self._lock:
            self._is_running = bool(self._rows or self._queue)
            if not self._is_running and not self._backend.is_batch_padded:
                if self._idle_timer:
                    self._idle_timer.cancel()
                self._idle_timer = threading.Timer(_IDLE_TIMEOUT_SECONDS, self._free_idle_state)
                self._idle_timer.daemon = True
                self._idle_timer.start()
            return self._is_running

    def _free_idle_state(self) -> None:
        with self._lock:
            if not self._is_running:
                self._state = None

    def _admit_requests(self) -> None:
        """Admit queued requests while they fit, those of the job with the fewest rows first."""
        while self._queue:
            row_counts = Counter(row.request.job_id for row in self._rows)
            first_index = len(self._rows)
            with self._lock:
                request = min(self._queue, key=lambda queued: row_counts[queued.job_id])
                measure_count = request.prepared.measure_count
                state = self._state
                if state and measure_count > state.measure_capacity:
                    state = None
                is_full = first_index + len(request.candidates) > self._backend.max_batch_size
                if self._rows and (is_full or not state):
                    return
                self._queue.remove(request)
            slots = _iterate_free_slots({row.slot for row in self._rows})
            segment_slot = next(_iterate_free_slots({row.segment_slot for row in self._rows}))
            self._rows += [
                _Row(candidate, request, next(slots), segment_slot)
                for candidate in request.candidates
            ]
            if not state:
                self._state = None  # Its memory is freed first.
                capacity = max(measure_count, _MIN_MEASURE_CAPACITY)
                state = BatchState(self._backend, capacity, request.prepared.encoding.tables)
                self._state = state
            if request.is_active:
                state.load_segment(segment_slot, request.prepared)
                self._start_rows(state, range(first_index, len(self._rows)))
            else:
                self._remove_rows([])

    def _start_rows(self, state: BatchState, indices: Sequence[int]) -> None:
        """Start the rows at `indices`, all of one request, whose prompt is run once."""
        request = self._rows[indices[0]].request
        self._prompt_cache.cache_lengths[0] = 0
        if request.prompt is not None:
            max_events = int(self._backend.config.window_size * _MAX_PROMPT_FRACTION) - 1
            inputs = (
                request.prompt[None, -max_events:, :STEP_COLUMN_COUNT],
                *(np.array([values], np.float32) for values in (request.tags, request.taste)),
                *(np.ones((1, width), np.float32) for width in (ACTION_COUNT, 1, 1)),
            )
            self._prompt_cache.decode_step("next_action", *inputs)
        for index in indices:
            candidate, _, slot, segment_slot = self._rows[index]
            state.start_row(index, slot, segment_slot, request.prepared, candidate.temperature)
            state.cache.copy_row(index, self._prompt_cache, 0)

    def _run_steps(self, state: BatchState) -> list[int]:
        """Advance the batch, and return the indices of the rows whose candidates are done."""
        noise_shape = self._backend.steps_per_sync, EVENT_FIELD_COUNT
        uniform_noise = np.array(
            [row.candidate.rng.random(noise_shape, np.float32) for row in self._rows]
        )
        finished_indices = []
        for index in state.run_steps(uniform_noise.swapaxes(0, 1)):
            candidate, request, slot, _ = self._rows[index]
            result = state.read_result(index, slot, request.prepared)
            candidate.notes, candidate.mean_log_prob = result
            if request.should_restart(candidate):
                self._start_rows(state, [index])
            else:
                finished_indices.append(index)
        return finished_indices

    def _remove_rows(self, finished_indices: list[int]) -> None:
        """Remove the rows at `finished_indices`, and those of cancelled or failed requests."""
        for index in reversed(range(len(self._rows))):
            request = self._rows[index].request
            if request.is_active and index not in finished_indices:
                continue
            self._rows[index] = self._rows[-1]
            self._rows.pop()
            if self._state:
                self._state.remove_row(index, len(self._rows))
            with self._lock:
                self.candidate_count -= 1
            request.unfinished_count -= 1
            if request.is_active and not request.unfinished_count:
                request.future.set_result(None)


def _iterate_free_slots(used_slots: set[int]) -> Iterator[int]:
    return (slot for slot in count(1) if slot not in used_slots)
