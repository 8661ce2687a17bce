"""Render chunks in parallel, through a memory cache and an optional disk cache."""

import hashlib
import os
import threading
import zipfile
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from descant.progress import check_cancellation
from descant.score.audio.chunks import AudioChunk
from descant.score.audio.loudness import compute_block_powers
from descant.score.audio.soundfont.discovery import find_soundfont
from descant.score.audio.synths import SAMPLE_RATE, Samples, get_synth_name, synthesize
from descant.score.piece import FloatArray

WORKER_COUNT = min(os.process_cpu_count() or 1, 8)
MAX_MEMORY_CACHE_BYTES = 64 << 20  # One three-minute piece.
_FADE_OUT = np.linspace(1, 0, SAMPLE_RATE // 2, dtype=np.float32)[:, None]
_INT16_MAX = 32767
_MIN_PEAK = 1e-9


class RenderedChunk(NamedTuple):
    """Audio [frames, 2] normalized to int16, and the power of its loudness blocks."""

    quantized: NDArray[np.int16]
    scale: np.float32
    block_powers: FloatArray

    def dequantize(self) -> Samples:
        return np.multiply(self.quantized, self.scale, dtype=np.float32)


_memory_cache: OrderedDict[str, RenderedChunk] = OrderedDict()
_memory_cache_lock = threading.Lock()


@dataclass(frozen=True)
class ChunkRenderer:
    """With `cache_prefix`, chunks are also kept in files whose paths start with it."""

    cache_prefix: Path | None = None

    def render_all(self, chunks: Sequence[AudioChunk]) -> Iterator[RenderedChunk]:
        """Yield `chunks` rendered, in order, with a bounded number rendered ahead."""
        with ThreadPoolExecutor(WORKER_COUNT, "renderer") as pool:
            # With the job's context, a thread pauses and stops when the job does.
            futures = (pool.submit(copy_context().run, self.render, chunk) for chunk in chunks)
            pending = deque(islice(futures, 2 * WORKER_COUNT))
            while pending:
                yield pending.popleft().result()
                pending.extend(islice(futures, 1))

    def render(self, chunk: AudioChunk) -> RenderedChunk:
        soundfont_path = find_soundfont()
        identity = chunk, get_synth_name(), soundfont_path, soundfont_path.stat().st_mtime_ns
        key = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        path = Path(f"{self.cache_prefix}-{key}.npz") if self.cache_prefix else None
        with _memory_cache_lock:
            rendered = _memory_cache.get(key)
        rendered = rendered or (path and _read_chunk(path)) or _synthesize_chunk(chunk)
        if path and chunk.layers and not path.exists():
            _write_chunk(path, rendered)
        with _memory_cache_lock:
            _memory_cache[key] = rendered
            _memory_cache.move_to_end(key)
            byte_count = sum(entry.quantized.nbytes for entry in _memory_cache.values())
            while byte_count > MAX_MEMORY_CACHE_BYTES:
                byte_count -= _memory_cache.popitem(last=False)[1].quantized.nbytes
        return rendered


def _synthesize_chunk(chunk: AudioChunk) -> RenderedChunk:
    samples = np.zeros((round(chunk.seconds * SAMPLE_RATE), 2), np.float32)
    for messages in chunk.layers:
        check_cancellation()
        samples += synthesize(messages, chunk.seconds)
    samples[-len(_FADE_OUT) :] *= _FADE_OUT
    block_powers = compute_block_powers(samples)
    scale = np.float32(max(float(samples.max()), -float(samples.min()), _MIN_PEAK) / _INT16_MAX)
    samples /= scale
    return RenderedChunk(np.rint(samples, out=samples).astype(np.int16), scale, block_powers)


def _read_chunk(path: Path) -> RenderedChunk | None:
    """Read a cached chunk. A file that is incomplete or fails its CRC is removed."""
    try:
        with np.load(path) as arrays:
            return RenderedChunk(arrays["quantized"], arrays["scale"][()], arrays["block_powers"])
    except OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile:
        with suppress(OSError):
            path.unlink()
        return None


def _write_chunk(path: Path, rendered: RenderedChunk) -> None:
    """Write a chunk to the cache. A failure only costs a later rendering, so it is ignored."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **rendered._asdict())
