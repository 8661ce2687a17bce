"""Stores of every earlier format open whole."""

import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import descant
from descant.errors import DescantError
from descant.store.migrations import runner
from descant.store.schema import FORMAT, METADATA
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.inspect import music_inspect
from tests.helpers.stores import GRAPH, MIDI, connect_sqlite

OPEN_ON_INPUT_SCRIPT = """
import sys
from descant.store.store import Store
print(flush=True)
input()
print(len(Store().library("ada")), "alembic" in sys.modules)
"""


def restore_store(home, number):
    home.mkdir()
    with connect_sqlite(home) as database:
        database.executescript(
            (Path(__file__).parents[1] / f"stores/format-{number}.sql").read_text()
        )


def read_tables(home):
    with connect_sqlite(home) as database:
        database.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            table["name"]: list(database.execute(f"SELECT * FROM {table['name']}"))
            for table in tables
        }


def compare_schema(store):
    with store._database.begin_write() as connection:
        context = MigrationContext.configure(connection)
        return compare_metadata(context, METADATA)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_format_migrates_with_every_value(home, number):
    restore_store(home, number)
    before = read_tables(home)
    assert Store().library("ada") and not compare_schema(Store())
    after = read_tables(home)
    assert after.pop("descant_format") == [{"version_num": str(FORMAT)}]
    for table in before.keys() & METADATA.tables.keys() - {"descant_format"}:
        pairs = zip(before[table], after[table], strict=True)
        assert all(old.items() <= new.items() for old, new in pairs)
    with connect_sqlite(home) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT,)


def test_migrations_from_empty_produce_the_schema(store, monkeypatch):
    monkeypatch.setattr("descant.store.database.Database._read_format", lambda *_: FORMAT)
    with store._database.begin_write() as connection:
        runner.upgrade_database(connection)
    assert not compare_schema(store)


def test_failed_migration_changes_nothing(home):
    restore_store(home, 1)
    with connect_sqlite(home) as database:
        database.execute("CREATE TABLE attempts (in_the_way)")
    before = read_tables(home)
    with pytest.raises(DescantError, match="already exists"):
        Store().library("ada")
    assert read_tables(home) == before


def test_only_one_of_two_processes_migrates(home):
    restore_store(home, 1)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-c", OPEN_ON_INPUT_SCRIPT], **pipes) for _ in range(2)
    ]
    with connect_sqlite(home) as database:
        database.execute("BEGIN IMMEDIATE")  # each can see that it is behind, but must wait
        for process in processes:
            process.stdout.readline()
            print(file=process.stdin, flush=True)
        time.sleep(0.5)
    assert sorted(process.communicate()[0] for process in processes) == ["1 False\n", "1 True\n"]


def test_format_1_store_opens_whole(home):
    restore_store(home, 1)
    (turn,) = Store().load_recent_turns("ada", "default", 5)
    piece = music_inspect.run({"piece": turn.piece_id}, Caller("ada", local=False))
    assert turn.message == "2 bars of solo flute in E minor, 3/4, 90 bpm, seed 1"
    assert (piece["key"], piece["meter"], piece["seconds"]) == ("E minor", "3/4", 4)
    assert (piece["sections"][0]["chords"], piece["origin"]["seed"]) == (["B", "Em"], 1)
    assert [(part["name"], part["role"]) for part in piece["parts"]] == [("flute", "melody")]


@pytest.mark.parametrize("number", [2, 3])
def test_store_with_a_taste_opens_whole(home, number):
    restore_store(home, number)
    taste = descant.ump_lookup("ada")
    assert [item["kind"] for item in taste["likes"]] == ["artist", "instrument", "piece"]
    assert (taste["dislikes"][0]["name"], taste["follows"][0]["name"]) == (
        "country",
        "blues listeners",
    )
    assert (taste["history"], taste["shares"]) == ({"artists": 1, "plays": 2}, True)
    piece = taste["likes"][2]["name"]
    assert descant.music_inspect(piece)["key"] == "E minor"
    assert descant.music_versions(piece, action="redo", audio=False)["version"] == 2
    assert descant.music_inspect(piece)["key"] == "F# minor"


def test_newer_format_is_refused(home):
    home.mkdir()
    with connect_sqlite(home) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(DescantError, match="newer Descant"):
        Store().add_piece("ada", MIDI, GRAPH, {})


@pytest.mark.parametrize(
    ("reply", "expected"), [("I erased your taste.", [True, True, False]), ("Hi.", [False] * 3)]
)
def test_migration_withholds_turns_up_to_a_forgotten_taste(home, reply, expected):
    restore_store(home, 3)
    with connect_sqlite(home) as database, database:
        insertion = "INSERT INTO turns (owner, session, message, reply) VALUES ('ada', ?, '', ?)"
        database.executemany(insertion, [("default", reply), ("default", "Hello.")])
    turns = Store().load_recent_turns("ada", "default", 5)
    assert [turn.is_withheld for turn in turns] == expected
