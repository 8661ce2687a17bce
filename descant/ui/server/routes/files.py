"""Download a piece's files by name. Only its owner can."""

from contextlib import suppress
from dataclasses import replace
from mimetypes import guess_type
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from descant.store.store import CacheMissError, CacheOnlyStore
from descant.tools.base import Caller
from descant.tools.export import music_export, parse_file_name
from descant.ui.server.errors import ApiError
from descant.ui.server.jobs import Job
from descant.ui.server.visitors import RemoteCaller, get_caller

router = APIRouter()
#: Python knows these only if the operating system lists them.
_MEDIA_TYPES = {
    ".mid": "audio/midi",
    ".wav": "audio/wav",
    ".flac": "audio/flac",
    ".ogg": "audio/ogg",
    ".abc": "text/vnd.abc",
    ".musicxml": "application/vnd.recordare.musicxml+xml",
}


def format_file_name(piece_id: str, version: int, file_type: str) -> str:
    return f"{piece_id}-v{version}.{file_type}"


def format_file_url(piece_id: str, version: int, file_type: str) -> str:
    """Return the page's URL for a file. `file_type` is any format of music_export."""
    return f"/files/{format_file_name(piece_id, version, file_type)}"


def guess_media_type(name: str) -> str:
    return _MEDIA_TYPES.get(Path(name).suffix) or guess_type(name)[0] or "application/octet-stream"


def render_file(name: str, caller: Caller) -> Path:
    """Return the path of the file `name`, rendering it unless it is cached."""
    piece_id, arguments = parse_file_name(name) or ("", {})
    if not piece_id or not (
        caller.is_operator or caller.store.find_owner(piece_id) == caller.owner
    ):
        raise ApiError(404, f"You have no file {name!r}.")
    return Path(*music_export.run(arguments, caller)["files"].values())


@router.get("/api/files/{name}", response_class=FileResponse, tags=["files"])
@router.head("/api/files/{name}", include_in_schema=False)
@router.api_route("/files/{name}", methods=["GET", "HEAD"], include_in_schema=False)
async def download_file(name: str, request: Request) -> FileResponse:
    """A piece's file, named like `ID-v1.mp3`. The extension is any format of music_export."""
    caller = get_caller(request)
    with caller.admission.downloads.acquire_slot(caller.network, caller.owner):
        cached_path = await run_in_threadpool(_find_cached_file, name, caller)
        path = cached_path or await _render_in_job(name, caller, request)
    headers = {"Cache-Control": "private, no-cache", "Content-Security-Policy": "script-src 'none'"}
    return FileResponse(path, headers=headers, media_type=guess_media_type(path.name))


def _find_cached_file(name: str, caller: Caller) -> Path | None:
    with suppress(CacheMissError):
        cache_only_store = CacheOnlyStore(caller.store.location)
        return render_file(name, replace(caller, store=cache_only_store, runner=None))
    return None


async def _render_in_job(name: str, caller: RemoteCaller, request: Request) -> Path:
    workers = caller.admission.render_workers
    job = Job("download", lambda _: {"path": render_file(name, caller)}, workers, caller.client)
    return Path((await job.wait_while_connected(request))["path"])
