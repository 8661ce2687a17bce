"""Progress reporting and cooperative cancellation for long jobs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from descant.errors import DescantError


class Cancelled(DescantError):
    """The job stopped because its watcher cancelled it."""


@dataclass
class Watcher:
    """Observes one job. Its callbacks run on the job's thread."""

    #: Receives the fraction done, from 0 to 1, and the current activity.
    on_progress: Callable[[float, str], None] | None = None
    #: Receives a new piece's first seconds as a WAV file, before the rest is composed.
    on_opening: Callable[[bytes], None] | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    #: Runs at each cancellation check, also on helper threads, and may block to free the CPU.
    on_checkpoint: Callable[[], None] | None = None
    #: Set where jobs compete. Returns whether this one's client is using more than its share.
    is_over_share: Callable[[], bool] | None = None
    fraction_done: float = field(default=0.0, init=False)


_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Make `watcher` observe every job that runs in the current context."""
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def get_current_watcher() -> Watcher:
    return _WATCHER.get() or Watcher()


def check_cancellation() -> None:
    """Raise `Cancelled` if the job was cancelled.

    Call this only where stopping loses nothing, and never under a lock that other jobs need: a
    server pauses heavy jobs here.
    """
    if not (watcher := _WATCHER.get()):
        return
    if watcher.on_checkpoint:
        watcher.on_checkpoint()
    if watcher.cancelled.is_set():
        raise Cancelled("Stopped.")


def report_progress(fraction_done: float, activity: str) -> None:
    """Call `check_cancellation`, then report progress. Only a reset to 0 may go backward."""
    check_cancellation()
    watcher = get_current_watcher()
    if fraction_done == 0 or fraction_done > watcher.fraction_done:
        watcher.fraction_done = fraction_done
        if watcher.on_progress:
            watcher.on_progress(fraction_done, activity)
