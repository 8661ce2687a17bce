"""Each visitor's running job, which continues through a reload of the page."""

import asyncio
from dataclasses import dataclass, field

from descant.errors import DescantError
from descant.progress import get_current_watcher
from descant.store.records import Turn
from descant.tools.base import Result
from descant.ui.page.actions import PageAction
from descant.ui.page.chat_log import load_turns
from descant.ui.page.protocol import JobOutcome, ViewRequest
from descant.ui.server import jobs
from descant.ui.server.errors import ApiError, convert_to_api_error
from descant.ui.server.visitors import RemoteCaller

_BUSY_TIMEOUT_SECONDS = 3
#: How long an ended job's outcome is kept for the page to fetch.
_RETENTION_SECONDS = 30


@dataclass
class PageTask:
    """`previous_turns` is the conversation before `message`."""

    message: str
    previous_turns: list[Turn]
    job: jobs.Job = field(init=False)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    opening: bytes = b""
    #: If the owner's data is being erased: set once that is complete.
    erased: asyncio.Event | None = None

    def start(self, caller: RemoteCaller, action: PageAction) -> None:
        def store_opening(opening: bytes) -> None:
            self.opening = self.opening or opening

        def run_action(job: jobs.Job) -> Result:
            get_current_watcher().on_opening = store_opening
            return {"outcome": action(caller, job.append_text)}

        self.job = jobs.start_job("page", run_action, caller)

    async def wait_until_ended(self, timeout_seconds: float) -> bool:
        try:
            await asyncio.wait_for(self.ended.wait(), timeout_seconds)
        except TimeoutError:
            return False
        return True

    def get_outcome(self, open_piece_id: str) -> JobOutcome:
        """Return the outcome of the ended job. If it was refused, `open_piece_id` stays open."""
        if self.erased:
            return JobOutcome(view=ViewRequest())
        try:
            outcome: JobOutcome = self.job.get_result()["outcome"]
        except DescantError as error:
            view = ViewRequest(piece=open_piece_id)
            view.refusal = str(convert_to_api_error(error))
            return JobOutcome(view=view, refused_message=self.message)
        return outcome


class PageTasks:
    """At most one task for each owner. Its methods run on the event loop."""

    def __init__(self) -> None:
        self._tasks: dict[str, PageTask] = {}

    def find_task(self, caller: RemoteCaller, job_id: str) -> PageTask | None:
        task = self._tasks.get(caller.owner)
        return task if task and task.job.id == job_id else None

    def find_running_task(self, caller: RemoteCaller) -> PageTask | None:
        task = self._tasks.get(caller.owner)
        return task if task and not task.ended.is_set() else None

    async def start(self, caller: RemoteCaller, message: str, action: PageAction) -> str:
        """Start `action` and return its job's id, or raise if another job is still running."""
        if running_task := self.find_running_task(caller):
            await running_task.wait_until_ended(_BUSY_TIMEOUT_SECONDS)
        task = PageTask(message, await asyncio.to_thread(load_turns, caller))
        if self.find_running_task(caller):
            raise ApiError(409, "I am still on your last request. Wait for it, or press Stop.")
        task.start(caller, action)
        self._tasks[caller.owner] = task

        def end_task(_: object) -> None:
            task.ended.set()
            task.opening = b""
            asyncio.get_running_loop().call_later(
                _RETENTION_SECONDS, self._remove, caller.owner, task
            )

        asyncio.wrap_future(task.job.future).add_done_callback(end_task)
        return task.job.id

    def stop(self, caller: RemoteCaller) -> None:
        if task := self.find_running_task(caller):
            task.job.cancel()

    def forget_turns(self, caller: RemoteCaller) -> None:
        if task := self._tasks.get(caller.owner):
            task.previous_turns = []

    async def erase_owner(self, caller: RemoteCaller) -> None:
        """Stop the caller's job, wait until it can store nothing more, and erase their data."""
        erased = asyncio.Event()
        try:
            while task := self._tasks.get(caller.owner):
                task.erased = erased
                task.job.cancel()
                await task.ended.wait()
                self._remove(caller.owner, task)
            await asyncio.to_thread(caller.store.erase, caller.owner)
        finally:
            erased.set()

    def _remove(self, owner: str, task: PageTask) -> None:
        if self._tasks.get(owner) is task:
            del self._tasks[owner]
