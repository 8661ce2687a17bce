"""Upload, list, export and erase a caller's data."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from descant.tools.base import Result
from descant.ui.server import uploads
from descant.ui.server.visitors import admit_job, get_caller

router = APIRouter(prefix="/api", tags=["files"])
_BINARY_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/uploads", openapi_extra={"requestBody": {"required": True, "content": _BINARY_CONTENT}}
)
async def upload(
    request: Request,
    name: Annotated[str, Query(description="The file's name, like song.mid or history.zip.")],
) -> Result:
    """The body is the file itself. A MIDI file becomes a piece, and a listening history joins
    your taste."""
    return await uploads.receive_upload(request, name, get_caller(request))


@router.get("/pieces")
def list_pieces(request: Request) -> list[Result]:
    """Your pieces, newest first."""
    caller = get_caller(request)
    return [
        {
            "id": entry.piece_id,
            "version": entry.version,
            "title": entry.title,
            "created": entry.created,
        }
        for entry in caller.store.library(caller.owner)
    ]


@router.delete("/pieces/{piece}", status_code=204)
def delete_piece(piece: str, request: Request) -> None:
    """Delete a piece, with all its versions and files."""
    caller = get_caller(request)
    caller.store.delete_piece(piece, caller.owner)


@router.get("/me", response_class=Response)
def export_everything(request: Request) -> Response:
    """A zip of your pieces, conversations and taste."""
    with admit_job(caller := get_caller(request), adds_data=False):
        headers = {"Content-Disposition": 'attachment; filename="descant.zip"'}
        return Response(caller.store.export(caller.owner), 200, headers, "application/zip")


@router.delete("/me", status_code=204)
def erase_everything(request: Request) -> None:
    """Erase your pieces, conversations and taste. It cannot be undone."""
    caller = get_caller(request)
    caller.store.erase(caller.owner)
