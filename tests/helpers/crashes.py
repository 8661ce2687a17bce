"""Fault-injection trials for a store. Each runs in its own process and prints a report.

python tests/crashes.py kills 50    kill -9 forks of one warm process as they work
python tests/crashes.py full        work until the disk that holds DESCANT_HOME is full
"""

import hashlib
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from descant.errors import DescantError
from descant.score.midi import decode_midi
from descant.store.store import Store
from descant.tools.amend.tool import music_amend
from descant.tools.base import Caller
from descant.tools.export import music_export
from descant.tools.generate.tool import music_generate
from descant.tools.piece_loader import import_file
from descant.tools.taste.update import ump_update
from tests.helpers.songs import build_band_song

TINY = {"bars": 2, "instruments": "flute", "audio": False}
PLAYS = 400  # in each history
SCRATCH = TemporaryDirectory()
INPUTS = Path(SCRATCH.name)
STORE = Store()


def build_acknowledgment(result):
    digest = hashlib.sha256(Path(result["files"]["midi"]).read_bytes()).hexdigest()
    return {"id": result["id"], "version": result["version"], "sha256": digest}


def generate_piece(number):
    return build_acknowledgment(music_generate.run(TINY | {"seed": number}, Caller()))


def amend_piece(number):
    arguments = {"piece": f"{STORE.library('local')[-1].piece_id}@1", "audio": False}
    return build_acknowledgment(
        music_amend.run(arguments | {"parts": "flute", "seed": number}, Caller())
    )


def import_midi(number):
    import_file(INPUTS / "song.mid", caller := Caller())
    return build_acknowledgment(music_export.run({}, caller))


def import_history(number):
    rows = (f"Metallica,Song {index},{1_600_000_000 + 300 * index}" for index in range(PLAYS))
    (INPUTS / "plays.csv").write_text("\n".join(["artist,track,uts", *rows]))
    ump_update.run({"history": INPUTS / "plays.csv"}, Caller(f"listener {number}"))
    return {"listener": f"listener {number}"}


def render_piece(number):
    return build_acknowledgment(
        music_generate.run(TINY | {"seed": number, "audio": True}, Caller())
    )


JOBS = generate_piece, amend_piece, import_midi, import_history


def check_store(acknowledgments):
    """What was acknowledged is as it was, and whatever else was saved is whole too."""
    for acknowledgment in acknowledgments:
        if "listener" in acknowledgment:
            assert STORE.tastes.count_history(acknowledgment["listener"]) == (1, PLAYS)
        else:
            midi = STORE.find_version(acknowledgment["id"], "local", acknowledgment["version"]).midi
            assert hashlib.sha256(midi).hexdigest() == acknowledgment["sha256"]
    with closing(sqlite3.connect(STORE.home / "descant.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        assert {total for (total,) in database.execute("SELECT total FROM plays")} == {PLAYS}
        (count,) = database.execute("SELECT count(*) FROM pieces").fetchone()
    assert len(STORE.library("local")) == count
    for entry in STORE.library("local"):
        for number in range(1, entry.versions + 1):
            version = STORE.find_version(entry.piece_id, "local", number)
            assert decode_midi(version.midi).parts and version.graph.sections
            path = STORE.home / "files" / f"{entry.piece_id}-v{number}.mid"
            assert not path.exists() or path.read_bytes() == version.midi
    return {"acknowledged": len(acknowledgments)}


def run_until_killed(job, first, pipe):
    try:
        for number in itertools.count(first):
            os.write(pipe, json.dumps(job(number)).encode() + b"\n")
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os._exit(1)


def run_kill_trial(acknowledgments, count):
    """A third come at any time, and the rest while the database or a file is being written."""
    rng, journal, leftovers = random.Random(0), STORE.home / "descant.sqlite-journal", Counter()

    def list_partial_files():
        return {name for name in os.listdir(STORE.home / "files") if name.endswith(".partial")}

    for index in range(int(count)):
        job, moment, before = JOBS[index % len(JOBS)], index % 3, list_partial_files()
        reading, writing = os.pipe()
        if not (child := os.fork()):
            run_until_killed(job, 1_000_000 * (index + 1), writing)
        os.close(writing)
        with open(reading, "rb") as pipe:
            acknowledgments.append(json.loads(pipe.readline()))
            deadline = time.monotonic() + (5 if moment else rng.uniform(0, 0.3))
            in_a_file = moment == 2 and job is not import_history
            while time.monotonic() < deadline:
                if moment and (list_partial_files() - before if in_a_file else journal.exists()):
                    break
                time.sleep(0.0001)
            os.kill(child, signal.SIGKILL)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
            acknowledgments += map(json.loads, pipe)
        leftovers.update(
            in_a_transaction=int(journal.exists()), in_a_file=len(list_partial_files() - before)
        )
        acknowledgments.append(import_midi(0))
    return {"kills": int(count), **leftovers} | check_store(acknowledgments)


def run_full_disk_trial(acknowledgments):
    """The room that is left shrinks each round, so that each write meets the end of it."""
    filler, refusals = STORE.home.with_name("filler"), Counter()
    assert shutil.disk_usage(STORE.home).total < 10**8, "this fills the disk; use a small one"
    for number, pages in enumerate(range(20, -1, -2), 1):
        for job in (*JOBS, render_piece):
            filler.unlink(missing_ok=True)
            disk = os.statvfs(STORE.home)
            filler.write_bytes(bytes((disk.f_bavail - pages) * disk.f_frsize))
            try:
                acknowledgments.append(job(number))
            except DescantError as error:
                prefix = "saved: " if "is saved" in str(error) else ""
                refusals[prefix + str(error).split(": ")[-1]] += 1
    check_store(acknowledgments)
    filler.unlink()
    import_file(INPUTS / "song.mid", caller := Caller())  # It has no cached file to free.
    disk = os.statvfs(STORE.home)
    filler.write_bytes(bytes(disk.f_bavail * disk.f_frsize))
    STORE.delete_piece(caller.open_piece, "local")
    assert STORE.find_owner(caller.open_piece) is None
    filler.unlink()
    acknowledgments += [job(99) for job in JOBS]
    return {
        "refusals": refusals,
        "partial": len(list(STORE.home.rglob("*.partial"))),
    } | check_store(acknowledgments)


if __name__ == "__main__":
    assert os.environ.get("DESCANT_HOME") and not STORE.home.exists(), "name a new DESCANT_HOME"
    assert not STORE.location.database, "unset DESCANT_DATABASE"
    (INPUTS / "song.mid").write_bytes(build_band_song())
    trial = {"kills": run_kill_trial, "full": run_full_disk_trial}[sys.argv[1]]
    print(json.dumps(trial([job(0) for job in JOBS], *sys.argv[2:])))
