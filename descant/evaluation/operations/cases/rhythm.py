"""Cases of the operations on rhythm, tempo and bar lines."""

from dataclasses import replace

from descant.evaluation.operations.cases.common import (
    create_bars_case,
    create_part_case,
    get_beat_ticks,
    has_same_notes,
)
from descant.evaluation.operations.trial import OperationCase, Outcome, Trial
from descant.score.events import MICROSECONDS_PER_MINUTE

_SNARE_PITCHES, _TOM_PITCHES = {37, 38, 40}, {41, 43, 45, 47, 48, 50}
_BEAT_TOLERANCE = 0.1
_HIT_TOLERANCE_SECONDS = 0.03
_ONSET_TOLERANCE_SECONDS = 0.005


def build_set_groove(trial: Trial) -> OperationCase:
    def check_half_time(outcome: Outcome) -> bool:
        if any(
            str(meter) != "4/4"
            for meter in trial.piece.bars.meters[trial.start_bar : trial.end_bar]
        ):
            return True
        snares = [
            note
            for note in outcome.new_notes
            if trial.is_drum(note) and note.pitch in _SNARE_PITCHES
        ]
        beats = {
            (note.start - trial.get_tick(trial.start_bar)) / get_beat_ticks(trial) % 4
            for note in snares
        }
        return 2 in beats and not any(abs(beat % 2 - 1) < _BEAT_TOLERANCE for beat in beats)

    return create_bars_case(trial, "set_groove", check_half_time, groove="half-time")


def build_set_pattern(trial: Trial) -> OperationCase:
    def check_eighths(outcome: Outcome) -> bool:
        first_bar = replace(trial, end_bar=trial.start_bar + 1)
        beat_count = trial.piece.bars.meters[trial.start_bar].beats_per_bar
        return len(
            {note.start for note in outcome.new_notes if first_bar.is_in_bars(note)}
        ) >= 2 * int(beat_count)

    return create_part_case(trial, "set_pattern", check_eighths, pattern="root eighths")


def build_add_fill(trial: Trial) -> OperationCase:
    last_bar = replace(trial, start_bar=trial.end_bar - 1)

    def check_fill(outcome: Outcome) -> bool:
        return (
            len([note for note in outcome.new_notes if note.pitch in _TOM_PITCHES | _SNARE_PITCHES])
            >= 2
        )

    operation = {"op": "add_fill"} | trial.bars
    return OperationCase(
        operation, check_fill, lambda note: last_bar.is_in_bars(note) and trial.is_drum(note)
    )


def build_add_hit(trial: Trial) -> OperationCase:
    first_bar = replace(trial, end_bar=trial.start_bar + 1)
    edges = trial.piece.convert_to_seconds(
        [trial.get_tick(trial.start_bar), trial.get_tick(first_bar.end_bar)]
    )
    seconds = round(float(edges[0] + (edges[1] - edges[0]) * trial.rng.uniform(0.3, 0.7)), 2)

    def check_hit(outcome: Outcome) -> bool:
        times = [
            outcome.playback.seconds_by_tick[note.start]
            for note in outcome.new_notes
            if note.velocity == 127
        ]
        return any(abs(time - seconds) <= _HIT_TOLERANCE_SECONDS for time in times)

    return OperationCase({"op": "add_hit", "time": seconds}, check_hit, first_bar.is_in_bars)


def build_set_tempo(trial: Trial) -> OperationCase:
    tempo = int(trial.rng.integers(50, 200)) + 0.5
    expected = (
        MICROSECONDS_PER_MINUTE / tempo / (get_beat_ticks(trial) / trial.piece.ticks_per_quarter)
    )
    start_tick, end_tick = trial.get_tick(trial.start_bar), trial.get_tick(trial.start_bar + 1)

    def check_tempo(outcome: Outcome) -> bool:
        old_tempos = {(note.start, note.microseconds_per_quarter) for note in trial.playback.notes}
        return has_same_notes(outcome) and all(
            abs(note.microseconds_per_quarter - expected) <= 1
            if start_tick <= note.start < end_tick
            else (note.start, note.microseconds_per_quarter) in old_tempos
            for note in outcome.playback.notes
        )

    first_bar = replace(trial, end_bar=trial.start_bar + 1)
    return create_bars_case(first_bar, "set_tempo", check_tempo, tempo=tempo)


def build_set_bar_lines(trial: Trial) -> OperationCase:
    def check_sound(outcome: Outcome) -> bool:
        old_times, new_times = (
            sorted(playback.seconds_by_tick[note.start] for note in playback.notes)
            for playback in (trial.playback, outcome.playback)
        )
        is_on_time = all(
            abs(old_time - new_time) < _ONSET_TOLERANCE_SECONDS
            for old_time, new_time in zip(old_times, new_times, strict=True)
        )
        return is_on_time and outcome.result["meter"] == "5/4"

    return OperationCase({"op": "set_bar_lines", "meter": "5/4"}, check_sound, keeps_sound=True)
