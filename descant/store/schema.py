"""The tables. A change needs a migration, a higher `FORMAT` and a fixture in tests/stores."""

import re
from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    false,
)  # fmt: skip

#: Kept in `formats`, and in SQLite's `user_version`, where every release looks for it.
FORMAT = 5
METADATA = MetaData()
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class UtcDateTime(TypeDecorator[datetime]):
    """A timestamp that is read back in UTC, although SQLite stores no time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class SanitizedString(TypeDecorator[str]):
    """User text, with NULs and lone surrogates replaced, since databases reject them."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)


class SanitizedText(SanitizedString):
    impl = Text
    cache_ok = True


formats = Table("descant_format", METADATA, Column("version_num", String(32), primary_key=True))
pieces = Table(
    "pieces",
    METADATA,
    Column("id", SanitizedString, primary_key=True),
    Column("owner", SanitizedString, nullable=False, index=True),
    Column("title", SanitizedString),
    Column("mixer", JSON),
    Column("opened", UtcDateTime),
)
versions = Table(
    "versions",
    METADATA,
    Column("piece_id", ForeignKey("pieces.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("created", UtcDateTime, nullable=False),
    Column("midi", LargeBinary, nullable=False),
    Column("graph", JSON, nullable=False),
    Column("origin", JSON, nullable=False),
)
#: The current version of each piece whose current version is not its newest.
heads = Table(
    "heads",
    METADATA,
    Column("piece_id", ForeignKey("pieces.id"), primary_key=True),
    Column("number", Integer, nullable=False),
)
turns = Table(
    "turns",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("owner", SanitizedString, nullable=False),
    Column("session", SanitizedString, nullable=False),
    Column("message", SanitizedText, nullable=False),
    Column("reply", SanitizedText, nullable=False),
    Column("piece_id", ForeignKey("pieces.id")),
    Column("pieces", JSON),
    Column("is_withheld", Boolean, nullable=False, server_default=false()),
    Column("tool_calls", JSON),
    Column("outcome", SanitizedString),
    Column("unmet", JSON),
    Column("question", JSON),
    Column("focus", JSON),
    Index("ix_turns_conversation", "owner", "session"),
)
preferences = Table(
    "likings",
    METADATA,
    Column("id", Integer, primary_key=True),
    Column("owner", SanitizedString, nullable=False),
    Column("kind", SanitizedString, nullable=False),
    Column("key", SanitizedString, nullable=False),
    Column("name", SanitizedString, nullable=False),
    Column("weight", Float, nullable=False),
    Column("tags", JSON),
    Column("attributes", JSON),
    Index("ix_likings_thing", "owner", "kind", "key", unique=True),
)
plays = Table(
    "plays",
    METADATA,
    Column("owner", SanitizedString, primary_key=True),
    Column("kind", SanitizedString, primary_key=True),
    Column("key", SanitizedString, primary_key=True),
    Column("name", SanitizedString, nullable=False),
    Column("total", Integer, nullable=False),
    Column("fingerprints", LargeBinary, nullable=False),
)
sharers = Table("sharers", METADATA, Column("owner", SanitizedString, primary_key=True))
#: The networks from which each anonymous visitor has stored data, for the quota by address.
networks = Table(
    "networks",
    METADATA,
    Column("owner", SanitizedString, primary_key=True),
    Column("digest", SanitizedString, primary_key=True, index=True),
)
#: One row for each call that a replica is running, with the version that it saved or selected.
write_leases = Table(
    "attempts",
    METADATA,
    Column("id", SanitizedString, primary_key=True),
    Column("owner", SanitizedString, nullable=False),
    Column("piece_id", SanitizedString),
    Column("number", Integer),
)

IMMUTABILITY_TRIGGERS = {
    "sqlite": [
        "CREATE TRIGGER IF NOT EXISTS versions_are_immutable BEFORE UPDATE ON versions "
        "BEGIN SELECT RAISE(ABORT, 'a stored version never changes'); END"
    ],
    "postgresql": [
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE EXCEPTION 'a stored version never changes'; END $$",
        "CREATE TRIGGER versions_are_immutable BEFORE UPDATE ON versions "
        "FOR EACH ROW EXECUTE FUNCTION refuse_change()",
    ],
}
