"""Spread concurrent pieces over processes, as planning and arranging hold the interpreter lock."""

import os
from collections.abc import Callable

from descant.models.generation_spec import GenerationSpec
from descant.models.loading import get_device_name
from descant.models.pipeline import generate_piece
from descant.progress import (
    Watcher,
    check_cancellation,
    get_current_watcher,
    report_progress,
    watched_by,
)
from descant.score.piece import Piece
from descant.utils.worker_pool import WorkerPool

_CORE_COUNT = os.process_cpu_count() or 1
_POOL = WorkerPool(_CORE_COUNT - 1, is_local_allowed=True)
_BACKGROUND_POOL = WorkerPool(_CORE_COUNT, niceness=10)
#: A server composes a longer piece at low priority. Bars count as two seconds.
_MAX_FOREGROUND_SECONDS, _SECONDS_PER_BAR = 900, 2


def _select_pool(spec: GenerationSpec) -> WorkerPool:
    """Keep a server's long pieces, and those of a client over its share, out of others' batches."""
    if not (is_over_share := get_current_watcher().is_over_share):
        return _POOL
    seconds = max(
        sum(item.seconds or _SECONDS_PER_BAR * (item.bar_count or 0) for item in items)
        for items in ([spec], spec.sections)
    )
    return _BACKGROUND_POOL if seconds > _MAX_FOREGROUND_SECONDS or is_over_share() else _POOL


def generate_piece_on_free_core(
    spec: GenerationSpec, model: str, on_opening: Callable[[Piece], None] | None
) -> Piece:
    """Return what `generate_piece` returns, from a worker process if this one is busy.

    A GPU's batch, and a model other than the default, exist only in this process.
    """
    if model != "default" or get_device_name() != "cpu":
        return generate_piece(spec, model, on_opening)
    callbacks = {"on_opening": on_opening} if on_opening else {}
    return _select_pool(spec).run(
        _generate_watched_piece,
        spec,
        os.getpid(),
        on_progress=report_progress,
        on_checkpoint=check_cancellation,
        **callbacks,
    )


def _generate_watched_piece(
    spec: GenerationSpec,
    caller_process_id: int,
    on_progress: Callable[[float, str], None],
    on_checkpoint: Callable[[], None],
    on_opening: Callable[[Piece], None] | None = None,
) -> Piece:
    if os.getpid() == caller_process_id:  # The caller's own watcher is current.
        return generate_piece(spec, on_opening=on_opening)
    with watched_by(Watcher(on_progress, on_checkpoint=on_checkpoint)):
        return generate_piece(spec, on_opening=on_opening)
