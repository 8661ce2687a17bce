"""Loading a piece by id or path, describing it, and rendering its files."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pydantic import Field

from descant.errors import DescantError, StorageError
from descant.progress import Cancelled
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.importing import read_piece
from descant.score.instruments import format_part_names
from descant.score.midi import encode_midi
from descant.score.piece import Piece
from descant.store.records import Version
from descant.store.render_cache import REVISION_SUFFIX
from descant.store.store import Store
from descant.tools.base import Arguments, Caller, Result
from descant.tools.encoding import PieceEncoder
from descant.tools.formats import AUDIO_KINDS, FILE_KINDS, ExcerptSpec

_CHUNK_DIRECTORY = f"audio{REVISION_SUFFIX}-chunks"


class PieceArguments(Arguments):
    piece: str | None = Field(
        None, description="A piece's id, or a music file. In a chat, the open piece by default."
    )


@dataclass
class LoadedPiece:
    """A stored version, or a file that has not been stored. `notices` are from reading it."""

    piece: Piece
    version: Version | None = None
    notices: tuple[str, ...] = ()

    @property
    def origin(self) -> dict[str, Any]:
        return self.version.origin if self.version else {}

    @property
    def identity(self) -> Result:
        return {"id": self.version.piece_id, "version": self.version.number} if self.version else {}

    @cached_property
    def midi(self) -> bytes:
        return self.version.midi if self.version else encode_midi(self.piece)

    @cached_property
    def _cache_key(self) -> str:
        return self.version.piece_id if self.version else hashlib.sha256(self.midi).hexdigest()[:16]

    @property
    def _file_stem(self) -> str:
        return f"{self._cache_key}-v{self.version.number}" if self.version else self._cache_key

    def _build_encoder(self, store: Store) -> PieceEncoder:
        return PieceEncoder(
            self.piece,
            self.origin,
            partial(self._load_reference_pieces, store),
            store.render_cache.directory / _CHUNK_DIRECTORY / self._cache_key,
        )

    def render_stem_chunk(self, store: Store, chunk_index: int) -> Path:
        """Return the cached result of `PieceEncoder.encode_stem_chunk`."""
        return store.get_or_render(
            f"{_get_cache_prefix('flac')}{self._file_stem}-stems{chunk_index}.flac",
            partial(self._build_encoder(store).encode_stem_chunk, chunk_index),
        )

    def render_file(self, store: Store, file_type: str, excerpt: ExcerptSpec | None = None) -> Path:
        """Return the piece's path as `file_type` in the render cache; encode it on first use."""
        excerpt = excerpt or ExcerptSpec()
        encoder = self._build_encoder(store)
        is_stored_midi = file_type == "mid" and excerpt == ExcerptSpec()
        return store.get_or_render(
            f"{_get_cache_prefix(file_type)}{self._file_stem}{excerpt.format_suffix()}.{file_type}",
            lambda: self.midi if is_stored_midi else encoder.encode(file_type, excerpt),
        )

    def render_files(self, store: Store, audio: bool) -> dict[str, str]:
        try:
            return {
                FILE_KINDS[file_type]: str(self.render_file(store, file_type))
                for file_type in get_default_file_types(audio)
            }
        except Cancelled:
            raise Cancelled("Stopped before the sound was ready; the notes are kept.") from None
        except DescantError as error:
            saved = "Version {version} of piece {id} is saved".format_map(self.identity)
            saved_message = f"{saved}, but not all its files were made."
            wrapped_error = type(error)(f"{saved_message} {error}")
            if isinstance(wrapped_error, StorageError):
                wrapped_error.saved_notice = saved_message
            raise wrapped_error from None

    def _load_reference_pieces(self, store: Store) -> list[Piece]:
        """Load this version and those of its ancestors that introduced a program, oldest first."""
        if not self.version:
            return [self.piece]
        piece_id, origin, pieces = self.version.piece_id, self.origin, [self.piece]
        origins = store.load_origins(piece_id)
        while (number := origin.get("parent")) in origins:
            origin = origins[number]
            adds_programs = "edit" not in origin or origin["edit"].get("new_sounds")
            if adds_programs and (version := store.find_version(piece_id, None, number)):
                pieces.insert(0, version.load_piece())
        return pieces


def _get_cache_prefix(file_type: str) -> str:
    """Key audio by synthesizer and soundfont, so that changing either takes effect at once."""
    if FILE_KINDS[file_type] not in AUDIO_KINDS:
        return ""
    from descant.score.audio.soundfont.discovery import find_soundfont
    from descant.score.audio.synths import get_synth_name

    return f"{get_synth_name()}-{find_soundfont().stem}{REVISION_SUFFIX}/"


def get_default_file_types(audio: bool) -> tuple[str, ...]:
    return ("mid", "wav", "png") if audio else ("mid",)


def check_audio_settings(file_types: Iterable[str]) -> None:
    """Refuse bad audio settings before there is a piece to store."""
    for file_type in file_types:
        _get_cache_prefix(file_type)


def build_missing_version_error(number: int, version_count: int) -> DescantError:
    available = f"1 to {version_count}" if version_count > 1 else "only 1"
    return DescantError(f"There is no version {number}; the piece has {available}.")


def load_piece(name: str | None, caller: Caller) -> LoadedPiece:
    """Load the piece with the id `name` or, for a local caller, at that path; else the open one.

    "ID@2" is a piece's second version.
    """
    name = name or caller.open_piece
    if not name:
        raise DescantError("There is no piece yet; ask for one first.")
    piece_id, number = re.fullmatch(r"(.*?)(?:@(\d{1,9}))?", name, re.S).groups()  # type: ignore[union-attr]
    owner = None if caller.is_operator else caller.owner
    if version := caller.store.find_version(piece_id, owner):
        if number and not (version := caller.store.find_version(piece_id, owner, int(number))):
            raise build_missing_version_error(int(number), len(caller.store.load_origins(piece_id)))
        caller.open_piece = version.piece_id
        return LoadedPiece(version.load_piece(), version)
    if not caller.local:
        raise DescantError(f"You have no piece with the id {name!r}.")
    if not os.path.exists(path := Path(name).expanduser()):
        raise DescantError(f"{name!r} is neither a stored piece's id nor a file.")
    piece, notices = read_piece(path)
    return LoadedPiece(piece, notices=notices)


def save_imported_piece(piece: Piece, name: str, owner: str, store: Store) -> Version:
    piece, graph = ensure_parse_graph(piece)
    return store.add_piece(owner, encode_midi(piece), graph, {"file": Path(name).name})


def import_file(path: Path, caller: Caller) -> tuple[str, ...]:
    """Store the music file at `path` as the caller's, open it, and return the reader's notices."""
    piece, notices = read_piece(path)
    caller.open_piece = save_imported_piece(piece, path.name, caller.owner, caller.store).piece_id
    return notices


def describe_piece(piece: Piece) -> Result:
    """Return the key, tempo, parts and sections of `piece`. Bars count from 1; a pickup is 0."""
    piece, graph = ensure_parse_graph(piece)
    bars, tempo = piece.bars, round(piece.tempo, 2)

    def get_bar_numbers(start: int, end: int) -> list[int]:
        return [bars.get_number(start), bars.get_number(end - 1)]

    chords: list[list[str]] = [[] for _ in range(len(bars))]
    for span in graph.chords:
        for bar in range(
            bars.get_index_at(span.start_tick), bars.get_index_at(span.end_tick - 1) + 1
        ):
            chords[bar].append(span.chord.format_symbol(graph.get_key_at_bar(bar)))
    return {
        "tempo": int(tempo) if tempo.is_integer() else tempo,
        "key": str(graph.key),
        "meter": str(piece.meter),
        "bars": len(bars) - bars.has_pickup,
        "pickup": bars.has_pickup,
        "seconds": round(piece.seconds, 2),
        "notes": sum(len(part.notes) for part in piece.parts),
        "parts": [
            {
                "name": name,
                "role": role,
                "program": part.program,
                "notes": len(part.notes),
            }
            for part, name, role in zip(
                piece.parts, format_part_names(piece), graph.roles, strict=True
            )
        ],
        "sections": [
            {
                "name": section.name,
                "letter": section.letter,
                "bars": get_bar_numbers(section.start_bar, section.end_bar),
                "phrases": [
                    get_bar_numbers(phrase.start_bar, phrase.end_bar) for phrase in section.phrases
                ],
                "chords": [" ".join(bar) for bar in chords[section.start_bar : section.end_bar]],
            }
            for section in graph.sections
        ],
    }
