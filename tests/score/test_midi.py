import io
import struct

import mido
import pretty_midi
import pytest

from descant import music_inspect
from descant.errors import DescantError
from descant.evaluation.midi_files import extract_contents
from descant.score.midi import decode_midi, encode_midi, read_midi
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_band_song,
    build_control_change,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
    build_raw_file,
    build_scale,
)


def count_notes(piece):
    return sum(len(part.notes) for part in piece.parts)


def wrap_in_riff(data):
    sizes = struct.pack("<I", len(data) + 12), struct.pack("<I", len(data))
    return b"RIFF" + sizes[0] + b"RMIDdata" + sizes[1] + data


def test_round_trip_keeps_every_tick_and_event():
    track = [
        *build_meta_message("track_name", name="Flûte"),
        *build_meta_message("lyrics", 7, text="la"),
        *build_meta_message("sequencer_specific", 8, data=(1, 2)),
        (3, mido.Message("sysex", data=(0x7E, 0x7F, 9, 1))),
        (11, mido.Message("pitchwheel", pitch=1234)),
        (12, mido.Message("aftertouch", value=5)),
        (13, mido.Message("polytouch", note=60, value=6)),
        *build_control_change(64, 127, tick=14),
        *build_note(17, 331, 60),
        *build_note(500, 0, 62),
        *build_control_change(64, 127, tick=700),
        *build_note(600, 100, 64),  # released just after the pedal, which holds it
        *build_note(800, 100, 65),
        *build_control_change(64, 127, tick=900),
    ]
    data = build_midi_bytes(build_meta_message("set_tempo", tempo=612_345), track)
    expected = mido.MidiFile(file=io.BytesIO(data))
    actual = mido.MidiFile(file=io.BytesIO(encode_midi(decode_midi(data))))
    assert actual.tracks == expected.tracks


def test_tempo_on_any_track_applies_and_moves_to_the_first_track():
    tempo = build_meta_message("set_tempo", tempo=1_000_000)
    piece = decode_midi(build_midi_bytes([], build_scale() + tempo))
    assert (piece.tempo, piece.seconds) == (60, 16)
    saved = pretty_midi.PrettyMIDI(io.BytesIO(encode_midi(piece)))
    assert saved.get_end_time() == pytest.approx(16)


def test_file_without_tempo_or_meter_is_in_4_4_at_120():
    piece = decode_midi(build_midi_bytes(build_scale()))
    assert (piece.tempo, str(piece.meter), len(piece.bars)) == (120, "4/4", 4)


def test_overlapping_notes_of_one_pitch_are_both_kept():
    piece = decode_midi(build_midi_bytes(build_note(0, 960, 60) + build_note(480, 960, 60)))
    assert piece.parts[0].notes[["start", "end"]].tolist() == [(0, 960), (480, 1440)]


def test_drums_need_no_note_off():
    note_ons = [pair for pair in build_scale(channel=9) if pair[1].type == "note_on"]
    piece = decode_midi(build_midi_bytes(note_ons))
    assert (count_notes(piece), piece.parts[0].is_drum) == (16, True)


def test_unreleased_hit_inside_another_is_unchanged_by_a_round_trip():
    hits = build_note(0, 900, 38, 9, 50) + build_note(100, 1, 38, 9, 90)[:1]
    piece = decode_midi(build_midi_bytes(hits))
    expected = [(0, 900, 50), (100, 900, 90)]
    for actual in (piece, decode_midi(encode_midi(piece))):
        assert actual.parts[0].notes[["start", "end", "velocity"]].tolist() == expected


def test_program_applies_from_any_track_and_a_change_starts_a_part():
    programs = build_program_change(40) + build_program_change(56, tick=8 * TICKS_PER_QUARTER)
    piece = decode_midi(build_midi_bytes(programs, build_scale()))
    assert [(part.program, len(part.notes)) for part in piece.parts] == [(40, 8), (56, 8)]


def test_twenty_parts_on_two_ports_keep_their_programs():
    expected = [(index // 10, index) for index in range(20)]
    channels = [*range(9), 10] * 2
    tracks = [
        build_meta_message("midi_port", port=port)
        + build_program_change(program, channel)
        + build_scale(4, channel)
        for (port, program), channel in zip(expected, channels, strict=True)
    ]
    piece = decode_midi(encode_midi(decode_midi(build_midi_bytes(*tracks))))
    assert [(part.port, part.program) for part in piece.parts] == expected


def test_gs_rhythm_part_is_drums():
    sysex = mido.Message("sysex", data=(0x41, 0x10, 0x42, 0x12, 0x40, 0x1A, 0x15, 2, 15))
    assert decode_midi(build_midi_bytes([(0, sysex), *build_scale(channel=10)])).parts[0].is_drum


def test_pickup_is_bar_zero():
    meters = build_meta_message("time_signature", numerator=1)
    meters += build_meta_message("time_signature", TICKS_PER_QUARTER, numerator=4)
    bars = decode_midi(build_midi_bytes(meters + build_scale(17))).bars
    assert [bars.get_number(index) for index in range(len(bars))] == [0, 1, 2, 3, 4]


def test_type_2_sequences_play_in_turn():
    assert decode_midi(build_midi_bytes(build_scale(), build_scale(), file_type=2)).seconds == 16


def test_wrappers_and_unknown_chunks_are_ignored():
    data = build_band_song()
    expected = extract_contents(decode_midi(data))
    with_unknown_chunk = data[:14] + b"XFIH\0\0\0\2ab" + data[14:]
    for variant in (wrap_in_riff(data), with_unknown_chunk, data + b"\x1a" * 40):
        assert extract_contents(decode_midi(variant)) == expected


@pytest.mark.parametrize("name", ["song.kar", "song.rmi", "SONG.MID"])
def test_every_midi_suffix_can_be_inspected(tmp_path, name):
    data = build_midi_bytes(build_scale())
    (tmp_path / name).write_bytes(wrap_in_riff(data) if name.endswith("rmi") else data)
    assert music_inspect(tmp_path / name)["notes"] == 16


def test_100_minutes_at_a_high_resolution_can_be_inspected(tmp_path):
    note = b"\0\x90\x3c\x40\xbc\x00\x80\x3c\0"  # 7,680 ticks, or 4 seconds
    (tmp_path / "long.mid").write_bytes(build_raw_file(note * 1500, division=960))
    actual = music_inspect(tmp_path / "long.mid")
    assert (actual["notes"], actual["seconds"]) == (1500, 6000)


def test_smpte_time_keeps_its_seconds():
    piece = decode_midi(build_raw_file(b"\0\x90\x3c\x40\x87\x68\x80\x3c\0", -(25 << 8) + 40))
    assert decode_midi(encode_midi(piece)).seconds == 1


def test_running_status_continues_after_sysex():
    data = build_raw_file(b"\0\x90\x3c\x40\0\xf0\1\xf7\x10\x3c\0\0\x3e\x40\x10\x3e\0")
    assert count_notes(decode_midi(data)) == 2


def test_recorded_clock_bytes_are_skipped():
    piece = decode_midi(build_raw_file(b"\0\x90\x3c\x40\x10\xf8\x10\xfe\x10\x3c\0"))
    assert piece.parts[0].notes[["start", "end"]].tolist() == [(0, 48)]


@pytest.mark.parametrize(
    ("name", "charset"),
    [
        ("Téléphone", "cp1252"),
        ("Flûte à bec", "latin1"),
        ("Copyright © 1998", "cp1252"),
        ("ピアノ", "shift_jis"),
        ("主旋律", "shift_jis"),
        ("Скрипка", "utf-8"),
    ],
)
def test_track_name_is_decoded_and_saved_byte_for_byte(name, charset):
    track = build_meta_message("track_name", name=f"{name}\0") + build_scale()
    piece = decode_midi(build_midi_bytes(track, charset=charset))
    assert piece.parts[0].name == name
    assert f"{name}\0".encode(charset) in encode_midi(piece)


def test_track_name_has_no_control_characters():
    track = build_meta_message("track_name", name="a\x1b[2J\nb") + build_scale()
    assert decode_midi(build_midi_bytes(track)).parts[0].name == "a [2J b"


@pytest.mark.parametrize(
    ("data", "expected_cause"),
    [
        (b"", "not a MIDI file"),
        (b"a shopping list", "not a MIDI file"),
        (build_midi_bytes(build_meta_message("text", text="silence")), "no notes"),
        (build_band_song()[:-500], "track 4"),
        (build_band_song()[:16], "0 of its 4 tracks"),
    ],
    ids=["empty", "text", "no notes", "truncated", "header only"],
)
def test_invalid_file_is_refused_with_its_name_and_cause(tmp_path, data, expected_cause):
    (tmp_path / "bad.mid").write_bytes(data)
    with pytest.raises(DescantError, match=f"bad.mid.*{expected_cause}"):
        read_midi(tmp_path / "bad.mid")


def test_piece_over_the_bar_limit_is_refused():
    with pytest.raises(DescantError, match="10,000 bars"):
        len(decode_midi(build_midi_bytes(build_note(0, 2**27, 60))).bars)
