import io
import zipfile
from collections import Counter

import pytest

from descant import DescantError, music_inspect
from descant.score.importing import is_music_file, read_piece
from descant.score.midi import decode_midi
from descant.score.notation.abc_score import format_abc
from descant.score.notation.lyrics import read_syllables
from descant.score.notation.musicxml import format_musicxml
from tests.helpers import editing_cases as cases
from tests.helpers.songs import build_band_song

#: A pickup and a repeated bar for a clarinet in B flat, which has no MIDI program.
MUSICXML = """<?xml version="1.0" encoding="{encoding}"?>
<score-partwise version="4.0">
<part-list><score-part id="P1"><part-name>Clarinet in B♭</part-name></score-part></part-list>
<part id="P1">
<measure number="0" implicit="yes">
  <attributes><divisions>1</divisions><key><fifths>2</fifths></key>
    <time><beats>3</beats><beat-type>4</beat-type></time><clef><sign>G</sign><line>2</line></clef>
    <transpose><diatonic>-1</diatonic><chromatic>-2</chromatic></transpose></attributes>
  <direction><direction-type><dynamics><p/></dynamics></direction-type>
    <sound tempo="90"/></direction>
  <note><pitch><step>A</step><octave>4</octave></pitch><duration>1</duration><type>quarter</type>
    <lyric><syllabic>begin</syllabic><text>Grü</text></lyric></note>
</measure>
<measure number="1">
  <barline location="left"><repeat direction="forward"/></barline>
  <note><pitch><step>F</step><alter>1</alter><octave>5</octave></pitch><duration>3</duration>
    <type>half</type><dot/><lyric><syllabic>end</syllabic><text>ße</text></lyric></note>
  <barline location="right"><repeat direction="backward"/></barline>
</measure>
</part></score-partwise>"""
ABC = """X:1
T:Für zwei
M:6/8
L:1/8
Q:3/8=100
K:D
V:1 name="Flûte"
%%MIDI program 73
A|:"D"d2f ^gag|"G"B3 g3:|
V:2 clef=bass
z|:D,3 A,3|G,6:|
"""


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def build_mxl(score):
    container = "<container><rootfiles><rootfile full-path='a/b.xml'/></rootfiles></container>"
    return build_zip({"META-INF/container.xml": container, "part.xml": "", "a/b.xml": score})


def read_data(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert is_music_file(tmp_path / name)
    return read_piece(tmp_path / name)


def count_pitches(piece):
    return Counter(pitch for part in piece.parts for pitch in part.notes["pitch"].tolist())


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("song.musicxml", MUSICXML.format(encoding="UTF-8").encode("utf-8-sig")),
        ("song.xml", MUSICXML.format(encoding="UTF-16").encode("utf-16")),
        ("song.mxl", build_mxl(MUSICXML.format(encoding="UTF-8"))),
        (
            "don't.mxl",
            build_zip(
                {
                    "META-INF/container.xml": "<container><rootfile full-path='don't.xml'/>",
                    "don't.xml": MUSICXML.format(encoding="UTF-8"),
                }
            ),
        ),
    ],
    ids=["musicxml", "xml", "mxl", "ill-formed container"],
)
def test_musicxml_has_sounding_pitch_pickup_repeat_dynamics_and_lyrics(tmp_path, name, data):
    piece, notices = read_data(tmp_path, name, data)
    (part,) = piece.parts
    assert (part.program, part.notes["pitch"].tolist()) == (71, [67, 76, 76])
    assert set(part.notes["velocity"]) == {49}
    assert (piece.bars.has_pickup, len(piece.bars), str(piece.meter)) == (True, 3, "3/4")
    assert (piece.tempo, notices) == (pytest.approx(90), ())
    actual_syllables = [(syllable.text, syllable.ends_word) for syllable in read_syllables(piece)]
    assert actual_syllables[:2] == [("Grü", False), ("ße", True)]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_abc_has_voices_pickup_repeat_accidentals_and_chords(tmp_path, encoding, newline):
    piece, _ = read_data(tmp_path, "tune.abc", ABC.replace("\n", newline).encode(encoding))
    flute, bass = piece.parts
    assert (flute.name, flute.program) == ("Flûte", 73)
    assert flute.notes["pitch"].tolist() == [69, *[74, 78, 80, 81, 80, 71, 79] * 2]
    assert bass.notes["start"].tolist() == [240, 960, 1680, 3120, 3840, 4560]
    assert (piece.bars.has_pickup, str(piece.meter), piece.tempo) == (True, "6/8", 100)
    assert [span.chord.format_symbol(piece.graph.key) for span in piece.graph.chords] == [*"DGDG"]


@pytest.mark.parametrize(
    "text",
    [
        ABC.replace("\n", "\n    "),
        ABC.replace("\n", "\n\n"),
        ABC.replace(" ", "\xa0").replace("K:", "K:\xa0"),
        ABC.replace('"D"', "“D”").replace('"G"', "“G”"),
        ABC + "\nA good dance, as played at a fair.\n",
        ABC + "\nT:Another\nK:C\nCDEF|\n",
    ],
    ids=["indented", "double-spaced", "no-break spaces", "curly quotes", "prose", "second title"],
)
def test_pasted_abc_has_the_notes_of_the_clean_tune(tmp_path, text):
    expected, _ = read_data(tmp_path, "clean.abc", ABC.encode())
    actual, _ = read_data(tmp_path, "pasted.txt", text.encode())
    assert [part.notes.tolist() for part in actual.parts] == [
        part.notes.tolist() for part in expected.parts
    ]


@pytest.mark.parametrize("name", ["Clarinet\xa0in\xa0B♭", "1st Clarinet in B♭ solo"])
def test_part_without_a_program_takes_that_of_its_name(tmp_path, name):
    text = MUSICXML.format(encoding="UTF-8").replace("Clarinet in B♭", name)
    assert read_data(tmp_path, "a.musicxml", text.encode()).piece.parts[0].program == 71


@pytest.mark.parametrize(("chords", "key"), [("C F G7 C", "C major"), ("Am Dm E7 Am", "A minor")])
def test_chord_symbols_decide_the_key_of_an_ambiguous_tune(tmp_path, chords, key):
    bars = '"{}"c4 e4|"{}"A4 f4|"{}"d4 B4|"{}"e4 c4|'.format(*chords.split())
    piece, _ = read_data(tmp_path, "tune.abc", f"X:1\nM:4/4\nL:1/8\nK:C\n{bars}\n".encode())
    assert str(piece.graph.key) == key


def test_abc_chord_symbols_keep_their_quality_and_beat(tmp_path):
    tune = 'X:1\nM:4/4\nL:1/8\nK:C\n"^slow""F"c4 "C/E"c2 c>"Dm7"d|(3"G7sus4"cde f2- "Bdim"f4|'
    graph = read_data(tmp_path, "tune.abc", tune.encode()).piece.graph
    actual = [(span.start_tick, span.chord.format_symbol(graph.key)) for span in graph.chords]
    assert [symbol for _, symbol in actual] == ["F", "C/E", "Dm7", "G7sus4", "Bdim"]
    assert [tick for tick, _ in actual] == [0, 960, 1800, 1920, 2880]


def test_abc_collection_gives_its_first_tune_with_a_notice(tmp_path):
    piece, notices = read_data(tmp_path, "tunes.txt", f"{ABC}\nX:2\nK:C\nCDEF|\n".encode())
    assert (len(piece.parts), notices) == (2, ("The file holds 2 tunes, and this is the first.",))


def test_abc_cannot_include_another_file(tmp_path):
    (tmp_path / "other.abc").write_text("GABc|\n")
    source = f"X:1\nK:C\nCDEF|\n%%abc-include {tmp_path / 'other.abc'}\n"
    piece, _ = read_data(tmp_path, "tune.abc", source.encode())
    assert piece.parts[0].notes["pitch"].tolist() == [60, 62, 64, 65]


@pytest.mark.parametrize(
    ("name", "format_score"), [("a.musicxml", format_musicxml), ("a.abc", format_abc)]
)
@pytest.mark.parametrize(
    "data",
    [build_band_song(shift=3), cases.build_key_change_file(), cases.build_meter_change_file()],
    ids=["band", "key change", "meter change"],
)
def test_exported_score_reads_back_with_its_pitches_bars_and_keys(
    tmp_path, data, name, format_score
):
    original = decode_midi(data)
    actual, _ = read_data(tmp_path, name, format_score(original, '100% "new"\nK:G').encode())
    assert count_pitches(actual) == count_pitches(original)
    assert actual.bars.meters == original.bars.meters
    (tmp_path / "original.mid").write_bytes(data)
    assert music_inspect(tmp_path / name)["key"] == music_inspect(tmp_path / "original.mid")["key"]


@pytest.mark.parametrize(
    ("name", "data", "expected_cause"),
    [
        (
            "songs.zip",
            build_zip({"a/one.mid": b"", "a/two.MID": b"", "__MACOSX/._one.mid": b""}),
            "zip archive of 2 MIDI files, starting with 'one.mid'; unzip it",
        ),
        ("cut.musicxml", MUSICXML.format(encoding="UTF-8").encode()[:-40], "XML is damaged"),
        ("cut.mxl", build_mxl("<score-partwise/>")[:-30], "archive is damaged"),
        ("huge.mxl", build_mxl("<score-partwise>" + " " * (33 << 20)), "limit of 32 MB"),
        ("empty.abc", b"X:1\nT:Nothing\nK:C\n", "no notes"),
        ("none.mid", b"", "it is empty"),
        ("offset.mxl", build_mxl("<a/>")[:-5] + b"\x7f\0\0\0\0", "archive is damaged"),
        ("list.mid", b"a shopping list", "not a MIDI file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_is_refused_with_its_name_and_cause(tmp_path, name, data, expected_cause):
    with pytest.raises(DescantError, match=f"{name}.*{expected_cause}"):
        read_data(tmp_path, name, data)


@pytest.mark.parametrize(
    ("name", "data"),
    [("Library.xml", b"<plist><dict/></plist>"), ("export.zip", build_zip({"plays.csv": "a,b"}))],
    ids=["xml", "zip"],
)
def test_listening_history_is_not_a_music_file(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert not is_music_file(tmp_path / name)
