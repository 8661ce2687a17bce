"""What the cases of all operations share."""

from collections.abc import Callable
from typing import Any

from descant.evaluation.operations.playback import PlayedNote
from descant.evaluation.operations.trial import OperationCase, Outcome, Trial


def list_pitches(notes: list[PlayedNote]) -> list[int]:
    return [note.pitch for note in notes]


def list_onsets(notes: list[PlayedNote]) -> list[tuple[int, int]]:
    return sorted({(note.start, note.pitch) for note in notes})


def get_beat_ticks(trial: Trial) -> float:
    meter = trial.piece.bars.meters[trial.start_bar]
    return float(meter.quarters_per_beat) * trial.piece.ticks_per_quarter


def create_part_case(
    trial: Trial, op: str, check: Callable[[Outcome], Any], **values: Any
) -> OperationCase:
    return OperationCase({"op": op} | trial.scope | values, check, trial.is_in_scope)


def create_bars_case(
    trial: Trial, op: str, check: Callable[[Outcome], Any], **values: Any
) -> OperationCase:
    return OperationCase({"op": op} | trial.bars | values, check, trial.is_in_bars)


def has_same_notes(outcome: Outcome) -> bool:
    return list_onsets(outcome.old_notes) == list_onsets(outcome.new_notes)
