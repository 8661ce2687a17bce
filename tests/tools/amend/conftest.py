"""Files to amend."""

import io

import mido
import numpy as np
import pytest

from tests.helpers.amending import (
    BASS,
    DRUMS,
    FLUTE,
    PIANO,
)
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_band_song,
    build_midi_bytes,
    build_note,
    build_program_change,
)


@pytest.fixture
def song_path(tmp_path):
    """Played a little off the grid, with controllers and bends."""
    file, rng = mido.MidiFile(file=io.BytesIO(build_band_song())), np.random.default_rng(0)
    for track, channel in zip(file.tracks, (FLUTE, PIANO, BASS, DRUMS), strict=True):
        track.insert(
            1,
            mido.Message(
                "control_change", channel=channel, control=7, value=90, time=int(rng.integers(9))
            ),
        )
        track.insert(len(track) // 2, mido.Message("pitchwheel", channel=channel, pitch=100))
    file.save(tmp_path / "song.mid")
    return tmp_path / "song.mid"


@pytest.fixture
def melody_path(tmp_path):
    pitches = [64, 64, 65, 67, 67, 65, 64, 62, 60, 60, 62, 64, 64, 62, 62, 62] * 2
    pitches[-3:] = 62, 60, 60
    (tmp_path / "tune.mid").write_bytes(
        build_midi_bytes(
            build_program_change(73)
            + [
                message
                for index, pitch in enumerate(pitches)
                for message in build_note(index * TICKS_PER_QUARTER, 460, pitch + 12)
            ]
        )
    )
    return tmp_path / "tune.mid"
