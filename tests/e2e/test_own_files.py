"""People's own files through the public tools, checked on the exported MIDI."""

import io
import zipfile

import mido
import numpy as np
import pretty_midi
import pytest

from descant import DescantError, music_amend, music_continue, music_inspect, ump_update
from tests.helpers import editing_cases as cases

TRANSPOSE = [{"op": "transpose", "semitones": 2}]


@pytest.fixture
def save_file(tmp_path):
    def save(data, name="song.mid"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def list_note_ons(path):
    """List the (channel, pitch) of the note-ons of each named track."""
    return {
        track.name: [
            (note.channel, note.note) for note in track if note.type == "note_on" and note.velocity
        ]
        for track in mido.MidiFile(path).tracks
        if track.name
    }


def test_drums_added_to_a_recording_with_no_click_are_in_time(save_file):
    path = save_file(cases.build_no_click_file(97, 0.3))
    assert "97 bpm" in music_inspect(path)["notices"][0]
    result = music_amend(path, text="add drums", seed=1, audio=False)
    (drums,) = (
        track
        for track in pretty_midi.PrettyMIDI(result["files"]["midi"]).instruments
        if track.is_drum
    )
    beats = (np.array([note.start for note in drums.notes]) - 0.3) * 97 / 60
    assert result["bars"] == 16
    assert beats.min() > -0.1
    assert np.mean(np.abs(4 * beats - np.rint(4 * beats)) < 0.2) > 0.9


def test_piece_that_changed_key_continues_in_the_new_key(save_file):
    result = music_continue(save_file(cases.build_key_change_file()), bars=8, seed=1, audio=False)
    tracks = pretty_midi.PrettyMIDI(result["files"]["midi"]).instruments
    pitches = np.array([note.pitch for track in tracks for note in track.notes if note.start >= 48])
    assert np.isin(pitches % 12, (3, 5, 7, 8, 10, 0, 2)).mean() > 0.95


def test_transposing_moves_every_key_signature(save_file):
    result = music_amend(
        save_file(cases.build_key_change_file()), operations=TRANSPOSE, audio=False
    )
    changes = pretty_midi.PrettyMIDI(result["files"]["midi"]).key_signature_changes
    assert [(change.time, change.key_number) for change in changes] == [(0, 2), (32, 5)]


def test_piece_that_changed_meter_continues_in_the_new_meter(save_file):
    result = music_continue(save_file(cases.build_meter_change_file()), bars=4, seed=1, audio=False)
    downbeats = pretty_midi.PrettyMIDI(result["files"]["midi"]).get_downbeats()
    assert np.diff(downbeats)[8:] == pytest.approx([1.5] * 11)


def test_transposing_leaves_drums_on_a_pitched_channel(save_file):
    path = save_file(cases.build_one_channel_file())
    before = list_note_ons(path)
    after = list_note_ons(music_amend(path, operations=TRANSPOSE, audio=False)["files"]["midi"])
    assert sorted(after["Drums"]) == sorted(before["Drums"])
    assert after["Lead"] == [(channel, pitch + 2) for channel, pitch in before["Lead"]]


def test_left_hand_can_be_made_softer(save_file):
    path = save_file(cases.build_two_hands_file())
    result = music_amend(path, text="make the left hand softer", audio=False)
    right, left = pretty_midi.PrettyMIDI(result["files"]["midi"]).instruments
    assert {note.velocity for note in right.notes} == {90}
    assert max(note.velocity for note in left.notes) < 65


@pytest.mark.parametrize(
    "data", [cases.build_channel_per_string_file(), cases.build_mpe_file()], ids=["strings", "MPE"]
)
def test_multichannel_instrument_is_inspected_and_transposed_as_one_part(save_file, data):
    path = save_file(data)
    result = music_amend(path, operations=TRANSPOSE, audio=False)
    assert len(music_inspect(path)["parts"]) == len(result["parts"]) == 1
    (before,), (after,) = (
        list_note_ons(path).values(),
        list_note_ons(result["files"]["midi"]).values(),
    )
    assert sorted(after) == sorted((channel, pitch + 2) for channel, pitch in before)


def test_zip_of_midi_files_is_described_as_one(save_file):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("one.mid", cases.build_mpe_file())
    path = save_file(buffer.getvalue(), "songs.zip")
    with pytest.raises(DescantError, match="zip archive of 1 MIDI file"):
        music_inspect(path)
    with pytest.raises(DescantError, match="zip archive of 1 MIDI file"):
        ump_update(history=path)
