"""Rendering the conversation, with titles in place of piece ids."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from descant.store.records import LibraryEntry, Turn
from descant.tools.base import Caller
from descant.tools.export import music_export
from descant.ui.page.protocol import SESSION, JobOutcome
from descant.ui.page.templating import render_template
from descant.unmet import Unmet

_MAX_TURNS = 100
_PIECE_ID = re.compile(r"(?:\b(?:[Tt]he )?[Pp]iece )?\b([0-9a-f]{12})\b")
_UNSAFE_FILE_NAME_CHARACTERS = re.compile(r'[\\/:*?"<>|\s]+')


class DownloadLink(NamedTuple):
    url: str
    file_name: str


class ChatMessage(NamedTuple):
    is_user: bool
    text: str
    links: Sequence[DownloadLink] = ()
    unmet: Sequence[Unmet] = ()


def load_turns(caller: Caller) -> list[Turn]:
    return caller.store.load_recent_turns(caller.owner, SESSION, _MAX_TURNS)


def replace_piece_ids(text: str, titles: Mapping[str, str]) -> str:
    """Replace each piece id in `text` with its title, by `titles`, or remove an unknown one."""
    return _PIECE_ID.sub(
        lambda match: f"“{titles[match[1]]}”" if match[1] in titles else "this piece", text
    )


def build_download_link(title: str, file_name: str) -> DownloadLink:
    """Link to the file `file_name`, like "ID-v2.mp3", under a name that starts with `title`."""
    suffix = file_name.partition("-")[2].replace("wav.zip", "stems.zip")
    suffix = re.sub(r"-b(\d+)to(\d+)", r" bars \1-\2", re.sub(r"-p[0-9a-f]+", " parts", suffix))
    safe_title = _UNSAFE_FILE_NAME_CHARACTERS.sub(" ", title).strip(" .")
    return DownloadLink(f"/files/{file_name}", f"{safe_title} {suffix}")


def _list_messages(turns: Sequence[Turn], library: Sequence[LibraryEntry]) -> list[ChatMessage]:
    titles = {entry.piece_id: entry.title for entry in library}
    messages = []
    for turn in turns:
        links = [
            build_download_link(titles[call.result["id"]], file_name)
            for call in turn.tool_calls
            if call.tool == music_export.name and call.result and call.result.get("id") in titles
            for file_name in call.result["files"].values()
        ]
        messages.append(ChatMessage(True, turn.message))
        messages.append(
            ChatMessage(False, replace_piece_ids(turn.reply, titles), links, turn.unmet)
        )
    return messages


def render_chat(turns: Sequence[Turn], library: Sequence[LibraryEntry], outcome: JobOutcome) -> str:
    """Render the stored `turns`, then any refusal and choices of `outcome`."""
    messages = _list_messages(turns, library)
    if outcome.refused_message:
        messages.append(ChatMessage(True, outcome.refused_message))
    if outcome.view.refusal:
        titles = {entry.piece_id: entry.title for entry in library}
        messages.append(ChatMessage(False, replace_piece_ids(outcome.view.refusal, titles)))
    return render_template("chat_log", messages=messages, choices=outcome.choices)


def render_pending_chat(
    turns: Sequence[Turn], library: Sequence[LibraryEntry], message: str, partial_reply: str
) -> str:
    pending_turn = Turn(message, partial_reply or "…", None)
    messages = _list_messages([*turns, pending_turn], library)
    return render_template("chat_log", messages=messages, choices=[])
