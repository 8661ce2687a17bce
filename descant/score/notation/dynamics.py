"""Dynamic marks from note velocities."""

import numpy as np

from descant.score.piece import IntArray
from descant.score.viterbi import decode_viterbi

#: The velocity at which notation programs play each dynamic.
DYNAMIC_VELOCITIES = {"pp": 33, "p": 49, "mp": 64, "mf": 80, "f": 96, "ff": 112}
#: A new mark must save this much velocity error, summed over bars.
_CHANGE_COST = 26


def compute_dynamics(
    starts: IntArray, velocities: IntArray, bar_indices: IntArray
) -> dict[int, str]:
    """Compute the dynamic marks of notes, by the written start of the note that each is under."""
    if not len(starts):
        return {}
    order = np.argsort(starts, kind="stable")
    _, first_notes, note_counts = np.unique(
        bar_indices[order], return_index=True, return_counts=True
    )
    mean_velocities = np.add.reduceat(velocities[order], first_notes) / note_counts
    names, levels = list(DYNAMIC_VELOCITIES), np.array([*DYNAMIC_VELOCITIES.values()])
    errors = np.abs(mean_velocities[:, None] - levels)
    path = decode_viterbi(-errors, -_CHANGE_COST * (1 - np.eye(len(levels))))
    changes = np.flatnonzero(np.diff(path, prepend=-1))
    return {int(starts[order][first_notes[row]]): names[path[row]] for row in changes}
