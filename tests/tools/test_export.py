"""Exports of bars, sections, parts and layers, read back with independent readers."""

import io
import json
import zipfile
from itertools import pairwise
from pathlib import Path

import music21
import numpy as np
import pretty_midi
import pytest
import soundfile
from typer.testing import CliRunner

from descant import DescantError, music_export, music_generate, music_inspect
from descant.tools.export import parse_file_name
from descant.ui.cli.app import app
from tests.helpers.songs import build_band_song

BAR_SECONDS = 2


@pytest.fixture
def song_path(tmp_path):
    (path := tmp_path / "song.mid").write_bytes(build_band_song())
    return path


@pytest.fixture
def loop():
    options = {"bars": 2, "tempo": 120, "meter": "4/4", "loop": True, "seed": 1, "audio": False}
    return music_generate(instruments="flute, piano, bass, drums", **options)


def export_file(piece, **options):
    return Path(*music_export(piece, **options)["files"].values())


def read_archive(path):
    with zipfile.ZipFile(path) as archive:
        return {name: io.BytesIO(archive.read(name)) for name in archive.namelist()}


def read_notes(source, start_tick=0, end_tick=np.inf):
    """Return the sorted (program, tick, pitch) of the notes that start in a range of ticks."""
    midi = pretty_midi.PrettyMIDI(source)
    return sorted(
        (instrument.program, tick - start_tick, note.pitch)
        for instrument in midi.instruments
        for note in instrument.notes
        if start_tick <= (tick := midi.time_to_tick(note.start)) < end_tick
    )


def test_bar_range_holds_exactly_the_notes_of_those_bars(song_path):
    expected = read_notes(song_path, 8 * 1920, 12 * 1920)

    assert read_notes(export_file(song_path, format="mid", bars="9-12")) == expected != []


def test_recurring_section_exports_its_first_occurrence(song_path):
    sections = music_inspect(song_path)["sections"]
    first_bar, last_bar = next(item["bars"] for item in sections if item["name"] == "chorus")

    actual = read_notes(export_file(song_path, format="mid", section="chorus"))

    assert actual == read_notes(song_path, (first_bar - 1) * 1920, last_bar * 1920)


def test_bars_outside_the_piece_are_refused(song_path):
    with pytest.raises(DescantError, match="900"):
        music_export(song_path, bars="900-901")


def test_midi_parts_partition_the_notes(song_path):
    files = read_archive(export_file(song_path, format="mid", stems=True))

    notes_by_part = [read_notes(file) for file in files.values()]

    assert len(files) == len(music_inspect(song_path)["parts"])
    assert all(len({program for program, _, _ in notes}) == 1 for notes in notes_by_part)
    assert sorted(note for notes in notes_by_part for note in notes) == read_notes(song_path)


def test_layers_align_to_the_sample_and_rise_to_the_mix(loop):
    files = read_archive(export_file(loop["id"], layers=3))

    layers = [soundfile.read(file)[0] for file in files.values()]

    assert [len(layer) for layer in layers] == [2 * BAR_SECONDS * 48_000] * 3
    assert np.array_equal(layers[-1], soundfile.read(export_file(loop["id"], format="wav"))[0])
    for lower, upper in pairwise(layers):
        assert 0 < lower.std() < upper.std()
        # The upper layer contains the lower one at unit gain and with no offset.
        assert (upper * lower).sum() / (lower**2).sum() == pytest.approx(1, abs=0.25)


def test_more_layers_than_parts_are_refused(loop):
    with pytest.raises(DescantError, match="3 layers need at least 3 parts"):
        music_export(loop["id"], layers=3, parts="flute, bass")


@pytest.mark.parametrize(
    "options", [{"format": "mid", "bars": "2", "parts": "bass, drums"}, {"layers": 2}]
)
def test_file_name_gives_the_arguments_that_render_it_again(loop, options):
    expected = export_file(loop["id"], **options)

    piece_id, arguments = parse_file_name(expected.name)

    assert (piece_id, export_file(**arguments)) == (loop["id"], expected)


def test_command_writes_midi_parts_of_a_bar_range_beside_the_file(song_path, tmp_path):
    arguments = [song_path, "--bars", "9-12", "--stems", "--json", "-o", tmp_path / "cut.mid"]

    result = CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)

    files = json.loads(result.stdout)["files"]
    actual = sorted(note for path in files["midi_parts"] for note in read_notes(path))
    assert actual == read_notes(files["midi"]) == read_notes(song_path, 8 * 1920, 12 * 1920)


@pytest.mark.parametrize(
    ("options", "parser"),
    [({"format": "lead sheet"}, "musicxml"), ({"format": "abc", "parts": "melody"}, "abc")],
)
def test_lead_sheet_and_abc_hold_the_melody(song_path, options, parser):
    melody = read_notes(export_file(song_path, format="mid", parts="melody", bars="9-12"))

    text = export_file(song_path, bars="9-12", **options).read_text()

    score = music21.converter.parse(text, format=parser).stripTies().flatten()
    actual = [note.pitch.midi for note in score.getElementsByClass("Note")]
    assert actual == [pitch for _, _, pitch in melody] != []
