"""A replica's side: run one call and stream its events."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from descant.errors import DescantError
from descant.progress import Watcher, watched_by
from descant.store.records import Location
from descant.store.store import Store
from descant.tools import TOOLS
from descant.tools.base import Arguments, Caller
from descant.tools.warmup import warm_up_models

#: "progress" or "opening" with the arguments of a watcher's callback; then "result" or "error".
ReplicaEvent = tuple[str, Any]


@dataclass(frozen=True)
class RemoteCall:
    tool: str
    arguments: Arguments
    owner: str
    local: bool
    open_piece: str | None
    location: Location
    lease_id: str
    wants_opening: bool


class Replica:
    def __init__(self, initializer: Callable[[], None] | None) -> None:
        if initializer:
            initializer()
        warm_up_models()

    async def __call__(self, call: RemoteCall) -> AsyncIterator[ReplicaEvent]:
        loop = asyncio.get_running_loop()
        events = asyncio.Queue[ReplicaEvent]()

        def build_callback(kind: str) -> Callable[..., None]:
            def send(*values: Any) -> None:
                loop.call_soon_threadsafe(events.put_nowait, (kind, values))

            return send

        watcher = Watcher(
            build_callback("progress"), build_callback("opening") if call.wants_opening else None
        )
        job = loop.run_in_executor(None, _run_call, call, watcher)
        job.add_done_callback(lambda _: events.put_nowait(("done", None)))
        try:
            while (event := await events.get())[0] != "done":
                yield event
            yield job.result()
        finally:
            watcher.cancelled.set()


def _run_call(call: RemoteCall, watcher: Watcher) -> ReplicaEvent:
    """Run `call`. The result's files are cache entry names, since paths differ by machine."""
    with TemporaryDirectory() as temporary_home, watched_by(watcher):
        # With shared storage no local copy is kept, since an erasure would not reach it.
        location = call.location
        if location.database and location.files:
            location = location._replace(home=Path(temporary_home))
        store = Store(location, call.lease_id)
        caller = Caller(call.owner, call.local, store, call.open_piece)
        try:
            result = TOOLS[call.tool].function(call.arguments, caller)
        except DescantError as error:
            return "error", (error, caller.open_piece)
    for kind, path in result.get("files", {}).items():
        result["files"][kind] = Path(path).relative_to(store.render_cache.directory).as_posix()
    return "result", (result, caller.open_piece)
