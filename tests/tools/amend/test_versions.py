"""music_versions, and concurrent amendments."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import descant
from descant.errors import DescantError
from tests.helpers.amending import (
    read_notes_and_events,
    run_amend,
)


def test_undo_redo_and_going_back_lose_no_version(song_path):
    piece = run_amend(song_path, "louder")["id"]
    run_amend(piece, "faster")

    def move_version(**arguments):
        return descant.music_versions(piece, audio=False, **arguments)["version"]

    assert [
        move_version(action="undo"),
        move_version(action="undo"),
        move_version(action="redo"),
    ] == [2, 1, 2]
    assert descant.music_inspect(piece)["tempo"] == 120
    assert run_amend(piece, "slower")["version"] == 4
    assert [move_version(action="undo"), move_version(version=3)] == [2, 3]
    with pytest.raises(DescantError, match="nothing to redo"):
        move_version(action="redo")
    with pytest.raises(DescantError, match="has 1 to 4"):
        move_version(version=9)
    assert read_notes_and_events(
        descant.music_export(f"{piece}@1")["files"]["midi"]
    ) == read_notes_and_events(song_path)


def test_simultaneous_amendments_both_survive(song_path):
    piece = run_amend(song_path, "louder")["id"]
    with ThreadPoolExecutor(4) as pool:
        versions = list(
            pool.map(
                lambda semitones: run_amend(f"{piece}@2", transpose=semitones)["version"],
                (1, 2, 3, 4),
            )
        )
    assert sorted(versions) == [3, 4, 5, 6]
