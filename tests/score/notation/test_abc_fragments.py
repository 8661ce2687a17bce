"""ABC and note-name fragments, read and written."""

from fractions import Fraction

import numpy as np
import pytest

from descant.errors import DescantError
from descant.score.notation.abc import AbcBar, format_fragment, parse_fragment
from descant.score.notation.fragment import quantize_fragment
from descant.score.notation.note_names import format_pitch, parse_pitch
from descant.score.piece import build_notes
from descant.score.theory import Key, Meter

G_MAJOR = Key.parse("G major")


def parse_rows(text, center_pitch=67):
    fragment = parse_fragment(text, G_MAJOR, Meter(), center_pitch)
    return [
        (round(float(note.onset), 2), note.pitch, round(float(note.duration), 2))
        for note in fragment.notes
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("B2 B2 A2 G2 | A2 F2 d4",
         [(0, 71, 1), (1, 71, 1), (2, 69, 1), (3, 67, 1), (4, 69, 1), (5, 66, 1), (6, 74, 2)]),
        ("B2 A2", [(0, 71, 1), (1, 69, 1)]),
        ("E4 F4 Bb4:2", [(0, 64, 1), (1, 65, 1), (2, 70, 2)]),
        ("E4 Bb4", [(0, 64, 1), (1, 70, 1)]),
        ("E4, r, C4+G4", [(0, 64, 1), (2, 60, 1), (2, 67, 1)]),
        ("A B C", [(0, 69, 1), (1, 71, 1), (2, 72, 1)]),
        ("E4 G4 A4 | C5", [(0, 64, 1), (1, 67, 1), (2, 69, 2), (4, 72, 4)]),
        ("=F4 F4- | F4 F4", [(0, 65, 2), (2, 65, 4), (6, 66, 2)]),
        ("(3CDE z A>B c/", [(0, 60, .33), (.33, 62, .33), (.67, 64, .33), (1.5, 69, .75),
                            (2.25, 71, .25), (2.5, 72, .25)]),
        ('X:1\nT:A tune\nM:3/4\nL:1/4\nK:F\n"Bb"[B,D]3 |', [(0, 58, 3), (0, 62, 3)]),
        ("|: C8 |1 D8 :|2 E8 |]", [(0, 60, 4), (4, 62, 4), (8, 60, 4), (12, 64, 4)]),
    ],
)  # fmt: skip
def test_fragment_has_expected_notes(text, expected):
    assert parse_rows(text) == expected


def test_low_note_names_are_kept_for_a_bass():
    assert parse_rows("B2 A2", center_pitch=40) == [(0, 47, 1), (1, 45, 1)]


def test_short_first_bar_is_a_pickup():
    assert parse_fragment("D2 | G8", G_MAJOR, Meter()).pickup == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c8 c8 | d8", "Bar 1 of the notes lasts 8 quarter notes; its meter has 4"),
        ("c2 ? d", r"at '\? d'"),
        ("| |", "no notes"),
        ("c/0", "not a positive fraction"),
        ("c''''''", "outside MIDI's range"),
        ("K:H\nc", "not a key"),
        ("Z9999", "limit of 2,000 bars"),
    ],
)
def test_invalid_fragment_is_refused(text, message):
    with pytest.raises(DescantError, match=message):
        parse_rows(text)


@pytest.mark.parametrize("seed", range(40))
def test_written_fragment_reads_back_exactly(seed):
    rng = np.random.default_rng(seed)
    step = int(rng.choice([120, 160]))
    start = rng.integers(0, 3360 // step, 14) * step
    end = start + rng.integers(1, 12, 14) * step
    notes = build_notes(start, end, rng.integers(50, 80, 14), 90)
    expected = quantize_fragment(notes, 480, 0, 3360)
    bars = [
        AbcBar(Fraction(4), Meter(), G_MAJOR),
        AbcBar(Fraction(3), Meter(3, 4), Key.parse("Eb")),
    ]
    assert parse_fragment(format_fragment(expected, bars), Key.parse("C"), Meter()) == expected
    assert {(int(note.onset * 480), note.pitch) for note in expected.notes} == set(
        notes[["start", "pitch"]].tolist()
    )


def test_every_pitch_name_reads_back():
    for key in (G_MAJOR, Key.parse("Gb"), Key.parse("C# major")):
        assert [parse_pitch(format_pitch(pitch, key)) for pitch in range(1, 127)] == list(
            range(1, 127)
        )
