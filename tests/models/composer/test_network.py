"""What the shipped composer's predictions depend on."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from descant.models.checkpoint import SHIPPED_WEIGHTS_DIRECTORY
from descant.models.networks import build_network
from descant.models.representation.quantized_score import TASTE_SIZE
from descant.models.tags import build_tag_vector
from tests.helpers.corpus import (
    build_segment,
    encode_segment,
    load_shipped_checkpoint,
    quantize_midi,
)
from tests.helpers.songs import build_band_song

MAX_WEIGHT_BYTES = 80e6


@pytest.fixture(scope="module")
def score():
    return quantize_midi(build_band_song())


@pytest.fixture(scope="module")
def compute_loss():
    network = build_network("composer", load_shipped_checkpoint("composer"))

    def compute_action_and_pitch_loss(segment, rows=slice(None), tags=None):
        x, events = (torch.from_numpy(array)[None] for array in encode_segment(segment, 192))
        tag_weights = torch.tensor(build_tag_vector(tags or {}, network.tags))[None].float()
        with torch.no_grad():
            losses = network.compute_losses(x, tag_weights, torch.zeros(1, TASTE_SIZE), events)
        return float(losses[rows, :2].sum())

    return compute_action_and_pitch_loss


def test_reference_makes_a_repeated_theme_likely(score, compute_loss):
    unreferenced = build_segment(score, 0, range(20, 28))
    referenced = replace(unreferenced, reference=np.arange(4, 12), closeness=np.full(8, 5))
    assert compute_loss(referenced) < compute_loss(unreferenced) / 4


def test_predictions_depend_on_the_suffix(score, compute_loss):
    first, second = (
        compute_loss(build_segment(score, 0, [4, suffix], suffix_count=1), slice(-6, None))
        for suffix in (8, 12)
    )
    assert first != pytest.approx(second, abs=0.01)


@pytest.mark.parametrize(("voice_index", "context_index"), [(2, 1), (1, 2), (3, 0), (0, 1)])
def test_predictions_depend_on_any_context_voice(score, compute_loss, voice_index, context_index):
    solo = build_segment(score, voice_index, range(12, 16))
    accompanied = replace(solo, context_voices=[score.voices[context_index]])
    assert compute_loss(accompanied) != pytest.approx(compute_loss(solo), abs=0.001)


def test_predictions_depend_on_tags(score, compute_loss):
    segment = build_segment(score, 3, range(4, 12))
    assert compute_loss(segment, tags={"rock": 1}) != pytest.approx(compute_loss(segment), abs=1e-3)


def test_shipped_weights_fit_their_budget():
    paths = SHIPPED_WEIGHTS_DIRECTORY.parents[1].rglob("*.safetensors")
    assert sum(path.stat().st_size for path in paths) < MAX_WEIGHT_BYTES
