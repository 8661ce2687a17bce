"""Amending and continuing files that are unlike a band's."""

from pathlib import Path

import pytest

import descant
from descant.errors import DescantError
from descant.score.midi import read_midi
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_midi_bytes,
    build_program_change,
    build_scale,
)

HELICOPTER = 125


@pytest.mark.parametrize(
    "last",
    [
        build_program_change(0, tick=16 * TICKS_PER_QUARTER),
        build_program_change(HELICOPTER, tick=12 * TICKS_PER_QUARTER),
    ],
)
def test_new_bars_sound_though_the_channel_has_changed_its_program(tmp_path, last):
    (path := tmp_path / "tune.mid").write_bytes(
        build_midi_bytes(build_program_change(73) + last + build_scale())
    )
    result = descant.music_continue(path, bars=2, seed=1, audio=False)
    flute = read_midi(Path(result["files"]["midi"])).parts[0]
    assert (result["bars"], flute.program) == (6, 73)
    assert flute.notes["start"].max() >= 16 * TICKS_PER_QUARTER


def test_sound_effects_alone_cannot_be_continued(tmp_path):
    (path := tmp_path / "noise.mid").write_bytes(
        build_midi_bytes(build_program_change(HELICOPTER) + build_scale())
    )
    with pytest.raises(DescantError, match="only sound effects"):
        descant.music_continue(path, bars=2, audio=False)
