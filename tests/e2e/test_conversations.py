"""Messages whose meaning depends on the turn before them, checked on the operations sent."""

import pytest

from descant.agent.chat import chat
from descant.agent.interpreter import pipeline
from descant.evaluation.interpreter.outcomes import CasePlayer
from descant.store.store import Store


@pytest.fixture(scope="module")
def player(tmp_path_factory):
    return CasePlayer(Store(tmp_path_factory.mktemp("store")))


@pytest.fixture
def send_messages(player):
    """Send messages about a ballad of a verse (1-8) and a chorus (9-16); return the last answer."""
    caller = player.open_pieces(("ballad",))
    return lambda *messages: [chat(text, caller, has_player=True) for text in messages][-1]


def list_operations(answer):
    return [operation for call in answer.calls for operation in call["args"]["operations"]]


@pytest.mark.parametrize(
    ("first_message", "message", "expected"),
    [
        ("play the chorus", "make that section softer", {"op": "softer", "section": "chorus"}),
        ("how long is the verse?", "shorten it to 4 bars",
         {"op": "resize", "section": "verse", "length": 4}),
        ("is there a harp?", "add one", {"op": "add_part", "instruments": ["harp"]}),
        ("repeat the verse at the end", "make the new bars softer",
         {"op": "softer", "bars": "17-24"}),
        ("put a hit at 0:10", "another one at 20", {"op": "add_hit", "time": "20.0"}),
        ("make the cello staccato", "no, make it legato",
         {"op": "set_articulation", "parts": ["cello"], "articulation": "legato"}),
    ],
)  # fmt: skip
def test_pronoun_refers_to_the_last_turn(send_messages, first_message, message, expected):
    assert list_operations(send_messages(first_message, message)) == [expected]


def test_pronoun_without_an_antecedent_changes_nothing(send_messages):
    answer = send_messages("make that section louder")
    assert (answer.calls, len(answer.unmet)) == ([], 1)


def test_correction_replaces_the_last_change(send_messages):
    answer = send_messages("make the piano louder", "sorry, I meant softer")
    assert answer.calls[0]["args"]["piece"].endswith("@1")
    assert list_operations(answer) == [{"op": "softer", "parts": ["piano"]}]


def test_continuation_is_repeated_by_a_follow_up(send_messages):
    assert "(20 bars)" in send_messages("add 2 more bars", "once more").reply


def test_unmuting_names_the_muted_part(send_messages):
    answer = send_messages("mute the cello", "unmute it")
    assert answer.player == [{"action": "unmute", "parts": ["cello"]}]


@pytest.mark.parametrize(("reply", "expected_version"), [("no", 1), ("yes", 2)])
def test_doubtful_change_is_verified(send_messages, monkeypatch, reply, expected_version):
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "MIN_UNCONFIRMED_CONFIDENCE", 2)
        answer = send_messages("make it slower")
    assert (list_operations(answer), answer.choices) == ([{"op": "slower"}], ["yes", "no"])
    assert send_messages(reply, "describe it").piece["version"] == expected_version


@pytest.mark.parametrize(
    "message", ["export it as a Cubase project", "save it as a tracker module"]
)
def test_unknown_file_format_is_declined(send_messages, message):
    answer = send_messages(message)
    assert (answer.calls, answer.refused) == ([], True)
