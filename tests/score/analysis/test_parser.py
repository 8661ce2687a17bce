import tracemalloc

import pytest

from descant.evaluation.analysis import strip_labels
from descant.score.analysis.parser import analyze_piece
from descant.score.midi import decode_midi
from descant.tools.piece_loader import describe_piece
from tests.helpers.songs import (
    CHORUS_CHORDS,
    TICKS_PER_QUARTER,
    VERSE_CHORDS,
    build_band_song,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_scale,
)


@pytest.fixture(scope="module")
def description():
    return describe_piece(strip_labels(decode_midi(build_band_song())))


def test_roles_are_estimated_without_track_names(description):
    actual = [(part["name"], part["role"]) for part in description["parts"]]
    assert actual == [
        ("flute", "melody"),
        ("piano", "harmony"),
        ("bass", "bass"),
        ("drums", "drums"),
    ]


def test_sections_are_segmented_grouped_and_named(description):
    sections = description["sections"]
    assert [(section["name"], section["letter"], section["bars"]) for section in sections] == [
        ("intro", "A", [1, 4]),
        ("verse", "B", [5, 12]),
        ("chorus", "C", [13, 20]),
        ("verse", "B", [21, 28]),
        ("chorus", "C", [29, 36]),
    ]
    assert sections[1]["phrases"] == [[5, 8], [9, 12]]


def test_chords_include_sevenths(description):
    actual = [" ".join(section["chords"]) for section in description["sections"][1:3]]
    assert actual == [VERSE_CHORDS, CHORUS_CHORDS]


@pytest.mark.parametrize(("shift", "expected"), [(0, "C major"), (3, "Eb major"), (-5, "G major")])
def test_key_follows_the_notes(shift, expected):
    assert str(analyze_piece(decode_midi(build_band_song(shift=shift))).key) == expected


def test_wrong_key_signature_does_not_overrule_the_notes():
    piece = decode_midi(build_band_song())
    signature = build_meta_message("key_signature", key="F#m")
    piece.events.insert(0, decode_midi(build_midi_bytes(signature + build_scale())).events[0])
    assert str(piece.first_key_signature) == "F# minor"
    assert str(analyze_piece(piece).key) == "C major"


def test_markers_name_sections():
    markers = build_meta_message("marker", text="Verse 1")
    markers += build_meta_message("marker", 12 * TICKS_PER_QUARTER, text="CHORUS")
    sections = analyze_piece(decode_midi(build_midi_bytes(markers + build_scale(32)))).sections
    actual = [(section.name, section.start_bar, section.end_bar) for section in sections]
    assert actual == [("verse", 0, 3), ("chorus", 3, 8)]


@pytest.mark.parametrize(
    "track", [build_scale(1), build_scale(8, channel=9)], ids=["one note", "drums"]
)
def test_minimal_piece_has_sections_to_its_end(track):
    piece = decode_midi(build_midi_bytes(track))
    assert analyze_piece(piece).sections[-1].end_bar == len(piece.bars)


@pytest.mark.slow
def test_note_of_9990_bars_is_described_in_under_60_mb():
    piece = decode_midi(build_midi_bytes(build_note(0, 9990 * 4 * TICKS_PER_QUARTER, 48)))
    tracemalloc.start()
    try:
        assert describe_piece(piece)["bars"] == 9990
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 60e6
