"""The rise and fall within a theme's motifs, and a score for the shape that results."""

from collections.abc import Sequence
from itertools import pairwise
from math import sin, tau

from numpy.random import Generator

from descant.models.arranger.melody.search import Slot
from descant.models.arranger.passage import Note

ARCH_SEMITONES = 2.5, 4.5
WINDOW_NOTES = 8
MAX_COUNTED_PITCHES = 5  # in a window
MIN_LEAP_SEMITONES, MAX_LEAP_SEMITONES = 4, 9
LEAP_BONUS = 1.0  # for one in the opening window
WIDE_LEAP_COST = 0.5
HOVER_COST = 4.0  # times the share of notes that have the pitch of the note two before


def bend_slots(slots: Sequence[Slot], measure_steps: int, rng: Generator) -> list[Slot]:
    """Add a two-bar wave, of random depth and phase, to the heights of `slots`."""
    depth, phase = rng.uniform(*ARCH_SEMITONES), rng.random()
    period = 2 * measure_steps
    return [
        slot
        if slot.goal
        else slot._replace(
            height=slot.height + depth * sin(tau * (slot.start % period / period + phase))
        )
        for slot in slots
    ]


def score_shape(notes: Sequence[Note]) -> float:
    """Reward varied pitches and an opening leap; penalize hovering and wide leaps."""
    pitches = [note.pitch for note in notes]
    sizes = [abs(later - earlier) for earlier, later in pairwise(pitches)]
    windows = [
        pitches[start : start + WINDOW_NOTES] for start in range(0, len(pitches), WINDOW_NOTES // 2)
    ]
    variety = sum(min(len(set(window)), MAX_COUNTED_PITCHES) for window in windows) / len(windows)
    hover_count = sum(first == third for first, third in zip(pitches, pitches[2:], strict=False))
    return (
        variety
        + LEAP_BONUS * any(size >= MIN_LEAP_SEMITONES for size in sizes[:WINDOW_NOTES])
        - WIDE_LEAP_COST * sum(size > MAX_LEAP_SEMITONES for size in sizes)
        - HOVER_COST * hover_count / len(pitches)
    )
