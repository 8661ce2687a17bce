"""Algorithm 1: select the feature with the largest histogram distance, fit it, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from descant.models.aog.features import BIN_COUNT, FEATURE_SIZES
from descant.models.aog.model import (
    FEATURE_SLICES,
    EnergyModel,
    compute_distances,
    normalize_histograms,
)
from descant.models.aog.sampler import (
    DEFAULT_MOVE_PROBABILITIES,
    build_chain,
    count_bins,
    run_chain,
    sample_top_down,
)
from descant.models.aog.slot_grid import SlotGrid
from descant.score.piece import FloatArray

_HISTOGRAM_MOMENTUM = 0.8  # of the running mean that steadies a few graphs' histograms
_MAX_WEIGHT = 9.0
_REFINE_STEP_SIZE, _RELATIVE_ERROR_EPSILON = 0.1, 2e-3


@dataclass(frozen=True)
class LearningConfig:
    """The paper's L, ε, s and η. A sampling iteration is one proposal for each bar."""

    iterations: int = 500
    tolerance: float = 0.1
    sampling_iterations: int = 150
    learning_rate: float = 1.0
    move_probabilities: tuple[float, ...] = DEFAULT_MOVE_PROBABILITIES


@dataclass
class EnergyModelTrainer:
    """`trace` has the number of selected features and the mean distance at each iteration."""

    observed: Sequence[SlotGrid]
    config: LearningConfig
    rng: Generator
    selected: list[str] = field(default_factory=list)
    trace: list[tuple[int, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        target = _compute_histograms(self.observed)
        self.model = EnergyModel(np.zeros(BIN_COUNT), target, {})
        self.synthesized = [sample_top_down(grid, self.model, self.rng) for grid in self.observed]
        # The rests are the observed ones, so the observed graphs define the free cells.
        self._chains = [
            build_chain(grid, self.model, move_probabilities=self.config.move_probabilities)
            for grid in self.observed
        ]

    def sample_histograms(self) -> FloatArray:
        """Advance the synthesized graphs' chains, and return their histograms."""
        for grid, chain in zip(self.synthesized, self._chains, strict=True):
            bar_count = max(int((grid.metrical_levels == 0).sum()), 1)
            run_chain(grid, chain, self.config.sampling_iterations * bar_count, self.rng)
        return _compute_histograms(self.synthesized)

    def fit_model(self) -> EnergyModel:
        """Select every feature in turn, and fit the weights of those selected so far."""
        config = self.config
        target, weights = self.model.histograms, self.model.weights
        is_selected = np.zeros(len(FEATURE_SIZES), bool)
        is_active_bin = np.zeros(BIN_COUNT, bool)
        mean_histograms = histograms = _compute_histograms(self.synthesized)
        while not is_selected.all():
            feature_distances = compute_distances(mean_histograms, target)
            # Equation 12.
            feature_index = int(np.where(is_selected, -1, feature_distances).argmax())
            name = list(FEATURE_SIZES)[feature_index]
            self.selected.append(name)
            is_selected[feature_index] = is_active_bin[FEATURE_SLICES[name]] = True
            weight_history = []
            for _ in range(config.iterations):
                weight_history.append(weights.copy())
                # Earlier features go on being fitted, or each new one would undo them.
                weights += config.learning_rate * is_active_bin * (histograms - target)
                histograms = self.sample_histograms()
                mean_histograms = (
                    _HISTOGRAM_MOMENTUM * mean_histograms + (1 - _HISTOGRAM_MOMENTUM) * histograms
                )
                feature_distances = compute_distances(mean_histograms, target)
                self.trace.append((len(self.selected), float(feature_distances.mean())))
                if (
                    feature_distances[is_selected].max() < config.tolerance
                    and not is_selected.all()
                ):
                    break
        # Weights fitted to a few samples jitter, so the last feature takes all its iterations,
        # and the weights are their mean.
        weights[:] = np.mean(weight_history[len(weight_history) // 2 :], axis=0)
        return self.model

    def refine_model(self, iterations: int) -> EnergyModel:
        """Continue with relative errors, to fit rare bins within ε, such as parallel fifths."""
        target, weights = self.model.histograms, self.model.weights
        for iteration in range(iterations):
            histograms = self.sample_histograms()
            step_size = _REFINE_STEP_SIZE * min(2 - 2 * iteration / iterations, 1)
            scale = histograms + target + _RELATIVE_ERROR_EPSILON
            weights += step_size * (histograms - target) / scale
            weights.clip(-_MAX_WEIGHT, _MAX_WEIGHT, out=weights)
        return self.model


def _compute_histograms(grids: Sequence[SlotGrid]) -> FloatArray:
    return normalize_histograms(np.sum([count_bins(grid) for grid in grids], axis=0))
