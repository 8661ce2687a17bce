"""MusicXML, as the schema and music21 read it."""

import re
from collections import Counter
from fractions import Fraction

import music21
import numpy as np
import pretty_midi
import pytest

from descant import DescantError, music_export, music_generate
from descant.score.midi import decode_midi
from descant.score.notation.engraving import engrave_svg
from descant.score.notation.musicxml import format_lead_sheet, format_musicxml
from tests.helpers import editing_cases as cases
from tests.helpers.musicxml import validate_musicxml
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    VERSE_CHORDS,
    build_band_song,
    build_control_change,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
    build_scale,
)

FLUTE = build_program_change(73)


def parse_musicxml(text):
    return music21.converter.parse(text, format="musicxml")


def convert_to_score(data, format_score=format_musicxml):
    text = format_score(decode_midi(data))
    validate_musicxml(text)
    return parse_musicxml(text)


def build_quarter_notes(pitches, velocity=80, start_tick=0):
    return [
        message
        for index, pitch in enumerate(pitches)
        for message in build_note(
            start_tick + index * TICKS_PER_QUARTER, TICKS_PER_QUARTER, pitch, 0, velocity
        )
    ]


def list_elements(score, class_name):
    return list(score.flatten().getElementsByClass(class_name))


def list_notes(score):
    return list(score.flatten().notes.getElementsNotOfClass("Harmony"))


def list_onsets(score):
    """List each pitched note that is not tied from the previous one, with its time in quarters."""
    return [
        (Fraction(event.offset), note.pitch.midi)
        for event in list_notes(score)
        for note in getattr(event, "notes", [event])
        if hasattr(note, "pitch") and (not note.tie or note.tie.type == "start")
    ]


def list_measures(part):
    return list(part.getElementsByClass("Measure"))


def check_against_midi(score, path, bar_count):
    tracks = [track for track in pretty_midi.PrettyMIDI(str(path)).instruments if not track.is_drum]
    expected = Counter(note.pitch for track in tracks for note in track.notes)
    assert Counter(pitch for _, pitch in list_onsets(score.toSoundingPitch())) == expected
    for part in score.parts:
        assert [bar.number for bar in list_measures(part)] == list(range(1, bar_count + 1))
        assert all(bar.duration == bar.barDuration for bar in list_measures(part))


@pytest.mark.parametrize(("text", "meter"), [("swing jazz", "4/4"), ("folk", "6/8"), ("", "7/8")])
def test_generated_piece_has_its_bars_pitches_key_and_tempo(text, meter):
    result = music_generate(
        text, instruments="flute, piano, bass", bars=4, meter=meter, key="F# minor", tempo=96,
        seed=1, audio=False,
    )  # fmt: skip
    with open(music_export(result["id"], format="musicxml")["files"]["musicxml"]) as file:
        musicxml = file.read()
    validate_musicxml(musicxml)
    score = parse_musicxml(musicxml)
    check_against_midi(score, result["files"]["midi"], 4)
    assert list_elements(score, "Key")[0].name == "F# minor"
    assert list_elements(score, "TimeSignature")[0].ratioString == meter
    mark = list_elements(score, "MetronomeMark")[0]
    assert (mark.number, mark.referent.quarterLength) == (96, 1.5 if meter == "6/8" else 1)


@pytest.mark.slow
@pytest.mark.parametrize("jitter_beats", [0, 0.4])
def test_band_file_has_its_bars_pitches_and_section_names(tmp_path, jitter_beats):
    data = build_band_song(jitter_beats=jitter_beats)
    (tmp_path / "song.mid").write_bytes(data)
    score = convert_to_score(data)
    check_against_midi(score, tmp_path / "song.mid", len(decode_midi(data).bars))
    assert len(score.parts) == 5  # the piano has two staves
    assert list_elements(score.parts[-1], "PercussionClef")
    assert "Verse" in [mark.content for mark in list_elements(score, "RehearsalMark")]


def test_piece_without_drums_or_markers_has_rehearsal_letters():
    score = convert_to_score(cases.build_key_change_file())
    assert [mark.content for mark in list_elements(score, "RehearsalMark")][:1] == ["A"]


def test_pickup_triplets_ties_and_meter_change_are_written_as_played():
    quarter, third = TICKS_PER_QUARTER, TICKS_PER_QUARTER // 3
    notes = [
        (0, quarter, 67),
        *((quarter + index * third, third, 72 + index) for index in range(3)),
    ]
    notes += [(3 * quarter, 4 * quarter, 76), (7 * quarter, quarter, 74)]
    track = [
        *build_meta_message("time_signature", numerator=1),
        *build_meta_message("time_signature", quarter, numerator=4),
        *build_meta_message("time_signature", 5 * quarter, numerator=3),
        *(message for note in notes for message in build_note(*note)),
    ]
    score = convert_to_score(build_midi_bytes(FLUTE + track))
    bars = list_measures(score.parts[0])
    assert [(bar.number, bar.duration.quarterLength) for bar in bars] == [(0, 1), (1, 4), (2, 3)]
    meters = [bar.timeSignature and bar.timeSignature.ratioString for bar in bars]
    assert meters == ["4/4", None, "3/4"]
    assert list_onsets(score) == [(Fraction(start, quarter), pitch) for start, _, pitch in notes]
    actual_lengths = [note.quarterLength for note in list_notes(score.stripTies())]
    assert actual_lengths == [Fraction(length, quarter) for _, length, _ in notes]


def test_held_note_has_its_own_voice():
    track = build_note(0, 4 * TICKS_PER_QUARTER, 57) + build_quarter_notes([69, 68, 68, 69])
    score = convert_to_score(build_midi_bytes(build_program_change(40) + track))
    moving, sustained = list_measures(score.parts[0])[0].voices
    assert [note.quarterLength for note in list_notes(sustained)] == [4]
    assert [note.name for note in list_notes(moving)] == ["A", "G#", "G#", "A"]


def test_two_hands_share_one_grand_staff():
    text = format_musicxml(decode_midi(cases.build_two_hands_file()))
    assert (text.count("<score-part "), text.count("<staves>2</staves>")) == (1, 1)
    upper, lower = parse_musicxml(text).parts
    assert (len(list_onsets(upper)), len(list_onsets(lower))) == (32, 24)


@pytest.mark.parametrize(
    ("signature", "pitches", "expected"),
    [
        ("Am", [69, 72, 76, 75, 76, 72, 71, 69], "A C E D# E C B A"),
        ("C", [72, 76, 79, 81, 80, 79, 76, 72], "C E G A A- G E C"),
        ("C", [72, 76, 79, 80, 81, 79, 76, 72], "C E G G# A G E C"),
        ("Gm", [67, 70, 74, 70, 69, 66, 62, 67], "G B- D B- A F# D G"),
    ],
    ids=["neighbor note", "descending", "ascending", "leading note"],
)
def test_chromatic_note_is_spelled_by_voice_leading(signature, pitches, expected):
    track = (
        FLUTE + build_meta_message("key_signature", key=signature) + build_quarter_notes(pitches)
    )
    actual = [note.name for note in list_notes(convert_to_score(build_midi_bytes(track)))]
    assert actual == expected.split()


@pytest.mark.parametrize(
    ("program", "semitones", "expected_sharps"), [(71, 2, 2), (65, 9, 3), (66, 14, 2), (60, 7, 1)]
)
def test_transposing_instrument_has_written_pitch(program, semitones, expected_sharps):
    track = build_program_change(program) + cases.build_melody(shift=-12)
    score = convert_to_score(build_midi_bytes(track))
    expected = [pitch - 12 for bar in cases.MELODY_BARS for pitch in bar]
    assert [pitch - semitones for _, pitch in list_onsets(score)] == expected
    assert [pitch for _, pitch in list_onsets(score.toSoundingPitch())] == expected
    assert list_elements(score, "KeySignature")[0].sharps == expected_sharps


def test_key_signature_follows_a_modulation():
    score = convert_to_score(cases.build_key_change_file(has_signatures=False))
    actual = [(key.offset, key.sharps) for key in list_elements(score.parts[0], "KeySignature")]
    assert actual == [(0, 0), (64, -3)]


def test_chord_symbols_are_harmony_elements():
    symbols = list_elements(convert_to_score(build_band_song()), "ChordSymbol")
    actual = [symbol.figure for symbol in symbols if 16 <= symbol.offset < 48]
    assert actual == VERSE_CHORDS.split()


def test_dynamics_follow_velocities_and_ignore_accents():
    pitches = [60, 64, 67, 64] * 4
    track = build_quarter_notes(pitches, 48) + build_quarter_notes(pitches, 97, 4 * cases.BAR_TICKS)
    track += build_note(cases.BAR_TICKS, TICKS_PER_QUARTER, 72, 0, 120)
    dynamics = list_elements(convert_to_score(build_midi_bytes(FLUTE + track)), "Dynamic")
    assert [(dynamic.offset, dynamic.value) for dynamic in dynamics] == [(0, "p"), (16, "f")]


@pytest.mark.parametrize(
    ("beat_tempos", "expected"),
    [
        (np.random.default_rng(0).permutation(np.linspace(70, 130, 64)), ["Rubato", "97"]),
        ([100] * 32 + [140] * 32, ["100", "140"]),
        ([100] * 16 + [*np.linspace(100, 60, 16)] + [100] * 32, ["100", "rit.", "a tempo"]),
        ([100] * 32 + [*np.linspace(130, 70, 32)], ["100", "rit.", "130"]),
    ],
    ids=["rubato", "step", "ritardando", "step into a ramp"],
)
def test_tempo_marks_summarize_the_tempo_map(beat_tempos, expected):
    track = FLUTE + build_scale(64)
    for index, tempo in enumerate(beat_tempos):
        track += build_meta_message(
            "set_tempo", index * TICKS_PER_QUARTER, tempo=round(6e7 / tempo)
        )
    text = format_musicxml(decode_midi(build_midi_bytes(track)))
    validate_musicxml(text)
    assert [
        mark.strip() for mark in re.findall(r">([^<]+)</(?:words|per-minute)>", text)
    ] == expected


def test_doubled_pitch_is_written_once():
    track = FLUTE + build_scale(4) + build_note(5, TICKS_PER_QUARTER - 10, 60)
    assert [pitch for _, pitch in list_onsets(convert_to_score(build_midi_bytes(track)))] == [
        60,
        61,
        62,
        63,
    ]


def test_swung_eighths_are_written_straight():
    track = []
    for beat in range(16):
        track += build_note(480 * beat, 300, 60) + build_note(480 * beat + 320, 150, 64)
    score = convert_to_score(build_midi_bytes(FLUTE + track))
    assert {note.quarterLength for note in list_notes(score)} == {0.5}
    assert list_elements(score, "TextExpression")[0].content.strip() == "Swing"


@pytest.mark.parametrize(
    "texts",
    [["Hel", "lo ", "wörld \r"], ["Hel-", "lo", "wörld"], ["/Hel", "lo", " wörld"]],
    ids=["RP-026", "hyphens", "karaoke"],
)
def test_lead_sheet_has_the_melody_chords_and_lyrics(texts):
    track = cases.build_header("Piano", 0) + cases.build_melody() + cases.build_triads()
    for index, text in zip((0, 1, 3), texts, strict=True):
        track += build_meta_message("lyrics", index * TICKS_PER_QUARTER, text=text)
    score = convert_to_score(build_midi_bytes(track, charset="utf-8"), format_lead_sheet)
    (part,) = score.parts
    assert [pitch for _, pitch in list_onsets(part)] == [
        pitch for bar in cases.MELODY_BARS for pitch in bar
    ]
    assert [symbol.figure for symbol in list_elements(part, "ChordSymbol")][:3] == ["C", "F", "G"]
    lyrics = [
        (note.offset, lyric.text, lyric.syllabic)
        for note in list_notes(part)
        for lyric in note.lyrics
    ]
    assert lyrics == [(0, "Hel", "begin"), (1, "lo", "end"), (3, "wörld", "single")]


def test_track_name_stays_text_in_the_score_and_its_svg():
    track = build_meta_message("track_name", name="<b>&\x07x") + FLUTE + build_scale()
    text = format_musicxml(decode_midi(build_midi_bytes(track, build_scale(channel=1))))
    name = parse_musicxml(text).parts[0].partName
    assert name.startswith("<b>&") and name.isprintable()
    assert "&lt;b" in engrave_svg(text, 2100)


def test_bar_range_has_the_same_notes_as_the_whole_score():
    piece = decode_midi(build_band_song())
    whole = parse_musicxml(format_musicxml(piece, "", [0]))
    excerpt = parse_musicxml(format_musicxml(piece, "", [0], range(8, 12)))
    assert [bar.number for bar in list_measures(excerpt.parts[0])] == [9, 10, 11, 12]
    expected = [(time - 32, pitch) for time, pitch in list_onsets(whole) if 32 <= time < 48]
    assert list_onsets(excerpt) == expected


@pytest.mark.parametrize("track_count", [1, 100], ids=["ties", "staves"])
def test_small_file_with_a_huge_score_is_refused(track_count):
    length = 700 * cases.BAR_TICKS
    pitches = range(20, 20 + 100 // track_count)
    track = FLUTE + [message for pitch in pitches for message in build_note(0, length, pitch)]
    with pytest.raises(DescantError, match="limit is 60,000"):
        format_musicxml(decode_midi(build_midi_bytes(*[track] * track_count)))


def test_svg_embeds_the_font_whose_widths_its_text_is_laid_out_with():
    svg = engrave_svg(format_musicxml(decode_midi(build_band_song())), 2100)
    assert re.search(r"@font-face\s*{\s*font-family:\s*['\"]?Liberation", svg)


@pytest.mark.parametrize(("program", "expected_count"), [(0, 3), (73, 0)])
def test_pedal_marks_start_on_the_chords_that_they_hold(program, expected_count):
    pedal = [
        message
        for tick in (0, 1920, 3840)
        for message in build_control_change(64, 127, 0, tick + 150)
        + build_control_change(64, 0, 0, tick + 1930)
    ]
    data = build_midi_bytes(build_program_change(program) + cases.build_triads() + pedal)
    validate_musicxml(text := format_musicxml(decode_midi(data)))
    measures = text.split("<measure ")[1:6]
    actual = [re.findall(r'pedal type="(\w+)"', measure) for measure in measures]
    expected = [["start"], ["stop", "start"], ["stop", "start"], ["stop"], []]
    assert actual == (expected if expected_count else [[]] * 5)
    assert not any(
        re.search(r"<pedal [^>]*></direction-type><offset", measure) for measure in measures
    )
    assert engrave_svg(text, 2100).count('class="pedal"') >= expected_count


@pytest.mark.parametrize(
    ("track_name", "program", "other_track", "expected"),
    [
        ("81", 73, build_scale(channel=1), "Flute"),
        ("Recital take 2", 73, [], "Flute"),
        ("Melody", 56, build_scale(channel=1), "Melody (trumpet in B♭)"),
    ],
)
def test_staff_is_named_so_that_its_player_can_find_it(track_name, program, other_track, expected):
    data = build_midi_bytes(cases.build_header(track_name, program) + build_scale(), other_track)
    assert convert_to_score(data).parts[0].partName == expected


def test_late_note_of_played_timing_is_written_on_its_beat():
    delays = [7, -9, 55, 11, -6, 13, 8, -12]
    notes = [
        message
        for index, delay in enumerate(delays)
        for message in build_note(480 * index + delay, 400, 72 + index)
    ]
    score = convert_to_score(build_midi_bytes(FLUTE + notes))
    assert [note.offset for note in score.flatten().getElementsByClass("Note")] == [*range(8)]
