"""The routes that the page's scripts call directly, since Gradio's file cache has no owners."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from descant.errors import DescantError
from descant.score.audio.chunks import CHUNK_SECONDS
from descant.score.notation.engraving import engrave_svg
from descant.score.notation.musicxml import format_musicxml
from descant.score.piano_roll.data import build_piano_roll_data, find_changed_bars
from descant.tools import formatting
from descant.tools.encoding import STEM_CHUNK_GAIN
from descant.tools.piece_loader import load_piece
from descant.ui.page.actions import record_turn
from descant.ui.page.dispatch import dispatch_action
from descant.ui.page.protocol import ActionRequest, ActionResponse
from descant.ui.page.tasks import PageTasks
from descant.ui.server import uploads
from descant.ui.server.jobs import Job
from descant.ui.server.routes import user_data
from descant.ui.server.visitors import get_caller

router = APIRouter(prefix="/studio", include_in_schema=False)
router.get("/me")(user_data.export_everything)

_PRIVATE_HEADERS = {
    "Cache-Control": "private, no-cache",
    "Content-Security-Policy": "script-src 'none'",
}
_MAX_FILE_NAME_LENGTH = 300
_WIDE_SHEET_WIDTH = 3200  # tenths of a millimeter
_NARROW_SHEET_WIDTH = 1400
#: Engraving blocks the whole server, for about a second at this many notes and bars of parts.
_MAX_ENGRAVED_NOTES = 8000


def _get_tasks(request: Request) -> PageTasks:
    tasks: PageTasks = request.app.state.page_tasks
    return tasks


@router.post("/actions")
async def post_action(request: Request, action: ActionRequest) -> ActionResponse:
    return await dispatch_action(action, get_caller(request), _get_tasks(request))


@router.get("/openings/{job_id}")
async def get_opening(request: Request, job_id: str) -> Response:
    """Return the first seconds of the piece being composed, or 404 once its job has ended."""
    task = _get_tasks(request).find_task(get_caller(request), job_id)
    if not task or not task.opening:
        return Response(status_code=404)
    return Response(task.opening, headers={"Cache-Control": "no-store"}, media_type="audio/wav")


@router.post("/uploads")
async def upload_file(
    request: Request, name: Annotated[str, Query(max_length=_MAX_FILE_NAME_LENGTH)]
) -> Response:
    caller = get_caller(request)
    result = await uploads.receive_upload(request, name, caller)
    if "id" in result:
        summary = formatting.format_piece_summary(result)
        reply = f"It is {summary}. I can continue it, give it a band, or change any bars."
        reply = " ".join([reply, *result.get("notices", ())])
    else:
        reply = f"{formatting.format_update_result(result)} Ask for “something for me” to hear it."
    await asyncio.to_thread(record_turn, caller, f"Uploaded {name}", reply)
    return JSONResponse({"piece": result.get("id", "")})


@router.get("/rolls/{piece_id}/{version}")
def get_roll(request: Request, piece_id: str, version: int, against: int | None = None) -> Response:
    """Return a version's piano roll, with the bars that differ from the version `against`."""
    caller = get_caller(request)
    with caller.admission.downloads.acquire_slot(caller.network, caller.owner):
        loaded = load_piece(f"{piece_id}@{version}", caller)
        changed_bars = []
        if against:
            other_piece = load_piece(f"{piece_id}@{against}", caller).piece
            changed_bars = find_changed_bars(loaded.piece, other_piece)
        extras = {
            "changedBars": changed_bars,
            "isLoop": bool(loaded.origin.get("loop")),
            "stems": {"chunkSeconds": CHUNK_SECONDS, "gain": STEM_CHUNK_GAIN},
        }
        return JSONResponse(build_piano_roll_data(loaded.piece) | extras, headers=_PRIVATE_HEADERS)


@router.get("/stems/{piece_id}/{version}/{chunk_index}")
async def get_stem_chunk(
    request: Request, piece_id: str, version: int, chunk_index: Annotated[int, Path(ge=0)]
) -> Response:
    """Return one chunk of each part's audio, one part after another, for the page's mixer."""
    caller = get_caller(request)

    def render_chunk(_: Job) -> dict[str, bytes]:
        loaded = load_piece(f"{piece_id}@{version}", caller)
        return {"audio": loaded.render_stem_chunk(caller.store, chunk_index).read_bytes()}

    with caller.admission.downloads.acquire_slot(caller.network, caller.owner):
        job = Job("stems", render_chunk, caller.admission.render_workers, caller.client)
        audio = (await job.wait_while_connected(request))["audio"]
    return Response(audio, headers=_PRIVATE_HEADERS, media_type="audio/flac")


@router.get("/sheets/{piece_id}/{version}")
def get_sheet(
    request: Request,
    piece_id: str,
    version: int,
    first: int,
    last: int,
    part: int = 0,
    narrow: bool = False,
) -> Response:
    """Return bars `first` to `last` as SVG, for the part numbered `part`, or for all if it is 0."""
    caller = get_caller(request)
    with caller.admission.downloads.acquire_slot(caller.network, caller.owner):
        piece = load_piece(f"{piece_id}@{version}", caller).piece
        offset = piece.bars.get_number(0)
        bars = range(max(first - offset, 0), min(last - offset + 1, len(piece.bars)))
        part_indices = [index for index in range(len(piece.parts)) if part in (0, index + 1)]
        if not bars or not part_indices:
            raise DescantError(f"The piece has no bars {first} to {last} in part {part}.")
        tick_range = piece.bars.line_ticks[[bars.start, bars.stop]]
        note_ranges = [
            piece.parts[index].notes["start"].searchsorted(tick_range) for index in part_indices
        ]
        if sum(stop - start + len(bars) for start, stop in note_ranges) > _MAX_ENGRAVED_NOTES:
            raise DescantError(
                f"Those bars pass the limit of {_MAX_ENGRAVED_NOTES:,} notes on a page."
            )
        width = _NARROW_SHEET_WIDTH if narrow else _WIDE_SHEET_WIDTH
        picture = engrave_svg(format_musicxml(piece, "", part_indices, bars), width)
    return Response(picture, headers=_PRIVATE_HEADERS, media_type="image/svg+xml")
