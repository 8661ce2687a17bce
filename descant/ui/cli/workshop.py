"""What `descant train` and `descant evaluate` share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from descant.errors import require_extra

if TYPE_CHECKING:
    from descant.corpus.songs import Song

MidiDirectories = Annotated[
    list[Path], typer.Argument(help="Directories of MIDI files, or of archives of them.")
]
DataDirectories = Annotated[
    list[Path], typer.Argument(help="Directories of data files, or of archives of them.")
]
TasteConfigOption = Annotated[str, typer.Option(help="default, or paper.")]
CorpusDirectory = Annotated[
    Path, typer.Argument(help="A directory made by `descant train corpus`.")
]
OutputPath = Annotated[Path, typer.Option("--output", "-o")]
ModelOption = Annotated[str, typer.Option(help="default, a directory, or hf://OWNER/NAME.")]


def require_workshop(context: typer.Context) -> None:
    """Make the invoked subcommand report a missing package as the missing `workshop` extra."""
    command = f"`{context.command_path} {context.invoked_subcommand}`"
    context.with_resource(require_extra("workshop", command))


def open_directories(directories: list[Path]) -> AbstractContextManager[list[Path]]:
    """Open `directories` together with their archives, which stay unpacked until the exit."""
    from descant.corpus.songs import unpack_archives

    return unpack_archives(directories)


@contextmanager
def open_songs(directories: list[Path]) -> Iterator[list[Song]]:
    from descant.corpus.songs import find_songs

    with open_directories(directories) as roots:
        yield find_songs(roots)
