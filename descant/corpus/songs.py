"""Find the songs in directories and archives, name their artists, and assign their splits."""

import csv
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from descant.errors import DescantError
from descant.score.analysis.downbeats import align_to_beats
from descant.score.midi import MIDI_SUFFIXES, read_midi
from descant.score.piece import Piece
from descant.utils.text import normalize_name

_ARCHIVE_SUFFIXES = (".tar.xz", ".tar.gz", ".tgz", ".zip")
_MIN_MELODY_NOTES = 20
_MELODY_NAME = re.compile(r"melod|vocal|\bvox\b|\bcanto\b|\bvoce\b|gesang|singstimme|^voice$")
_BACKING_NAME = re.compile(
    r"back|\bbk|\bbg|\bb\.? ?voc|harm|counter|chorus|choir|second|2nd|echo|doubl|delay|dbl"
    r"|\btom|extra|ooh|aah|[2-9]|\bii"
)


@dataclass(frozen=True)
class Song:
    """A MIDI file. `artist` and `title` are normalized by `normalize_name`."""

    path: Path
    artist: str
    title: str

    @property
    def split(self) -> str:
        """The split of the artist: "train" (nine in ten), "validation" or "test"."""
        return {0: "validation", 1: "test"}.get(zlib.crc32(self.artist.encode()) % 20, "train")

    def read_piece(self) -> Piece:
        """Read the piece, with the bar lines of a POP909-style `beat_midi.txt` beside it."""
        piece = read_midi(self.path)
        if (beat_file := self.path.with_name("beat_midi.txt")).exists():
            beats, _, downbeats = np.loadtxt(beat_file).T
            return align_to_beats(piece, beats, np.flatnonzero(downbeats))
        return piece


@contextmanager
def unpack_archives(directories: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield `directories`, and a temporary one with the contents of the archives in them."""
    for directory in directories:
        if not directory.is_dir():
            raise DescantError(f"{directory} is not a directory.")
    files = (path for directory in directories for path in sorted(directory.rglob("*")))
    with TemporaryDirectory() as temporary_directory:
        for index, path in enumerate(
            path for path in files if path.name.endswith(_ARCHIVE_SUFFIXES)
        ):
            try:
                _unpack_archive(
                    path, Path(temporary_directory, f"{index:05}", path.stem.removesuffix(".tar"))
                )
            except (
                OSError,
                EOFError,
                tarfile.TarError,
                zipfile.BadZipFile,
                lzma.LZMAError,
            ) as error:
                raise DescantError(f"Cannot unpack {path}: {error}.") from None
        yield [*directories, Path(temporary_directory)]


def _unpack_archive(path: Path, output_directory: Path) -> None:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            zipped.extractall(output_directory)
        return
    with tarfile.open(path) as archive:
        regular_files = (member for member in archive if member.isfile())
        archive.extractall(output_directory, regular_files, filter="data")


def find_songs(directories: Sequence[Path]) -> list[Song]:
    """Find every MIDI file under `directories`."""
    songs = []
    for directory in directories:
        for path in sorted(directory.rglob("*")):
            if path.suffix.lower() in MIDI_SUFFIXES and path.is_file():
                title = re.sub(r"\.\d+$", "", path.stem)
                songs.append(
                    Song(path, normalize_name(_find_artist(path, directory)), normalize_name(title))
                )
    return songs


def _find_artist(path: Path, root: Path) -> str:
    """Return the name of `path`'s directory, except in collections with another layout."""
    for collection in ("openscore_lieder", "groove"):
        if collection in path.parts:
            return path.parts[-path.parts[::-1].index(collection)]
    if indexed_artist := _read_artist_index(path.parent.parent / "index.csv").get(path.stem):
        return indexed_artist
    is_ungrouped = path.parent == root or path.parent.name in ("freedoom", "cc0_midis")
    return path.stem if is_ungrouped else path.parent.name


@cache
def _read_artist_index(index_path: Path) -> dict[str, str]:
    if not index_path.is_file():
        return {}
    with index_path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return {row.get("song_id", ""): row.get("artist", "") for row in csv.DictReader(file)}


def find_named_melodies(piece: Piece) -> list[int]:
    """Find the indices of the parts whose track is named as the melody or the lead vocal."""
    names = [part.name.casefold() for part in piece.parts]
    return [
        index
        for index, (part, name) in enumerate(zip(piece.parts, names, strict=True))
        if _MELODY_NAME.search(name)
        and not _BACKING_NAME.search(name)
        and not part.is_drum
        and len(part.notes) >= _MIN_MELODY_NOTES
    ]
