"""Viterbi decoding, shared by the analyses that choose one state for each step."""

import numpy as np

from descant.score.piece import FloatArray, IntArray


def decode_viterbi(scores: FloatArray, transitions: FloatArray) -> IntArray:
    """Return the states that maximize `scores` [steps, states] plus `transitions` [from, to]."""
    previous = np.zeros(scores.shape, np.int16)
    totals = scores[0]
    for step in range(1, len(scores)):
        candidates = totals[:, None] + transitions
        previous[step] = candidates.argmax(axis=0)
        totals = candidates.max(axis=0) + scores[step]
    path = np.full(len(scores), totals.argmax())
    for step in range(len(scores) - 1, 0, -1):
        path[step - 1] = previous[step, path[step]]
    return path
