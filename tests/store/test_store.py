"""Pieces and versions in the store, for several owners and concurrent writers."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

import descant
from descant.errors import DescantError
from descant.progress import Cancelled
from descant.store.records import Location, Turn
from descant.store.schema import versions
from descant.store.store import Store
from descant.tools.amend.tool import music_amend
from descant.tools.base import Caller
from descant.tools.export import music_export
from descant.tools.generate.tool import music_generate
from descant.tools.inspect import music_inspect
from tests.helpers import postgres as services
from tests.helpers.stores import GRAPH, MIDI


def test_version_round_trips(store):
    version = store.add_piece("ada", MIDI, GRAPH, {"file": "ünï\0\udc80.mid"})
    assert Store().find_version(version.piece_id, "ada") == version
    assert (store.home / "descant.sqlite").exists() == (store.location.database is None)


def test_turn_round_trips_with_its_dialogue_state(store):
    expected = Turn("which?", "This.", None, question={"kind": "piece"}, focus={"bars": "9-16"})
    store.add_turn("ada", "default", expected)
    assert store.load_recent_turns("ada", "default", 1) == [expected]


def test_version_is_immutable(store):
    store.add_piece("ada", MIDI, GRAPH, {})
    with (
        pytest.raises(DescantError, match="never changes"),
        store._database.begin_write() as writer,
    ):
        writer.execute(versions.update().values(midi=b""))


def test_concurrent_first_writes_are_all_stored(store):
    with ThreadPoolExecutor(8) as pool:
        saved = list(
            pool.map(lambda index: Store().add_piece(str(index), MIDI, GRAPH, {}), range(8))
        )
    assert [Store().find_version(version.piece_id, None) for version in saved] == saved


def test_files_are_rendered_again_from_the_database(home):
    piece = descant.music_generate(bars=2, audio=False)
    path = home / "files" / f"{piece['id']}-v1.mid"
    midi = path.read_bytes()
    shutil.rmtree(home / "files")
    assert descant.music_export(piece["id"])["files"] == {"midi": str(path)}
    assert path.read_bytes() == midi
    assert descant.music_inspect(piece["id"])["sections"] == piece["sections"]


def test_remote_caller_reaches_only_its_own_pieces(tmp_path):
    (tmp_path / "private.mid").write_bytes(MIDI)
    piece_id = Store().add_piece("ada", MIDI, GRAPH, {}).piece_id
    assert music_inspect.run({"piece": piece_id}, Caller("ada", local=False))["bars"] == 36
    for tool, arguments, cause in (
        (music_inspect, {"piece": piece_id}, "no piece"),
        (music_export, {"piece": str(tmp_path / "private.mid")}, "no piece"),
        (music_generate, {"listener": "ada"}, "only from the command line"),
        (music_generate, {"model": str(tmp_path)}, "only from the command line"),
    ):
        with pytest.raises(DescantError, match=cause):
            tool.run(arguments, Caller("bob", local=False))


def test_library_lists_newest_first_with_titles(store):
    assert store.library("ada") == []
    first = store.add_piece("ada", MIDI, GRAPH, {"request": {"text": "a waltz"}})
    second = store.add_piece("ada", MIDI, GRAPH, {"file": "song.mid"})
    store.add_piece("bob", MIDI, GRAPH, {"tags": {"calm": 0.5, "jazz": 1}})
    for _ in range(2):
        store.add_version(first, MIDI, GRAPH, {})
    store.set_current_version(first.piece_id, 2)
    newer, older = store.library("ada")
    assert (newer.piece_id, newer.title, newer.version) == (second.piece_id, "song", 1)
    assert (older.title, older.version, older.versions) == ("Waltz", 2, 3)
    assert older.created < newer.created < older.changed <= datetime.now(UTC)
    assert store.library("bob")[0].title == "Jazz, calm"


def test_concurrent_amendments_are_both_stored(store, monkeypatch):
    first = store.add_piece("ada", MIDI, GRAPH, {})
    both_opened, add_version = threading.Barrier(2, timeout=300), Store.add_version

    def add_version_after_barrier(*arguments):
        both_opened.wait()
        return add_version(*arguments)

    def amend(tempo):
        arguments = {"piece": first.piece_id, "tempo": tempo, "audio": False}
        return music_amend.run(arguments, Caller("ada", local=False))["version"]

    monkeypatch.setattr(Store, "add_version", add_version_after_barrier)
    with ThreadPoolExecutor(2) as pool:
        numbers = list(pool.map(amend, (80, 150)))
    saved = [store.find_version(first.piece_id, "ada", number) for number in numbers]
    assert sorted(numbers) == [2, 3]
    assert [(round(version.load_piece().tempo), version.origin["parent"]) for version in saved] == [
        (80, 1),
        (150, 1),
    ]


def test_any_text_can_be_stored_and_queried(store):
    store.add_turn("ada", "a\0b", Turn("'; --\0 \udc80 ♭", "", None))
    assert store.load_recent_turns("ada", "a\0b", 1) == [Turn("'; --\ufffd \ufffd ♭", "", None)]
    assert store.find_version("\0\udc80", "ada") is None


def test_closed_lease_saves_nothing(store):
    slow, quick = store.write_leases.open("ada"), store.write_leases.open("ada")
    saved = Store(lease_id=quick).add_piece("ada", MIDI, GRAPH, {})
    assert (store.write_leases.close(slow), store.write_leases.close(quick)) == (
        None,
        (saved.piece_id, 1),
    )
    with pytest.raises(Cancelled):
        Store(lease_id=slow).add_version(saved, MIDI, GRAPH, {})
    assert list(store.load_origins(saved.piece_id)) == [1]


def test_invalid_urls_are_refused_without_their_passwords(home):
    for database, files, cause in (
        ("mysql://ada:secret@127.0.0.1/x", None, "must be a URL like postgresql"),
        ("secret", None, "must be a URL like postgresql"),
        (
            f"postgres://ada:secret@127.0.0.1:{services.find_free_port()}/x",
            None,
            "Connection refused",
        ),
        (None, "nothing://ada:secret@127.0.0.1/x", "shared storage: Protocol not known"),
    ):
        with pytest.raises(DescantError, match=cause) as refusal:
            Store(Location(home, database, files)).erase("ada")
        assert "secret" not in str(refusal.value)
