"""The arranger's forms and progressions."""

import numpy as np
import pytest

from descant.models.arranger.forms import choose_form
from descant.models.arranger.grooves import GROOVE_NAMES, load_groove
from descant.models.arranger.progressions import ProgressionChooser
from descant.models.arranger.style_data import read_table
from descant.models.presets import PRESETS
from descant.score.theory import Chord

GROOVES = [load_groove(name) for name in GROOVE_NAMES]
FORM_NAMES = sorted({name for groove in GROOVES for name in groove.form})


def choose_names(name, bar_count, bar_seconds=2.0, seed=0, is_unframed=False):
    rng = np.random.default_rng(seed)
    sections = choose_form(name, bar_count, bar_seconds, 0, is_unframed, rng)
    return [section.name for section in sections]


@pytest.mark.parametrize("name", FORM_NAMES)
def test_form_fills_any_bar_count_exactly(name):
    rng = np.random.default_rng(0)
    for bar_count in (*range(1, 40, 3), 64, 97, 500):
        for cycle_bars, is_unframed in ((0, False), (3, False), (0, True)):
            sections = choose_form(name, bar_count, 2.0, cycle_bars, is_unframed, rng)
            lengths = [section.bar_count for section in sections]
            assert sum(lengths) == bar_count
            assert 0 < min(lengths) <= max(lengths) <= 48


@pytest.mark.parametrize(("bar_count", "bar_seconds"), [(16, 4.0), (22, 2.8), (31, 2.0), (75, 2.0)])
def test_song_of_over_a_minute_has_its_chorus_twice(bar_count, bar_seconds):
    for seed in range(5):
        assert choose_names("song", bar_count, bar_seconds, seed).count("chorus") >= 2


def test_named_forms_have_their_shape():
    assert choose_names("aabb", 32) == ["A part", "A part", "B part", "B part"]
    assert choose_names("aaba", 32, is_unframed=True) == ["head", "head", "bridge", "head"]
    assert "solo" in choose_names("aaba", None)
    assert "build drop" in " ".join(choose_names("build and drop", None))


@pytest.mark.parametrize("is_minor", [False, True])
def test_every_idiom_gives_themes_and_ends_on_its_tonic(is_minor):
    rng = np.random.default_rng(0)
    for idiom in {groove.harmony for groove in GROOVES}:
        chooser = ProgressionChooser(idiom, is_minor, False, rng)
        for kind in ("verse", "chorus", "bridge", "verse", "intro"):
            assert len(chooser.choose_theme(kind, 7)) == 7
        tonic = chooser.choose_ending(is_loop=False)[-1][0]
        assert (tonic.root, tonic.is_minor) == ((9, True) if is_minor else (0, False)), idiom


@pytest.mark.parametrize("mode", ["major", "minor"])
def test_every_progression_parses_to_a_whole_phrase(mode):
    for name, modes in read_table("harmony.toml").items():
        chooser = ProgressionChooser(name, mode == "minor", False, np.random.default_rng(0))
        for table in ("themes", "choruses", "bridges", "intros", "episodes", "cadences"):
            for text in modes[mode].get(table, ()):
                assert len(chooser.parse_chart(text)) in (1, 2, 4, 8, 12), text


def test_numeral_after_a_slash_is_the_bass_degree():
    chooser = ProgressionChooser("pop", False, False, np.random.default_rng(0))
    assert chooser.parse_chart("V/VII | IV/V") == [[Chord.parse("G/B")], [Chord.parse("F/G")]]


def test_jazz_ends_with_two_five_one():
    chooser = ProgressionChooser("jazz", False, False, np.random.default_rng(0))
    expected = [[Chord.parse("Dm7"), Chord.parse("G7")], [Chord.parse("Cmaj7")]]
    assert chooser.choose_ending(is_loop=False) == expected


def test_every_preset_names_an_existing_groove():
    assert {preset["groove"] for preset in PRESETS.values() if "groove" in preset} <= {
        *GROOVE_NAMES
    }
