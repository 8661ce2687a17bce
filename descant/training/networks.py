"""Train the planner or the composer on a corpus."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from descant.corpus.shards import read_split
from descant.errors import DescantError
from descant.models.checkpoint import load_checkpoint
from descant.models.networks import NETWORK_CLASSES, build_network
from descant.models.nn.config import DEFAULT_CONFIGS, TransformerConfig
from descant.models.nn.devices import select_device
from descant.models.representation.quantized_score import QuantizedScore
from descant.models.tags import TAGS
from descant.training import planner_dataset
from descant.training.composer_dataset import ComposerDataset
from descant.training.distributed import open_distributed_context
from descant.training.loop import BatchSampler, TrainingConfig, run_training

_HEAD_WIDTH = 64
_VALIDATION_BATCH_COUNT = 16


def build_config(name: str, layer_count: int | None, width: int | None) -> TransformerConfig:
    """Build the shipped network `name`'s configuration, with any `layer_count` and `width`."""
    if width and width % _HEAD_WIDTH:
        raise DescantError(f"width is {width}; it must be a multiple of {_HEAD_WIDTH}.")
    config = DEFAULT_CONFIGS[name]
    if layer_count:
        config = replace(config, layer_count=layer_count)
    if width:
        config = replace(config, width=width, head_count=width // _HEAD_WIDTH)
    return config


def train_network(
    name: str,
    corpus_directory: Path,
    config: TrainingConfig,
    start: TransformerConfig | Path,
    batch_events: int,
) -> dict[str, float]:
    """Train `name` ("composer" or "planner"), from a new network or a model directory `start`.

    A checkpoint in the output directory is resumed. Under torchrun, all its processes train.
    """
    torch.manual_seed(0)
    if isinstance(start, Path):
        network = build_network(name, load_checkpoint(start / f"{name}.safetensors"))
        if network.tags != TAGS:
            raise DescantError(f"The {name} in {start} has another tag vocabulary than Descant's.")
    else:
        network = NETWORK_CLASSES[name](start, TAGS)
    device = select_device(config.device)

    def build_sampler(scores: Sequence[QuantizedScore], is_augmented: bool) -> BatchSampler:
        sizes = {"window_size": network.config.window_size, "batch_events": batch_events}
        if name == "planner":
            return partial(planner_dataset.sample_batches, scores, **sizes)
        dataset = ComposerDataset(scores, is_augmented)
        return partial(dataset.sample_batches, **sizes)

    training_scores = read_split(corpus_directory, "train")
    validation_scores = training_scores  # a corpus of a few artists may have none held out
    if any(corpus_directory.glob("validation-*")):
        validation_scores = read_split(corpus_directory, "validation")
    validation_stream = build_sampler(validation_scores, False)(np.random.default_rng(0))
    validation_batches = list(islice(validation_stream, _VALIDATION_BATCH_COUNT))
    sample_batches = build_sampler(training_scores, True)
    with open_distributed_context(device) as context:
        return run_training(network, name, sample_batches, validation_batches, config, context)
