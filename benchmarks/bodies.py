"""Requests ten times past each of the server's limits, sent while its memory is capped."""

import io
import json
import select
import socket
import struct
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPResponse
from itertools import repeat
from typing import NamedTuple

import httpx
import psutil

from benchmarks.measure import Rows, connect_client, start_server_process, time_call
from descant import limits
from descant.limits import MB
from descant.ui.server.middleware.body_limits import MAX_BODY_BYTES, MAX_MCP_BODY_BYTES

_EXCESS = 10
#: How much the server may allocate beyond what it holds when it is warm.
_MEMORY_CAP_BYTES = 512 * MB
_TICKS_PER_BAR = 1920


class _Case(NamedTuple):
    """The body is `block`, `block_count` times. The refusal must contain `expected_text`."""

    name: str
    path: str
    expected_text: str
    block: bytes
    block_count: int = 1
    is_chunked: bool = False


def build_midi(track: bytes) -> bytes:
    return struct.pack(">4sIHHH4sI", b"MThd", 6, 1, 1, 480, b"MTrk", len(track)) + track


def build_drum_track(note_count: int) -> bytes:
    return b"\0\x99\x24\x40" + b"\1\x24\x40" * (note_count - 1)


def _build_history_zip(content: bytes, copy_count: int = 1) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("plays.csv", content)
        archive.filelist *= copy_count  # The copies share their bytes.
    return buffer.getvalue()


def _build_cases() -> Iterator[_Case]:
    generate, upload = "/api/tools/music_generate", "/api/uploads?name=a"
    for name, path, limit in (
        ("A request", generate, MAX_BODY_BYTES),
        ("An MCP message", "/mcp", MAX_MCP_BODY_BYTES),
        ("An upload", f"{upload}.mid", limits.MAX_UPLOAD),
    ):
        for is_chunked, framing in ((False, "stated"), (True, "unstated")):
            block_count, expected_text = _EXCESS * limit // MB, f"{limit // MB} MB"
            label = f"{name} of {block_count:,} MB, its length {framing}"
            yield _Case(label, path, expected_text, b" " * MB, block_count, is_chunked)
    for path, field, value, expected_text in (
        ("/api/chat", "message", "a" * _EXCESS * limits.MAX_TEXT, "4000"),
        (generate, "seconds", _EXCESS * limits.MAX_SECONDS, "3600"),
        (generate, "bars", _EXCESS * limits.MAX_BARS, "2000"),
    ):
        yield _Case(f"`{field}`", path, expected_text, json.dumps({field: value}).encode())
    end_tick = _EXCESS * limits.MAX_BARS_READ * _TICKS_PER_BAR
    delta = bytes(end_tick >> shift & 0x7F | (0x80 if shift else 0) for shift in (21, 14, 7, 0))
    for name, track, expected_text in (
        ("bytes", build_drum_track(_EXCESS * limits.MAX_MIDI_BYTES // 3), "8 MB"),
        ("notes, as many as fit", build_drum_track(limits.MAX_MIDI_BYTES // 3 - 10), "500000"),
        ("bars", b"\0\x90\x3c\x40" + delta + b"\x3c\0", "10000 bars"),
    ):
        yield _Case(f"A MIDI file's {name}", f"{upload}.mid", expected_text, build_midi(track))
    yield _Case(
        "A MusicXML file's bytes",
        f"{upload}.musicxml",
        "32 MB",
        b"<score-partwise>".ljust(MB),
        min(_EXCESS * limits.MAX_MUSICXML_BYTES, limits.MAX_UPLOAD) // MB,
    )
    rows = b"artist,title\n" + b"a,b\n" * _EXCESS * limits.MAX_ROWS
    for name, content, copy_count, expected_text in (
        ("bytes", bytes(_EXCESS * MB), limits.MAX_UNZIPPED // MB, "1024 MB"),
        ("files", b"", _EXCESS * limits.MAX_FILES, "10000 files"),
        ("rows", rows, 1, "2000000 rows"),
    ):
        archive = _build_history_zip(content, copy_count)
        yield _Case(f"A zipped history's {name}", f"{upload}.zip", expected_text, archive)


def _send_case(url: httpx.URL, case: _Case) -> tuple[int, str]:
    """Send `case` until the server answers, and return the status and the body of its answer."""
    block, framing = case.block, f"Content-Length: {len(case.block) * case.block_count}"
    if case.is_chunked:
        block, framing = b"%x\r\n%b\r\n" % (len(block), block), "Transfer-Encoding: chunked"
    with socket.create_connection((url.host, url.port or 80)) as connection:
        connection.sendall(
            f"POST {case.path} HTTP/1.1\r\nHost: {url.host}\r\n{framing}\r\n"
            "Content-Type: application/json\r\n"
            "Accept: application/json, text/event-stream\r\n\r\n".encode()
        )
        with suppress(ConnectionError):
            for data in repeat(block, case.block_count):
                if select.select([connection], [], [], 0)[0]:
                    break
                connection.sendall(data)
        response = HTTPResponse(connection)
        response.begin()
        return response.status, response.read().decode()


def measure_bodies() -> Rows:
    if sys.platform != "linux":
        yield "Bodies past the limits", "not measured", "only Linux enforces the memory cap"
        return
    with start_server_process() as (process, url), connect_client(url) as client:
        server = psutil.Process(process.pid)
        cap_bytes = server.memory_info().data + _MEMORY_CAP_BYTES
        server.rlimit(psutil.RLIMIT_DATA, (cap_bytes, cap_bytes))
        for case in _build_cases():
            seconds, (status, text) = time_call(_send_case, client.base_url, case)
            is_named = case.expected_text in text.replace(",", "")
            outcome = "names the limit" if is_named else f"does not name the limit: {text[:200]!r}"
            yield case.name, f"{status} in {seconds:.1f} s", outcome
        response = client.post("/api/tools/music_generate", json={"text": "pop", "bars": 4})
        cap = f"under a cap of {_MEMORY_CAP_BYTES // MB} MB over idle"
        yield "A piece afterwards", str(response.status_code), cap
