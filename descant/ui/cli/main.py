"""The entry points of the `descant` and `music_generate` commands."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def _exempt_from_collection() -> Iterator[None]:
    """Keep the garbage collector off the objects of the enclosed imports, which all stay alive.

    Scanning them while they load, and again at exit, takes about a fifth of a short command.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main() -> None:
    with _exempt_from_collection():
        from descant.ui.cli.app import run_descant
    run_descant()


def paper_main() -> None:
    with _exempt_from_collection():
        from descant.ui.cli.app import run_music_generate
    run_music_generate()
