"""An n-gram baseline for the composer, scored on the same events.

Each field of an event (action, pitch, length, velocity, pedal) has its own Witten-Bell model that
backs off along a list of contexts: the voice's role, the event's earlier fields, the events before
it and, for pitch, the chord.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from descant.corpus.shards import read_split
from descant.models.checkpoint import load_checkpoint
from descant.models.composer.event_encoder import ACTION_COUNT, COLUMNS, END
from descant.models.composer.network import HEADS
from descant.models.loading import get_checkpoint_path, resolve_model_directory
from descant.models.networks import build_network
from descant.models.representation import quantized_score as score_layout
from descant.score.piece import FloatArray, IntArray
from descant.training.composer_dataset import ComposerDataset
from descant.training.dataset import TrainingBatch
from descant.training.losses import average_by_role, compute_event_losses

_VOCABULARY_SIZES = (
    ACTION_COUNT,
    128,
    len(score_layout.LENGTH_CLASS_STEPS),
    score_layout.VELOCITY_CLASS_COUNT,
    2,
)
#: Each field's contexts, most informative first. "pitch-2" is the pitch two events back.
_CONTEXTS = (
    ("role", "action-1", "action-2", "length-1", "action-3", "measure steps", "action-4"),
    ("role", "pitch-1", "chord", "in chord", "pitch-2", "pitch-3", "pitch-4"),
    ("role", "length-1", "in chord", "action", "length-2", "length-3"),
    ("role", "velocity-1", "velocity-2", "in chord", "velocity-3", "pitch"),
    ("role", "pedal-1", "in chord", "pedal-2"),
)
_BATCH_EVENTS = 2304
_MAX_LAG, _NO_VALUE, _KEY_RADIX = 4, 255, 512


def _build_context_table(
    batches: Iterator[TrainingBatch] | Sequence[TrainingBatch],
) -> dict[str, IntArray]:
    """Build a column for each field and context of the events, with values below `_KEY_RADIX`."""
    chunks: dict[str, list[IntArray]] = {}
    for batch in batches:
        is_event = batch.targets[..., 0] >= 0
        columns = {
            name: batch.inputs[..., COLUMNS[name]] for name in ("role", "chord", "measure steps")
        }
        columns["in chord"] = batch.inputs[..., COLUMNS["note rank"]].clip(0, 1)
        for index, head in enumerate(HEADS):
            columns[head] = batch.targets[..., index]
            for lag in range(1, _MAX_LAG + 1):
                columns[f"{head}-{lag}"] = _get_earlier_field(batch.targets, index, lag)
        for name, values in columns.items():
            chunks.setdefault(name, []).append(values[is_event].astype(np.int16))
    return {name: np.concatenate(values) for name, values in chunks.items()}


def _get_earlier_field(events: IntArray, field: int, lag: int) -> IntArray:
    """Return `field` of the event `lag` notes back (any events, for the action), or `_NO_VALUE`."""
    is_counted = (events[..., 0] < END) | (field == 0)
    order = np.argsort(~is_counted, axis=1, kind="stable")
    indices = np.asarray(np.cumsum(is_counted, axis=1) - is_counted - lag)
    values = np.take_along_axis(
        np.take_along_axis(events[..., field], order, 1), indices.clip(0), 1
    )
    return np.where(indices >= 0, values, _NO_VALUE)


def compute_witten_bell(
    train_contexts: Sequence[IntArray],
    train_values: IntArray,
    test_contexts: Sequence[IntArray],
    test_values: IntArray,
    vocabulary_size: int,
) -> FloatArray:
    """Compute the probability of each of `test_values` given its contexts, from `train_values`."""
    probability = np.full(len(test_values), 1 / vocabulary_size)
    train_count, context = (
        len(train_values),
        np.zeros(len(train_values) + len(test_values), np.int64),
    )
    values = np.concatenate([train_values, test_values])
    for column in [
        context,
        *(
            np.append(train_context, test_context)
            for train_context, test_context in zip(train_contexts, test_contexts, strict=True)
        ),
    ]:
        context = np.unique(context * _KEY_RADIX + column, return_inverse=True)[1]
        pairs, pair = np.unique(context * _KEY_RADIX + values, return_inverse=True)
        counts = np.bincount(pair[:train_count], minlength=len(pairs))
        totals = np.bincount(pairs // _KEY_RADIX, counts)[context[train_count:]]
        type_counts = np.bincount(pairs // _KEY_RADIX, counts > 0)[context[train_count:]].clip(1)
        probability = (counts[pair[train_count:]] + type_counts * probability) / (
            totals + type_counts
        )
    return probability


def compute_ngram_losses(train: dict[str, IntArray], test: dict[str, IntArray]) -> list[float]:
    """Compute the nats per event of each field. Only notes have fields beyond the action."""
    losses = []
    for head, size, contexts in zip(HEADS, _VOCABULARY_SIZES, _CONTEXTS, strict=True):
        sides = []
        for table in (train, test):
            rows = (table["action"] < END) | (head == "action")
            sides.append(([table[name][rows] for name in contexts], table[head][rows]))
        probability = compute_witten_bell(*sides[0], *sides[1], size)
        losses.append(float(-np.log(probability).sum() / len(test["action"])))
    return losses


def _hide_plan(batch: TrainingBatch) -> TrainingBatch:
    """Zero the inputs of `batch` that are measured from its own notes, which the n-gram lacks."""
    inputs = batch.inputs.copy()
    inputs[
        ..., [COLUMNS[name] for name in (*score_layout.TEXTURE_EDGES, "contour", "closeness")]
    ] = 0
    return batch._replace(inputs=inputs)


def compare_with_ngram(
    corpus_directory: Path, model: str, train_batch_count: int = 5000, test_batch_count: int = 150
) -> dict[str, Any]:
    """Score `model`'s composer and an n-gram on the same events of test artists, in nats."""
    network = build_network(
        "composer", load_checkpoint(get_checkpoint_path(resolve_model_directory(model), "composer"))
    )

    def sample_batches(split: str, batch_count: int) -> Iterator[TrainingBatch]:
        dataset = ComposerDataset(read_split(corpus_directory, split), is_augmented=False)
        rng = np.random.default_rng(0)
        batches = dataset.sample_batches(rng, network.config.window_size, _BATCH_EVENTS)
        return islice(batches, batch_count)

    def summarize_losses(head_losses: Sequence[float]) -> dict[str, float]:
        losses = {"total": sum(head_losses), **dict(zip(HEADS, head_losses, strict=True))}
        return {name: round(float(loss), 3) for name, loss in losses.items()}

    def score_network(batches: list[TrainingBatch]) -> dict[str, float]:
        return summarize_losses(compute_event_losses(network, batches).mean(axis=0).tolist())

    test_batches = list(sample_batches("test", test_batch_count))
    train_table = _build_context_table(sample_batches("train", train_batch_count))
    test_table = _build_context_table(test_batches)
    losses = compute_event_losses(network, test_batches)
    role_losses = average_by_role(losses, test_batches)
    untagged_batches = [batch._replace(tags=np.zeros_like(batch.tags)) for batch in test_batches]
    return {
        "test_events": len(test_table["action"]),
        "ngram_training_events": len(train_table["action"]),
        "composer": summarize_losses(losses.mean(axis=0).tolist()),
        "composer_by_role": {role: round(loss, 3) for role, loss in role_losses.items()},
        "composer_without_tags": score_network(untagged_batches),
        "composer_without_plan": score_network(list(map(_hide_plan, test_batches))),
        "ngram": summarize_losses(compute_ngram_losses(train_table, test_table)),
    }
