"""Cases of the operations that run the composer."""

from descant.evaluation.operations.cases.common import create_bars_case, create_part_case
from descant.evaluation.operations.trial import OperationCase, Outcome, Trial


def build_rewrite(trial: Trial) -> OperationCase:
    def check_notes(outcome: Outcome) -> bool:
        is_in_tune = len({note.sound.bend for note in outcome.new_notes}) <= 1
        return bool(outcome.new_notes) and outcome.new_notes != outcome.old_notes and is_in_tune

    return create_part_case(trial, "rewrite", check_notes)


def build_reharmonize(trial: Trial) -> OperationCase:
    def check_drums(outcome: Outcome) -> bool:
        old, new = (
            list(filter(trial.is_drum, notes)) for notes in (outcome.old_notes, outcome.new_notes)
        )
        return old == new and outcome.new_notes != outcome.old_notes

    return create_bars_case(trial, "reharmonize", check_drums)


def build_add_part(trial: Trial) -> OperationCase:
    def check_part(outcome: Outcome) -> bool:
        programs = {note.sound.program for note in outcome.new_notes}
        return programs == {108} and all(map(trial.is_in_bars, outcome.new_notes))

    return OperationCase(
        {"op": "add_part", "instruments": ["kalimba"]} | trial.bars, check_part, trial.is_added
    )


def build_set_meter(trial: Trial) -> OperationCase:
    def check_meter(outcome: Outcome) -> bool:
        signatures = outcome.playback.select_metas("time_signature")
        return {(message.numerator, message.denominator) for _, message in signatures} == {(5, 4)}

    return OperationCase({"op": "set_meter", "meter": "5/4"}, check_meter)
