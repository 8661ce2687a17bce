"""music_export."""

import re
from typing import Annotated

from pydantic import Field

from descant.errors import DescantError
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.operations import Selection
from descant.score.piece import Piece
from descant.tools.amend.part_selection import resolve_parts
from descant.tools.amend.scope_resolution import resolve_scope
from descant.tools.base import Arguments, Caller, Names, Result, Tool, offer_choices
from descant.tools.formats import (
    FILE_KINDS,
    FORMAT_NAMES,
    MAX_LAYER_COUNT,
    MIN_LAYER_COUNT,
    ExcerptSpec,
    parse_file_type,
)
from descant.tools.piece_loader import load_piece

MAX_BAR_RANGE_COUNT = 8
_FILE_NAME = re.compile(rf"(\w+)-v(\d{{1,9}})({ExcerptSpec.SUFFIX_PATTERN})\.([\w.]+)", re.ASCII)


class ExportArguments(Arguments):
    piece: str | None = Field(None, description="A piece's id or a file; by default the open one.")
    format: Annotated[str, offer_choices(FORMAT_NAMES)] | None = Field(
        None, description="mid by default. png is a piano roll; json and svg are the parse graph."
    )
    stems: bool = Field(False, description="A zip with an audio or MIDI file for each part.")
    parts: Names = Field([], description="Only these parts.")
    bars: str | None = Field(None, description="Only these bars, like '9-16'.")
    section: str | None = Field(None, description="Only this section, like 'second chorus'.")
    layers: int | None = Field(
        None,
        ge=MIN_LAYER_COUNT,
        le=MAX_LAYER_COUNT,
        description="A zip of this many aligned audio loops, from calm to full.",
    )


def format_part_number(number: int) -> str:
    """Name a part by `number`, padded, since a part named "part 2" need not be the second."""
    return f"part {number:04}"


def parse_file_name(name: str) -> tuple[str, Result] | None:
    """Return the piece id and the arguments of `music_export` that produce the file `name`."""
    if not (match := _FILE_NAME.fullmatch(name)):
        return None
    piece_id, version, suffix, file_type = match.groups()
    excerpt = ExcerptSpec.parse_suffix(suffix)
    return piece_id, {
        "piece": f"{piece_id}@{version}",
        "format": file_type,
        "parts": [format_part_number(index + 1) for index in excerpt.part_indices],
        "bars": excerpt.format_bars(),
    }


@Tool
def music_export(arguments: ExportArguments, caller: Caller) -> Result:
    """Write a piece, or some of its bars or parts, as MIDI, audio, sheet music or a picture."""
    implies_audio = arguments.stems or arguments.parts or arguments.layers
    format_name = arguments.format or ("wav" if implies_audio else "mid")
    file_type = parse_file_type(format_name, arguments.stems, arguments.layers)
    loaded = load_piece(arguments.piece, caller)
    excerpt = ExcerptSpec()
    if arguments.parts or arguments.bars or arguments.section:
        piece = ensure_parse_graph(loaded.piece)[0]
        part_indices = resolve_parts(piece, arguments.parts) if arguments.parts else ()
        excerpt = ExcerptSpec(tuple(part_indices), _resolve_bar_ranges(piece, arguments))
    path = loaded.render_file(caller.store, file_type, excerpt)
    result = loaded.identity | {"format": file_type, "files": {FILE_KINDS[file_type]: str(path)}}
    return result | {"bar_ranges": excerpt.format_bars()} if excerpt.bar_ranges else result


def _resolve_bar_ranges(piece: Piece, arguments: ExportArguments) -> tuple[tuple[int, int], ...]:
    """Resolve `bars` and `section` to inclusive ranges. A section that recurs gives its first."""
    if not (arguments.bars or arguments.section):
        return ()
    selection = Selection(bars=arguments.bars, section=arguments.section)
    scope = resolve_scope(piece, selection)
    get_number = piece.bars.get_number
    ranges = tuple((get_number(start), get_number(end - 1)) for start, end in scope.spans)
    if not arguments.bars:
        return ranges[:1]
    if len(ranges) > MAX_BAR_RANGE_COUNT:
        raise DescantError(
            f"The bars form {len(ranges)} ranges; the maximum is {MAX_BAR_RANGE_COUNT}."
        )
    return ranges
