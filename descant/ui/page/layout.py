"""The page's components and their layout."""

from typing import Any

import gradio as gr

from descant.ui.page.templating import render_template

#: The label of each example, and the request that it sends.
EXAMPLES = {
    "Mellow piano": "a mellow piano and strings piece in D minor, no drums, 90 seconds",
    "Funk": "an upbeat funk song with a sax lead, 90 seconds",
    "Lo-fi": "a lo-fi beat to study to, chords Fmaj7 Em7 Dm7 Cmaj7, 90 seconds",
    "Waltz": "a one-minute waltz for violin and piano",
    "Late jazz": "late-night jazz with a tenor sax, 90 seconds",
    "Boss fight": "a 30 second chiptune loop for a boss fight",
}
#: The label of each shortcut button, and its `direction` for music_amend.
SHORTCUTS = {
    "Calmer": "calmer",
    "Busier": "busier",
    "Happier": "happier",
    "Sadder": "sadder",
    "New chords": "reharmonise",
    "Add a band": "accompany",
}

type Update = dict[Any, Any]


def _build_html(element_id: str, module: str = "panel", **options: Any) -> gr.HTML:
    """Build an HTML component whose behavior comes from `module` in static/."""
    script = (
        f"import('/studio/static/{module}.js')"
        ".then(module => module.mount({element, props, trigger, watch}))"
    )
    return gr.HTML(js_on_load=script, apply_default_css=False, elem_id=element_id, **options)


def _build_static_html(name: str, module: str = "panel", **values: Any) -> gr.HTML:
    """Build a component that is never rendered again, so that its inputs keep their text."""
    return _build_html(name.replace("_", "-"), module, value=render_template(name, **values))


class Studio:
    """The components that the server updates. Create it inside the page's Blocks."""

    def __init__(self) -> None:
        with gr.Column(elem_id="studio"):
            _build_static_html("masthead")
            with gr.Column(elem_id="workspace", elem_classes="card"):
                self.header = _build_html("piece-header")
                _build_static_html("examples", examples=EXAMPLES)
                viewer_template = render_template("piece_viewer")
                self.viewer = _build_html("viewer", "piece_viewer", html_template=viewer_template)
            with gr.Column(elem_id="conversation", elem_classes="card"):
                self.chat = _build_html("chat", "chat_log")
                _build_static_html("message_form", "message_form")
            with gr.Tabs(elem_id="tabs", elem_classes="card", selected="taste") as self.tabs:
                self._build_tabs()
            _build_static_html("terms")
            self.progress = _build_html("progress")
            #: Sends the browser's view requests, and receives the result of each job.
            self.channel = _build_html("channel", "actions", html_template="")
        # In a fixed order, which a page that stayed open through a restart relies on.
        self.outputs = [
            self.header, self.viewer, self.chat, self.tabs, *self.piece_tabs, self.roles,
            self.versions, self.sheet, self.downloads, self.taste, self.library, self.progress,
            self.channel,
        ]  # fmt: skip

    def _build_tabs(self) -> None:
        with gr.Tab("Change", id="change", visible=False) as change_tab:
            self.roles = _build_html("roles")
            _build_static_html("change_form", "change_form", shortcuts=SHORTCUTS)
        with gr.Tab("Versions", id="versions", visible=False) as versions_tab:
            self.versions = _build_html("versions")
        with gr.Tab("Sheet", id="sheet", visible=False) as sheet_tab:
            self.sheet = _build_html("sheet")
        with gr.Tab("Download", id="downloads", visible=False) as downloads_tab:
            self.downloads = _build_html("downloads")
        with gr.Tab("Taste", id="taste"):
            _build_static_html("taste_form")
            self.taste = _build_html("taste")
        with gr.Tab("Library", id="library"):
            _build_static_html("library_search")
            self.library = _build_html("library", "library")
        self.piece_tabs = [change_tab, versions_tab, sheet_tab, downloads_tab]
