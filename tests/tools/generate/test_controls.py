"""The controls of music_generate, checked on the MIDI files that it writes."""

import re
from pathlib import Path
from types import SimpleNamespace

import mido
import numpy as np
import pretty_midi
import pytest
import soundfile

import descant
from descant.evaluation.controls import METERS, measure_controls, sample_controls
from descant.models.composer.ranking import score_candidate
from descant.score.analysis.parser import analyze_piece
from descant.score.midi import read_midi
from tests.helpers.songs import EXAMPLE_REQUEST


def generate_piece(text=None, **controls):
    return descant.music_generate(text, **{"seed": 1, "audio": False, **controls})


def read_result_midi(result):
    return pretty_midi.PrettyMIDI(result["files"]["midi"])


def list_part_names(result):
    return [part["name"] for part in result["parts"]]


@pytest.mark.parametrize("number", range(12))
def test_random_controls_are_met_by_the_notes(number):
    controls = sample_controls(np.random.default_rng([7, number]))
    controls |= {"meter": METERS[number % 6], "bars": 4 + controls["bars"] % 24}
    measures = measure_controls(controls, generate_piece(**controls))
    assert measures == dict.fromkeys(("tempo", "meter", "length", "lineup", "cadence"), True)


def test_example_request_gives_a_complete_form():
    result = generate_piece(EXAMPLE_REQUEST)
    controls = {**result, "key": "D minor", "instruments": ["piano", "strings"]}
    measures = measure_controls(controls, result)
    assert all(measures[name] for name in ("lineup", "cadence", "key", "opens_thinner"))
    assert read_result_midi(result).get_end_time() == pytest.approx(120, abs=1)
    assert result["tempo"] <= 95
    form = result["sections"]
    assert (form[0]["name"], form[-1]["name"]) == ("intro", "outro")
    assert 2 <= len({section["letter"] for section in form}) < len(form) - 1
    assert measures["notes_shared_by_contrasts"] < measures["notes_shared_by_returns"] < 1


def test_same_seed_gives_identical_midi():
    files = [
        Path(generate_piece(bars=8, seed=seed)["files"]["midi"]).read_bytes() for seed in (1, 1, 2)
    ]
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize("seconds", [2, 5, 17.5, 45])
def test_seconds_are_met_closely_when_the_tempo_is_free(seconds):
    result = generate_piece("sad", seconds=seconds, instruments="piano")
    assert seconds - 0.1 <= round(read_result_midi(result).get_end_time(), 6) <= seconds


def test_audio_ends_at_the_stated_seconds():
    result = descant.music_generate("calm", seconds=3, instruments="piano", seed=1)
    assert soundfile.info(result["files"]["audio"]).duration == pytest.approx(3, abs=0.001)


@pytest.mark.parametrize(("seconds", "expected_seconds"), [(14.5, 14.5), (16.5, 16)])
def test_stated_tempo_is_kept_and_seconds_are_never_passed(seconds, expected_seconds):
    result = generate_piece(seconds=seconds, tempo=60, meter="4/4", instruments="piano")
    assert (result["tempo"], result["seconds"]) == (60, expected_seconds)
    assert bool(result["notices"]) == (seconds != expected_seconds)


def test_stated_chords_are_detected_and_end_on_the_tonic():
    result = generate_piece(
        chords="Am F C G", key="Am", bars=12, instruments="flute,piano,bass", meter="4/4"
    )
    piece = read_midi(Path(result["files"]["midi"]))
    spans = analyze_piece(piece).chords
    actual_roots = [
        next(span.chord.root for span in spans if span.end_tick > line + 720)
        for line in piece.bars.line_ticks[:-1]
    ]
    assert actual_roots == [9, 5, 0, 7] * 2 + [9, 5, 0, 9]
    assert "last bar is Am" in result["notices"][0]


@pytest.mark.parametrize("instruments", ["piano,bass", "piano", "flute,guitar"])
def test_a_slash_chord_has_its_bass(instruments):
    result = generate_piece(
        chords="C C/B A- Am/G", bars=9, tempo=60, meter="4/4", instruments=instruments
    )
    notes = [note for track in read_result_midi(result).instruments for note in track.notes]
    lowest = [min(note.pitch for note in notes if note.start // 4 == bar) % 12 for bar in range(8)]
    assert lowest[1::2] == [11, 7, 11, 7]
    assert result["sections"][0]["chords"][:4] == ["C", "C/B", "Am", "Am/G"]


def test_a_stated_form_is_the_whole_form():
    sections = generate_piece(form="AABA", bars=16, instruments="piano")["sections"]
    assert [(section["letter"], section["bars"][1]) for section in sections] == list(
        zip("AABA", (4, 8, 12, 16), strict=True)
    )


def test_a_loop_has_no_intro_and_leads_back():
    result = generate_piece(loop=True, bars=8, key="C", tempo=120, meter="4/4")
    assert [section["name"] for section in result["sections"]] == ["verse", "chorus"]
    assert result["sections"][-1]["chords"][-1].endswith(("G", "G7"))
    assert result["seconds"] == 16


@pytest.mark.parametrize("seed", range(3))
def test_excluded_instruments_have_no_notes(seed):
    result = generate_piece("rock without drums, bass or guitars", bars=8, seed=seed)
    assert not any(
        track.is_drum or 24 <= track.program < 40 for track in read_result_midi(result).instruments
    )
    assert not {"bass", "drums"} & {part["role"] for part in result["parts"]}


def test_excluded_drum_has_no_notes():
    result = generate_piece("funk with drums but no hi-hat", bars=8)
    drum_pitches = {
        note.pitch
        for track in read_result_midi(result).instruments
        if track.is_drum
        for note in track.notes
    }
    assert drum_pitches
    assert not drum_pitches & {42, 44, 46}
    assert (
        "cymbals altogether" in generate_piece("rock with no cymbals", bars=2)["unmet"][0]["reason"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_excluded_key_and_tempo_are_not_chosen(seed):
    result = generate_piece("house piano, not in C, G, D or F, and not 124 bpm", bars=2, seed=seed)
    assert result["key"].split()[0] not in ("C", "G", "D", "F")
    assert abs(result["tempo"] - 124) > 8


@pytest.mark.parametrize(("text", "tempo"), [("a drum and bass track", 173), ("dubstep", 140)])
def test_a_genre_has_its_tempo_and_line_up(text, tempo):
    result = generate_piece(text, bars=4)
    assert result["tempo"] == pytest.approx(tempo, abs=3)
    assert {"synth bass", "drums"} <= set(list_part_names(result))


@pytest.mark.parametrize(
    ("text", "unexpected_pattern"),
    [
        ("electronic", "guitar|flute|saxophone|upright"),
        ("electronic with violin", "guitar|flute|saxophone|upright"),
        ("acoustic rock", "synth|electric|distorted|organ"),
        ("folk", "synth|electric|distorted|vibraphone"),
        ("calm classical", "synth|drums|distorted"),
        ("irish punk", "harp|flute"),
    ],
)
def test_style_uses_only_its_own_instruments(text, unexpected_pattern):
    lineups = {
        " ".join(list_part_names(generate_piece(text, bars=2, seed=seed))) for seed in range(4)
    }
    assert not re.search(unexpected_pattern, " ".join(lineups))


@pytest.mark.parametrize(
    "text",
    [
        "a jazz backing track",
        "a 12 bar blues in E, no lead",
        "ambient, no melody",
        "a chord progression on piano",
        "funk with a trumpet, to solo over",
    ],
)
def test_a_backing_track_has_no_melody(text):
    result = generate_piece(text, bars=12)
    roles = {part["role"] for part in result["parts"]}
    assert "melody" not in roles
    assert roles & {"harmony", "pad"}
    assert ("trumpet" in list_part_names(result)) >= ("trumpet" in text)


def test_candidate_without_notes_ranks_last():
    silent = SimpleNamespace(notes=np.zeros((0, 5), int), segment=None)
    assert score_candidate(silent) == -np.inf


def test_bass_plays_in_a_lineup_with_no_melody():
    result = generate_piece(instruments=["slap bass", "drums"], bars=4)
    assert list_part_names(result) == ["slap bass", "drums"]


def test_bass_clarinet_is_parsed_as_one_instrument():
    result = generate_piece("bass clarinet solo", bars=2)
    assert list_part_names(result) == ["clarinet"]
    assert "no bass clarinet sound" in result["notices"][0]


def test_ensemble_member_can_be_excluded():
    assert list_part_names(generate_piece("jazz trio, no drums", bars=4)) == [
        "piano",
        "upright bass",
    ]


@pytest.mark.parametrize(
    ("controls", "lead"),
    [
        ({"text": "pop with 2 violins, violin lead"}, "violin"),
        ({"instruments": "bass,drums", "lead": "bass"}, "bass"),
        ({"instruments": "flute,cello", "lead": "cello"}, "cello"),
    ],
)
def test_the_lead_has_the_melody(controls, lead):
    parts = generate_piece(bars=4, **controls)["parts"]
    assert [part["name"] for part in parts if part["role"] == "melody"] == [lead]


def test_empty_values_are_treated_as_unset():
    assert (
        generate_piece(bars=2, key="", chords=[], instruments=["piano, bass"], tempo=None)["bars"]
        == 2
    )


def test_bad_audio_settings_are_refused_before_a_piece_is_stored(home, monkeypatch):
    monkeypatch.setenv("DESCANT_SOUNDFONT", "missing.sf2")
    with pytest.raises(descant.DescantError, match=r"missing\.sf2"):
        descant.music_generate(bars=2)
    assert not home.exists()


def test_with_adds_an_instrument_and_solo_closes_the_list():
    added = list_part_names(generate_piece("a pop song with a flute", bars=8))
    assert "flute" in added
    assert len(added) > 2
    assert list_part_names(generate_piece("a pop song for solo guitar", bars=8)) == ["guitar"]


@pytest.mark.parametrize("instrument", ["drums", "bass", "flute", "strings", "timpani"])
@pytest.mark.parametrize("bars", [1, 6])
def test_any_instrument_can_play_alone(instrument, bars):
    result = generate_piece(instruments=[instrument], bars=bars, tempo=120, meter="4/4")
    assert (list_part_names(result), result["seconds"]) == ([instrument], 2 * bars)


def test_substitutions_are_reported():
    result = generate_piece(
        "120 bpm", tempo=90, instruments="vocal,ukulele", artist="Zxqy Wvut", bars=4
    )
    for words in ("overrides", "wordless", "no ukulele", "Zxqy Wvut"):
        assert words in " ".join(result["notices"])


def test_a_qualified_instrument_is_played_by_the_nearest():
    result = generate_piece(instruments=["Acoustic Grand Piano", "Electric Bass (pick)"], bars=2)
    assert list_part_names(result) == ["piano", "bass"]
    assert result["notices"] == [
        "I have no Electric Bass (pick) sound, so the bass plays its part."
    ]


def test_artist_adds_tags():
    assert "metal" in generate_piece(artist="metallica", bars=2)["tags"]


def test_midi_file_has_metadata_and_round_trips():
    result = generate_piece(
        key="F# minor", meter="6/8", tempo=70, bars=32, instruments="violin,violin,harp,drums"
    )
    file = mido.MidiFile(result["files"]["midi"])
    conductor = {message.type: message for message in file.tracks[0]}
    assert file.type == 1
    assert conductor["key_signature"].key == "F#m"
    assert mido.tempo2bpm(conductor["set_tempo"].tempo) == pytest.approx(105)
    assert [track.name for track in file.tracks[1:]] == ["violin", "violin 2", "harp", "drums"]
    channels = [
        {message.channel for message in track if not message.is_meta} for track in file.tracks[1:]
    ]
    assert channels == [{0}, {1}, {2}, {9}]
    inspected = descant.music_inspect(result["files"]["midi"])
    for field in ("tempo", "key", "meter", "bars", "seconds", "notes"):
        assert inspected[field] == result[field]
    assert [section["bars"] for section in inspected["sections"]] == [
        section["bars"] for section in result["sections"]
    ]


@pytest.mark.parametrize(
    ("controls", "expected_message"),
    [
        ({"tempo": 0}, "tempo of 0"),
        ({"tempo": "quick"}, "tempo cannot be quick"),
        ({"tempo": float("nan")}, "tempo"),
        ({"text": "a tune at 0 bpm"}, "tempo of 0"),
        ({"key": "H minor"}, "H minor"),
        ({"meter": "4/3"}, "4/3"),
        ({"instruments": ["pianno"]}, "did you mean 'piano'"),
        ({"without": ["glorp"]}, "glorp"),
        ({"instruments": "drums", "without": "drums"}, "both have drums"),
        ({"instruments": "drums", "text": "no drums"}, "both have drums"),
        ({"instruments": "nylon guitar", "without": "guitar"}, "both have nylon guitar"),
        ({"instruments": "piano", "lead": "oboe"}, "oboe"),
        ({"instruments": ["flute"] * 16}, "limit of 15"),
        ({"seconds": 30, "bars": 8}, "not both"),
        ({"seconds": 1e9}, "1,000,000,000 seconds"),
        ({"bars": -1}, "-1 bars"),
        ({"bars": 2000, "tempo": 40}, "60 minutes"),
        ({"chords": "C X"}, "'X'"),
        ({"chords": "F# C# G#m", "key": "C"}, "do not belong"),
        ({"chords": "C F G C", "key": "C minor"}, "do not belong"),
        ({"chords": "D A Bm G", "key": "C"}, "do not belong"),
        ({"form": "AABACADA", "seconds": 2}, "the most is 300"),
        ({"lead": "drums"}, "cannot play the melody"),
        ({"chords": "C F G Am", "bars": 2}, "4 bars of chords do not fit"),
        ({"form": "sonata"}, "sonata"),
        ({"form": "ABABA", "bars": 3}, "5 sections do not fit"),
        ({"seed": -1}, "seed"),
        ({"colour": "red"}, "no argument 'colour'"),
        ({"model": "not a model"}, "not a model"),
    ],
)
def test_invalid_control_raises_one_sentence_and_stores_nothing(home, controls, expected_message):
    with pytest.raises(descant.DescantError, match=expected_message) as error_info:
        descant.music_generate(**controls)
    assert "\n" not in str(error_info.value)
    assert ". " not in str(error_info.value)
    assert not home.exists()
