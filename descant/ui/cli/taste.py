"""`descant taste`, `descant recommend` and `descant query`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from descant.tools.base import Caller, Tool
from descant.tools.formatting import RESULT_FORMATTERS
from descant.tools.taste.lookup import ump_lookup
from descant.tools.taste.query import music_recommend, query_to_graph
from descant.tools.taste.update import ump_update
from descant.ui.cli.output import AsJson, add_tool_options, create_cli_app, print_result

app = create_cli_app("Teach, show or erase a listener's taste.")
Listener = Annotated[str | None, typer.Option(help="Whose taste; by default local.")]
ItemNames = Annotated[
    list[str], typer.Argument(help="Artists, songs, styles, instruments or pieces' ids.")
]


def _run_tool(tool: Tool[Any], as_json: bool, **arguments: Any) -> None:
    result = tool.run(arguments, Caller())
    print_result(result, as_json, RESULT_FORMATTERS[tool.name](result))


@app.command("like")
def add_likes(names: ItemNames, listener: Listener = None, as_json: AsJson = False) -> None:
    """Like things."""
    _run_tool(ump_update, as_json, like=names, listener=listener)


@app.command("dislike")
def add_dislikes(names: ItemNames, listener: Listener = None, as_json: AsJson = False) -> None:
    """Dislike things."""
    _run_tool(ump_update, as_json, dislike=names, listener=listener)


@app.command("follow")
def follow_listeners(
    names: Annotated[list[str], typer.Argument(help="Listeners who share, or profiles.")],
    listener: Listener = None,
    as_json: AsJson = False,
) -> None:
    """Take on some of another's taste."""
    _run_tool(ump_update, as_json, follow=names, listener=listener)


@app.command("share")
def share_taste(
    stop: Annotated[bool, typer.Option("--stop", help="Withdraw it from everyone.")] = False,
    listener: Listener = None,
    as_json: AsJson = False,
) -> None:
    """Let other listeners follow this one."""
    _run_tool(ump_update, as_json, share=not stop, listener=listener)


@app.command("import")
def import_history(
    file: Annotated[Path, typer.Argument(help="An export, its zip, or its directory.")],
    listener: Listener = None,
    as_json: AsJson = False,
) -> None:
    """Import a history from Last.fm, Spotify, Exportify, ListenBrainz, Apple or YouTube Music."""
    _run_tool(ump_update, as_json, history=file, listener=listener)


@app.command("describe")
def describe_artist(
    artist: Annotated[str, typer.Argument(help="An artist that Descant does not know.")],
    names: Annotated[list[str], typer.Argument(help="Their genres, or similar artists.")],
    listener: Listener = None,
    as_json: AsJson = False,
) -> None:
    """Say what an unknown artist is like."""
    _run_tool(ump_update, as_json, describe={artist: names}, listener=listener)


@app.command("profiles")
def list_profiles(as_json: AsJson = False) -> None:
    """List the profiles that can be followed, with their typical artists."""
    profiles = ump_lookup.run({"profiles": True}, Caller())["profiles"]
    lines = [f"{profile['name']}: {', '.join(profile['artists'])}" for profile in profiles]
    print_result({"profiles": profiles}, as_json, "\n".join(lines))


@app.command("show")
def show_taste(listener: Listener = None, as_json: AsJson = False) -> None:
    """Tell the taste in words, and all that is stored."""
    _run_tool(ump_lookup, as_json, listener=listener)


@app.command("forget")
def forget_preferences(
    names: Annotated[list[str] | None, typer.Argument(help="Without any, everything.")] = None,
    listener: Listener = None,
    as_json: AsJson = False,
) -> None:
    """Remove some things from the taste, or erase it."""
    _run_tool(ump_update, as_json, forget=names, forget_all=not names, listener=listener)


@add_tool_options(music_recommend, skip=("text",))
def recommend(
    text: Annotated[str | None, typer.Argument(help="A style, mood or artists to go by.")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Recommend real artists and songs."""
    _run_tool(music_recommend, as_json, text=text, **options)


@add_tool_options(query_to_graph, skip=("text",))
def query(
    text: Annotated[str, typer.Argument(help="A description of music.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Show the tags, songs and embedding that a description leads to."""
    _run_tool(query_to_graph, as_json, text=text, **options)
