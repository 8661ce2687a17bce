import pytest

from descant.nlu.description import parse_description
from descant.nlu.exclusions import Exclusions
from descant.nlu.styles import parse_styles
from descant.score.theory import Key
from descant.tools.generate.command import parse_command
from tests.helpers.songs import EXAMPLE_REQUEST

OPEN = {"fill_lineup": True}
DRUMS = {"instruments": ["drums"], **OPEN}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            EXAMPLE_REQUEST,
            {
                "key": "D minor",
                "seconds": 120,
                "instruments": ["piano", "strings"],
                "without": ["drums"],
            },
        ),
        ("a minute and a half at one hundred and four bpm", {"seconds": 90, "tempo": 104}),
        ("thirty-two bars in 6/8, ♩.=60", {"bars": 32, "meter": "6/8", "tempo": 60}),
        ("80s ballad, 3:20", {"seconds": 200}),
        ("2m10s for my 7:30 am run, 172 steps per minute", {"seconds": 130, "tempo": 172}),
        ("a 12 bar blues in Bb", {"key": "Bb major"}),
        ("only a minor detail for a major client", {}),
        ("something in a minor key", {}),
        ("something in a minor", {"key": "A minor"}),
        ("in a cave", {}),
        ("a minuet", {}),
        ("bars=24 tempo=104", {"bars": 24, "tempo": 104}),
        ("bpm:98 len:32 bars", {"bars": 32, "tempo": 98}),
        ("techno 150", {"tempo": 150}),
        ("for the 5:30 news, ten seconds", {"seconds": 10}),
        (
            "in G, G D Em C, AABA, seed 4",
            {"key": "G major", "chords": "G D Em C", "form": "AABA", "seed": 4},
        ),
        ("a ii-V-I that loops", {"chords": "ii V I", "loop": True}),
        ("it shouldn't loop", {}),
        ("no drums, bass or guitar", {"without": ["drums", "bass", "guitar"]}),
        (
            "no drums, paino and two violins",
            {"without": ["drums"], "instruments": ["piano", "violin", "violin"]},
        ),
        ("drum and bass", {}),
        ("rock, but I don't really want any drums", {"without": ["drums"]}),
        ("drums: none. synth-free", {"without": ["drums", "synth"]}),
        ("without drums, bass, guitar", {"without": ["drums", "bass", "guitar"]}),
        ("no drums and a flute", {"without": ["drums"], "instruments": ["flute"]}),
        ("a not too fast piano piece", {"instruments": ["piano"]}),
        ("piano instead of guitar", {"without": ["guitar"], "instruments": ["piano"]}),
        ("nothing but harp", {"instruments": ["harp"]}),
        ("don't skip the drums", {"instruments": ["drums"], **OPEN}),
        ("a drum loop", {"instruments": ["drums"], "loop": True}),
        ("not like Adele, and not in 4/4", {"meter": "3/4"}),
        ("1,5 minutes with a 10 second intro", {"seconds": 90}),
        ("a 10 second intro for my podcast", {"seconds": 10}),
        ("progression C, G, Am and F", {"chords": "C G Am F"}),
        (
            "intro, verse 1, pre-chorus, chorus, verse 2",
            {"form": "intro verse pre-chorus chorus verse"},
        ),
        ("in D dorian", {"key": "D dorian"}),
        ("funk with a sax lead", {"instruments": ["saxophone"], "lead": "saxophone", **OPEN}),
        ("with just a harp", {"instruments": ["harp"]}),
        ("in the style of Chopin", {"artist": "Chopin"}),
        ("sounds like rain", {}),
        ("whispery billie eilish thing", {"artist": "Billie Eilish"}),
        ("a tune to that pace would help", {}),
        ("three and a half minutes", {"seconds": 210}),
        ("giutar n drumz, 2 minuts", {"instruments": ["guitar", "drums"], "seconds": 120}),
        ("french vocab on a chair", {}),
        ("jersey club at one sixty", {"tempo": 160}),
        ("six-eight, 104 steps to the minute", {"meter": "6/8", "tempo": 104}),
        ("in la minor, 3/4 time", {"key": "A minor", "meter": "3/4"}),
        ("everybody expects a trumpet, so I don't want one", {"without": ["trumpet"]}),
        ("drums and cymbals upset her", {"without": ["drums"]}),
        ("for two B-flat clarinets in F", {"key": "F major", "instruments": ["clarinet"] * 2}),
        ("in A harmonic minor", {"key": "A minor"}),
        ("E natural minor", {"key": "E minor"}),
        ("A pentatonic minor", {"key": "A minor"}),
        ("the minor key of E", {"key": "E minor"}),
        ("in D, minor key", {"key": "D minor"}),
        ("in D but minor", {"key": "D minor"}),
        ("F sharp, minor key", {"key": "F# minor"}),
        ("a run at 165 cadence", {"tempo": 165}),
        ("my cadence is usually 172, running music", {"tempo": 172}),
        ("a run, three steps a second", {"tempo": 180}),
        ("90 steps per minute on each foot", {"tempo": 180}),
        ("cycling music at 90 rpm", {"tempo": 90}),
        ("like an old 78 rpm record", {}),
        ("a waltz but not in 3/4", {"meter": "6/4"}),
        ("not in 4/4 or 3/4", {"meter": "6/8"}),
        ("D minor rather than C major", {"key": "D minor"}),
        ("under 100 bpm", {"tempo": 90}),
        ("no faster than 100 bpm", {"tempo": 100}),
        ("a beat in seven", {"meter": "7/4"}),
        ("piano, Am to F to C to G", {"chords": "Am F C G", "instruments": ["piano"]}),
        ("alternating between Am and E7", {"chords": "Am E7"}),
        ("Em and C only, guitar", {"chords": "Em C", "instruments": ["guitar"]}),
        ("just one chord, E7", {"chords": "E7"}),
        ("I to IV to V in G", {"chords": "I IV V", "key": "G major"}),
        ("am to f to c to g", {"chords": "am f c g"}),
        ("C major, G major, A minor, F major", {"chords": "C G Am F"}),
        ("a minor key piece in G", {"key": "G minor"}),
        ("hold 120 bpm", {"tempo": 120}),
        ("a song for my 10 minute break", {"seconds": 600}),
        ("4 x 8 bars", {"bars": 32}),
        ("R&B, Dm", {"key": "D minor"}),
        ("solo bass trombone", {"instruments": ["bass trombone"]}),
        ("a piece for bass flute", {"instruments": ["bass flute"]}),
        ("a seven string guitar", {"instruments": ["guitar"]}),
        ("for grade 3 piano", {"instruments": ["piano"]}),
        ("a pair of trombones", {"instruments": ["trombone"] * 2}),
        ("a drum solo", {"instruments": ["drums"]}),
        ("a cappella", {"instruments": ["choir"]}),
        ("guitar but not electric", {"instruments": ["guitar"], "without": ["electric guitar"]}),
        ("178\u017f", {"seconds": 178}),
        ("a tune in H minor for glorpophone", {"key": "H minor", "instruments": ["glorpophone"]}),
    ],
)
def test_description_gives_exactly_the_stated_controls(text, expected):
    assert parse_description(text).controls == expected


def test_requests_that_no_control_meets_are_named():
    request = parse_description("harp and duduk, fading out over 10 seconds, with no intro")
    assert request.controls == {"instruments": ["harp"]}
    assert request.unmet == ["a fade", "which sections are missing", "'duduk' as an instrument"]


@pytest.mark.parametrize(
    ("text", "expected_controls", "unmet"),
    [
        ("D melodic minor", {"key": "D minor"}, "a particular scale"),
        ("jazz, no drum solo", {}, "style of the drums"),
        ("pop without heavy drums", {}, "style of the drums"),
        ("no guitar solo or organ", {"without": ["organ"]}, "style of the guitar"),
        ("jazz with a drum solo", DRUMS, "a drum solo"),
        ("rock where the drums come in after 8 bars", DRUMS, "comes in"),
        ("rock, no drums for the first 8 bars", DRUMS, "comes in"),
        ("pop, drums only in the chorus", DRUMS, "comes in"),
        ("drop at 30 seconds", {}, "comes in"),
        ("2 minutes, drop at 0:30", {"seconds": 120}, "comes in"),
        ("a rock song, 4 bar intro", {}, "a section's length"),
        ("4 bar intro, 8 bar verse, 8 bar chorus", {"form": "intro verse chorus"}, "length"),
        ("start at 80 bpm and speed up to 140", {"tempo": 80}, "a change of tempo"),
        ("going from 80 to 140 bpm", {"tempo": 80}, "a change of tempo"),
        ("start in C major and end in A minor", {"key": "C major"}, "a change of key"),
        ("modulating from C to G", {"key": "C major"}, "a change of key"),
        ("in 4/4, then 3/4", {"meter": "4/4"}, "a change of metre"),
        ("a 4 bar loop repeated 3 times", {"bars": 12, "loop": True}, "note-for-note"),
        ("32 bars, chorus repeated twice", {"bars": 32}, "repeats"),
    ],
)
def test_the_words_of_an_unmet_request_set_nothing_else(text, expected_controls, unmet):
    request = parse_description(text)
    assert request.controls == expected_controls
    assert [unmet in item for item in request.unmet] == [True]


@pytest.mark.parametrize(
    ("text", "expected_controls", "expected_exclusions"),
    [
        ("any key but C major", {}, Exclusions(keys=[Key.parse("C")])),
        ("a key other than C major", {}, Exclusions(keys=[Key.parse("C")])),
        ("avoid the key of G", {}, Exclusions(keys=[Key.parse("G"), Key.parse("Gm")])),
        ("any tempo but 120 bpm", {}, Exclusions(tempos=[120])),
        ("funk with drums but no hi-hat", DRUMS, Exclusions(drums=["hi-hat"])),
        (
            "no cymbals, kick drum or bass",
            {"without": ["bass"]},
            Exclusions(drums=["cymbals", "kick"]),
        ),
    ],
)
def test_excluded_values_are_not_controls(text, expected_controls, expected_exclusions):
    description = parse_description(text)
    assert (description.controls, description.exclusions) == (
        expected_controls,
        expected_exclusions,
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I would love a metal song", {"metal"}),
        ("I'd really love a piano piece", set()),
        ("I love Slayer, what else should I hear?", set()),
        ("I'd be happy with some jazz", {"jazz"}),
        ("I adore techno", {"techno"}),
        ("I don't love jazz", set()),
        ("I'd love a love song", {"ballad"}),
        ("165 cadence, rock", {"rock", "steady pulse"}),
        ("a drum and bass track", {"drum and bass", "electronic"}),
        ("ska", {"ska", "reggae"}),
        ("music for the house", set()),
    ],
)
def test_description_gives_presets_and_no_hint_phrases(text, expected):
    description = parse_description(text)
    assert (description.presets, description.phrases) == (expected, [])


def test_love_as_a_subject_is_left_to_hint():
    assert [phrase.text for phrase in parse_description("a song about love").phrases] == ["love"]


def test_attributes_may_carry_their_units():
    line = "-loop -attributes tempo: 100 bpm, length: 1:30, time signature: 3/4, "
    line += "genre: jazz, genre: funk"
    expected = {"loop": True, "tempo": 100, "seconds": 90, "meter": "3/4", "text": "jazz, funk"}
    assert parse_command(line) == expected


def test_styles_come_from_synonyms_and_respect_negation():
    assert parse_styles("I'd love a mellow Hip-Hop waltz, nothing too sad")[:3] == (
        {"calm": 1.0, "mellow": 1.0, "hip hop": 1.0},
        {"calm", "hip hop", "waltz"},
        {"sad"},
    )


def test_the_papers_command_is_read_as_typed():
    line = "-model a/b -instruments [piano, guitar, vocal] "
    line += "-attributes genre: pop, tempo: 100, artist: Taylor Swift"
    assert parse_command(line) == {
        "model": "a/b",
        "instruments": ["piano", "guitar", "vocal"],
        "text": "pop",
        "tempo": 100,
        "artist": "Taylor Swift",
    }


def test_a_word_before_a_name_is_no_part_of_it():
    assert parse_description("who is close to Nina Simone", True).artists == ["Nina Simone"]


def test_a_plural_names_the_same_style():
    assert parse_styles("two lullabies or waltzes") == parse_styles("two lullaby or waltz")
    assert parse_styles("waltzes").presets == {"waltz"}
    assert not parse_styles("rocks and houses").tags


def test_long_number_is_no_part_of_a_chord():
    assert parse_description("chords Am9 D13 G7").controls["chords"] == "Am9 D13 G7"
    assert "chords" not in parse_description("chords Am D" + "9" * 40).controls
