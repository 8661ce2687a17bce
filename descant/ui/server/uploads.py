"""Import an uploaded MIDI file as a piece, or a listening history into the caller's taste."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.requests import Request

from descant.errors import DescantError, StorageError
from descant.listening_history.sources import HISTORY_SUFFIXES
from descant.score.importing import is_music_file
from descant.tools.base import Caller, Result
from descant.tools.inspect import music_inspect
from descant.tools.piece_loader import import_file
from descant.tools.taste.update import ump_update
from descant.ui.server.jobs import start_job
from descant.ui.server.visitors import RemoteCaller

_MAX_NAME_LENGTH = 60  # At four bytes a character, within any file system's 255.


@contextmanager
def create_upload_path(name: str) -> Iterator[Path]:
    """Yield a temporary path that ends in the sanitized base name of `name`."""
    file_name = "".join(filter(str.isprintable, re.split(r"[/\\:]", name)[-1]))
    with TemporaryDirectory(prefix="descant-") as directory:
        try:
            yield Path(directory, file_name[-_MAX_NAME_LENGTH:].strip(". ") or "upload")
        except OSError as error:
            raise StorageError(
                f"Cannot store an upload in {directory}: {error.strerror}."
            ) from None


def import_upload(path: Path, caller: Caller) -> Result:
    """Return the result of ump_update for a history, or of music_inspect for a music file."""
    # The server chose the path, so the caller may read it; no replica could.
    local_caller = replace(caller, local=True, runner=None)
    if path.suffix.lower() in HISTORY_SUFFIXES and not is_music_file(path):
        return ump_update.run({"history": path}, local_caller)
    notices = import_file(path, caller)
    result = music_inspect.run({}, caller)
    return result | {"notices": list(notices)} if notices else result


async def receive_upload(request: Request, name: str, caller: RemoteCaller) -> Result:
    """Import the body of `request` as the file `name`.

    It takes a job slot only once it has arrived, so a stalled upload blocks no job.
    """
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise DescantError("Send the file itself as the body, as curl's --data-binary does.")
    slot = caller.admission.uploads.acquire_slot(caller.network, caller.owner)
    with slot, create_upload_path(name) as path:
        with path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        job = start_job("upload", lambda _: import_upload(path, caller), caller)
        return await job.wait_while_connected(request)
