"""The composer's training examples: sampling, augmentation and the compiled encoder."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from descant.models.composer.event_encoder import COLUMNS, NOTE_INPUTS, STEP_INPUTS
from descant.models.composer.segment import BASS, DRUMS, MELODY
from descant.models.composer.segment_encoding import encode_segments
from descant.models.representation.quantized_score import (
    CHORD_BITS,
    MEASURE,
    ONSET,
    PITCH,
    REGISTER,
)
from descant.score.piece import ROLES
from descant.training.augmentation import (
    arrange_for_guitar,
    augment_score,
    build_backing_voices,
    convert_to_five_four,
)
from descant.training.composer_dataset import (
    ROLE_SHARES,
    ComposerDataset,
    sample_segment,
)
from tests.helpers.corpus import encode_segment, quantize_midi
from tests.helpers.songs import build_band_song


@pytest.fixture(scope="module")
def score():
    return quantize_midi(build_band_song())


@pytest.fixture(scope="module")
def lead_sheet(score):
    return replace(score, voices=score.voices[:1], is_fragment=True)


def test_roles_get_their_shares_and_features_stay_in_range(score, lead_sheet):
    dataset = ComposerDataset([score, *[lead_sheet] * 20])
    examples = list(islice(dataset.sample_examples(np.random.default_rng(0), 12), 600))
    roles = np.array([example.features[0, COLUMNS["role"]] for example in examples])
    total_share = sum(ROLE_SHARES[ROLES[voice.role]] for voice in score.voices)
    assert np.mean(roles == MELODY) == pytest.approx(ROLE_SHARES["melody"] / total_share, abs=0.05)
    features = np.concatenate([example.features for example in examples])
    for name, size in (STEP_INPUTS | NOTE_INPUTS).items():
        assert 0 <= features[:, COLUMNS[name]].min() <= features[:, COLUMNS[name]].max() < size


def test_shifted_melody_has_its_new_register_and_the_original_is_unchanged(score):
    expected_notes, rng = score.voices[0].notes.copy(), np.random.default_rng(0)
    variants = [augment_score(score, 0, rng) for _ in range(20)]
    assert len({variant.voices[0].notes[0, PITCH] for variant in variants}) == 2
    for variant in variants:
        expected = variant.compute_textures(variant.voices[0])[:, REGISTER]
        assert np.array_equal(variant.voices[0].texture[:, REGISTER], expected)
    assert np.array_equal(score.voices[0].notes, expected_notes)


def test_backing_plays_the_lead_sheets_chords(lead_sheet):
    bass, drums, harmony, *_ = build_backing_voices(lead_sheet, np.random.default_rng(0))
    assert (bass.role, drums.role) == (BASS, DRUMS)
    for measure, onset, pitch in np.concatenate([bass.notes, harmony.notes])[:, :3]:
        assert CHORD_BITS[lead_sheet.chords[measure, onset // 12]] >> pitch % 12 & 1


def test_five_four_conversion_keeps_notes_inside_their_measures(score):
    converted = convert_to_five_four(score)
    assert converted.measure_steps[:4].tolist() == [36, 24, 36, 24]
    for voice in converted.voices:
        assert (voice.notes[:, ONSET] < converted.measure_steps[voice.notes[:, MEASURE]]).all()


def test_guitar_arrangement_is_in_range(score):
    pitched = replace(score, voices=[voice for voice in score.voices if voice.role != DRUMS])
    assert min(voice.notes[:, PITCH].min() for voice in pitched.voices) < 40
    assert (
        min(voice.notes[:, PITCH].min() for voice in arrange_for_guitar(pitched, 24).voices) >= 40
    )


def test_segments_encode_together_as_they_do_alone(score):
    rng = np.random.default_rng(0)
    variants = [convert_to_five_four(score) if index % 5 == 0 else score for index in range(60)]
    segments = [
        sample_segment(variant, variant.voices[index % 4], rng)
        for index, variant in enumerate(variants)
    ]
    features, events, counts = encode_segments(segments).encode_events(100)
    expected_features, expected_events = zip(
        *(encode_segment(segment, 100) for segment in segments), strict=True
    )
    assert counts.tolist() == list(map(len, expected_events))
    assert np.array_equal(features, np.concatenate(expected_features))
    assert np.array_equal(events, np.concatenate(expected_events))
