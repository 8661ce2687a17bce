"""One Ray of two replicas and one PostgreSQL serve all of these. The killing comes last."""

import ipaddress
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from descant.cluster.deployment import replicas
from descant.errors import DescantError
from descant.progress import Cancelled, Watcher, watched_by
from descant.store.records import Location
from descant.store.store import Store
from descant.tools.amend.tool import music_amend
from descant.tools.base import Caller
from descant.tools.export import music_export
from descant.tools.generate.tool import music_generate
from descant.tools.versions import music_versions
from tests.helpers import postgres as services
from tests.helpers.songs import build_band_song

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray.*")
TINY = {"bars": 4, "instruments": "flute,bass", "seed": 1, "audio": False}


new_database = services.new_database


@pytest.fixture(scope="module")
def runner():
    with replicas(2) as runner:
        yield runner


@pytest.fixture
def caller(runner, new_database, home, tmp_path):
    location = Location(home, new_database(), (tmp_path / "shared").as_uri())
    return Caller("ada", local=False, store=Store(location), runner=runner)


def find_processes(title=""):
    import psutil  # Ray brings it

    matches = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if title in " ".join(process.cmdline()):
                matches.append(process)
    return matches


def wait_for_result(find):
    deadline = time.monotonic() + 300
    while not (actual := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return actual


def test_ray_stays_on_loopback_and_queries_no_metadata_address(runner, monkeypatch):
    from ray._common.usage import usage_lib

    sockets = [item for process in find_processes("ray") for item in process.net_connections()]
    addresses = {
        ipaddress.ip_address(end.ip)
        for socket_path in sockets
        for end in (socket_path.laddr, socket_path.raddr)
        if end
    }
    assert len(find_processes("ray::ServeReplica")) == 2
    assert addresses and all(
        (getattr(address, "ipv4_mapped", address) or address).is_loopback for address in addresses
    )
    queries = []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: queries.append(1))
    settings = find_processes("dashboard.py")[0].environ()
    usage_lib.get_cluster_config_to_report(f"{settings['HOME']}/ray_bootstrap_config.yaml")
    assert (queries, settings["RAY_USAGE_STATS_ENABLED"]) == ([], "0")


def test_replica_result_and_progress_match_a_local_call(caller, tmp_path):
    def run(caller):
        progress, openings = [], []
        with watched_by(Watcher(lambda *expected: progress.append(expected), openings.append)):
            result = music_generate.run(TINY | {"audio": True}, caller)
        assert result.pop("id") == caller.open_piece
        files = {kind: Path(path) for kind, path in result.pop("files").items()}
        assert all(path.is_relative_to(caller.store.home) for path in files.values())
        sizes = [files["audio"].stat().st_size, *map(len, openings)]
        return result, files["midi"].read_bytes(), sizes, {doing for _, doing in progress}

    remote_result = run(caller)
    assert remote_result == run(Caller(store=Store(tmp_path / "alone")))
    assert "Composing" in remote_result[3]
    assert {path.suffix for path in (tmp_path / "shared").rglob("*.*")} >= {".mid", ".wav"}
    caller.store.erase("ada")
    assert not [*(tmp_path / "shared").rglob("*.*"), *caller.store.home.rglob("*.*")]


def test_cached_file_needs_no_replica(caller, monkeypatch):
    music_generate.run(TINY, caller)
    generated = music_export.run({"format": "json"}, caller)
    assert list(caller.store.home.parent.glob("shared/*/*.json"))
    monkeypatch.setattr(caller.runner, "_handle", None)
    assert music_export.run({"format": "json"}, caller) == generated


def test_sixteen_concurrent_calls_are_all_stored(caller):
    piece = music_generate.run(TINY, caller)["id"]

    def amend(tempo):
        other = Caller("ada", False, caller.store, piece, caller.runner)
        return music_amend.run({"piece": f"{piece}@1", "tempo": tempo, "audio": False}, other)

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(amend, range(201, 217)))
    saved = [caller.store.find_version(piece, "ada", result["version"]) for result in results]
    assert [round(version.load_piece().tempo) for version in saved] == list(range(201, 217))
    assert music_versions.run({"action": "undo", "audio": False}, caller)["version"] == 1


def test_replica_returns_errors_and_enforces_ownership(caller, tmp_path):
    (path := tmp_path / "song.mid").write_bytes(build_band_song())
    piece = music_generate.run(TINY, caller)["id"]
    other_caller = Caller("bob", False, caller.store, runner=caller.runner)
    for name in (piece, path):
        with pytest.raises(DescantError, match="You have no piece"):
            music_amend.run({"piece": name, "tempo": 90}, other_caller)


def test_single_machine_needs_no_postgresql_and_reads_local_files(runner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("song.mid").write_bytes(build_band_song())
    caller = Caller(runner=runner)
    music_amend.run({"piece": "song.mid", "tempo": 90, "audio": False}, caller)
    path = music_export.run({"format": "png"}, caller)["files"]["picture"]
    assert Path(path).read_bytes().startswith(b"\x89PNG")


def test_cancelled_call_stores_nothing(caller):
    cancelled = threading.Event()
    watcher = Watcher(lambda *_: cancelled.set(), cancelled=cancelled)
    with pytest.raises(Cancelled), watched_by(watcher):
        music_generate.run({"seconds": 600, "audio": False}, caller)
    piece = music_generate.run(TINY, caller)["id"]
    assert [entry.piece_id for entry in caller.store.library("ada")] == [piece]


def test_replica_death_in_a_transaction_is_retried_and_stored_once(caller):
    first = music_generate.run(TINY, caller)
    url = caller.store.location.database
    waiting = "SELECT client_port FROM pg_stat_activity WHERE wait_event = 'relation'"
    with ThreadPoolExecutor() as pool, psycopg.connect(url, autocommit=True) as observer:
        with psycopg.connect(url) as blocker:
            blocker.execute("LOCK TABLE versions IN SHARE MODE")
            call = pool.submit(music_generate.run, TINY, caller)
            (port,) = wait_for_result(lambda: observer.execute(waiting).fetchone())
            (victim,) = [
                replica
                for replica in find_processes("ray::ServeReplica")
                if port in [item.laddr.port for item in replica.net_connections()]
            ]
            victim.kill()
        second = call.result()
    assert [entry.piece_id for entry in caller.store.library("ada")] == [second["id"], first["id"]]
    for result in (first, second):
        midi = caller.store.find_version(result["id"], "ada").midi
        assert Path(result["files"]["midi"]).read_bytes() == midi


def test_replica_death_after_saving_is_reported_and_not_retried(caller, tmp_path):
    piece = music_generate.run(TINY, caller)["id"]
    # The replica looks for the new version's file once it has saved it, and waits on this pipe.
    os.mkfifo(pipe := tmp_path / "shared" / "descant-files" / f"{piece}-v2.mid")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(music_amend.run, {"tempo": 201, "audio": False}, caller)
        wait_for_result(lambda: 2 in caller.store.load_origins(piece))
        for replica in find_processes("ray::ServeReplica"):
            replica.kill()
        pipe.unlink()
        with pytest.raises(DescantError, match=f"Version 2 of piece {piece} is saved"):
            call.result()
    assert list(caller.store.load_origins(piece)) == [1, 2]
    path = music_export.run({}, caller)["files"]["midi"]
    assert Path(path).read_bytes() == caller.store.find_version(piece, "ada", 2).midi


def test_remote_cluster_requires_a_shared_store():
    with pytest.raises(DescantError, match="DESCANT_DATABASE"), replicas(2, "127.0.0.1:1"):
        pass
