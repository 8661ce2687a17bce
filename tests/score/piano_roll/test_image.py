import io

import numpy as np
import pytest
from PIL import Image, ImageColor

from descant.score.midi import decode_midi
from descant.score.piano_roll.data import assign_part_colors
from descant.score.piano_roll.image import format_changes, render_piano_roll
from tests.helpers import editing_cases as cases
from tests.helpers.songs import build_meta_message, build_midi_bytes, build_note


def test_changes_of_key_and_meter_are_labelled_at_their_bars():
    expected = {0: "C major, 4/4, 120 bpm", 16: "Eb major"}
    assert format_changes(decode_midi(cases.build_key_change_file())) == expected
    assert format_changes(decode_midi(cases.build_meter_change_file()))[8] == "3/4"


def test_note_widths_follow_the_tempo():
    track = build_note(0, cases.BAR_TICKS, 60) + build_note(cases.BAR_TICKS, cases.BAR_TICKS, 72)
    track += build_meta_message("set_tempo", cases.BAR_TICKS, tempo=1_500_000)
    pixels = np.array(
        Image.open(io.BytesIO(render_piano_roll(decode_midi(build_midi_bytes(track)))))
    )
    (color,) = assign_part_colors(("melody",))
    row_widths = (pixels == ImageColor.getrgb(color)).all(axis=2).sum(axis=1)
    upper_width, *_, lower_width = row_widths[row_widths > 100]
    assert upper_width / lower_width == pytest.approx(3, rel=0.02)
