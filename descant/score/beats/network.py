"""The beat tracker's network in numpy: dilated convolutions, then a bidirectional LSTM.

`descant.training.beat_tracker.network` is the same network in torch.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from descant.progress import check_cancellation
from descant.score.beats.features import (
    FRAMES_PER_SECOND,
    WINDOW_FRAMES,
    Performance,
    compute_features,
)

type Tensor = NDArray[np.float32]
type Weights = Mapping[str, Tensor]

DILATIONS = (1, 2, 4, 8, 16, 32, 64, 3)
#: The bar lengths, in beats, that the network tells apart. A further class covers all others.
BAR_LENGTHS = (2, 3, 4)
#: The network's output columns.
BEAT, DOWNBEAT, LOG_PERIOD, COMPOUND = range(4)
BAR_LENGTH_COLUMNS = slice(4, 5 + len(BAR_LENGTHS))
OUTPUT_COUNT = BAR_LENGTH_COLUMNS.stop
#: Frames of silence before time 0, so that a note at time 0 is not at the edge of a window.
LEAD_FRAMES = FRAMES_PER_SECOND

_HOP_FRAMES = WINDOW_FRAMES // 2
_WINDOWS_PER_BATCH = 16
_LAYER_NORM_EPSILON = 1e-5


class Activations(NamedTuple):
    """The network's outputs in each frame. Frame `LEAD_FRAMES` is at time 0."""

    beat_logits: Tensor
    downbeat_logits: Tensor
    log_periods: Tensor  # the natural logarithm of the beat's length in seconds
    compound_logits: Tensor  # whether the beat divides in three
    bar_length_logits: Tensor  # [frames, len(BAR_LENGTHS) + 1]


@cache
def load_weights() -> Weights:
    tensors = load((files("descant.score") / "data" / "beats.safetensors").read_bytes())
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def compute_activations(
    performance: Performance, weights: Weights, max_seconds: float = np.inf
) -> Activations:
    """Run the network over half-overlapping windows up to `max_seconds`, and cross-fade them."""
    frame_count = (
        int(min(performance.onsets[-1], max_seconds) * FRAMES_PER_SECOND) + 2 * LEAD_FRAMES
    )
    starts = range(0, max(frame_count - _HOP_FRAMES, 1), _HOP_FRAMES)
    totals = np.zeros((starts[-1] + WINDOW_FRAMES, OUTPUT_COUNT), np.float32)
    total_weights = np.zeros((len(totals), 1), np.float32)
    fade = np.hanning(WINDOW_FRAMES + 2)[1:-1, None].astype(np.float32)
    for first in range(0, len(starts), _WINDOWS_PER_BATCH):
        check_cancellation()
        batch = starts[first : first + _WINDOWS_PER_BATCH]
        features = np.stack([
            compute_features(performance, (start - LEAD_FRAMES) / FRAMES_PER_SECOND)
            for start in batch
        ])  # fmt: skip
        for start, outputs in zip(batch, run_network(features, weights), strict=True):
            totals[start : start + WINDOW_FRAMES] += fade * outputs
            total_weights[start : start + WINDOW_FRAMES] += fade
    outputs = (totals / total_weights)[:frame_count]
    return Activations(
        outputs[:, BEAT],
        outputs[:, DOWNBEAT],
        outputs[:, LOG_PERIOD],
        outputs[:, COMPOUND],
        outputs[:, BAR_LENGTH_COLUMNS],
    )


def interpolate_frames(values: Tensor, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Interpolate `values`, one column of `Activations`, at the times `seconds`."""
    frames = seconds * FRAMES_PER_SECOND + LEAD_FRAMES
    return np.asarray(np.interp(frames, np.arange(len(values)), values))


def run_network(features: Tensor, weights: Weights) -> Tensor:
    """Map `features` [batch, frames, FEATURE_COUNT] to outputs [batch, frames, OUTPUT_COUNT]."""

    def apply_linear(name: str, inputs: Tensor) -> Tensor:
        return np.asarray(inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"])

    hidden = apply_linear("stem", _stack_neighbors(features, 1))
    for index, dilation in enumerate(DILATIONS):
        expanded = apply_linear(f"dilated.{index}", _stack_neighbors(_normalize(hidden), dilation))
        hidden += apply_linear(f"pointwise.{index}", np.maximum(expanded, 0))
    hidden = states = _normalize(hidden)
    layer = 0
    while f"lstm.weight_ih_l{layer}" in weights:
        forward = _run_lstm(states, weights, f"l{layer}")
        backward = _run_lstm(states[:, ::-1], weights, f"l{layer}_reverse")[:, ::-1]
        states = np.concatenate([forward, backward], axis=-1)
        layer += 1
    return apply_linear("head", np.concatenate([hidden, states], axis=-1))


def _normalize(hidden: Tensor) -> Tensor:
    centered = hidden - hidden.mean(axis=-1, keepdims=True)
    return np.asarray(centered / np.sqrt(centered.var(-1, keepdims=True) + _LAYER_NORM_EPSILON))


def _stack_neighbors(frames: Tensor, distance: int) -> Tensor:
    """Join each of `frames` [batch, frames, channels] with those `distance` before and after."""
    padded = np.pad(frames, ((0, 0), (distance, distance), (0, 0)))
    return np.concatenate([padded[:, : -2 * distance], frames, padded[:, 2 * distance :]], -1)


def _run_lstm(inputs: Tensor, weights: Weights, suffix: str) -> Tensor:
    """Run one direction of one LSTM layer over `inputs` [batch, frames, channels]."""
    recurrent = np.ascontiguousarray(weights[f"lstm.weight_hh_{suffix}"].T)
    projected = np.ascontiguousarray(inputs) @ weights[f"lstm.weight_ih_{suffix}"].T
    projected += weights[f"lstm.bias_ih_{suffix}"] + weights[f"lstm.bias_hh_{suffix}"]
    size = len(recurrent)
    outputs = np.empty((*inputs.shape[:2], size), np.float32)
    state, cell = np.zeros((2, len(inputs), size), np.float32)
    for frame in range(inputs.shape[1]):
        logits = projected[:, frame] + state @ recurrent  # input, forget, cell and output gates
        gates = (1 + np.tanh(logits / 2)) / 2
        candidate = np.tanh(logits[:, 2 * size : 3 * size])
        cell = gates[:, size : 2 * size] * cell + gates[:, :size] * candidate
        outputs[:, frame] = state = gates[:, 3 * size :] * np.tanh(cell)
    return outputs
