"""Edits of files with a DAW's habits: one channel, no programs, keyswitches and set-up bars."""

from pathlib import Path

import numpy as np
import pytest

import descant
from descant.evaluation.operations.playback import read_playback
from tests.helpers.amending import (
    BAR_TICKS,
    apply_operations,
    read_notes_and_events,
    read_result_notes,
    run_amend,
    write_file,
)
from tests.helpers.editing_cases import (
    TRIADS,
    build_bend,
    build_header,
    build_melody,
    build_mpe_file,
    build_triads,
    build_two_hands_file,
)
from tests.helpers.songs import (
    build_control_change,
    build_meta_message,
    build_midi_bytes,
    build_note,
)

KEYSWITCH_PITCHES = (24, 25)


def read_played_notes(result):
    return read_playback(Path(result["files"]["midi"]).read_bytes()).notes


@pytest.fixture
def sampler_path(tmp_path):
    """Both tracks are on channel 1 with no program. Bars 1 and 3 each select an articulation."""
    keyswitches = build_note(0, 30, 24, 0, 1) + build_note(2 * BAR_TICKS - 60, 30, 25, 0, 1)
    violin = build_header("Vln I KS") + keyswitches + build_melody()
    keys = build_header("Keys") + build_control_change(10, 20) + build_triads()
    return write_file(tmp_path, build_midi_bytes(violin, keys))


def test_muting_a_track_leaves_the_others_on_its_channel(sampler_path):
    notes = read_played_notes(apply_operations(sampler_path, {"op": "mute", "parts": ["Keys"]}))
    assert {(note.track, note.sound.volume, note.sound.pan) for note in notes} == {
        (0, 100, 20),
        (1, 0, 20),
    }


@pytest.mark.parametrize("operation", [{"op": "rewrite"}, {"op": "set_velocity", "velocity": 99}])
def test_edit_of_a_part_named_by_abbreviation_leaves_its_keyswitches(sampler_path, operation):
    result = apply_operations(sampler_path, operation | {"parts": ["violin"], "bars": "1-4"})
    changed = set(read_notes_and_events(sampler_path)[0]) - set(read_result_notes(result))
    assert min(note.pitch for note in changed) > 60


@pytest.mark.parametrize(
    ("operation", "expected_pitches"),
    [({"op": "drop", "bars": "1-4"}, [25]), ({"op": "repeat", "bars": "2-3"}, [24, 25, 24, 25])],
)
def test_bars_move_with_their_articulation(sampler_path, operation, expected_pitches):
    notes = read_played_notes(apply_operations(sampler_path, operation))
    assert [note.pitch for note in notes if note.pitch in KEYSWITCH_PITCHES] == expected_pitches


def test_keyswitches_leave_with_their_part(sampler_path):
    result = apply_operations(sampler_path, {"op": "silence", "parts": ["violin"]})
    assert [part["name"] for part in result["parts"]] == ["Keys"]


def test_chord_played_early_at_a_fast_tempo_stays_in_its_bar(tmp_path):
    chords = [
        (tick - 35 - message.note % 3 * 10, message)
        for tick, message in build_triads(start_tick=BAR_TICKS)
    ]
    tempo = build_meta_message("set_tempo", tempo=350_000)
    path = write_file(tmp_path, build_midi_bytes(tempo + chords))
    result = apply_operations(path, {"op": "set_velocity", "bars": 3, "velocity": 5})
    assert sorted(note.pitch for note in read_result_notes(result) if note.velocity == 5) == [
        *TRIADS[1]
    ]


def test_hands_with_one_name_are_told_apart(tmp_path):
    parts = descant.music_inspect(write_file(tmp_path, build_two_hands_file()))["parts"]
    assert ["right" in parts[0]["name"].lower(), "left" in parts[1]["name"].lower()] == [True, True]


def test_new_part_keeps_the_mpe_configuration(tmp_path):
    result = run_amend(write_file(tmp_path, build_mpe_file()), instruments="bass")
    events = read_notes_and_events(result["files"]["midi"])[1]
    assert any("channel=0 control=100 value=6" in text for _, text in events)


def test_continuation_of_a_pedaled_piano_is_pedaled(tmp_path):
    pedal = [
        message
        for tick in range(0, 8 * BAR_TICKS, BAR_TICKS)
        for message in build_control_change(64, 127, 0, tick + 60)
        + build_control_change(64, 0, 0, tick + BAR_TICKS - 5)
    ]
    path = write_file(tmp_path, build_midi_bytes(build_melody() + build_triads() + pedal))
    result = descant.music_continue(path, bars=4, seed=1, audio=False)
    events = read_notes_and_events(result["files"]["midi"])[1]
    values = [text for tick, text in events if tick > 8 * BAR_TICKS and "control=64" in text]
    assert len(values) >= 4 and "value=127" in values[0] and "value=0" in values[-1]


def test_added_rhythm_section_waits_for_the_music_and_follows_its_chords(tmp_path):
    tracks = build_melody(start_tick=BAR_TICKS), build_triads(1, start_tick=BAR_TICKS)
    result = run_amend(write_file(tmp_path, build_midi_bytes(*tracks)), instruments="bass, drums")
    added = [note for note in read_played_notes(result) if note.track > 1]
    assert min(note.start for note in added) == BAR_TICKS
    roots = [note.pitch % 12 for note in added if note.channel != 9 and not note.start % BAR_TICKS]
    assert roots == [triad[0] % 12 for triad in TRIADS]
    snare_beats = [
        note.start % BAR_TICKS / 480 for note in added if (note.channel, note.pitch) == (9, 38)
    ]
    assert np.isin(snare_beats, (1, 3)).mean() > 0.7


@pytest.mark.parametrize("op", ["accompany", "rewrite"])
def test_backing_of_a_lead_sheet_plays_its_chord_symbols(tmp_path, op):
    path = tmp_path / "tune.abc"
    path.write_text(
        'X:1\nM:4/4\nL:1/4\nK:C\n"Ab"c4|"Am"c4|"F"c4|"C"c4|"Ab"c4|"Am"c4|"F"c4|"C"cccc|'
    )
    transposed = run_amend(path, transpose=2)
    result = apply_operations(transposed["id"], {"op": op, "text": "rock"})
    bass_track = next(
        part_index for part_index, part in enumerate(result["parts"]) if part["role"] == "bass"
    )
    tracks = sorted({note.track for note in read_played_notes(result)})
    bass = [note for note in read_played_notes(result) if note.track == tracks[bass_track]]
    assert [note.pitch % 12 for note in bass if not note.start % BAR_TICKS] == [10, 11, 7, 2] * 2


@pytest.mark.parametrize("op", ["quantise", "humanise"])
def test_retimed_note_does_not_start_on_the_previous_bend(tmp_path, op):
    messages = [
        message
        for tick in range(20, 4 * BAR_TICKS, 480)
        for message in build_bend(0, 0, tick - 1)
        + build_note(tick, 400, 70)
        + build_bend(4000, 0, tick + 200)
    ]
    result = apply_operations(write_file(tmp_path, build_midi_bytes(messages)), {"op": op})
    assert {note.sound.bend for note in read_played_notes(result)} == {0}


def test_lyrics_divide_a_held_note_within_their_bar(tmp_path):
    path = write_file(tmp_path, build_midi_bytes(build_note(0, 4 * BAR_TICKS, 60)))
    result = apply_operations(path, {"op": "set_lyrics", "bars": 1, "lyrics": "hello"})
    assert [note.start // BAR_TICKS for note in read_result_notes(result)] == [0, 0]


def test_first_note_of_a_rolled_chord_is_its_highest(tmp_path):
    chord = [
        message for index in range(5) for message in build_note(25 * index, 900, 48 + 5 * index)
    ]
    path = write_file(tmp_path, build_midi_bytes(chord))
    result = apply_operations(path, {"op": "set_pitch", "note": 1, "pitch": "C5"})
    assert sorted(note.pitch for note in read_result_notes(result)) == [48, 53, 58, 63, 72]


def test_dropping_bars_may_leave_one_low_note_that_looks_like_a_keyswitch(tmp_path):
    low_notes = [
        message for index in range(9) for message in build_note(index * 200, 150, 30 + 5 * index)
    ]
    track = build_header("", 28) + low_notes + build_melody() + build_note(3 * BAR_TICKS, 99, 30)
    result = apply_operations(
        write_file(tmp_path, build_midi_bytes(track)), {"op": "drop", "bars": 1}
    )
    assert result["notes"] == 29
