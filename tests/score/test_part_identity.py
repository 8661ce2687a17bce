import io

import mido
import numpy as np
import pytest

from descant.score.graph import ParseGraph
from descant.score.hands import find_hands
from descant.score.lines import compute_left_hand_mask
from descant.score.midi import decode_midi, encode_midi
from descant.score.part_identity import attach_graph, mark_drums
from descant.score.piece import build_notes
from descant.score.theory import Key
from tests.helpers import editing_cases as cases
from tests.helpers.songs import build_midi_bytes, build_note, build_program_change


def list_note_ons(data):
    messages = (message for message in mido.MidiFile(file=io.BytesIO(data)))
    return sorted((note.channel, note.note) for note in messages if note.type == "note_on")


@pytest.mark.parametrize("name", ["Drums", "Kit 1", "Schlagzeug", "Track 3"])
def test_drums_on_a_pitched_channel_are_recognized_by_name_or_pattern(name):
    piece = decode_midi(cases.build_one_channel_file(name))
    assert [(part.is_drum, part.channel) for part in piece.parts] == [
        (False, 0),
        (False, 0),
        (True, 0),
    ]


@pytest.mark.parametrize(
    ("name", "program"), [("Steel drums", None), ("Drum & Bass lead", None), ("Drums", 114)]
)
def test_pitched_part_named_like_drums_stays_pitched(name, program):
    track = cases.build_header(name, program) + cases.build_melody(shift=-12)
    assert not decode_midi(build_midi_bytes(track)).parts[0].is_drum


def test_bass_line_on_kit_pitches_stays_pitched():
    pitches = [35, 38, 42, 38, 40, 42, 36, 38] * 4
    track = [
        message
        for index, pitch in enumerate(pitches)
        for message in build_note(240 * index, 200, pitch)
    ]
    assert not decode_midi(build_midi_bytes(track)).parts[0].is_drum


@pytest.mark.parametrize(("part_index", "is_drum"), [(2, False), (1, True)])
def test_drum_correction_survives_a_round_trip(part_index, is_drum):
    piece = decode_midi(cases.build_one_channel_file())
    piece = mark_drums(mark_drums(piece, part_index, not is_drum), part_index, is_drum)
    assert decode_midi(encode_midi(piece)).parts[part_index].is_drum == is_drum


@pytest.mark.parametrize(
    ("data", "channel_count"),
    [
        (cases.build_channel_per_string_file(), 6),
        (cases.build_mpe_file(), 15),
        (cases.build_mpe_file(is_configured=False), 15),
    ],
    ids=["strings", "MPE", "rotation"],
)
def test_multichannel_instrument_is_one_part_and_keeps_its_channels(data, channel_count):
    piece = decode_midi(data)
    (part,) = piece.parts
    assert (len(part.channels), part.is_drum) == (channel_count, False)
    assert list_note_ons(encode_midi(piece)) == list_note_ons(data)


def test_two_guitars_of_a_type_0_file_stay_apart():
    track = build_program_change(25, 0) + build_program_change(25, 1)
    track += cases.build_melody((0,)) + cases.build_triads(1)
    assert len(decode_midi(build_midi_bytes(track, file_type=0)).parts) == 2


def test_stored_graph_with_a_role_for_each_channel_is_attached_to_the_merged_part():
    graph = ParseGraph(Key.parse("C"), (), (), ("bass", *["counter"] * 4, "melody"))
    piece = attach_graph(decode_midi(cases.build_channel_per_string_file()), graph)
    assert piece.graph.roles == ("melody",)


def test_hands_are_paired_but_a_stereo_pair_is_not():
    assert find_hands(decode_midi(cases.build_two_hands_file())) == {0: "right", 1: "left"}
    stereo = [cases.build_header(name) + cases.build_melody() for name in ("Organ L", "Organ R")]
    assert find_hands(decode_midi(build_midi_bytes(*stereo))) == {}


def test_left_hand_keeps_a_chord_that_crosses_middle_c():
    pitches = np.tile([55, 59, 62, 79], 4)
    starts = np.repeat(np.arange(4) * 480, 4)
    notes = build_notes(starts, starts + 400, pitches, 80)
    assert compute_left_hand_mask(notes, 480).tolist() == (pitches < 79).tolist()
