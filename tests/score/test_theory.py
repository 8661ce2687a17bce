import pytest

from descant.errors import DescantError
from descant.score.theory import Chord, Key, Meter


@pytest.mark.parametrize(
    ("text", "expected_name", "expected_tonic", "expected_sharps"),
    [
        ("F# minor", "F# minor", 6, 3),
        ("Bb", "Bb major", 10, -2),
        ("b", "B major", 11, 5),
        ("bbm", "Bb minor", 10, -5),
        ("e-flat MINOR", "Eb minor", 3, -6),
        ("CM", "C major", 0, 0),
        ("C♯ major", "C# major", 1, 7),
        ("G# major", "Ab major", 8, -4),
        ("D dorian", "D dorian", 2, 0),
        ("F# Phrygian", "F# phrygian", 6, 2),
        ("Bb lydian mode", "Bb lydian", 10, -1),
        ("Amix", "A mixolydian", 9, 2),
        ("B locrian", "B locrian", 11, 0),
        ("E aeolian", "E minor", 4, 1),
        ("Gb dorian", "F# dorian", 6, 4),
    ],
)
def test_key_parse_accepts_common_spellings(text, expected_name, expected_tonic, expected_sharps):
    key = Key.parse(text)
    assert (str(key), key.tonic, key.sharps) == (expected_name, expected_tonic, expected_sharps)


def test_compound_meters_have_a_dotted_beat():
    beats = [Meter.parse(text).beats_per_bar for text in ("3/4", "6/8", "12/8", "7/8", "2/2")]
    assert beats == [3, 2, 4, 3.5, 4]


def test_chord_symbol_is_spelled_for_the_key():
    assert Chord.parse("Bbmaj7/D").pitch_classes == (10, 2, 5, 9)
    assert Chord.parse("A#M7/D").format_symbol(Key.parse("D minor")) == "Bbmaj7/D"
    assert Chord.parse("Gbm").format_symbol(Key.parse("A major")) == "F#m"


def test_numerals_follow_the_key():
    def format_numerals(numerals, key):
        key = Key.parse(key)
        return " ".join(
            Chord.from_numeral(numeral, key).format_symbol(key) for numeral in numerals.split()
        )

    assert format_numerals("ii7 V7 Imaj7 bVII", "F") == "Gm7 C7 Fmaj7 Eb"
    assert format_numerals("i VI III V", "Em") == "Em C G B"


@pytest.mark.parametrize(
    ("parsed_type", "text"),
    [(Key, "H minor"), (Key, "D bebop"), (Meter, "4/3"), (Meter, "0/4"), (Chord, "Cxyz")],
)
def test_invalid_text_raises_an_error_that_quotes_it(parsed_type, text):
    with pytest.raises(DescantError, match=text):
        parsed_type.parse(text)


def test_church_mode_has_its_own_scale_and_triads():
    key = Key.parse("G dorian")
    assert key.scale == (0, 2, 3, 5, 7, 9, 10)
    actual = [key.build_triad(degree).format_symbol(key) for degree in range(7)]
    assert actual == ["Gm", "Am", "Bb", "C", "Dm", "Edim", "F"]
    assert str(key.transpose(2)) == "A dorian"
