"""Cases of the operations on how and by which instrument notes are played."""

from statistics import mean

from descant.evaluation.operations.cases.common import (
    create_bars_case,
    create_part_case,
    has_same_notes,
)
from descant.evaluation.operations.playback import PlayedNote
from descant.evaluation.operations.trial import OperationCase, Outcome, Trial
from descant.score.edits.scope import get_parse_graph


def build_set_velocity(trial: Trial) -> OperationCase:
    def check_velocity(outcome: Outcome) -> bool:
        return has_same_notes(outcome) and {note.velocity for note in outcome.new_notes} == {33}

    return create_part_case(trial, "set_velocity", check_velocity, velocity=33)


def build_set_articulation(trial: Trial) -> OperationCase:
    def check_staccato(outcome: Outcome) -> bool:
        longest = max(note.end - note.start for note in outcome.new_notes)
        return has_same_notes(outcome) and 2 * longest <= trial.piece.ticks_per_quarter

    return create_part_case(trial, "set_articulation", check_staccato, articulation="staccato")


def build_set_energy(trial: Trial) -> OperationCase:
    def check_energy(outcome: Outcome) -> bool:
        is_soft = mean(note.velocity for note in outcome.new_notes) < 60
        return is_soft and len(outcome.new_notes) <= len(outcome.old_notes)

    return create_bars_case(trial, "set_energy", check_energy, energy=0.1)


def build_set_mix(trial: Trial) -> OperationCase:
    def check_mix(outcome: Outcome) -> bool:
        mixes = {
            (note.sound.volume, note.sound.pan, note.sound.reverb) for note in outcome.new_notes
        }
        return has_same_notes(outcome) and mixes == {(25, 0, 127)}

    return create_part_case(trial, "set_mix", check_mix, volume=0.2, pan=-1, reverb=1)


def build_mute(trial: Trial) -> OperationCase:
    def check_mute(outcome: Outcome) -> bool:
        return has_same_notes(outcome) and not any(note.sound.volume for note in outcome.new_notes)

    return create_part_case(trial, "mute", check_mute)


def build_remove_bends(trial: Trial) -> OperationCase:
    def check_bends(outcome: Outcome) -> bool:
        return has_same_notes(outcome) and not any(note.sound.bend for note in outcome.new_notes)

    return create_part_case(trial, "remove_bends", check_bends)


def build_set_lyrics(trial: Trial) -> OperationCase:
    def check_lyrics(outcome: Outcome) -> bool:
        onsets = {note.start for note in outcome.new_notes}
        texts = [
            message.text
            for tick, message in outcome.playback.select_metas("lyrics")
            if tick in onsets
        ]
        return "hello" in "".join(filter(str.isalpha, "".join(texts)))

    return create_part_case(trial, "set_lyrics", check_lyrics, lyrics="hello")


def build_set_instrument(trial: Trial) -> OperationCase:
    def check_program(outcome: Outcome) -> bool:
        old_starts = {note.start for note in outcome.old_notes}
        is_moved = {note.start for note in outcome.new_notes} == old_starts
        return is_moved and {
            (note.sound.program, note.sound.bend) for note in outcome.new_notes
        } == {(12, 0)}

    operation = {"op": "set_instrument", "instruments": ["marimba"]} | trial.scope
    return OperationCase(
        operation, check_program, lambda note: trial.is_in_scope(note) or trial.is_added(note)
    )


def build_set_role(trial: Trial) -> OperationCase:
    role = "pad" if get_parse_graph(trial.piece).roles[trial.part_index] != "pad" else "harmony"
    operation = {"op": "set_role", "role": role, "parts": trial.scope["parts"]}
    return OperationCase(
        operation,
        lambda outcome: outcome.result["parts"][trial.part_index]["role"] == role,
        lambda _: False,
    )


def build_humanise(trial: Trial) -> OperationCase:
    def count_cut_notes(notes: list[PlayedNote]) -> int:
        return sum(
            (first.track, first.channel, first.pitch)
            == (second.track, second.channel, second.pitch)
            and first.start < second.start < first.end
            for first in notes
            for second in notes
        )

    def check_notes(outcome: Outcome) -> bool:
        has_no_new_cuts = count_cut_notes(outcome.new_notes) <= count_cut_notes(outcome.old_notes)
        return has_no_new_cuts and outcome.new_notes != outcome.old_notes

    return create_part_case(trial, "humanise", check_notes)


def build_softer(trial: Trial) -> OperationCase:
    def check_velocity(outcome: Outcome) -> bool:
        old, new = (
            sum(note.velocity for note in notes) for notes in (outcome.old_notes, outcome.new_notes)
        )
        return has_same_notes(outcome) and new < old

    return create_bars_case(trial, "softer", check_velocity)
