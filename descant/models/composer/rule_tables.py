"""The tables in which a processor states its rules for a segment, and that decoding steps read.

A rule that depends only on the plan, the measure and the onset is a number in a bias table. A rule
that depends on the notes sampled so far has a `Settings` field, and array code that reads it.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from descant.models.composer.event_encoder import ACTION_COUNT, END
from descant.models.nn.arrays import Array
from descant.models.representation.quantized_score import MAX_MEASURE_BEATS

PITCHES, ACTIONS = np.arange(128), np.arange(ACTION_COUNT)


class NoteCondition(IntEnum):
    """What may hold for the note being sampled."""

    FIRST = 0  # of its measure
    LATER = 1
    DOWNBEAT = 2  # the first, at step 0


class NoteKind(IntEnum):
    FIRST = 0  # of its measure
    NEW_ONSET = 1
    STACKED = 2  # on the previous note's onset


class Settings(NamedTuple):
    """A measure's numbers for the rules that depend on its notes. The defaults turn them off."""

    max_polyphony: Array = np.inf
    max_stackable_pitch: Array = np.inf  # No note is stacked on a higher one.
    max_rest_steps: Array = np.inf
    missing_tone_bonus: Array = 0
    stacked_third_penalty: Array = 0
    below_first_note_penalty: Array = 0


class RuleTables(NamedTuple):
    """Each has a first axis of measures, like `EncoderTables`. All biases are in logits."""

    action_biases: Array  # [the latest onset plus 1, or 0 for none][action]
    pitch_biases: Array  # [onset][pitch]
    conditional_biases: Array  # [beat][`NoteCondition`][pitch]
    forced_pitches: Array  # [onset][`NoteKind`], or 0; one overrides every bias
    settings: Array  # [`Settings`]

    def select_measure(self, row: int) -> RuleTables:
        """Return views of `row` of each table."""
        return RuleTables(*(table[row] for table in self))


def allocate_rule_tables(measure_count: int) -> RuleTables:
    """Allocate tables without any rule."""
    return RuleTables(
        action_biases=np.zeros((measure_count, END + 1, ACTION_COUNT), np.float32),
        pitch_biases=np.zeros((measure_count, END, len(PITCHES)), np.float32),
        conditional_biases=np.zeros(
            (measure_count, MAX_MEASURE_BEATS, len(NoteCondition), len(PITCHES)), np.float32
        ),
        forced_pitches=np.zeros((measure_count, END, len(NoteKind)), np.int64),
        settings=np.tile(np.array(Settings(), np.float32), (measure_count, 1)),
    )
