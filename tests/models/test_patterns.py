"""The arranger's grids, patterns, voicings and grooves."""

from itertools import pairwise

import pytest

from descant.errors import DescantError
from descant.models.arranger.clashes import remove_clashes
from descant.models.arranger.grooves import GROOVE_NAMES, find_groove, load_groove
from descant.models.arranger.guitar import find_guitar_shape, is_fingerable
from descant.models.arranger.passage import Note, Passage, build_chord_scale
from descant.models.arranger.patterns import PATTERNS, find_pattern
from descant.models.arranger.pitched import render_pitched
from descant.models.arranger.voicing import Performer
from descant.models.representation.grid import Cell, Grid
from descant.score.instruments import INSTRUMENTS
from descant.score.theory import WHITE_KEYS, Chord
from tests.helpers.passages import build_passage


def render(name, role, instrument_name, passage, seed=0):
    instrument = INSTRUMENTS[instrument_name]
    performer = Performer(instrument, instrument.programs[0])
    return render_pitched(find_pattern(name, role), passage, performer, seed)


@pytest.mark.parametrize(
    ("measure_steps", "feel", "expected"),
    [
        ([48], "straight", [Cell(0, 18, "a"), Cell(18, 24, "b"), Cell(42, 48, "c")]),
        ([48], "swing", [Cell(0, 20, "a"), Cell(20, 24, "b"), Cell(44, 48, "c")]),
        ([24, 24], "straight", [Cell(0, 18, "a"), Cell(18, 24, "b"), Cell(42, 48, "c")]),
        ([36], "straight", [Cell(0, 12, "a"), Cell(30, 36, "c")]),
    ],
)
def test_grid_follows_the_feel_and_meter(measure_steps, feel, expected):
    assert Grid.parse("a- -b .. .c").list_cells(measure_steps, feel) == expected


def test_grid_with_uneven_bars_is_rejected():
    with pytest.raises(ValueError, match="equal length"):
        Grid.parse("x x | x")


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("E", (40, 47, 52, 56, 59, 64)),
        ("Am", (45, 52, 57, 60, 64)),
        ("C", (48, 52, 55, 60, 64)),
        ("D", (50, 57, 62, 66)),
        ("G", (43, 47, 50, 55, 59, 67)),
        ("F", (41, 48, 53, 57, 60, 65)),
    ],
)
def test_guitar_shapes_are_the_standard_ones(symbol, expected):
    assert find_guitar_shape(Chord.parse(symbol)) == expected


@pytest.mark.parametrize(
    ("pitches", "expected"),
    [({40, 76}, True), ({48, 64, 67}, True), ({41, 76}, False), ({40, 43}, False)],
)
def test_fingerable_pitches_need_separate_strings_within_reach(pitches, expected):
    assert is_fingerable(frozenset(pitches)) is expected


def test_chord_note_a_semitone_from_a_held_melody_note_is_removed():
    passage = build_passage("Cmaj7", melody=[Note(0, 48, 72)])
    chord = [Note(0, 48, pitch) for pitch in (64, 67, 71)]
    assert remove_clashes(chord, passage) == chord[:2]


def test_bass_walks_up_through_a_chord_change_on_one_root():
    chords = [Chord.parse(symbol) for symbol in ("C", "C7", "F")]
    passage = Passage([48] * 4, "straight", [0, 168, 192], chords, WHITE_KEYS)
    notes = render("quick march bass", "bass", "tuba", passage)
    *_, first, second = (note.pitch for note in notes)
    assert 0 < abs(second - first) <= 2


def test_bass_of_an_inverted_chord_alternates_with_its_root():
    notes = render("march bass", "bass", "tuba", build_passage("G7/D"))
    assert [note.pitch % 12 for note in notes] == [2, 7]


def test_chord_tone_replaces_its_degree_in_the_scale():
    assert build_chord_scale(Chord.parse("E7"), WHITE_KEYS) == WHITE_KEYS - {7} | {8}
    assert build_chord_scale(Chord.parse("Fm"), WHITE_KEYS) == WHITE_KEYS - {9, 11} | {8, 10}


@pytest.mark.parametrize("instrument_name", ["piano", "acoustic guitar", "viola", "celesta"])
def test_every_pitched_pattern_stays_in_range_and_inside_its_bars(instrument_name):
    instrument = INSTRUMENTS[instrument_name]
    passage = build_passage("C Am7 Bm7b5 E7", bar_steps=36)
    for role in ("bass", "harmony"):
        for name in PATTERNS[role]:
            notes = render(name, role, instrument_name, passage)
            assert notes, name
            for note in notes:
                assert instrument.min_pitch <= note.pitch <= instrument.max_pitch, name
                assert 0 <= note.start < note.end <= passage.step_count, name


@pytest.mark.parametrize("seed", range(4))
def test_walking_bass_takes_each_root_and_never_repeats_a_note(seed):
    passage = build_passage("Dm7 G7 Cmaj7 A7", feel="swing")
    notes = render("walking", "bass", "upright bass", passage, seed)
    assert [note.start for note in notes] == list(range(0, 192, 12))
    assert [note.pitch % 12 for note in notes[::4]] == [2, 7, 0, 9]
    assert all(0 < abs(first.pitch - second.pitch) <= 7 for first, second in pairwise(notes))


def test_chords_are_voiced_under_the_melody():
    melody = [Note(48 * bar, 48 * bar + 48, pitch) for bar, pitch in enumerate((67, 64, 65, 71))]
    notes = render("block chords", "harmony", "piano", build_passage("C Am F G", melody))
    assert all(note.pitch < melody[note.start // 48].pitch for note in notes)
    assert {note.pitch % 12 for note in notes if note.start == 96} == {5, 9, 0}


def test_chord_held_into_a_change_anticipates_it():
    notes = render("bebop comping", "harmony", "piano", build_passage("C F", feel="swing"))
    assert {note.pitch % 12 for note in notes if note.start == 44} == {5, 9, 0}


def test_every_groove_loads_with_patterns_for_each_part():
    assert len(GROOVE_NAMES) >= 40
    assert all(part.main for name in GROOVE_NAMES for part in load_groove(name).parts)


@pytest.mark.parametrize(
    ("word", "expected"), [("Bossa", "bossa nova"), ("half time", "half-time"), ("EDM", "dance")]
)
def test_groove_is_found_by_any_word_for_it(word, expected):
    assert find_groove(word).name == expected


def test_unknown_names_are_rejected_with_the_choices():
    with pytest.raises(DescantError, match=r"no groove 'zydeco'.*reggae"):
        find_groove("zydeco")
    with pytest.raises(DescantError, match=r"no drums pattern 'walking'.*backbeat"):
        find_pattern("walking", "drums")
