"""The caller's side: send a call to a replica, relay its events, and retry if it dies."""

import os
import queue
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from descant.cluster.replica import RemoteCall, ReplicaEvent
from descant.errors import DescantError
from descant.progress import Cancelled, get_current_watcher
from descant.store.store import CacheMissError, CacheOnlyStore
from descant.tools.amend.tool import music_amend, music_continue
from descant.tools.argument_values import find_arguments
from descant.tools.base import PIECE_ARGUMENTS, Arguments, Caller, Result, Tool
from descant.tools.export import music_export
from descant.tools.generate.tool import music_generate
from descant.tools.versions import music_versions

if TYPE_CHECKING:
    from ray.serve.handle import DeploymentHandle

_REMOTE_TOOLS = (music_generate, music_amend, music_continue, music_export, music_versions)
_MAX_ATTEMPTS = 3
_IDLE_TIMEOUT_SECONDS = 600
_POLL_INTERVAL_SECONDS = 0.1


class _ReplicaLostError(Exception):
    """The replica died, or cannot be reached."""


class ReplicaRunner:
    """A value for `Caller.runner`."""

    def __init__(self, handle: DeploymentHandle[Any]) -> None:
        self._handle = handle.options(stream=True)

    def __call__(self, tool: Tool[Any], arguments: Arguments, caller: Caller) -> Result:
        if tool not in _REMOTE_TOOLS or (caller.local and _has_local_resource(arguments)):
            return tool.function(arguments, caller)
        if tool is music_export:
            # A player requests one file many times, and must not wait behind composing for it.
            cache_only_caller = replace(caller, store=CacheOnlyStore(caller.store.location))
            with suppress(CacheMissError):
                cached_result = tool.function(arguments, cache_only_caller)
                caller.open_piece = cache_only_caller.open_piece
                return cached_result
        return self._run_with_retries(tool, arguments, caller)

    def _run_with_retries(self, tool: Tool[Any], arguments: Arguments, caller: Caller) -> Result:
        store = caller.store
        for _ in range(_MAX_ATTEMPTS):
            lease_id = store.write_leases.open(caller.owner)
            call = RemoteCall(
                tool.name, arguments, caller.owner, caller.local, caller.open_piece,
                store.location, lease_id, get_current_watcher().on_opening is not None,
            )  # fmt: skip
            try:
                result = self._stream_call(call, caller)
            except _ReplicaLostError:
                result = None
            finally:
                if saved_version := store.write_leases.close(lease_id):
                    caller.open_piece = saved_version[0]
            if result is not None:
                for kind, name in result.get("files", {}).items():
                    result["files"][kind] = str(store.get_or_render(name, _raise_cache_miss))
                return result
            if saved_version:
                piece_id, number = saved_version
                raise DescantError(
                    f"Version {number} of piece {piece_id} is saved, but a replica stopped "
                    "before its files were made; export it to get them."
                )
        raise DescantError(
            f"A replica stopped on each of {_MAX_ATTEMPTS} tries, and nothing was saved."
        )

    def _stream_call(self, call: RemoteCall, caller: Caller) -> Result:
        watcher = get_current_watcher()
        events = queue.SimpleQueue[ReplicaEvent]()
        last_event_time = time.monotonic()
        response: Any = self._handle.remote(call)
        # Ray's stream has no timeout, so another thread reads it into a queue that has one.
        threading.Thread(target=_relay_events, args=(response, events), daemon=True).start()
        try:
            while time.monotonic() < last_event_time + _IDLE_TIMEOUT_SECONDS:
                if watcher.cancelled.is_set():
                    raise Cancelled("Stopped.")
                try:
                    kind, values = events.get(timeout=_POLL_INTERVAL_SECONDS)
                except queue.Empty:
                    continue
                last_event_time = time.monotonic()
                if kind == "progress" and watcher.on_progress:
                    watcher.on_progress(*values)
                elif kind == "opening" and watcher.on_opening:
                    watcher.on_opening(*values)
                elif kind == "failure":
                    raise values
                elif kind in ("result", "error"):
                    outcome, caller.open_piece = values
                    if kind == "error":
                        raise outcome
                    return dict(outcome)
            raise DescantError(f"No replica answered in {_IDLE_TIMEOUT_SECONDS // 60} minutes.")
        finally:
            response.cancel()


def _relay_events(
    response: Iterable[ReplicaEvent], events: queue.SimpleQueue[ReplicaEvent]
) -> None:
    from ray.exceptions import RayError, RayTaskError

    try:
        for event in response:
            events.put(event)
    except Exception as error:
        is_lost = isinstance(error, RayError) and not isinstance(error, RayTaskError)
        events.put(("failure", _ReplicaLostError() if is_lost else error))


def _has_local_resource(arguments: Arguments) -> bool:
    """Return whether `arguments` name a local file or directory, or possibly a taught style."""
    resources = find_arguments(arguments.model_dump(), (*PIECE_ARGUMENTS, "model", "style"))
    return any(
        name == "style" or os.path.exists(os.path.expanduser(value)) for name, value in resources
    )


def _raise_cache_miss() -> NoReturn:
    raise CacheMissError("A replica's file is not here; do all machines share DESCANT_FILES?")
