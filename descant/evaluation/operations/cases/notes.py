"""Cases of the operations on single notes and lines."""

from collections import Counter
from dataclasses import replace

from descant.evaluation.operations.cases.common import (
    create_part_case,
    get_beat_ticks,
    list_onsets,
    list_pitches,
)
from descant.evaluation.operations.trial import OperationCase, Outcome, Trial
from descant.score.edits.scope import get_early_ticks


def _count_differences(outcome: Outcome) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Return the onsets that were removed, and those that were added."""
    old, new = Counter(list_onsets(outcome.old_notes)), Counter(list_onsets(outcome.new_notes))
    return list(old - new), list(new - old)


def build_set_notes(trial: Trial) -> OperationCase:
    pitches = trial.rng.integers(55, 80, 2).tolist()
    values = [{"pitch": pitch, "duration": 0.5} for pitch in pitches]
    start_tick = trial.get_tick(trial.start_bar)

    def check_notes(outcome: Outcome) -> bool:
        onsets = list_onsets(outcome.new_notes)
        is_second_on_time = abs(onsets[1][0] - start_tick - get_beat_ticks(trial) / 2) <= 1
        return (
            [pitch for _, pitch in onsets] == pitches
            and 0 <= 8 * (onsets[0][0] - start_tick) <= trial.piece.ticks_per_quarter
            and is_second_on_time
        )

    return create_part_case(trial, "set_notes", check_notes, notes=values)


def build_set_pitch(trial: Trial) -> OperationCase:
    def check_pitch(outcome: Outcome) -> bool:
        removed, added = _count_differences(outcome)
        return len(removed) == 1 and added == [(removed[0][0], 121)]

    return create_part_case(trial, "set_pitch", check_pitch, note="last", pitch="121")


def build_add_note(trial: Trial) -> OperationCase:
    expected = [(trial.get_tick(trial.start_bar) + round(get_beat_ticks(trial) / 2), 121)]
    bar = trial.format_bars(trial.start_bar, trial.start_bar + 1)
    return create_part_case(
        trial,
        "add_note",
        lambda outcome: _count_differences(outcome) == ([], expected),
        bars=bar,
        beats=1.5,
        pitch="C#9",
    )


def build_move_note(trial: Trial) -> OperationCase:
    expected = [(trial.get_tick(trial.start_bar) + round(get_beat_ticks(trial) / 2), 121)]

    def check_move(outcome: Outcome) -> bool:
        removed, added = _count_differences(outcome)
        return len(removed) == 1 and added == expected

    bar = trial.piece.bars.get_number(trial.start_bar)
    return create_part_case(
        trial, "move_note", check_move, note=1, to_bar=bar, to_beat=1.5, pitch="121"
    )


def build_reverse_notes(trial: Trial) -> OperationCase:
    def check_order(outcome: Outcome) -> bool:
        old, new = (
            sorted(notes, key=lambda note: note.start)
            for notes in (outcome.old_notes, outcome.new_notes)
        )
        first_pitches = [
            note.pitch for note in new if note.start - new[0].start < get_beat_ticks(trial) / 4
        ]
        last_pitches = [note.pitch for note in old if note.start == old[-1].start]
        return not set(first_pitches).isdisjoint(last_pitches)

    return create_part_case(trial, "reverse_notes", check_order)


def build_copy(trial: Trial) -> OperationCase:
    """Copy the trial's first bar over the next one."""
    source = replace(trial, end_bar=trial.start_bar + 1)
    target = replace(trial, start_bar=trial.start_bar + 1, end_bar=trial.start_bar + 2)
    shift = trial.get_tick(target.start_bar) - trial.get_tick(source.start_bar)
    expected = {note.start + shift for note in trial.playback.notes if source.is_in_scope(note)}

    def check_copy(outcome: Outcome) -> bool:
        tolerance_ticks = get_early_ticks(trial.piece)
        starts = [note.start for note in outcome.new_notes]
        return all(
            min(abs(start - tick) for tick in expected) <= tolerance_ticks for start in starts
        ) and bool(starts)

    return create_part_case(target, "copy", check_copy, from_bars=source.bars["bars"])


def build_silence(trial: Trial) -> OperationCase:
    return create_part_case(trial, "silence", lambda outcome: not outcome.new_notes)


def build_double(trial: Trial) -> OperationCase:
    source = [note for note in trial.playback.notes if trial.is_in_scope(note)]

    def check_thirds(outcome: Outcome) -> bool:
        below = set(list_onsets(source))
        return bool(outcome.new_notes) and all(
            any((note.start, note.pitch - semitones) in below for semitones in (2, 3, 4))
            for note in outcome.new_notes
        )

    return OperationCase(
        {"op": "double", "interval": 3} | trial.scope, check_thirds, trial.is_added
    )


def build_limit_range(trial: Trial) -> OperationCase:
    pitches = [note.pitch for note in trial.playback.notes if trial.is_in_scope(note)]
    low = 30 if max(pitches) > 44 else 84  # Some note must be outside the range.

    def check_range(outcome: Outcome) -> bool:
        old_classes = {pitch % 12 for pitch in list_pitches(outcome.old_notes)}
        return all(
            low <= note.pitch <= low + 14 and note.pitch % 12 in old_classes
            for note in outcome.new_notes
        )

    return create_part_case(trial, "limit_range", check_range, low=str(low), high=str(low + 14))
