"""Pieces that are generated in a worker process."""

from pathlib import Path

import pytest

import descant
from descant.models import parallel_pipeline
from descant.progress import Cancelled, Watcher, watched_by
from descant.utils.worker_pool import WorkerPool


def generate_midi(**arguments):
    piece = descant.music_generate("a blues with a harmonica", bars=24, seed=1, **arguments)
    return Path(piece["files"]["midi"]).read_bytes()


@pytest.mark.slow
def test_worker_gives_the_same_piece_with_progress_an_opening_and_cancellation(monkeypatch):
    expected = generate_midi(audio=False)
    monkeypatch.setattr(parallel_pipeline, "_POOL", WorkerPool(1))
    monkeypatch.setattr(parallel_pipeline, "generate_piece", None)  # Only a worker has it now.
    fractions, openings = [], []
    with watched_by(Watcher(lambda fraction, _: fractions.append(fraction))):
        assert generate_midi(audio=False) == expected
    assert fractions
    assert fractions == sorted(fractions)

    watcher = Watcher(on_opening=lambda wav: (openings.append(wav), watcher.cancelled.set()))
    with watched_by(watcher), pytest.raises(Cancelled):
        generate_midi()
    assert [wav[:4] for wav in openings] == [b"RIFF"]
