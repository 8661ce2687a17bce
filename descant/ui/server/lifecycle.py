"""Listen, warm up and shut down."""

import asyncio
import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import wait

import uvicorn
from fastapi import FastAPI

from descant.agent.interpreter.pipeline import interpret_message
from descant.agent.interpreter.state import DialogueState
from descant.errors import DescantError
from descant.tools.base import Result
from descant.tools.warmup import warm_up_models
from descant.ui.server.admission import AdmissionControl
from descant.ui.server.jobs import Job, cancel_all_jobs
from descant.ui.server.logs import log, log_to_stderr
from descant.ui.server.memory import limit_allocator_arenas

# A container runtime allows 10 seconds between SIGTERM and SIGKILL.
_JOB_GRACE_SECONDS = 6
_CONNECTION_GRACE_SECONDS = 1
_EXIT_DEADLINE_SECONDS = 8
_LISTEN_BACKLOG = 2048
#: The event loop waits this long for the interpreter lock after each system call, while a job runs.
_THREAD_SWITCH_SECONDS = 0.001
_WARM_UP_MESSAGE = "a warm day with a flute, 8 bars"


def create_listening_socket(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=_LISTEN_BACKLOG)
    except OSError, OverflowError, UnicodeError:
        raise DescantError(
            f"Cannot listen on {host}:{port}; choose another with --host or --port."
        ) from None


def serve(app: FastAPI, listening_socket: socket.socket, on_ready: Callable[[str], None]) -> None:
    """Serve `app` until SIGINT or SIGTERM. `on_ready` receives the URL."""
    settings = app.state.admission.settings
    host = f"[{settings.address}]" if ":" in settings.address else settings.address
    url = f"http://{host}:{listening_socket.getsockname()[1]}"
    log_to_stderr()
    facts = {"url": url, "public": settings.is_public, "tokens": len(settings.owners)}
    log.info("starting", extra={"facts": facts})
    # After it stops, uvicorn raises the signal again, which would exit with a failure status.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: None)
    limit_allocator_arenas()
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    _Server(app, lambda: on_ready(url)).run([listening_socket])


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, on_ready: Callable[[], None]) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=_CONNECTION_GRACE_SECONDS,
            )
        )
        self._app = app
        self._admission: AdmissionControl = app.state.admission
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        Job("warm-up", self._warm_up, self._admission.workers)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Keep the port open while jobs finish, so that their results can be fetched."""
        log.info("stopping")
        # A job between two distant checkpoints must not delay the exit. Every write to the store
        # is atomic, so ending the process loses nothing that was acknowledged.
        watchdog = threading.Timer(_EXIT_DEADLINE_SECONDS, _exit_immediately)
        watchdog.daemon = True
        watchdog.start()
        self._admission.uploads.close()
        await asyncio.to_thread(self._admission.jobs.close, _JOB_GRACE_SECONDS)
        self._admission.downloads.close()
        running_futures = cancel_all_jobs()
        await super().shutdown(sockets)
        await asyncio.to_thread(wait, running_futures)
        if self._admission.settings.runner:
            watchdog.cancel()  # Exiting now would leave the replicas running on their cluster.
        log.info("stopped")

    def _warm_up(self, _: Job) -> Result:
        arguments = (_WARM_UP_MESSAGE, DialogueState(has_initial_piece=False))
        threading.Thread(target=interpret_message, args=arguments, daemon=True).start()
        if not self._admission.settings.runner:
            warm_up_models()
        gc.freeze()  # Later collections then skip the libraries' objects.
        self._app.state.is_warm = True
        log.info("warm")
        return {}


def _exit_immediately() -> None:
    log.info("stopped")
    os._exit(0)
