"""The statistics, critics and classifiers that measure music, on synthetic songs."""

from dataclasses import replace

import numpy as np
import pytest

from descant.evaluation.music.classifiers import TagClassifier, extract_features
from descant.evaluation.music.copying import MelodyIndex
from descant.evaluation.music.critics import Critic
from descant.evaluation.music.excerpts import PITCH, analyze_midi, sample_excerpt
from descant.evaluation.music.report import compute_likeness
from descant.evaluation.music.statistics import compute_statistics
from tests.helpers.songs import build_band_song


@pytest.fixture(scope="module")
def scores():
    return [replace(analyze_midi(build_band_song(seed)), artist=str(seed)) for seed in range(8)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_statistics_describe_a_known_song(scores, rng):
    values = compute_statistics(sample_excerpt(scores[0], rng))
    assert len(values) >= 40
    assert (values["drum backbeat"], values["bass on the root"]) == (1, 1)
    assert values["notes in the scale"] > 0.97


@pytest.mark.parametrize("is_melody_only", [False, True])
def test_critic_separates_real_from_corrupted_songs(scores, rng, is_melody_only):
    train, held_out = (
        [sample_excerpt(score, rng) for score in split for _ in range(12)]
        for split in (scores[:5], scores[5:])
    )
    critic = Critic(train, held_out, is_melody_only)
    assert critic.compute_pass_rate(held_out) >= 0.85 > 0.4 > critic.damaged_passed


def test_likeness_falls_only_for_statistics_that_differ(scores, rng):
    real = [sample_excerpt(score, rng) for score in scores]
    octave = 12 * (np.arange(8) == PITCH)
    actual = compute_likeness([replace(item, notes=item.notes + octave) for item in real], real)
    assert (actual["mean pitch"], actual["melody steps"]) == (0, 1)


def test_only_the_blind_classifier_ignores_tempo_and_programs(scores, rng):
    pianos = [
        replace(score, tempo=180, voices=[replace(voice, program=0) for voice in score.voices])
        for score in scores
    ]
    excerpts = [sample_excerpt(songs[0], rng, 4) for songs in (scores, pianos)]
    classifier = TagClassifier({"band": scores, "pianos": pianos})
    assert classifier.predict_labels(excerpts) == ["band", "pianos"]
    assert extract_features(excerpts[0], True) == extract_features(excerpts[1], True)


def test_copied_melody_is_found_in_any_key(scores):
    index = MelodyIndex(scores[:1])
    assert index.find_longest_match(analyze_midi(build_band_song(0, shift=5))) == 32
    assert index.find_longest_match(scores[1]) < 4
