"""The page's Gradio events, which stream rendered panels and a job's progress to the browser."""

import asyncio
import secrets
from collections.abc import AsyncIterator

import gradio as gr
from pydantic import ValidationError

from descant.errors import DescantError
from descant.ui.page.chat_log import render_pending_chat
from descant.ui.page.layout import Studio, Update
from descant.ui.page.protocol import JobOutcome, ViewRequest
from descant.ui.page.tasks import PageTask, PageTasks
from descant.ui.page.taste_panel import render_taste_panel
from descant.ui.page.templating import render_template
from descant.ui.page.views import render_studio
from descant.ui.server.errors import convert_to_api_error
from descant.ui.server.visitors import RemoteCaller, get_caller

type Updates = AsyncIterator[Update]

_POLL_SECONDS = 0.03
_PROGRESS_STEP_COUNT = 10  # each step makes the browser repaint


class PageEvents:
    def __init__(self, studio: Studio, tasks: PageTasks) -> None:
        self._studio = studio
        self._tasks = tasks

    def connect(self) -> None:
        self._studio.channel.submit(
            self._handle_view_request,
            outputs=self._studio.outputs,
            api_visibility="private",
            show_progress="hidden",
            trigger_mode="multiple",
        )

    async def _handle_view_request(self, request: gr.Request, event: gr.EventData) -> Updates:
        caller = get_caller(request)
        try:
            view = ViewRequest.model_validate(event._data)
            async for update in self._stream_view(caller, view):
                yield update
        except ValidationError:
            yield self._build_result(error="The view request is invalid.")
        except DescantError as error:
            yield self._build_result(error=str(convert_to_api_error(error)))
        # Gradio repeats the last update when a stream ends.
        yield {self._studio.channel: gr.skip()}

    def _build_result(self, **values: object) -> Update:
        return {self._studio.channel: {"nonce": secrets.token_hex(4), **values}}

    async def _stream_view(self, caller: RemoteCaller, view: ViewRequest) -> Updates:
        task = self._tasks.find_task(caller, view.job)
        if task is None:
            yield await self._render_view(caller, JobOutcome(view=view), view.is_initial)
            task = self._tasks.find_running_task(caller) if view.is_initial else None
        if task:
            async for update in self._stream_progress(caller, task):
                yield update
            outcome = task.get_outcome(view.piece)
            if not view.piece:
                outcome.view.tab = "change"
            result = self._build_result(
                error=outcome.view.refusal, isSelectionUsed=outcome.is_selection_used, isJob=True
            )
            yield await self._render_view(caller, outcome) | result
        with caller.admission.downloads.acquire_slot(caller.network, caller.owner):
            yield {self._studio.taste: await asyncio.to_thread(render_taste_panel, caller)}

    async def _render_view(
        self, caller: RemoteCaller, outcome: JobOutcome, is_initial: bool = False
    ) -> Update:
        """Render every panel, except those that show the progress of a running job."""
        studio = self._studio
        if is_initial:
            outcome.view.tab = "change"
        update = await asyncio.to_thread(render_studio, studio, caller, outcome)
        if not is_initial and (task := self._tasks.find_running_task(caller)):
            del update[studio.chat], update[studio.progress]
            if task.opening:
                del update[studio.header], update[studio.viewer]
        return update

    async def _stream_progress(self, caller: RemoteCaller, task: PageTask) -> Updates:
        studio = self._studio
        job = task.job
        library = await asyncio.to_thread(caller.store.library, caller.owner)
        previous_text = None
        previous: Update = {}
        while not task.ended.is_set() and not task.erased:
            fraction_done = int(job.fraction_done * _PROGRESS_STEP_COUNT) / _PROGRESS_STEP_COUNT
            progress = render_template("progress", fraction=fraction_done, activity=job.activity)
            current = previous | {studio.progress: progress}
            if (text := (job.text, len(task.previous_turns))) != previous_text:
                previous_text = text
                turns = task.previous_turns
                current[studio.chat] = render_pending_chat(turns, library, task.message, job.text)
            if task.opening and studio.viewer not in previous:
                current[studio.viewer] = {"opening": f"/studio/openings/{job.id}"}
                current[studio.header] = render_template("opening_header", message=task.message)
            if changes := {
                key: value for key, value in current.items() if previous.get(key) != value
            }:
                yield changes
            previous = current
            await task.wait_until_ended(_POLL_SECONDS)
        await (task.erased or task.ended).wait()
