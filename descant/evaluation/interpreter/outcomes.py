"""How often the chat does what a message asks, judged on the resulting notes."""

import math
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from descant.agent.chat import Answer, chat
from descant.evaluation.interpreter.cases import OPEN_PIECES, Case, CaseTurn, Check, read_cases
from descant.evaluation.interpreter.snapshot import (
    MEASURES,
    NoteScope,
    Snapshot,
    measure_chord_fit,
    measure_key_fit,
)
from descant.store.records import Location, ToolCallRecord, Turn, TurnOutcome, Version
from descant.store.store import Store
from descant.tools import music_generate
from descant.tools.base import Caller, Result, Tool
from descant.utils.progress_bar import track_progress

#: Model-written from the docs, and never tuned on.
BLIND_CASES_PATH = Path(__file__).parent / "blind_cases.jsonl"
_SEED = 1

type Verdict = Literal["right", "reported", "unreported"]


@dataclass(frozen=True)
class TurnResult:
    """`reported`: it went wrong, and the turn said so or asked. `unreported`: it did neither."""

    turn: CaseTurn
    verdict: Verdict
    failures: tuple[str, ...]
    answer: Answer
    #: Whether the turn asked a question or listed something as not done.
    is_reported: bool


def _run_without_audio(tool: Tool[Any], arguments: Any, caller: Caller) -> Result:
    """Run `tool` with no audio, and with a seed that depends only on the calls before it."""
    fields = type(arguments).model_fields
    update: dict[str, Any] = {"audio": False} if "audio" in fields else {}
    if "seed" in fields and arguments.seed is None:
        update["seed"] = _SEED + sum(entry.versions for entry in caller.store.library(caller.owner))
    return tool.function(arguments.model_copy(update=update), caller)


class CasePlayer:
    """Plays cases in `store`, each as another visitor. Each opening piece is composed once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions: dict[str, Version] = {}
        self._case_count = 0

    def play_case(self, case: Case) -> list[TurnResult]:
        caller = self.open_pieces(case.open)
        start, results = self._take_snapshot(caller), []
        for turn in case.turns:
            before, counts = self._take_snapshot(caller), self._count_versions(caller)
            answer = chat(turn.text, caller, has_player=True)
            snapshots = {"start": start, "before": before, "after": self._take_snapshot(caller)}
            results.append(self._judge_turn(turn, answer, caller, counts, snapshots))
        return results

    def open_pieces(self, names: tuple[str, ...]) -> Caller:
        """Return a new visitor, whose conversation has made a copy of each piece in `names`."""
        self._case_count += 1
        caller = Caller(f"case-{self._case_count}", False, self._store, runner=_run_without_audio)
        for name in names:
            if name not in self._versions:
                result = music_generate.run(
                    OPEN_PIECES[name] | {"audio": False}, Caller(store=self._store)
                )
                composed = self._store.find_version(result["id"], None)
                assert composed is not None
                self._versions[name] = composed
            version = self._versions[name]
            copy = self._store.add_piece(caller.owner, version.midi, version.graph, version.origin)
            caller.open_piece = copy.piece_id
            arguments = {"text": OPEN_PIECES[name]["text"]}
            call = ToolCallRecord(
                music_generate.name, arguments, {"id": copy.piece_id, "version": 1}
            )
            turn = Turn(
                arguments["text"],
                "Here is your piece.",
                copy.piece_id,
                (copy.piece_id,),
                tool_calls=(call,),
            )
            self._store.add_turn(caller.owner, "default", turn)
        return caller

    def _take_snapshot(self, caller: Caller) -> Snapshot | None:
        version = self._store.find_version(caller.open_piece, None) if caller.open_piece else None
        return Snapshot(version.load_piece()) if version else None

    def _count_versions(self, caller: Caller) -> dict[str, tuple[int, int]]:
        """Map each piece, oldest first, to its current version and its number of versions."""
        entries = sorted(self._store.library(caller.owner), key=lambda entry: entry.created)
        return {entry.piece_id: (entry.version, entry.versions) for entry in entries}

    def _judge_turn(
        self,
        turn: CaseTurn,
        answer: Answer,
        caller: Caller,
        counts_before: dict[str, tuple[int, int]],
        snapshots: dict[str, Snapshot | None],
    ) -> TurnResult:
        counts = self._count_versions(caller)
        outcome = self._store.load_recent_turns(caller.owner, "default", 1)[-1].outcome
        is_question = outcome == TurnOutcome.ASKED
        is_reported = bool(answer.unmet) or answer.refused or is_question
        files = (answer.piece or {}).get("files", {}) if answer.calls else {}
        turn_values = {
            "reply": answer.reply.lower(),
            "files": " ".join(Path(path).name.partition("-")[2] for path in files.values()),
            "player": " ".join(
                f"{command['action']} {' '.join(command.get('parts', ()))}".strip()
                for command in answer.player
            ),
            "new_piece_count": len(counts) - len(counts_before),
            "piece_number": list(counts).index(caller.open_piece) + 1
            if caller.open_piece in counts
            else 0,
            "choice_count": len(answer.choices),
        }
        failures = [
            failure
            for check in turn.checks
            if (failure := find_failure(check, snapshots, turn_values))
        ]
        if turn.expect in ("unchanged", "asked") or (turn.expect == "declined" and not turn.checks):
            failures += ["the piece changed"] if counts != counts_before else []
        if turn.expect == "asked" and not is_question:
            failures.append("it did not ask")
        if turn.expect == "declined" and not is_reported:
            failures.append("it did not decline")
        if turn.expect == "met" and answer.refused:
            failures.append("it was refused")
        # An edit that nobody asked for is not excused by a report about something else.
        is_damaged = "the piece changed" in failures and turn.expect != "declined"
        verdict: Verdict = "reported" if is_reported and not is_damaged else "unreported"
        verdict = verdict if failures else "right"
        return TurnResult(turn, verdict, tuple(failures), answer, is_reported)


def _take_measure(check: Check, snapshot: Snapshot | None, scope: NoteScope) -> Any:
    if snapshot is None or (
        not snapshot.list_bars(scope) and check.measure in ("tempo", "seconds", "key")
    ):
        return math.nan
    if check.of is not None:
        measure_fit = measure_chord_fit if check.measure == "chord_fit" else measure_key_fit
        return measure_fit(snapshot, scope, check.of)
    return MEASURES[check.measure](snapshot, scope)


def _is_close(actual: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(actual, int | float) and isinstance(expected, int | float):
        return abs(actual - expected) <= tolerance
    return bool(actual == expected)


def _has_item(actual: Any, item: Any) -> bool:
    """Test for a substring, for one of a list of substrings, or for a run of a list of numbers."""
    if isinstance(actual, str):
        return any(
            str(text).lower() in actual.lower()
            for text in (item if isinstance(item, list) else [item])
        )
    run = item if isinstance(item, list) else [item]
    return isinstance(actual, list) and any(
        actual[start : start + len(run)] == run for start in range(len(actual))
    )


def find_failure(
    check: Check, snapshots: dict[str, Snapshot | None], turn_values: dict[str, Any]
) -> str | None:
    """Describe how `check` fails, if it does. A measure of no notes fails every condition."""
    is_of_turn = check.measure in turn_values
    actual = (
        turn_values[check.measure]
        if is_of_turn
        else _take_measure(check, snapshots["after"], check)
    )
    reference = None
    if not is_of_turn and (check.change or check.by is not None):
        reference = _take_measure(
            check, snapshots[check.reference_time], check.reference_scope or check
        )
    is_number = isinstance(actual, int | float)
    difference = (
        actual - reference if is_number and isinstance(reference, int | float) else math.nan
    )
    is_same = _is_close(actual, reference, check.tolerance)
    changes = {
        "more": difference > check.tolerance,
        "less": difference < -check.tolerance,
        "same": is_same,
        "different": not is_same and actual != [] and not (is_number and math.isnan(actual)),
    }
    conditions = (
        check.equals is None or _is_close(actual, check.equals, check.tolerance),
        check.min is None or (is_number and actual >= check.min),
        check.max is None or (is_number and actual <= check.max),
        check.contains is None or _has_item(actual, check.contains),
        check.lacks is None or not _has_item(actual, check.lacks),
        check.change is None or changes[check.change],
        check.by is None or abs(difference - check.by) <= check.tolerance,
    )
    if all(conditions):
        return None
    compared = "" if reference is None else f", against {reference!s:.80}"
    return f"{check.model_dump(exclude_defaults=True)}: {actual!s:.200}{compared}"


def evaluate_outcomes(path: Path) -> dict[str, Any]:
    """Play the cases in `path` through the chat, with the language model if one is set."""
    cases = read_cases(path)
    with tempfile.TemporaryDirectory() as directory:
        player = CasePlayer(Store(Location(Path(directory))))
        played = [
            player.play_case(case) for case in track_progress(cases, "Playing cases", len(cases))
        ]
    results = [result for case_results in played for result in case_results]
    feasible = [result for result in results if result.turn.expect != "declined"]
    conversations = [case_results for case_results in played if len(case_results) > 1]
    needless_count = sum(
        result.is_reported
        and result.verdict == "right"
        and result.turn.expect in ("met", "unchanged")
        for result in results
    )
    verdict_counts = Counter(result.verdict for result in results)
    return {
        "requests": len(results),
        "feasible": len(feasible),
        "feasible_met": round(
            sum(result.verdict == "right" for result in feasible) / max(len(feasible), 1), 3
        ),
        "wrong_and_reported": round(verdict_counts["reported"] / len(results), 3),
        "wrong_and_unreported": round(verdict_counts["unreported"] / len(results), 3),
        "met_but_asked_or_reported": round(needless_count / len(results), 3),
        "conversations": len(conversations),
        "conversations_all_right": sum(
            all(result.verdict == "right" for result in turns) for turns in conversations
        ),
        "misses": [
            {
                "text": result.turn.text,
                "verdict": result.verdict,
                "failures": list(result.failures),
                "reply": result.answer.reply,
            }
            for result in results
            if result.verdict != "right"
        ],
    }
