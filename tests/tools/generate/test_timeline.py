"""The timeline of music_generate, checked on the MIDI files with pretty_midi and mido."""

from pathlib import Path

import mido
import numpy as np
import pytest

import descant
from descant.evaluation.timelines import measure_timeline, sample_timeline
from tests.helpers.generated import GeneratedPiece

DUO = ["flute", "piano"]
HOOK = "E4 G4 A4 A4 G4 E4 D4 C4"
HOOK_PITCHES = [64, 67, 69, 69, 67, 64, 62, 60]


def generate_piece(text=None, **arguments):
    return GeneratedPiece(descant.music_generate(text, **{"seed": 1, "audio": False, **arguments}))


@pytest.mark.slow
def test_random_timelines_are_met():
    outcomes = {}
    for index in range(6):
        request = sample_timeline(np.random.default_rng([3, index]))
        midi_path = Path(generate_piece(**request).result["files"]["midi"])
        for name, values in measure_timeline(request, midi_path.read_bytes()).items():
            outcomes.setdefault(name, []).extend(values)
    assert np.mean(outcomes.pop("chart_beats")) > 0.85
    assert np.mean(outcomes.pop("notes_in_key")) > 0.95
    assert {"section_bars", "tempos", "keys", "hits", "length"} <= outcomes.keys()
    assert {name: all(values) for name, values in outcomes.items()} == dict.fromkeys(outcomes, True)


def test_returning_section_keeps_its_chart_and_melody_in_a_new_key():
    piece = generate_piece(
        key="G",
        instruments=DUO,
        sections=[
            {
                "name": "chorus",
                "bars": 4,
                "chords": "| G | C D | Em | D |",
                "melody": "B4 A4 G4 D5",
            },
            {"name": "verse", "bars": 4},
            {"name": "last chorus", "key": "Ab"},
            {"name": "outro", "bars": 2, "key": "Ab"},
        ],
    )
    first, verse, last, _ = piece.result["sections"]
    assert first["letter"] == last["letter"] != verse["letter"]
    assert piece.list_pitches("flute", 9, 12) == [72, 70, 68, 75] * 4
    assert [piece.detect_root(bar) for bar in (9, 11, 12)] == [8, 5, 3]
    assert piece.list_changes("key_signature", "key") == [(1, "G"), (9, "Ab")]
    lead_in = {note.pitch % 12 for note in piece.list_notes("piano", 8.5, 8.99)}
    assert lead_in <= {3, 7, 10, 1}  # Eb7
    assert lead_in


def test_each_section_has_its_own_meter_and_felt_beat():
    piece = generate_piece(
        tempo=60,
        instruments="piano",
        sections=[
            {"name": "a", "bars": 2, "meter": "3/4"},
            {"name": "b", "bars": 2, "meter": "6/8"},
            {"name": "c", "bars": 2, "meter": "7/8"},
        ],
    )
    assert piece.bar_seconds == pytest.approx([0, 3, 6, 8, 10, 13.5, 17], abs=0.001)


def test_section_lineup_silences_others_and_hands_the_melody_over():
    piece = generate_piece(
        "pop",
        instruments=["flute", "piano", "bass", "drums"],
        sections=[
            {"name": "verse", "bars": 2, "instruments": ["piano"], "melody": HOOK},
            {"name": "bridge", "bars": 2, "instruments": ["cello", "piano"]},
            {"name": "chorus", "bars": 3, "without": ["drums"]},
            {"name": "outro", "bars": 2},
        ],
    )
    assert piece.list_playing(1, 2) == {"piano"}
    assert set(HOOK_PITCHES) <= set(piece.list_pitches("piano", 1, 2))
    assert piece.list_playing(3, 4) == {"cello", "piano"}
    assert piece.list_playing(5, 7) == {"flute", "piano", "bass"}


def test_energy_raises_the_level():
    sections = [{"name": "a", "bars": 4, "energy": 0.1}, {"name": "a", "energy": 0.95}]
    piece = generate_piece("pop", instruments=["piano", "bass", "drums"], sections=sections)
    quiet, loud = (piece.list_notes("piano", *bars) for bars in ((1, 3), (5, 7)))
    assert (
        np.mean([note.velocity for note in loud]) > np.mean([note.velocity for note in quiet]) + 10
    )


def test_church_mode_has_its_signature_scale_and_final_tonic():
    piece = generate_piece(key="E dorian", bars=8, instruments=DUO)
    pitch_classes = [pitch % 12 for name in DUO for pitch in piece.list_pitches(name, 1, 8)]
    assert piece.result["key"] == "E dorian"
    assert piece.midi.key_signature_changes[0].key_number == 12 + 11  # two sharps
    assert pitch_classes.count(1) > 3 * pitch_classes.count(0)  # C sharp, not C
    assert piece.detect_root(8) == piece.list_pitches("flute", 8, 8)[-1] % 12 == 4


@pytest.mark.parametrize("hits", [[7.3], [5, 10, 12.5]])
def test_free_tempo_puts_hits_on_beats(hits):
    piece = generate_piece("pop", seconds=16, hits=hits, instruments=["piano", "drums"])
    for seconds in hits:
        assert piece.list_accented(seconds) == {"piano", "drums"}
        assert np.abs(piece.midi.get_beats() - seconds).min() < 0.03
    assert 15.9 <= piece.seconds <= 16


def test_stated_tempo_is_kept_for_an_offbeat_hit():
    piece = generate_piece(tempo=120, bars=4, meter="4/4", hits="0:03.3", instruments=DUO)
    assert piece.list_accented(3.3) == set(DUO)
    assert piece.midi.get_tempo_changes()[1].tolist() == [120]


@pytest.mark.parametrize("ending", ["cadence", "button", "fade", "ritardando"])
def test_each_ending_has_its_shape_and_the_stated_length(ending):
    piece = generate_piece("pop", seconds=20, ending=ending, instruments=["piano", "bass"])
    notes = piece.midi.instruments[0].notes
    last_note = max(notes, key=lambda note: note.start)
    tempos = piece.midi.get_tempo_changes()[1]
    assert 19.9 <= piece.seconds <= 20
    assert (last_note.velocity == 127 and last_note.start > 19.6) == (ending == "button")
    assert (last_note.velocity < 0.55 * np.median([note.velocity for note in notes])) == (
        ending == "fade"
    )
    assert (tempos[-1] < 0.7 * tempos[0]) == (ending == "ritardando")


def test_ramp_between_stated_tempos_meets_its_seconds():
    sections = [{"name": "slowing", "seconds": 30, "tempo": 100, "end_tempo": 70}]
    piece = generate_piece(instruments="piano", sections=sections)
    tempos = piece.midi.get_tempo_changes()[1]
    assert tempos[[0, -1]] == pytest.approx([100, 70], abs=0.01)
    assert (np.diff(tempos) < 0).all()
    assert 29.9 <= piece.seconds <= 30


def test_sections_without_a_length_share_that_of_the_piece():
    sections = [{"name": "intro", "bars": 2}, {"name": "verse"}, {"name": "chorus"}]
    result = generate_piece(bars=10, instruments="piano", sections=sections).result
    assert [section["bars"] for section in result["sections"]] == [[1, 2], [3, 6], [7, 10]]
    assert 24.9 <= generate_piece(seconds=25, instruments="piano", sections=sections).seconds <= 25


@pytest.mark.parametrize("melody_section", [None, "verse"])
def test_typed_hook_is_the_theme_of_its_section(melody_section):
    piece = generate_piece(
        melody=HOOK,
        melody_section=melody_section,
        form="verse chorus verse chorus outro",
        bars=18,
        instruments=DUO,
    )
    assert piece.result["key"] == "C major"
    for section in piece.result["sections"][:4]:
        has_hook = piece.list_pitches("flute", *section["bars"]) == HOOK_PITCHES * 2
        assert has_hook == (section["name"] == (melody_section or "chorus"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_abc_file_sets_key_and_meter_and_keeps_its_pickup(tmp_path, encoding):
    path = tmp_path / "Tune.ABC"
    path.write_bytes(
        "X:1\r\nT:Café\r\nC:Trad.\r\nM:3/4\r\nL:1/4\r\nK:Gm\r\nD|G2 B|A2 ^F|\r\n".encode(encoding)
    )
    sections = [{"name": "intro", "bars": 2}, {"name": "tune", "bars": 2}, {"name": "outro"}]
    piece = generate_piece(melody=path, instruments=DUO, sections=sections)
    assert (piece.result["key"], piece.result["meter"]) == ("G minor", "3/4")
    assert piece.list_pitches("flute", 2.6, 4)[:5] == [62, 67, 70, 69, 66]


def test_chord_symbols_in_abc_are_the_chart_and_move_with_the_melody():
    melody = 'K:C\n"Am" c4 B4 | "F" A8 | "G" B4 d4 | "C" c8 |'
    piece = generate_piece("pop", melody=melody, key="D", bars=10, instruments=[*DUO, "bass"])
    assert piece.list_pitches("flute", 1, 4) == [74, 73, 71, 73, 76, 74]
    assert [piece.detect_root(bar) for bar in (1, 2, 3, 4)] == [11, 7, 9, 2]


def test_theme_of_another_piece_is_transposed_into_a_sting():
    source = generate_piece(
        instruments=DUO, sections=[{"name": "chorus", "bars": 4, "melody": HOOK}]
    )
    sting = generate_piece(
        melody=source.result["id"], key="D", seconds=3, ending="button", instruments=DUO
    )
    assert sting.list_pitches("flute", 1, 1) == [pitch + 2 for pitch in HOOK_PITCHES[:4]]
    assert 2.9 <= sting.seconds <= 3
    assert sting.result["unmet"] == []


def test_like_takes_the_lineup_tempo_and_mode_but_not_the_notes():
    source = generate_piece(
        key="F minor", tempo=93, meter="3/4", bars=4, instruments="oboe,harp,cello"
    )
    piece = generate_piece(like=source.result["files"]["midi"], bars=4, seed=2)
    assert {part["name"] for part in piece.result["parts"]} == {"oboe", "harp", "cello"}
    assert (piece.result["tempo"], piece.result["meter"]) == (93, "3/4")
    assert piece.result["key"].endswith("minor")
    assert (
        np.diff(piece.list_pitches("oboe", 1, 4)).tolist()
        != np.diff(source.list_pitches("oboe", 1, 4)).tolist()
    )


def test_voiceover_bed_has_no_lead_and_is_softer_and_sparser():
    song, bed = (generate_piece("pop", bars=8, tempo=110, voiceover=flag) for flag in (False, True))
    assert not {"melody", "counter"} & {part["role"] for part in bed.result["parts"]}
    song_velocities, bed_velocities = (
        [note.velocity for track in piece.midi.instruments for note in track.notes]
        for piece in (song, bed)
    )
    assert len(bed_velocities) < len(song_velocities)
    assert np.mean(bed_velocities) < np.mean(song_velocities) - 5


def test_melody_is_written_to_fit_the_lyrics():
    lyrics = (
        "[Verse]\nRemember the river\nbelow the hill\n\nChorus: Tomorrow again\nforever tonight"
    )
    piece = generate_piece(lyrics=lyrics, instruments=DUO, meter="4/4")
    syllables = [(lyric.text.strip(), lyric.time) for lyric in piece.midi.lyrics]
    texts = [text for text, _ in syllables]
    assert (
        " ".join(texts)
        == "Re mem ber the ri ver be low the hill To mor row a gain fo re ver to night"
    )
    onsets = [note.start for note in piece.list_notes("flute", 5, 12)]
    assert onsets == pytest.approx([seconds for _, seconds in syllables])
    for text, seconds in syllables:
        if text in ("mem", "ri", "low", "hill", "mor", "gain", "re", "night"):
            assert np.abs(piece.midi.get_beats() - seconds).min() < 0.05


def test_lyrics_are_set_to_a_given_melody_without_changing_it():
    section = {"name": "chorus", "bars": 2, "melody": HOOK, "lyrics": "Café lights are shining"}
    piece = generate_piece(instruments=DUO, sections=[section, {"name": "outro", "bars": 1}])
    assert piece.list_pitches("flute", 1, 2) == HOOK_PITCHES
    track = mido.MidiFile(piece.result["files"]["midi"], charset="utf-8").tracks[1]
    text = "".join(message.text for message in track if message.type == "lyrics")
    assert text.strip() == "Café lights are shining"


def test_what_does_not_fit_is_unmet():
    section = {"name": "verse", "bars": 1, "chords": "C G Am", "melody": HOOK}
    unmet = generate_piece(instruments=DUO, sections=[section]).result["unmet"]
    assert [item["text"] for item in unmet] == [
        "the chords of the verse after bar 1",
        "the melody of the verse after bar 1",
    ]
    assert generate_piece(instruments=DUO, bars=1).result["unmet"] == []


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"sections": [{"name": "a", "tempo": 500}]}, r"sections\[0\]\.tempo.*500.*30 to 300"),
        ({"sections": [{"name": "a"}, {"name": "b", "energy": 7}]}, r"\[1\]\.energy.*7.*0 to 1"),
        ({"sections": [{"name": "a", "key": "H"}]}, r"sections\[0\]\.key: 'H'.*dorian"),
        ({"sections": [{"name": "a", "chords": "C X"}]}, r"sections\[0\]\.chords: 'X'"),
        ({"sections": [{"name": "a", "chords": "|C D E F G|"}]}, "5 chords; the maximum is 4"),
        ({"sections": [{"name": "a", "groove": "glorp"}]}, r"\[0\]\.groove.*'glorp'.*half-time"),
        ({"sections": [{"name": "a", "instruments": ["glorp"]}]}, r"\.instruments.*'glorp'"),
        ({"sections": [{"name": "a", "bars": 4, "seconds": 9}]}, r"sections\[0\].*not both"),
        ({"sections": [{"name": "a", "colour": "red"}]}, "no argument 'colour'; it takes name"),
        ({"sections": [{"bars": 4}]}, r"sections\[0\]\.name"),
        ({"sections": [{"name": "a", "bars": 4}], "bars": 8}, "bars is 8, but the sections need 4"),
        ({"sections": [{"name": "a", "bars": 8, "tempo": 120}], "seconds": 10}, "last 16.0"),
        ({"sections": [{"name": "a", "seconds": 3000}] * 2}, "6,000 seconds"),
        ({"sections": [{"name": "a"}], "form": "AB"}, "sections and form"),
        ({"sections": [{"name": "a", "bars": 1, "lyrics": "la " * 30}]}, "30 syllables"),
        ({"sections": [{"name": "a", "without": ["piano"]}], "instruments": "piano"}, "nobody"),
        ({"sections": [{"name": "a"}], "melody": HOOK, "melody_section": "b"}, "'b'.*are a"),
        ({"seconds": 10, "hits": [12]}, "hits has 12 seconds.*0 to 9.9"),
        ({"hits": [-1]}, r"hits\[0\].*-1"),
        ({"ending": "stop"}, "stop.*'cadence', 'button', 'fade' or 'ritardando'"),
        ({"ending": "fade", "loop": True}, "a loop has no ending"),
        ({"melody": "hello world"}, "melody: .*'hello world'.*ABC"),
        ({"melody": HOOK, "instruments": "drums"}, "Drums cannot play the melody"),
        ({"melody": "M:3/4\nC2 D2 E2|", "meter": "4/4"}, "in 3/4, so it cannot be played in 4/4"),
        ({"like": "missing.mid"}, "like: 'missing.mid'"),
    ],
)
def test_invalid_timeline_is_refused_and_stores_nothing(home, arguments, expected_message):
    with pytest.raises(descant.DescantError, match=expected_message):
        descant.music_generate(**arguments)
    assert not list(home.rglob("*.mid"))
