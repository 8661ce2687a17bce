"""Cases of the operations on the order and number of bars."""

from dataclasses import replace
from typing import Any

from descant.evaluation.operations.playback import PlayedNote
from descant.evaluation.operations.trial import OperationCase, Outcome, Trial

_MAX_BUTTON_SECONDS = 0.3


def _reorder_bars(operation: dict[str, Any], order: list[Any]) -> OperationCase:
    return OperationCase(operation, lambda _: True, bar_order=order)


def _split_bars(trial: Trial) -> tuple[list[int], list[int], list[int]]:
    """Return the bar indices before the trial's, its own, and those after."""
    bars = list(range(len(trial.piece.bars)))
    return bars[: trial.start_bar], bars[trial.start_bar : trial.end_bar], bars[trial.end_bar :]


def build_repeat(trial: Trial) -> OperationCase:
    head, scope_bars, tail = _split_bars(trial)
    return _reorder_bars({"op": "repeat", "times": 2} | trial.bars, head + scope_bars * 3 + tail)


def build_drop(trial: Trial) -> OperationCase:
    """Half of the time, drop everything from the start, where files keep their set-up."""
    trial = replace(trial, start_bar=0) if trial.rng.random() < 0.5 else trial
    head, _, tail = _split_bars(trial)
    return _reorder_bars({"op": "drop"} | trial.bars, head + tail)


def build_move(trial: Trial) -> OperationCase:
    head, scope_bars, tail = _split_bars(trial)
    if head and trial.rng.random() < 0.5:
        return _reorder_bars(
            {"op": "move", "after": "start"} | trial.bars, scope_bars + head + tail
        )
    return _reorder_bars({"op": "move", "after": "end"} | trial.bars, head + tail + scope_bars)


def build_swap(trial: Trial) -> OperationCase:
    head, scope_bars, tail = _split_bars(trial)
    operation = {"op": "swap", "from_bars": trial.format_bars(tail[0], tail[1])} | trial.bars
    return _reorder_bars(operation, head + tail[:1] + scope_bars + tail[1:])


def build_insert_bars(trial: Trial) -> OperationCase:
    head, scope_bars, tail = _split_bars(trial)
    after = trial.piece.bars.get_number(scope_bars[-1])
    operation = {"op": "insert_bars", "after": after, "length": 2}
    return _reorder_bars(operation, [*head, *scope_bars, None, None, *tail])


def build_resize(trial: Trial) -> OperationCase:
    head, scope_bars, tail = _split_bars(trial)
    operation = {"op": "resize", "length": len(scope_bars) + 1} | trial.bars
    return _reorder_bars(operation, head + scope_bars + scope_bars[-1:] + tail)


def build_trim_silence(trial: Trial) -> OperationCase:
    def check_start(outcome: Outcome) -> bool:
        is_at_start = (
            2 * min(note.start for note in outcome.new_notes) < trial.piece.ticks_per_quarter
        )
        return is_at_start and len(outcome.new_notes) == len(outcome.old_notes)

    return OperationCase({"op": "trim_silence"}, check_start, keeps_sound=True)


def build_cut_down(trial: Trial) -> OperationCase:
    seconds = round(trial.piece.seconds * trial.rng.uniform(0.4, 0.8), 1)

    def check_cut(outcome: Outcome) -> bool:
        old_end, new_end = (
            sorted(
                note.pitch
                for note in notes
                if note.start == max(other.start for other in notes[-99:])
            )
            for notes in (
                sorted(version, key=lambda note: note.start)
                for version in (outcome.old_notes, outcome.new_notes)
            )
        )
        return seconds / 2 < outcome.playback.seconds <= seconds + 1e-4 and old_end == new_end

    return OperationCase({"op": "cut_down", "seconds": seconds}, check_cut)


def build_make_sting(trial: Trial) -> OperationCase:
    seconds = float(trial.rng.choice((3, 4, 6)))
    return OperationCase(
        {"op": "make_sting", "seconds": seconds},
        lambda outcome: outcome.playback.seconds <= seconds,
    )


def build_set_ending(trial: Trial) -> OperationCase:
    last_onset = max(note.start for note in trial.playback.notes)
    first_changed_bar = max(int(trial.piece.bars.get_index_at(last_onset)) - 1, 0)
    ending = replace(trial, start_bar=first_changed_bar, end_bar=len(trial.piece.bars))

    def check_button(outcome: Outcome) -> bool:
        stab_tick = max(note.start for note in outcome.new_notes)
        return (
            outcome.playback.seconds - outcome.playback.seconds_by_tick[stab_tick]
            <= _MAX_BUTTON_SECONDS
        )

    def is_in_ending(note: PlayedNote) -> bool:  # the stab also ends the notes held into it
        return ending.is_in_bars(note) or note.end >= trial.get_tick(first_changed_bar)

    return OperationCase({"op": "set_ending", "ending": "button"}, check_button, is_in_ending)


def build_rename_section(trial: Trial) -> OperationCase:
    def check_marker(outcome: Outcome) -> bool:
        markers = [
            (tick, message.text) for tick, message in outcome.playback.select_metas("marker")
        ]
        return (trial.get_tick(trial.start_bar), "middle 8") in markers

    return OperationCase(
        {"op": "rename_section", "name": "middle 8"} | trial.bars, check_marker, lambda _: False
    )
