import io

import numpy as np
import pretty_midi
import pytest

from descant.errors import DescantError
from descant.score.analysis.downbeats import align_to_beats
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.beats.barring import infer_bar_lines, is_beat_uncertain, set_bar_lines
from descant.score.midi import decode_midi, encode_midi
from descant.score.theory import Meter
from tests.helpers import editing_cases as cases
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_band_song,
    build_control_change,
    build_midi_bytes,
    build_note,
    build_scale,
)


def read_independently(piece):
    return pretty_midi.PrettyMIDI(io.BytesIO(encode_midi(piece)))


def list_event_times(piece):
    times = []
    for track in read_independently(piece).instruments:
        times += [time for note in track.notes for time in (note.start, note.end)]
        times += [change.time for change in track.control_changes]
    return sorted(times)


def assert_same_sound(actual, expected):
    assert list_event_times(actual) == pytest.approx(list_event_times(expected), abs=0.002)


@pytest.mark.parametrize("first_beat", [0, 0.02, 0.3, 0.9])
@pytest.mark.parametrize(("is_compound", "expected_meter"), [(False, "3/4"), (True, "9/8")])
def test_aligning_to_beats_keeps_every_event_in_time(first_beat, is_compound, expected_meter):
    piece = decode_midi(build_midi_bytes(build_scale() + build_control_change(64, 0, tick=20_000)))
    beat_seconds = first_beat + np.cumsum([0, *[0.7, 0.6, 0.8] * 3])
    barred = align_to_beats(piece, beat_seconds, np.arange(1, 10, 3), is_compound)
    assert_same_sound(barred, piece)
    assert str(barred.meter) == expected_meter
    downbeats = read_independently(barred).get_downbeats()
    assert np.abs(downbeats[:, None] - beat_seconds[1::3]).min(axis=0).max() < 0.002


@pytest.mark.parametrize(
    ("tempo", "lead_seconds", "beats_per_bar"),
    [(97, 0.3, 4), (73, 0, 4), (133, 2.4, 4), (108, 0.8, 3), (90, 0, 4), (80, 0, 4), (120, 0.3, 4)],
)
def test_steady_playing_gets_its_own_tempo_and_bars(tempo, lead_seconds, beats_per_bar):
    piece = decode_midi(cases.build_no_click_file(tempo, lead_seconds, beats_per_bar))
    barred, notices = infer_bar_lines(piece)
    assert_same_sound(barred, piece)
    assert (barred.tempo, barred.meter) == (pytest.approx(tempo, abs=0.1), Meter(beats_per_bar, 4))
    expected_downbeats = lead_seconds + 60 / tempo * beats_per_bar * np.arange(16)
    actual_downbeats = read_independently(barred).get_downbeats()[barred.bars.has_pickup :]
    assert actual_downbeats == pytest.approx(expected_downbeats, abs=0.03)
    assert len(notices) == 1 and not is_beat_uncertain(barred)


@pytest.mark.parametrize("depth", [0.04, 0.07, 0.15])
def test_rubato_gets_a_tempo_map_that_follows_it(depth):
    beat_seconds = 0.5 + np.cumsum(0.6 * np.exp(depth * np.sin(np.arange(34) / 2.5)))
    messages = []
    for tick, message in cases.build_melody() + cases.build_triads():
        seconds = np.interp(tick / TICKS_PER_QUARTER, np.arange(34), beat_seconds)
        messages.append((round(2 * TICKS_PER_QUARTER * seconds), message))
    barred, _ = infer_bar_lines(decode_midi(build_midi_bytes(messages)))
    assert read_independently(barred).get_beats()[-32:] == pytest.approx(
        beat_seconds[:32], abs=0.01
    )
    assert barred.tempo == pytest.approx(100, abs=8)


@pytest.mark.parametrize(
    "data",
    [build_band_song(), build_band_song(jitter_beats=0.06), cases.build_meter_change_file()],
    ids=["quantized", "played to a click", "meter change"],
)
def test_file_that_fits_its_header_is_unchanged(data):
    piece = decode_midi(data)
    assert infer_bar_lines(piece) == (piece, ())


def test_unmarked_pickup_becomes_bar_zero():
    track = build_note(0, 450, 67) + cases.build_melody(start_tick=TICKS_PER_QUARTER)
    piece = decode_midi(build_midi_bytes(track + cases.build_triads(start_tick=TICKS_PER_QUARTER)))
    barred, notices = infer_bar_lines(piece)
    assert barred.bars.line_ticks[:3].tolist() == [0, 480, 2400]
    assert barred.bars.has_pickup and "pickup" in notices[0]


def test_random_timing_is_uncertain_until_the_user_corrects_it():
    rng = np.random.default_rng(0)
    ticks = np.cumsum(rng.integers(100, 900, 80)).tolist()
    track = [message for tick in ticks for message in build_note(tick, 90, rng.integers(50, 80))]
    barred, notices = infer_bar_lines(decode_midi(build_midi_bytes(track)))
    assert is_beat_uncertain(decode_midi(encode_midi(barred))) and "uncertain" in notices[-1]
    assert not is_beat_uncertain(set_bar_lines(barred, Meter(3, 4), None))


@pytest.mark.parametrize(
    ("meter", "downbeat_seconds", "expected_lines"),
    [("3/4", None, [0, 1.5, 3]), (None, 2.55, [0, 0.5, 2.5]), ("6/8", 0.5, [0, 0.5, 1.5])],
)
def test_correction_moves_bar_lines_and_no_note(meter, downbeat_seconds, expected_lines):
    piece, graph = ensure_parse_graph(decode_midi(cases.build_two_hands_file()))
    barred = set_bar_lines(piece, meter and Meter.parse(meter), downbeat_seconds)
    assert_same_sound(barred, piece)
    assert barred.convert_to_seconds(barred.bars.line_ticks[:3]) == pytest.approx(
        expected_lines, abs=1e-3
    )
    assert (str(barred.meter), barred.graph.roles) == (meter or "4/4", graph.roles)
    assert barred.graph.sections[-1].end_bar == len(barred.bars)


def test_downbeat_after_the_end_is_refused():
    with pytest.raises(DescantError, match=r"99 seconds.*8\.0 seconds"):
        set_bar_lines(decode_midi(build_midi_bytes(build_scale())), None, 99)
