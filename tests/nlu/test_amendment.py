"""From the text of an amendment to its operations, on a piece of 64 bars at 120 bpm."""

import pytest

from descant.nlu.amendment import parse_amendment
from descant.nlu.clauses import parse_message
from descant.nlu.outline import GENERIC_OUTLINE

RUBATO = ["rubato"]


def build(op, **values):
    return {"op": op, **values}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("make bars 9-16 calmer", [build("calmer", bars="9-16")]),
        ("keep the drums, redo the bass", [build("rewrite", parts=["bass"], keep=["drums"])]),
        ("m. 33-40, thin out the strings, piano stays as is",
         [build("simpler", bars="33-40", parts=["strings"], keep=["piano"])]),
        ("redo the guitar from bar 17 through bar 24",
         [build("rewrite", bars="17-24", parts=["guitar"])]),
        ("take the whole thing down an octave", [build("transpose", semitones=-12)]),
        ("drop the bass an octave", [build("transpose", parts=["bass"], semitones=-12)]),
        ("make the bass louder and the drums softer",
         [build("louder", parts=["bass"]), build("softer", parts=["drums"])]),
        ("redo the bass in bar 3 and the drums in bar 9",
         [build("rewrite", bars="3", parts=["bass"]), build("rewrite", bars="9", parts=["drums"])]),
        ("redo the bass and the drums in bar 9",
         [build("rewrite", bars="9", parts=["bass", "drums"])]),
        ("make everything but the bass quieter", [build("softer", keep=["bass"])]),
        ("remove the reverb from the piano", [build("set_mix", parts=["piano"], reverb=0)]),
        ("faster and pan the flute hard left",
         [build("faster"), build("set_mix", parts=["flute"], pan=-1)]),
        ("make the piano staccato and louder",
         [build("set_articulation", parts=["piano"], articulation="staccato"),
          build("louder", parts=["piano"])]),
        ("make the chorus louder and a bit faster",
         [build("louder", section="chorus"), build("faster", section="chorus", amount=0.4)]),
        ("add a cello in the verse and make it slower",
         [build("add_part", section="verse", instruments=["cello"]), build("slower")]),
        ("you forgot the flute", [build("add_part", instruments=["flute"])]),
        ("less drums", [build("softer", parts=["drums"])]),
        ("the bass is too loud, turn it down", [build("softer", parts=["bass"])]),
        ("the drums are too loud, take them out", [build("silence", parts=["drums"])]),
        ("throw in a trumpet for the chorus",
         [build("add_part", section="chorus", instruments=["trumpet"])]),
        ("drop the drums in the intro", [build("silence", section="intro", parts=["drums"])]),
        ("drop the second verse", [build("drop", section="second verse")]),
        ("swap the piano for an organ",
         [build("set_instrument", parts=["piano"], instruments=["organ"])]),
        ("change the time signature to 3/4", [build("set_meter", meter="3/4")]),
        ("speed it up by 10%", [build("set_tempo", tempo=132, keep=RUBATO)]),
        ("it's too slow, try 140", [build("set_tempo", tempo=140, keep=RUBATO)]),
        ("keep the tempo at 100", [build("set_tempo", tempo=100, keep=RUBATO)]),
        ("keep the drums and the key, make it sadder", [build("sadder", keep=["drums", "key"])]),
        ("no bass before bar 11", [build("silence", bars="1-10", parts=["bass"])]),
        ("take the drums out after bar 18", [build("silence", bars="19-end", parts=["drums"])]),
        ("only piano in the outro", [build("silence", section="outro", keep=["piano"])]),
        ("get rid of everything but the piano", [build("silence", keep=["piano"])]),
        ("change the chorus chords to Dm G",
         [build("set_chords", section="chorus", chords="Dm G")]),
        ("cut 10 seconds", [build("resize", seconds=118)]),
        ("cut it to 10 seconds", [build("resize", seconds=10)]),
        ("trim the first 5 seconds", [build("drop", time="0-5")]),
        ("make the melody lower, I can't sing that high", [build("lower", parts=["melody"])]),
        ("fade out over the last 8 bars", [build("fade_out", bars="last 8")]),
        ("cut bars 1-4 and make bars 9-12 louder",
         [build("louder", bars="9-12"), build("drop", bars="1-4")]),
        ("don't go above C5 in the melody", [build("limit_range", parts=["melody"], high="C5")]),
        ("don't make it faster, just make it louder", [build("louder", keep=["tempo"])]),
    ],
)  # fmt: skip
def test_text_compiles_to_operations(text, expected):
    amendment = parse_amendment(text, GENERIC_OUTLINE)
    assert [operation.dump() for operation in amendment.operations] == expected
    assert amendment.unmet == ()


@pytest.mark.parametrize(
    "text",
    [
        "don't remove the drums",
        "is the piano too loud?",
        "should I add a flute?",
        "I like how the bass comes in",
        "I might add vocals later",
        "transpose it up 900 semitones",
    ],
)
def test_negation_question_remark_or_bad_value_gives_no_operation(text):
    amendment = parse_amendment(text, GENERIC_OUTLINE)
    assert amendment.operations == ()
    assert amendment.unmet


@pytest.mark.parametrize("text", ["ok,  so: LOUDER!! and then… ¿qué? 🎺", "a, " * 90, "x" * 4000])
def test_clauses_cover_every_word(text):
    parsed = parse_message(text, True)
    assert "".join(clause.source for clause in parsed.clauses) == parsed.text
