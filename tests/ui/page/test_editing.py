"""The page's edits, without a browser: gestures, the selection, and the Change form."""

from dataclasses import replace

import pytest

import descant
from descant.errors import DescantError
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.splicing import splice_bars
from descant.score.midi import decode_midi
from descant.score.piano_roll.data import build_piano_roll_data, find_changed_bars
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.piece_loader import load_piece
from descant.ui.page.dispatch import build_job
from descant.ui.page.hand_edits import compile_gesture
from descant.ui.page.protocol import ActionRequest, ScreenState
from tests.helpers.songs import TICKS_PER_QUARTER, build_band_song


@pytest.fixture
def piece_id():
    return descant.music_generate("funk", bars=4, seed=1, audio=False)["id"]


def load_version(piece_id, version):
    return load_piece(f"{piece_id}@{version}", Caller()).piece


def apply_gesture(piece_id, **fields):
    """Apply a gesture to version 1, and return the result."""
    _, operations = compile_gesture(fields, load_version(piece_id, 1))
    result = descant.music_amend(f"{piece_id}@1", operations=operations, audio=False)
    return load_version(piece_id, result["version"])


def list_notes(piece):
    return {
        (part.name, *note)
        for part in piece.parts
        for note in part.notes[["start", "pitch"]].tolist()
    }


def run_change_form(piece_id, text, bars="", parts=(), **fields):
    """Submit the Change form, and return the operations that it led to."""
    caller = Caller(open_piece=piece_id)
    screen = ScreenState(piece=piece_id, version=1, bars=bars, parts=list(parts))
    _, action = build_job(
        ActionRequest(action="amend", value=text, fields=fields, screen=screen), caller
    )
    action(caller, print)
    return Store().load_recent_turns("local", "default", 1)[0].tool_calls[0].result["operations"]


def test_deleting_a_note_removes_exactly_that_note(piece_id):
    piece = load_version(piece_id, 1)
    for part_index, part in enumerate(piece.parts):
        for note_index in range(0, len(part.notes), len(part.notes) // 5 + 1):
            edited = apply_gesture(piece_id, kind="delete_note", part=part_index, note=note_index)
            expected = (part.name, *part.notes[["start", "pitch"]][note_index].tolist())
            assert list_notes(piece) - list_notes(edited) == {expected}


def test_added_note_snaps_to_the_grid_under_a_changing_tempo():
    sections = [{"name": "verse", "bars": 4, "tempo": 140, "end_tempo": 70}]
    piece_id = descant.music_generate("pop", sections=sections, seed=1, audio=False)["id"]
    piece = load_version(piece_id, 1)
    expected_tick = 10 * piece.ticks_per_quarter + piece.ticks_per_quarter // 2
    seconds = float(piece.convert_to_seconds(expected_tick)) + 0.03
    edited = apply_gesture(piece_id, kind="add_note", part=0, seconds=seconds, pitch=96)
    assert list_notes(edited) - list_notes(piece) == {(piece.parts[0].name, expected_tick, 96)}


def test_replacing_a_chord_leaves_the_other_half_of_its_bar():
    result = descant.music_generate(
        "pop", chords="| C G | Am | F | C |", bars=4, seed=1, audio=False
    )
    edited = apply_gesture(result["id"], kind="set_chord", chord=1, name="E7")
    names = [chord["name"] for chord in build_piano_roll_data(edited)["chords"]]
    assert names == ["C", "E7", "Am", "F", "C"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "delete_note", "part": 0, "note": 9999}, "no note at index 9999"),
        ({"kind": "resize_section", "section": 0, "length": 0}, "length is invalid"),
        ({"kind": "other"}, "kind is invalid"),
    ],
)
def test_invalid_gesture_is_refused_with_the_cause(piece_id, fields, cause):
    with pytest.raises(DescantError, match=cause):
        apply_gesture(piece_id, **fields)


def test_untouched_slider_leaves_the_amount_to_the_words(piece_id):
    (worded,) = run_change_form(piece_id, "a tiny bit louder", temperature=None)
    (slid,) = run_change_form(piece_id, "louder", temperature=1.8)
    assert worded["amount"] < 1 < slid["amount"]


def test_shortcut_keeps_the_typed_words(piece_id):
    operations = run_change_form(piece_id, "softer in bars 1-2", shortcut="Calmer")
    assert {operation["op"] for operation in operations} == {"calmer", "softer"}


def test_selected_bars_yield_to_bars_named_in_words(piece_id):
    assert run_change_form(piece_id, "softer", bars="3-4")[0]["bars"] == "3-4"
    assert run_change_form(piece_id, "softer in bars 1-2", bars="3-4")[0]["bars"] == "1-2"
    assert "bars" not in run_change_form(piece_id, "make the whole piece softer", bars="3-4")[0]


def test_roll_has_each_bars_tempo_and_key():
    sections = [
        {"name": "verse", "bars": 2, "key": "C major", "tempo": 100},
        {"name": "chorus", "bars": 2, "key": "E major", "tempo": 140, "chords": "| C#m | E |"},
    ]
    piece_id = descant.music_generate("pop", sections=sections, seed=1, audio=False)["id"]
    roll = build_piano_roll_data(load_version(piece_id, 1))
    actual = [(bar["key"], bar["tempo"]) for bar in roll["bars"][1:3]]
    assert actual == [("C major", 100), ("E major", 140)]
    assert roll["chords"][-2]["name"] == "C#m"


@pytest.mark.parametrize("expected", [0.2, 0.9])
def test_roll_has_the_energy_that_a_section_was_given(piece_id, expected):
    edited = apply_gesture(piece_id, kind="set_energy", section=0, energy=expected)
    actual = build_piano_roll_data(edited)["sections"][0]["energy"]
    assert actual == pytest.approx(expected, abs=0.05)


def test_changed_bars_exclude_those_that_only_moved():
    piece = ensure_parse_graph(decode_midi(build_band_song()))[0]
    louder_notes = piece.parts[0].notes.copy()
    louder_notes["velocity"] += louder_notes["start"] // (4 * TICKS_PER_QUARTER) == 9
    louder = replace(piece, parts=[replace(piece.parts[0], notes=louder_notes), *piece.parts[1:]])
    assert find_changed_bars(louder, piece) == [9]
    assert find_changed_bars(splice_bars(piece, [(0, 12), (0, 2), (12, 36)]), piece) == [12, 13]
