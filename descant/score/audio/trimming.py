"""Ending audio at a fixed time, for a piece that must fit a slot."""

from collections.abc import Iterable, Iterator

import numpy as np

from descant.score.audio.synths import SAMPLE_RATE, Samples

_FADE_FRAMES = 0.15 * SAMPLE_RATE


def trim_blocks(blocks: Iterable[Samples], max_seconds: float) -> Iterator[Samples]:
    """Yield `blocks` up to `max_seconds`, fading out just before that time."""
    remaining_frames = int(max_seconds * SAMPLE_RATE)
    for block in blocks:
        if remaining_frames <= 0:
            return
        if remaining_frames - len(block) >= _FADE_FRAMES:
            yield block
        else:
            frames_to_end = remaining_frames - np.arange(min(len(block), remaining_frames))
            gains = (frames_to_end / _FADE_FRAMES).clip(max=1).astype(np.float32)
            yield block[:remaining_frames] * gains[:, None]
        remaining_frames -= len(block)
