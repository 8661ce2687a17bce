"""Every piece of a turn, and the calls that replicas are running."""

from alembic import op
from sqlalchemy import JSON, Column, Integer, String

revision, down_revision = "3", "2"


def upgrade() -> None:
    op.add_column("turns", Column("pieces", JSON))
    op.create_table(
        "attempts",
        Column("id", String, primary_key=True),
        Column("owner", String, nullable=False),
        Column("piece_id", String),
        Column("number", Integer),
    )
