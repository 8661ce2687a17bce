"""Progress bars on stderr. They appear only on a terminal, so rich loads only there."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    """A transient bar, shown from the first `update` until `hide` or the end of a `with` block."""

    def __init__(self) -> None:
        self._progress: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()

    def update(self, fraction_done: float, activity: str) -> None:
        if not sys.stderr.isatty():
            return
        if not self._progress:
            from rich.console import Console
            from rich.progress import Progress

            self._progress = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._progress.add_task(activity, total=1)
            self._progress.start()
        task_id = self._progress.task_ids[0]
        self._progress.update(task_id, completed=fraction_done, description=activity)

    def hide(self) -> None:
        if self._progress:
            self._progress.stop()
        self._progress = None


def track_progress[T](items: Iterable[T], activity: str, total: int) -> Iterator[T]:
    """Yield `items`, of which there are `total`, under a progress bar."""
    with ProgressBar() as bar:
        for index, item in enumerate(items):
            bar.update(index / total, activity)
            yield item
