"""Edits of files as sequencers and players save them."""

from itertools import pairwise
from pathlib import Path

import mido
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
    build_bend,
    build_header,
    build_key_change_file,
    build_melody,
    build_meter_change_file,
    build_no_click_file,
    build_sequenced_file,
    build_triads,
    build_two_hands_file,
)
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_control_change,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
    build_scale,
)


def read_result_playback(result):
    return read_playback(Path(result["files"]["midi"]).read_bytes())


def run_continue(path, bar_count):
    return descant.music_continue(path, bars=bar_count, seed=1, audio=False)


@pytest.fixture
def early_path(tmp_path):
    messages = [(max(tick - 12, 0), message) for tick, message in build_melody() + build_triads()]
    return write_file(tmp_path, build_midi_bytes(messages))


@pytest.mark.parametrize(
    ("op", "bars", "expected_count"), [("repeat", "5-8", 84), ("drop", "3-4", 42)]
)
def test_early_notes_go_with_their_bar(early_path, op, bars, expected_count):
    notes = read_result_notes(apply_operations(early_path, {"op": op, "bars": bars}))
    assert len(notes) == expected_count
    assert min(note.end - note.start for note in notes) > 0.8 * TICKS_PER_QUARTER


def test_early_downbeat_is_in_the_scope_of_its_bar(early_path):
    result = apply_operations(early_path, {"op": "set_velocity", "bars": 3, "velocity": 5})
    starts = [note.start for note in read_result_notes(result) if note.velocity == 5]
    assert (len(starts), min(starts)) == (7, 2 * BAR_TICKS - 12)


@pytest.mark.parametrize("arguments", [{"direction": "humanise"}, {"temperature": 0.5}])
def test_no_note_end_cuts_the_next_note(tmp_path, arguments):
    eighth_ticks = TICKS_PER_QUARTER // 2
    notes = [
        message
        for index in range(64)
        for message in build_note(index * eighth_ticks, eighth_ticks, 36 + index // 16 % 2 * 7)
    ]
    path = write_file(tmp_path, build_midi_bytes(build_program_change(33) + notes))
    by_pitch = sorted(
        read_result_notes(run_amend(path, bars="2-7", **arguments)),
        key=lambda note: (note.pitch, note.start),
    )
    assert all(
        first.end <= second.start
        for first, second in pairwise(by_pitch)
        if first.pitch == second.pitch
    )
    assert "temperature" in arguments or len(by_pitch) == 64


def test_dropping_the_set_up_bars_keeps_the_kit_and_the_bend_range(tmp_path):
    result = apply_operations(
        write_file(tmp_path, build_sequenced_file()), {"op": "drop", "bars": "1-2"}
    )
    sounds = {note.channel: note.sound for note in reversed(read_result_playback(result).notes)}
    assert (sounds[2].is_gs_kit, sounds[0].bend_range, sounds[0].volume, sounds[0].program) == (
        True,
        12,
        110,
        29,
    )
    assert result["parts"][-1]["role"] == "drums"


def test_pedal_is_lifted_at_a_seam(tmp_path):
    pedal = build_control_change(64, 127, 0, BAR_TICKS + 10) + build_control_change(
        64, 0, 0, 6 * BAR_TICKS
    )
    path = write_file(tmp_path, build_midi_bytes(build_triads() + pedal))
    events = read_notes_and_events(
        apply_operations(path, {"op": "drop", "bars": "3-7"})["files"]["midi"]
    )[1]
    assert [tick for tick, text in events if "control=64 value=0" in text] == [2 * BAR_TICKS]


def test_continuation_of_a_fade_is_audible(tmp_path):
    fade = [
        message
        for index in range(9)
        for message in build_control_change(7, 100 - 12 * index, 0, 6 * BAR_TICKS + index * 470)
    ]
    path = write_file(tmp_path, build_midi_bytes(build_header("Flute", 73) + build_melody() + fade))
    notes = read_result_playback(run_continue(path, 4)).notes
    assert {note.sound.volume for note in notes if note.start >= 8 * BAR_TICKS} == {100}


def test_continuation_is_in_the_last_key(tmp_path):
    path = write_file(tmp_path, build_key_change_file())
    seam_tick = descant.music_inspect(path)["bars"] * BAR_TICKS
    pitches = [
        note.pitch for note in read_result_notes(run_continue(path, 8)) if note.start >= seam_tick
    ]
    assert sum(pitch % 12 in (3, 5, 7, 8, 10, 0, 2) for pitch in pitches) > 0.9 * len(pitches)


def test_transposition_moves_each_key_signature(tmp_path):
    result = run_amend(write_file(tmp_path, build_key_change_file()), transpose=2)
    assert [
        message.key for _, message in read_result_playback(result).select_metas("key_signature")
    ] == [
        "D",
        "F",
    ]


def test_continuation_is_in_the_last_meter(tmp_path):
    path = write_file(tmp_path, build_meter_change_file())
    result = run_continue(path, 4)
    assert descant.music_inspect(result["id"])["meter_changes"][-1]["meter"] == "3/4"
    assert result["bars"] == descant.music_inspect(path)["bars"] + 4


@pytest.fixture
def bends_path(tmp_path):
    bends = [
        message
        for tick in range(0, 8 * BAR_TICKS, BAR_TICKS)
        for message in build_bend(8191, 0, tick + 900) + build_bend(0, 0, tick + 1435)
    ]
    lead, chords = (
        build_header("Lead", 29) + build_melody() + bends,
        build_header("Keys", 0, 1) + build_triads(1),
    )
    return write_file(tmp_path, build_midi_bytes(lead, chords))


def test_old_bends_leave_with_rewritten_notes(bends_path):
    events = read_notes_and_events(run_amend(bends_path, bars="3-6")["files"]["midi"])[1]
    assert [tick // BAR_TICKS + 1 for tick, text in events if "pitch=8191" in text] == [1, 2, 7, 8]


@pytest.mark.parametrize(("instrument", "expected_bends"), [("piano", {0}), ("violin", {0, 8191})])
def test_bends_are_copied_only_to_an_instrument_that_can_bend(
    bends_path, instrument, expected_bends
):
    result = run_amend(bends_path, parts="Lead", instruments=instrument)
    assert {note.sound.bend for note in read_result_playback(result).notes} == expected_bends


def test_new_part_takes_a_channel_without_notes_before_a_second_port(tmp_path):
    resets = [
        message for channel in range(16) for message in build_control_change(7, 0, channel, 1)
    ]
    violin = build_header("Violin", 40) + build_control_change(7, 90, 0, 1) + build_melody()
    result = run_amend(write_file(tmp_path, build_midi_bytes(resets, violin)), instruments="flute")
    playback = read_result_playback(result)
    assert not playback.select_metas("midi_port")
    assert {
        (note.channel, note.sound.program, note.sound.volume > 0) for note in playback.notes
    } == {
        (0, 40, True),
        (1, 73, True),
    }


def test_new_part_keeps_its_program_after_a_late_reset(tmp_path):
    data = build_sequenced_file().replace(
        b"\0\xf0\x0a\x41\x10\x42\x12\x40\0\x7f", b"\5\xf0\x0a\x41\x10\x42\x12\x40\0\x7f"
    )
    assert data != build_sequenced_file()
    result = apply_operations(
        write_file(tmp_path, data), {"op": "double", "bars": "2-3", "instruments": ["flute"]}
    )
    assert {
        note.sound.program for note in read_result_playback(result).notes if note.track == 5
    } == {73}


def test_left_hand_is_a_part(tmp_path):
    path = write_file(tmp_path, build_two_hands_file())
    result = apply_operations(path, {"op": "softer", "parts": ["left hand"]})
    changed = set(read_result_notes(result)) - set(read_notes_and_events(path)[0])
    assert changed == {note for note in read_result_notes(result) if note.pitch < 60}


def test_transposition_leaves_keyswitches_and_moves_chord_markers(tmp_path):
    keyswitches = build_note(0, 60, 24) + build_note(4 * BAR_TICKS, 60, 26)
    symbols = ["C", "F", "G7", "C/E", "Am"]
    markers = [
        message
        for index, text in enumerate(symbols)
        for message in build_meta_message("marker", index * BAR_TICKS, text=text)
    ]
    path = write_file(
        tmp_path,
        build_midi_bytes(markers, build_header("Violin", 40) + build_melody() + keyswitches),
    )
    playback = read_result_playback(run_amend(path, transpose=2))
    assert sorted(note.pitch for note in playback.notes)[:3] == [24, 26, 73]
    assert [message.text for _, message in playback.select_metas("marker")] == [
        "D",
        "G",
        "A7",
        "D/F#",
        "Bm",
    ]


def test_transposition_leaves_rehearsal_letters(tmp_path):
    markers = [
        message
        for index, text in enumerate("ABAC")
        for message in build_meta_message("marker", index * BAR_TICKS, text=text)
    ]
    result = run_amend(
        write_file(tmp_path, build_midi_bytes(markers + build_melody())), transpose=2
    )
    assert [
        message.text for _, message in read_result_playback(result).select_metas("marker")
    ] == list("ABAC")


def test_leading_silence_is_trimmed_to_a_pickup(tmp_path):
    start_tick = 2 * BAR_TICKS + 3 * TICKS_PER_QUARTER
    path = write_file(
        tmp_path,
        build_midi_bytes(build_program_change(40, 0, 100) + build_melody(start_tick=start_tick)),
    )
    result = apply_operations(path, {"op": "trim_silence"})
    first_note = read_result_playback(result).notes[0]
    assert (first_note.start, first_note.sound.program, result["pickup"]) == (0, 40, True)
    assert result["done"] == ["trimmed 5.5 seconds of silence from the start"]


PICKUP = build_meta_message("time_signature", numerator=1) + build_meta_message(
    "time_signature", 480
)
TWO_PORT_TRACKS = [
    build_meta_message("midi_port", port=index // 9)
    + build_program_change(index, index % 9)
    + build_scale(8, index % 9)
    for index in range(18)
]


@pytest.mark.parametrize(
    "tracks",
    [[PICKUP + build_scale(17)], [build_scale(channel=9), build_scale()], TWO_PORT_TRACKS],
    ids=["pickup", "drums", "two ports"],
)
def test_awkward_file_can_be_added_to_recast_and_continued(tmp_path, tracks):
    path = write_file(tmp_path, build_midi_bytes(*tracks))
    before = descant.music_inspect(path)
    assert run_amend(path, instruments="flute")["notes"] > before["notes"]
    assert run_amend(path, meter="3/4")["pickup"] == before["pickup"]
    assert run_continue(path, 1)["bars"] == before["bars"] + 1


def test_added_drums_wait_for_a_recording_to_start(tmp_path):
    path = write_file(tmp_path, build_no_click_file())
    playback = read_result_playback(run_amend(path, instruments="drums"))
    first_drum, first_key = (
        min(note.start for note in playback.notes if (note.channel == 9) == is_drum)
        for is_drum in (True, False)
    )
    assert playback.seconds_by_tick[first_drum] > playback.seconds_by_tick[first_key] - 0.06


def test_corrected_bar_lines_leave_the_sound_unchanged(tmp_path):
    path = write_file(tmp_path, build_midi_bytes(build_melody() + build_triads()))
    result = apply_operations(path, {"op": "set_bar_lines", "meter": "3/4", "time": "0.5"})
    assert (result["meter"], result["pickup"]) == ("3/4", True)
    assert read_result_notes(result) == read_notes_and_events(path)[0]


@pytest.mark.parametrize(
    ("values", "expected_tempo", "expected_bars"),
    [({"tempo_factor": 0.5}, 60, 4), ({"tempo": 230}, 240, 16), ({"tempo_factor": 0.67}, 80, 6)],
)
def test_corrected_beat_leaves_the_sound_unchanged(tmp_path, values, expected_tempo, expected_bars):
    data = build_midi_bytes(build_melody() + build_triads())
    result = apply_operations(write_file(tmp_path, data), {"op": "set_bar_lines"} | values)
    assert (result["tempo"], result["bars"]) == (expected_tempo, expected_bars)
    expected, actual = (
        sorted(playback.seconds_by_tick[note.start] for note in playback.notes)
        for playback in (read_playback(data), read_result_playback(result))
    )
    assert actual == pytest.approx(expected, abs=1e-3)


def test_beat_that_is_no_multiple_of_the_tracked_one_is_refused(tmp_path):
    path = write_file(tmp_path, build_midi_bytes(build_melody()))
    with pytest.raises(descant.DescantError, match=r"120 bpm, and 100 is no simple multiple"):
        apply_operations(path, {"op": "set_bar_lines", "tempo": 100})


@pytest.fixture
def one_track_piano_path(tmp_path):
    """The right hand plays a tune in thirds, and the left hand single notes between its onsets."""
    tune = build_melody() + build_melody(shift=-3)
    bass = [
        message
        for index in range(32)
        for message in build_note(TICKS_PER_QUARTER * index + 300, 170, (36, 43, 48, 43)[index % 4])
    ]
    return write_file(tmp_path, build_midi_bytes(tune + bass))


@pytest.mark.parametrize(
    ("scope", "is_left"),
    [
        ({"parts": ["left hand"]}, True),
        ({"parts": ["right hand"]}, False),
        ({"keep": ["left hand"]}, False),
        ({"parts": ["piano"], "keep": ["right hand"]}, True),
    ],
)
def test_hands_of_a_one_track_piano_are_its_staves(one_track_piano_path, scope, is_left):
    result = apply_operations(one_track_piano_path, {"op": "set_velocity", "velocity": 9} | scope)
    assert all(
        (note.velocity == 9) == ((note.pitch < 60) == is_left) for note in read_result_notes(result)
    )


@pytest.mark.parametrize(
    "operation", [{"op": "rewrite"}, {"op": "set_pattern", "pattern": "arpeggio"}]
)
def test_new_left_hand_leaves_the_right_hand(one_track_piano_path, operation):
    old_notes = set(read_notes_and_events(one_track_piano_path)[0])
    result = apply_operations(one_track_piano_path, operation | {"parts": ["left hand"]})
    new_notes = set(read_result_notes(result))
    assert {note.pitch < 60 for note in old_notes - new_notes} == {True}
    assert max(note.pitch for note in new_notes - old_notes) < 70


@pytest.mark.parametrize(("style", "expected"), [("jazz", "upright bass"), ("metal", "guitar")])
def test_accompaniment_has_the_instruments_of_its_style(tmp_path, style, expected):
    path = write_file(tmp_path, build_midi_bytes(build_header("Flute", 73) + build_melody()))
    result = apply_operations(path, {"op": "accompany", "text": style})
    assert expected in result["done"][0]


def test_groove_replaces_a_kit_that_has_a_track_for_each_drum(tmp_path):
    tracks = [
        [
            message
            for tick in range(first, 4 * BAR_TICKS, step)
            for message in build_note(tick, 60, pitch, 9)
        ]
        for pitch, first, step in ((36, 0, 960), (38, 480, 960), (42, 0, 240), (56, 0, 480))
    ]
    path = write_file(tmp_path, build_midi_bytes(*tracks))
    notes = read_result_notes(apply_operations(path, {"op": "set_groove", "groove": "half-time"}))
    assert {note.start % BAR_TICKS for note in notes if note.pitch == 38} == {960}
    assert sum(note.pitch == 56 for note in notes) == 16


def test_order_of_a_restruck_key_is_kept_only_outside_the_scope(tmp_path):
    notes = [build_note(tick, 480, 60) for tick in range(0, 2 * BAR_TICKS, 480)]
    track = mido.MidiTrack([notes[0][0][1]])
    for (_, note_on), (_, note_off) in notes[1:]:
        track += [note_on.copy(time=480), note_off]
    track.append(notes[-1][1][1].copy(time=480))
    mido.MidiFile(tracks=[track]).save(path := tmp_path / "legato.mid")
    result = apply_operations(path, {"op": "transpose", "bars": 2, "semitones": 12})
    messages = [
        message
        for message in mido.MidiFile(result["files"]["midi"])
        if message.type.startswith("note")
    ]
    order = "".join("+" if message.type == "note_on" else "-" for message in messages)
    assert order == "++-+-+--" + "+-" * 4
