"""Pieces, versions and conversations."""

from alembic import op
from sqlalchemy import JSON, Column, DateTime, ForeignKey, Integer, LargeBinary, String, Text

from descant.store.schema import IMMUTABILITY_TRIGGERS

revision, down_revision = "1", None


def upgrade() -> None:
    op.create_table(
        "pieces",
        Column("id", String, primary_key=True),
        Column("owner", String, nullable=False),
        if_not_exists=True,
    )
    op.create_index("ix_pieces_owner", "pieces", ["owner"], if_not_exists=True)
    op.create_table(
        "versions",
        Column("piece_id", String, ForeignKey("pieces.id"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("created", DateTime(timezone=True), nullable=False),
        Column("midi", LargeBinary, nullable=False),
        Column("graph", JSON, nullable=False),
        Column("origin", JSON, nullable=False),
        if_not_exists=True,
    )
    op.create_table(
        "turns",
        Column("id", Integer, primary_key=True),
        Column("owner", String, nullable=False),
        Column("session", String, nullable=False),
        Column("message", Text, nullable=False),
        Column("reply", Text, nullable=False),
        Column("piece_id", String, ForeignKey("pieces.id")),
        if_not_exists=True,
    )
    op.create_index("ix_turns_conversation", "turns", ["owner", "session"], if_not_exists=True)
    for statement in IMMUTABILITY_TRIGGERS[op.get_bind().dialect.name]:
        op.execute(statement)
