"""What a turn stores as data, whoever answers it."""

import pytest

from descant.agent.chat import chat
from descant.progress import Watcher, watched_by
from descant.store import Store
from descant.tools.base import Caller
from tests.helpers.llm_server import reply_with, reply_with_call, serve_llm

llm = pytest.fixture(serve_llm)


def load_last_turn():
    return Store().load_recent_turns("local", "default", 1)[0]


def test_turn_stores_each_call_with_its_result_or_error(llm, home):
    arguments = {"bars": 2, "instruments": ["piano"], "audio": False}
    llm.script += [
        reply_with_call("music_generate", {"tempo": 0}),
        reply_with_call("music_generate", arguments),
        reply_with("Done."),
    ]
    piece_id = chat("two bars", Caller()).piece["id"]
    turn = load_last_turn()
    refused, completed = turn.tool_calls
    assert (refused.arguments, refused.result, "tempo" in refused.error) == (
        {"tempo": 0},
        None,
        True,
    )
    assert (completed.tool, completed.arguments) == ("music_generate", arguments)
    assert (completed.result["id"], completed.result["version"]) == (piece_id, 1)
    assert completed.result["files"] == {"midi": f"{piece_id}-v1.mid"}
    assert turn.outcome == "completed"


def test_unmet_parts_of_a_result_reach_the_answer_and_the_turn(llm):
    unmet = {"text": "with vinyl crackle", "reason": "There is no such effect."}
    llm.script += [reply_with_call("ump_lookup", {}), reply_with("Done.")]
    answer = chat("hello", Caller(runner=lambda *_: {"unmet": [unmet]}))
    assert (answer.unmet, load_last_turn().unmet) == ([unmet], (unmet,))


def test_outcome_distinguishes_refused_cancelled_and_failed():
    def crash(*_):
        raise OSError

    chat("music_generate -attributes tempo: 0", Caller())
    assert load_last_turn().outcome == "refused"
    with watched_by(watcher := Watcher()):
        watcher.cancelled.set()
        chat("music_generate -attributes bars: 2", Caller())
    assert load_last_turn().outcome == "cancelled"
    with pytest.raises(OSError):
        chat("music_generate -attributes bars: 2", Caller(runner=crash))
    assert load_last_turn().outcome == "failed"
