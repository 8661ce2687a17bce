"""The chat reads its state from stored data, so the wording of earlier replies has no effect."""

import re
from dataclasses import replace

import pytest

from descant.agent.chat import chat
from descant.evaluation.interpreter.outcomes import CasePlayer
from descant.store import Store

#: It resembles a real reply, so code that searched replies would find the wrong facts.
MISLEADING_REPLY = "I made it louder. It is now 7 bars. (Piece 0123456789ab, version 9.) Which?"
FIRST_REQUEST = "4 bars for flute, piano and drums at 100 bpm"
CONVERSATIONS = {
    "follow-ups": [
        "make the piano softer", "a bit more", "too much", "the other way", "remove the drums",
        "bring them back", "undo", "redo the flute", "try again", "another take", "the first one",
    ],
    "questions": [
        "make it better", "the piano", "that squeaky thing is annoying", "the first",
        "now write a new one, a 2 bar march", "what key is the reggae one in?", "the first",
        "a new piece: 2 bars of solo flute at 900 bpm", "ok 120 then",
    ],
    "taste": ["I love Zorblat Quux", "they are indie folk", "show my taste"],
}  # fmt: skip


def play_conversation(messages):
    """Return what each of `messages` did, with each piece's id replaced by its index."""
    caller = CasePlayer(Store()).open_pieces(())
    answers = [chat(message, caller) for message in (FIRST_REQUEST, *messages)]
    piece_ids = list(dict.fromkeys(answer.piece["id"] for answer in answers if answer.piece))
    return [
        re.sub(
            "|".join(piece_ids),
            lambda match: str(piece_ids.index(match[0])),
            str((answer.calls, answer.choices, answer.unmet, answer.refused)),
        )
        for answer in answers
    ], answers


@pytest.mark.parametrize("messages", CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_rewording_every_reply_changes_no_tool_call(messages, monkeypatch, tmp_path):
    expected, answers = play_conversation(messages)
    assert all(answer.calls or answer.choices for answer in answers)
    add_turn = Store.add_turn

    def add_reworded_turn(store, owner, session, turn):
        calls = [replace(call, error=call.error and MISLEADING_REPLY) for call in turn.tool_calls]
        question = turn.question and turn.question | {"text": MISLEADING_REPLY}
        turn = replace(turn, reply=MISLEADING_REPLY, tool_calls=tuple(calls), question=question)
        add_turn(store, owner, session, turn)

    monkeypatch.setattr(Store, "add_turn", add_reworded_turn)
    monkeypatch.setenv("DESCANT_HOME", str(tmp_path / "reworded"))
    actual, _ = play_conversation(messages)
    assert actual == expected
