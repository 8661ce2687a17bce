"""Return freed memory to the operating system when the server goes idle."""

import ctypes
import gc
import sys
import threading
from collections.abc import Callable

_IDLE_DELAY_SECONDS = 1.0
_M_ARENA_MAX, _MAX_ARENA_COUNT = -8, 1  # The first is an option of mallopt(3).
_TIMERS: list[threading.Timer] = []
_TIMERS_LOCK = threading.Lock()


def _find_glibc_function(name: str) -> Callable[..., int] | None:
    """Return the allocator's function `name`, which musl and other systems lack."""
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None


def limit_allocator_arenas() -> None:
    """Make threads share glibc's main arena, as trimming leaves up to 64 MB in each other one."""
    if set_option := _find_glibc_function("mallopt"):
        set_option(_M_ARENA_MAX, _MAX_ARENA_COUNT)


def schedule_memory_release(is_idle: Callable[[], bool]) -> None:
    """Release memory after a short delay if `is_idle` then. A later call restarts the delay."""
    timer = threading.Timer(_IDLE_DELAY_SECONDS, _release_memory, [is_idle])
    timer.daemon = True
    with _TIMERS_LOCK:
        for previous_timer in _TIMERS:
            previous_timer.cancel()
        _TIMERS[:] = [timer]
        timer.start()


def _release_memory(is_idle: Callable[[], bool]) -> None:
    if not is_idle():
        return
    gc.collect()
    if trim := _find_glibc_function("malloc_trim"):
        trim(0)
