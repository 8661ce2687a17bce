"""The commands that compose, change and inspect a piece."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from descant.tools.amend.tool import music_amend, music_continue
from descant.tools.base import PIECE_ARGUMENTS, Caller, Result, Tool
from descant.tools.formatting import RESULT_FORMATTERS
from descant.tools.generate.tool import music_generate
from descant.tools.inspect import music_inspect
from descant.tools.versions import music_versions
from descant.ui.cli.batch import generate_batch
from descant.ui.cli.export import check_output_path, export_file
from descant.ui.cli.output import (
    AsJson,
    Output,
    PieceName,
    add_tool_options,
    create_cli_app,
    format_file_paths,
    format_unmet,
    print_result,
    show_progress,
)

app = create_cli_app("Pieces.")


@app.command()
@add_tool_options(music_generate, skip=("text", "audio"))
def generate(
    text: Annotated[str | None, typer.Argument(help="The request in words.")] = None,
    output: Output = None,
    batch: Annotated[
        Path | None, typer.Option(help="JSON lines of arguments; -o is then a directory.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Compose a piece."""
    arguments = {"text": text, **options}
    if batch:
        generate_batch(batch, output, arguments, partial(_run_tool, music_generate), as_json)
    else:
        run_and_print(music_generate, arguments, output, as_json)


@app.command()
@add_tool_options(music_amend, skip=("piece", "text", "audio"))
def amend(
    piece: PieceName,
    text: Annotated[str | None, typer.Argument(help="The change in words.")] = None,
    output: Output = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Change some bars, sections or parts, as a new version."""
    run_and_print(music_amend, {"piece": piece, "text": text, **options}, output, as_json)


@app.command("continue")
@add_tool_options(music_continue, skip=("piece", "audio"))
def continue_piece(
    piece: PieceName, output: Output = None, as_json: AsJson = False, **options: Any
) -> None:
    """Add bars, seconds or a section, as a new version."""
    run_and_print(music_continue, {"piece": piece, **options}, output, as_json)


@app.command("versions")
def navigate_versions(
    piece: PieceName,
    action: Annotated[
        str, typer.Argument(help="list, undo, redo, or a version to go to.")
    ] = "list",
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """List a piece's versions, or move among them."""
    arguments = {"version": action} if action.isdigit() else {"action": action}
    run_and_print(music_versions, {"piece": piece, "audio": False, **arguments}, output, as_json)


@app.command()
@add_tool_options(music_inspect, skip=("piece",))
def inspect(piece: PieceName, as_json: AsJson = False, **options: Any) -> None:
    """Show a piece's key, tempo, metre, parts, form and chords."""
    run_and_print(music_inspect, {"piece": piece, **options}, None, as_json)


def run_and_print(
    tool: Tool[Any], arguments: dict[str, Any], output: Path | None, as_json: bool
) -> None:
    with show_progress():
        result = _run_tool(tool, arguments, output)
    summary = RESULT_FORMATTERS[tool.name](result)
    lines = [summary, *format_unmet(result.get("unmet", ()), summary), *format_file_paths(result)]
    print_result(result, as_json, "\n".join(lines))


def _run_tool(tool: Tool[Any], arguments: dict[str, Any], output: Path | None) -> Result:
    """With an `output`, render only that file instead of the default audio and picture."""
    if output is None:
        return tool.run(arguments, Caller())
    check_output_path(output, *map(arguments.get, PIECE_ARGUMENTS))
    result = tool.run(arguments | {"audio": False}, Caller())
    exported = export_file(f"{result['id']}@{result['version']}", output)
    return result | {"files": result.get("files", {}) | exported["files"]}
