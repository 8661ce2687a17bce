"""music_continue."""

import io

import mido

import descant
from tests.helpers.amending import (
    BAR_TICKS,
    BASS,
    DRUMS,
    FLUTE,
    PIANO,
    read_notes_and_events,
    read_result_notes,
    select_bars,
)
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_band_song,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
)


def test_continuation_preserves_existing_notes_and_ends_on_the_tonic(song_path, melody_path):
    for piece, arguments, bars in (
        (song_path, {"bars": 6}, 42),
        (melody_path, {"seconds": 32}, 24),
        (song_path, {"section": "outro"}, 40),
    ):
        result, notes = (
            descant.music_continue(piece, seed=1, audio=False, **arguments),
            read_notes_and_events(piece)[0],
        )
        assert result["bars"] == bars
        assert [
            note
            for note in read_result_notes(result)
            if note.start < max(note.end for note in notes)
        ] == notes
        assert max(note for note in read_result_notes(result) if note.channel == FLUTE)[3] % 12 == 0
    assert result["sections"][-1]["name"] == "outro"


def test_an_intro_goes_first_and_a_fade_does_not_silence_new_bars(melody_path):
    intro = descant.music_continue(melody_path, section="intro", seed=1, audio=False)
    assert (intro["sections"][0]["name"], select_bars(read_result_notes(intro), 5, 12)) == (
        "intro",
        select_bars(read_notes_and_events(melody_path)[0], 1, 8),
    )
    file = mido.MidiFile(melody_path)
    file.tracks[0].insert(
        -1, mido.Message("control_change", control=7, value=0, time=TICKS_PER_QUARTER)
    )
    file.save(melody_path)
    events = read_notes_and_events(
        descant.music_continue(melody_path, bars=4, seed=1, audio=False)["files"]["midi"]
    )[1]
    assert [tick > 12 * BAR_TICKS for tick, event in events if "control=7 value=0" in event] == [
        True
    ]


def test_a_continuation_changes_the_line_up_of_its_own_bars_only(song_path):
    result = descant.music_continue(song_path, bars=2, without="drums", seed=1, audio=False)
    old = descant.music_inspect(song_path)["parts"]
    drums = [
        [part["notes"] for part in parts if part["role"] == "drums"]
        for parts in (old, result["parts"])
    ]
    assert drums[0] == drums[1] != []


def test_a_lead_in_is_not_taken_for_the_theme_to_continue(tmp_path):
    file = mido.MidiFile(file=io.BytesIO(build_band_song(late_beats=4)))
    marks = {0: "verse", 1: "intro", 5: "verse", 13: "chorus", 21: "verse", 29: "chorus"}
    lead_in = build_program_change(73) + build_note(0, BAR_TICKS, 72)
    lead_in += [
        message
        for bar, text in marks.items()
        for message in build_meta_message("marker", bar * BAR_TICKS, text=text)
    ]
    file.tracks.append(mido.MidiFile(file=io.BytesIO(build_midi_bytes(lead_in))).tracks[0])
    file.save(path := tmp_path / "late.mid")
    result = descant.music_continue(path, bars=8, seed=1, audio=False)
    assert {note.channel for note in read_result_notes(result) if note.start >= 37 * BAR_TICKS} == {
        FLUTE,
        PIANO,
        BASS,
        DRUMS,
    }
