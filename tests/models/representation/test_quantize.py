"""Quantizing pieces to scores."""

import numpy as np

from descant.models.representation.quantized_score import ONSET, split_bar
from tests.helpers.corpus import quantize_midi
from tests.helpers.songs import build_band_song, build_meta_message, build_midi_bytes, build_note


def test_transposed_piece_gives_the_same_score():
    expected, actual = (quantize_midi(build_band_song(shift=shift)) for shift in (0, 3))
    assert np.array_equal(actual.chords, expected.chords)
    for actual_voice, expected_voice in zip(actual.voices, expected.voices, strict=True):
        assert np.array_equal(actual_voice.notes, expected_voice.notes)


def test_long_bars_split_into_beat_groups():
    assert list(map(split_bar, (48, 60, 84, 42))) == [[48], [36, 24], [48, 36], [42]]


def test_inexact_sixteenths_and_triplets_snap_to_their_own_grids():
    ticks = [0, 128, 233, 362, 480, 637, 803, 960, 1085, 1200, 1315]
    messages = [message for tick in ticks for message in build_note(tick, 60, 72)]
    notes = quantize_midi(build_midi_bytes(messages)).voices[0].notes
    assert notes[:, ONSET].tolist() == [0, 3, 6, 9, 12, 16, 20, 24, 27, 30, 33]


def test_compound_meter_has_twelve_steps_per_dotted_quarter():
    meter = build_meta_message("time_signature", numerator=6, denominator=8)
    eighths = [message for index in range(6) for message in build_note(240 * index, 200, 72)]
    notes = quantize_midi(build_midi_bytes(meter + eighths)).voices[0].notes
    assert notes[:, ONSET].tolist() == [0, 4, 8, 12, 16, 20]
