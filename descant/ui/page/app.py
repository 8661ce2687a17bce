"""The studio: a Gradio page over the same chat and tools as every other front end."""

from pathlib import Path

import gradio as gr
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from descant.limits import MAX_QUEUE
from descant.ui.page import routes
from descant.ui.page.events import PageEvents
from descant.ui.page.layout import Studio
from descant.ui.page.tasks import PageTasks
from descant.ui.page.theme import THEME

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_THREADS_PER_QUEUED_JOB = 4
_EVENTS_PER_QUEUED_JOB = 16
_HEAD = "".join(
    f'<link rel="stylesheet" href="/studio/static/{name}.css">'
    for name in ("page", "piece_viewer", "panels")
)


def mount_page(app: FastAPI) -> FastAPI:
    """Mount the page at the root of `app`, after all of its other routes."""
    app.state.page_tasks = PageTasks()
    with gr.Blocks(title="Descant", analytics_enabled=False, fill_width=True) as page:
        PageEvents(Studio(), app.state.page_tasks).connect()
    # An event that follows a job occupies one of Gradio's workers until the job ends.
    page.max_threads = _THREADS_PER_QUEUED_JOB * MAX_QUEUE
    page.queue(
        max_size=_EVENTS_PER_QUEUED_JOB * MAX_QUEUE, default_concurrency_limit=None, api_open=False
    )
    app.include_router(routes.router)
    app.mount("/studio/static", StaticFiles(directory=_STATIC_DIRECTORY))
    gr.mount_gradio_app(
        app,
        page,
        "/",
        theme=THEME,
        head=_HEAD,
        favicon_path=str(_STATIC_DIRECTORY / "icon.svg"),
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        mcp_server=False,
        show_error=False,
        ssr_mode=False,
        pwa=False,
    )
    return app
