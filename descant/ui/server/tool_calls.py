"""A tool as HTTP and MCP offer it: with no open piece, and no local argument for remote callers."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from starlette.requests import Request

from descant.errors import DescantError
from descant.limits import MAX_TEXT
from descant.tools.argument_errors import build_unknown_argument_error, find_models
from descant.tools.base import LOCAL_ARGUMENTS, Result, Tool, validate_arguments

_PIECE_ID_DESCRIPTION = (
    "A piece's id, from music_generate or an upload; 'ID@2' is its second version."
)
_REMOTE_DESCRIPTIONS = {
    "piece": _PIECE_ID_DESCRIPTION,
    "primer": "A piece's id, to open with and go on from.",
    "like": "A piece's id, whose style to take.",
    "melody": "The main theme: ABC, note names ('E4 G4 A4') or a piece's id.",
    "style": "A shipped style to rank by, like 'jazz'. Seldom needed: put genres in text.",
}
_MAX_ARGUMENT_LENGTH = 4 * MAX_TEXT  # Enough for a chord in each bar of the longest piece.


def build_offered_schema(tool: Tool[Any], local: bool) -> dict[str, Any]:
    schema = tool.build_json_schema()
    properties = schema["properties"]
    if "piece" in properties:
        schema["required"] = ["piece", *schema.get("required", ())]
        properties["piece"]["description"] = f"{_PIECE_ID_DESCRIPTION} Or a MIDI file's path."
    if not local:
        for name in LOCAL_ARGUMENTS:
            properties.pop(name, None)
        for name in properties.keys() & _REMOTE_DESCRIPTIONS:
            if properties[name]["type"] == "string":  # The `like` of ump_update is a list of names.
                properties[name]["description"] = _REMOTE_DESCRIPTIONS[name]
    return schema


def check_call(tool: Tool[Any], values: Mapping[str, Any], local: bool) -> None:
    """Raise for invalid `values` now, before the job is queued."""
    offered = build_offered_schema(tool, local)["properties"]
    for name, value in values.items():
        if name not in tool.schema.model_fields:
            raise build_unknown_argument_error(tool.name, name, offered)
        is_nested = any(find_models(tool.schema.model_fields[name].annotation))
        if name != "text" and not is_nested and len(str(value)) > _MAX_ARGUMENT_LENGTH:
            raise DescantError(
                f"The {name} is longer than the limit of {_MAX_ARGUMENT_LENGTH:,} characters."
            )
    arguments = validate_arguments(tool.name, tool.schema, values)
    for name in ("piece", "primer", "like"):
        value = getattr(arguments, name, None)
        if not local and isinstance(value, str) and re.search(r"[./\\]", value):
            raise DescantError(
                f"The {name} must be a piece's id, not a path or URL; a MIDI file gets an id from "
                "file_upload over MCP, or from POST /api/uploads."
            )
    if getattr(arguments, "piece", "") is None:
        hint = offered["piece"]["description"]
        raise DescantError(f"{tool.name} needs the argument 'piece'. (piece: {hint})")


def get_file_names(result: Result) -> dict[str, str]:
    """Return the download name of each file of a stored piece, by kind."""
    files = result.get("files", {}) if "id" in result else {}
    return {kind: Path(path).name for kind, path in files.items()}


def build_link_converter(request: Request) -> Callable[[Result], Result]:
    """Return a function that replaces the file paths in a result with URLs."""
    site = request.base_url.replace(
        netloc=request.headers.get("x-forwarded-host", request.url.netloc)
    )

    def convert_paths(result: Result) -> Result:
        urls = {kind: f"{site}api/files/{name}" for kind, name in get_file_names(result).items()}
        return result | {"files": urls} if "files" in result else result

    return convert_paths
