"""Edits of the sections of a parse graph, and of their markers."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from descant.score import events as midi_events
from descant.score.edits.channel_state import replace_events
from descant.score.edits.scope import get_parse_graph
from descant.score.events import Event
from descant.score.graph import Section
from descant.score.piece import Piece


def split_sections(piece: Piece, bar_indices: Collection[int]) -> Piece:
    """Start a section at each of `bar_indices`, with the name and letter of the one it splits."""
    graph = get_parse_graph(piece)
    sections = []
    for section in graph.sections:
        cuts = sorted(bar for bar in bar_indices if section.start_bar < bar < section.end_bar)
        for start_bar, end_bar in pairwise([section.start_bar, *cuts, section.end_bar]):
            sections.append(replace(section, start_bar=start_bar, end_bar=end_bar))
    return replace(piece, graph=replace(graph, sections=tuple(sections)))


def find_section_marker(piece: Piece, section: Section) -> Event | None:
    """Find the marker that names `section`, within an eighth note of its first bar line."""
    start_tick = piece.bars.line_ticks[section.start_bar]
    markers = (
        marker
        for marker in piece.get_meta_events(midi_events.MARKER)
        if 2 * abs(marker.tick - start_tick) <= piece.ticks_per_quarter
        and marker.text.lower().startswith(section.name.lower())
    )
    return next(markers, None)


def replace_section(piece: Piece, old: Section, new: Section) -> Piece:
    """Replace the section `old` with `new`, which has the same bars, and write its marker."""
    graph = get_parse_graph(piece)
    old_marker = find_section_marker(piece, old)
    start_tick = int(piece.bars.line_ticks[new.start_bar])
    new_marker = midi_events.build_meta_event(midi_events.MARKER, new.name.encode(), start_tick)
    sections = tuple(new if section == old else section for section in graph.sections)
    piece = replace_events(piece, [old_marker] if old_marker else [], [new_marker])
    return replace(piece, graph=replace(graph, sections=sections))
