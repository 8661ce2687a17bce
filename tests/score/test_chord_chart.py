import pytest

from descant.errors import DescantError
from descant.score.chord_chart import assign_chords_to_beats, parse_chart
from descant.score.theory import Chord, Key, Meter

KEY = Key.parse("G major")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("| Em | C | G D | D |", ["Em", "C", "G D", "D"]),
        ("Em C G/B D", ["Em", "C", "G/B", "D"]),
        ("Em-C, G -> D", ["Em", "C", "G", "D"]),
        ("A- D-7", ["Am", "Dm7"]),
        ("| G | % |\r\n| C / / D ||", ["G", "G", "C C C D"]),
        ("G |: C | D :| Em", ["G", "C", "D", "C", "D", "Em"]),
        ("| vi IV | I | V7 |", ["Em C", "G", "D7"]),
    ],
)
def test_chart_is_split_into_bars(text, expected):
    chart = parse_chart(text, KEY)
    assert [" ".join(chord.format_symbol(KEY) for chord in bar) for bar in chart] == expected


@pytest.mark.parametrize(
    ("text", "expected_message"), [("| |", "no chords"), ("| G | X |", "'X'"), ("% G", "'%'")]
)
def test_invalid_chart_raises(text, expected_message):
    with pytest.raises(DescantError, match=expected_message):
        parse_chart(text, KEY)


@pytest.mark.parametrize(
    ("chord_count", "meter", "expected"),
    [(2, "4/4", [0, 0, 1, 1]), (3, "4/4", [0, 0, 1, 2]), (2, "3/4", [0, 0, 1]), (2, "6/8", [0, 1])],
)
def test_chords_share_the_beats_of_a_bar(chord_count, meter, expected):
    chords = assign_chords_to_beats(tuple(map(Chord, range(chord_count))), Meter.parse(meter))
    assert [chord.root for chord in chords] == expected


def test_more_chords_than_beats_raises():
    with pytest.raises(DescantError, match="3 chords; the maximum is 2"):
        assign_chords_to_beats(tuple(map(Chord, range(3))), Meter(2, 4))
