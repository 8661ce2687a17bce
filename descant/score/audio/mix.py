"""A piece as audio: balanced, normalized in loudness and limited.

Audio is produced in blocks, so an hour of it is never in memory as floats.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import starmap
from pathlib import Path

import numpy as np

from descant.errors import DescantError
from descant.limits import MAX_AUDIO_SECONDS
from descant.progress import check_cancellation, report_progress
from descant.score.audio.chunks import (
    CHUNK_FRAMES,
    CHUNK_SECONDS,
    AudioChunk,
    compute_sounding_seconds,
    split_into_chunks,
)
from descant.score.audio.gain_staging import compute_volume_trims
from descant.score.audio.loudness import (
    BLOCK_FRAMES,
    apply_gains,
    apply_limiter,
    compute_block_powers,
    compute_normalization_gain,
)
from descant.score.audio.renderer import ChunkRenderer, RenderedChunk
from descant.score.audio.synths import SAMPLE_RATE, Samples
from descant.score.piece import FloatArray, Piece

_TAIL_SECONDS = 1.5
_MAX_GAIN_DECIBELS = 7.0  # Beyond this, the limiter would only flatten the audio.
_MAX_MEASURED_CHUNKS = 24
_BLOCKS_PER_CHUNK = CHUNK_FRAMES // BLOCK_FRAMES
_OPENING_HEADROOM = 0.83  # The sections that are still to be composed are usually denser.
_OPENING_SECONDS = CHUNK_SECONDS + 0.5  # The renderer fades out a chunk's last half second.
_LEVEL_EXCERPT_SECONDS = 4.8
_PROGRESS_AT_START = 0.5


class Mix:
    """The stereo audio of `piece`. A loop is exactly its bars long, with its decay under its start.

    A composed piece is balanced against `reference_versions`, which introduced its parts, so that
    only channel volumes and later edits set the mix. Without any, it keeps its author's mix.
    `gain_decibels` is relative to the target loudness, and `cache_prefix` is `ChunkRenderer`'s.
    """

    def __init__(
        self,
        piece: Piece,
        reference_versions: Sequence[Piece] = (),
        is_loop: bool = False,
        gain_decibels: float = 0,
        cache_prefix: Path | None = None,
    ) -> None:
        if is_loop:
            seconds = float(piece.convert_to_seconds(piece.bars.line_ticks[-1]))
        else:
            seconds = compute_sounding_seconds(piece)
        if seconds > MAX_AUDIO_SECONDS:
            raise DescantError(
                f"The piece lasts {seconds / 3600:.1f} hours; the maximum for audio is "
                f"{MAX_AUDIO_SECONDS // 3600} hours."
            )
        self._piece = piece
        self._is_loop = is_loop
        self._end_frame = max(round(seconds * SAMPLE_RATE), 1)
        self._renderer = ChunkRenderer(cache_prefix)
        self._volume_trims: dict[int, float] = {}
        if reference_versions:
            self._volume_trims = compute_volume_trims(piece, reference_versions, self._renderer)
        self._relative_gain = 10 ** (min(gain_decibels, _MAX_GAIN_DECIBELS) / 20)
        self._chunks = split_into_chunks(piece, piece.parts, self._volume_trims)
        self._measured: dict[AudioChunk, RenderedChunk] = {}

    @property
    def loop_frames(self) -> int | None:
        return self._end_frame if self._is_loop else None

    def render_blocks(self) -> Iterator[Samples]:
        return starmap(apply_gains, self._limit_mix())

    def render_stem(self, part_indices: Sequence[int]) -> Iterator[Samples]:
        """Render the contribution of the parts at `part_indices` to the mix."""
        parts = [self._piece.parts[index] for index in part_indices]
        chunks = split_into_chunks(self._piece, parts, self._volume_trims)
        # A stem's chunks are rarely requested again, so they bypass the disk cache.
        blocks = self._overlay_chunks(chunks, ChunkRenderer())
        return map(apply_gains, blocks, self._limiter_gains, strict=True)

    def render_stem_chunk(self, chunk_index: int) -> Iterator[Samples]:
        """Render chunk `chunk_index` of each part in turn, with the mix's gain but no limiter."""
        frame_count = self._end_frame + (0 if self._is_loop else round(_TAIL_SECONDS * SAMPLE_RATE))
        block_frames = min(CHUNK_FRAMES, frame_count - chunk_index * CHUNK_FRAMES)
        if block_frames <= 0:
            raise DescantError(f"The piece ends before audio chunk {chunk_index}.")
        for part in self._piece.parts:
            check_cancellation()
            chunks = split_into_chunks(self._piece, [part], self._volume_trims)
            block = np.zeros((block_frames, 2), np.float32)
            for index, chunk in enumerate(chunks[: chunk_index + 1]):
                offset = (chunk_index - index) * CHUNK_FRAMES
                if chunk.layers and chunk.seconds * SAMPLE_RATE > offset:
                    samples = ChunkRenderer().render(chunk).dequantize()[offset:][:block_frames]
                    block[: len(samples)] += samples
            yield block * np.float32(self._gain)

    def render_opening(self) -> Iterator[Samples]:
        """Render the first block only, as two halves of the parts at once.

        Its level is estimated from the start of the densest chunk, or from itself if it is louder.
        """
        parts = self._piece.parts
        halves = (parts[::2], parts[1::2]) if len(parts) > 1 else (parts,)
        excerpts = [
            split_into_chunks(self._piece, half, self._volume_trims)[0].truncate(_OPENING_SECONDS)
            for half in halves
        ]
        densest = max(self._chunks, key=lambda chunk: sum(map(len, chunk.layers)))
        if densest is not self._chunks[0]:
            excerpts.append(densest.truncate(_LEVEL_EXCERPT_SECONDS))
        rendered = list(self._renderer.render_all(excerpts))
        block = np.zeros((CHUNK_FRAMES, 2), np.float32)
        for half in rendered[: len(halves)]:
            samples = half.dequantize()[:CHUNK_FRAMES]
            block[: len(samples)] += samples
        block = block[: max(len(half.quantized) for half in rendered[: len(halves)])]
        powers = compute_block_powers(block), rendered[-1].block_powers
        gain = _OPENING_HEADROOM * min(map(compute_normalization_gain, powers))
        return starmap(apply_gains, apply_limiter([block], gain))

    def _limit_mix(self) -> Iterator[tuple[Samples, FloatArray]]:
        return apply_limiter(self._overlay_chunks(self._chunks, self._renderer), self._gain)

    @cached_property
    def _limiter_gains(self) -> list[FloatArray]:
        return [gains for _, gains in self._limit_mix()]

    @cached_property
    def _gain(self) -> float:
        """The overall gain. A long piece is measured on evenly spaced chunks."""
        count = min(len(self._chunks), _MAX_MEASURED_CHUNKS)
        indices = np.linspace(0, len(self._chunks) - 1, count).round().astype(int).tolist()
        chunks = [self._chunks[index] for index in indices]
        self._measured = dict(zip(chunks, self._render_chunks(chunks, self._renderer), strict=True))
        last_powers = max(len(rendered.block_powers) for rendered in self._measured.values())
        powers = np.zeros(len(self._chunks) * _BLOCKS_PER_CHUNK + last_powers)
        for index, chunk in zip(indices, chunks, strict=True):
            chunk_powers = self._measured[chunk].block_powers
            powers[index * _BLOCKS_PER_CHUNK :][: len(chunk_powers)] += chunk_powers
        return self._relative_gain * compute_normalization_gain(powers)

    def _render_chunks(
        self, chunks: Sequence[AudioChunk], renderer: ChunkRenderer
    ) -> Iterator[RenderedChunk]:
        measured = [self._measured.get(chunk) for chunk in chunks]
        missing = [chunk for chunk, rendered in zip(chunks, measured, strict=True) if not rendered]
        rendered_chunks = renderer.render_all(missing)
        for index, rendered in enumerate(measured):
            if not rendered:
                fraction = _PROGRESS_AT_START + (1 - _PROGRESS_AT_START) * index / len(chunks)
                report_progress(fraction, "Rendering")
            yield rendered or next(rendered_chunks)

    def _overlay_chunks(
        self, chunks: Sequence[AudioChunk], renderer: ChunkRenderer
    ) -> Iterator[Samples]:
        """Yield blocks of `CHUNK_FRAMES`, each with the decay of the earlier chunks added."""
        end_frame = self._end_frame
        frame_count = end_frame if self._is_loop else end_frame + round(_TAIL_SECONDS * SAMPLE_RATE)
        decay = (
            self._wrap_decay(chunks, renderer) if self._is_loop else np.zeros((0, 2), np.float32)
        )
        rendered_chunks = self._render_chunks(chunks, renderer)
        for start_frame in range(0, frame_count, CHUNK_FRAMES):
            block_frames = min(CHUNK_FRAMES, frame_count - start_frame)
            rendered = next(rendered_chunks, None)
            samples = rendered.dequantize() if rendered else np.zeros((0, 2), np.float32)
            if (missing_frames := max(block_frames, len(decay)) - len(samples)) > 0:
                samples = np.pad(samples, ((0, missing_frames), (0, 0)))
            samples[: len(decay)] += decay
            block, decay = samples[:block_frames], samples[block_frames:]
            if start_frame + block_frames > end_frame:
                remaining = frame_count - start_frame - np.arange(block_frames)
                fade = np.sqrt((remaining / (frame_count - end_frame)).clip(0, 1), dtype=np.float32)
                block *= fade[:, None]
            yield block

    def _wrap_decay(self, chunks: Sequence[AudioChunk], renderer: ChunkRenderer) -> Samples:
        """Sum the audio past the end of a loop, wrapped to the loop's length."""
        end_frame = self._end_frame
        tails = [
            renderer.render(chunk).dequantize()[max(end_frame - index * CHUNK_FRAMES, 0) :]
            for index, chunk in enumerate(chunks)
            if index * CHUNK_FRAMES + chunk.seconds * SAMPLE_RATE > end_frame
        ]
        wrapped = np.zeros((min(max(map(len, tails), default=0), end_frame), 2), np.float32)
        for tail in tails:
            for start_frame in range(0, len(tail), end_frame):
                cycle = tail[start_frame : start_frame + end_frame]
                wrapped[: len(cycle)] += cycle
        return wrapped
