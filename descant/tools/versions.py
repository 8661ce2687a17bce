"""music_versions."""

from typing import Any, Literal

from pydantic import Field

from descant.errors import DescantError
from descant.tools.base import Caller, Result, Tool
from descant.tools.piece_loader import PieceArguments, build_missing_version_error, load_piece
from descant.utils.text import format_list


class VersionsArguments(PieceArguments):
    action: Literal["list", "undo", "redo"] = Field("list", description="What to do.")
    version: int | None = Field(None, description="A version to go back to.")
    audio: bool = Field(True, description="Also render audio and a piano roll.")


@Tool
def music_versions(arguments: VersionsArguments, caller: Caller) -> Result:
    """List a piece's versions, undo or redo a change, or go back to a version. None is lost."""
    if not (current := load_piece(arguments.piece, caller).version):
        raise DescantError(
            f"{arguments.piece} is a file, which has no versions until it is amended."
        )
    origins, target = caller.store.load_origins(current.piece_id), arguments.version
    if target is not None and target not in origins:
        raise build_missing_version_error(target, len(origins))
    if target is None and arguments.action != "list":
        children = [
            number for number, origin in origins.items() if origin.get("parent") == current.number
        ]
        target = (
            current.origin.get("parent")
            if arguments.action == "undo"
            else max(children, default=None)
        )
        if target is None:
            raise DescantError(f"There is nothing to {arguments.action}.")
    files = {}
    if target:
        files["files"] = load_piece(f"{current.piece_id}@{target}", caller).render_files(
            caller.store, arguments.audio
        )
        caller.store.set_current_version(current.piece_id, target)
    return {
        "id": current.piece_id,
        "version": target or current.number,
        "moved": bool(target),
        "versions": [
            {"version": number, "parent": origin.get("parent"), "what": _format_origin(origin)}
            for number, origin in origins.items()
        ],
        **files,
    }


def _format_origin(origin: dict[str, Any]) -> str:
    if "edit" in origin:
        return format_list(origin["edit"]["done"])
    return f"the file {origin['file']}" if "file" in origin else "as first composed"
