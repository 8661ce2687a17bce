"""The classifier of generated pieces against real songs."""

from dataclasses import replace

import numpy as np
import pytest

from descant.corpus.songs import Song
from descant.errors import DescantError
from descant.evaluation.music import discriminator
from descant.score import events as midi_events
from descant.score.midi import decode_midi
from tests.helpers.songs import build_band_song


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    monkeypatch.setattr(discriminator, "TREE_COUNT", 15)


def extract_band_features(seed, bend_count=0):
    piece = decode_midi(build_band_song(seed))
    status = midi_events.BEND | piece.parts[0].channel
    bends = [midi_events.Event(0, 1, bytes([status, 0, value])) for value in range(bend_count)]
    piece = replace(piece, events=bends + piece.events)
    return discriminator.extract_features(piece, str(seed), "pop", np.random.default_rng(seed))


def test_song_statistics_describe_a_known_song():
    actual = extract_band_features(0, bend_count=5).whole
    assert (actual["parts"], actual["bars before the melody"]) == (4, 4)
    assert actual["bars with the melody"] == pytest.approx(32 / 36)
    assert actual["parts with pitch bends"] == pytest.approx(1 / 3)


def test_difference_is_found_and_named_only_at_the_scale_that_has_it():
    real = [extract_band_features(seed, bend_count=5) for seed in range(12)]
    actual = discriminator.discriminate_songs(list(map(extract_band_features, range(12, 24))), real)
    assert actual["whole_songs"]["auc"] > 0.8
    assert next(iter(actual["whole_songs"]["least_alike"])) == "parts with pitch bends"
    assert actual["excerpts"]["auc"] < 0.75


@pytest.mark.slow
def test_generated_pieces_are_told_from_synthetic_songs_above_the_floor(tmp_path, monkeypatch):
    monkeypatch.setattr(discriminator, "MIN_SECONDS", 30)
    names = [f"band{number}" for number in range(150)]
    held_out = [name for name in names if Song(None, name, "").split != "train"][:8]
    for seed, name in enumerate(sorted({*held_out, *names[:12]})):
        (tmp_path / "pop" / name).mkdir(parents=True)
        (tmp_path / "pop" / name / "song.mid").write_bytes(build_band_song(seed))
    report = discriminator.evaluate_realism([tmp_path], "default", 6, 0)
    assert (report["real_songs"], report["pieces"]) == (8, 6)
    assert report["whole_songs"]["auc"] > 0.9
    assert report["whole_songs"]["likeness"] < report["whole_songs"]["floor_likeness"]


def test_too_few_held_out_artists_are_refused(tmp_path):
    with pytest.raises(DescantError, match="by 0 held-out artists"):
        discriminator.evaluate_realism([tmp_path], "default", 6, 0)
