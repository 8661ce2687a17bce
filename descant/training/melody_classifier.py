"""Train the melody classifier of `score.analysis.roles` on songs whose track names label it."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import save
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from descant.corpus.songs import Song, find_named_melodies
from descant.errors import DescantError
from descant.score.analysis.roles import compute_melody_features
from descant.score.piece import FloatArray
from descant.utils.atomic_write import write_atomically

MAX_PART_COUNT, HIDDEN_SIZE, BATCH_SIZE = 24, 96, 128
INPUT_DROPOUT, HIDDEN_DROPOUT = 0.15, 0.3
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.2
MIN_FEATURE_SCALE = 0.05
BINARY_LOSS_WEIGHT = 3
_PADDING_LABEL, _MASKED_LOGIT = -1, -1e4


class MelodyExample(NamedTuple):
    features: FloatArray  # [pitched parts, features]
    labels: FloatArray  # 1 for each part that is named as the melody


def build_example(song: Song) -> MelodyExample | None:
    try:
        piece = song.read_piece()
        if not (melody_indices := find_named_melodies(piece)):
            return None
        candidates, features = compute_melody_features(piece)
    except DescantError:
        return None
    labels = np.isin(candidates, melody_indices).astype(float)
    return MelodyExample(features, labels) if labels.any() else None


def fit_classifier(
    examples: Sequence[MelodyExample], step_count: int = 1500
) -> dict[str, torch.Tensor]:
    """Train logits that rank the melody first in its song, and are calibrated on their own."""
    torch.manual_seed(0)
    song_features = [torch.tensor(example.features).float() for example in examples]
    song_labels = [torch.tensor(example.labels).float() for example in examples]
    all_features = torch.cat(song_features)
    mean, scale = all_features.mean(0), all_features.std(0) + MIN_FEATURE_SCALE
    inputs = pad_sequence([(rows[:MAX_PART_COUNT] - mean) / scale for rows in song_features], True)
    labels = pad_sequence([rows[:MAX_PART_COUNT] for rows in song_labels], True, _PADDING_LABEL)
    has_melody = (labels > 0).any(1)
    inputs, labels = inputs[has_melody], labels[has_melody]
    hidden, output = nn.Linear(inputs.shape[-1], HIDDEN_SIZE), nn.Linear(HIDDEN_SIZE, 1)
    network = nn.Sequential(
        nn.Dropout(INPUT_DROPOUT), hidden, nn.ReLU(), nn.Dropout(HIDDEN_DROPOUT), output
    )
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, step_count)
    for _ in range(step_count):
        batch = torch.randint(len(inputs), (BATCH_SIZE,))
        loss = _compute_loss(network(inputs[batch])[..., 0], labels[batch])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        scheduler.step()
    weights = {
        "mean": mean, "scale": scale, "hidden": hidden.weight.T, "bias": hidden.bias,
        "out": output.weight[0], "offset": output.bias,
    }  # fmt: skip
    return {name: tensor.detach().contiguous() for name, tensor in weights.items()}


def _compute_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Add a softmax loss over each song's parts to a binary one; both inputs are [batch, parts]."""
    is_part = labels != _PADDING_LABEL
    part_mass = logits.masked_fill(~is_part, _MASKED_LOGIT).logsumexp(1)
    melody_mass = logits.masked_fill(labels < 1, _MASKED_LOGIT).logsumexp(1)
    binary_loss = nn.functional.binary_cross_entropy_with_logits(logits[is_part], labels[is_part])
    return (part_mass - melody_mass).mean() + BINARY_LOSS_WEIGHT * binary_loss


def train_melody_classifier(songs: Sequence[Song], output_path: Path) -> int:
    """Write the weights to `output_path`, and return the number of songs trained on."""
    training_songs = [song for song in songs if song.split == "train"]
    with ProcessPoolExecutor() as pool:
        results = pool.map(build_example, training_songs, chunksize=32)
        examples = [example for example in results if example is not None]
    if not examples:
        raise DescantError(
            f"None of the {len(training_songs)} training songs names a melody or vocal track."
        )
    write_atomically(output_path, save(fit_classifier(examples)))
    return len(examples)
