"""One client floods a server while another asks for short pieces.

`python -m benchmarks.flood SECONDS` runs it with long pieces of that length, for a quicker trial.
"""

import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from statistics import median
from tempfile import TemporaryDirectory

import httpx

from benchmarks.bodies import build_drum_track, build_midi
from benchmarks.measure import (
    POLL_INTERVAL_SECONDS,
    Rows,
    connect_client,
    measure_memory_mb,
    print_table,
    start_server_process,
    time_call,
)
from descant.utils.worker_pool import IDLE_TIMEOUT_SECONDS

_LONG_PIECE_SECONDS = 3600
_SHORT_PIECE = {"text": "pop", "seconds": 30}
_SHORT_PIECE_COUNT = 5
_EVICTING_PIECE = {"text": "solo flute", "seconds": 360}
_JOB_COUNT = 40
_STALLED_UPLOAD_COUNT = 36
_REFUSED_UPLOAD_COUNT = 10
_REFUSED_NOTE_COUNT = 1_000_000  # 3 MB, and twice the limit.
_DOWNLOAD_FORMATS = ("wav", "wav", "wav", "wav", "mp3", "flac")
_SETTLING_SECONDS = 5
#: Between short pieces, so that each finds the flood at full speed.
_VISITOR_PAUSE_SECONDS = 1.5


@contextmanager
def _start_server() -> Iterator[tuple[subprocess.Popen[bytes], httpx.Client, httpx.Client]]:
    """Yield a warm server on a new store, and a client for each of its two tokens."""
    tokens = [secrets.token_hex(16) for _ in range(2)]
    with (
        TemporaryDirectory() as home,
        start_server_process(DESCANT_HOME=home, DESCANT_TOKENS=",".join(tokens)) as (process, url),
        connect_client(url, tokens[0]) as flooder,
        connect_client(url, tokens[1]) as visitor,
    ):
        yield process, flooder, visitor


def _measure_settled_memory_mb(process: subprocess.Popen[bytes], seconds: float) -> float:
    time.sleep(seconds)
    return measure_memory_mb(process.pid)


def _time_short_pieces(client: httpx.Client) -> list[float]:
    def request_piece(seed: int) -> None:
        arguments = _SHORT_PIECE | {"seed": seed}
        client.post("/api/tools/music_generate", json=arguments).raise_for_status()

    durations = []
    for seed in range(_SHORT_PIECE_COUNT):
        time.sleep(_VISITOR_PAUSE_SECONDS)
        durations.append(time_call(request_piece, seed)[0])
    return durations


def _send_refused_uploads(client: httpx.Client) -> None:
    midi = build_midi(build_drum_track(_REFUSED_NOTE_COUNT))
    for _ in range(_REFUSED_UPLOAD_COUNT):
        assert client.post("/api/uploads?name=a.mid", content=midi).is_client_error


def _open_request(client: httpx.Client, request_line: str, body_bytes: int = 0) -> socket.socket:
    """Send a request's headers, and neither send its body nor read its response."""
    url = client.base_url
    connection = socket.create_connection((url.host, url.port or 80))
    connection.sendall(
        f"{request_line} HTTP/1.1\r\nHost: {url.host}\r\nContent-Length: {body_bytes}\r\n"
        f"Authorization: {client.headers['authorization']}\r\n\r\n".encode()
    )
    return connection


@contextmanager
def _flood_server(client: httpx.Client, piece_id: str, seconds: int) -> Iterator[None]:
    """Keep long jobs, downloads of `piece_id` and stalled uploads pending. Then abandon them."""
    job_paths: list[str] = []
    stopped = threading.Event()

    def submit_jobs(count: int) -> None:
        for _ in range(count):
            arguments = {"text": "rock", "seconds": seconds}
            response = client.post("/api/tools/music_generate?wait=false", json=arguments)
            if response.is_success:
                job_paths.append(response.headers["location"])

    def refill_queue() -> None:
        with suppress(httpx.TransportError):
            while not stopped.wait(1):
                submit_jobs(1)

    with ExitStack() as stack:
        submit_jobs(_JOB_COUNT)
        for file_type in _DOWNLOAD_FORMATS:
            stack.enter_context(_open_request(client, f"GET /api/files/{piece_id}-v1.{file_type}"))
        for _ in range(_STALLED_UPLOAD_COUNT):
            stack.enter_context(_open_request(client, "POST /api/uploads?name=a.mid", 1000))
        stack.enter_context(ThreadPoolExecutor(1)).submit(refill_queue)
        stack.callback(stopped.set)
        time.sleep(_SETTLING_SECONDS)
        yield
    with suppress(httpx.TransportError):
        for path in job_paths:
            client.delete(path)
        while any(client.get(path).json()["state"] == "running" for path in job_paths):
            time.sleep(POLL_INTERVAL_SECONDS)


def measure_flood(long_piece_seconds: int = _LONG_PIECE_SECONDS) -> Rows:
    with _start_server() as (process, flooder, visitor):
        visitor.post("/api/tools/music_generate", json=_SHORT_PIECE).raise_for_status()
        alone_seconds = _time_short_pieces(visitor)
        idle_mb = _measure_settled_memory_mb(process, _SETTLING_SECONDS)
        # This evicts the short pieces' audio from memory, so that they are rendered again.
        visitor.post("/api/tools/music_generate", json=_EVICTING_PIECE).raise_for_status()
        arguments = {"text": "rock", "seconds": long_piece_seconds, "audio": False}
        piece_id = flooder.post("/api/tools/music_generate", json=arguments).json()["id"]
        _send_refused_uploads(flooder)
        with _flood_server(flooder, piece_id, long_piece_seconds):
            flooded_seconds = _time_short_pieces(visitor)
        ratios = [
            flooded / alone for flooded, alone in zip(flooded_seconds, alone_seconds, strict=True)
        ]
        yield (
            "A 30-second piece with audio, during another client's flood",
            f"{median(flooded_seconds):.2f} s",
            f"{median(ratios):.1f} times as long as alone; at worst {max(ratios):.1f}",
        )
        final_mb = _measure_settled_memory_mb(process, IDLE_TIMEOUT_SECONDS + _SETTLING_SECONDS)
        yield (
            f"Memory, {IDLE_TIMEOUT_SECONDS + _SETTLING_SECONDS:.0f} s after the flood",
            f"{final_mb:,.0f} MB",
            f"{final_mb - idle_mb:+,.0f} MB from idle",
        )
        with _flood_server(flooder, piece_id, long_piece_seconds):
            process.terminate()
            exit_seconds, status = time_call(process.wait)
        yield "From SIGTERM to exit, during a flood", f"{exit_seconds:.1f} s", f"status {status}"


if __name__ == "__main__":
    print_table(["Flood", "Measured", "Against"], measure_flood(*map(int, sys.argv[1:])))
