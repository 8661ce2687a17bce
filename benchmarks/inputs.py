"""The files that the feature suites import."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import descant

_RUBATO_STRETCH, _RUBATO_DEPTH_BEATS, _RUBATO_PERIOD_BEATS = 1.137, 0.4, 40
_ARTIST_COUNT = 5000


class InputSize(NamedTuple):
    name: str
    bar_count: int
    play_count: int


#: At 120 bpm, 32 seconds and 3 minutes 12 seconds.
SIZES = (InputSize("small", 16, 1000), InputSize("large", 96, 250_000))


def _write_history(path: Path, play_count: int) -> None:
    """Write a Spotify export whose plays follow Zipf's law."""
    from descant.models.taste.catalog import get_catalog

    artists, rng = get_catalog().names.artist[:_ARTIST_COUNT], np.random.default_rng(0)
    times = np.datetime64("2015-01-01T00:00:00") + np.arange(play_count) * np.timedelta64(600, "s")
    rows = [
        {
            "ts": f"{time}Z",
            "ms_played": 200_000,
            "master_metadata_track_name": f"Song {row % 997}",
            "master_metadata_album_artist_name": artists[rank % len(artists)],
        }
        for row, (time, rank) in enumerate(
            zip(times.astype(str).tolist(), rng.zipf(1.2, play_count).tolist(), strict=True)
        )
    ]
    path.write_text(json.dumps(rows))


def _write_rubato(path: Path, source_path: Path) -> None:
    """Write the MIDI file at `source_path` as if it were played with no click."""
    from descant.score.midi import decode_midi, encode_midi

    piece = decode_midi(source_path.read_bytes())
    for part in piece.parts:
        for field in ("start", "end"):
            beats = part.notes[field] / piece.ticks_per_quarter
            drift = _RUBATO_DEPTH_BEATS * np.sin(2 * np.pi * beats / _RUBATO_PERIOD_BEATS)
            part.notes[field] = (_RUBATO_STRETCH * beats + drift) * piece.ticks_per_quarter
    events = [event for event in piece.events if event.tick == 0 and event.channel is not None]
    path.write_bytes(encode_midi(replace(piece, events=events, graph=None)))


def write_inputs(directory: Path) -> None:
    """Write a subdirectory of `directory` for each of `SIZES`."""
    for size in SIZES:
        (output_directory := directory / size.name).mkdir()
        piece = descant.music_generate("pop", bars=size.bar_count, tempo=120, seed=1, audio=False)
        for extension in ("mid", "musicxml", "abc"):
            (path,) = descant.music_export(piece["id"], format=extension)["files"].values()
            shutil.copy(path, output_directory / f"song.{extension}")
        _write_rubato(output_directory / "rubato.mid", output_directory / "song.mid")
        _write_history(output_directory / "history.json", size.play_count)
