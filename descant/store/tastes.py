"""Listeners' stated preferences and play counts.

Items are stored by name, so a taste is independent of the taste model.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sql

from descant.listening_history.fingerprints import PlayTime, count_plays, merge_fingerprints
from descant.models.taste.listener import Preference
from descant.store.database import Database
from descant.store.schema import plays, preferences, sharers, turns
from descant.utils.text import normalize_name

_FINGERPRINT = np.dtype("<i8")


@dataclass
class TasteChange:
    """Applied atomically, in field order. `played` is fingerprints by kind and name."""

    erase: bool = False
    forgotten: Collection[Preference] = ()
    stated: Sequence[Preference] = ()
    played: Mapping[tuple[str, str], list[int]] = field(default_factory=dict)
    shares: bool | None = None
    play_times: Mapping[int, PlayTime] = field(default_factory=dict)  # by fingerprint


def _build_key(kind: str, name: str) -> str:
    return name if kind == "listener" else normalize_name(name)


class TasteRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load_stated(self, owner: str) -> list[Preference]:
        query = (
            sql.select(preferences).where(preferences.c.owner == owner).order_by(preferences.c.id)
        )
        return [
            Preference(row.kind, row.name, row.weight, row.tags, row.attributes)
            for row in self._database.fetch_rows(query)
        ]

    def load_played(self, owner: str, max_count: int | None = None) -> list[Preference]:
        """Return played items in descending order of play count, which is their weight."""
        query = sql.select(plays.c.kind, plays.c.name, plays.c.total).where(plays.c.owner == owner)
        rows = self._database.fetch_rows(
            query.order_by(plays.c.total.desc(), plays.c.key).limit(max_count)
        )
        return [Preference(*row) for row in rows]

    def count_history(self, owner: str) -> tuple[int, int]:
        """Return the artist count and the play count of `owner`'s history."""
        query = sql.select(sql.func.count(), sql.func.coalesce(sql.func.sum(plays.c.total), 0))
        rows = self._database.fetch_rows(
            query.where(plays.c.owner == owner, plays.c.kind == "artist")
        )
        return (rows[0][0], rows[0][1]) if rows else (0, 0)

    def is_shared(self, owner: str) -> bool:
        return bool(self._database.fetch_rows(sql.select(sharers).where(sharers.c.owner == owner)))

    def apply_change(self, owner: str, change: TasteChange) -> int:
        """Apply `change`, and return the number of new plays."""
        with self._database.begin_write() as connection:
            if change.erase:
                for table in (preferences, plays, sharers):
                    connection.execute(table.delete().where(table.c.owner == owner))
            if change.erase or change.forgotten:
                withheld = turns.update().where(turns.c.owner == owner).values(is_withheld=True)
                connection.execute(withheld)
            removals = [
                (table, preference)
                for preference in change.forgotten
                for table in (preferences, plays)
            ]
            for table, preference in removals + [
                (preferences, preference) for preference in change.stated
            ]:
                conditions = (
                    table.c.kind == preference.kind,
                    table.c.key == _build_key(preference.kind, preference.name),
                )
                connection.execute(table.delete().where(table.c.owner == owner, *conditions))
            latest = {
                (preference.kind, _build_key(preference.kind, preference.name)): preference
                for preference in change.stated
            }
            for (_, key), preference in latest.items():
                connection.execute(
                    preferences.insert().values(owner=owner, key=key, **preference._asdict())
                )
            if change.shares is not None:
                connection.execute(sharers.delete().where(sharers.c.owner == owner))
            if change.shares:
                connection.execute(sharers.insert().values(owner=owner))
            new_play_count = _merge_plays(connection, owner, change.played, change.play_times)
        if change.erase:
            self._database.vacuum()
        return new_play_count


def move_taste(connection: sql.Connection, source_owner: str, target_owner: str) -> None:
    """Add the taste of `source_owner` to that of `target_owner`, whose preferences take priority.

    The result is shared only if every taste that it holds was shared.
    """
    owners = (source_owner, target_owner)
    with_taste = {
        owner
        for table in (preferences, plays)
        for owner in connection.scalars(sql.select(table.c.owner).where(table.c.owner.in_(owners)))
    }
    if with_taste - set(connection.scalars(sql.select(sharers.c.owner))):
        connection.execute(sharers.delete().where(sharers.c.owner == target_owner))
    target = preferences.alias()
    is_duplicate = sql.exists().where(
        target.c.owner == target_owner,
        target.c.kind == preferences.c.kind,
        target.c.key == preferences.c.key,
    )
    movable = preferences.update().where(preferences.c.owner == source_owner, ~is_duplicate)
    connection.execute(movable.values(owner=target_owner))
    played = {
        (row.kind, row.name): np.frombuffer(row.fingerprints, _FINGERPRINT).tolist()
        for row in connection.execute(sql.select(plays).where(plays.c.owner == source_owner))
    }
    _merge_plays(connection, target_owner, played, {})


def _merge_plays(
    connection: sql.Connection,
    owner: str,
    played: Mapping[tuple[str, str], list[int]],
    times: Mapping[int, PlayTime],
) -> int:
    if not played:
        return 0
    is_owned = plays.c.owner == owner
    rows = {
        (row.kind, row.key): row._asdict()
        for row in connection.execute(sql.select(plays).where(is_owned))
    }
    new_play_count = 0
    for (kind, name), fingerprints in played.items():
        key = _build_key(kind, name)
        empty = {"owner": owner, "kind": kind, "key": key, "name": name, "fingerprints": b""}
        row = rows.setdefault((kind, key), empty)
        stored = np.frombuffer(row["fingerprints"], _FINGERPRINT).tolist()
        merged = merge_fingerprints(stored, fingerprints, times)
        total = count_plays(merged)
        if kind == "artist":  # a genre that substitutes for an artist repeats the same plays
            new_play_count += total - count_plays(stored)
        row.update(total=total, fingerprints=np.array(sorted(merged), _FINGERPRINT).tobytes())
    connection.execute(plays.delete().where(is_owned))
    connection.execute(plays.insert(), list(rows.values()))
    return new_play_count
