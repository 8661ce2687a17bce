"""music_inspect: scopes, changes, ranges and entries."""

import descant
from tests.helpers.amending import apply_operations, write_file
from tests.helpers.songs import build_band_song


def test_changes_are_listed_with_their_bars_and_seconds(tmp_path):
    result = apply_operations(
        write_file(tmp_path, build_band_song()),
        {"op": "set_tempo", "bars": "13-end", "tempo": 60},
        {"op": "modulate", "section": "last chorus"},
    )
    actual = descant.music_inspect(result["id"])
    assert actual["tempo_changes"] == [
        {"bar": 1, "seconds": 0, "tempo": 120},
        {"bar": 13, "seconds": 24, "tempo": 60},
    ]
    assert actual["key_changes"][1] == {"bar": 29, "seconds": 88, "key": "D major"}
    assert actual["meter_changes"] == [{"bar": 1, "seconds": 0, "meter": "4/4"}]


def test_parts_have_ranges_and_entries(tmp_path):
    silence = {"op": "silence", "parts": ["drums"], "bars": "17-24"}
    result = apply_operations(write_file(tmp_path, build_band_song()), silence)
    bass, drums = descant.music_inspect(result["id"], parts="bass, drums")["parts"]
    assert (bass["number"], bass["range"]) == (3, ["C2", "A2"])
    assert drums["entries"] == [{"bar": 5, "seconds": 8}, {"bar": 25, "seconds": 48}]


def test_scope_narrows_sections_and_note_counts(tmp_path):
    actual = descant.music_inspect(write_file(tmp_path, build_band_song()), bars="14", parts="bass")
    assert [
        (section["name"], section["bars"], section["chords"]) for section in actual["sections"]
    ] == [("chorus", [14, 14], ["G"])]
    assert (actual["parts"][0]["notes"], actual["bars"], "abc" in actual) == (4, 36, False)
