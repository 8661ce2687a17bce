"""One client cannot exhaust the server's workers, queue, memory or disk."""

import gc
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from descant.errors import DescantError
from descant.limits import MB
from descant.models import parallel_pipeline
from descant.models.generation_spec import SectionSpec
from descant.progress import Watcher, check_cancellation, watched_by
from descant.store.records import Turn
from descant.store.store import Store
from descant.tools import piece_loader
from descant.ui.server import scheduling
from descant.ui.server.jobs import Job
from descant.ui.server.middleware import body_limits
from descant.ui.server.scheduling import FairExecutor, FairShareThrottle
from tests.helpers.serving import (
    OWNERS,
    TIMEOUT_SECONDS,
    TINY,
    TOKENS,
    BlockingTool,
    call_tool,
    run_server,
    wait_until,
)

SERVER_WITH_STUCK_JOB = """
import time
from descant.ui.server import lifecycle
from descant.ui.server.app import create_app
from descant.ui.server.settings import ServerSettings

lifecycle._EXIT_DEADLINE_SECONDS = 1
lifecycle._Server._warm_up = lambda *_: time.sleep(600)
listening_socket = lifecycle.create_listening_socket("127.0.0.1", 0)
lifecycle.serve(create_app(ServerSettings()), listening_socket, lambda url: print(url, flush=True))
"""


@pytest.fixture(scope="module")
def server():
    with run_server(hosts=frozenset(["music.example"]), owners=OWNERS, quota_mb=1) as running:
        yield running


@pytest.fixture
def renderer(server, monkeypatch):
    """Replace rendering with a loop that runs until it is released or cancelled."""

    class Renderer:
        call_count = 0
        released = threading.Event()
        stopped = threading.Event()

    def encode(*_, **__):
        Renderer.call_count += 1
        try:
            while not Renderer.released.wait(0.01):
                check_cancellation()
            return b"audio"
        finally:
            Renderer.stopped.set()

    piece_id = call_tool(server.create_client("ada"), "music_generate", **TINY).json()["id"]
    Renderer.url = f"/api/files/{piece_id}-v1.wav"
    monkeypatch.setattr(piece_loader.PieceEncoder, "encode", encode)
    yield Renderer
    Renderer.released.set()


def start_stalled_upload(server, listener):
    host, port = server.url.removeprefix("http://").split(":")
    connection = socket.create_connection((host, port), TIMEOUT_SECONDS)
    connection.sendall(
        f"POST /api/uploads?name=a.mid HTTP/1.1\r\nHost: {host}\r\nContent-Length: 1000\r\n"
        f"Authorization: Bearer {TOKENS[listener]}\r\n\r\nMThd".encode()
    )
    return connection


def test_failed_job_frees_its_memory_without_the_garbage_collector():
    class Buffer:
        pass

    references = []

    def fail(_):
        buffer = Buffer()
        references.append(weakref.ref(buffer))
        raise DescantError("Too many notes.")

    gc.disable()
    try:
        job = Job("upload", fail, FairExecutor(1))
        with pytest.raises(DescantError, match="Too many notes"):
            job.get_result()
        assert references[0]() is None
    finally:
        gc.enable()


def test_concurrent_downloads_of_one_file_render_it_once(server, renderer):
    http = server.create_client("ada")
    with ThreadPoolExecutor(4) as pool:
        responses = [pool.submit(http.get, renderer.url) for _ in range(4)]
        wait_until(lambda: server.app.state.admission.downloads._used_slots.total() == 4)
        assert http.get(renderer.url.replace(".wav", ".mid")).content.startswith(b"MThd")
        renderer.released.set()
    assert [response.result().content for response in responses] == [b"audio"] * 4
    assert renderer.call_count == 1


def test_disconnect_cancels_the_render_of_a_download(server, renderer):
    with pytest.raises(httpx.ReadTimeout):
        server.create_client("ada").get(renderer.url, timeout=httpx.Timeout(60, read=1.5))
    assert renderer.stopped.wait(60)


def test_one_client_gets_neither_every_worker_nor_the_whole_queue(server, monkeypatch):
    blocking_tool = BlockingTool(monkeypatch)
    ada, bob = server.create_client("ada"), server.create_client("bob")
    try:
        responses = [ada.post("/api/tools/ump_lookup?wait=false") for _ in range(20)]
        assert [response.status_code for response in responses] == [202] * 18 + [429] * 2
        states = [
            ada.get(response.headers["location"]).json()["state"] for response in responses[:18]
        ]
        assert states.count("running") == 3
        assert call_tool(bob, "music_generate", **TINY).is_success
    finally:
        blocking_tool.released.set()
    wait_until(lambda: ada.get(responses[17].headers["location"]).json()["state"] == "done")


def test_stalled_uploads_block_no_other_client(server):
    with ExitStack() as stack:
        for _ in range(36):
            stack.enter_context(start_stalled_upload(server, "ada"))
        bob = server.create_client("bob")
        link = call_tool(bob, "music_generate", **TINY).json()["files"]["midi"]
        assert bob.post("/api/uploads?name=a.mid", content=bob.get(link).content).is_success
    wait_until(lambda: not server.app.state.admission.uploads._used_slots)


def test_stalled_body_times_out(server, monkeypatch):
    monkeypatch.setattr(body_limits, "BODY_IDLE_TIMEOUT_SECONDS", 0.2)
    with start_stalled_upload(server, "ada") as connection:
        assert connection.makefile("rb").readline().startswith(b"HTTP/1.1 408")


def test_new_cookies_do_not_evade_the_storage_quota(server):
    def store_one_megabyte(address):
        http = server.create_client(X_Forwarded_For=address)
        response = http.post("/work")
        if response.is_success:
            Store().add_turn(response.json()["owner"], "default", Turn("x" * MB, "", None))
        return response.status_code

    assert [store_one_megabyte("192.0.2.1") for _ in range(4)] == [200, 200, 200, 507]
    assert store_one_megabyte("192.0.2.2") == 200
    assert b"192.0.2" not in (Store().home / "descant.sqlite").read_bytes()


def test_heavy_client_pauses_only_while_a_light_client_runs(monkeypatch):
    class CountingEvent(threading.Event):
        wait_count = 0

        def wait(self, timeout=None):
            self.wait_count += 1
            return True

    def count_pauses(watcher):
        watcher.on_checkpoint()
        return watcher.cancelled.wait_count

    now = time.monotonic()
    monkeypatch.setattr(scheduling, "monotonic", lambda: now)
    throttle = FairShareThrottle()
    heavy, light = Watcher(cancelled=CountingEvent()), Watcher(cancelled=CountingEvent())
    with throttle.track_job("ada", heavy):
        now += 10
        assert count_pauses(heavy) == 0
        with throttle.track_job("bob", light):
            now += 1
            assert (count_pauses(heavy), count_pauses(light)) == (1, 0)
        now += 1
        assert count_pauses(heavy) == 1


def test_long_piece_or_heavy_client_is_composed_at_low_priority(monkeypatch):
    def is_in_background(**fields):
        with watched_by(watcher):
            spec = SimpleNamespace(**{"seconds": None, "bar_count": None, "sections": ()} | fields)
            return parallel_pipeline._select_pool(spec) is parallel_pipeline._BACKGROUND_POOL

    now = time.monotonic()
    monkeypatch.setattr(scheduling, "monotonic", lambda: now)
    throttle, watcher = FairShareThrottle(), Watcher()
    assert not is_in_background(seconds=3600)  # Outside a server, nothing competes.
    with throttle.track_job("ada", watcher):
        assert is_in_background(seconds=3600)
        assert is_in_background(sections=[SectionSpec("verse", bar_count=100)] * 10)
        now += 10
        assert not is_in_background(seconds=180)
        with throttle.track_job("ada", Watcher()):
            assert is_in_background(seconds=180)


@pytest.mark.slow
def test_sigterm_ends_a_server_whose_job_never_reaches_a_checkpoint():
    command = [sys.executable, "-c", SERVER_WITH_STUCK_JOB]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
