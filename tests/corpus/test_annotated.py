"""The readers of annotated collections, on small files in each one's layout."""

import zipfile

import pytest

from descant.corpus.annotated.discovery import find_corpus_songs
from descant.corpus.annotated.musicxml import read_movements
from descant.corpus.build import prepare_song
from descant.models.representation.quantized_score import CHORDS, FEELS, MEASURE, ONSET, PITCH
from descant.score.piece import ROLES
from descant.score.theory import Chord
from tests.helpers.songs import build_midi_bytes, build_note, build_scale

ATTRIBUTES = (
    "<attributes><divisions>2</divisions>"
    "<time><beats>4</beats><beat-type>4</beat-type></time></attributes>"
)
FINAL_BARLINE = "<barline><bar-style>light-heavy</bar-style></barline>"


def format_note(step, eighths, children="", octave=4):
    pitch = f"<pitch><step>{step}</step><octave>{octave}</octave></pitch>"
    return f"<note>{children}{pitch}<duration>{eighths}</duration></note>"


def format_harmony(step, kind):
    return f"<harmony><root><root-step>{step}</root-step></root><kind>{kind}</kind></harmony>"


def format_score(*parts):
    body = "".join(
        f"<part><measure>{ATTRIBUTES}{'</measure><measure>'.join(measures)}</measure></part>"
        for measures in parts
    )
    return f"<score-partwise>{body}</score-partwise>"


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def prepare_only_song(directory):
    (song,) = find_corpus_songs([directory])
    return prepare_song(song, song.tags)


def get_roles(score):
    return [ROLES[voice.role] for voice in score.voices]


def test_musicxml_pickup_ties_chords_and_voices_are_placed(tmp_path):
    measures = [
        format_note("G", 2),
        format_harmony("A", "minor-seventh")
        + format_note("C", 8)
        + format_note("E", 8, "<chord/>"),
        format_note("C", 4, '<tie type="stop"/>')
        + "<backup><duration>2</duration></backup>"
        + format_note("A", 6, octave=3),
    ]
    path = write_file(tmp_path / "a.musicxml", format_score(measures))
    (movement,) = read_movements(path, should_split=False)
    assert movement.piece.parts[0].notes[["start", "end", "pitch"]].tolist() == [
        (1440, 1920, 67), (1920, 4800, 60), (1920, 3840, 64), (4320, 5760, 57),
    ]  # fmt: skip
    (span,) = movement.chords
    assert (span.start_tick, span.end_tick, span.chord) == (1920, 5760, Chord.parse("Am7"))


def test_quartet_is_split_into_movements_with_roles(tmp_path):
    parts = [
        [
            format_note(step, 8, octave=octave) + (FINAL_BARLINE if bar == 3 else "")
            for bar in range(9)
        ]
        for step, octave in (("C", 5), ("G", 4), ("E", 4), ("C", 3))
    ]
    path = tmp_path / "openscore-quartets/scores/Haydn,_Joseph/Op1/sq1.musicxml"
    write_file(path, format_score(*parts))
    scores = prepare_only_song(tmp_path).scores
    assert [(score.artist, len(score.chords)) for score in scores] == [("haydn", 4), ("haydn", 5)]
    assert get_roles(scores[0]) == ["melody", "harmony", "harmony", "bass"]


def test_truncated_score_is_counted_as_unreadable(tmp_path):
    write_file(tmp_path / "openscore-quartets/scores/A/B/sq1.musicxml", "<score-partwise><part>")
    assert prepare_only_song(tmp_path).dropped_songs == {"unreadable or empty": 1}


@pytest.mark.parametrize(("title", "expected_offbeat"), [("Avalon", 8), ("Margie", 6)])
def test_lead_sheet_keeps_its_chords_and_is_straight_or_swung(tmp_path, title, expected_offbeat):
    measure = format_harmony("C", "major-sixth") + "".join(
        format_note(letter, 1) for letter in "CEGECEGA"
    )
    with zipfile.ZipFile(
        write_file(tmp_path / f"openewld/dataset/A/{title}/a.mxl", ""), "w"
    ) as mxl:
        mxl.writestr("META-INF/container.xml", "<rootfile full-path='It's.xml'/>")
        mxl.writestr("It's.xml", format_score([measure] * 4))
    (score,) = prepare_only_song(tmp_path).scores
    assert score.is_fragment
    assert {CHORDS[number] for number in score.chords.flat} == {Chord.parse("C6")}
    assert set(score.voices[0].notes[:, ONSET] % 12) == {0, expected_offbeat}


def test_jazz_solo_is_placed_by_its_annotations(tmp_path):
    beats = ["onset,period,bar,beat,chord,form,chorus_id"]
    notes = ["onset,duration,division,bar,beat,tatum,beat_duration,pitch"]
    for index in range(32):
        bar, beat = divmod(index, 4)
        chord = ("D-7", "G7", "Cj7", "Cj7")[bar % 4]
        beats.append(f"{index / 2},4,{bar - 1},{beat + 1},{chord},{'AB'[bar // 4]}1,1")
        notes.append(f"{index / 2},0.3,4,{bar - 1},{beat + 1},1,0.5,72")
        notes.append(f"{index / 2 + 0.33},0.1,4,{bar - 1},{beat + 1},4,0.5,76")
    write_file(tmp_path / "wjazzd/mcsv_melody/AnnLee_Tune_FINAL.csv", "\n".join(notes))
    write_file(tmp_path / "wjazzd/mcsv_beat/AnnLee_Tune_FINAL_beattrack.csv", "\n".join(beats))
    (score,) = prepare_only_song(tmp_path).scores
    assert (score.artist, score.tempo, FEELS[score.feel]) == ("ann lee", 120, "swing")
    assert score.voices[0].notes[:4, ONSET].tolist() == [0, 8, 12, 20]
    expected_chords = list(map(Chord.parse, ("Dm7", "G7", "Cmaj7")))
    assert [CHORDS[number] for number in score.chords[:3, 0]] == expected_chords
    assert score.section_bounds.tolist() == [0, 4, 8]


def test_clip_gets_its_role_program_and_chords_from_the_table(tmp_path):
    chords = [["Am"] * 16 + ["F"] * 16]
    table = "id,audio_key,chord_progressions,genre,track_role,inst\n"
    table += f'clip1,aminor,"{chords}",cinematic,sub_melody,horn-2'
    write_file(tmp_path / "commu/CommuVAEDataset.csv", table)
    write_file(tmp_path / "commu/midi/clip1.mid", build_midi_bytes(build_scale(16)))
    (score,) = prepare_only_song(tmp_path).scores
    assert (get_roles(score), score.voices[0].program, score.is_minor) == (["counter"], 60, True)
    assert score.chords[:, 0].tolist() == [21, 21, 5, 5]


def build_block_chords(first_bar, end_bar):
    return [
        message
        for bar in range(first_bar, end_bar)
        for pitch in (48, 52, 55)
        for message in build_note(1920 * bar, 1920, pitch)
    ]


@pytest.mark.parametrize(("name", "expected_step"), [("reels1", 12), ("reels4", 6)])
def test_folk_tune_keeps_its_melody_and_its_first_downbeat(tmp_path, name, expected_step):
    melody = [message for beat in range(3, 36) for message in build_note(480 * beat, 480, 72)]
    midi = build_midi_bytes(melody, build_block_chords(1, 9))
    write_file(tmp_path / f"nottingham/MIDI/{name}.mid", midi)
    (score,) = prepare_only_song(tmp_path).scores
    assert get_roles(score) == ["melody"]
    actual = score.voices[0].notes[:3, MEASURE : ONSET + 1].tolist()
    assert actual == [[0, 48 - expected_step], [1, 0], [1, expected_step]]


def test_piano_score_is_a_melody_over_a_harmony_without_its_performance(tmp_path):
    write_file(tmp_path / "asap/metadata.csv", "composer,title,midi_score\nBach,Fugue,a/score.mid")
    midi = build_midi_bytes(build_scale(16), build_block_chords(0, 4))
    write_file(tmp_path / "asap/a/score.mid", midi)
    write_file(tmp_path / "asap/a/performance.mid", midi)
    (score,) = prepare_only_song(tmp_path).scores
    melody, harmony = score.voices
    assert (len(melody.notes), len(harmony.notes)) == (16, 12)
    assert melody.notes[:, PITCH].min() > harmony.notes[:, PITCH].max()
