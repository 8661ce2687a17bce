"""The store: pieces, their immutable versions, conversations, tastes and rendered files."""

import io
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import sqlalchemy as sql

from descant.config import StoreConfig, load_config
from descant.errors import DescantError
from descant.score.graph import ParseGraph
from descant.score.graph_json import deserialize_graph, serialize_graph
from descant.store import user_data
from descant.store.database import Database, parse_postgres_url
from descant.store.permissions import create_private_directories, revoke_shared_access
from descant.store.records import LibraryEntry, Location, Turn, Version
from descant.store.render_cache import RenderCache, is_current, parse_piece_id
from descant.store.schema import heads, pieces, turns, versions
from descant.store.tastes import TasteRepository
from descant.store.titles import MAX_TITLE_LENGTH, build_default_title
from descant.store.turns import insert_turn, load_turns
from descant.store.write_leases import WriteLeases, record_write

#: The machine's own user, who also owns the taught styles and the renderings of unstored files.
LOCAL_OWNER = "local"
_ID_BYTES = 6


def get_default_location() -> Location:
    config = load_config(StoreConfig)
    return Location(config.home.absolute(), config.database, config.files)


class Store:
    """The store at `location`, which defaults to the one that the environment configures.

    With a `lease_id`, versions are saved only while that write lease is open.
    """

    def __init__(
        self, location: Location | Path | None = None, lease_id: str | None = None
    ) -> None:
        location = Location(location) if isinstance(location, Path) else location
        self.location = location or get_default_location()
        self.home, database, files = self.location
        self._database = Database(
            parse_postgres_url(database) if database else self.home / "descant.sqlite"
        )
        self._lease_id = lease_id
        self.write_leases = WriteLeases(self._database)
        self.tastes = TasteRepository(self._database)
        self.render_cache = RenderCache(self.home / "files", files)
        for name in ("descant.sqlite", "files", "styles"):
            revoke_shared_access(self.home / name)

    def add_piece(
        self, owner: str, midi: bytes, graph: ParseGraph, origin: dict[str, Any]
    ) -> Version:
        version = Version(secrets.token_hex(_ID_BYTES), 1, midi, graph, origin, owner)
        with self._database.begin_write() as connection:
            connection.execute(pieces.insert().values(id=version.piece_id, owner=owner))
            self._insert_version(connection, version)
        return version

    def add_version(
        self, parent: Version, midi: bytes, graph: ParseGraph, origin: dict[str, Any]
    ) -> Version:
        """Add a child of `parent` under the next number, and make it the current version."""
        with self._database.begin_write() as connection:
            number = _load_newest_number(connection, parent.piece_id) + 1
            origin = origin | {"parent": parent.number}
            version = Version(parent.piece_id, number, midi, graph, origin, parent.owner)
            self._insert_version(connection, version)
        return version

    def set_current_version(self, piece_id: str, number: int) -> None:
        with self._database.begin_write() as connection:
            self._move_head(connection, piece_id, number)

    def _insert_version(self, connection: sql.Connection, version: Version) -> None:
        connection.execute(
            versions.insert().values(
                piece_id=version.piece_id,
                number=version.number,
                created=datetime.now(UTC),
                midi=version.midi,
                graph=serialize_graph(version.graph),
                origin=version.origin,
            )
        )
        self._move_head(connection, version.piece_id, version.number)

    def _move_head(self, connection: sql.Connection, piece_id: str, number: int) -> None:
        connection.execute(heads.delete().where(heads.c.piece_id == piece_id))
        if number != _load_newest_number(connection, piece_id):
            connection.execute(heads.insert().values(piece_id=piece_id, number=number))
        if self._lease_id:
            record_write(connection, self._lease_id, piece_id, number)

    def find_version(
        self, piece_id: str, owner: str | None, number: int | None = None
    ) -> Version | None:
        """Return version `number`, or else the current one. An `owner` of None matches any."""
        query = sql.select(versions, pieces.c.owner).join(pieces).where(pieces.c.id == piece_id)
        if owner is not None:
            query = query.where(pieces.c.owner == owner)
        head = sql.select(heads.c.number).where(heads.c.piece_id == piece_id).scalar_subquery()
        query = query.where(versions.c.number == sql.func.coalesce(number, head, versions.c.number))
        for row in self._database.fetch_rows(query.order_by(versions.c.number.desc()).limit(1)):
            graph = deserialize_graph(row.graph)
            return Version(row.piece_id, row.number, row.midi, graph, row.origin, row.owner)
        return None

    def load_origins(self, piece_id: str) -> dict[int, dict[str, Any]]:
        """Return the origin of each version, by version number."""
        query = sql.select(versions.c.number, versions.c.origin).order_by(versions.c.number)
        return {
            row.number: row.origin
            for row in self._database.fetch_rows(query.where(versions.c.piece_id == piece_id))
        }

    def library(self, owner: str) -> list[LibraryEntry]:
        """Return the pieces of `owner`, newest first."""
        all_versions = versions.alias()
        is_same_piece = all_versions.c.piece_id == pieces.c.id
        changed, version_count = (
            sql.select(sql.func.max(column)).where(is_same_piece).scalar_subquery()
            for column in (all_versions.c.created, all_versions.c.number)
        )
        current = sql.func.coalesce(heads.c.number, version_count)
        query = (
            sql.select(
                pieces.c.id, versions.c.origin, versions.c.created, changed, current, version_count
            )
            .add_columns(pieces.c.title, pieces.c.mixer, pieces.c.opened)
            .select_from(pieces.join(versions).outerjoin(heads))
            .where(pieces.c.owner == owner, versions.c.number == 1)
            .order_by(versions.c.created.desc())
        )
        entries = []
        title_counts = Counter[str]()
        for row in reversed(self._database.fetch_rows(query)):
            title = build_default_title(row.origin)
            title_counts[title] += 1
            if title_counts[title] > 1:
                title = f"{title} {title_counts[title]}"
            entries.append(replace(LibraryEntry(*row), title=row.title or title))
        return entries[::-1]

    def rename_piece(self, piece_id: str, owner: str, title: str) -> None:
        title = " ".join(title.split())
        if not 0 < len(title) <= MAX_TITLE_LENGTH:
            raise DescantError(
                f"The title has {len(title)} characters; it needs 1 to {MAX_TITLE_LENGTH}."
            )
        self._update_piece(piece_id, owner, title=title)

    def save_mixer(self, piece_id: str, owner: str, mixer: dict[str, Any]) -> None:
        self._update_piece(piece_id, owner, mixer=mixer)

    def mark_opened(self, piece_id: str, owner: str) -> None:
        self._update_piece(piece_id, owner, opened=datetime.now(UTC))

    def _update_piece(self, piece_id: str, owner: str, **values: Any) -> None:
        update = pieces.update().where(pieces.c.id == piece_id, pieces.c.owner == owner)
        with self._database.begin_write() as connection:
            if not connection.execute(update.values(values)).rowcount:
                raise DescantError(f"You have no piece with the id {piece_id!r}.")

    def find_owner(self, piece_id: str) -> str | None:
        rows = self._database.fetch_rows(sql.select(pieces.c.owner).where(pieces.c.id == piece_id))
        return rows[0].owner if rows else None

    def get_or_render(self, name: str, render: Callable[[], bytes]) -> Path:
        """Return the cached file `name`, calling `render` on a miss.

        For a stored piece, the file name must start with the piece's id.
        """
        piece_id = parse_piece_id(name)
        try:
            path = self._fetch_file(name, render)
        finally:
            # Rendering also caches audio chunks, even if it is then cancelled.
            if is_deleted := _is_piece_id(piece_id) and self.find_owner(piece_id) is None:
                self._remove_orphans()
        if is_deleted:
            raise _build_deleted_error(piece_id)
        return path

    def _fetch_file(self, name: str, render: Callable[[], bytes]) -> Path:
        return self.render_cache.get_or_render(name, render)

    def get_style_path(self, name: str) -> Path:
        """Return the path of the taught style `name`."""
        return self.home / "styles" / f"{quote(name.casefold(), ' ')}.json"

    def create_style_path(self, name: str) -> Path:
        """Create the private directory for taught styles, and return the path for `name`."""
        path = self.get_style_path(name)
        create_private_directories(self.home, path.parent)
        return path

    def add_turn(self, owner: str, session: str, turn: Turn) -> None:
        with self._database.begin_write() as connection:
            insert_turn(connection, owner, session, turn)

    def load_recent_turns(self, owner: str, session: str, max_count: int) -> list[Turn]:
        """Return the last `max_count` turns of a conversation, oldest first."""
        return load_turns(self._database, owner, session, max_count)

    def clear_conversation(self, owner: str, session: str) -> None:
        """Delete the turns of a conversation, and keep its pieces."""
        deletion = turns.delete().where(turns.c.owner == owner, turns.c.session == session)
        self._database.run_deletion(lambda connection: connection.execute(deletion))

    def compute_usage_bytes(self, owner: str) -> int:
        """Return the size of the rows of `owner`. Cached files do not count."""
        return user_data.compute_usage_bytes(self._database, owner)

    def record_network(self, owner: str, network_digest: str) -> None:
        """Count the usage of `owner` toward the network that `network_digest` identifies."""
        user_data.record_network(self._database, owner, network_digest)

    def compute_network_usage_bytes(self, network_digest: str) -> int:
        return user_data.compute_network_usage_bytes(self._database, network_digest)

    def list_owners(self) -> list[str]:
        """Return the name of every owner that has a stored row, sorted."""
        return user_data.list_owners(self._database)

    def merge_owner(self, source_owner: str, target_owner: str) -> None:
        """Move the pieces, conversations and taste of `source_owner` to `target_owner`."""
        if source_owner == target_owner:
            raise DescantError(f"Cannot merge the listener {source_owner!r} into itself.")
        with self._database.begin_write() as connection:
            user_data.merge_owner(connection, source_owner, target_owner)

    def export(self, owner: str) -> bytes:
        """Return a zip of the pieces, conversations and taste of `owner`, without renderings."""
        self.write_export(owner, file := io.BytesIO(), renderings=False)
        return file.getvalue()

    def write_export(self, owner: str, file: BinaryIO, renderings: bool = True) -> None:
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            for name, data in user_data.export_documents(self._database, owner):
                archive.writestr(name, data)
            for path in self._list_style_paths(owner, "*.json"):
                archive.writestr(f"styles/{path.name}", path.read_bytes())
            if not renderings:
                return
            for name in sorted(self._list_cached_files(owner)):
                if is_current(name) and (content := self.render_cache.read(name)):
                    archive.writestr(f"files/{name}", content, ZIP_STORED)

    def delete_piece(self, piece_id: str, owner: str) -> None:
        """Delete a piece with all its versions and cached files."""
        if self.find_owner(piece_id) != owner:
            raise DescantError(f"You have no piece with the id {piece_id!r}.")
        # Files go first: on a full disk, that frees space for the database's journal.
        for name in self.render_cache.list_names():
            if parse_piece_id(name) == piece_id:
                self.render_cache.remove(name)
        self._database.run_deletion(
            partial(user_data.delete_pieces, condition=pieces.c.id == piece_id)
        )
        self._remove_orphans()

    def erase(self, owner: str) -> None:
        """Erase the pieces, files, conversations and taste of `owner`, and others' follows."""
        for name in self._list_cached_files(owner):
            self.render_cache.remove(name)
        for path in self._list_style_paths(owner, "*"):
            path.unlink()
        self._database.run_deletion(partial(user_data.erase_owner, owner=owner))
        self._remove_orphans()
        self._database.vacuum()

    def _load_piece_ids(self, *conditions: sql.ColumnElement[bool]) -> set[str]:
        return {
            row.id for row in self._database.fetch_rows(sql.select(pieces.c.id).where(*conditions))
        }

    def _list_style_paths(self, owner: str, pattern: str) -> list[Path]:
        return sorted(self.get_style_path("").parent.glob(pattern)) if owner == LOCAL_OWNER else []

    def _list_cached_files(self, owner: str) -> list[str]:
        piece_ids = self._load_piece_ids(pieces.c.owner == owner)
        return [
            name
            for name in self.render_cache.list_names()
            if parse_piece_id(name) in piece_ids
            or (owner == LOCAL_OWNER and not _is_piece_id(parse_piece_id(name)))
        ]

    def _remove_orphans(self) -> None:
        """Remove the files of deleted pieces, including any that an earlier deletion missed."""
        # Listed first, so that a piece that is created in between keeps its files.
        names = self.render_cache.list_names()
        piece_ids = self._load_piece_ids()
        for name in names:
            if _is_piece_id(parse_piece_id(name)) and parse_piece_id(name) not in piece_ids:
                self.render_cache.remove(name)


class CacheMissError(DescantError):
    """No machine has rendered the file."""


class CacheOnlyStore(Store):
    """Raises `CacheMissError` instead of rendering a file."""

    def _fetch_file(self, name: str, render: Callable[[], bytes]) -> Path:
        if path := self.render_cache.find(name):
            return path
        raise CacheMissError(f"{name} is not in the render cache.")


def _is_piece_id(text: str) -> bool:
    return len(text) == 2 * _ID_BYTES


def _build_deleted_error(piece_id: str) -> DescantError:
    return DescantError(f"The piece {piece_id} has been deleted.")


def _load_newest_number(connection: sql.Connection, piece_id: str) -> int:
    newest = sql.select(sql.func.max(versions.c.number)).where(versions.c.piece_id == piece_id)
    if not (number := connection.scalar(newest)):
        raise _build_deleted_error(piece_id)
    return int(number)
