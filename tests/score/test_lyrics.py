"""Syllables, their stresses, and their alignment to notes."""

import io

import mido
import numpy as np
import pytest

from descant.errors import DescantError
from descant.score.lyrics.setting import set_lyrics
from descant.score.lyrics.syllables import parse_lyrics
from descant.score.midi import encode_midi
from descant.score.piece import Part, Piece, build_notes

TICKS_PER_QUARTER = 480


def build_melody(beat_lengths):
    ends = np.cumsum(beat_lengths) * TICKS_PER_QUARTER
    notes = build_notes(np.append(0, ends[:-1]), ends, 60 + np.arange(len(ends)), 90)
    return Piece(TICKS_PER_QUARTER, [Part("voice", 0, notes, 1, 0)])


def set_and_read(piece, text):
    """Return the beat of each lyric event, by its text."""
    with_lyrics = set_lyrics(piece, 0, 0, piece.end_tick, parse_lyrics(text))
    track = mido.MidiFile(file=io.BytesIO(encode_midi(with_lyrics))).tracks[1]
    beats = np.cumsum([message.time for message in track]) / TICKS_PER_QUARTER
    pairs = zip(track, beats.tolist(), strict=True)
    return {message.text: beat for message, beat in pairs if message.type == "lyrics"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Beautiful morning,", "BEAU ti ful MOR ning,"),
        ("the little lonely river", "the LIT tle LONE ly RI ver"),
        ("remember to believe", "re MEM ber to be LIEVE"),
        ("didn’t we keep runnin'", "DID n’t we KEEP RUN nin'"),
        ("a quiet hal-le-lu-jah", "a QUI et hal le LU jah"),
        ("glorpastic", "glor PAS tic"),
        ("さくら", "さ く ら"),
    ],
)
def test_words_are_split_into_syllables_with_their_stress(text, expected):
    (line,) = parse_lyrics(text)
    actual = [item.text.upper() if item.stress == 1 else item.text.lower() for item in line]
    assert " ".join(actual) == expected


def test_lines_end_at_any_line_break():
    assert [len(line) for line in parse_lyrics("one two\r\nthree / four five six\n\n")] == [2, 1, 3]


def test_stressed_syllables_take_the_beats_of_even_eighths():
    beats = set_and_read(build_melody([0.5] * 8), "again tonight")
    assert list(beats) == ["a", "gain ", "to", "night \r"]
    assert beats["gain "] % 1 == beats["night \r"] % 1 == 0


def test_long_notes_are_divided_for_extra_syllables():
    beats = set_and_read(build_melody([2, 1, 1]), "river flowing")
    assert list(beats.values()) == [0, 1, 2, 3]


def test_too_many_syllables_raise_with_both_counts():
    with pytest.raises(DescantError, match="9 syllables, but the melody has 1 notes"):
        set_and_read(build_melody([1]), "la " * 9)


def test_lyrics_without_words_raise():
    with pytest.raises(DescantError, match="no words"):
        parse_lyrics("... !")
