"""The screen for melodies that copy the corpus."""

import pytest

from descant.models.composer.copy_screen import hash_windows, is_corpus_copy, save_hashes
from descant.models.representation.quantized_score import MEASURE, PITCH
from tests.helpers.corpus import quantize_midi
from tests.helpers.songs import build_band_song


@pytest.fixture(scope="module")
def melodies():
    return [quantize_midi(build_band_song(seed)).voices[0] for seed in range(2)]


def test_four_copied_measures_are_found_in_any_key_and_position(melodies, tmp_path):
    save_hashes(tmp_path / "hashes", [melodies[0].notes])
    excerpt = melodies[0].select_measures(6, 10).copy()
    excerpt[:, MEASURE] += 100
    excerpt[:, PITCH] -= 5
    assert is_corpus_copy(excerpt, tmp_path / "hashes")
    assert not is_corpus_copy(melodies[1].notes, tmp_path / "hashes")
    assert not is_corpus_copy(excerpt[:0], tmp_path / "hashes")


def test_repeated_note_is_not_screened(melodies):
    drone = melodies[0].notes.copy()
    drone[:, PITCH] = 60
    assert hash_windows(drone) == []
