"""Encode a piece, or an excerpt of it, as any file type of `formats`."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from descant.errors import DescantError
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.parts import canonicalize_piece
from descant.score.edits.splicing import splice_bars
from descant.score.instruments import format_part_names
from descant.score.midi import encode_midi
from descant.score.piece import Piece
from descant.tools.formats import AUDIO_KINDS, FILE_KINDS, LAYER_COUNTS, LEAD_SHEET, ExcerptSpec
from descant.utils.text import format_list

if TYPE_CHECKING:
    from descant.score.audio.mix import Mix

#: Headroom for stems, which have no limiter. The page's mixer undoes it.
STEM_CHUNK_GAIN = 0.5
_MAX_TITLE_LENGTH = 80
_MAX_PART_NAME_LENGTH = 40
#: Roles in the order in which they enter as intensity rises.
_LAYER_ORDER = ("pad", "harmony", "melody", "bass", "counter", "drums")


@dataclass(frozen=True)
class PieceEncoder:
    """`origin` is the stored version's. The last two fields supply the arguments of `Mix`."""

    piece: Piece
    origin: dict[str, Any]
    load_reference_versions: Callable[[], Sequence[Piece]]
    chunk_cache_prefix: Path

    def encode(self, file_type: str, excerpt: ExcerptSpec) -> bytes:
        piece = _select_bars(self.piece, excerpt.bar_ranges)
        part_indices = _match_parts(self.piece, piece, excerpt.part_indices)
        if FILE_KINDS[file_type] in AUDIO_KINDS:
            is_loop = self.origin.get("loop", False) or file_type in LAYER_COUNTS
            return self._encode_audio(piece, file_type, part_indices, is_loop)
        if file_type == "mid.zip":
            return _build_archive(
                (
                    f"{_format_file_stem(piece, index)}.mid",
                    encode_midi(_select_parts(piece, [index])),
                )
                for index in part_indices or range(len(piece.parts))
            )
        return self._encode_notes(_select_parts(piece, part_indices), file_type)

    def _encode_notes(self, piece: Piece, file_type: str) -> bytes:
        """Encode the file types that have no audio. Each imports its own dependencies."""
        title = self.origin.get("request", {}).get("text") or self.origin.get("file", "")
        title = title[:_MAX_TITLE_LENGTH]
        if file_type == "mid":
            return encode_midi(piece)
        if file_type == "png":
            from descant.score.piano_roll.image import render_piano_roll

            return render_piano_roll(piece)
        if file_type in ("json", "svg"):
            from descant.models.aog.drawing import draw_tree
            from descant.models.aog.tree import build_parse_tree

            tree = build_parse_tree(piece)
            text = json.dumps(tree, ensure_ascii=False) if file_type == "json" else draw_tree(tree)
            return text.encode()
        if file_type == "abc":
            from descant.score.notation.abc_score import format_abc

            return format_abc(piece, title).encode()
        from descant.score.notation.musicxml import format_lead_sheet, format_musicxml

        format_score = format_lead_sheet if file_type == LEAD_SHEET else format_musicxml
        return format_score(piece, title).encode()

    def encode_stem_chunk(self, chunk_index: int) -> bytes:
        """Encode a chunk of each part in turn as one FLAC file, scaled by `STEM_CHUNK_GAIN`."""
        from descant.score.audio.encoding import encode_audio

        mix = self._build_mix(self.piece, self.origin.get("loop", False))
        blocks = (STEM_CHUNK_GAIN * block for block in mix.render_stem_chunk(chunk_index))
        return encode_audio((block.clip(-1, 1) for block in blocks), "flac")

    def _build_mix(self, piece: Piece, is_loop: bool) -> Mix:
        from descant.score.audio.mix import Mix

        is_composed = "seed" in self.origin
        return Mix(
            piece,
            self.load_reference_versions() if is_composed else (),
            is_loop,
            self.origin.get("decibels", 0),
            self.chunk_cache_prefix,
        )

    def _encode_audio(
        self, piece: Piece, file_type: str, part_indices: Sequence[int], is_loop: bool
    ) -> bytes:
        from descant.score.audio.encoding import encode_audio
        from descant.score.audio.trimming import trim_blocks

        mix = self._build_mix(piece, is_loop)
        audio_type = file_type.removesuffix(".zip").rpartition(".")[2]

        def encode_parts(indices: Sequence[int]) -> bytes:
            is_whole_mix = len(indices) == len(piece.parts)
            blocks = mix.render_blocks() if is_whole_mix else mix.render_stem(indices)
            if (max_seconds := self.origin.get("max_seconds")) and not is_loop:
                blocks = trim_blocks(blocks, max_seconds)
            return encode_audio(blocks, audio_type, mix.loop_frames)

        part_indices = part_indices or range(len(piece.parts))
        if file_type == audio_type:
            return encode_parts(part_indices)
        if file_type in LAYER_COUNTS:
            layers = _split_into_layers(piece, part_indices, LAYER_COUNTS[file_type])
            files = {f"layer-{number}": layer for number, layer in enumerate(layers, 1)}
        else:
            files = {_format_file_stem(piece, index): [index] for index in part_indices}
        return _build_archive(
            (f"{stem}.{audio_type}", encode_parts(indices)) for stem, indices in files.items()
        )


def _select_bars(piece: Piece, bar_ranges: Sequence[tuple[int, int]]) -> Piece:
    if not bar_ranges:
        return piece
    first_number = piece.bars.get_number(0)
    spans = [(first - first_number, last - first_number + 1) for first, last in bar_ranges]
    return canonicalize_piece(splice_bars(ensure_parse_graph(piece)[0], spans))


def _match_parts(source: Piece, excerpt: Piece, part_indices: Sequence[int]) -> list[int]:
    """Map `part_indices` from `source` to `excerpt`, which lacks the parts that rest in it."""
    if excerpt is source:
        return sorted(set(part_indices))
    get_key = attrgetter("name", "port", "channel", "program")
    keys = {get_key(source.parts[index]) for index in part_indices}
    matches = [index for index, part in enumerate(excerpt.parts) if get_key(part) in keys]
    if part_indices and not matches:
        names = format_list([format_part_names(source)[index] for index in part_indices])
        raise DescantError(f"The selected parts ({names}) have no notes in the selected bars.")
    return matches


def _select_parts(piece: Piece, part_indices: Sequence[int]) -> Piece:
    if not part_indices:
        return piece
    piece = ensure_parse_graph(piece)[0]
    parts = [
        part if index in part_indices else replace(part, notes=part.notes[:0])
        for index, part in enumerate(piece.parts)
    ]
    return canonicalize_piece(replace(piece, parts=parts))


def _split_into_layers(
    piece: Piece, part_indices: Sequence[int], layer_count: int
) -> list[list[int]]:
    """Return the parts of each layer. A layer has those of the layer below it, and more."""
    if len(part_indices) < layer_count:
        raise DescantError(
            f"{layer_count} layers need at least {layer_count} parts; "
            f"the piece has {len(part_indices)}."
        )
    roles = ensure_parse_graph(piece)[1].roles
    ordered = sorted(part_indices, key=lambda index: _LAYER_ORDER.index(roles[index]))
    return [ordered[: len(ordered) * number // layer_count] for number in range(1, layer_count + 1)]


def _format_file_stem(piece: Piece, part_index: int) -> str:
    name = format_part_names(piece)[part_index][:_MAX_PART_NAME_LENGTH]
    return f"{part_index + 1:02}-{'-'.join(re.findall(r'\w+', name)) or 'part'}"


def _build_archive(files: Iterable[tuple[str, bytes]]) -> bytes:
    """Build a zip with no compression, which would cost more time than rendering the audio."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files:
            archive.writestr(name, data)
    return buffer.getvalue()
