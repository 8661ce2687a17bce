"""Recognize a file's format by its content, and read it."""

import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from descant.errors import DescantError
from descant.limits import MAX_MIDI_BYTES, MAX_MUSICXML_BYTES, MB, check_count
from descant.score import smf
from descant.score.beats.barring import infer_bar_lines
from descant.score.importing.abc_tunes import decode_abc
from descant.score.importing.musicxml_scores import decode_musicxml
from descant.score.midi import MIDI_SUFFIXES, decode_midi
from descant.score.piece import Piece
from descant.utils.tabular import decode_text

MUSIC_SUFFIXES = (*MIDI_SUFFIXES, ".musicxml", ".mxl", ".abc")
#: The format is recognized within this many bytes from the start.
_HEAD_BYTES = 8192
_MUSICXML_ROOT = re.compile(r"<score-(?:partwise|timewise)[\s>]")
_ABC_KEY_FIELD = re.compile(r"^[ \t]*K:[ \t]*(?:[A-H]|none|\s*$)", re.MULTILINE)
_CONTAINER_NAME = "META-INF/container.xml"
#: An account export may hold a stray MIDI file; a collection has more than this share of them.
_MIN_MUSIC_SHARE = 0.1
_ZIP_MAGIC = b"PK\3\4"


class ImportedPiece(NamedTuple):
    """`notices` say what was inferred or left out in reading the file."""

    piece: Piece
    notices: tuple[str, ...] = ()


def is_music_file(path: Path) -> bool:
    """Return whether `path` holds music. A listening history can also be .xml, .txt or .zip."""
    if path.suffix.lower() in MUSIC_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith(_ZIP_MAGIC):
            with zipfile.ZipFile(path) as archive:
                names, music_count = archive.namelist(), len(_list_music_names(archive))
            return _CONTAINER_NAME in names or music_count > _MIN_MUSIC_SHARE * len(names)
    except OSError, ValueError, RuntimeError, zipfile.BadZipFile:
        return False
    text = _decode_head(head)
    is_abc = bool(re.search(r"(?m)^[ \t]*X:[ \t]*\d", text) and _ABC_KEY_FIELD.search(text))
    return head.startswith(b"MThd") or is_abc or bool(_MUSICXML_ROOT.search(text))


def describe_archive(path: Path) -> str | None:
    """Say what the zip archive at `path` holds, if that is music files."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        music_names = _list_music_names(archive)
    if not music_names:
        return None
    is_midi = all(name.lower().endswith(MIDI_SUFFIXES) for name in music_names)
    noun = f"{'MIDI' if is_midi else 'music'} {'file' if len(music_names) == 1 else 'files'}"
    return (
        f"it is a zip archive of {len(music_names):,} {noun}, starting with "
        f"{music_names[0][:60]!r}; unzip it and open one file at a time"
    )


def read_piece(path: Path) -> ImportedPiece:
    """Read the MIDI, MusicXML or ABC file at `path`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MUSICXML_BYTES + 1)
    except OSError as error:
        raise DescantError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return _decode_piece(data, path)
    except DescantError as error:
        raise type(error)(f"Cannot read {path.name}: {str(error).rstrip('.')}.") from None


def _decode_piece(data: bytes, path: Path) -> ImportedPiece:
    if not data:
        raise DescantError("it is empty")
    if data.startswith(_ZIP_MAGIC):
        data = _extract_score(path)
    elif smf.find_header(data) is not None:
        return ImportedPiece(*infer_bar_lines(decode_midi(data)))
    head = _decode_head(data)
    if _MUSICXML_ROOT.search(head):
        check_count(len(data) / MB, MAX_MUSICXML_BYTES // MB, "MB")
        return ImportedPiece(decode_musicxml(data))
    if _ABC_KEY_FIELD.search(head) or path.suffix.lower() == ".abc":
        check_count(len(data) / MB, MAX_MIDI_BYTES // MB, "MB")
        piece, tune_count = decode_abc(decode_text(data))
        notice = f"The file holds {tune_count:,} tunes, and this is the first."
        return ImportedPiece(piece, (notice,) if tune_count > 1 else ())
    raise DescantError("it is not a MIDI file, a MusicXML score or an ABC tune")


def _decode_head(data: bytes) -> str:
    """Reduce the start of `data` to its ASCII, which is the same in UTF-8 and in UTF-16."""
    return data[:_HEAD_BYTES].replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", "ignore")


def _list_music_names(archive: zipfile.ZipFile) -> list[str]:
    paths = map(PurePosixPath, archive.namelist())
    return [
        path.name
        for path in paths
        if path.suffix.lower() in MUSIC_SUFFIXES and not path.name.startswith(".")
    ]


def _extract_score(path: Path) -> bytes:
    """Extract the score of a compressed MusicXML file. Any other archive is refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            if _CONTAINER_NAME not in archive.namelist():
                raise DescantError(
                    describe_archive(path) or "it is a zip archive with no music file"
                )
            with archive.open(_find_score_name(archive)) as file:
                return file.read(MAX_MUSICXML_BYTES + 1)
    except (
        zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError, RuntimeError,
        OSError, ValueError,
    ) as error:  # fmt: skip
        raise DescantError(f"its archive is damaged or encrypted ({error})") from None


def _find_score_name(archive: zipfile.ZipFile) -> str:
    """Name the only score in `archive`, or its container's. Some writers leave that ill-formed."""
    names = [name for name in archive.namelist() if name.endswith((".xml", ".musicxml"))]
    names.remove(_CONTAINER_NAME)
    if len(names) == 1:
        return names[0]
    with archive.open(_CONTAINER_NAME) as file:
        root_file = ElementTree.fromstring(file.read(_HEAD_BYTES)).find(".//{*}rootfile")
    return "" if root_file is None else root_file.get("full-path", "")
