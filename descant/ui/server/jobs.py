"""Work on a worker thread, which the event loop can poll and cancel."""

import asyncio
import secrets
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from weakref import WeakSet

from starlette.requests import Request

from descant.errors import DescantError
from descant.progress import Cancelled, Watcher
from descant.tools.base import Result
from descant.ui.server.errors import convert_to_api_error
from descant.ui.server.logs import log
from descant.ui.server.scheduling import FairExecutor
from descant.ui.server.visitors import RemoteCaller, check_quota

type Work = Callable[[Job], Result]

_POLL_INTERVAL_SECONDS = 0.1
_JOBS: WeakSet[Job] = WeakSet()


class Job:
    """Runs `work` on `executor` for `client`. `text` is the reply so far, if `work` writes one.

    A failure is the future's value and has no traceback, whose frames would keep the work's
    memory alive for as long as the job.
    """

    def __init__(self, name: str, work: Work, executor: FairExecutor, client: str = "") -> None:
        self.id = secrets.token_hex(8)
        self.name = name
        self.fraction_done = 0.0
        self.activity = "waiting"
        self.text = ""
        self._watcher = Watcher(self._update_progress)
        self.future = executor.submit(client, partial(self._run, work), self._watcher)
        _JOBS.add(self)

    def append_text(self, fragment: str) -> None:
        self.text += fragment

    def cancel(self) -> None:
        """Stop the job at its next checkpoint, or before it starts."""
        self._watcher.cancelled.set()
        self.future.cancel()

    def get_result(self) -> Result:
        """Return the result of a job that has ended, or raise a `DescantError`."""
        if self.future.cancelled():
            raise Cancelled("Stopped.")
        outcome = self.future.result()
        if isinstance(outcome, DescantError):
            raise _copy_error(outcome)
        return outcome

    async def wait(self, on_poll: Callable[[], Awaitable[object]] | None = None) -> Result:
        """Await the result, calling `on_poll` meanwhile. Cancelling the wait cancels the job."""
        completion = asyncio.wrap_future(self.future)
        try:
            while not completion.done():
                if on_poll:
                    await on_poll()
                await asyncio.wait([completion], timeout=_POLL_INTERVAL_SECONDS)
        finally:
            self.cancel()
        return self.get_result()

    async def wait_while_connected(self, request: Request) -> Result:
        """Await the result, and cancel the job if the client of `request` disconnects."""

        async def cancel_if_disconnected() -> None:
            if await request.is_disconnected():
                self.cancel()

        return await self.wait(cancel_if_disconnected)

    def _update_progress(self, fraction_done: float, activity: str) -> None:
        # A chat turn can run several tools, each of which counts from 0.
        self.fraction_done = max(self.fraction_done, fraction_done)
        self.activity = activity

    def _run(self, work: Work) -> Result | DescantError:
        self.activity = "starting"
        try:
            return work(self)
        except DescantError as error:
            traceback.clear_frames(error.__traceback__)
            return _copy_error(error)
        except Exception as error:
            log.exception("job failed", extra={"facts": {"job": self.name}})
            return convert_to_api_error(error)


def start_job(name: str, work: Work, caller: RemoteCaller) -> Job:
    """Queue `work` for `caller`, or raise at once if a rate or concurrency limit is reached."""

    def run_within_quota(job: Job) -> Result:
        check_quota(caller)
        return work(job)

    with ExitStack() as stack:
        stack.enter_context(caller.admission.jobs.acquire_slot(caller.network, caller.owner))
        job = Job(name, run_within_quota, caller.admission.workers, caller.client)
        slot = stack.pop_all()
    job.future.add_done_callback(lambda _: slot.close())
    return job


def cancel_all_jobs() -> list[Future[Result | DescantError]]:
    """Cancel every job, and return the futures of those that are still running."""
    jobs = list(_JOBS)
    for job in jobs:
        job.cancel()
    return [job.future for job in jobs if job.future.running()]


def _copy_error(error: DescantError) -> DescantError:
    """Return a copy of `error` with no traceback, cause or context."""
    copy = type(error).__new__(type(error), *error.args)
    vars(copy).update(vars(error))
    return copy
