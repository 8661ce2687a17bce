"""The composer's events and features."""

import numpy as np
import pytest

from descant.models.composer.event_encoder import COLUMNS, END, REPEAT, REPEAT_LAGS
from descant.models.composer.segment_context import SOUNDING_CLASSES, build_context
from descant.models.representation.quantized_score import LENGTH_CLASS_STEPS
from tests.helpers.corpus import build_segment, encode_segment, quantize_midi
from tests.helpers.songs import build_band_song


@pytest.fixture(scope="module")
def score():
    return quantize_midi(build_band_song())


@pytest.mark.parametrize("voice_index", range(4))
def test_events_decode_to_the_notes_that_they_encode(score, voice_index):
    segment = build_segment(score, voice_index, range(4, 28), suffix_count=2)
    measures, notes = {}, []
    indices = iter(segment.encoding_order)
    for action, pitch, *_ in encode_segment(segment)[1].tolist():
        if action < END:
            notes.append((action, pitch))
            continue
        index = next(indices)
        measures[index] = notes if action == END else measures[index - REPEAT_LAGS[action - REPEAT]]
        notes = []
    actual = [(4 + index, *note) for index in range(24) for note in measures[index]]
    assert np.array_equal(actual, score.voices[voice_index].select_measures(4, 28)[:, :3])


def test_repeated_measure_is_one_event(score):
    actions = encode_segment(build_segment(score, 3, range(4, 8)), 100)[1][:, 0]
    assert actions.tolist() == [0, 12, 24, 36, END, REPEAT, REPEAT, REPEAT]


def test_features_hold_the_context_voices_onsets_and_pitch(score):
    melody, _, bass, drums = score.voices
    segment = build_segment(score, 1, [4], context_voices=[melody, bass, drums])
    features, events = encode_segment(segment, 100)
    bass_notes = bass.select_measures(4, 5)
    assert events[0, 0] == bass_notes[0, 1] == 0
    assert features[0, COLUMNS["bass notes"]] == sum(1 << onset for onset in bass_notes[:, 1])
    assert features[0, COLUMNS["bass"]] == bass_notes[0, 2] % 12
    assert features[0, COLUMNS["melody"]] == melody.select_measures(4, 5)[0, 2]
    assert features[0, COLUMNS["snare"]] == 1 << 12 | 1 << 36


def test_sounding_pitch_classes_are_those_of_the_context_notes(score):
    _, chords, bass, _ = score.voices
    segment = build_segment(score, 0, range(4, 12), context_voices=[chords, bass])
    notes = np.concatenate([chords.notes, bass.notes])
    starts = score.measure_times[notes[:, 0]] + notes[:, 1]
    ends = starts + LENGTH_CLASS_STEPS[notes[:, 3]]
    expected = [
        sum({1 << pitch % 12 for pitch in notes[(starts <= time) & (time < ends), 2].tolist()})
        for time in range(*score.measure_times[[4, 12]])
    ]
    assert build_context([segment]).timelines[..., SOUNDING_CLASSES].ravel().tolist() == expected
