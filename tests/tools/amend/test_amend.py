"""The short forms of music_amend, checked on the resulting files."""

from pathlib import Path

import numpy as np
import pytest

import descant
from descant.errors import DescantError
from tests.helpers.amending import (
    BAR_TICKS,
    BASS,
    DRUMS,
    FLUTE,
    PIANO,
    get_part_names,
    partition_notes,
    read_notes_and_events,
    read_result_notes,
    run_amend,
    select_bars,
)
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_meta_message,
    build_midi_bytes,
    build_program_change,
    build_scale,
)


@pytest.mark.parametrize(
    "arguments",
    [
        {}, {"temperature": 0.1}, {"temperature": 0.6}, {"temperature": 2}, {"only": "pitch"},
        {"only": "rhythm"}, {"transpose": 3}, {"text": "in a jazz style"},
        *({"direction": word} for word in (
            "calmer", "busier", "simpler", "happier", "sadder", "higher", "louder", "swung",
            "humanise", "quantise", "fade out", "minor",
        )),
    ],
    ids=str,
)  # fmt: skip
def test_edit_changes_only_its_scope(song_path, arguments):
    notes, events = read_notes_and_events(song_path)
    result = run_amend(song_path, bars="13-17", parts="melody,piano,drums", **arguments)
    new_notes, new_events = read_notes_and_events(result["files"]["midi"])
    (old, expected_outside), (new, actual_outside) = (
        partition_notes(note_array, (FLUTE, PIANO, DRUMS), 13, 17)
        for note_array in (notes, new_notes)
    )
    assert (actual_outside, new_events) == (expected_outside, events)
    assert new != old
    assert (result["version"], read_notes_and_events(song_path)[0]) == (2, notes)


def test_the_share_changed_rises_with_temperature(song_path):
    old = set(read_notes_and_events(song_path)[0])
    shares = [
        len(old - set(read_result_notes(run_amend(song_path, temperature=temperature)))) / len(old)
        for temperature in (0, 0.1, 0.3, 0.7)
    ]
    assert shares[0] == 0 < shares[1] < 0.15
    assert shares == sorted(set(shares))


def test_only_the_named_attribute_changes(song_path):
    def select_melody(notes):
        return [note for note in notes if note.channel == FLUTE]

    old = select_melody(read_notes_and_events(song_path)[0])
    pitched, timed = (
        select_melody(read_result_notes(run_amend(song_path, parts="melody", only=only)))
        for only in ("pitch", "rhythm")
    )
    assert (
        [note[1:3] for note in pitched]
        == [note[1:3] for note in old]
        != [note[1:3] for note in timed]
    )
    assert (
        [note.pitch for note in timed]
        == [note.pitch for note in old]
        != [note.pitch for note in pitched]
    )


@pytest.mark.parametrize(
    ("word", "measure"),
    [
        ("calmer", lambda notes: -len(notes)),
        ("simpler", lambda notes: -len(notes)),
        ("busier", len),
        ("higher", lambda notes: sum(note.pitch for note in notes)),
        ("louder", lambda notes: sum(note.velocity for note in notes)),
        ("sadder", lambda notes: sum(note.pitch % 12 == 3 for note in notes)),
        (
            "swung",
            lambda notes: sum(abs(note.start % TICKS_PER_QUARTER - 320) < 15 for note in notes),
        ),
    ],
)
def test_a_direction_moves_its_measure(song_path, word, measure):
    assert measure(
        read_result_notes(run_amend(song_path, f"make the first chorus {word}"))
    ) > measure(read_notes_and_events(song_path)[0])


@pytest.mark.parametrize(
    "text", ["put it in E minor at 90 bpm", "make it 90 bpm in E minor", "E minor, 90 bpm"]
)
def test_key_and_tempo_are_exact(song_path, text):
    result = run_amend(song_path, text)
    moves = {0: 4, 2: 4, 4: 3, 5: 4, 7: 4, 9: 3}
    old, new = (
        [note for note in notes if note.channel == BASS]
        for notes in (read_notes_and_events(song_path)[0], read_result_notes(result))
    )
    assert new == [
        (channel, s, event, pitch + moves[pitch % 12], v) for channel, s, event, pitch, v in old
    ]
    assert [note for note in read_result_notes(result) if note.channel == DRUMS] == [
        note for note in read_notes_and_events(song_path)[0] if note.channel == DRUMS
    ]
    again = descant.music_inspect(result["files"]["midi"])
    assert (result["key"], again["key"], again["tempo"]) == ("E minor", "E minor", 90)


def test_a_tempo_for_some_bars_ends_with_them(song_path):
    assert run_amend(song_path, bars="5-8", tempo=60)["seconds"] == pytest.approx(
        descant.music_inspect(song_path)["seconds"] + 8
    )


def test_parts_are_removed_swapped_and_added(song_path):
    notes = read_notes_and_events(song_path)[0]
    assert read_result_notes(run_amend(song_path, "get rid of the drums")) == [
        note for note in notes if note.channel != DRUMS
    ]
    swapped = run_amend(song_path, "could a violin play the melody instead")
    assert (get_part_names(swapped)[-1], swapped["parts"][-1]["role"]) == ("violin", "melody")
    assert sorted(note[1:] for note in read_result_notes(swapped)) == sorted(
        note[1:] for note in notes
    )
    added = run_amend(song_path, "add strings in bars 13-20")
    new = set(read_result_notes(added)) - set(notes)
    assert (get_part_names(added)[-1], len(read_result_notes(added)) - len(new)) == (
        "strings",
        len(notes),
    )
    assert new
    assert all(12 * BAR_TICKS <= note.start < note.end <= 20 * BAR_TICKS for note in new)


def test_a_melody_gets_a_band_that_fits_it(melody_path):
    result = run_amend(melody_path, "give my melody a band")
    melody = read_notes_and_events(melody_path)[0]
    assert [note for note in read_result_notes(result) if note.channel == 0] == melody
    assert {part["role"] for part in result["parts"]} == {"melody", "harmony", "bass", "drums"}
    backing = [note for note in read_result_notes(result) if note.channel not in (0, DRUMS)]
    strong = [note for note in melody if note.start % (2 * TICKS_PER_QUARTER) == 0]
    agrees = [
        any(
            note.pitch % 12 == measure.pitch % 12
            and note.start < measure.start + 2 * TICKS_PER_QUARTER
            and note.end > measure.start
            for note in backing
        )
        for measure in strong
    ]
    assert np.mean(agrees) > 0.6


def test_stated_chords_leave_a_kept_melody(song_path):
    result = run_amend(song_path, bars="5-8", chords="Am Dm G C", keep="melody")
    assert [bar for section in result["sections"] for bar in section["chords"]][4:8] == [
        "Am",
        "Dm",
        "G",
        "C",
    ]
    assert (
        partition_notes(read_result_notes(result), (FLUTE, DRUMS), 1, 99)[0]
        == partition_notes(read_notes_and_events(song_path)[0], (FLUTE, DRUMS), 1, 99)[0]
    )
    assert min(partition_notes(read_result_notes(result), (BASS,), 6, 6)[0])[3] % 12 == 2


def test_bars_are_repeated_dropped_and_moved(song_path):
    notes = read_notes_and_events(song_path)[0]
    repeated = run_amend(song_path, "repeat bars 5-12")
    assert repeated["bars"] == 44
    assert select_bars(read_result_notes(repeated), 13, 44) == select_bars(notes, 5, 36)
    assert select_bars(
        read_result_notes(run_amend(song_path, "cut bars 1-4")), 1, 32
    ) == select_bars(notes, 5, 36)
    moved = read_result_notes(run_amend(song_path, "move bars 13-20 to the start"))
    assert (select_bars(moved, 1, 8), select_bars(moved, 9, 20)) == (
        select_bars(notes, 13, 20),
        select_bars(notes, 1, 12),
    )
    assert [part["program"] for part in run_amend(song_path, "cut bars 1-4")["parts"]] == [
        73,
        0,
        33,
        0,
    ]
    assert run_amend(song_path, "trim it to 16 bars")["bars"] == 16


@pytest.mark.parametrize("meter", ["3/4", "6/8", "5/4"])
def test_a_new_metre_keeps_the_tune_and_the_bars(song_path, meter):
    result = descant.music_inspect(run_amend(song_path, meter=meter)["files"]["midi"])
    assert (result["meter"], result["bars"], result["tempo"]) == (meter, 36, 120)
    old, new = (
        [note.pitch for note in notes if note.channel == FLUTE]
        for notes in (
            read_notes_and_events(song_path)[0],
            read_result_notes(run_amend(song_path, meter=meter)),
        )
    )
    assert new == old


def test_a_change_with_a_repeat_applies_to_the_copy(song_path):
    notes, new = (
        read_notes_and_events(song_path)[0],
        read_result_notes(run_amend(song_path, "repeat bars 5-12 without drums")),
    )
    assert select_bars(new, 1, 12) + select_bars(new, 21, 44) == select_bars(
        notes, 1, 12
    ) + select_bars(notes, 13, 36)
    assert select_bars(new, 13, 20) == [row for row in select_bars(notes, 5, 12) if row[0] != DRUMS]


def test_only_the_kept_parts_stay(song_path):
    assert get_part_names(run_amend(song_path, "only keep the piano and bass")) == ["piano", "bass"]


def test_a_section_is_put_in_a_key_from_the_one_that_it_is_in(song_path):
    piece = run_amend(song_path, bars="5-12", key="E major")["id"]
    assert (
        read_result_notes(run_amend(piece, bars="5-12", key="C major"))
        == read_notes_and_events(song_path)[0]
    )


def test_a_style_gives_the_tune_its_band(song_path):
    result = run_amend(song_path, "make it jazz")
    assert {"upright bass", "drums"} < set(get_part_names(result))
    new, old = (
        partition_notes(notes, (FLUTE,), 1, 36)[0]
        for notes in (read_result_notes(result), read_notes_and_events(song_path)[0])
    )
    assert [note[3:] for note in new] == [note[3:] for note in old]
    assert {round(note.start % TICKS_PER_QUARTER / TICKS_PER_QUARTER, 1) for note in new} == {
        0,
        0.7,
    }
    retained = run_amend(song_path, "make it jazz", keep="melody")
    assert partition_notes(read_result_notes(retained), (FLUTE,), 1, 36)[0] == old


def test_roles_are_corrected(song_path):
    roles = [part["role"] for part in run_amend(song_path, "the piano is the melody")["parts"]]
    assert roles == ["counter", "melody", "bass", "drums"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"bars": "30-99"}, "no bar 99; the piece has bars 1 to 36"),
        ({"bars": "0"}, "no bar 0"),
        ({"bars": "9-3"}, "run backwards"),
        ({"time": "5:00-6:00"}, "lasts 72 seconds"),
        ({"parts": "harp"}, r"The parts are 1\. Melody \(melody\), 2\. piano"),
        ({"text": "keep the tuba, redo the bass"}, "no part 'tuba'"),
        ({"section": "third chorus"}, r"The sections are intro \w \(1–4\)"),
        ({"parts": "bass", "keep": "bass"}, "also to be kept"),
        ({"parts": "drums", "bars": "1-2"}, "no notes to change"),
        ({"parts": "tuba", "direction": "simpler"}, "no part 'tuba'"),
        ({"only": "pitch", "direction": "busier"}, "not with another change"),
        ({"direction": "bluer"}, "not a direction"),
        ({"text": "purple monkey"}, "did not understand"),
        ({"transpose": -48, "parts": "bass"}, "MIDI's range"),
        ({"tempo": 1000}, "outside the range"),
        ({"without": "melody,piano,bass,drums"}, "no notes at all"),
        ({"direction": "my taste"}, "nothing of your taste"),
        ({"transpose": 2, "parts": "drums"}, "Nothing would change"),
    ],
)
def test_invalid_request_is_refused_and_stores_nothing(song_path, home, arguments, cause):
    with pytest.raises(DescantError, match=cause):
        run_amend(song_path, **arguments)
    assert not home.exists()


def test_a_seed_fixes_an_amendment(song_path):
    files = [
        Path(run_amend(song_path, bars="5-8", seed=seed)["files"]["midi"]).read_bytes()
        for seed in (1, 1, 2)
    ]
    assert files[0] == files[1] != files[2]


def test_duplicate_part_names_are_disambiguated_and_preserved(tmp_path):
    tracks = [
        build_meta_message("track_name", name="SONG")
        + build_program_change(sound, index)
        + build_scale(channel=index)
        for index, sound in enumerate((73, 33, 73))
    ]
    (path := tmp_path / "same.mid").write_bytes(build_midi_bytes(*tracks))
    names = [part["name"] for part in descant.music_inspect(path)["parts"]]
    assert names == ["SONG (flute)", "SONG (bass)", "SONG (flute) 2"]
    result = run_amend(path, parts=[names[2]], transpose=12)
    assert {
        note.channel
        for note in set(read_result_notes(result)) - set(read_notes_and_events(path)[0])
    } == {2}
    assert read_notes_and_events(result["files"]["midi"])[1] == read_notes_and_events(path)[1]


def test_a_band_for_a_piano_tune_has_one_more_piano(tmp_path):
    (path := tmp_path / "scale.mid").write_bytes(build_midi_bytes(build_scale()))
    for seed in range(3):
        assert len(run_amend(path, direction="accompany", seed=seed)["parts"]) == 4
