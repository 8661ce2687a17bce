"""Operations on a band song, checked on the notes of the resulting files."""

import json

import pytest
import soundfile

import descant
from descant.errors import DescantError
from descant.tools import music_amend
from tests.helpers.amending import (
    BAR_TICKS,
    BASS,
    DRUMS,
    FLUTE,
    PIANO,
    apply_operations,
    get_form,
    get_version_name,
    partition_notes,
    read_notes_and_events,
    read_result_notes,
    run_amend,
    select_bars,
    write_file,
)
from tests.helpers.songs import TICKS_PER_QUARTER, build_band_song

SNARE, CRASH = 38, 49


@pytest.fixture
def band_path(tmp_path):
    """An intro (1-4), verses (5-12, 21-28) and choruses (13-20, 29-36) in C, at 120 bpm."""
    return write_file(tmp_path, build_band_song())


@pytest.fixture
def generated_song():
    arguments = {"form": "verse chorus outro", "bars": 20, "tempo": 120, "meter": "4/4"}
    return descant.music_generate("pop rock", **arguments, seed=2, audio=False)


def select_notes(result, channel, first_bar, last_bar):
    return partition_notes(read_result_notes(result), (channel,), first_bar, last_bar)[0]


def list_chords(result):
    return [bar for section in result["sections"] for bar in section["chords"]]


def test_abc_replaces_the_melody_and_reads_back(band_path):
    abc = "B2 B2 A2 G2 | A2 B2 d4"
    result = apply_operations(band_path, {"op": "set_notes", "bars": "13-14", "notes": abc})
    assert [note.pitch for note in select_notes(result, FLUTE, 13, 14)] == [
        71,
        71,
        69,
        67,
        69,
        71,
        74,
    ]
    inspected = descant.music_inspect(result["id"], bars="13-14", parts="melody", notes=True)
    assert inspected["abc"] == [
        {"part": "Melody", "bars": "13-14", "notes": f"M:4/4\nL:1/8\nK:C\n{abc} |"}
    ]


def test_inspected_notes_of_every_part_can_be_set_elsewhere(band_path):
    fragments = descant.music_inspect(band_path, bars="13-16", notes=True)["abc"]
    operations = [
        {"op": "set_notes", "bars": "5-8", "parts": [fragment["part"]], "notes": fragment["notes"]}
        for fragment in fragments
    ]
    notes = read_result_notes(apply_operations(band_path, *operations))
    assert select_bars(notes, 5, 8) == select_bars(notes, 13, 16)


def test_pickup_of_a_fragment_leads_into_its_scope(band_path):
    result = apply_operations(band_path, {"op": "set_notes", "bars": "5", "notes": "G2 | c8"})
    actual = [(note.start, note.pitch) for note in select_notes(result, FLUTE, 4, 5)]
    assert actual == [(4 * BAR_TICKS - TICKS_PER_QUARTER, 67), (4 * BAR_TICKS, 72)]


def test_last_note_takes_a_pitch_in_its_own_octave(band_path):
    old_notes = set(read_notes_and_events(band_path)[0])
    result = apply_operations(band_path, {"op": "set_pitch", "note": "last", "pitch": "D"})
    (old_note,), (new_note,) = (
        old_notes - set(read_result_notes(result)),
        set(read_result_notes(result)) - old_notes,
    )
    assert old_note == max(note for note in old_notes if note.channel == FLUTE)
    assert (new_note.pitch % 12, new_note.start, result["notes_changed"]) == (2, old_note.start, 1)
    assert abs(new_note.pitch - old_note.pitch) <= 6


def test_everyone_stops_on_a_beat(band_path):
    result = apply_operations(band_path, {"op": "silence", "bars": 12, "beats": 4})
    start_tick, end_tick = 12 * BAR_TICKS - TICKS_PER_QUARTER, 12 * BAR_TICKS
    assert not [
        note
        for note in read_result_notes(result)
        if note.start < end_tick and note.end > start_tick
    ]
    assert result["done"] == ["silenced every part for 1 beat from bar 12, beat 4"]


@pytest.mark.parametrize("keep", [[], ["melody"]])
def test_new_chords_refit_the_melody_unless_it_is_kept(band_path, keep):
    operation = {"op": "set_chords", "bars": "5-6", "chords": "| Bb | Eb Ab |", "keep": keep}
    result = apply_operations(band_path, operation)
    assert list_chords(result)[4:6] == ["Bb", "Eb Ab"]
    assert {note.pitch % 12 for note in select_notes(result, PIANO, 5, 5)} == {10, 2, 5}
    assert [note.pitch % 12 for note in select_notes(result, BASS, 5, 6)] == [10, 10, 3, 8]
    old_melody = partition_notes(read_notes_and_events(band_path)[0], (FLUTE,), 5, 5)[0]
    melody = select_notes(result, FLUTE, 5, 5)
    assert [note.start for note in melody] == [note.start for note in old_melody]
    if keep:
        assert melody == old_melody
    else:
        assert {note.pitch % 12 for note in melody if note.start % TICKS_PER_QUARTER == 0} <= {
            10,
            2,
            5,
        }


def test_chords_named_for_one_part_apply_to_all(band_path):
    result = run_amend(band_path, bars="5", parts="piano", chords="Eb")
    assert {note.pitch % 12 for note in select_notes(result, BASS, 5, 5)} == {3}
    assert result["notices"] == ["Chords are shared, so the other pitched parts follow them too."]


def test_modulation_has_a_lead_in_and_takes_the_outro(generated_song):
    result = apply_operations(generated_song["id"], {"op": "modulate", "section": "chorus"})
    first_bar = result["sections"][1]["bars"][0]
    old_notes, new_notes = read_result_notes(generated_song), read_result_notes(result)
    expected = [
        (channel, time, pitch + (0 if channel == DRUMS else 2))
        for channel, time, pitch in select_bars(old_notes, first_bar, 20)
    ]
    assert select_bars(new_notes, first_bar, 20) == expected
    assert select_bars(new_notes, 1, first_bar - 2) == select_bars(old_notes, 1, first_bar - 2)
    assert list_chords(result)[first_bar - 2].endswith("7")
    signatures = [
        tick
        for tick, text in read_notes_and_events(result["files"]["midi"])[1]
        if "key_sig" in text
    ]
    assert signatures == [0, (first_bar - 1) * BAR_TICKS]


def test_fills_lead_into_each_chorus(band_path):
    result = apply_operations(band_path, {"op": "add_fill", "before": "chorus"})
    new_notes = set(read_result_notes(result)) - set(read_notes_and_events(band_path)[0])
    assert {note.start // BAR_TICKS + 1 for note in new_notes} == {12, 13, 28, 29}
    assert {note.pitch for note in new_notes if note.start % BAR_TICKS == 0} == {CRASH}


def test_hits_land_on_their_beats_and_seconds(band_path):
    old_notes = set(read_notes_and_events(band_path)[0])
    crash = apply_operations(
        band_path, {"op": "add_hit", "bars": 13, "beats": 1, "parts": ["crash"]}
    )
    assert [note[:2] + note[3:4] for note in set(read_result_notes(crash)) - old_notes] == [
        (DRUMS, 12 * BAR_TICKS, CRASH)
    ]
    bells = apply_operations(band_path, {"op": "add_hit", "instruments": ["bell"], "every": 30})
    assert sorted(note.start for note in set(read_result_notes(bells)) - old_notes) == [
        15 * BAR_TICKS,
        30 * BAR_TICKS,
    ]
    notes = read_result_notes(
        apply_operations(band_path, {"op": "add_hit", "time": "0:31", "gap": 0.5})
    )
    tick = 62 * TICKS_PER_QUARTER
    assert {note.channel for note in notes if note.start == tick and note.velocity == 127} == {
        FLUTE,
        PIANO,
        BASS,
        DRUMS,
    }
    assert not [note for note in notes if note.start < tick and note.end > tick - TICKS_PER_QUARTER]


def test_solo_is_a_line_on_the_new_instrument(band_path):
    operation = {"op": "set_pattern", "pattern": "solo", "bars": "21-24", "instruments": ["guitar"]}
    result = apply_operations(band_path, operation)
    solo = [
        note
        for note in read_result_notes(result)
        if note.channel not in (FLUTE, PIANO, BASS, DRUMS)
    ]
    assert len({note.start for note in solo}) == len(solo) >= 8
    assert not select_notes(result, FLUTE, 21, 24)


def test_tempo_ramps_and_can_keep_the_length(band_path):
    ramp = apply_operations(band_path, {"op": "set_tempo", "tempo": 70, "end_tempo": 50})
    (change,) = descant.music_inspect(ramp["id"])["tempo_changes"]
    assert (change["tempo"], change["end_tempo"], change["end_bar"]) == (70, 50, 36)
    operation = {"op": "set_tempo", "time": "last 24", "tempo": 180, "keep": ["length"]}
    faster = apply_operations(band_path, operation)
    assert faster["seconds"] == pytest.approx(descant.music_inspect(band_path)["seconds"], abs=1.5)
    change = descant.music_inspect(faster["id"])["tempo_changes"][-1]
    assert f"bars {change['bar']}–{faster['bars']}" in faster["done"][0]


@pytest.mark.parametrize("ending", ["cadence", "button", "fade", "ritardando"])
def test_cut_down_keeps_theme_and_ending_within_its_seconds(generated_song, ending):
    song = apply_operations(
        generated_song["id"], {"op": "louder"}, {"op": "set_ending", "ending": ending}
    )
    result = apply_operations(get_version_name(song), {"op": "cut_down", "seconds": 15})
    assert 11 < result["seconds"] <= 15
    first_bar = song["sections"][1]["bars"][0]
    assert select_bars(read_result_notes(result), 1, 2) == select_bars(
        read_result_notes(song), first_bar, first_bar + 1
    )
    assert select_bars(read_result_notes(result), result["bars"], 99) == select_bars(
        read_result_notes(song), 20, 99
    )


def test_sting_opens_with_the_theme(band_path):
    result = apply_operations(band_path, {"op": "make_sting", "seconds": 3})
    assert 2 < result["seconds"] <= 3
    assert select_bars(read_result_notes(result), 1, 1) == select_bars(
        read_notes_and_events(band_path)[0], 13, 13
    )


def test_audio_of_a_sting_does_not_overrun(band_path):
    result = run_amend(band_path, operations=[{"op": "make_sting", "seconds": 3}], audio=True)
    samples, sample_rate = soundfile.read(result["files"]["audio"])
    assert 2.9 < len(samples) / sample_rate <= 3
    assert abs(samples[-10:]).max() < 0.002 < abs(samples).max()
    longer = run_amend(result["id"], direction="repeat", audio=True)
    assert soundfile.info(longer["files"]["audio"]).duration > longer["seconds"] > 3


@pytest.mark.parametrize("form", ["verse chorus", "verse chorus outro"])
@pytest.mark.parametrize("tool", ["amend", "continue"])
def test_extending_leaves_no_old_ending_in_the_middle(form, tool):
    song = descant.music_generate("running", form=form, bars=12, tempo=160, seed=1, audio=False)
    if tool == "amend":
        result = run_amend(song["id"], length=20)
    else:
        result = descant.music_continue(song["id"], bars=8, seed=1, audio=False)
    beats = {round(note.start / TICKS_PER_QUARTER) for note in read_result_notes(result)}
    assert (result["bars"], beats >= set(range(4 * 19))) == (20, True)
    assert "outro" not in [name for name, _ in get_form(result)[:-1]]


@pytest.mark.parametrize(("amount", "expected_ticks"), [(0.5, 280), (1, 320), (2, 360)])
def test_amount_scales_the_swing(band_path, amount, expected_ticks):
    result = apply_operations(band_path, {"op": "swung", "amount": amount, "parts": ["drums"]})
    offsets = {note.start % TICKS_PER_QUARTER for note in select_notes(result, DRUMS, 1, 36)}
    assert offsets == {0, expected_ticks}


def test_unmute_restores_the_volume(song_path):
    muted = apply_operations(song_path, {"op": "mute", "parts": ["drums"]})
    assert read_result_notes(muted) == read_notes_and_events(song_path)[0]
    unmuted = apply_operations(muted["id"], {"op": "unmute", "parts": ["drums"]})
    assert read_notes_and_events(unmuted["files"]["midi"]) == read_notes_and_events(song_path)


def test_renamed_section_is_a_scope(band_path):
    rename = {"op": "rename_section", "section": "second verse", "name": "middle 8"}
    result = apply_operations(band_path, rename, {"op": "softer", "section": "middle 8"})
    assert result["done"][1] == "made bars 21–28 softer"


def test_melody_is_copied_from_another_piece_into_this_key(band_path):
    other = run_amend(band_path, key="E major")
    copy = {"op": "copy", "from_piece": other["id"], "from_section": "first chorus"}
    result = apply_operations(band_path, copy | {"section": "first verse", "parts": ["melody"]})
    pitches = [
        [note.pitch for note in select_notes(result, FLUTE, *bars)] for bars in ((5, 12), (13, 20))
    ]
    assert pitches[0] == pitches[1]
    assert result["id"] != other["id"]


def test_short_forms_return_operations_that_give_the_same_file(band_path):
    result = run_amend(
        band_path, bars="5-8", direction="repeat", transpose=2, tempo=90, without="drums"
    )
    assert [operation["op"] for operation in result["operations"]] == [
        "repeat",
        "transpose",
        "set_tempo",
        "silence",
    ]
    replayed = apply_operations(band_path, *result["operations"])
    assert read_notes_and_events(replayed["files"]["midi"]) == read_notes_and_events(
        result["files"]["midi"]
    )
    assert result["unmet"] == []


def test_direction_that_changes_nothing_is_unmet(band_path):
    result = apply_operations(band_path, {"op": "fade out"}, {"op": "straight"})
    assert (len(result["done"]), [item["text"] for item in result["unmet"]]) == (1, ["straight"])


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ({"op": "explode"}, r"operations\[1\].op cannot be explode: use one of set_notes"),
        ({"op": "transpose"}, r"needs the argument 'operations\[1\].semitones'"),
        ({"op": "silence", "tempo": 9}, "has no argument 'tempo'; it takes bars"),
        ({"op": "set_tempo"}, "needs tempo or end_tempo"),
        ({"op": "set_tempo", "tempo": 900}, "900 is outside the range of 30 to 300 bpm"),
        ({"op": "set_velocity", "velocity": 200}, "cannot be 200.* 127"),
        ({"op": "silence", "bars": 5, "beats": 7}, "no beat 7 in bar 5, which has 4 beats"),
        ({"op": "set_pitch", "bars": 5, "pitch": "D"}, "applies to one note.* has 5"),
        ({"op": "set_pitch", "note": 999, "pitch": "D"}, "no note '999'"),
        ({"op": "set_notes", "bars": 5, "notes": "c8 | d8"}, "Only 1 of the 2 notes fit in bar 5"),
        ({"op": "set_chords", "chords": "C", "keep": ["bass"]}, "the bass cannot be kept"),
        ({"op": "set_groove", "groove": "wobbly"}, "no groove 'wobbly'; the grooves are"),
        ({"op": "add_hit", "time": "9:00"}, "past the end; the piece lasts 72.0 seconds"),
        ({"op": "drop", "bars": 5, "beats": 2}, "whole bars, so beats cannot be '2'"),
        ({"op": "swap", "bars": "1-4", "from_bars": "3-6"}, "overlap"),
        ({"op": "cut_down", "seconds": 1}, "make_sting gives a shorter form"),
        ({"op": "insert_bars", "after": 4, "length": 2000}, "limit of 60 minutes"),
        ({"op": "copy", "from_piece": "nothing"}, "operation 2, copy; none was applied"),
    ],
    ids=str,
)
def test_one_bad_operation_refuses_the_list_and_stores_nothing(band_path, home, operation, message):
    with pytest.raises(DescantError, match=message):
        apply_operations(band_path, {"op": "louder"}, operation)
    assert not list(home.rglob("*.mid"))


def test_unused_style_is_refused(band_path):
    with pytest.raises(DescantError, match="style applies only where notes are composed"):
        run_amend(band_path, direction="softer", style="mine")


def test_schema_of_operations_is_flat_and_compact():
    text = json.dumps(music_amend.build_json_schema()["properties"]["operations"], separators=",:")
    assert len(text) < 3800
    assert not any(keyword in text for keyword in ("$ref", "oneOf", "anyOf"))
