"""One server, with one caller and with many."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

from benchmarks.measure import SONGS, Rows, format_peak_memory, start_server, time_call

_MAX_CALLER_COUNT = 16


def _request_piece(client: httpx.Client, index: int, **overrides: Any) -> bool:
    arguments = {"text": SONGS[index % len(SONGS)], "seconds": 60, "seed": 900 + index} | overrides
    return client.post("/api/tools/music_generate", json=arguments).is_success


def _measure_pieces_per_minute(caller_count: int) -> tuple[float, int]:
    """Return the rate and the failure count, on a new server so that no audio is cached."""
    with start_server() as client, ThreadPoolExecutor(caller_count) as pool:
        _request_piece(client, 99, seconds=10)
        seconds, outcomes = time_call(
            lambda: list(
                pool.map(lambda index: _request_piece(client, index), range(_MAX_CALLER_COUNT))
            )
        )
    return 60 * sum(outcomes) / seconds, outcomes.count(False)


def measure_load() -> Rows:
    for caller_count in (1, _MAX_CALLER_COUNT):
        rate, failure_count = _measure_pieces_per_minute(caller_count)
        yield (
            f"One-minute pieces with audio, {caller_count} at once",
            f"{rate:.0f} a minute",
            f"{failure_count} failed",
        )
    yield "The server process's peak memory", format_peak_memory(), ""
