"""Add to each turn the part of the piece that it was about."""

from alembic import op
from sqlalchemy import JSON, Column

revision, down_revision = "5", "4"


def upgrade() -> None:
    op.add_column("turns", Column("focus", JSON))
