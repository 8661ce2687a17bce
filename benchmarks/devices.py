"""The composer on each device: its agreement with float32, and the time until a piece's notes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
import torch

from benchmarks.measure import SONGS, Rows, time_call
from descant.models.backends.kv_cache import KVCache
from descant.models.checkpoint import SHIPPED_WEIGHTS_DIRECTORY, load_checkpoint
from descant.models.composer.event_encoder import ACTION_COUNT, END, STEP_COLUMN_COUNT
from descant.models.composer.segment import Segment
from descant.models.composer.segment_encoding import encode_segments
from descant.models.generation_spec import GenerationSpec
from descant.models.loading import load_model, override_device
from descant.models.networks import build_network
from descant.models.parallel_pipeline import generate_piece_on_free_core
from descant.models.representation.quantize import quantize_piece
from descant.models.representation.quantized_score import TASTE_SIZE
from descant.score.piece import FloatArray, Piece

_BATCH_SIZE = 16
_MAX_EVENTS, _MEASURE_COUNT = 256, 24


def _generate_piece(spec: GenerationSpec, device: str) -> Piece:
    with override_device(device):
        return generate_piece_on_free_core(spec, "default", None)


def _count_notes(spec: GenerationSpec, device: str) -> int:
    return sum(len(part.notes) for part in _generate_piece(spec, device).parts)


def _compute_log_prob_errors(piece: Piece, device: str) -> FloatArray:
    """Compare `device`'s cached steps with one float32 pass, on `piece`'s actions and pitches."""
    assert piece.graph
    score, zeros = quantize_piece(piece, piece.graph), np.zeros(_MEASURE_COUNT, np.int64)
    checkpoint = load_checkpoint(SHIPPED_WEIGHTS_DIRECTORY / "composer.safetensors")
    network = build_network("composer", checkpoint).eval()
    with override_device(device):
        backend = load_model().composer.backend
    tags, taste = (np.zeros((1, size), np.float32) for size in (len(backend.tags), TASTE_SIZE))
    halves, errors = np.full((1, 4), 0.5, np.float32), []
    for voice in score.voices:
        segment = Segment(score, voice, np.arange(_MEASURE_COUNT), [], zeros - 1, zeros, zeros)
        x, events, _ = encode_segments([segment]).encode_events(_MAX_EVENTS)
        with torch.no_grad():
            inputs = map(torch.from_numpy, (x[None], tags, taste, events[None]))
            expected_losses = network.compute_losses(*inputs).numpy()
        cache = KVCache(backend, 2)
        for row, event, losses in zip(x, events, expected_losses, strict=True):
            biases = np.where(np.arange(128) == event[:2, None], 0, -np.inf).astype(np.float32)
            step = row[None, None, :STEP_COLUMN_COUNT], tags, taste, biases[:1, :ACTION_COUNT]
            _, log_prob, state = cache.decode_step("next_action", *step, *halves.T[:2, None])
            errors.append(log_prob.item() + losses[0])
            if event[0] < END:
                note_inputs = row[None], state, biases[1:], halves[:, :1], halves
                errors.append(backend.run("next_note", note_inputs)[1].item() + losses[1])
    return np.abs(errors)


def measure_device(device: str, specs: Sequence[GenerationSpec]) -> Rows:
    """Measure `device` on `specs`, which are three-minute songs."""
    start_seconds, piece = time_call(_generate_piece, specs[0], device)
    yield f"{device}: the first song, with loading", f"{start_seconds:.2f} s", ""
    seconds = median(time_call(_generate_piece, spec, device)[0] for spec in specs[: len(SONGS)])
    yield f"{device}: a three-minute song", f"{seconds:.2f} s", ""
    with ThreadPoolExecutor(len(specs)) as pool:
        for _ in range(2):  # The first round starts the worker processes.
            seconds, note_count = time_call(
                lambda: sum(pool.map(_count_notes, specs, [device] * len(specs)))
            )
    yield f"{device}: notes a second, a batch of {len(specs)}", f"{note_count / seconds:,.0f}", ""
    errors = _compute_log_prob_errors(piece, device)
    yield (
        f"{device}: log probabilities' distance from float32's",
        f"{errors.mean():.3f} nats on average",
        f"at most {errors.max():.2f}, of {len(errors):,}",
    )


def build_specs() -> list[GenerationSpec]:
    from descant.tools.warmup import build_song_spec

    return [build_song_spec(SONGS[index % len(SONGS)], index) for index in range(_BATCH_SIZE)]


def measure_devices() -> Rows:
    specs = build_specs()
    for device in ("cpu", "cuda") if torch.cuda.is_available() else ("cpu",):
        yield from measure_device(device, specs)
