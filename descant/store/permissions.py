"""Restrict the store's files to the operating-system user who owns them."""

import stat
from contextlib import suppress
from pathlib import Path

from descant.errors import StorageError

PRIVATE_FILE_MODE = 0o600
_PRIVATE_DIRECTORY_MODE = 0o700


def create_private_directories(*directories: Path) -> None:
    """Create each missing directory, in order, with access for its owner only."""
    try:
        for directory in directories:
            directory.mkdir(_PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot use {error.filename}: {error.strerror}.") from None


def revoke_shared_access(path: Path) -> None:
    """Remove group and other permissions from `path`, if it exists and can be changed."""
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & (stat.S_IRWXG | stat.S_IRWXO):
            path.chmod(mode & stat.S_IRWXU)
