"""Run functions in worker processes, each of which has an interpreter lock of its own.

`concurrent.futures.ProcessPoolExecutor` would import the caller's main script again in each worker,
and can neither report progress nor cancel a call. Here each call has a connection and a thread in
its worker, so a short call never waits for a long one.
"""

import os
import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

from descant.errors import DescantError

IDLE_TIMEOUT_SECONDS = 15.0
#: A new process counts as this many running calls, for the time that it takes to start.
_START_COST = 1.5
_LISTEN_BACKLOG = 128


class _Worker:
    """A process that ends when its standard input closes, and so never outlives this one."""

    def __init__(self, environment: dict[str, str], niceness: int) -> None:
        self.environment = environment
        self.call_count = 0
        self.idle_timer: threading.Timer | None = None
        self._key = secrets.token_hex().encode()
        self._address = ""
        self._address_lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(niceness)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def connect(self) -> Connection[Any, Any]:
        assert self._process.stdin and self._process.stdout
        with self._address_lock:
            if not self._address:
                self._process.stdin.write(self._key + b"\n")
                self._address = os.fsdecode(self._process.stdout.readline().rstrip())
        return Client(self._address, authkey=self._key)

    def stop(self) -> None:
        self._process.communicate()


class WorkerPool:
    """Up to `max_worker_count` processes, started on need and stopped once they are idle.

    If `is_local_allowed`, the calling process takes its share of the calls, the first among them.
    `niceness` lowers the workers' priority, except on Windows.
    """

    def __init__(
        self, max_worker_count: int, is_local_allowed: bool = False, niceness: int = 0
    ) -> None:
        self._niceness = niceness
        self._max_worker_count = max_worker_count
        self._is_local_allowed = is_local_allowed
        self._workers: list[_Worker] = []
        self._local_call_count = 0
        self._lock = threading.Lock()

    def run[T](self, function: Callable[..., T], *arguments: Any, **callbacks: Any) -> T:
        """Return `function(*arguments, **callbacks)`, run by the process with the fewest calls.

        `function` and the values are pickled. The `callbacks` run on the calling thread while
        `function` waits; an exception from one ends the call.
        """
        with self._reserve_worker() as worker:
            if worker is None:
                return function(*arguments, **callbacks)
            with _report_lost_worker():
                connection = worker.connect()
            with connection:
                message: Any = function, arguments, list(callbacks)
                while True:
                    with _report_lost_worker():
                        connection.send(message)
                        kind, value = connection.recv()
                    if kind == "result":
                        result: T = value
                        return result
                    if kind == "error":
                        raise value
                    name, callback_arguments = value
                    message = callbacks[name](*callback_arguments)

    @contextmanager
    def _reserve_worker(self) -> Iterator[_Worker | None]:
        """Count a call against the least loaded process, and yield it; None is this process."""
        with self._lock:
            worker = self._select_worker()
            if worker is None:
                self._local_call_count += 1
            else:
                worker.call_count += 1
        try:
            yield worker
        finally:
            with self._lock:
                if worker is None:
                    self._local_call_count -= 1
                else:
                    worker.call_count -= 1
                    self._restart_idle_timer(worker)

    def _select_worker(self) -> _Worker | None:
        # A worker has the settings from when it started.
        environment = {
            name: value for name, value in os.environ.items() if name.startswith("DESCANT_")
        }
        self._workers = [
            worker
            for worker in self._workers
            if worker.is_alive and worker.environment == environment
        ]
        loads: dict[_Worker | None, int] = {}
        if self._is_local_allowed:
            loads[None] = self._local_call_count
        loads |= {worker: worker.call_count for worker in self._workers}
        start_cost = _START_COST if self._is_local_allowed else 0
        can_grow = len(self._workers) < self._max_worker_count
        if can_grow and all(load > start_cost for load in loads.values()):
            self._workers.append(_Worker(environment, self._niceness))
            return self._workers[-1]
        return min(loads, key=loads.__getitem__)

    def _restart_idle_timer(self, worker: _Worker) -> None:
        if worker.idle_timer:
            worker.idle_timer.cancel()
        worker.idle_timer = threading.Timer(IDLE_TIMEOUT_SECONDS, self._stop_if_idle, [worker])
        worker.idle_timer.daemon = True
        worker.idle_timer.start()

    def _stop_if_idle(self, worker: _Worker) -> None:
        with self._lock:
            if worker.call_count or worker.idle_timer is not threading.current_thread():
                return
            self._workers = [other for other in self._workers if other is not worker]
        worker.stop()


@contextmanager
def _report_lost_worker() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise DescantError("A worker process stopped before it finished; try again.") from error


def _serve_call(connection: Connection[Any, Any]) -> None:
    def run_callback(name: str, *arguments: Any) -> Any:
        connection.send(("callback", (name, arguments)))
        return connection.recv()

    with connection, suppress(EOFError, OSError):  # The caller has left.
        function, arguments, callback_names = connection.recv()
        callbacks = {name: partial(run_callback, name) for name in callback_names}
        try:
            reply = "result", function(*arguments, **callbacks)
        except Exception as error:  # The caller raises it.
            reply = "error", error
        connection.send(reply)


def _accept_calls(listener: Listener) -> None:
    while True:
        with suppress(Exception):  # A connection that fails its handshake affects no other.
            threading.Thread(target=_serve_call, args=[listener.accept()], daemon=True).start()


def _run_worker(niceness: int) -> None:
    if sys.platform != "win32":
        os.nice(niceness)
    # These signals reach the whole process group, and the caller decides when its calls end.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    if not (key := sys.stdin.buffer.readline().rstrip()):
        return
    listener = Listener(backlog=_LISTEN_BACKLOG, authkey=key)
    os.write(sys.stdout.fileno(), os.fsencode(str(listener.address)) + b"\n")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nothing reads the pipe any more.
    threading.Thread(target=_accept_calls, args=[listener], daemon=True).start()
    sys.stdin.buffer.read()


if __name__ == "__main__":
    _run_worker(int(sys.argv[1]))
