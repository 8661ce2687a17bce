"""Melodic figures, and the search that gives them pitches."""

from itertools import pairwise

import numpy as np
import pytest

from descant.models.arranger.grooves import GROOVE_NAMES, load_groove
from descant.models.arranger.melody.figures import load_figure_table
from descant.models.arranger.melody.search import LineStyle, Slot, search_melody
from descant.models.representation.grid import Grid
from descant.score.theory import Chord
from tests.helpers.passages import build_passage

STYLE = LineStyle(72, range(60, 85))


def search_pitches(slots, symbols, seed=0):
    notes = search_melody(slots, build_passage(symbols), STYLE, np.random.default_rng(seed))
    assert [note[:2] for note in notes] == [slot[:2] for slot in slots]
    return [note.pitch for note in notes]


def build_slots(gestures, step_count=6):
    starts = range(0, step_count * len(gestures), step_count)
    return [
        Slot(start, start + step_count, gesture)
        for start, gesture in zip(starts, gestures, strict=True)
    ]


def test_every_groove_has_motifs_cadences_and_valid_ornaments():
    for groove in map(load_groove, GROOVE_NAMES):
        for name in groove.rhythm + groove.solo_rhythm:
            table = load_figure_table(name)
            assert table.figures["motifs"] and table.figures["cadences"], name
            assert all(len(Grid.parse(text).beats) == 1 for text in table.ornaments), name


@pytest.mark.parametrize("seed", range(4))
def test_gestures_set_the_direction_of_each_interval(seed):
    pitches = search_pitches(build_slots("xuurDLdd"), "C", seed)
    assert np.sign(np.diff(pitches)).tolist() == [1, 1, 0, -1, 1, -1, -1]


@pytest.mark.parametrize("seed", range(4))
def test_held_notes_are_chord_tones_and_the_last_is_the_tonic_by_step(seed):
    symbols = ["Am", "E7", "Dm", "G", "C"]
    *slots, last = build_slots("xxxxx", 48)
    pitches = search_pitches([*slots, last._replace(goal="final")], " ".join(symbols), seed)
    for pitch, symbol in zip(pitches, symbols, strict=True):
        assert pitch % 12 in Chord.parse(symbol).pitch_classes
    assert pitches[-1] % 12 == 0
    assert abs(pitches[-1] - pitches[-2]) in (1, 2)


def test_chromatic_note_rises_a_semitone_to_a_chord_tone():
    _, approach, target = search_pitches(build_slots("xcx"), "C")
    assert target - approach == 1
    assert target % 12 in (0, 4, 7)


def test_line_keeps_a_draft_that_fits_its_chord():
    draft = [76, 74, 72, 74, 76, 77, 79, 77]
    slots = [s._replace(guide=pitch) for s, pitch in zip(build_slots("x" * 8), draft, strict=True)]
    pitches = search_pitches(slots, "C")
    assert sum(pitch == guide for pitch, guide in zip(pitches, draft, strict=True)) >= 6


def test_restatement_over_another_chord_keeps_the_contour():
    motif = build_slots("xxxx", 12)
    restatement = [Slot(s.start + 48, s.end + 48, source=index) for index, s in enumerate(motif)]
    pitches = search_pitches(motif + restatement, "C Dm")
    first, second = (
        [np.sign(after - before) for before, after in pairwise(bar)]
        for bar in (pitches[:4], pitches[4:])
    )
    assert first == second
