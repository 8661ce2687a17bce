"""Add dialogue state to turns, page state to pieces, preference attributes, and networks."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, DateTime, String, false

revision, down_revision = "4", "3"

# Earlier formats did not record when a taste was forgotten. Their evidence is a reply that says so,
# or a reply that noted a preference for an owner who now has none.
_WITHHOLD_FORGOTTEN_TASTE = """
UPDATE turns SET is_withheld = true WHERE id <= (
    SELECT max(evidence.id) FROM turns AS evidence WHERE evidence.owner = turns.owner AND (
        evidence.reply LIKE '%I erased your taste.%'
        OR evidence.reply LIKE '%I forgot %'
        OR lower(evidence.message) LIKE '%forget my taste%'
        OR evidence.reply LIKE '%Noted: you %' AND turns.owner NOT IN (SELECT owner FROM likings)
    )
)
"""


def upgrade() -> None:
    op.add_column("turns", Column("is_withheld", Boolean, nullable=False, server_default=false()))
    op.add_column("turns", Column("tool_calls", JSON))
    op.add_column("turns", Column("outcome", String))
    op.add_column("turns", Column("unmet", JSON))
    op.add_column("turns", Column("question", JSON))
    op.add_column("pieces", Column("title", String))
    op.add_column("pieces", Column("mixer", JSON))
    op.add_column("pieces", Column("opened", DateTime(timezone=True)))
    op.create_table(
        "networks",
        Column("owner", String, primary_key=True),
        Column("digest", String, primary_key=True),
    )
    op.create_index("ix_networks_digest", "networks", ["digest"])
    op.add_column("likings", Column("attributes", JSON))
    op.execute(_WITHHOLD_FORGOTTEN_TASTE)
