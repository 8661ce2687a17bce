"""Write leases for replicas, so that a retried call is stored only once.

A replica that seems dead may only be slow. Once its lease is closed, it can save nothing more.
"""

import secrets

import sqlalchemy as sql

from descant.progress import Cancelled
from descant.store.database import Database
from descant.store.schema import write_leases

_LEASE_ID_BYTES = 12


class WriteLeases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, owner: str) -> str:
        lease_id = secrets.token_hex(_LEASE_ID_BYTES)
        with self._database.begin_write() as connection:
            connection.execute(write_leases.insert().values(id=lease_id, owner=owner))
        return lease_id

    def close(self, lease_id: str) -> tuple[str, int] | None:
        """Revoke the lease, and return the piece id and version that it saved or selected."""
        removal = write_leases.delete().where(write_leases.c.id == lease_id)
        with self._database.begin_write() as connection:
            row = connection.execute(
                removal.returning(*write_leases.c["piece_id", "number"])
            ).first()
        return (row.piece_id, row.number) if row and row.piece_id else None


def record_write(connection: sql.Connection, lease_id: str, piece_id: str, number: int) -> None:
    """Record the version under the lease, in its transaction. Raise if the lease is closed."""
    update = write_leases.update().where(write_leases.c.id == lease_id)
    if not connection.execute(update.values(piece_id=piece_id, number=number)).rowcount:
        raise Cancelled("Stopped.")
