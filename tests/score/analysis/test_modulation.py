import pytest

from descant.score.analysis.parser import analyze_piece
from descant.score.midi import decode_midi
from tests.helpers import editing_cases as cases
from tests.helpers.songs import build_band_song, build_meta_message, build_midi_bytes


@pytest.mark.parametrize("has_signatures", [True, False])
def test_key_change_starts_a_section_in_the_new_key(has_signatures):
    graph = analyze_piece(decode_midi(cases.build_key_change_file(has_signatures)))
    assert str(graph.key) == "C major"
    assert {bar: str(key) for bar, key in graph.key_changes.items()} == {
        0: "C major",
        16: "Eb major",
    }


def test_piece_in_one_key_has_no_section_keys():
    graph = analyze_piece(decode_midi(build_band_song(shift=2)))
    assert [section.key for section in graph.sections] == [None] * 5


def test_meter_change_starts_a_section():
    conductor = build_meta_message("time_signature", 5 * cases.BAR_TICKS, numerator=3)
    graph = analyze_piece(decode_midi(build_midi_bytes(conductor, cases.build_melody())))
    assert 5 in [section.start_bar for section in graph.sections]


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        ({0: "Warm-up", 4: "Sprint"}, ["Warm-up", "Sprint"]),
        ({0: "Verse 1", 3: "Pre-Chorus"}, ["verse", "pre-chorus"]),
        (dict(enumerate(["C", "F", "G", "C", "Am", "Dm", "G", "C"])), ["verse"]),
        ({0: "loopStart", 4: "loopEnd"}, ["verse"]),
    ],
    ids=["free names", "song form", "chords", "loop points"],
)
def test_only_markers_of_form_name_sections(markers, expected):
    conductor = []
    for bar_index, text in markers.items():
        conductor += build_meta_message("marker", bar_index * cases.BAR_TICKS, text=text)
    graph = analyze_piece(decode_midi(build_midi_bytes(conductor, cases.build_melody())))
    assert [section.name for section in graph.sections] == expected
