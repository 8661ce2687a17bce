"""Each instrument's clefs and transposition, from `data/staves.toml`, and the clef of each bar."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from descant.score.piece import IntArray
from descant.score.theory import Key
from descant.score.viterbi import decode_viterbi


class Clef(NamedTuple):
    sign: str
    line: int
    middle_pitch: int  # on the staff's middle line
    octave_change: int = 0


CLEFS = {
    "treble": Clef("G", 2, 71),
    "treble-8": Clef("G", 2, 59, -1),
    "treble+8": Clef("G", 2, 83, 1),
    "alto": Clef("C", 3, 60),
    "tenor": Clef("C", 4, 57),
    "bass": Clef("F", 4, 50),
    "bass-8": Clef("F", 4, 38, -1),
}
TREBLE, BASS, PERCUSSION = CLEFS["treble"], CLEFS["bass"], Clef("percussion", 2, 71)
#: Notes within this many semitones of the middle line need at most two ledger lines.
_MAX_READABLE_DISTANCE = 15
#: In semitones beyond that distance, averaged over a bar's notes.
_CLEF_CHANGE_COST, _UNUSUAL_CLEF_COST = 3.0, 0.7
_MAX_WRITTEN_SHARPS = 6


@dataclass(frozen=True)
class StaffConfig:
    """`steps` and `semitones` lead from the written to the sounding pitch."""

    clefs: tuple[Clef, ...] = (TREBLE, BASS, CLEFS["treble+8"])
    steps: int = 0
    semitones: int = 0
    key_name: str = ""

    def convert_key(self, key: Key) -> Key:
        """Return the key that the player reads when the piece is in `key`."""
        if not self.semitones:
            return key
        sharps = key.sharps - (7 * self.semitones - 12 * self.steps)
        return replace(key, sharps=sharps - 12 if sharps > _MAX_WRITTEN_SHARPS else sharps)


def _load_staff_configs() -> dict[int, StaffConfig]:
    data = tomllib.loads((files("descant.score") / "data" / "staves.toml").read_text("utf-8"))
    configs: dict[int, StaffConfig] = {}
    for entry in data["instruments"]:
        steps, semitones = entry.get("transposition", (0, 0))
        clefs = tuple(CLEFS[name] for name in entry["clefs"])
        config = StaffConfig(clefs, steps, semitones, entry.get("key", ""))
        configs |= dict.fromkeys(entry["programs"], config)
    return configs


STAFF_CONFIGS = _load_staff_configs()


def select_clefs(
    pitches: IntArray, bar_indices: IntArray, candidates: Sequence[Clef], first_bar_index: int
) -> dict[int, Clef]:
    """Select clefs that need few ledger lines and few changes, by the bar where each starts."""
    if not len(pitches):
        return {first_bar_index: candidates[0]}
    bars, rows, note_counts = np.unique(bar_indices, return_inverse=True, return_counts=True)
    costs = np.empty((len(bars), len(candidates)))
    for index, clef in enumerate(candidates):
        excess = (np.abs(pitches - clef.middle_pitch) - _MAX_READABLE_DISTANCE).clip(0)
        costs[:, index] = np.bincount(rows, excess) / note_counts
    costs[:, 1:] += _UNUSUAL_CLEF_COST
    path = decode_viterbi(-costs, -_CLEF_CHANGE_COST * (1 - np.eye(len(candidates))))
    bars[0] = first_bar_index
    changes = np.flatnonzero(np.diff(path, prepend=-1))
    return {max(int(bars[row]), first_bar_index): candidates[path[row]] for row in changes}
