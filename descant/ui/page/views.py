"""Rendering the panels. They depend only on the store, so a reload loses nothing."""

import secrets
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import gradio as gr

from descant.score.audio.soundfont.discovery import find_soundfont
from descant.score.piece import ROLES
from descant.store.records import LibraryEntry, Location
from descant.store.store import Store
from descant.tools.base import Caller, Result
from descant.tools.generate.request import load_resolved_request
from descant.tools.inspect import music_inspect
from descant.tools.versions import music_versions
from descant.ui.page.chat_log import build_download_link, load_turns, render_chat
from descant.ui.page.layout import Studio, Update
from descant.ui.page.protocol import JobOutcome
from descant.ui.page.templating import render_template

_MAX_TAKES = 6
_SHEET_CHUNK_BAR_COUNT = 16
_MIN_LAST_CHUNK_BAR_COUNT = 4
_DURATION_CACHE_SIZE = 4096


def render_studio(studio: Studio, caller: Caller, outcome: JobOutcome) -> Update:
    """Render every panel but the taste's, for the piece that `outcome` names or the last used."""
    store = caller.store
    view = outcome.view
    library = store.library(caller.owner)
    last_used = max(library, key=lambda item: item.last_used, default=None)
    entry = next((item for item in library if item.piece_id == view.piece), last_used)
    if entry and entry is not last_used:
        store.mark_opened(entry.piece_id, caller.owner)
    stated = store.tastes.load_stated(caller.owner)
    likes = {item.name: item.weight for item in stated if item.kind == "piece"}
    rows = [(item, _load_seconds(store.location, item.piece_id, item.version)) for item in library]
    update: Update = {
        studio.chat: render_chat(load_turns(caller), library, outcome),
        studio.library: render_template("library", rows=rows, open_entry=entry, likes=likes),
        studio.progress: "",
        **{tab: gr.Tab(visible=bool(entry)) for tab in studio.piece_tabs},
    }
    if not entry:
        update |= dict.fromkeys((studio.roles, studio.versions, studio.sheet, studio.downloads), "")
        update[studio.header] = render_template("welcome")
        return update | {studio.viewer: {}, studio.tabs: gr.Tabs(selected="taste")}
    if view.tab:
        update[studio.tabs] = gr.Tabs(selected=view.tab)
    name = f"{entry.piece_id}@{entry.version}"
    facts = music_inspect.run({"piece": name}, caller)
    versions = music_versions.run({"piece": name, "audio": False}, caller)["versions"]
    values = {"entry": entry, "facts": facts, "versions": versions, "likes": likes}
    return update | {
        studio.header: render_template("piece_header", takes=_find_takes(entry, library), **values),
        studio.viewer: {
            "piece": entry.piece_id,
            "version": entry.version,
            "otherVersion": view.compared_version or facts["origin"].get("parent"),
            "isComparing": bool(view.compared_version),
            "mixer": entry.mixer or {},
            "shouldPlay": view.play,
            "commands": outcome.player_commands,
            # Distinguishes a repeated request to play.
            "nonce": secrets.token_hex(4) if view.play or outcome.player_commands else "",
        },
        studio.roles: render_template("roles", roles=ROLES, **values),
        studio.versions: render_template("versions", **values),
        studio.sheet: _render_sheet_panel(facts, view.sheet_part),
        studio.downloads: render_template(
            "downloads", build_link=build_download_link, font=find_soundfont().stem, **values
        ),
    }


@lru_cache(maxsize=_DURATION_CACHE_SIZE)
def _load_seconds(location: Location, piece_id: str, version_number: int) -> float:
    """Return the duration of a version, which never changes."""
    version = Store(location).find_version(piece_id, None, version_number)
    return version.load_piece().seconds if version else 0


def _find_takes(
    entry: LibraryEntry, library: Sequence[LibraryEntry]
) -> list[tuple[int, LibraryEntry]]:
    """Return the latest pieces with the same request as `entry`, numbered from the first."""

    def load_request(other: LibraryEntry) -> dict[str, Any]:
        return load_resolved_request(other.origin) | {"seed": None}

    if "request" not in entry.origin:
        return []
    request = load_request(entry)
    takes = [
        other
        for other in reversed(library)
        if "request" in other.origin
        and other.origin["request"].get("text") == entry.origin["request"].get("text")
        and load_request(other) == request
    ]
    return list(enumerate(takes, 1))[-_MAX_TAKES:]


def _render_sheet_panel(facts: Result, part_number: int) -> str:
    """Render the score as chunks of whole sections, which the browser loads as they scroll in."""
    sections = facts["sections"]
    first_bar = sections[0]["bars"][0]
    last_bar = sections[-1]["bars"][1]
    section_starts = {section["bars"][0] for section in sections}
    starts = [first_bar]
    for bar in range(first_bar, last_bar + 1 - _MIN_LAST_CHUNK_BAR_COUNT):
        if bar - starts[-1] >= _SHEET_CHUNK_BAR_COUNT * (1 if bar in section_starts else 2):
            starts.append(bar)
    chunks = zip(starts, [*(start - 1 for start in starts[1:]), last_bar], strict=True)
    part_number = part_number if part_number <= len(facts["parts"]) else 0
    return render_template("sheet", facts=facts, part_number=part_number, chunks=chunks)
