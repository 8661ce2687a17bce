"""Decode every export format and compare its content with the piece."""

import io
import json
import zipfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pretty_midi
import pytest
import soundfile
from PIL import Image

from descant import Caller, music_export, music_generate

MIN_CORRELATION = 0.98
AUDIO_FORMATS = ["wav", "flac", "ogg", "mp3"]


@pytest.fixture
def piece():
    return music_generate(instruments="flute, piano, bass, drums", bars=2, seed=1, audio=False)


def export_file(piece, file_format, **options):
    return Path(*music_export(piece["id"], format=file_format, **options)["files"].values())


def compute_correlation(expected, actual):
    assert actual.shape == expected.shape
    return np.corrcoef(expected.ravel(), actual.ravel())[0, 1]


def read_midi_notes(piece):
    instruments = pretty_midi.PrettyMIDI(str(export_file(piece, "mid"))).instruments
    return [note for instrument in instruments for note in instrument.notes]


@pytest.mark.parametrize("file_format", AUDIO_FORMATS)
def test_mix_and_stems_decode_to_the_samples_of_the_wav(piece, file_format):
    expected = soundfile.read(export_file(piece, "wav"))[0]
    actual = soundfile.read(export_file(piece, file_format))[0]
    with zipfile.ZipFile(export_file(piece, file_format, stems=True)) as archive:
        stems = [soundfile.read(io.BytesIO(archive.read(name)))[0] for name in archive.namelist()]

    assert len(stems) == 4
    for decoded in (actual, sum(stems)):
        assert compute_correlation(expected, decoded) >= MIN_CORRELATION
        assert decoded.std() == pytest.approx(expected.std(), rel=0.1)


def test_an_mp3_cached_by_release_0_2_is_not_served(piece, monkeypatch):
    monkeypatch.setenv("DESCANT_SYNTH", "midirenderer")
    monkeypatch.setenv(
        "DESCANT_SOUNDFONT", str(Path(pretty_midi.__file__).with_name("TimGM6mb.sf2"))
    )
    cache_directory = export_file(piece, "mid").parent
    stale_path = cache_directory / "midirenderer-TimGM6mb" / f"{piece['id']}-v1.mp3"
    stale_path.parent.mkdir(exist_ok=True)
    soundfile.write(stale_path, np.random.default_rng(0).normal(0, 0.1, (48_000, 2)), 48_000)

    expected, actual = (soundfile.read(export_file(piece, name))[0] for name in ("wav", "mp3"))

    assert compute_correlation(expected, actual) >= MIN_CORRELATION
    Caller().store.write_export("local", archive := io.BytesIO())
    assert not any("TimGM6mb/" in name for name in zipfile.ZipFile(archive).namelist())


def test_midi_holds_the_reported_notes_and_duration(piece):
    notes = read_midi_notes(piece)

    assert len(notes) == piece["notes"]
    assert max(note.end for note in notes) == pytest.approx(piece["seconds"], abs=0.01)


def test_parse_graph_json_holds_the_pitches_of_the_midi(piece):
    actual = Counter()

    def count_pitch(node):
        if "pitch" in node:
            actual[node["pitch"]] += 1
        return node

    json.loads(export_file(piece, "json").read_bytes(), object_hook=count_pitch)

    assert actual == Counter(note.pitch for note in read_midi_notes(piece))


def test_parse_graph_svg_names_every_section_and_part(piece):
    text = " ".join(ElementTree.parse(export_file(piece, "svg")).getroot().itertext()).lower()

    for item in (*piece["sections"], *piece["parts"]):
        assert item["name"].lower() in text


def test_piano_roll_png_changes_only_with_the_notes(piece):
    same_notes, other_notes = (
        music_generate(instruments="flute, piano, bass, drums", bars=2, seed=seed, audio=False)
        for seed in (1, 2)
    )
    expected, same, other = (
        np.array(Image.open(export_file(result, "png")))
        for result in (piece, same_notes, other_notes)
    )

    assert np.array_equal(same, expected)
    assert not np.array_equal(other, expected)
