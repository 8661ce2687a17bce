"""Tastes, and the current version of a piece."""

from alembic import op
from sqlalchemy import JSON, Column, Float, ForeignKey, Integer, LargeBinary, String

revision, down_revision = "2", "1"


def upgrade() -> None:
    op.create_table(
        "heads",
        Column("piece_id", String, ForeignKey("pieces.id"), primary_key=True),
        Column("number", Integer, nullable=False),
        if_not_exists=True,
    )
    op.create_table(
        "likings",
        Column("id", Integer, primary_key=True),
        *(Column(name, String, nullable=False) for name in ("owner", "kind", "key", "name")),
        Column("weight", Float, nullable=False),
        Column("tags", JSON),
        if_not_exists=True,
    )
    op.create_index(
        "ix_likings_thing", "likings", ["owner", "kind", "key"], unique=True, if_not_exists=True
    )
    op.create_table(
        "plays",
        *(Column(name, String, primary_key=True) for name in ("owner", "kind", "key")),
        Column("name", String, nullable=False),
        Column("total", Integer, nullable=False),
        Column("fingerprints", LargeBinary, nullable=False),
        if_not_exists=True,
    )
    op.create_table("sharers", Column("owner", String, primary_key=True), if_not_exists=True)
