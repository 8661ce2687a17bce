"""A learned style: the weights of the feature bank, and the histograms that it was fitted to."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from descant.errors import DescantError
from descant.models.aog.features import FEATURE_OFFSETS, FEATURE_SIZES, compute_total_energy
from descant.models.aog.slot_grid import SlotGrid
from descant.score.piece import FloatArray
from descant.utils.atomic_write import write_atomically

SHIPPED_DIRECTORY = Path(__file__).parents[1] / "weights" / "aog"
FORMAT_VERSION = 1
#: The bins of each feature.
FEATURE_SLICES = {
    name: slice(*FEATURE_OFFSETS[index : index + 2]) for index, name in enumerate(FEATURE_SIZES)
}


@dataclass
class EnergyModel:
    """`histograms` are the observed ones. `metadata` has the style's tempo, mode and line-up."""

    weights: FloatArray
    histograms: FloatArray
    metadata: dict[str, Any]

    def get_histogram(self, feature: str) -> FloatArray:
        return self.histograms[FEATURE_SLICES[feature]]

    def compute_energy_per_note(self, grid: SlotGrid) -> float:
        """Compute the mean energy without numba, which takes longer to load than a few bars do."""
        list_grid = SlotGrid(*(array.tolist() for array in grid))
        return float(
            compute_total_energy(list_grid, self.weights.tolist(), ())
            / max((grid.tokens > 0).sum(), 1)
        )

    def save(self, path: Path) -> None:
        """Write the style as JSON, with the fixed keys that `load_energy_model` reads."""
        features = {
            name: {
                "weights": self.weights[span].round(3).tolist(),
                "observed": self.histograms[span].round(4).tolist(),
            }
            for name, span in FEATURE_SLICES.items()
        }
        write_atomically(
            path,
            json.dumps(
                {"format": FORMAT_VERSION, "about": self.metadata, "features": features}
            ).encode(),
        )


def load_energy_model(path: Path) -> EnergyModel:
    try:
        saved = json.loads(path.read_bytes())
        weights, observed = (
            np.concatenate(
                [
                    np.reshape(saved["features"][name][key], size)
                    for name, size in FEATURE_SIZES.items()
                ]
            ).astype(float)
            for key in ("weights", "observed")
        )
        return EnergyModel(weights, observed, dict(saved["about"]))
    except OSError, ValueError, KeyError, TypeError:
        raise DescantError(f"{path} is not a style made by `descant train aog`.") from None


def list_shipped_styles() -> list[str]:
    return sorted(path.stem.replace("-", " ") for path in SHIPPED_DIRECTORY.glob("*.json"))


@cache
def load_shipped_model(style: str) -> EnergyModel:
    return load_energy_model(SHIPPED_DIRECTORY / f"{style.replace(' ', '-')}.json")


def select_model_for_tags(tags: dict[str, float]) -> EnergyModel:
    """Load the shipped model of the strongest tag that has one, or else pop's."""
    shipped_tags = [tag for tag in tags if tag in list_shipped_styles()]
    return load_shipped_model(max(shipped_tags, key=tags.__getitem__, default="pop"))


def normalize_histograms(counts: FloatArray) -> FloatArray:
    """Normalize bin `counts` to one histogram per feature."""
    totals = np.add.reduceat(counts, FEATURE_OFFSETS[:-1]).clip(1e-9)
    return np.asarray(counts / totals.repeat(list(FEATURE_SIZES.values())))


def compute_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """Compute the L1 distance between two sets of histograms, for each feature."""
    return np.asarray(np.add.reduceat(np.abs(first - second), FEATURE_OFFSETS[:-1]))
