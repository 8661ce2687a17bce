"""Measure, export, merge and erase all the rows of one owner."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql

from descant.store.database import Database
from descant.store.schema import (
    METADATA,
    formats,
    heads,
    networks,
    pieces,
    plays,
    preferences,
    sharers,
    turns,
    versions,
)
from descant.store.tastes import move_taste

type OwnerQuery = sql.Select[*tuple[Any, ...]]

_TABLES = [table for table in METADATA.sorted_tables if table is not formats]


def _build_owner_filter(table: sql.Table, owner: str | OwnerQuery) -> sql.ColumnElement[bool]:
    owners = [owner] if isinstance(owner, str) else owner
    if "owner" in table.c:
        return table.c.owner.in_(owners)
    return table.c.piece_id.in_(sql.select(pieces.c.id).where(pieces.c.owner.in_(owners)))


def _build_follower_filter(owner: str) -> sql.ColumnElement[bool]:
    return (preferences.c.kind == "listener") & (preferences.c.key == owner)


def _measure_column(column: sql.Column[Any]) -> sql.Function[int]:
    is_binary = isinstance(column.type, sql.LargeBinary)
    return sql.func.coalesce(sql.func.length(column if is_binary else column.cast(sql.Text)), 0)


def compute_usage_bytes(database: Database, owner: str | OwnerQuery) -> int:
    table_totals = [
        sql.select(sql.func.sum(sum(map(_measure_column, table.c))))
        .where(_build_owner_filter(table, owner))
        .scalar_subquery()
        for table in _TABLES
        if table is not networks
    ]
    rows = database.fetch_rows(sql.select(*table_totals))
    return sum(int(total or 0) for row in rows for total in row)


def compute_network_usage_bytes(database: Database, network_digest: str) -> int:
    owners = sql.select(networks.c.owner).where(networks.c.digest == network_digest)
    return compute_usage_bytes(database, owners)


def record_network(database: Database, owner: str, network_digest: str) -> None:
    query = sql.select(networks).filter_by(owner=owner, digest=network_digest)
    if database.fetch_rows(query):
        return
    with database.begin_write() as connection:
        if not connection.execute(query).first():
            connection.execute(networks.insert().values(owner=owner, digest=network_digest))


def delete_pieces(connection: sql.Connection, condition: sql.ColumnElement[bool]) -> None:
    ids = sql.select(pieces.c.id).where(condition)
    connection.execute(turns.update().where(turns.c.piece_id.in_(ids)).values(piece_id=None))
    for table in (heads, versions):
        connection.execute(table.delete().where(table.c.piece_id.in_(ids)))
    connection.execute(pieces.delete().where(condition))


def erase_owner(connection: sql.Connection, owner: str) -> None:
    connection.execute(preferences.delete().where(_build_follower_filter(owner)))
    delete_pieces(connection, _build_owner_filter(pieces, owner))
    for table in _TABLES:
        connection.execute(table.delete().where(_build_owner_filter(table, owner)))


def list_owners(database: Database) -> list[str]:
    tables = (pieces, turns, preferences, plays, sharers)
    owners = sql.union(*(sql.select(table.c.owner) for table in tables)).subquery()
    return sorted(row.owner for row in database.fetch_rows(sql.select(owners)))


def merge_owner(connection: sql.Connection, source_owner: str, target_owner: str) -> None:
    for table in (pieces, turns):
        connection.execute(
            table.update()
            .where(_build_owner_filter(table, source_owner))
            .values(owner=target_owner)
        )
    move_taste(connection, source_owner, target_owner)
    erase_owner(connection, source_owner)


def export_documents(database: Database, owner: str) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file in an export of the rows of `owner`."""

    def load_rows(table: sql.Table, *excluded_names: str) -> list[dict[str, Any]]:
        columns = [column for column in table.c if column.name not in ("owner", *excluded_names)]
        query = sql.select(*columns).where(_build_owner_filter(table, owner))
        return [row._asdict() for row in database.fetch_rows(query.order_by(*table.primary_key))]

    version_rows = load_rows(versions)
    current_numbers = {row["piece_id"]: row["number"] for row in version_rows + load_rows(heads)}
    for row in version_rows:
        name = f"pieces/{row['piece_id']}/v{row['number']}"
        is_current = current_numbers[row["piece_id"]] == row["number"]
        yield f"{name}.mid", row.pop("midi")
        yield f"{name}.json", _encode_json(row | {"current": is_current})
    yield "library.json", _encode_json(load_rows(pieces))
    yield "conversations.json", _encode_json(load_rows(turns, "id"))
    followers = sql.select(preferences.c.id).where(_build_follower_filter(owner))
    taste = {
        "listener": owner,
        "stated": load_rows(preferences, "id", "key"),
        "played": load_rows(plays, "key", "fingerprints"),
        "shares": bool(database.fetch_rows(sql.select(sharers).filter_by(owner=owner))),
        # The followers' names are part of their own tastes, so only the count is exported.
        "followers": len(database.fetch_rows(followers)),
    }
    yield "taste.json", _encode_json(taste)


def _encode_json(value: Any) -> bytes:
    text = json.dumps(value, indent=1, ensure_ascii=False, default=lambda time: time.isoformat())
    return text.encode(errors="backslashreplace")
