"""The SQLite or PostgreSQL database, created or migrated on first use."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from descant.errors import DescantError, StorageError
from descant.store.permissions import PRIVATE_FILE_MODE, create_private_directories
from descant.store.schema import FORMAT, IMMUTABILITY_TRIGGERS, METADATA, formats

_CREATION_LOCK = threading.Lock()
_TIMEOUT_SECONDS = 30  # To wait for another writer, or to connect.
_RESERVE_NAME = "reserve"
_RESERVE_BYTES = 256 * 1024
_ADVISORY_LOCK_ID = int.from_bytes(b"descant")


def parse_postgres_url(setting: str) -> sql.URL:
    """Parse `setting`. The error does not quote it, since it may contain a password."""
    try:
        url = sql.make_url(setting)
    except sql.exc.ArgumentError, ValueError:
        url = sql.URL.create("")
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise DescantError("DESCANT_DATABASE must be a URL like postgresql://user@host/descant.")
    return url.set(drivername="postgresql+psycopg")


@cache
def _get_engine(target: Path | sql.URL) -> sql.Engine:
    # Errors are logged, so they must not quote users' text.
    options: dict[str, Any] = {"hide_parameters": True}
    if isinstance(target, Path):
        url = sql.URL.create("sqlite", database=str(target))
        return sql.create_engine(
            url, poolclass=sql.NullPool, connect_args={"timeout": _TIMEOUT_SECONDS}, **options
        )
    try:
        return sql.create_engine(
            target,
            pool_pre_ping=True,
            connect_args={"connect_timeout": _TIMEOUT_SECONDS},
            **options,
        )
    except ImportError:
        raise DescantError("PostgreSQL needs the extra: pip install '.[cluster]'.") from None


class Database:
    """`target` is a PostgreSQL URL, or an SQLite file that is created on the first write."""

    def __init__(self, target: Path | sql.URL) -> None:
        self._target = target
        self._is_file = isinstance(target, Path)

    @property
    def _is_absent(self) -> bool:
        return isinstance(self._target, Path) and not self._target.exists()

    @contextmanager
    def _connect(self) -> Iterator[sql.Connection]:
        name = self._target if self._is_file else "the database"
        try:
            if isinstance(self._target, Path):
                create_private_directories(self._target.parent)
                # Closing a descriptor drops the process's POSIX locks on its file, so this must
                # neither open an existing file nor overlap another thread's first connection.
                with _CREATION_LOCK, suppress(FileExistsError):
                    self._target.touch(PRIVATE_FILE_MODE, exist_ok=False)
            with _get_engine(self._target).connect() as connection:
                if self._read_format(connection) != FORMAT:
                    self._migrate(connection)
                yield connection
                connection.commit()
        except OSError as error:
            raise StorageError(f"Cannot use {error.filename}: {error.strerror}.") from None
        except sql.exc.DatabaseError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StorageError(f"Cannot use {name}: {cause}.") from None

    def _read_format(self, connection: sql.Connection) -> int:
        if self._is_file:
            return int(connection.exec_driver_sql("PRAGMA user_version").scalar_one())
        has_tables = sql.inspect(connection).has_table(formats.name)
        return int(connection.execute(formats.select()).scalar_one()) if has_tables else 0

    def _acquire_write_lock(self, connection: sql.Connection) -> None:
        if self._is_file:
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
            # Removing the journal is the commit, so the directory must be synced too.
            connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_ADVISORY_LOCK_ID)))

    def _migrate(self, connection: sql.Connection) -> None:
        """Migrate in one transaction, unless another process did while this one waited."""
        self._acquire_write_lock(connection)
        stored_format = self._read_format(connection)
        if stored_format > FORMAT:
            raise DescantError(
                f"The store was saved by a newer Descant, in format {stored_format}; this one "
                f"reads up to {FORMAT}. Upgrade to open it."
            )
        if stored_format < FORMAT:
            if stored_format or (self._is_file and sql.inspect(connection).get_table_names()):
                from descant.store.migrations.runner import upgrade_database

                upgrade_database(connection)
            else:
                METADATA.create_all(connection, checkfirst=False)
                connection.execute(formats.insert().values(version_num=str(FORMAT)))
                for statement in IMMUTABILITY_TRIGGERS[connection.dialect.name]:
                    connection.exec_driver_sql(statement)
            if self._is_file:
                connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT}")
        connection.commit()

    @contextmanager
    def begin_write(self) -> Iterator[sql.Connection]:
        """Begin an exclusive transaction, in which SQLite overwrites what it deletes."""
        with self._connect() as connection:
            self._acquire_write_lock(connection)
            yield connection
        if isinstance(self._target, Path):
            _create_reserve(self._target.with_name(_RESERVE_NAME))

    def run_deletion(self, delete: Callable[[sql.Connection], object]) -> None:
        """Run `delete` in an exclusive transaction, even on a full disk."""
        try:
            with self.begin_write() as connection:
                delete(connection)
        except StorageError:
            if not isinstance(self._target, Path):
                raise
            with suppress(OSError):
                self._target.with_name(_RESERVE_NAME).unlink()
            with self.begin_write() as connection:
                # Overwriting freed pages would journal them all, which the reserve may not fit.
                connection.exec_driver_sql("PRAGMA secure_delete = FAST")
                delete(connection)

    def vacuum(self) -> None:
        """Rewrite the SQLite file, whose rebalanced pages keep stale copies of deleted rows."""
        try:
            if self._is_file:
                with self._connect() as connection:
                    connection.exec_driver_sql("VACUUM")
        except StorageError as error:
            notice = "It is erased, but traces may stay until the next erasure."
            wrapped_error = StorageError(f"{notice} {error}")
            wrapped_error.saved_notice = notice
            raise wrapped_error from None

    def fetch_rows(self, query: sql.Select[*tuple[Any, ...]]) -> list[sql.Row[*tuple[Any, ...]]]:
        if self._is_absent:
            return []
        with self._connect() as connection:
            return list(connection.execute(query))


def _create_reserve(path: Path) -> None:
    """Set disk space aside for the journal of a deletion, if there is none yet and it fits."""
    with suppress(OSError):
        if not path.exists() and shutil.disk_usage(path.parent).free > 2 * _RESERVE_BYTES:
            path.write_bytes(os.urandom(_RESERVE_BYTES))  # Zeros could be compressed away.
