"""Conversion between `Turn` records and rows of the `turns` table."""

from collections.abc import Set
from dataclasses import asdict
from typing import Any

import sqlalchemy as sql

from descant.store.database import Database
from descant.store.records import ToolCallRecord, Turn, TurnOutcome
from descant.store.schema import pieces, turns


def insert_turn(connection: sql.Connection, owner: str, session: str, turn: Turn) -> None:
    """Insert `turn`, with no open piece if that piece was deleted during the turn."""
    existing_id = sql.select(pieces.c.id).where(pieces.c.id == turn.piece_id).scalar_subquery()
    values = asdict(turn) | {"owner": owner, "session": session, "piece_id": existing_id}
    connection.execute(turns.insert().values(values))


def load_turns(database: Database, owner: str, session: str, max_count: int) -> list[Turn]:
    """Return the last `max_count` turns, oldest first. Their `pieces` omit deleted ones."""
    query = sql.select(turns).where(turns.c.owner == owner, turns.c.session == session)
    rows = database.fetch_rows(query.order_by(turns.c.id.desc()).limit(max_count))
    mentioned_ids = {piece_id for row in rows for piece_id in row.pieces or ()}
    id_query = sql.select(pieces.c.id).where(pieces.c.id.in_(mentioned_ids))
    existing_ids = {row.id for row in database.fetch_rows(id_query)}
    return [_build_turn(row, existing_ids) for row in reversed(rows)]


def _build_turn(row: sql.Row[*tuple[Any, ...]], existing_ids: Set[str]) -> Turn:
    return Turn(
        message=row.message,
        reply=row.reply,
        piece_id=row.piece_id,
        pieces=tuple(piece_id for piece_id in row.pieces or () if piece_id in existing_ids),
        is_withheld=row.is_withheld,
        tool_calls=tuple(ToolCallRecord(**call) for call in row.tool_calls or ()),
        outcome=TurnOutcome(row.outcome) if row.outcome else None,
        unmet=tuple(row.unmet or ()),
        question=row.question,
        focus=row.focus,
    )
