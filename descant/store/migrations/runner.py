"""Run the migrations. A revision's id is the number of the format that it produces.

Formats 1 and 2 were made without Alembic, so their migrations add only what is missing.
"""

import threading
from pathlib import Path

import sqlalchemy as sql
from alembic import command
from alembic.config import Config

_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its context in globals


def upgrade_database(connection: sql.Connection) -> None:
    """Migrate to the latest format, within the transaction of `connection`."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _ALEMBIC_LOCK:
        command.upgrade(config, "head")
