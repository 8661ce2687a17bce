"""The Python names and command-line options that release 0.2.0 documents still work."""

import io
import pkgutil
from zipfile import ZipFile

import pytest
import typer.main

import descant
from descant.agent.chat import chat
from descant.progress import Watcher, watched_by
from descant.store import Store
from descant.tools import music_generate
from descant.tools.base import Caller
from descant.ui.cli.app import app

TOOL_NAMES = (
    "music_amend", "music_continue", "music_export", "music_generate", "music_inspect",
    "music_recommend", "music_versions", "query_to_graph", "ump_lookup", "ump_update",
)  # fmt: skip
PYTHON_NAMES = (
    *(f"descant.{name}" for name in TOOL_NAMES),
    *(f"descant.tools.{name}" for name in TOOL_NAMES),
    "descant.Caller",
    "descant.DescantError",
    "descant.langchain_tools",
    "descant.openai_tools",
    "descant.run_openai_tool_call",
    "descant.cluster.replicas",
    "descant.training.networks.train_network",
)
RELEASED_OPTIONS = {
    "recommend": "json count taste listener",
    "query": "json merge listener",
    "generate": "output batch json tempo key meter seconds bars instruments fill-lineup "
    "lead without chords form artist style loop seed primer taste listener "
    "model",
    "amend": "output json seed listener bars time section parts keep only temperature "
    "direction after before instruments without transpose key tempo meter "
    "chords length seconds roles style",
    "continue": "output json seed listener bars seconds section after before instruments "
    "without key",
    "versions": "output json",
    "inspect": "json",
    "export": "output stems parts json",
    "serve": "host port replicas ray-address json",
    "prepare": "json",
    "mcp": "listener json",
    "chat": "session listener attach json",
    "understand": "json",
    "taste like": "listener json",
    "taste dislike": "listener json",
    "taste follow": "listener json",
    "taste share": "stop listener json",
    "taste import": "listener json",
    "taste show": "listener json",
    "taste forget": "listener json",
    "data list": "listener json",
    "data delete": "listener json",
    "data export": "output audio listener json",
    "data erase": "yes listener json",
    "train intents": "output messages json",
    "train corpus": "output json",
    "train composer": "output minutes device compile workers start rate layers width batch json",
    "train planner": "output minutes device compile workers start rate layers width batch json",
    "train melody": "output json",
    "train scores": "output json",
    "train aog": "name output json",
    "train taste": "output config json",
    "evaluate taste": "config json",
    "evaluate music": "each seed model json",
    "evaluate fans": "each seed model json",
    "evaluate amendments": "count seed json",
    "evaluate chorales": "output seed json",
    "evaluate gallery": "json",
    "evaluate text": "json",
    "evaluate analysis": "json",
    "evaluate controls": "count seed model real json",
    "evaluate composer": "model json",
    "evaluate files": "limit json",
    "evaluate fuzz": "seconds seed only json",
    "evaluate interpreter": "misses json",
}


@pytest.mark.parametrize("name", PYTHON_NAMES)
def test_documented_name_is_callable(name):
    assert callable(pkgutil.resolve_name(name))


def test_documented_store_watcher_and_chat_calls_work():
    events = []
    watcher = Watcher(on_progress=lambda fraction, activity: events.append(activity))
    with watched_by(watcher):
        piece = music_generate.run({"bars": 2, "audio": False}, Caller("ada", runner=None))
    assert events
    store = Store()
    (entry,) = store.library("ada")
    assert (entry.piece_id, bool(entry.title), bool(entry.created)) == (piece["id"], True, True)
    assert f"pieces/{piece['id']}/v1.mid" in ZipFile(io.BytesIO(store.export("ada"))).namelist()
    store.write_export("ada", file := io.BytesIO())
    assert f"files/{piece['id']}-v1.mid" in ZipFile(file).namelist()
    store.erase("ada")
    assert store.library("ada") == []
    with watched_by(watcher):
        watcher.cancelled.set()
        answer = chat("4 bars of solo piano", descant.Caller("ada", local=False), on_text=print)
    assert (answer.refused, answer.calls, answer.piece, answer.reply) == (
        True,
        [],
        None,
        "Stopped.",
    )


def test_released_commands_keep_their_options():
    def list_options(command, path):
        if not hasattr(command, "commands"):
            return {" ".join([*path, flag]) for option in command.params for flag in option.opts}
        return set().union(
            *(list_options(child, [*path, name]) for name, child in command.commands.items())
        )

    expected = {
        f"{command} --{flag}"
        for command, flags in RELEASED_OPTIONS.items()
        for flag in flags.split()
    }
    assert expected - list_options(typer.main.get_command(app), []) == set()
