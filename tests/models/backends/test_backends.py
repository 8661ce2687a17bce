"""The inference backends against the networks' uncached forward pass."""

from pathlib import Path

import numpy as np
import pytest
import torch

import descant
from descant.errors import DescantError
from descant.models import loading
from descant.models.backends.kv_cache import KVCache
from descant.models.backends.onnx_backend import OnnxBackend
from descant.models.backends.torch_backend import TorchBackend
from descant.models.checkpoint import save_checkpoint
from descant.models.composer.batching import BatchDecoder
from descant.models.composer.event_encoder import ACTION_COUNT, END, STEP_COLUMN_COUNT
from descant.models.composer.network import Composer
from descant.models.networks import build_network
from descant.models.nn.config import TransformerConfig
from descant.models.nn.torch_arrays import TorchOps
from descant.models.representation.quantized_score import TASTE_SIZE
from descant.models.tags import TAGS
from tests.helpers.corpus import (
    build_segment,
    encode_segment,
    load_shipped_checkpoint,
    quantize_midi,
)
from tests.helpers.songs import build_band_song

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)
EVENT_COUNT = 260  # more than the attention window
PROMPT_LENGTH = 20


def build_backend(kind, name):
    checkpoint = load_shipped_checkpoint(kind)
    if name == "onnx":
        return OnnxBackend(kind, checkpoint)
    return TorchBackend(build_network(kind, checkpoint), torch.device(name))


@pytest.mark.slow
@pytest.mark.parametrize("backend_name", ["onnx", "cpu", CUDA])
def test_cached_steps_match_one_pass_even_past_the_window(backend_name):
    """Also fails when the exported graphs are older than the networks' code: `make graphs`."""
    segment = build_segment(quantize_midi(build_band_song()), 0, range(28))
    x, events = (np.tile(array, (8, 1))[:EVENT_COUNT] for array in encode_segment(segment, 10_000))
    assert len(x) == EVENT_COUNT
    network = build_network("composer", load_shipped_checkpoint("composer"))
    backend = build_backend("composer", backend_name)
    tags, taste = (np.full((1, size), 0.02, np.float32) for size in (len(TAGS), TASTE_SIZE))
    with torch.no_grad():
        inputs = map(torch.from_numpy, (x[None], tags, taste, events[None]))
        expected_losses = network.compute_losses(*inputs).numpy()
    cache, halves = KVCache(backend, backend.max_batch_size), np.full((1, 4), 0.5, np.float32)
    prompt_cache, errors = KVCache(backend, 1), []
    prompt = x[None, :PROMPT_LENGTH, :STEP_COLUMN_COUNT], tags, taste
    prompt_cache.decode_step(
        "next_action", *prompt, np.zeros((1, ACTION_COUNT), np.float32), *halves.T[:2, None]
    )
    cache.copy_row(0, prompt_cache, 0)
    for row, event, losses in list(zip(x, events, expected_losses, strict=True))[PROMPT_LENGTH:]:
        # These biases force the event's action and pitch.
        biases = np.where(np.arange(128) == event[:2, None], 0, -np.inf).astype(np.float32)
        step = row[None, None, :STEP_COLUMN_COUNT], tags, taste, biases[:1, :ACTION_COUNT]
        action, log_prob, state = cache.decode_step("next_action", *step, *halves.T[:2, None])
        assert action.item() == event[0]
        errors.append(abs(log_prob.item() + losses[0]))
        if event[0] < END:
            note_inputs = [row[None], state, biases[1:], halves[:, :1], halves]
            note, log_prob = backend.run("next_note", note_inputs)
            assert note[0, 0] == event[1]
            errors.append(abs(log_prob.item() + losses[1]))
    # The graphs round to int8, and a GPU to bfloat16.
    assert max(errors) < (0.005 if backend_name == "cpu" else 0.6)
    assert np.mean(errors) < 0.04


def test_torch_and_onnx_give_the_same_plan(monkeypatch):
    def generate_plan():
        piece = descant.music_generate("a pop song", bars=4, seed=3, audio=False)
        return piece["tempo"], piece["sections"], [part["program"] for part in piece["parts"]]

    expected = generate_plan()
    composer = BatchDecoder(build_backend("composer", "cpu"))
    model = loading.LoadedModel(build_backend("planner", "cpu"), composer)
    monkeypatch.setattr(loading, "_load_networks", lambda *_: model)
    assert generate_plan() == expected


def test_torch_and_numpy_steps_give_the_same_notes(monkeypatch):
    """The same network runs in both, so only the features and the rules can differ."""

    def generate_midi(backend):
        model = loading.LoadedModel(planner, BatchDecoder(backend))
        monkeypatch.setattr(loading, "_load_networks", lambda *_: model)
        piece = descant.music_generate("a pop song", bars=8, seed=3, audio=False)
        piece = descant.music_amend(piece["id"], bars="7-8", seed=3, audio=False)
        return Path(piece["files"]["midi"]).read_bytes()

    def run_on_host(method, inputs, cache=None):
        arrays = [np.asarray(array) for array in inputs]
        results = run(method, arrays, None if cache is None else cache.numpy())
        return list(map(torch.from_numpy, results))

    planner, backend = build_backend("planner", "onnx"), build_backend("composer", "onnx")
    expected = generate_midi(backend)
    run, allocate_cache = backend.run, backend.allocate_cache
    backend.run, backend.array_ops = run_on_host, TorchOps(torch.device("cpu"))
    backend.allocate_cache = lambda *size: torch.from_numpy(allocate_cache(*size))
    backend.is_batch_padded, backend.max_batch_size, backend.steps_per_sync = True, 10, 3
    assert generate_midi(backend) == expected


def test_composer_of_release_0_2_0s_size_runs_without_torch(tmp_path):
    """The graphs name the released tensors, so this fails if a module attribute is renamed."""
    network = Composer(TransformerConfig(4, 256, 4, 192), TAGS)
    save_checkpoint(tmp_path / "composer.safetensors", network, {})
    assert isinstance(loading.load_model(str(tmp_path)).composer.backend, OnnxBackend)


def test_checkpoint_with_missing_tensors_is_refused(tmp_path):
    network = Composer(TransformerConfig(4, 256, 4, 192), TAGS)
    del network.pitch_head
    save_checkpoint(tmp_path / "composer.safetensors", network, {})
    with pytest.raises(DescantError, match=r"composer\.safetensors is not a checkpoint"):
        loading.load_model(str(tmp_path))
