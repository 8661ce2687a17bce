"""Fair scheduling of jobs among clients, so that a flood from one does not delay another."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

from descant.progress import Watcher, watched_by
from descant.ui.server.memory import schedule_memory_release

#: A client is not throttled until its jobs have run for this long since it was last idle.
_MIN_HEAVY_SECONDS = 5.0
#: A client yields to one whose jobs have run for less than this fraction of its own time.
_LIGHT_FRACTION = 0.5
#: For each running job of a throttled client, whose threads thus run a sixth of the time at most.
_PAUSE_PER_WORK_SECOND = 5
_MAX_PAUSE_SECONDS = 10.0
_PAUSE_POLL_SECONDS = 0.05


@dataclass
class _ClientLoad:
    """The running time of a client's jobs since it last had none."""

    finished_seconds: float = 0.0
    start_times: list[float] = field(default_factory=list)

    def measure_seconds(self, now: float) -> float:
        return self.finished_seconds + sum(now - start_time for start_time in self.start_times)


class FairShareThrottle:
    """Least-attained-service scheduling for threads, which share one interpreter lock.

    A heavy client's jobs pause at their checkpoints while a light client has a job running. Each
    pause is bounded, so heavy jobs still progress.
    """

    def __init__(self) -> None:
        self._loads: dict[str, _ClientLoad] = {}
        self._lock = threading.Lock()

    @contextmanager
    def track_job(self, client: str, watcher: Watcher) -> Iterator[None]:
        """Charge the enclosed job to `client`, and throttle it through `watcher`."""
        start_time, thread_state = monotonic(), threading.local()
        thread_state.resume_time = start_time

        def is_over_share() -> bool:
            with self._lock:
                is_heavy = load.measure_seconds(monotonic()) >= _MIN_HEAVY_SECONDS
                return is_heavy and len(load.start_times) > 1

        def pause_if_heavy() -> None:
            now = monotonic()
            work_seconds = now - getattr(thread_state, "resume_time", now)
            pause_seconds = _PAUSE_PER_WORK_SECOND * len(load.start_times) * work_seconds
            deadline = now + min(pause_seconds, _MAX_PAUSE_SECONDS)
            while monotonic() < deadline and self._has_lighter_client(client):
                if watcher.cancelled.wait(_PAUSE_POLL_SECONDS):
                    break
            thread_state.resume_time = monotonic()

        with self._lock:
            load = self._loads.setdefault(client, _ClientLoad())
            load.start_times.append(start_time)
        watcher.on_checkpoint, watcher.is_over_share = pause_if_heavy, is_over_share
        try:
            yield
        finally:
            watcher.on_checkpoint = watcher.is_over_share = None
            with self._lock:
                load.start_times.remove(start_time)
                load.finished_seconds += monotonic() - start_time
                if not load.start_times:
                    del self._loads[client]

    @property
    def is_idle(self) -> bool:
        return not self._loads

    def _has_lighter_client(self, client: str) -> bool:
        now = monotonic()
        with self._lock:
            seconds = {name: load.measure_seconds(now) for name, load in self._loads.items()}
        client_seconds = seconds.get(client, 0)
        is_heavy = client_seconds >= _MIN_HEAVY_SECONDS
        return is_heavy and min(seconds.values()) < _LIGHT_FRACTION * client_seconds


class _QueuedTask(NamedTuple):
    client: str
    function: Callable[[], Any]
    watcher: Watcher
    future: Future[Any]


class FairExecutor:
    """A thread pool that serves the client with the fewest running tasks first.

    One client may use every worker but one, which stays free for others.
    """

    def __init__(self, worker_count: int, throttle: FairShareThrottle | None = None) -> None:
        self._worker_count = worker_count
        self._max_per_client = max(1, worker_count - 1)
        self._throttle = throttle or FairShareThrottle()
        self._pool = ThreadPoolExecutor(worker_count, "job")
        self._waiting: list[_QueuedTask] = []
        self._running_counts = Counter[str]()
        self._lock = threading.Lock()

    def submit[T](self, client: str, function: Callable[[], T], watcher: Watcher) -> Future[T]:
        """Run `function` under `watcher` when it is the turn of `client`."""
        future = Future[T]()
        with self._lock:
            self._waiting.append(_QueuedTask(client, function, watcher, future))
            self._start_waiting_tasks()
        return future

    def _start_waiting_tasks(self) -> None:
        self._waiting = [task for task in self._waiting if not task.future.cancelled()]
        while self._waiting and self._running_counts.total() < self._worker_count:
            task = min(self._waiting, key=lambda task: self._running_counts[task.client])
            if self._running_counts[task.client] >= self._max_per_client:
                return
            self._waiting.remove(task)
            if task.future.set_running_or_notify_cancel():
                self._running_counts[task.client] += 1
                self._pool.submit(self._run_task, task)

    def _run_task(self, task: _QueuedTask) -> None:
        try:
            with self._throttle.track_job(task.client, task.watcher), watched_by(task.watcher):
                result = task.function()
        except BaseException as error:
            task.future.set_exception(error)
        else:
            task.future.set_result(result)
        with self._lock:
            self._running_counts -= Counter([task.client])
            self._start_waiting_tasks()
        schedule_memory_release(lambda: self._throttle.is_idle)
