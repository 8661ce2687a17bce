"""The outline of a piece, which the parser resolves positions and part names against."""

from collections.abc import Sequence

from descant.errors import DescantError
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.instruments import format_part_names
from descant.score.piece import Piece
from descant.tools.amend.part_selection import resolve_lines, restrict_to_lines
from descant.tools.amend.section_selection import resolve_sections
from descant.tools.text_arguments import PieceOutline


def build_outline(piece: Piece) -> PieceOutline:
    """Build the outline of `piece`, which must have a parse graph."""
    graph, bars = get_parse_graph(piece), piece.bars

    def find_section_spans(text: str) -> list[tuple[int, int]]:
        return [
            (bars.get_number(section.start_bar), bars.get_number(section.end_bar - 1))
            for section in resolve_sections(piece, text)
        ]

    def find_played_bars(names: Sequence[str]) -> frozenset[int] | None:
        try:
            lines = resolve_lines(piece, names)
        except DescantError:
            return None
        scope = restrict_to_lines(piece, Scope.from_bars(range(len(bars)), ()), lines)
        # A note that is played just ahead of a bar line belongs to the bar after it.
        early_ticks = piece.ticks_per_quarter // 8
        onsets = (scope.select_notes(piece, index)["start"] + early_ticks for index in scope.parts)
        indices = {index for ticks in onsets for index in bars.get_index_at(ticks).tolist()}
        return frozenset(map(bars.get_number, indices))

    start_seconds = piece.convert_to_seconds(bars.line_ticks[int(bars.has_pickup) : -1]).tolist()
    names = [*format_part_names(piece), *(part.name for part in piece.parts if part.name)]
    return PieceOutline(
        bar_line_seconds=(*start_seconds, piece.seconds),
        tempo=piece.tempo,
        key=graph.key,
        beats_per_bar=int(piece.meter.beats_per_bar),
        part_names=tuple(dict.fromkeys(names)),
        section_names=tuple(section.name for section in graph.sections),
        find_section_spans=find_section_spans,
        find_played_bars=find_played_bars,
    )
