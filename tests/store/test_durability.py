import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from descant.errors import DescantError
from descant.utils.atomic_write import open_atomic, write_atomically

CRASHES = sys.executable, Path(__file__).parents[1] / "helpers" / "crashes.py"


def run_trial(*command):
    alone = os.environ | {"OMP_NUM_THREADS": "1"}  # a fork has none of its parent's threads
    return json.loads(subprocess.check_output(command, env=alone, timeout=900))


def test_acknowledged_versions_survive_kills():
    outcome = run_trial(*CRASHES, "kills", "12")
    assert outcome["kills"] == 12 and outcome["acknowledged"] >= 24


def test_acknowledged_versions_survive_a_full_disk(tmp_path):
    mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    small_disk = "unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path
    if sys.platform != "linux" or subprocess.run([*small_disk, "true"]).returncode:
        pytest.skip("no small disk can be mounted here")
    outcome = run_trial(*small_disk, *CRASHES, "full")
    causes = {"database or disk is full.", "saved: No space left on device."}
    assert set(outcome["refusals"]) == causes
    assert outcome["acknowledged"] > 8 and outcome["partial"] == 0


def test_failed_write_keeps_the_old_file_only(tmp_path):
    write_atomically(path := tmp_path / "style.json", b"old")
    with pytest.raises(DescantError, match="No space"), open_atomic(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [
        ("style.json", b"old")
    ]


def test_file_and_directory_are_synced_in_order(tmp_path, monkeypatch):
    path, synced = tmp_path / ("♭" * 80), []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file), path.exists())))
    write_atomically(path, b"whole")
    assert [(status.st_ino, named) for status, named in synced] == [
        (path.stat().st_ino, False),
        (tmp_path.stat().st_ino, True),
    ]
    assert synced[0][0].st_size == 5
