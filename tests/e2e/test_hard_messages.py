"""Messages of the kinds that musicians send, checked on the resulting notes."""

from pathlib import Path

import pytest

from descant.evaluation.interpreter import outcomes
from descant.evaluation.interpreter.cases import Case, read_cases
from descant.evaluation.interpreter.outcomes import CasePlayer
from descant.store.store import Store

CASES = read_cases(Path(outcomes.__file__).with_name("hard_cases.jsonl"))


@pytest.fixture(scope="module")
def player(tmp_path_factory):
    return CasePlayer(Store(tmp_path_factory.mktemp("store")))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.turns[-1].text[:60])
def test_message_has_the_right_outcome(player, case):
    for result in player.play_case(case):
        assert result.failures == (), f"{result.turn.text}: {result.answer.reply}"


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ({"text": "faster", "checks": [{"measure": "tempo", "change": "more"}]}, "right"),
        ({"text": "faster", "checks": [{"measure": "tempo", "change": "less"}]}, "unreported"),
        ({"text": "faster", "expect": "unchanged"}, "unreported"),
        ({"text": "faster", "expect": "declined"}, "unreported"),
        (
            {"text": "add tape hiss", "checks": [{"measure": "notes", "change": "different"}]},
            "reported",
        ),
        ({"text": "add tape hiss", "expect": "declined"}, "right"),
    ],
)
def test_evaluator_gives_each_outcome_its_verdict(player, turn, expected):
    (result,) = player.play_case(Case.model_validate({"open": "melody", **turn}))
    assert result.verdict == expected
