"""The built-in interpreter: from a message to tool calls, questions and replies."""

import io
import json
import re
import sys
from pathlib import Path

import pytest

from descant.agent.chat import chat
from descant.agent.interpreter.interpretation import ToolCall
from descant.agent.interpreter.labels import label_calls
from descant.agent.labelling import label_line
from descant.nlu import clauses
from descant.tools.base import Caller
from descant.ui.cli.app import app
from tests.helpers.interpreter import interpret_calls, interpret_reply


def format_line(text, has_piece=True):
    return json.dumps({"text": text, "has_piece": has_piece})


@pytest.fixture
def send_message(monkeypatch):
    """Chat, without rendering any sound."""
    monkeypatch.setattr("descant.tools.piece_loader.get_default_file_types", lambda audio: ("mid",))
    return lambda message: chat(message, Caller())


@pytest.mark.parametrize(
    ("message", "tools"),
    [
        ("what key is it in?", "inspect"),
        ("can I have it as an mp3 and a picture", "export export"),
        ("write a jig and send it as flac", "generate export"),
        ("now something faster", "generate"),
        ("calm piano for an audio book", "generate"),
        ("a slow waltz in D for violin", "generate"),
        ("three takes of a funk groove", "generate generate generate"),
        ('{"genre": "jazz", "bpm": 140}', "generate"),
        ("same but in G minor", "amend"),
        ("no more synth", "amend"),
        ("keep going", "continue"),
        ("ctrl z", "versions"),
        ("undo the last three changes", "versions versions versions"),
        ("undo that and make it slower", "versions amend"),
        ("add a flute, then send me the midi", "amend export"),
        ("make it faster and add 8 more bars", "amend continue"),
        ("write a waltz, then make it slower", "generate amend"),
        ("bands like Muse", "recommend"),
        ("is there a flute?", "inspect"),
        ("add reverb", "amend"),
        ("that's not jazz", "amend"),
        ("what changed?", "versions"),
        ("write two waltzes, 8 bars each", "generate generate"),
        ("write two bars of jazz", "generate"),
        ("now a new piece, two violins and a harp", "generate"),
        ("two more like this", "generate generate"),
        ("write a happy song and a sad song", "generate generate"),
        ("what key is it in? also make it louder", "inspect amend"),
        ("export it and then make it slower", "export amend"),
        ("midi and mp3 and stems please", "export export export"),
    ],
)
def test_message_gives_the_expected_tools(message, tools):
    assert [call.tool.removeprefix("music_") for call in interpret_calls(message)] == tools.split()


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("I mostly listen to Radiohead", {"like": ["Radiohead"]}),
        ("I love R.E.M. but I can't stand country", {"like": ["R.E.M"], "dislike": ["country"]}),
        ("I love the beatles and hate metal", {"like": ["The Beatles"], "dislike": ["metal"]}),
        ("I love Creep by Radiohead", {"like": ["Creep by Radiohead"]}),
        ("I like Zzyzx Quorum", {"like": ["Zzyzx Quorum"]}),
        ("I love it", {"like": ["this"]}),
        ("I love waltzes", {"like": ["waltz"]}),
        ("I don't like this one", {"dislike": ["this"]}),
        ("forget my jazz preference", {"forget": ["jazz"]}),
        ("forget all my preferences", {"forget_all": True}),
        ("I'd rather not share my taste", {"share": False}),
        ("follow blues listeners", {"follow": ["blues listeners"]}),
        ("I'm into funk, make me something", {"like": ["funk"]}),
        ("the stems please", {"format": "wav", "stems": True}),
        ("can I get sheet music for the flute part", {"format": "musicxml", "parts": ["flute"]}),
        ("stems as flac", {"format": "flac", "stems": True}),
        ("drums and bass only as wav", {"format": "wav", "parts": ["drums", "bass"]}),
        ("an mp3 without the melody", {"format": "mp3", "parts": ["backing"]}),
        ("play it", {"format": "wav"}),
        ("just the bass as midi", {"format": "mid", "parts": ["bass"]}),
        ("export bars 1-8", {"format": "mid", "bars": "1-8"}),
        (
            "I love Nina Simone and hate country, make me something",
            {"like": ["Nina Simone"], "dislike": ["country"]},
        ),
        ("not the midi, the actual sound", {"format": "wav"}),
        ("it's 40 seconds now, give me another 20", {"seconds": 20}),
        ("carry on for 8 bars, no drums there", {"bars": 8, "without": ["drums"]}),
        ("add a bridge after the second verse", {"section": "bridge", "after": "second verse"}),
        ("go back to version 2", {"version": 2}),
    ],
)
def test_call_has_exactly_the_stated_arguments(message, arguments):
    assert interpret_calls(message)[0].args == arguments


@pytest.mark.parametrize(
    "message",
    [
        "don't forget my taste",
        "how do I forget my taste?",
        "maybe you could wipe what you know about my taste",
        "I'd like a jazz song",
        "I hate the bass",
        "delete my chat history",
        "forget my taste and write a march",
        "forget me not",
        "should I share my taste?",
        "unlike Coldplay, make it heavy",
        "I never said I like jazz",
        "write a song where the chorus says I hate Madonna",
        "I play the flute myself so leave that out, I just need a piano backing",
        "love song in C major",
        "I love you",
    ],
)
def test_remark_does_not_update_the_taste(message):
    assert "ump_update" not in [call.tool for call in interpret_calls(message)]


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("thanks, great song", "Thank you"),
        ("hello", "I compose"),
        ("what is the tallest mountain in Chile", "did not understand"),
        ("can I use this commercially?", "non-commercial"),
        ("how can I upload a midi file", "--attach"),
        ("import my spotify history", "listening history"),
        ("what formats can I export", "stems, sheet music (MusicXML)"),
        ("delete this piece", "cannot rename or delete"),
        ("fais-le plus lent", "DESCANT_LLM"),
        ("再来一首", "DESCANT_LLM"),
        ("haz una canción con flauta, sin bajo", "a new piece (“flute, no bass”)?"),
    ],
)
def test_message_with_a_fixed_reply_makes_no_call(message, words):
    assert words in interpret_reply(message, False)
    assert not interpret_calls(message, False)


@pytest.mark.parametrize(
    "message",
    [
        "solo piano",
        "a piano solo",
        "house",
        "bossa nova",
        "a sting",
        "a half-time beat",
        "arpeggios",
    ],
)
def test_short_description_composes_when_no_piece_is_open(message):
    label = label_line(format_line(message, has_piece=False))
    assert label["intent"] == "generate"
    assert not label.keys() & {"question", "unmet"}


@pytest.mark.parametrize(
    "message",
    [
        "an EDM track with a big drop",
        "a pop song with a catchy chorus",
        "a ballad with a quiet intro",
    ],
)
def test_mention_of_one_section_leaves_the_form_to_the_style(message):
    (call,) = interpret_calls(message, False)
    assert "sections" not in call.args


@pytest.mark.parametrize("template", ['the words are "{}"', "lyrics: {}"])
def test_lyrics_are_not_split_into_clauses(template):
    lyrics = "over the hill where the heather grows, I will wait for you till the cold wind blows"
    (call,) = interpret_calls(template.format(lyrics))
    assert call.args["operations"] == [{"op": "set_lyrics", "lyrics": lyrics}]


def test_path_of_a_music_file_is_opened():
    assert interpret_calls("open /music/my song.mid", False) == [
        ("music_inspect", {"piece": "/music/my song.mid"})
    ]


def test_export_of_several_pieces_reports_the_others_as_unmet():
    assert "one piece at a time" in interpret_reply("export both as midi", True)
    assert [call.tool for call in interpret_calls("export both as midi")] == ["music_export"]


def test_unsupported_clause_is_listed_in_unmet_and_the_rest_is_done(send_message):
    send_message("2 bars for flute and piano at 100 bpm, no drums, seed 1")
    partial_answer = send_message("slower, and add some vinyl crackle")
    assert "89 bpm" in partial_answer.reply
    assert [item["text"] for item in partial_answer.unmet] == ["add some vinyl crackle"]
    assert not partial_answer.refused
    refusal = send_message("add sidechain compression")
    assert (refusal.refused, refusal.calls, len(refusal.unmet)) == (True, [], 1)


def test_requests_after_a_refused_one_are_skipped_and_listed(send_message):
    send_message("2 bars of solo flute, seed 1")
    answer = send_message("remove the tuba, then export it as mp3")
    assert [call["tool"] for call in answer.calls] == ["music_amend"]
    assert [item["text"] for item in answer.unmet] == ["remove the tuba", "export it as mp3"]


def test_visitor_is_told_no_id_seed_variable_or_command(send_message):
    visitor = Caller("visitor", local=False)
    messages = ("2 bars of solo flute", "slower", "describe it", "hazlo más lento", "what is 2+2")
    answers = [chat(message, visitor) for message in messages]
    text = " ".join(answer.reply for answer in answers)
    assert answers[0].piece["id"] not in text
    assert not re.search("seed|DESCANT_|`descant", text)


def test_player_commands_stand_in_for_edits_only_where_there_is_a_player(send_message):
    send_message("4 bars for flute and piano at 120 bpm, no drums, seed 1")
    muted = chat("mute the piano", Caller(), has_player=True)
    assert (muted.player, muted.calls) == ([{"action": "mute", "parts": ["piano"]}], [])
    played = chat("play from bar 3", Caller(), has_player=True)
    assert played.player == [{"action": "play", "start_seconds": 4.0}]
    assert send_message("mute the piano").piece["version"] == 2


def test_an_earlier_version_is_exported_in_every_format_named(send_message):
    piece = send_message("1 bar of solo flute at 200 bpm, seed 1").piece["id"]
    send_message("slower")
    files = send_message("export version 1 as wav and flac").piece["files"]
    assert sorted(Path(path).name for path in files.values()) == [
        f"{piece}-v1.flac",
        f"{piece}-v1.wav",
    ]


def test_takes_of_one_request_are_referred_to_by_ordinal(send_message):
    send_message("2 bars of solo flute, seed 1")
    answer = send_message("now write two 2 bar lullabies for solo harp at 100 bpm")
    first, second = re.findall(r"Piece (\w+)", answer.reply)
    assert send_message("what key is the first lullaby in?").piece["id"] == first
    changed = send_message("make the second one slower and the third one faster")
    assert [call["args"]["piece"] for call in changed.calls[1:]] == [second]
    assert re.findall(r"now .*?at (\d+) bpm", changed.reply) == ["89", "112"]


def test_lone_surrogate_does_not_break_the_parse():
    assert interpret_calls("make it slower \ud800")[0].tool == "music_amend"


def test_refused_request_is_corrected_by_a_short_message(send_message):
    assert send_message("2 bars of solo flute in E minor at 900 bpm").refused
    assert "at 120 bpm, 2 bars for flute" in send_message("ok 120 then").reply


def test_a_conversation_finds_its_earlier_pieces(send_message):
    jazz = send_message("4 bars of jazz piano, seed 1").piece["id"]
    march = send_message("now write a new one, a march for flute, 4 bars at 100 bpm").piece["id"]
    assert send_message("go back to the jazz one").piece["id"] == jazz
    slower = send_message("make the second one slower")
    assert (slower.piece["id"], slower.piece["version"]) == (march, 2)
    assert "89 bpm" in slower.reply
    assert "Which piece do you mean" in send_message("what key is the reggae one in?").reply
    assert send_message("the first").piece["id"] == jazz
    another = send_message("another one like that, in F minor")
    assert another.piece["id"] not in (jazz, march)
    assert "seed" not in str(another.calls)
    assert all(words in another.reply for words in ("F minor", "4 bars", "jazz", "piano"))


def test_answer_to_a_pending_question_is_carried_out(send_message):
    send_message("4 bars for flute and piano at 100 bpm, no drums, seed 1")
    assert len(send_message("make it better").choices) == 3
    assert "rewrote the piano" in send_message("the piano").reply
    assert send_message("that squeaky thing is annoying").choices[0] == "make the flute softer"
    assert send_message("the first").calls[0]["args"]["operations"] == [
        {"op": "softer", "parts": ["flute"]}
    ]
    assert send_message("hazlo más lento").calls == []
    assert "89 bpm" in send_message("sí").reply
    assert send_message("yes").calls == []


def test_inexact_request_to_erase_a_taste_needs_a_yes(send_message):
    send_message("I love Johnny Cash")
    for answer in ("no", "ok", "yes"):
        assert "Johnny Cash" in send_message("show my taste").reply
        assert (
            "erase your whole taste?"
            in send_message("get rid of all you know about my taste").reply
        )
        send_message(answer)
    assert "know nothing" in send_message("show my taste").reply


def test_chat_needs_no_sentence_encoder(send_message, monkeypatch, tmp_path):
    monkeypatch.setenv("DESCANT_ENCODER", str(tmp_path))
    assert "in E minor" in send_message("write me 2 bars of piano in E minor, no drums").reply
    assert send_message("a bit slower please").piece["version"] == 2


def test_understand_answers_every_line_and_runs_nothing(monkeypatch, capsys, home):
    lines = [
        format_line("redo the bass in bars 9-16"),
        "{",
        "[1]",
        format_line(" "),
        format_line("x" * 5000),
        '{"text": 3}',
    ]
    data = (
        "\ufeff".encode()
        + "\r\n".join(lines).encode()
        + b"\n\xff\n\n"
        + format_line("8 bars of rock", False).encode()
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    app(["understand"], standalone_mode=False)
    first, *bad, last = map(json.loads, capsys.readouterr().out.splitlines())
    assert first == {"intent": "amend", "fields": {"parts": ["bass"], "bar_range": [9, 16]}}
    assert [(row["intent"], "error" in row) for row in bad] == [("other", True)] * 6
    assert last == {"intent": "generate", "fields": {"bars": 8}}
    assert not home.exists()


def test_a_language_models_calls_get_the_same_fields(monkeypatch):
    swap = ToolCall("music_amend", {"bars": [5, 8], "parts": "piano", "instruments": "alto sax"})
    monkeypatch.setenv("DESCANT_LLM", "scripted")
    monkeypatch.setattr(
        "descant.agent.llm.runner.predict_tool_calls", lambda *_: [ToolCall("ump_lookup", {}), swap]
    )
    assert label_line(format_line("anything"))["fields"] == {
        "bar_range": [5, 8], "parts": ["piano"], "instruments": ["saxophone"], "without": ["piano"],
    }  # fmt: skip
    answer = label_calls(
        [ToolCall("music_generate", {"text": "no drums", "key": "Bb", "tempo": "90"})]
    )
    assert answer["fields"] == {"key": "Bb major", "tempo": 90, "without": ["drums"]}
    assert (
        label_calls([ToolCall("music_amend", {"parts": 3, "instruments": {}})])["intent"] == "amend"
    )


def test_amendment_message_is_parsed_once(send_message, monkeypatch):
    send_message("2 bars of solo flute, seed 1")
    parsed_texts = []
    parse_text = clauses._parse_text.__wrapped__
    monkeypatch.setattr(
        clauses,
        "_parse_text",
        lambda text, *rest: parsed_texts.append(text) or parse_text(text, *rest),
    )
    answer = send_message("make it softer")
    assert parsed_texts == ["make it softer"]
    assert answer.calls[0]["args"] == {"operations": [{"op": "softer"}]}


def test_an_export_is_found_after_many_changes():
    changes = (
        "make it slower, remove the drums, add a flute, make the piano louder, swing it, "
        "fade out, make the bass simpler, transpose it up a tone, make the intro calmer"
    )
    assert [call.tool for call in interpret_calls(f"{changes}, then export it as mp3")][-2:] == [
        "music_amend",
        "music_export",
    ]


def test_long_message_keeps_its_last_clause_or_is_refused(send_message):
    (call,) = interpret_calls("make it louder, " * 60 + "remove the drums")
    assert call.args["operations"][-1] == {"op": "silence", "parts": ["drums"]}
    send_message("4 bars of solo piano")
    assert "limit of 100 clauses" in send_message("make it louder, add a flute. " * 70).reply
