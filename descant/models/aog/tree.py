"""A piece's whole parse graph (equation 2) as JSON values: nodes, and relations among them.

The event tree runs piece, section, period, phrase, radical. The metrical tree runs bar, beat.
A radical is a note. Times are ticks, and bars are numbered as musicians count them.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from descant.score.analysis.parser import ensure_parse_graph
from descant.score.graph import ParseGraph
from descant.score.instruments import format_part_names
from descant.score.piece import IntArray, NoteArray, Piece

type Json = dict[str, Any]
FORMAT_VERSION = 1
_PHRASES_PER_PERIOD = 2
_MIN_VARIATION_SIMILARITY = 0.5  # of a phrase to its source
_MAX_VARIATION_LAG_PHRASES = 32
_ANY_PITCH = 999  # in a phrase signature, an onset whatever its pitch


class _TreeBuilder:
    def __init__(self) -> None:
        self.nodes: list[Json] = []
        self.relations: list[Json] = []

    def add_node(
        self, kind: str, parent: int | None, start: int, end: int, **attributes: Any
    ) -> int:
        node = {"id": len(self.nodes), "type": kind, "parent": parent, "start": start, "end": end}
        self.nodes.append(node | attributes)
        return len(self.nodes) - 1

    def add_relation(self, kind: str, source: int, target: int, **attributes: Any) -> None:
        self.relations.append({"type": kind, "from": source, "to": target, **attributes})

    def add_successions(self, nodes: list[int]) -> None:
        for earlier, later in pairwise(nodes):
            self.add_relation("succession", earlier, later)


def build_parse_tree(piece: Piece) -> Json:
    """Build the JSON object that the "json" export writes and the "svg" export draws."""
    piece, graph = ensure_parse_graph(piece)
    tree = _TreeBuilder()
    line_ticks = piece.bars.line_ticks.tolist()
    root = tree.add_node(
        "piece",
        None,
        0,
        line_ticks[-1],
        key=str(graph.key),
        meter=str(piece.meter),
        tempo=round(piece.tempo, 2),
    )
    beats = _add_metrical_tree(tree, root, piece, graph)
    periods, phrase_ticks = _add_sections(tree, root, piece, graph)
    radicals = [
        _add_part(tree, piece, index, periods, phrase_ticks, beats)
        for index in range(len(piece.parts))
    ]
    for source, target, interval in _iterate_diads(piece, radicals):
        tree.add_relation("diad", source, target, interval=interval)
    parts = [
        {"name": name, "role": role, "program": part.program}
        for part, name, role in zip(piece.parts, format_part_names(piece), graph.roles, strict=True)
    ]
    return {
        "format": FORMAT_VERSION,
        "ticks_per_quarter": piece.ticks_per_quarter,
        "parts": parts,
        "nodes": tree.nodes,
        "relations": tree.relations,
    }


def _add_metrical_tree(tree: _TreeBuilder, root: int, piece: Piece, graph: ParseGraph) -> list[int]:
    """Add bars, and beats with their chords. Return the beats' node ids."""
    bars, ticks = piece.bars, piece.bars.beat_ticks.tolist()
    nodes = [
        tree.add_node(
            "bar", root, start, end, number=bars.get_number(index), meter=str(bars.meters[index])
        )
        for index, (start, end) in enumerate(pairwise(bars.line_ticks.tolist()))
    ]
    spans = [None, *graph.chords]
    span_indices = np.searchsorted(
        [span.start_tick for span in graph.chords], ticks[:-1], "right"
    ).tolist()
    return [
        tree.add_node(
            "beat",
            nodes[bar],
            start,
            end,
            chord=span.chord.format_symbol(graph.get_key_at_bar(bar))
            if span and start < span.end_tick
            else None,
        )
        for (start, end), bar, span in zip(
            pairwise(ticks),
            bars.get_index_at(ticks[:-1]).tolist(),
            map(spans.__getitem__, span_indices),
            strict=True,
        )
    ]


def _add_sections(
    tree: _TreeBuilder, root: int, piece: Piece, graph: ParseGraph
) -> tuple[list[int], IntArray]:
    """Add sections and periods.

    Return each phrase's period id, and the ticks that bound the phrases.
    """
    line_ticks = piece.bars.line_ticks.tolist()
    sections, periods, start_ticks = [], [], []
    themes: dict[str, int] = {}
    for section in graph.sections:
        node = tree.add_node(
            "section",
            root,
            line_ticks[section.start_bar],
            line_ticks[section.end_bar],
            name=section.name,
            letter=section.letter,
            key=str(section.key or graph.key),
        )
        sections.append(node)
        if (theme := themes.setdefault(section.letter, node)) != node:
            tree.add_relation("variation", theme, node)
        for first_phrase in range(0, len(section.phrases), _PHRASES_PER_PERIOD):
            period_phrases = section.phrases[first_phrase : first_phrase + _PHRASES_PER_PERIOD]
            start_tick = line_ticks[period_phrases[0].start_bar]
            period = tree.add_node(
                "period", node, start_tick, line_ticks[period_phrases[-1].end_bar]
            )
            periods += [period] * len(period_phrases)
            start_ticks += [line_ticks[phrase.start_bar] for phrase in period_phrases]
    tree.add_successions(sections)
    tree.add_successions(list(dict.fromkeys(periods)))
    return periods, np.array([*start_ticks, line_ticks[-1]])


def _add_part(
    tree: _TreeBuilder,
    piece: Piece,
    part_index: int,
    periods: list[int],
    phrase_ticks: IntArray,
    beats: list[int],
) -> list[int]:
    """Add one part's phrases and radicals, and return each note's node id."""
    notes = piece.parts[part_index].notes
    radicals = []
    phrase_indices = np.searchsorted(phrase_ticks[:-1], notes["start"], "right") - 1
    beat_indices = (
        np.searchsorted(piece.bars.beat_ticks[:-1], notes["start"], "right") - 1
    ).tolist()
    phrases: dict[int, set[tuple[int, int]]] = {}
    for phrase_index in np.unique(phrase_indices).tolist():
        phrase_notes = notes[phrase_indices == phrase_index]
        start, end = phrase_ticks[phrase_index : phrase_index + 2].tolist()
        phrase = tree.add_node("phrase", periods[phrase_index], start, end, part=part_index)
        radicals += [
            tree.add_node("radical", phrase, note_start, note_end, pitch=pitch, velocity=velocity)
            for note_start, note_end, pitch, velocity, *_ in phrase_notes.tolist()
        ]
        signature = _build_signature(phrase_notes, start, piece.ticks_per_quarter)
        similarities = {
            other: len(signature & other_signature) / len(signature | other_signature)
            for other, other_signature in list(phrases.items())[-_MAX_VARIATION_LAG_PHRASES:]
        }
        if max(similarities.values(), default=0) >= _MIN_VARIATION_SIMILARITY:
            source = max(similarities, key=similarities.__getitem__)
            tree.add_relation("variation", source, phrase, likeness=round(similarities[source], 2))
        phrases[phrase] = signature
    tree.add_successions(list(phrases))
    for radical, beat in zip(radicals, beat_indices, strict=True):
        tree.add_relation(
            "synchronisation",
            beats[beat],
            radical,
            offset=tree.nodes[radical]["start"] - tree.nodes[beats[beat]]["start"],
        )
    top_note_indices = np.flatnonzero(np.diff(notes["start"], append=1 << 62) > 0).tolist()
    for earlier, later in pairwise(top_note_indices):
        tree.add_relation(
            "succession",
            radicals[earlier],
            radicals[later],
            interval=int(notes["pitch"][later] - notes["pitch"][earlier]),
        )
    return radicals


def _build_signature(
    notes: NoteArray, start_tick: int, ticks_per_quarter: int
) -> set[tuple[int, int]]:
    """Pair each onset, in sixteenths, with its relative pitch, so that a transposition matches."""
    onsets = np.rint((notes["start"] - start_tick) * 4 / ticks_per_quarter).astype(int).tolist()
    intervals = (notes["pitch"] - notes["pitch"][0]).tolist()
    return {*zip(onsets, intervals, strict=True), *((onset, _ANY_PITCH) for onset in onsets)}


def _iterate_diads(piece: Piece, radicals: list[list[int]]) -> Iterator[tuple[int, int, int]]:
    """Yield an edge from the next lower sounding note to each pitched note as it starts."""
    notes = [
        (start, pitch, end, node)
        for part, nodes in zip(piece.parts, radicals, strict=True)
        for (start, end, pitch, *_), node in zip(part.notes.tolist(), nodes, strict=True)
        if not part.is_drum
    ]
    sounding: dict[int, tuple[int, int]] = {}
    for start, pitch, end, node in sorted(notes):
        sounding = {
            other_pitch: end_and_node
            for other_pitch, end_and_node in sounding.items()
            if end_and_node[0] > start
        }
        if lower := [other_pitch for other_pitch in sounding if other_pitch < pitch]:
            yield sounding[max(lower)][1], node, pitch - max(lower)
        sounding[pitch] = end, node
