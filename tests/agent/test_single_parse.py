"""A message is parsed once, by the interpreter, and the tools receive structured arguments."""

import sys
from collections import Counter

import pytest

from descant.agent.chat import chat
from descant.errors import DescantError
from descant.nlu.clauses import parse_message
from descant.nlu.description import parse_description
from descant.store import Store
from descant.tools import music_amend, music_generate
from descant.tools.base import Caller
from descant.tools.generate.request import load_resolved_request

pytestmark = pytest.mark.usefixtures("no_audio")
FIRST_REQUEST = "4 bars of running music for flute, piano and drums at 160 steps per minute, seed 1"


@pytest.fixture
def parses():
    """Record the parser's name and the text of each parse, however the parser was imported."""
    records = []

    def record_parse(code, _offset):
        records.append((code.co_name, sys._getframe(1).f_locals["message"]))

    monitoring, tool_id = sys.monitoring, sys.monitoring.PROFILER_ID
    monitoring.use_tool_id(tool_id, "parses")
    monitoring.register_callback(tool_id, monitoring.events.PY_START, record_parse)
    for parser in (parse_message, parse_description):
        monitoring.set_local_events(tool_id, parser.__code__, monitoring.events.PY_START)
    yield records
    monitoring.free_tool_id(tool_id)


def load_origin(piece_id):
    return Store().find_version(piece_id, None).origin


@pytest.mark.parametrize(
    ("message", "expected_tool"),
    [
        ("write a new one: a dreamy 2 bar waltz like Chopin, not in C", "music_generate"),
        ("now write two 2 bar lullabies for solo harp", "music_generate"),
        ("write a new piece: a 2 bar intro, then a 2 bar chorus at 120 bpm", "music_generate"),
        ("music_generate -attributes genre: jazz, bars: 2", "music_generate"),
        ("another one like that, in F minor", "music_generate"),
        ("more takes", "music_generate"),
        ("something new in this style, 2 bars", "music_generate"),
        ("make it softer", "music_amend"),
        ("redo the flute", "music_amend"),
        ("put it in D minor and slow it down", "music_amend"),
        ("a bit more", "music_amend"),
        ("add 2 more bars", "music_continue"),
        ("undo", "music_versions"),
        ("what key is it in?", "music_inspect"),
        ("export it as midi", "music_export"),
        ("I love Nina Simone", "ump_update"),
        ("recommend some songs like Muse", "music_recommend"),
    ],
)
def test_message_is_parsed_once(parses, message, expected_tool):
    chat(FIRST_REQUEST, Caller())
    chat("make the piano louder", Caller())
    parses.clear()
    answer = chat(message, Caller())
    assert (answer.calls[0]["tool"], answer.refused) == (expected_tool, False)
    assert [name for name, _ in parses].count("parse_message") == 1
    # Within that parse, an edit's slot value such as "D minor" may be read more than once.
    if expected_tool == "music_amend":
        assert ("parse_description", message) not in parses
    else:
        assert set(Counter(parses).values()) == {1}
    assert not any("running music" in text for _, text in parses)


@pytest.mark.parametrize(
    "text",
    [
        "4 bars of dreamy jazz like Miles Davis, nothing sad, not in C",
        "4 bars of rock with no cymbals, not at 120 bpm",
        "4 bars for a walk in the rain at 55 strides per minute",
    ],
)
def test_structured_arguments_give_the_same_piece_as_the_text(text):
    text += ", seed 3"
    expected = music_generate(text)
    (call,) = chat(text, Caller()).calls
    actual = music_generate(**call["args"] | {"text": "a label, which says polka at 60 bpm"})
    keys = ("tags", "why", "notices", "unmet")
    assert [actual[key] for key in keys] == [expected[key] for key in keys]
    versions = [Store().find_version(result["id"], None) for result in (actual, expected)]
    assert versions[0].midi == versions[1].midi


def test_request_of_a_piece_stored_without_its_parse_is_resolved_on_demand(parses):
    origin = load_origin(piece_id := music_generate(FIRST_REQUEST)["id"])
    expected = origin.pop("resolved_request")
    assert "steady pulse" in expected["parsed_text"]["presets"]
    assert load_resolved_request(origin) == expected
    parses.clear()
    music_amend(piece_id, parts=["flute"])
    assert parses == []


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("solo piano", "with a flute", {"instruments": ["piano", "flute"], "fill_lineup": None}),
        ("solo piano", "on guitar", {"instruments": ["guitar"]}),
        ("piano and drums", "without drums", {"instruments": ["piano"], "without": ["drums"]}),
        ("rock, no drums", "with drums", {"instruments": ["drums"], "without": None}),
        ("solo piano", "8 seconds long", {"seconds": 8, "bars": None}),
    ],
)
def test_further_take_changes_only_what_it_states(first, second, expected):
    chat(f"2 bars of {first} in G major", Caller())
    request = load_origin(chat(f"another take, {second}", Caller()).piece["id"])["resolved_request"]
    assert {name: request.get(name) for name in [*expected, "key"]} == expected | {"key": "G major"}


def test_further_take_drops_a_mood_that_it_negates():
    chat("a sad 2 bar jazz piece", Caller())
    origin = load_origin(chat("another take, but not sad", Caller()).piece["id"])
    assert ("jazz" in origin["tags"], "sad" in origin["tags"]) == (True, False)


@pytest.mark.parametrize(
    "parsed_text",
    [
        {"tags": {"jazz": 7}},
        {"excluded_drums": ["tuba"]},
        {"excluded_keys": ["H"]},
        {"artists": ["a" * 100] * 200},
    ],
)
def test_invalid_parsed_text_is_refused(parsed_text):
    with pytest.raises(DescantError, match=r"cannot be|is not a key"):
        music_generate(bars=2, parsed_text=parsed_text)
