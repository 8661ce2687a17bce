"""Amendments that are asked for in words."""

import descant
from descant.agent.chat import chat
from descant.tools.base import Caller
from tests.helpers.amending import get_form, read_result_notes, run_amend


def test_a_conversation_amends_continues_and_undoes():
    lines = ("4 bars for flute and piano, seed 1", "redo the piano", "add 2 more bars", "undo")
    assert [chat(line, Caller()).piece["version"] for line in lines] == [1, 2, 3, 2]


def test_a_shortened_piece_keeps_its_ending():
    generated = descant.music_generate("solo piano", bars=24, seed=1, audio=False)
    results = [
        run_amend(f"{generated['id']}@1", text) for text in ("a bit shorter", "make it shorter")
    ]
    assert [result["bars"] for result in results] == [20, 12]
    for result in results:
        assert result["sections"][-1]["chords"][-2:] == generated["sections"][-1]["chords"][-2:]
        assert [note.pitch for note in read_result_notes(result)[-5:]] == [
            note.pitch for note in read_result_notes(generated)[-5:]
        ]


def test_sections_are_lengthened_shortened_and_moved():
    generated = descant.music_generate(form="verse chorus bridge", bars=12, seed=1, audio=False)
    piece = f"{generated['id']}@1"
    assert get_form(generated) == [("verse", 4), ("chorus", 4), ("bridge", 4)]
    for text, expected in (
        ("make the chorus longer", [("verse", 4), ("chorus", 8), ("bridge", 4)]),
        ("make the chorus 2 bars longer", [("verse", 4), ("chorus", 6), ("bridge", 4)]),
        ("the verse should be 3 bars", [("verse", 3), ("chorus", 4), ("bridge", 4)]),
        ("shorten the bridge", [("verse", 4), ("chorus", 4), ("bridge", 2)]),
        ("move the bridge before the chorus", [("verse", 4), ("bridge", 4), ("chorus", 4)]),
        ("put the chorus first", [("chorus", 4), ("verse", 4), ("bridge", 4)]),
    ):
        assert get_form(run_amend(piece, text)) == expected, text
    assert run_amend(piece, "it has to be 14 bars in all")["bars"] == 14
    assert run_amend(piece, seconds=generated["seconds"] / 2)["bars"] == 6
    assert run_amend(piece, "too quick, take 10 bpm off")["tempo"] == generated["tempo"] - 10
    assert run_amend(piece, "louder, but leave the chorus alone")["done"] == [
        "made bars 1–4 and 9–12 louder"
    ]


def test_option_that_overrides_text_adds_a_notice(song_path):
    result = run_amend(song_path, "make bars 9-12 faster", bars="1-4", tempo=60)
    assert result["done"] == ["set bars 1–4 to 60 bpm"]
    assert result["notices"] == [
        "The option bars overrides the text (9-12).",
        "The option tempo overrides the text (faster).",
    ]


def test_a_whole_length_is_not_added_to_the_piece():
    chat("4 bars of solo flute", Caller())
    result = chat("make it 6 bars long", Caller()).piece
    assert descant.music_inspect(result["id"])["bars"] == 6
