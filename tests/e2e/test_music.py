"""Use cases, expression, and the measures of musical quality."""

import numpy as np
import pretty_midi
import pytest
import soundfile

import descant
from descant.evaluation.gallery import build_gallery


def generate_midi(text, **controls):
    result = descant.music_generate(text, **{"seed": 1, "audio": False, **controls})
    return result, pretty_midi.PrettyMIDI(result["files"]["midi"])


@pytest.mark.parametrize(
    ("text", "tempo"),
    [
        ("running at 172 steps per minute", 172),
        ("a walk at 52 strides a minute, piano and flute only", 104),
        ("jog at 180 strides per minute", 180),
    ],
)
def test_step_rate_request_accents_every_beat(text, tempo):
    result, midi = generate_midi(text, bars=16)
    kicks = [
        note
        for track in midi.instruments
        if track.is_drum
        for note in track.notes
        if note.pitch == 36
    ]
    notes = kicks or [note for track in midi.instruments for note in track.notes]
    accented_beats = {round(note.start * tempo / 60, 2) for note in notes if note.velocity >= 100}
    assert result["tempo"] == tempo
    assert accented_beats >= set(range(15 * 4 + 1))
    assert ("strides" in text) == any("steps a minute" in notice for notice in result["notices"])


def test_only_played_styles_have_timing_offsets():
    def measure_offsets(text):
        midi = generate_midi(text, bars=4, tempo=120, meter="4/4")[1]
        starts = np.array([note.start for track in midi.instruments for note in track.notes])
        return (starts * 24 + 1e-6) % 1 / 24

    assert 0.003 < measure_offsets("folk").mean() < 0.03
    assert measure_offsets("techno").max() < 1e-3


def test_jazz_has_walking_bass_and_seventh_chords():
    result, midi = generate_midi("jazz", bars=16, tempo=120)
    bass = next(track for track in midi.instruments if track.program == 32)
    assert {int(note.start * 2 + 0.01) for note in bass.notes} >= set(range(16, 56))
    assert "7" in str([section["chords"] for section in result["sections"]])


def test_loop_has_exact_length_and_continuous_boundary():
    result, midi = generate_midi("a calm loop for piano and strings", seconds=8, audio=True)
    samples, sample_rate = soundfile.read(result["files"]["audio"])
    assert midi.get_end_time() == pytest.approx(len(samples) / sample_rate, abs=0.002)
    assert np.abs(samples[0] - samples[-1]).max() <= np.abs(np.diff(samples, axis=0)).max()
    assert np.abs(samples[-sample_rate // 10 :]).max() > 0.003


def test_long_meditation_is_sparse_and_has_several_themes():
    result, _ = generate_midi("meditation", seconds=600)
    assert result["notes"] / result["seconds"] < 8
    assert len({section["letter"] for section in result["sections"]}) >= 4


def test_the_gallery_lists_each_request(tmp_path):
    (tmp_path / "requests.json").write_text('["2 bars of solo flute"]')
    assert build_gallery(tmp_path) == 1
    assert "## 2 bars of solo flute\n\nSeed 1: " in (tmp_path / "README.md").read_text()
    assert (tmp_path / "01.png").read_bytes()[1:4] == b"PNG"
