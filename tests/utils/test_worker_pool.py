"""Calls in worker processes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from descant.errors import DescantError
from descant.utils import worker_pool
from descant.utils.worker_pool import WorkerPool

TIMEOUT_SECONDS = 30


def report_process_id(on_start):
    return os.getpid(), on_start(1, 2)


def test_result_and_error_come_from_another_process():
    pool = WorkerPool(1)
    process_id, callback_result = pool.run(report_process_id, on_start=max)
    assert (process_id != os.getpid(), callback_result) == (True, 2)
    with pytest.raises(FileNotFoundError):
        pool.run(os.stat, "/absent")
    assert pool.run(os.getpid) == process_id


def test_exception_in_a_callback_ends_only_its_call():
    pool = WorkerPool(1)
    process_id = pool.run(os.getpid)
    with pytest.raises(ZeroDivisionError):
        pool.run(report_process_id, on_start=lambda *_: 1 / 0)
    assert pool.run(os.getpid) == process_id


def test_concurrent_calls_are_spread_evenly_and_a_single_one_stays_local():
    pool, barrier = WorkerPool(2, is_local_allowed=True), threading.Barrier(6)
    assert pool.run(os.getpid) == os.getpid()

    def run_call(_):
        return pool.run(report_process_id, on_start=lambda *_: barrier.wait(TIMEOUT_SECONDS))[0]

    with ThreadPoolExecutor(6) as threads:
        process_ids = list(threads.map(run_call, range(6)))
    assert [process_ids.count(process_id) for process_id in set(process_ids)] == [2, 2, 2]


def test_crashed_worker_gives_an_error_and_is_replaced():
    pool = WorkerPool(1)
    process = psutil.Process(pool.run(os.getpid))
    with pytest.raises(DescantError, match="worker process stopped"):
        pool.run(os._exit, 1)
    assert pool.run(os.getpid) != process.pid


def test_worker_sees_changed_settings(monkeypatch):
    pool = WorkerPool(1)
    assert pool.run(os.getenv, "DESCANT_SYNTH") is None
    monkeypatch.setenv("DESCANT_SYNTH", "midirenderer")
    assert pool.run(os.getenv, "DESCANT_SYNTH") == "midirenderer"


def test_idle_worker_stops(monkeypatch):
    monkeypatch.setattr(worker_pool, "IDLE_TIMEOUT_SECONDS", 0.5)
    process = psutil.Process(WorkerPool(1).run(os.getpid))
    assert not psutil.wait_procs([process], TIMEOUT_SECONDS)[1]


def test_script_without_a_main_guard_runs_once_and_leaves_no_worker(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\nfrom descant.utils.worker_pool import WorkerPool\n"
        "print(WorkerPool(1).run(os.getpid))\n"
    )
    # A worker inherits stderr, so this returns only once the worker has ended too.
    completed = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert (len(completed.stdout.split()), completed.stderr) == (1, "")
