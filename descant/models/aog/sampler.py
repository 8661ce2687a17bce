"""The samplers: top down from the priors, and Metropolis-Hastings, compiled by numba."""

from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from descant.models.aog import features, proposals
from descant.models.aog.features import BIN_COUNT, compute_total_energy
from descant.models.aog.model import EnergyModel
from descant.models.aog.proposals import ChainConfig, run_steps
from descant.models.aog.slot_grid import (
    DRUM,
    HOLD,
    MAX_RADICAL_SLOTS,
    REST,
    SLOTS_PER_BEAT,
    SlotGrid,
)
from descant.score.piece import FloatArray, IntArray

for _function in (*features.JIT_FUNCTIONS, *proposals.JIT_FUNCTIONS):
    register_jitable(_nrt=False)(_function)  # they allocate nothing, so need no reference counts

#: The probabilities of proposing a new pitch, an insertion, a deletion, a shift and a new edge.
DEFAULT_MOVE_PROBABILITIES = (0.55, 0.98, 0.28, 0.15, 0.02)
_MAX_SEMITONES_FROM_CENTER = 14  # of a stream
_PITCH_SPREAD_SEMITONES, _DEGREE_SMOOTHING, _EXISTING_PITCH_PROBABILITY = 8, 0.01, 1e-4
_PROPOSALS_PER_CELL = 4  # in a round of annealing


@numba.njit(cache=True, nogil=True)
def _run_compiled_steps(
    grid: SlotGrid, chain: ChainConfig, cooling: float, uniform_noise: FloatArray
) -> Any:
    return run_steps(grid, chain, cooling, uniform_noise, False)


@numba.njit(cache=True, nogil=True)
def _compute_compiled_energy(grid: SlotGrid, weights: FloatArray, bin_counts: FloatArray) -> Any:
    return compute_total_energy(grid, weights, bin_counts)


def count_bins(grid: SlotGrid) -> FloatArray:
    """Count the occurrences of each bin of each feature."""
    bin_counts = np.zeros(BIN_COUNT)
    _compute_compiled_energy(grid, np.zeros(BIN_COUNT), bin_counts)
    return bin_counts


def run_chain(
    grid: SlotGrid, chain: ChainConfig, step_count: int, rng: Generator, cooling: float = 1.0
) -> float:
    """Make `step_count` proposals, mutating `grid`, and return the change of energy."""
    if not len(chain.cells):
        return 0.0
    return float(_run_compiled_steps(grid, chain, cooling, rng.random((step_count, 4))))


def anneal_chain(grid: SlotGrid, chain: ChainConfig, round_count: int, rng: Generator) -> None:
    """Run the paper's schedule, T/ln(1 + t), with a few proposals per cell in each round."""
    for round_number in range(1, round_count + 1):
        run_chain(
            grid, chain, _PROPOSALS_PER_CELL * len(chain.cells), rng, 1 / np.log1p(round_number)
        )


def compute_pitch_cdf(
    grid: SlotGrid, model: EnergyModel, ranges: IntArray | None = None
) -> FloatArray:
    """Compute the proposal CDF [stream, pitch].

    A drum keeps its pitch. `ranges` has the lowest and highest pitches.
    """
    pitches = np.arange(128)
    center = grid.center_pitches[:, None]
    degree_weights = model.get_histogram("scale degree")[pitches % 12] + _DEGREE_SMOOTHING
    probabilities = degree_weights * np.exp(-(((pitches - center) / _PITCH_SPREAD_SEMITONES) ** 2))
    probabilities = np.where(
        (grid.stream_kinds == DRUM)[:, None],
        pitches == center,
        probabilities * (abs(pitches - center) <= _MAX_SEMITONES_FROM_CENTER),
    )
    if ranges is not None:
        probabilities = probabilities * ((ranges[:, :1] <= pitches) & (pitches <= ranges[:, 1:]))
    for stream, tokens in enumerate(grid.tokens):  # a move from an existing pitch is reversible
        probabilities[stream, tokens[tokens > 0]] += _EXISTING_PITCH_PROBABILITY
    probabilities[:, 0] = 0
    return np.asarray((probabilities / probabilities.sum(axis=1, keepdims=True)).cumsum(axis=1))


def build_chain(
    grid: SlotGrid,
    model: EnergyModel,
    temperatures: FloatArray | None = None,
    move_probabilities: tuple[float, ...] = DEFAULT_MOVE_PROBABILITIES,
    repulsion: float = 0.0,
    ranges: IntArray | None = None,
) -> ChainConfig:
    """Build a chain.

    Without `temperatures`, everything but the rests is sampled at a temperature of 1.
    """
    if temperatures is None:
        is_silent = np.take_along_axis(grid.tokens, grid.start_slots, axis=1) == REST
        is_free = ~is_silent | (grid.stream_kinds == DRUM)[:, None]
        temperatures = np.repeat(is_free[..., None], 2, axis=2).astype(np.float64)
    cells = np.ascontiguousarray(np.argwhere(temperatures.any(axis=2)))
    pitch_cdf = compute_pitch_cdf(grid, model, ranges)
    return ChainConfig(
        model.weights,
        pitch_cdf,
        cells,
        temperatures,
        np.array(move_probabilities),
        grid.tokens.copy(),
        repulsion,
        np.zeros(0),
    )


def sample_top_down(structure: SlotGrid, model: EnergyModel, rng: Generator) -> SlotGrid:
    """Sample each beat's onsets, then pitches, under the rests of `structure` (section 6.1)."""
    grid = structure.copy_with_tokens(structure.tokens)
    pitch_cdf = compute_pitch_cdf(structure, model)
    count_weights = model.get_histogram("children of a beat").reshape(-1, SLOTS_PER_BEAT + 1) + 1e-6
    is_free = build_chain(structure, model).temperatures[..., 0] > 0
    is_entry = (grid.tokens > 0) & ~np.roll(is_free, 1, axis=1)  # the notes that end a rest
    is_entry[:, ::MAX_RADICAL_SLOTS] |= is_free[:, ::MAX_RADICAL_SLOTS]
    for stream, kind in enumerate(grid.stream_kinds):
        note_counts = rng.choice(
            SLOTS_PER_BEAT + 1,
            len(grid.metrical_levels) // SLOTS_PER_BEAT,
            p=count_weights[kind] / count_weights[kind].sum(),
        )
        # A beat's stronger slots are likelier to be taken first.
        rank = (
            (grid.metrical_levels + rng.gumbel(size=len(grid.metrical_levels)))
            .reshape(-1, SLOTS_PER_BEAT)
            .argsort()
            .argsort()
        )
        is_onset = (rank < note_counts[:, None]).ravel() | is_entry[stream]
        pitches = np.searchsorted(
            pitch_cdf[stream], rng.random(len(is_onset)) * pitch_cdf[stream, -1], "right"
        )
        sampled_tokens = np.where(is_onset, pitches, HOLD)
        grid.tokens[stream] = np.where(
            is_free[stream] & (grid.tokens[stream] != REST), sampled_tokens, grid.tokens[stream]
        )
    return grid.copy_with_tokens(grid.tokens)
