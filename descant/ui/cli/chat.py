"""The commands that take messages."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from descant.errors import DescantError
from descant.listening_history.sources import HISTORY_SUFFIXES
from descant.progress import Watcher, watched_by
from descant.score.importing import is_music_file
from descant.store.store import LOCAL_OWNER
from descant.tools import formatting
from descant.tools.base import Caller
from descant.tools.piece_loader import import_file
from descant.tools.taste.update import ump_update
from descant.ui.cli.output import (
    AsJson,
    create_cli_app,
    format_file_paths,
    format_unmet,
    print_error,
    print_result,
    replace_control_characters,
)
from descant.utils.progress_bar import ProgressBar

app = create_cli_app("Messages.")


class _ReplyPrinter:
    """Prints a reply as it streams, with a progress bar between its paragraphs."""

    def __init__(self, bar: ProgressBar) -> None:
        self._bar = bar
        self._is_mid_line = False
        self._has_added_newline = False

    def show_progress(self, fraction_done: float, activity: str) -> None:
        if self._is_mid_line:
            print(flush=True)
            self._is_mid_line = False
            self._has_added_newline = True
        self._bar.update(fraction_done, activity)

    def print_fragment(self, fragment: str) -> None:
        self._bar.hide()
        if self._has_added_newline:
            fragment = fragment.removeprefix("\n")
        print(replace_control_characters(fragment), end="", flush=True)
        self._is_mid_line = True
        self._has_added_newline = False


def _send_message(message: str, caller: Caller, session: str, as_json: bool) -> bool:
    """Take one turn and print its answer. Return whether it succeeded."""
    from descant.agent.chat import chat as take_turn

    # In a pipe a refusal belongs on stderr, and only the end of the turn shows whether it is one.
    is_streamed = sys.stdout.isatty() and not as_json
    with ProgressBar() as bar:
        printer = _ReplyPrinter(bar)
        on_text = printer.print_fragment if is_streamed else None
        with watched_by(Watcher(printer.show_progress)):
            answer = take_turn(message, caller, session, on_text)
    unmet_lines = format_unmet(answer.unmet, answer.reply)
    if answer.refused and not is_streamed:
        print_error("\n".join([answer.reply, *unmet_lines]))
    if as_json or is_streamed or not answer.refused:
        reply = "" if is_streamed else answer.reply
        lines = [reply, *unmet_lines, *format_file_paths(answer.piece or {})]
        print_result(asdict(answer), as_json, "\n".join(lines))
    return not answer.refused


@app.command("chat")
def run_chat(
    message: Annotated[
        str | None, typer.Argument(help="Without one, read messages from stdin.")
    ] = None,
    session: Annotated[str, typer.Option(help="The conversation to continue.")] = "default",
    listener: Annotated[str, typer.Option(help="Who is speaking.")] = LOCAL_OWNER,
    attach: Annotated[
        Path | None,
        typer.Option(help="A music file to talk about, or a listening history to import."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Talk to the agent."""
    caller = Caller(listener)
    if attach and attach.suffix.lower() in HISTORY_SUFFIXES and not is_music_file(attach):
        print_error(formatting.format_update_result(ump_update.run({"history": attach}, caller)))
    elif attach:
        for notice in import_file(attach, caller):
            print_error(notice)
    if message is not None:
        raise typer.Exit(0 if _send_message(message, caller, session, as_json) else 1)
    prompt = "> " if sys.stdin.isatty() else ""
    while True:
        try:
            if line := input(prompt).strip():
                _send_message(line, caller, session, as_json)
        except DescantError as error:
            print_error(str(error))
        except EOFError:
            return


@app.command("understand")
def label_messages(as_json: AsJson = False) -> None:
    """Read JSON lines like {"text": "slower", "has_piece": true}, and print what each means.

    No tool is run. The output is a JSON line for each, with or without --json.
    """
    from descant.agent.labelling import label_line

    for line in sys.stdin.buffer:
        if text := line.decode("utf-8-sig", errors="replace").strip():
            print_result(label_line(text), True)
