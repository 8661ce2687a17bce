"""Clocks, memory, tables, and a server to measure."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import httpx

DESCANT_COMMAND = str(Path(sys.executable).with_name("descant"))
#: Requests for band pieces. A song's figure is the median over them.
SONGS = ("a disco song", "a country rock song", "a reggae song", "a pop ballad", "a motown song")
POLL_INTERVAL_SECONDS = 0.2
Rows = Iterator[Sequence[str]]


def time_call(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start_time = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start_time, result


def time_command(*command: object, run_count: int = 3) -> float:
    arguments = list(map(str, command))
    return median(
        time_call(subprocess.run, arguments, check=True, capture_output=True)[0]
        for _ in range(run_count)
    )


def format_peak_memory() -> str:
    """Format the peak of the largest finished child process, else of this process."""
    usages = (
        resource.getrusage(target) for target in (resource.RUSAGE_CHILDREN, resource.RUSAGE_SELF)
    )
    peak_size = next(usage.ru_maxrss for usage in usages if usage.ru_utime > 1)
    return f"{peak_size * (1 if sys.platform == 'darwin' else 1024) / 1e6:,.0f} MB"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


@contextmanager
def start_server_process(**settings: str) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """Yield a warm server and its URL. `settings` are added to its environment."""
    with subprocess.Popen(
        [DESCANT_COMMAND, "serve", "--port", "0", "--json"],
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            assert process.stdout
            url = json.loads(process.stdout.readline())["url"]
            with connect_client(url) as client:
                while not client.get("/health").json()["warm"]:
                    time.sleep(POLL_INTERVAL_SECONDS)
            yield process, url
        finally:
            process.terminate()


def connect_client(url: str, token: str | None = None) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False)


@contextmanager
def start_server(**settings: str) -> Iterator[httpx.Client]:
    with start_server_process(**settings) as (_, url), connect_client(url) as client:
        yield client


def measure_memory_mb(process_id: int) -> float:
    """Measure the resident memory of a process and of its descendants."""
    import psutil

    process, byte_count = psutil.Process(process_id), 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            byte_count += member.memory_info().rss
    return byte_count / 1e6
