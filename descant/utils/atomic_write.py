"""Atomic, durable file writes: a reader never sees a partial file, even after a power failure."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from descant.errors import StorageError

_MAX_PREFIX_LENGTH = 48  # At four bytes a character, the name stays within 255 bytes.


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` once it is complete and synced."""
    # The name prefix lets an erasure find what a crash left behind.
    prefix = path.name[:_MAX_PREFIX_LENGTH]
    temporary_path = path.with_name(f".{prefix}.{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary_path, path)
        finally:
            temporary_path.unlink(missing_ok=True)
        _sync_directory(path.parent)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None


def write_atomically(path: Path, data: bytes) -> None:
    with open_atomic(path) as file:
        file.write(data)


def _sync_directory(directory: Path) -> None:
    if os.name == "posix":  # Windows cannot open a directory.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
