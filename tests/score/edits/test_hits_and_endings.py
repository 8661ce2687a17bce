"""Hits, endings and tempo ramps, read back with pretty_midi."""

import io

import numpy as np
import pretty_midi
import pytest

from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.endings import remove_gradual_ending, set_ending
from descant.score.edits.hits import add_hit
from descant.score.edits.tempo_map import set_tempo
from descant.score.midi import decode_midi, encode_midi
from tests.helpers.songs import build_band_song


@pytest.fixture(scope="module")
def song():
    return ensure_parse_graph(decode_midi(build_band_song()))[0]


def read_back(piece):
    return pretty_midi.PrettyMIDI(io.BytesIO(encode_midi(piece)))


def list_notes(midi, start_seconds, end_seconds):
    return [
        (track.name, round(note.start, 3), note.pitch, note.velocity)
        for track in midi.instruments
        for note in track.notes
        if start_seconds <= note.start < end_seconds
    ]


@pytest.mark.parametrize("hit_seconds", [20.0, 20.37])
def test_every_part_strikes_a_hit_and_other_notes_stay(song, hit_seconds):
    before = read_back(song)
    after = read_back(add_hit(song, int(song.convert_to_ticks(hit_seconds))))
    for track in after.instruments:
        velocities = {
            note.velocity for note in track.notes if abs(note.start - hit_seconds) < 0.002
        }
        assert velocities == {127}
    for span in ((0, hit_seconds - 0.11), (hit_seconds + 0.11, np.inf)):
        assert sorted(list_notes(after, *span)) == sorted(list_notes(before, *span))


def test_hits_close_together_are_both_struck(song):
    for tick in song.convert_to_ticks([20.3, 20.35]).tolist():
        song = add_hit(song, tick)
    for track in read_back(song).instruments:
        assert {round(note.start, 2) for note in track.notes if note.velocity == 127} == {
            20.3,
            20.35,
        }


def test_gap_before_a_hit_is_silent(song):
    midi = read_back(
        add_hit(song, int(song.convert_to_ticks(20)), gap_ticks=song.ticks_per_quarter)
    )
    notes = [note for track in midi.instruments for note in track.notes]
    assert not [note for note in notes if note.start < 19.99 and note.end > 19.51]


@pytest.mark.parametrize(
    ("ending", "expected_seconds"), [("button", 0.25), ("cadence", 2), ("hold", 4)]
)
def test_final_chord_is_the_tonic_and_has_its_length(song, ending, expected_seconds):
    ended = set_ending(song, ending)
    midi, last_bar_seconds = read_back(ended), 2 * (len(song.bars) - 1)
    final_notes = [
        (note, track)
        for track in midi.instruments
        for note in track.notes
        if note.end > last_bar_seconds + 0.001
    ]
    assert {round(note.start, 3) for note, _ in final_notes} == {last_bar_seconds}
    assert midi.get_end_time() == pytest.approx(last_bar_seconds + expected_seconds, abs=0.002)
    pitch_classes = {note.pitch % 12 for note, track in final_notes if not track.is_drum}
    assert pitch_classes == set(song.graph.key.build_triad(0).pitch_classes)
    assert ended.graph.sections[-1].end_bar == len(ended.bars)


def test_fade_lowers_velocities_and_can_be_removed(song):
    faded = set_ending(song, "fade", 4)
    for original, part, restored in zip(
        song.parts, faded.parts, remove_gradual_ending(faded).parts, strict=True
    ):
        assert part.notes["velocity"][-1] < 0.45 * original.notes["velocity"][-1]
        assert part.notes["velocity"][0] == original.notes["velocity"][0]
        assert np.abs(restored.notes["velocity"] - original.notes["velocity"]).max() <= 3


def test_ritardando_slows_every_beat_and_is_replaced_by_the_next_ending(song):
    slowed = set_ending(song, "ritardando", 2)
    tempos = read_back(slowed).get_tempo_changes()[1]
    assert tempos == pytest.approx(np.linspace(120, 72, 8), abs=0.01)
    assert read_back(set_ending(slowed, "button")).get_tempo_changes()[1] == pytest.approx([120])


def test_tempo_ramp_reaches_its_target_and_the_old_tempo_resumes(song):
    start_tick, end_tick = song.bars.line_ticks[[2, 3]].tolist()
    times, tempos = read_back(set_tempo(song, start_tick, end_tick, 100, 70)).get_tempo_changes()
    assert tempos == pytest.approx([120, 100, 90, 80, 70, 120], abs=0.01)
    assert times[1] == pytest.approx(4)
