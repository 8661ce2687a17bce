"""One Metropolis-Hastings step. Like the features, it runs in plain Python or compiled.

Equation 13 takes proposals to be symmetric. Those from the prior, insertions and deletions are
not, so each carries its Hastings ratio.
"""

import math
from typing import Any, NamedTuple

from descant.models.aog.features import (
    compute_edge_energy,
    compute_local_energy,
    compute_total_energy,
    compute_variation_energy,
    find_next_radical,
)
from descant.models.aog.slot_grid import HOLD, MAX_RADICAL_SLOTS, VARIATION_LAGS, SlotGrid

PITCH, RHYTHM = range(2)
CHANGE, INSERT, DELETE, SHIFT, LINK = range(5)
_SHIFT_SLOTS = (-2, -1, 1, 2)
_MIN_HASTINGS_RATIO = 1e-300  # keeps its logarithm finite


class ChainConfig(NamedTuple):
    """The parameters of a Markov chain over one slot grid."""

    weights: Any  # [bins]
    pitch_cdf: Any  # [stream][pitch]: the cumulative proposal probability
    cells: Any  # [.][2]: the streams and slots among which proposals are spread
    temperatures: Any  # [stream][slot][PITCH or RHYTHM]: 0 freezes
    move_probabilities: Any  # [CHANGE..LINK]: only INSERT applies where no note starts
    original_tokens: Any  # [stream][slot]: the tokens that `repulsion` penalizes
    repulsion: float
    empty_bin_counts: Any


def _set_token(grid: SlotGrid, stream: int, slot: int, token: int) -> None:
    grid.tokens[stream][slot] = token
    start_slot = slot if token != HOLD else grid.start_slots[stream][slot - 1]
    for covered_slot in range(slot, find_next_radical(grid, stream, slot)):
        grid.start_slots[stream][covered_slot] = start_slot


def _get_pitch_probability(chain: ChainConfig, stream: int, pitch: int) -> Any:
    return chain.pitch_cdf[stream][pitch] - chain.pitch_cdf[stream][pitch - 1]


def _sample_pitch(chain: ChainConfig, stream: int, uniform_noise: float) -> int:
    low, high = 1, 127
    while low < high:
        middle = (low + high) // 2
        if chain.pitch_cdf[stream][middle] <= uniform_noise:
            low = middle + 1
        else:
            high = middle
    return low


def _compute_energy(
    grid: SlotGrid,
    chain: ChainConfig,
    stream: int,
    first_slot: int,
    last_slot: int,
    is_full_recompute: bool,
) -> Any:
    if is_full_recompute:
        return compute_total_energy(grid, chain.weights, chain.empty_bin_counts)
    return compute_local_energy(
        grid, stream, first_slot, last_slot, chain.weights, chain.empty_bin_counts
    )


def run_step(
    grid: SlotGrid, chain: ChainConfig, cooling: float, uniform_noise: Any, is_full_recompute: bool
) -> Any:
    """Make one proposal from four `uniform_noise` values, and return the change of energy.

    `is_full_recompute` recomputes the whole energy, as a reference for checks and benchmarks.
    """
    cell = chain.cells[int(uniform_noise[0] * len(chain.cells))]
    stream, slot = cell[0], cell[1]
    moves = chain.move_probabilities
    if uniform_noise[1] < moves[LINK]:
        return _propose_link(grid, chain, stream, grid.phrase_indices[slot], uniform_noise)
    move_noise = uniform_noise[1] - moves[LINK]
    old_token = grid.tokens[stream][slot]
    end_slot = find_next_radical(grid, stream, slot)
    previous_slot = grid.start_slots[stream][max(slot - 1, 0)]
    can_delete = slot > 0 and end_slot - previous_slot <= MAX_RADICAL_SLOTS
    new_token = HOLD
    attribute = RHYTHM
    target_slot = slot
    hastings_ratio = 1.0
    if old_token == HOLD and move_noise < moves[INSERT]:
        new_token = _sample_pitch(chain, stream, uniform_noise[2])
        new_probability = _get_pitch_probability(chain, stream, new_token)
        hastings_ratio = moves[DELETE] / (moves[INSERT] * new_probability)
    elif old_token <= 0:
        return 0.0
    elif move_noise < moves[CHANGE]:
        new_token = _sample_pitch(chain, stream, uniform_noise[2])
        attribute = PITCH
        new_probability = _get_pitch_probability(chain, stream, new_token)
        hastings_ratio = _get_pitch_probability(chain, stream, old_token) / new_probability
    elif move_noise < moves[CHANGE] + moves[DELETE] and can_delete:
        old_probability = _get_pitch_probability(chain, stream, old_token)
        hastings_ratio = moves[INSERT] * old_probability / moves[DELETE]
    elif 0 <= move_noise - moves[CHANGE] - moves[DELETE] < moves[SHIFT] and slot > 0:
        target_slot = slot + _SHIFT_SLOTS[int(len(_SHIFT_SLOTS) * uniform_noise[2])]
        can_shift = (
            previous_slot < target_slot < end_slot
            and max(target_slot - previous_slot, end_slot - target_slot) <= MAX_RADICAL_SLOTS
        )
        if not can_shift or chain.temperatures[stream][target_slot][RHYTHM] <= 0:
            return 0.0
    else:
        return 0.0
    temperature = chain.temperatures[stream][slot][attribute] * cooling
    if temperature <= 0 or new_token == old_token:
        return 0.0

    first_slot, last_slot = min(slot, target_slot), max(slot, target_slot)
    energy_before = _compute_energy(grid, chain, stream, first_slot, last_slot, is_full_recompute)
    _set_token(grid, stream, slot, new_token)
    if target_slot != slot:
        _set_token(grid, stream, target_slot, old_token)
    energy_delta = (
        _compute_energy(grid, chain, stream, first_slot, last_slot, is_full_recompute)
        - energy_before
    )
    original_token = chain.original_tokens[stream][slot]
    biased_delta = energy_delta + chain.repulsion * (
        int(new_token == original_token) - int(old_token == original_token)
    )
    if target_slot != slot:
        biased_delta += chain.repulsion * int(
            old_token == chain.original_tokens[stream][target_slot]
        )
    # Equation 14.
    log_acceptance = math.log(hastings_ratio + _MIN_HASTINGS_RATIO) - biased_delta / temperature
    if math.log(1 - uniform_noise[3]) < log_acceptance:
        return energy_delta
    if target_slot != slot:
        _set_token(grid, stream, target_slot, HOLD)
    _set_token(grid, stream, slot, old_token)
    return 0.0


def _compute_link_energy(grid: SlotGrid, chain: ChainConfig, stream: int, phrase: int) -> Any:
    energy = compute_edge_energy(grid, stream, phrase, chain.weights, chain.empty_bin_counts)
    for slot in range(grid.phrase_starts[phrase], grid.phrase_starts[phrase + 1]):
        if grid.tokens[stream][slot] > 0:
            energy += compute_variation_energy(
                grid, stream, slot, chain.weights, chain.empty_bin_counts
            )
    return energy


def _propose_link(
    grid: SlotGrid, chain: ChainConfig, stream: int, phrase: int, uniform_noise: Any
) -> Any:
    """Add, move or remove a phrase's variation edge, which is a symmetric proposal."""
    old_lag, new_lag = grid.lag_indices[stream][phrase], int(uniform_noise[2] * len(VARIATION_LAGS))
    if VARIATION_LAGS[new_lag] > phrase:
        return 0.0
    energy_before = _compute_link_energy(grid, chain, stream, phrase)
    grid.lag_indices[stream][phrase] = new_lag
    energy_delta = _compute_link_energy(grid, chain, stream, phrase) - energy_before
    if math.log(1 - uniform_noise[3]) < -energy_delta:
        return energy_delta
    grid.lag_indices[stream][phrase] = old_lag
    return 0.0


def run_steps(
    grid: SlotGrid, chain: ChainConfig, cooling: float, uniform_noise: Any, is_full_recompute: bool
) -> Any:
    """Make one proposal for each row of `uniform_noise` [steps, 4]."""
    energy_delta = 0.0
    for row in range(len(uniform_noise)):
        energy_delta += run_step(grid, chain, cooling, uniform_noise[row], is_full_recompute)
    return energy_delta


JIT_FUNCTIONS = (
    _set_token,
    _get_pitch_probability,
    _sample_pitch,
    _compute_energy,
    run_step,
    _compute_link_energy,
    _propose_link,
    run_steps,
)
