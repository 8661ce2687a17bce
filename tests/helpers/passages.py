"""Passages for the tests of the arranger."""

from descant.models.arranger.passage import Passage
from descant.score.theory import WHITE_KEYS, Chord


def build_passage(symbols, melody=(), feel="straight", bar_steps=48):
    chords = [Chord.parse(symbol) for symbol in symbols.split()]
    starts = [bar_steps * index for index in range(len(chords))]
    return Passage([bar_steps] * len(chords), feel, starts, chords, WHITE_KEYS, melody)
