"""Where the render cache keeps its files: a local directory, or shared storage through fsspec."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from descant.errors import StorageError
from descant.store.permissions import create_private_directories
from descant.utils.atomic_write import write_atomically


class CacheBackend(Protocol):
    """Names are POSIX paths relative to the cache's root. Without `is_atomic`, a write may tear."""

    def list_sizes(self) -> dict[str, int]: ...
    def get_last_use_time(self, name: str) -> float: ...
    def read(self, name: str) -> bytes | None: ...
    def write(self, name: str, data: bytes, is_atomic: bool = True) -> None: ...
    def remove(self, name: str) -> None: ...


class LocalBackend:
    """A file's modification time is the time of its last use."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def list_sizes(self) -> dict[str, int]:
        sizes = {}
        for directory, _, file_names in self._directory.walk():
            prefix = directory.relative_to(self._directory).as_posix()
            for file_name in file_names:
                with suppress(FileNotFoundError):  # Another process is evicting too.
                    size = os.path.getsize(f"{directory}/{file_name}")
                    sizes[f"{prefix}/{file_name}".removeprefix("./")] = size
        return sizes

    def get_last_use_time(self, name: str) -> float:
        return (self._directory / name).stat().st_mtime

    def read(self, name: str) -> bytes | None:
        with suppress(OSError):
            return (self._directory / name).read_bytes()
        return None

    def write(self, name: str, data: bytes, is_atomic: bool = True) -> None:
        create_private_directories(self._directory.parent, self._directory)
        if is_atomic:
            write_atomically(self._directory / name, data)
            return
        try:
            (self._directory / name).write_bytes(data)
        except OSError as error:
            raise StorageError(
                f"Cannot write {self._directory / name}: {error.strerror}."
            ) from None

    def remove(self, name: str) -> None:
        try:
            (self._directory / name).unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot remove {error.filename}: {error.strerror}.") from None


class SharedBackend:
    """Any fsspec file system. Few record access times, so a file's age stands for its last use."""

    def __init__(self, url: str) -> None:
        self._url = url

    @cached_property
    def _filesystem_and_root(self) -> tuple[Any, str]:
        import fsspec

        # Other machines write here too, so a cached listing would be stale.
        filesystem, root = fsspec.url_to_fs(self._url, use_listings_cache=False)
        return filesystem, f"{root.rstrip('/')}/descant-files"

    @contextmanager
    def _access_path(self, name: str = "") -> Iterator[tuple[Any, str]]:
        """Yield the file system and the path of `name`, converting failures to `StorageError`."""
        try:
            filesystem, root = self._filesystem_and_root
            yield filesystem, f"{root}/{name}"
        except FileNotFoundError:
            raise
        except (OSError, ImportError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StorageError(f"Cannot use the shared storage: {cause}.") from None

    def list_sizes(self) -> dict[str, int]:
        with self._access_path() as (filesystem, root):
            entries = filesystem.find(root, detail=True)
        return {path.removeprefix(root): metadata["size"] for path, metadata in entries.items()}

    def get_last_use_time(self, name: str) -> float:
        with self._access_path(name) as (filesystem, path):
            return float(filesystem.modified(path).timestamp())

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), self._access_path(name) as (filesystem, path):
            return bytes(filesystem.cat_file(path))
        return None

    def write(self, name: str, data: bytes, is_atomic: bool = True) -> None:
        with self._access_path(name) as (filesystem, path):
            if getattr(filesystem, "local_file", False):  # A mount, which fsspec would not flush.
                write_atomically(Path(path), data)
                return
            temporary_path = f"{path}.{secrets.token_hex(6)}.partial"
            filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
            filesystem.pipe_file(temporary_path, data)
            filesystem.mv(temporary_path, path)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._access_path(name) as (filesystem, path):
            filesystem.rm_file(path)
