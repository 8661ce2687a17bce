"""New pieces have their style's pattern, an energy curve, clean harmony and expression."""

import io
from functools import cache
from pathlib import Path

import mido
import numpy as np
import pytest

import descant
from descant.errors import DescantError
from descant.evaluation.music.copying import MelodyIndex
from descant.evaluation.music.excerpts import analyze_midi
from descant.evaluation.styles.bars import PieceBars, find_hits
from descant.evaluation.styles.checks import BEATS, CHECKS, KICKS, SNARES
from descant.score import events as midi_events
from descant.score.midi import decode_midi
from descant.score.theory import Chord, Key

STYLES = (
    "reggae", "bossa nova", "jazz", "edm", "reggaeton", "thrash metal", "boogie woogie", "waltz",
    "jig", "string quartet", "movie trailer",
)  # fmt: skip


def generate_midi(text, **controls):
    result = descant.music_generate(text, **{"seed": 11, "audio": False, **controls})
    return result, Path(result["files"]["midi"]).read_bytes()


@cache
def generate_piece(text):
    result, midi = generate_midi(text)
    return result, decode_midi(midi)


def select_notes(piece, part_index, section):
    first, last = section["bars"]
    start_tick, end_tick = piece.bars.line_ticks[[first - 1, last]]
    notes = piece.parts[part_index].notes
    return notes[(notes["start"] >= start_tick) & (notes["start"] < end_tick)]


def count_playing_parts(piece, section):
    return sum(len(select_notes(piece, index, section)) > 2 for index in range(len(piece.parts)))


def list_controller_values(piece, part, controller):
    status = midi_events.CONTROL | part.channel
    return [
        event.data[2] for event in piece.events if event.data[:2] == bytes([status, controller])
    ]


@pytest.mark.parametrize("style", STYLES)
def test_style_has_its_pattern_and_pop_does_not(style):
    assert CHECKS[style](PieceBars(generate_piece(style)[1]))
    assert not CHECKS[style](PieceBars(generate_piece("pop")[1]))


def test_chorus_returns_with_a_higher_melody_and_more_parts():
    result, piece = generate_piece("pop")
    verse = next(section for section in result["sections"] if section["name"] == "verse")
    choruses = [section for section in result["sections"] if section["name"] == "chorus"]
    first, second = (select_notes(piece, 0, section)["pitch"] for section in choruses[:2])
    assert first[:8].tolist() == second[:8].tolist()
    assert first.mean() > select_notes(piece, 0, verse)["pitch"].mean() + 1
    counts = [
        count_playing_parts(piece, item) for item in (result["sections"][0], verse, choruses[-1])
    ]
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("style", ["pop", "waltz", "jig", "string quartet"])
def test_melody_reaches_the_final_tonic_by_step(style):
    result, piece = generate_piece(style)
    notes = np.concatenate([part.notes for part in piece.parts if not part.is_drum])
    final_pitches = notes["pitch"][notes["start"] >= piece.bars.line_ticks[-2]]
    tonic = Key.parse(result["key"]).tonic
    assert final_pitches.min() % 12 == tonic
    endings = [
        part.notes["pitch"][-2:]
        for part, facts in zip(piece.parts, result["parts"], strict=True)
        if facts["role"] in ("melody", "counter") and part.notes["end"][-1] == piece.end_tick
    ]
    assert any(last % 12 == tonic and 1 <= abs(last - before) <= 2 for before, last in endings)


def test_chord_parts_play_only_tones_of_the_stated_chords():
    symbols = ["Am", "F", "Dm7", "E7"]
    result, midi = generate_midi("soul", chords=" ".join(symbols), bars=16, key="Am", tempo=100)
    piece = decode_midi(midi)
    for part, facts in zip(piece.parts, result["parts"], strict=True):
        if facts["role"] in ("harmony", "pad"):
            bars = piece.bars.get_index_at(part.notes["start"])
            for pitch, bar in zip(part.notes["pitch"][bars < 15], bars[bars < 15], strict=True):
                assert pitch % 12 in Chord.parse(symbols[bar % 4]).pitch_classes


def test_stated_energy_sets_the_line_up_and_the_level():
    sections = [{"name": "a", "bars": 4, "energy": 0.15}, {"name": "b", "bars": 4, "energy": 0.95}]
    result, midi = generate_midi("pop", sections=sections)
    piece = decode_midi(midi)
    low, high = result["sections"]
    assert count_playing_parts(piece, low) + 3 <= count_playing_parts(piece, high)
    velocities = [select_notes(piece, 0, section)["velocity"].mean() for section in (low, high)]
    assert velocities[0] + 15 < velocities[1]


def test_section_groove_replaces_the_drum_pattern():
    sections = [{"name": "a", "bars": 4}, {"name": "b", "bars": 6, "groove": "half time"}]
    _, midi = generate_midi("rock", sections=sections)
    (drums,) = (part for part in PieceBars(decode_midi(midi)).parts if part.is_drum)
    assert [find_hits(drums.bars[bar], SNARES) & BEATS for bar in (1, 5)] == [{12, 36}, {24}]


def test_unknown_groove_is_rejected():
    with pytest.raises(DescantError, match=r"sections\[0\]\.groove.*no groove 'zydeco'"):
        generate_midi("rock", sections=[{"name": "a", "groove": "zydeco"}])


def test_like_takes_the_rhythm_of_a_file(tmp_path):
    path = tmp_path / "reference.mid"
    path.write_bytes(generate_midi("reggae", bars=16)[1])
    _, midi = generate_midi("", like=str(path), bars=16, seed=3)
    assert PieceBars(decode_midi(midi)).has_drums(lambda bar: find_hits(bar, KICKS) == {24})


def test_two_seeds_of_one_style_share_no_melody():
    first, second = (analyze_midi(generate_midi("jig", bars=32, seed=seed)[1]) for seed in (1, 2))
    assert MelodyIndex([first]).find_longest_match(second) <= 1


def test_jazz_has_its_kit_and_a_lead_that_bends():
    _, piece = generate_piece("jazz")
    assert [part.program for part in piece.parts if part.is_drum] == [32]
    status = midi_events.BEND | piece.parts[0].channel
    bends = [event.data[1:] for event in piece.events if event.data[0] == status]
    assert len(set(bends)) > 2
    assert bends[-1] == bytes([0, 64])


def test_quartet_swells_and_slows_at_the_end():
    _, piece = generate_piece("string quartet")
    levels = list_controller_values(piece, piece.parts[0], midi_events.EXPRESSION)
    assert min(levels) < levels[-1] == 127
    microseconds = list(piece.tempos.values())
    assert microseconds[-1] > 1.2 * microseconds[0]


def test_stated_tempo_has_no_rubato():
    _, midi = generate_midi("string quartet", tempo=100, bars=16)
    assert len(decode_midi(midi).tempos) == 1


def list_key_signatures(midi):
    messages = mido.MidiFile(file=io.BytesIO(midi))
    return [message.key for message in messages if message.type == "key_signature"]


def test_episode_is_in_a_related_key_unless_the_key_is_stated():
    keys = list_key_signatures(generate_midi("a classical piano piece in a minor key")[1])
    assert keys[0] == keys[-1] != keys[1]
    assert list_key_signatures(generate_midi("classical piano", key="D major")[1]) == ["D"]


def test_march_ends_on_a_short_chord_unless_an_ending_is_stated():
    def measure_last_note_beats(**controls):
        piece = decode_midi(generate_midi("a march", **controls)[1])
        note = piece.parts[0].notes[-1]
        return (note["end"] - note["start"]) / piece.ticks_per_quarter

    assert measure_last_note_beats() <= 1 < measure_last_note_beats(ending="cadence")


def test_fast_means_fast_for_the_style():
    assert generate_midi("fast bebop", bars=8)[0]["tempo"] >= 200


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("a jazz waltz for piano trio", ["piano", "upright bass", "drums"]),
        ("a piano trio", ["violin", "piano", "cello"]),
    ],
)
def test_piano_trio_depends_on_the_genre(text, expected_names):
    names = [part["name"] for part in generate_midi(text, bars=4)[0]["parts"]]
    assert sorted(names) == sorted(expected_names)


def test_only_named_instrument_leads_if_the_style_has_it_as_a_lead():
    lead = generate_midi("blues with electric guitar", bars=12)[0]["parts"][0]
    assert (lead["name"], lead["role"]) == ("electric guitar", "melody")


def test_named_instrument_plays_although_its_part_would_have_left():
    sections = [{"name": "climax", "bars": 4, "energy": 0.95}]
    names = ["trumpet", "strings", "piano", "harp", "contrabass"]
    result, _ = generate_midi("", groove="trailer", instruments=names, sections=sections)
    assert sorted(part["name"] for part in result["parts"]) == sorted(names)


@pytest.mark.parametrize("text", ["a dance track that builds to a drop", "house with a big drop"])
def test_requested_drop_has_bass_and_its_breakdown_has_none(text):
    result, piece = generate_piece(text)
    drop, breakdown = (
        next(section for section in result["sections"] if section["name"] == name)
        for name in ("drop", "breakdown")
    )
    bass_index = [part["role"] for part in result["parts"]].index("bass")
    assert len(select_notes(piece, bass_index, breakdown)) == 0
    assert len(select_notes(piece, bass_index, drop)) >= 32
