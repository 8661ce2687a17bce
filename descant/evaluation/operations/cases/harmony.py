"""Cases of the operations on chords and keys."""

from dataclasses import replace

from descant.evaluation.operations.cases.common import create_bars_case, list_onsets
from descant.evaluation.operations.trial import OperationCase, Outcome, Trial
from descant.score.edits.scope import get_parse_graph
from descant.score.theory import Chord, Key

_MIN_CHORD_TONE_SHARE = 0.7
_CHORD_SYMBOLS = ("C", "Am", "F", "G7", "Bb", "Em", "D", "F#m")
_MIN_MATCHED_SHARE = 0.9


def build_set_chords(trial: Trial) -> OperationCase:
    symbol = str(trial.rng.choice(_CHORD_SYMBOLS))
    end_tick = trial.get_tick(trial.end_bar)

    def check_chord(outcome: Outcome) -> bool:
        notes = [
            note
            for note in outcome.new_notes
            if not trial.is_drum(note) and note.sound.program < 112
        ]
        lengths = [(min(note.end, end_tick) - note.start, note.pitch % 12) for note in notes]
        on_chord = sum(
            length for length, tone in lengths if tone in Chord.parse(symbol).pitch_classes
        )
        return on_chord >= _MIN_CHORD_TONE_SHARE * sum(length for length, _ in lengths)

    return create_bars_case(trial, "set_chords", check_chord, chords=symbol)


def _is_transposed(trial: Trial, outcome: Outcome, semitones: int) -> bool:
    expected = {
        (note.start, note.pitch + (0 if trial.is_drum(note) else semitones))
        for note in outcome.old_notes
    }
    matches = expected.intersection(list_onsets(outcome.new_notes))
    return len(matches) >= _MIN_MATCHED_SHARE * len(
        expected
    )  # a note may be delayed to clear a held one


def build_transpose(trial: Trial) -> OperationCase:
    semitones = int(trial.rng.choice((-5, -2, 1, 3, 7)))
    return create_bars_case(
        trial,
        "transpose",
        lambda outcome: _is_transposed(trial, outcome, semitones),
        semitones=semitones,
    )


def _has_key_signature(outcome: Outcome, tick: int, key: Key) -> bool:
    names = [
        message.key
        for time, message in outcome.playback.select_metas("key_signature")
        if time <= tick
    ]
    return bool(names) and Key.parse(names[-1]).shift == key.shift


def build_modulate(trial: Trial) -> OperationCase:
    """Modulate to the end, with a lead-in in the bar before."""
    tail = replace(trial, start_bar=trial.start_bar + 1, end_bar=len(trial.piece.bars))

    def check_key(outcome: Outcome) -> bool:
        old, new = (
            list(filter(tail.is_in_bars, notes)) for notes in (outcome.old_notes, outcome.new_notes)
        )
        signatures = outcome.playback.select_metas("key_signature")
        is_signed = any(tick == tail.get_tick(tail.start_bar) for tick, _ in signatures)
        has_one_key = len(get_parse_graph(trial.piece).key_changes) == 1
        return not has_one_key or (
            is_signed and _is_transposed(trial, replace(outcome, old_notes=old, new_notes=new), 2)
        )

    operation = {"op": "modulate", "semitones": 2} | tail.bars
    return OperationCase(operation, check_key, replace(tail, start_bar=trial.start_bar).is_in_bars)


def build_set_key(trial: Trial) -> OperationCase:
    key = get_parse_graph(trial.piece).get_key_at_bar(trial.start_bar).transpose(3)
    tick = trial.get_tick(trial.start_bar)
    return create_bars_case(
        trial, "set_key", lambda outcome: _has_key_signature(outcome, tick, key), key=str(key)
    )
