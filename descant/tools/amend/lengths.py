"""Conversions between bars and seconds, and the limits on a piece's length."""

from descant.errors import DescantError
from descant.limits import MAX_BARS_READ, MAX_SECONDS
from descant.score.edits.operations import Selection
from descant.score.piece import Piece
from descant.tools.amend.arguments import AmendArguments
from descant.tools.amend.scope_resolution import resolve_scope
from descant.tools.amend.section_selection import resolve_sections


def _compute_bar_seconds(piece: Piece) -> float:
    return float(piece.meter.beats_per_bar) * 60 / piece.tempo


def convert_seconds_to_bars(piece: Piece, seconds: float) -> int:
    return max(round(seconds / _compute_bar_seconds(piece)), 1)


def check_duration_limit(piece: Piece, added_bar_count: int) -> None:
    total_seconds = piece.seconds + added_bar_count * _compute_bar_seconds(piece)
    total_bar_count = len(piece.bars) + added_bar_count
    if added_bar_count > 0 and (total_seconds > MAX_SECONDS or total_bar_count > MAX_BARS_READ):
        raise DescantError(
            f"Adding {added_bar_count:,} bars gives {total_bar_count:,} bars and "
            f"{total_seconds / 60:,.0f} minutes, past the limit of {MAX_SECONDS // 60} minutes or "
            f"{MAX_BARS_READ:,} bars."
        )


def resolve_spans(piece: Piece, selection: Selection | AmendArguments) -> list[tuple[int, int]]:
    """Return the bars of each section that `selection` names, or else each run of its bars."""
    if selection.section and not (selection.bars or selection.time):
        sections = resolve_sections(piece, selection.section)
        return sorted({(section.start_bar, section.end_bar) for section in sections})
    location = Selection(
        bars=selection.bars,
        time=selection.time,
        section=selection.section,
        keep=tuple(selection.keep),
    )
    return list(resolve_scope(piece, location, has_whole_bars=True).spans)
