"""A size-capped cache of the files rendered from pieces.

Each entry has a hidden sidecar file that records its size. An entry that does not match its
sidecar, such as one truncated by a failed copy, is rendered again.
"""

import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from weakref import WeakValueDictionary

from descant.config import StoreConfig, load_config
from descant.limits import MB
from descant.progress import check_cancellation
from descant.store.cache_backends import CacheBackend, LocalBackend, SharedBackend
from descant.store.permissions import create_private_directories

#: An entry that was used this recently is kept, even over the capacity.
MIN_RETENTION_SECONDS = 600
#: Ends the name of each directory of rendered audio. Increment it to invalidate them all.
REVISION_SUFFIX = "-r2"
_SIDECAR_SUFFIX = ".size"
#: Listing the cache costs more than writing a small file, and processes share no byte count. So
#: eviction runs at random, this many times on average while one capacity's worth is written.
_EVICTIONS_PER_CAPACITY = 1000
_LOCK_POLL_SECONDS = 0.05
_RENDER_LOCKS = WeakValueDictionary[Path, threading.Lock]()
_RENDER_LOCKS_LOCK = threading.Lock()


def parse_piece_id(name: str) -> str:
    """Return the id with which an entry's file name starts, as in "ID-v2.wav"."""
    return Path(name).name.lstrip(".").replace(".", "-").split("-")[0]


def is_current(name: str) -> bool:
    """Return whether the cache entry `name` is complete and from this renderer revision."""
    directory = name.rpartition("/")[0]
    return not name.endswith(".partial") and (not directory or directory.endswith(REVISION_SUFFIX))


class RenderCache:
    """Serves files from `directory`. With a `shared_url`, those are copies of the shared ones."""

    def __init__(self, directory: Path, shared_url: str | None = None) -> None:
        self.directory = directory
        self._local = LocalBackend(directory)
        self._shared: list[CacheBackend] = [SharedBackend(shared_url)] if shared_url else []
        self._backends: list[CacheBackend] = [self._local, *self._shared]

    def find(self, name: str) -> Path | None:
        """Return the local path of the entry `name`, if any machine has rendered it."""
        path = self.directory / name
        if self._has_local_entry(name):
            with suppress(OSError):  # The store may be read-only.
                os.utime(path)
            return path
        for backend in self._shared:
            if (data := _read_entry(backend, name)) is not None:
                _write_entry(self._local, name, data)
                return path
        return None

    def get_or_render(self, name: str, render: Callable[[], bytes]) -> Path:
        """Return the path of the entry `name`. Concurrent threads share one call of `render`."""
        with _hold_render_lock(self.directory / name):
            if path := self.find(name):
                return path
            # Rendering may write intermediate files here, so the directory must be private first.
            create_private_directories(self.directory.parent, self.directory)
            data = render()
            for backend in reversed(self._backends):
                _write_entry(backend, name, data)
        return self.directory / name

    def list_names(self) -> set[str]:
        return {
            _get_entry_name(name) for backend in self._backends for name in backend.list_sizes()
        }

    def read(self, name: str) -> bytes | None:
        contents = (_read_entry(backend, name) for backend in self._backends)
        return next((data for data in contents if data is not None), None)

    def remove(self, name: str) -> None:
        for backend in self._backends:
            _remove_entry(backend, name)

    def _has_local_entry(self, name: str) -> bool:
        with suppress(OSError):
            return _matches_sidecar(self._local, name, (self.directory / name).stat().st_size)
        return False


@contextmanager
def _hold_render_lock(path: Path) -> Iterator[None]:
    """Wait for other threads that render `path`, while staying cancellable."""
    with _RENDER_LOCKS_LOCK:
        lock = _RENDER_LOCKS.setdefault(path, threading.Lock())
    while not lock.acquire(timeout=_LOCK_POLL_SECONDS):
        check_cancellation()
    try:
        yield
    finally:
        lock.release()


def _get_sidecar_name(name: str) -> str:
    path = PurePosixPath(name)
    return str(path.with_name(f".{path.name}{_SIDECAR_SUFFIX}"))


def _get_entry_name(name: str) -> str:
    """Return the entry that the sidecar `name` describes, or else `name` itself."""
    if not name.endswith(_SIDECAR_SUFFIX):
        return name
    path = PurePosixPath(name)
    return str(path.with_name(path.stem.removeprefix(".")))


def _matches_sidecar(backend: CacheBackend, name: str, size: int) -> bool:
    return backend.read(_get_sidecar_name(name)) == b"%d" % size


def _read_entry(backend: CacheBackend, name: str) -> bytes | None:
    data = backend.read(name)
    return data if data is not None and _matches_sidecar(backend, name, len(data)) else None


def _write_entry(backend: CacheBackend, name: str, data: bytes) -> None:
    """Evict first, so that a nearly full disk can still take the entry."""
    capacity_bytes = load_config(StoreConfig).cache_mb * MB
    if _EVICTIONS_PER_CAPACITY * len(data) >= random.random() * capacity_bytes:
        _evict_entries(backend, capacity_bytes - len(data))
    backend.write(name, data)
    # A torn sidecar only causes a cache miss, so it is not worth two more flushes to the disk.
    backend.write(_get_sidecar_name(name), b"%d" % len(data), is_atomic=False)


def _remove_entry(backend: CacheBackend, name: str) -> None:
    backend.remove(name)
    backend.remove(_get_sidecar_name(name))


def _evict_entries(backend: CacheBackend, capacity_bytes: float) -> None:
    """Remove the least recently used entries until the rest fit `capacity_bytes`."""
    sizes = backend.list_sizes()
    sizes = {name: size for name, size in sizes.items() if not name.endswith(_SIDECAR_SUFFIX)}
    excess_bytes = sum(sizes.values()) - capacity_bytes
    if excess_bytes <= 0:
        return
    use_times = []
    for name in sizes:
        with suppress(FileNotFoundError):
            use_times.append((backend.get_last_use_time(name), name))
    for _, name in sorted(use_times):
        with suppress(FileNotFoundError):
            if backend.get_last_use_time(name) < time.time() - MIN_RETENTION_SECONDS:
                _remove_entry(backend, name)
                excess_bytes -= sizes[name]
        if excess_bytes <= 0:
            return
