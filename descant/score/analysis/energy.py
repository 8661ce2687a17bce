"""The energy of a passage, from 0 to 1, as a linear function of its mean velocity."""

import numpy as np

from descant.score.piece import Piece

#: The mean velocities at an energy of 0 and of 1.
_ENERGY_VELOCITIES = (42, 116)


def convert_energy_to_velocity(energy: float) -> float:
    return float(np.interp(energy, (0, 1), _ENERGY_VELOCITIES))


def measure_energy(piece: Piece, start_bar: int, end_bar: int) -> float:
    """Measure the notes that start in the bars from `start_bar` up to `end_bar`; silence is 0."""
    notes = np.concatenate([part.notes for part in piece.parts])
    bar_indices = piece.bars.get_index_at(notes["start"])
    velocities = notes["velocity"][(start_bar <= bar_indices) & (bar_indices < end_bar)]
    return float(np.interp(velocities.mean(), _ENERGY_VELOCITIES, (0, 1))) if len(velocities) else 0
