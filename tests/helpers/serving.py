"""Servers for tests, each on a loopback port of its own."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager, contextmanager

import httpx
import httpx2
import uvicorn
from fastapi import Request
from fastapi.responses import HTMLResponse
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from descant.progress import report_progress
from descant.tools.taste.lookup import ump_lookup
from descant.ui.server.app import create_app
from descant.ui.server.lifecycle import create_listening_socket
from descant.ui.server.settings import ServerSettings, hash_secret
from descant.ui.server.visitors import admit_job, get_caller

TOKENS = {"ada": "ada-0123456789abcdef", "bob": "bob-0123456789abcdef"}
OWNERS = {hash_secret(token): name for name, token in TOKENS.items()}
TINY = {"instruments": "piano", "bars": 4, "seed": 1, "audio": False}
TIMEOUT_SECONDS = 240


def build_auth_header(name):
    return {"Authorization": f"Bearer {TOKENS[name]}"} if name else {}


def _run_page_job(request: Request):
    with admit_job(caller := get_caller(request)):
        return {"owner": caller.owner}


class RunningServer:
    def __init__(self, url, app):
        self.url, self.app = url, app

    def create_client(self, name=None, **headers):
        headers = build_auth_header(name) | {
            key.replace("_", "-"): value for key, value in headers.items()
        }
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False
        )

    @asynccontextmanager
    async def connect_mcp(self, name=None, mode="auto"):
        async with (
            httpx2.AsyncClient(
                headers=build_auth_header(name), timeout=TIMEOUT_SECONDS, trust_env=False
            ) as http,
            Client(
                streamable_http_client(f"{self.url}/mcp", http_client=http), mode=mode
            ) as client,
        ):
            yield client


@contextmanager
def run_server(**settings):
    """With a stand-in for the page, which has tests of its own."""
    app = create_app(ServerSettings(**settings))
    app.get("/")(lambda: HTMLResponse("page"))
    app.post("/work")(_run_page_job)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with create_listening_socket("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield RunningServer(f"http://127.0.0.1:{listener.getsockname()[1]}", app)
        finally:
            server.should_exit = True
            thread.join()


def call_tool(client, tool, **arguments):
    return client.post(f"/api/tools/{tool}", json=arguments)


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := predicate()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class BlockingTool:
    """Replaces ump_lookup with a job that runs until it is cancelled or released."""

    def __init__(self, monkeypatch):
        self.stopped, self.released = threading.Event(), threading.Event()
        monkeypatch.setattr(ump_lookup, "function", self._run)

    def _run(self, arguments, caller):
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not self.released.wait(0.01) and time.monotonic() < deadline:
                report_progress(0.5, "composing")
            return {"released": True}
        finally:
            self.stopped.set()

    async def has_stopped(self):
        return await asyncio.to_thread(self.stopped.wait, TIMEOUT_SECONDS / 2)
